//! The tables that the terminal summary and the Markdown report share. A document omits a column whose cells are all
//! empty.

use super::model::{HeaderRow, NamedDuration, NamedRow, Report, UnitRow};
use crate::document::Column::{Number, Path, Symbol, Text};
use crate::document::{Table, format_bytes, format_count, format_duration, format_percent};
use ck_build_profile::profile::UnitState;

const MAX_LISTED_LLVM_PASSES: usize = 3;

/// The terminal summary has fewer columns than the Markdown report.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Narrow,
    Wide,
}

impl Layout {
    /// Returns `cell` in the wide layout, and an empty cell in the narrow layout.
    fn format_cell_if_wide(self, cell: String) -> String {
        format_cell_if(self == Self::Wide, cell)
    }
}

/// Returns `cell` if `is_visible`, and an empty cell otherwise.
pub(super) fn format_cell_if(is_visible: bool, cell: impl Into<String>) -> String {
    if is_visible { cell.into() } else { String::new() }
}

/// Returns `format_value(value)`, or an empty cell if `value` is 0.
pub(super) fn format_nonzero(value: u64, format_value: impl Fn(u64) -> String) -> String {
    format_cell_if(value > 0, format_value(value))
}

/// Formats the first `limit` of `items` as `name (duration)`, separated by commas.
pub(super) fn format_named_durations(items: &[NamedDuration], limit: usize) -> String {
    let items = items.iter().take(limit).map(|item| format!("{} ({})", item.name, format_duration(item.us)));
    items.collect::<Vec<_>>().join(", ")
}

pub(super) fn build_architecture_table(report: &Report) -> Table<'static> {
    let total_us = report.architectures.iter().map(|row| row.metrics.compile_us).sum();
    let rows = report.architectures.iter().map(|row| {
        [
            row.arch.to_owned(),
            format_count(row.pass_count as u64),
            format_duration(row.metrics.compile_us),
            format_percent(row.metrics.compile_us, total_us),
            format_nonzero(row.metrics.frontend_us, format_duration),
            format_nonzero(row.metrics.template_us, format_duration),
            format_nonzero(row.metrics.backend_us, format_duration),
        ]
    });
    let number_columns = ["Passes", "Traced", "Share", "Front end", "Templates", "Back end"].map(Number);
    Table::new([Text("Architecture")].into_iter().chain(number_columns)).with_rows(rows)
}

pub(super) fn build_unit_table(report: &Report, layout: Layout) -> Table<'static> {
    let format_row = |unit: &UnitRow| {
        let metrics = &unit.metrics;
        let state = match unit.state {
            UnitState::Built => "",
            UnitState::Reused => "reused",
            UnitState::Failed => "failed",
            UnitState::NotBuilt => "not built",
        };
        [
            unit.name.to_owned(),
            format_nonzero(unit.usage.map_or(0, |usage| usage.cpu_us), format_duration),
            // The narrow layout shows wall time only in place of an unknown CPU time.
            format_cell_if(
                layout == Layout::Wide || unit.usage.is_none(),
                unit.wall_us.map(format_duration).unwrap_or_default(),
            ),
            format_nonzero(metrics.compile_us, format_duration),
            format_nonzero(metrics.frontend_us, format_duration),
            format_nonzero(metrics.backend_us, format_duration),
            layout.format_cell_if_wide(format_nonzero(metrics.template_us, format_duration)),
            layout.format_cell_if_wide(format_nonzero(metrics.template_us, |us| {
                format_percent(us, report.totals.template_us)
            })),
            format_nonzero(metrics.debug_info_us.unwrap_or(0), format_duration),
            layout.format_cell_if_wide(format_nonzero(metrics.span_count, format_count)),
            format_nonzero(unit.usage.map_or(0, |usage| usage.peak_memory_bytes), format_bytes),
            state.to_owned(),
        ]
    };
    let headings = [
        "CPU",
        "Wall",
        "Traced",
        "Front end",
        "Back end",
        "Templates",
        "% of templates",
        "Debug info",
        "Events",
        "Memory",
    ];
    let columns = [Path("Unit")].into_iter().chain(headings.map(Number)).chain([Text("State")]);
    Table::new(columns).with_rows(report.units.iter().take(report.row_limits.other_lists).map(format_row))
}

pub(super) fn build_family_table<'p>(report: &Report<'p>, families: &[&NamedRow], layout: Layout) -> Table<'p> {
    let rows = (1..).zip(families).map(|(rank, family)| {
        [
            layout.format_cell_if_wide(format_count(rank)),
            family.name.to_owned(),
            format_count(family.cost.count),
            format_duration(family.cost.self_us),
            format_percent(family.cost.self_us, report.totals.template_us),
            format_duration(family.cost.total_us),
            layout.format_cell_if_wide(format_duration(family.cost.self_us / family.cost.count.max(1))),
            layout.format_cell_if_wide(format_count(family.pass_count.into())),
        ]
    });
    let number_columns = ["Count", "Self", "% of templates", "Total", "Mean self", "Passes"].map(Number);
    let columns = [Number("Rank"), Symbol("Template family")].into_iter().chain(number_columns);
    Table::new(columns).with_hidden_prefix(report.hidden_prefix).with_rows(rows)
}

pub(super) fn build_header_table(report: &Report, headers: &[&HeaderRow]) -> Table<'static> {
    let rows = headers.iter().map(|header| {
        [
            report.get_path_mapper().to_source_relative(header.path).to_owned(),
            format_count(header.cost.count),
            format_duration(header.cost.self_us),
            format_duration(header.cost.total_us),
            format_percent(header.cost.total_us, report.totals.compile_us),
        ]
    });
    let heading = if report.has_estimated_headers { "Header (estimated times)" } else { "Header" };
    Table::new([Path(heading), Number("Count"), Number("Self"), Number("Total"), Number("% of traced")]).with_rows(rows)
}

pub(super) fn build_function_table<'p>(report: &Report<'p>, layout: Layout) -> Table<'p> {
    let has_shared_function = report.functions.iter().any(|function| function.unit_count > 1);
    let rows = report.functions.iter().take(report.row_limits.other_lists).map(|function| {
        [
            function.name.clone(),
            format_cell_if(report.architectures.len() > 1, function.arch),
            format_duration(function.total_us),
            format_cell_if(has_shared_function, format_count(function.unit_count as u64)),
            layout.format_cell_if_wide(format_cell_if(report.units.len() > 1, function.unit)),
            layout.format_cell_if_wide(format_named_durations(&function.slowest_llvm_passes, MAX_LISTED_LLVM_PASSES)),
        ]
    });
    let columns = [
        Symbol("Back-end function"),
        Text("Arch"),
        Number("Time"),
        Number("Units"),
        Path("Slowest unit"),
        Text("Slowest LLVM passes"),
    ];
    Table::new(columns).with_hidden_prefix(report.hidden_prefix).with_rows(rows)
}
