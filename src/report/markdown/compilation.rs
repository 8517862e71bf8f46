//! The sections on compile time by unit, architecture, phase, template, header and function.

use crate::document::Column::{Code, Number, Path, Symbol, Text};
use crate::document::{Document, Table, format_bytes, format_count, format_duration, format_percent, format_row_limit};
use crate::report::findings::describe_slow_architecture;
use crate::report::model::{InstanceKind, NamedRow, Report, select_top_by_key};
use crate::report::tables::format_named_durations;
use crate::report::tables::{self, Layout, format_cell_if, format_nonzero};
use ck_build_profile::symbol::shorten_name;

const MAX_LIBRARY_FAMILY_WIDTH: usize = 40;

pub(super) fn push_units(document: &mut Document, report: &Report) {
    if report.units.len() > 1 {
        let heading =
            format!("Per-File Analysis{}", format_row_limit(report.row_limits.other_lists, report.units.len()));
        let note = "Each row is a translation unit, or unit for short. CPU and wall time are measured around its compile command; the other times come from its traces.";
        document.push_table_section(2, heading, note, tables::build_unit_table(report, Layout::Wide));
    }
}

pub(super) fn push_targets(document: &mut Document, report: &Report) {
    if report.targets.len() < 2 {
        return;
    }
    let row_limit = report.row_limits.other_lists;
    let rows = report.targets.iter().take(row_limit).map(|target| {
        let metrics = &target.metrics;
        let times_us = [target.measured_us, metrics.compile_us, metrics.template_us, metrics.backend_us];
        let times = times_us.map(|us| format_nonzero(us, format_duration));
        [target.name.to_owned(), format_count(target.unit_count as u64)].into_iter().chain(times)
    });
    let number_columns = ["Units", "Wall", "Traced", "Templates", "Back end"].map(Number);
    document.push_table_section(
        2,
        format!("Targets{}", format_row_limit(row_limit, report.targets.len())),
        "Each row sums the units of one CMake target, without its dependencies.",
        Table::new([Code("Target")].into_iter().chain(number_columns)).with_rows(rows),
    );
}

pub(super) fn push_architectures(document: &mut Document, report: &Report) {
    if report.architectures.len() < 2 && report.passes.iter().all(|pass| pass.tools.is_empty()) {
        return;
    }
    let note = "The compiler processes a GPU source once for the host and once for each GPU architecture. Each of these runs is a compiler pass, or pass for short.";
    document.push_table_section(2, "Architectures", note, tables::build_architecture_table(report));
    document.push_list(report.slow_architectures.iter().map(describe_slow_architecture));
    let row_limit = report.row_limits.other_lists;
    let units = report.units.iter().take(row_limit);
    let rows = units.flat_map(|unit| report.passes.iter().filter(|pass| pass.unit == unit.name)).map(|pass| {
        [
            pass.unit.to_owned(),
            pass.arch.to_owned(),
            format_duration(pass.metrics.compile_us),
            format_nonzero(pass.metrics.frontend_us, format_duration),
            format_nonzero(pass.metrics.template_us, format_duration),
            format_nonzero(pass.metrics.backend_us, format_duration),
            format_nonzero(pass.usage.map_or(0, |usage| usage.peak_memory_bytes), format_bytes),
            format_named_durations(&pass.tools, usize::MAX),
        ]
    });
    let number_columns = ["Traced", "Front end", "Templates", "Back end", "Memory"].map(Number);
    let columns = [Path("Unit"), Text("Arch")].into_iter().chain(number_columns).chain([Text("Tools")]);
    let heading = format!("Compiler Passes by Unit{}", format_row_limit(row_limit, report.units.len()));
    document.push_table_section(3, heading, "", Table::new(columns).with_rows(rows));
}

pub(super) fn push_phases(document: &mut Document, report: &Report) {
    let note = "A phase is an event name in the compiler's trace. Self time excludes nested events, so the rows do not overlap.";
    let table = build_self_time_table("Phase", &report.phases, report.row_limits.other_lists);
    document.push_table_section(2, "Compilation Phase Breakdown", note, table);
}

/// Lists the first `row_limit` of `rows`, and sums the remaining rows in one final row.
fn build_self_time_table(name_heading: &'static str, rows: &[NamedRow], row_limit: usize) -> Table<'static> {
    let sum_self_us = |rows: &[NamedRow]| rows.iter().map(|row| row.cost.self_us).sum::<u64>();
    let total_us = sum_self_us(rows);
    let format_row = |name: String, event_count, self_us| {
        [name, format_count(event_count), format_duration(self_us), format_percent(self_us, total_us)]
    };
    let (visible_rows, remaining_rows) = rows.split_at(row_limit.min(rows.len()));
    let mut table = Table::new([Code(name_heading), Number("Count"), Number("Self"), Number("Share")])
        .with_rows(visible_rows.iter().map(|row| format_row(row.name.to_owned(), row.cost.count, row.cost.self_us)));
    if !remaining_rows.is_empty() {
        let event_count = remaining_rows.iter().map(|row| row.cost.count).sum();
        table.push_row(format_row(
            format!("({} more)", remaining_rows.len()),
            event_count,
            sum_self_us(remaining_rows),
        ));
    }
    table
}

pub(super) fn push_instantiations<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    let instantiations = &report.instantiations[..report.row_limits.instantiations.min(report.instantiations.len())];
    let has_repeats = instantiations.iter().any(|row| row.count > 1);
    let rows = (1..).zip(instantiations).map(|(rank, row)| {
        [
            format_count(rank),
            row.name.clone(),
            if row.kind == InstanceKind::Class { "Class" } else { "Func" }.to_owned(),
            format_duration(row.longest_us),
            format_cell_if(has_repeats, format_count(row.count)),
            format_cell_if(has_repeats, format_duration(row.total_us)),
            format_duration(row.self_us),
            format_cell_if(report.units.len() > 1, row.unit),
            format_cell_if(report.architectures.len() > 1, row.arch),
        ]
    });
    let columns = [
        Number("Rank"),
        Symbol("Template"),
        Text("Type"),
        Number("Time"),
        Number("Count"),
        Number("Total"),
        Number("Self"),
        Path("File"),
        Text("Arch"),
    ];
    document.push_table_section(
        2,
        format!("Top {} Most Expensive Individual Instantiations", instantiations.len()),
        "Each instantiation is listed once, for the compiler pass in which it took longest. Time includes nested instantiations, so rows overlap.",
        Table::new(columns).with_hidden_prefix(report.hidden_prefix).with_rows(rows),
    );
}

