//! The Markdown report. Empty sections are omitted.
//!
//! The headings and labels that CK's own report has, such as "Per-File Analysis", keep CK's spelling.

mod build;
mod compilation;
mod overview;
mod summed;

use super::model::Report;
use crate::document::Document;

pub fn render_markdown(report: &Report) -> String {
    let mut document = Document::default();
    overview::push_provenance(&mut document, report);
    overview::push_summary(&mut document, report);
    compilation::push_units(&mut document, report);
    compilation::push_targets(&mut document, report);
    compilation::push_architectures(&mut document, report);
    compilation::push_phases(&mut document, report);
    compilation::push_instantiations(&mut document, report);
    summed::push_instantiations(&mut document, report);
    compilation::push_families(&mut document, report);
    compilation::push_templates(&mut document, report);
    compilation::push_entry_points(&mut document, report);
    summed::push_evaluations(&mut document, report);
    compilation::push_headers(&mut document, report);
    summed::push_include_chains(&mut document, report);
    compilation::push_backend(&mut document, report);
    summed::push_function_sets(&mut document, report);
    summed::push_kernels(&mut document, report);
    super::links::push_markdown_section(&mut document, report);
    build::push_timeline(&mut document, report);
    super::prediction::push_prediction(&mut document, report);
    build::push_memory(&mut document, report);
    build::push_trace_coverage(&mut document, report);
    build::push_skipped_traces(&mut document, report);
    overview::push_findings(&mut document, report);
    overview::push_recommendations(&mut document, report);
    overview::push_statistics(&mut document, report);
    document.render_markdown()
}
