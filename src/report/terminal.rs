//! The terminal summary of a report, which fits one screen.

use super::findings::{describe_slow_architecture, is_significant};
use super::links;
use super::model::{Report, select_top_by_key};
use super::tables::{self, Layout, format_nonzero};
use crate::document::{
    Column, Document, Table, format_bytes, format_count, format_duration, format_percent, format_quantity,
    replace_backticks,
};

const MAX_ADVICE_ITEMS: usize = 3;

/// Omits the warnings, which the caller logs to stderr.
pub fn render_terminal(report: &Report) -> String {
    let mut document = Document::default();
    let partial_suffix = if report.is_partial { " (partial)" } else { "" };
    let target = replace_backticks(&report.provenance.target);
    document.push_heading(1, format!("{target}: {}{partial_suffix}", report.describe_scope()));
    document.push_table(build_totals_table(report));
    push_cost_tables(&mut document, report);
    if let Some(slow) = report.slow_architectures.first() {
        document.push_heading(2, "Slow architecture");
        document.push_paragraph(describe_slow_architecture(slow));
    }
    if !report.advice.is_empty() {
        document.push_heading(2, "Recommendations (`ck-build-analysis advise` gives the details)");
        let top_advice = report.advice.iter().take(MAX_ADVICE_ITEMS);
        document.push_numbered_list(
            top_advice.map(|advice| format!("{}: saves {}", advice.title, advice.describe_saving())),
        );
    }
    super::prediction::push_prediction(&mut document, report);
    document.render_terminal()
}

/// Each row has a label, a value and a note.
fn build_totals_table(report: &Report) -> Table<'static> {
    let totals = &report.totals;
    let mut table = Table::new([Column::Text(""), Column::Number(""), Column::Text("")]);
    let mut push_row = |label: &str, value: String, note: &str| table.push_row([label, &value, note]);
    if let Some(build) = &report.build {
        let critical_path =
            format_nonzero(build.critical_path_us, |us| format!(", critical path {}", format_duration(us)));
        let slots = format_quantity(build.slot_count as usize, "job slot");
        let note = format!("{:.1} of {slots} busy on average{critical_path}", build.compute_mean_parallelism());
        push_row("Wall time", format_duration(build.wall_us), &note);
    }
    if let Some(cpu_us) = report.cpu_us {
        push_row("Compile time", format_duration(cpu_us), "CPU time of the compile commands");
    }
    if totals.compile_us > 0 {
        let label = if report.cpu_us.is_some() { "Traced time" } else { "Compile time" };
        let [frontend, backend] = [totals.frontend_us, totals.backend_us].map(format_duration);
        let note = match report.passes.iter().all(|pass| !pass.tools.is_empty()) {
            true => "wall time in the traces".to_owned(),
            false => format!("wall time in the traces: front end {frontend}, back end {backend}"),
        };
        push_row(label, format_duration(totals.compile_us), &note);
    }
    let nvcc_us = report.nvcc_stages.iter().map(|stage| stage.us).sum();
    for stage in &report.nvcc_stages {
        let note = format!("{} of nvcc's time", format_percent(stage.us, nvcc_us));
        push_row(&format!("nvcc: {}", stage.name), format_duration(stage.us), &note);
    }
    if totals.template_us > 0 {
        let mut note = format!("{} of the traced time", format_percent(totals.template_us, totals.compile_us));
        if !report.families.is_empty() {
            let families = format_quantity(report.families.len(), "family");
            note += &format!(", {} instantiations of {families}", format_count(totals.instantiation_count));
        }
        push_row("Templates", format_duration(totals.template_us), &note);
    }
    if let Some((time, note)) = links::summarize_links(report) {
        push_row("Link time", time, &note);
    }
    if let Some(coverage) = &report.coverage {
        let note =
            format!("of the compile commands' wall time ({}) is in the traces", format_duration(coverage.measured_us));
        push_row("Trace coverage", format_percent(coverage.traced_us, coverage.measured_us), &note);
    }
    if let Some(memory) = &report.memory {
        let safe_jobs = memory.safe_jobs.map(|jobs| format!("; fits in memory up to -j {jobs}")).unwrap_or_default();
        push_row(
            "Peak memory",
            format_bytes(memory.top_units[0].peak_memory_bytes),
            &format!("in one unit{safe_jobs}"),
        );
    }
    table
}

/// Appends the tables that have several rows to compare, or whose top row is a significant cost.
fn push_cost_tables<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    if report.architectures.len() > 1 {
        document.push_table(tables::build_architecture_table(report));
    }
    if report.units.len() > 1 {
        document.push_table(tables::build_unit_table(report, Layout::Narrow));
    }
    if is_significant(report, report.totals.template_us) {
        let families: Vec<_> = report.families.iter().take(report.row_limits.families).collect();
        document.push_table(tables::build_family_table(report, &families, Layout::Narrow));
    }
    let headers = select_top_by_key(&report.headers, report.row_limits.other_lists, |header| header.cost.total_us);
    if headers.first().is_some_and(|header| is_significant(report, header.cost.total_us)) {
        document.push_table(tables::build_header_table(report, &headers));
    }
    if report.functions.first().is_some_and(|function| is_significant(report, function.total_us)) {
        document.push_table(tables::build_function_table(report, Layout::Narrow));
    }
    links::push_terminal_tables(document, report);
}
