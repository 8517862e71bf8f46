//! `why` on a translation unit.

use super::breakdown::{Breakdown, Section, rank_times};
use super::explanation::NamedTime;
use super::query::Query;
use super::stored_functions::{demangle_rows, load_functions};
use super::subject_cost::SubjectKind;
use crate::attribution::entry_points::rank_entry_points;
use crate::attribution::evaluations::sum_evaluations;
use crate::attribution::kernels::{KernelQuery, compute_kernel_costs};
use crate::config::Project;
use crate::document::Column;
use anyhow::Result;
use ck_build_profile::profile::{Cost, NamedCost, Profile, Unit};

/// Explains the most expensive unit whose name, source or object matches `query`.
pub fn explain_unit(profile: &Profile, project: &Project, query: &Query, max_rows: usize) -> Result<Option<Breakdown>> {
    let is_match = |unit: &&Unit| unit.source.iter().chain([&unit.name, &unit.key]).any(|name| query.is_match(name));
    let matches = profile.units.iter().filter(is_match);
    let Some(unit) = matches.clone().max_by_key(|unit| unit.compute_duration_us()) else { return Ok(None) };
    let mut unit_profile = profile.clone();
    unit_profile.units.retain(|other| other.key == unit.key);
    let total_us = unit_profile.compute_duration_us();
    let totals = unit_profile.compute_totals();
    let phases = [
        ("Template instantiation", totals.template_us),
        ("Parsing and IR generation", totals.frontend_us.saturating_sub(totals.template_us)),
        ("Back end", totals.backend_us),
        ("Other tools, and time without a trace", total_us.saturating_sub(totals.frontend_us + totals.backend_us)),
    ];
    let rank_self_times =
        |costs: Vec<NamedCost>| rank_times(costs.iter().map(|row| (row.name, row.cost.self_us)), max_rows);
    let headers = unit_profile.sum_header_costs()?;
    let headers = headers.iter().map(|row| (profile.get_path_mapper().to_source_relative(row.name), row.cost.total_us));
    let entry_points = rank_entry_points(&unit_profile, project)?;
    let evaluations = sum_evaluations(&unit_profile)?;
    let kernel_query = KernelQuery { max_kernels: Some(max_rows), ..KernelQuery::default() };
    let kernels = compute_kernel_costs(&unit_profile, &kernel_query)?.into_iter().flat_map(|costs| costs.kernels);
    let kernels = kernels.map(|row| NamedTime { name: row.name, time_us: row.total_us, definition: None });
    let functions = load_functions(profile, unit.passes.iter().map(|pass| (unit, pass)), |_| true)?;
    let functions = rank_times(functions.iter().map(|function| (&*function.symbol, function.row.total_us)), max_rows);
    let other_units = matches.filter(|other| other.key != unit.key);

    let create_section = |key, title, name_column, rows| Section { key, title, name_column, rows };
    let symbol = Column::Symbol("Name");
    let sections = vec![
        create_section("phases", "By phase", Column::Text("Phase"), rank_times(phases, usize::MAX)),
        Section::from_architectures(unit.passes.iter().map(|pass| (&*pass.arch, pass.metrics.compile_us))),
        create_section("kernels", "Kernels", symbol, kernels.collect()),
        create_section(
            "families",
            "Template families by self time",
            symbol,
            rank_self_times(unit_profile.sum_family_costs()?),
        ),
        create_section(
            "entry_points",
            "Project code by the library time that it causes",
            symbol,
            rank_times(entry_points.iter().map(|entry| (&*entry.name, entry.library_us)), max_rows),
        ),
        create_section("headers", "Headers by total time", Column::Path("Header"), rank_times(headers, max_rows)),
        create_section(
            "evaluations",
            "Constant evaluation and constraint checks",
            Column::Path("Variable or line"),
            rank_times(evaluations.iter().map(|row| (row.name, row.cost.total_us)), max_rows),
        ),
        create_section("functions", "Functions in the back end", symbol, demangle_rows(functions)),
        create_section(
            "llvm_passes",
            "LLVM passes by self time",
            Column::Text("LLVM pass"),
            rank_self_times(unit_profile.sum_backend_pass_costs()?),
        ),
        Section::from_other_matches(rank_times(
            other_units.map(|unit| (&*unit.name, unit.compute_duration_us())),
            max_rows,
        )),
    ];
    Ok(Some(Breakdown::new(
        profile,
        &unit.name,
        SubjectKind::Unit,
        Cost { count: 1, self_us: total_us, total_us },
        sections,
    )))
}
