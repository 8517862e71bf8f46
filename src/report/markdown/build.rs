//! The sections on the build timeline, memory and trace coverage.

use crate::document::Column::{Number, Path, Text};
use crate::document::snippet::{Language, Snippet};
use crate::document::{
    Document, Table, format_bytes, format_count, format_duration, format_percent, format_quantity, select_sparkline_bar,
};
use crate::report::findings::{describe_critical_path, describe_idle_tail, describe_peak_memory};
use crate::report::model::{Report, StepRow};
use ck_build_profile::profile::StepKind;

pub(super) fn push_timeline(document: &mut Document, report: &Report) {
    let Some(build) = &report.build else { return };
    let rows = build.totals_by_kind.iter().map(|total| {
        let kind = get_step_kind_label(total.kind).to_owned();
        [
            kind,
            format_count(total.step_count as u64),
            format_duration(total.total_us),
            format_percent(total.total_us, build.busy_us),
        ]
    });
    let wall_time = format_duration(build.wall_us);
    let note = format!(
        "The build took {wall_time}, with {:.1} of {} busy on average. A step is a compile, a link or a custom command.",
        build.compute_mean_parallelism(),
        format_quantity(build.slot_count as usize, "job slot")
    );
    let table = Table::new([Text("Kind"), Number("Steps"), Number("Time"), Number("Share")]).with_rows(rows);
    document.push_table_section(2, "Build Timeline", &note, table);
    if build.slot_count > 1 {
        document.push_paragraph(format!("Running steps over time (a full bar is {} steps):", build.slot_count));
        let bars: String =
            build.parallelism.iter().map(|mean| select_sparkline_bar(mean / f64::from(build.slot_count))).collect();
        let axis = format!("0{wall_time:>width$}", width = build.parallelism.len() - 1);
        document.push_code(&Snippet::new(Language::Text, format!("{bars}\n{axis}")));
    }
    document.push_table_section(3, "Longest Steps", "", build_step_table(&build.longest_steps));
    if let Some(note) = describe_critical_path(build) {
        document.push_table_section(3, "Critical Path", &note, build_step_table(&build.critical_path));
    }
    if let Some((tail, note)) = build.idle_tail.as_ref().zip(describe_idle_tail(build)) {
        document.push_table_section(3, "Idle Tail", &note, build_step_table(&tail.steps));
    }
}

fn build_step_table(steps: &[StepRow]) -> Table<'static> {
    let rows = steps.iter().map(|step| {
        let kind = get_step_kind_label(step.kind).to_owned();
        [step.name.to_owned(), kind, format_duration(step.start_us), format_duration(step.duration_us)]
    });
    Table::new([Path("Step"), Text("Kind"), Number("Start"), Number("Time")]).with_rows(rows)
}

fn get_step_kind_label(kind: StepKind) -> &'static str {
    match kind {
        StepKind::Compile => "compile",
        StepKind::Link => "link",
        StepKind::Custom => "custom command",
    }
}

pub(super) fn push_memory(document: &mut Document, report: &Report) {
    let Some(memory) = &report.memory else { return };
    let rows = memory.top_units.iter().map(|row| {
        let arch = row.arch.unwrap_or_default().to_owned();
        [row.unit.to_owned(), format_bytes(row.peak_memory_bytes), arch, format_duration(row.cpu_us)]
    });
    let table =
        Table::new([Path("Unit"), Number("Peak memory"), Text("Largest pass"), Number("CPU time")]).with_rows(rows);
    document.push_table_section(2, "Memory", &describe_peak_memory(memory), table);
}

pub(super) fn push_trace_coverage(document: &mut Document, report: &Report) {
    let Some(coverage) = &report.coverage else { return };
    let rows = coverage.gaps.iter().take(report.row_limits.other_lists).map(|gap| {
        let traced_percent = format_percent(gap.traced_us, gap.measured_us);
        [gap.unit.to_owned(), format_duration(gap.measured_us), traced_percent, gap.likely_cause.to_owned()]
    });
    let table =
        Table::new([Path("Unit"), Number("Wall"), Number("Trace coverage"), Text("Likely cause")]).with_rows(rows);
    let note = format!(
        "For {}, the traces are missing or are much shorter than the compile command.",
        format_quantity(coverage.gaps.len(), "unit")
    );
    document.push_table_section(2, "Trace Coverage", &note, table);
}

pub(super) fn push_skipped_traces(document: &mut Document, report: &Report) {
    let rows = report.skipped_traces.iter().map(|trace| [&trace.path, &trace.reason]);
    document.push_table_section(2, "Skipped Traces", "", Table::new([Path("Trace"), Text("Error")]).with_rows(rows));
}