pub(super) fn push_families<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    let (families, row_limit) = (&report.families, report.row_limits.families);
    let self_time_note = "A family is a template with all its specializations and members. Self time excludes nested instantiations, so the rows add up to the template time. The top rows are the templates to optimize.";
    let total_time_note = "Total time includes nested instantiations, with recursion counted once. Rows overlap, and a template that only wraps expensive code ranks high.";
    for (sort_key, note, rows) in [
        ("Self Time", self_time_note, select_top_by_key(families, row_limit, |family| family.cost.self_us)),
        ("Total Time", total_time_note, select_top_by_key(families, row_limit, |family| family.cost.total_us)),
        ("Instantiation Count", "", select_top_by_key(families, row_limit, |family| family.cost.count)),
    ] {
        let heading = format!("Template Families by {sort_key}{}", format_row_limit(row_limit, families.len()));
        document.push_table_section(2, heading, note, tables::build_family_table(report, &rows, Layout::Wide));
    }
}

pub(super) fn push_templates<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    let (path_mapper, row_limit) = (report.get_path_mapper(), report.row_limits.templates);
    let rows = report.templates.iter().take(row_limit).map(|row| {
        let definition = row
            .definition
            .map(|location| format!("{}:{}", path_mapper.to_source_relative(location.path), location.line));
        [
            row.name.to_owned(),
            format_count(row.cost.count),
            format_duration(row.cost.self_us),
            format_duration(row.cost.total_us),
            format_count(row.max_depth.into()),
            definition.unwrap_or_default(),
        ]
    });
    let number_columns = ["Count", "Self", "Total", "Depth"].map(Number);
    let columns = [Symbol("Template")].into_iter().chain(number_columns).chain([Path("Defined at")]);
    document.push_table_section(
        2,
        format!("Templates by Self Time{}", format_row_limit(row_limit, report.statistics.template_count)),
        "This table lists each class and member of a family separately. A depth above 1 means that the template is instantiated inside its own instantiation, as in recursion.",
        Table::new(columns).with_hidden_prefix(report.hidden_prefix).with_rows(rows),
    );
}

pub(super) fn push_entry_points<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    let is_sampled = report.entry_points.iter().any(|entry| entry.is_sampled);
    let accuracy = if is_sampled { "estimates from a sample of the compiler passes" } else { "lower bounds" };
    let rows = report.entry_points.iter().take(report.row_limits.other_lists).map(|entry| {
        let library_families = entry
            .library_families
            .iter()
            .map(|cost| shorten_name(&cost.family, MAX_LIBRARY_FAMILY_WIDTH, report.hidden_prefix));
        [
            if entry.is_file { report.get_path_mapper().to_source_relative(&entry.name) } else { &entry.name }
                .to_owned(),
            format_duration(entry.library_us),
            format_percent(entry.library_us, report.totals.template_us),
            format_count(entry.pass_count.into()),
            library_families.collect::<Vec<_>>().join(", "),
        ]
    });
    let number_columns = ["Library time", "% of templates", "Passes"].map(Number);
    let columns = [Symbol("Project code")].into_iter().chain(number_columns).chain([Code("Library templates")]);
    document.push_table_section(
        2,
        "Library Time by Project Code",
        &format!("The time in a library's templates is attributed to the nearest project code that instantiates them. The times are {accuracy}."),
        Table::new(columns).with_hidden_prefix(report.hidden_prefix).with_rows(rows),
    );
}

pub(super) fn push_headers(document: &mut Document, report: &Report) {
    let (headers, row_limit) = (&report.headers, report.row_limits.other_lists);
    let total_time_note =
        "Total time includes nested headers. A shared header counts toward the first header that includes it.";
    for (sort_key, note, rows) in [
        ("Total Time", total_time_note, select_top_by_key(headers, row_limit, |header| header.cost.total_us)),
        (
            "Self Time",
            "Self time excludes nested headers.",
            select_top_by_key(headers, row_limit, |header| header.cost.self_us),
        ),
    ] {
        let heading = format!("Headers by {sort_key}{}", format_row_limit(row_limit, headers.len()));
        document.push_table_section(2, heading, note, tables::build_header_table(report, &rows));
    }
}

pub(super) fn push_backend<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    let note = "The back end optimizes each function and generates its machine code in a series of LLVM passes.";
    document.push_table_section(
        2,
        "Slowest Back-End Functions",
        note,
        tables::build_function_table(report, Layout::Wide),
    );
    let (name, title) = match report.has_estimated_headers {
        true => ("Back-end pass", "Back-End Passes by Self Time"),
        false => ("LLVM pass", "LLVM Passes by Self Time"),
    };
    let table = build_self_time_table(name, &report.llvm_passes, report.row_limits.other_lists);
    document.push_table_section(2, title, "", table);
}
