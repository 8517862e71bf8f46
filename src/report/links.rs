//! The sentences and tables about links, for the terminal summary and the Markdown report.

use super::model::{LinkItem, Report, find_longest_link_items};
use super::tables::{format_cell_if, format_nonzero};
use crate::document::Column::{self, Number, Path, Symbol, Text};
use crate::document::{Document, Table, format_bytes, format_duration, format_percent, format_quantity, quote_code};
use ck_build_profile::profile::HOST;

/// Links get a table in the terminal, and a finding, from this fraction (1/N) of the time of all compiles and links.
const SIGNIFICANT_TIME_DIVISOR: u64 = 10;
const THREAD_RULE: &str = "Wall and back-end times count parallel threads once. CPU, module and function times add up \
                           all threads.";

fn sum_wall_us(report: &Report) -> u64 {
    report.links.iter().map(|link| link.wall_us).sum()
}

fn sum_build_us(report: &Report) -> u64 {
    sum_wall_us(report) + report.units.iter().map(|unit| unit.wall_us.unwrap_or(unit.duration_us)).sum::<u64>()
}

fn has_significant_links(report: &Report) -> bool {
    sum_wall_us(report) * SIGNIFICANT_TIME_DIVISOR >= sum_build_us(report).max(SIGNIFICANT_TIME_DIVISOR)
}

/// Returns the summed wall time of the links, and a note on it.
pub(super) fn summarize_links(report: &Report) -> Option<(String, String)> {
    let backend_us = report.links.iter().map(|link| link.backend_us).sum();
    let backend_note = format_nonzero(backend_us, |us| format!(", back end {}", format_duration(us)));
    let note = format!("wall time of {}{backend_note}", format_quantity(report.links.len(), "link"));
    (!report.links.is_empty()).then(|| (format_duration(sum_wall_us(report)), note))
}

pub(super) fn describe_slowest_link(report: &Report) -> Option<String> {
    let link = report.links.first().filter(|_| has_significant_links(report))?;
    Some(format!(
        "Links take {} of the wall time of all compiles and links. The slowest link is {} ({}).",
        format_percent(sum_wall_us(report), sum_build_us(report)),
        quote_code(link.name),
        format_duration(link.wall_us)
    ))
}

pub(super) fn push_terminal_tables<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    if has_significant_links(report) {
        document.push_table(build_link_table(report));
        let functions = find_longest_link_items(&report.links, report.row_limits.other_lists, |job| &job.functions);
        if !functions.is_empty() {
            document.push_table(build_item_table(report, Symbol("Link-time function"), &functions));
        }
    }
}

pub(super) fn push_markdown_section<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    document.push_table_section(2, "Links", THREAD_RULE, build_link_table(report));
    let find_items = |get_list| find_longest_link_items(&report.links, report.row_limits.other_lists, get_list);
    for (heading, column, items) in [
        ("Linker Phases", Text("Phase"), find_items(|job| &job.phases)),
        ("Slowest ThinLTO Modules", Path("Module"), find_items(|job| &job.modules)),
        ("Slowest Link-Time Functions", Symbol("Function"), find_items(|job| &job.functions)),
    ] {
        document.push_table_section(3, heading, "", build_item_table(report, column, &items));
    }
}

fn build_link_table(report: &Report) -> Table<'static> {
    let rows = report.links.iter().take(report.row_limits.other_lists).map(|link| {
        [
            link.name.to_owned(),
            format_duration(link.wall_us),
            link.cpu_us.map(format_duration).unwrap_or_default(),
            format_nonzero(link.backend_us, format_duration),
            link.peak_memory_bytes.map(format_bytes).unwrap_or_default(),
        ]
    });
    Table::new([Path("Link"), Number("Wall"), Number("CPU"), Number("Back end"), Number("Memory")]).with_rows(rows)
}

fn build_item_table<'p>(report: &Report<'p>, name_column: Column<'p>, items: &[LinkItem]) -> Table<'p> {
    let has_device_job = items.iter().any(|item| item.arch != HOST);
    let rows = items.iter().map(|LinkItem { link, arch, time }| {
        [time.name.clone(), link.to_string(), format_cell_if(has_device_job, *arch), format_duration(time.us)]
    });
    let columns = [name_column, Path("Link"), Text("Arch"), Number("Time")];
    Table::new(columns).with_hidden_prefix(report.hidden_prefix).with_rows(rows)
}
