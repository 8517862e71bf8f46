//! The sections that sum a subject over all units.

use crate::document::Column::{Code, Number, Path, Symbol};
use crate::document::{Document, Table, format_count, format_duration};
use crate::report::model::Report;
use ck_build_profile::symbol::shorten_paths;

const INCLUDER_WIDTH: usize = 40;

pub(super) fn push_instantiations<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    let rows = report.summed.summed_instantiations.iter().map(|row| {
        [row.name.clone(), format_duration(row.total_us), format_count(row.count), format_count(row.unit_count as u64)]
    });
    let columns = [Symbol("Instantiation"), Number("Total"), Number("Count"), Number("Units")];
    document.push_table_section(
        2,
        "Instantiations Summed over Units",
        "Each row is one instantiation that several units repeat. The sums are lower bounds, because a profile stores only the longest instantiations of each compiler pass.",
        Table::new(columns).with_hidden_prefix(report.hidden_prefix).with_rows(rows),
    );
}

pub(super) fn push_evaluations<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    let rows = report.summed.evaluations.iter().map(|row| {
        let (variable, location) = if row.is_variable { (row.name, "") } else { ("", row.name) };
        [variable.to_owned(), location.to_owned(), format_duration(row.cost.total_us), format_count(row.cost.count)]
    });
    let columns = [Symbol("Variable"), Path("Expression or constraint"), Number("Total"), Number("Count")];
    document.push_table_section(
        2,
        "Constant Evaluation and Constraint Checks",
        "Total time includes the evaluations and instantiations that a row triggers.",
        Table::new(columns).with_hidden_prefix(report.hidden_prefix).with_rows(rows),
    );
}

pub(super) fn push_include_chains(document: &mut Document, report: &Report) {
    let chains = &report.summed.include_chains;
    let rows = chains.iter().map(|chain| {
        let includers = shorten_paths(&chain.includers, INCLUDER_WIDTH).into_iter().chain(["(source)".to_owned()]);
        let includers = includers.collect::<Vec<_>>().join(" ← ");
        [chain.header.to_owned(), format_duration(chain.total_us), format_count(chain.count), includers]
    });
    let mut note =
        "These are the most expensive chains to the headers with the most total time. ← means \"included by\"."
            .to_owned();
    if chains.iter().any(|chain| chain.is_sampled) {
        note += " The metrics are estimates from a sample of the compiler passes.";
    }
    let columns = [Path("Header"), Number("Total"), Number("Count"), Code("Included by")];
    document.push_table_section(2, "Include Chains", &note, Table::new(columns).with_rows(rows));
}

pub(super) fn push_function_sets<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    let rows = report.summed.function_sets.iter();
    let rows = rows.map(|row| [row.family.to_owned(), format_duration(row.total_us), format_count(row.function_count)]);
    let columns = [Symbol("Family"), Number("Back end"), Number("Functions")];
    document.push_table_section(
        2,
        "Slowest Function Sets",
        "A function set is all the functions that the back end compiles for one template family.",
        Table::new(columns).with_hidden_prefix(report.hidden_prefix).with_rows(rows),
    );
}

pub(super) fn push_kernels<'p>(document: &mut Document<'p>, report: &Report<'p>) {
    if let Some(costs) = &report.summed.kernel_cost {
        document.append(costs.to_summary_document(report.hidden_prefix, report.row_limits.other_lists));
        document.push_paragraph(
            "`ck-build-analysis kernel-cost` lists every kernel, with its registers and its duplicates.",
        );
    }
}
