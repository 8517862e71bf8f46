//! The overview sections: provenance, summary, findings, recommendations and statistics.

use crate::document::{
    Document, format_bytes, format_count, format_duration, format_percent, format_quantity, quote_code,
    replace_backticks,
};
use crate::report::links::summarize_links;
use crate::report::model::Report;
use crate::report::tables::format_named_durations;
use crate::warning::Warning;

const MAX_SUMMARY_ADVICE_ITEMS: usize = 3;

/// Appends the title, the provenance of the profile and the warnings.
pub(super) fn push_provenance(document: &mut Document, report: &Report) {
    let provenance = report.provenance;
    let partial_suffix = if report.is_partial { " (partial)" } else { "" };
    document.push_heading(1, format!("Build Time Analysis Report{partial_suffix}"));
    let dirty_suffix = if provenance.is_dirty { " with uncommitted changes" } else { "" };
    let machine = provenance.machine.as_ref().map(|machine| {
        let cores = format_quantity(machine.core_count as usize, "core");
        format!("{}, {cores}, {}", replace_backticks(&machine.processor), format_bytes(machine.memory_bytes))
    });
    document.push_fields([
        ("Generated", Some(provenance.created.strftime("%Y-%m-%d %H:%M:%S UTC").to_string())),
        ("Target", Some(quote_code(&provenance.target))),
        ("Granularity", Some(provenance.granularity_us.map_or("unknown".into(), |us| format!("{us} µs")))),
        ("Files Analyzed", Some(report.describe_scope())),
        ("Commit", provenance.commit.as_ref().map(|commit| quote_code(&format!("{commit:.12}")) + dirty_suffix)),
        ("Compiler", (!provenance.compilers.is_empty()).then(|| replace_backticks(&provenance.compilers.join(", ")))),
        ("Image", provenance.image.as_deref().map(quote_code)),
        ("GPU", provenance.gpu.clone()),
        ("Machine", machine),
    ]);
    document.push_warnings(report.warnings.iter().map(Warning::format_message));
}

pub(super) fn push_summary(document: &mut Document, report: &Report) {
    let totals = &report.totals;
    let format_time = |us| {
        (us > 0)
            .then(|| format!("{} ({} of the traced time)", format_duration(us), format_percent(us, totals.compile_us)))
    };
    let format_total = |total| (total > 0).then(|| format_count(total));
    let wall_time = report.build.as_ref().map_or("unknown without Ninja's log".into(), |build| {
        format!(
            "{}{}",
            format_duration(build.wall_us),
            build.jobs.map(|jobs| format!(" at `-j {jobs}`")).unwrap_or_default()
        )
    });
    let traced_time = (totals.trace_count > 0).then(|| {
        format!("{} of wall time in the traces, summed over all compiler passes", format_duration(totals.compile_us))
    });
    let trace_coverage = report.coverage.as_ref().map(|coverage| {
        format!(
            "the traces record {} of the compile commands' wall time ({})",
            format_percent(coverage.traced_us, coverage.measured_us),
            format_duration(coverage.measured_us)
        )
    });
    document.push_heading(2, "Executive Summary");
    document.push_fields([
        ("Wall Clock Time", Some(wall_time)),
        ("CPU Time", report.cpu_us.map(|cpu_us| format!("{} in the compile commands", format_duration(cpu_us)))),
        ("Trace Time", traced_time),
        ("Trace Coverage", trace_coverage),
        ("Front End", format_time(totals.frontend_us)),
        ("Template Instantiation Time", format_time(totals.template_us)),
        ("Back End", format_time(totals.backend_us)),
        ("nvcc Stages", Some(format_named_durations(&report.nvcc_stages, usize::MAX)).filter(|text| !text.is_empty())),
        ("Link Time", summarize_links(report).map(|(time, note)| format!("{time} ({note})"))),
        ("Total Events Captured", format_total(totals.span_count)),
        ("Total Template Instantiations", format_total(totals.instantiation_count)),
        ("Unique Template Families", format_total(report.families.len() as u64)),
    ]);
    if !report.advice.is_empty() {
        document.push_paragraph("Top recommendations (see Optimization Recommendations for the details):");
        let top_advice = report.advice.iter().take(MAX_SUMMARY_ADVICE_ITEMS);
        document.push_numbered_list(
            top_advice.map(|advice| format!("{}: saves {}", advice.title, advice.describe_saving())),
        );
    }
}

pub(super) fn push_findings(document: &mut Document, report: &Report) {
    if !report.findings.is_empty() {
        document.push_heading(2, "Key Insights");
        document.push_list(&report.findings);
    }
}

pub(super) fn push_recommendations(document: &mut Document, report: &Report) {
    if report.advice.is_empty() {
        return;
    }
    document.push_heading(2, "Optimization Recommendations");
    if report.advice.len() > 1 {
        document.push_paragraph("Each saving is for that change alone. Savings can overlap, so do not add them.");
    }
    for (rank, advice) in (1..).zip(report.advice.iter().take(report.row_limits.other_lists)) {
        document.push_heading(3, format!("{rank}. {}", advice.title));
        document.push_headline(format!("Saves {}.", advice.describe_saving()));
        document.push_list(&advice.evidence);
        document.push_paragraph(&advice.change);
        if let Some(snippet) = &advice.snippet {
            document.push_code(snippet);
        }
    }
}

pub(super) fn push_statistics(document: &mut Document, report: &Report) {
    let statistics = &report.statistics;
    if statistics.family_count > 0 {
        document.push_heading(2, "Detailed Statistics");
        document.push_fields([
            ("Unique Template Families", Some(format_count(statistics.family_count as u64))),
            ("Unique Templates", Some(format_count(statistics.template_count as u64))),
            ("Total Instantiations", Some(format_count(report.totals.instantiation_count))),
            ("Mean Self Time per Instantiation", Some(format_duration(statistics.mean_instantiation_us))),
            ("Median Instantiations per Family", Some(format_count(statistics.median_instantiations_per_family))),
        ]);
    }
}
