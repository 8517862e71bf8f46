//! `why` on an LLVM pass or a ptxas pass.

use super::breakdown::{Breakdown, Section, rank_times};
use super::query::Query;
use super::stored_functions::{demangle_rows, load_functions};
use super::subject_cost::SubjectKind;
use crate::attribution::sample::Sample;
use crate::document::Column;
use anyhow::Result;
use ck_build_profile::profile::{BackendPass, Cost, Profile};

/// Explains the LLVM pass with the most self time among those that match `query`. All times are self times.
pub fn explain_llvm_pass(profile: &Profile, query: &Query, max_rows: usize) -> Result<Option<Breakdown>> {
    let is_match =
        |name: &str| query.is_match(name) || name.strip_suffix("Pass").is_some_and(|name| query.is_match(name));
    let name_mask: Vec<bool> = profile.names().iter().map(|(_, name)| is_match(name)).collect();
    if !name_mask.contains(&true) {
        return Ok(None);
    }
    let mut rows = Sample::from_all_passes(profile).flat_map_passes(|sampled| {
        let rows = profile.load_rows::<BackendPass>(sampled.pass)?;
        let rows = rows.iter().filter(|row| name_mask[row.name.index()]);
        Ok(rows
            .map(|row| (&profile.units[sampled.unit_index], sampled.pass, profile.get_name(row.name), row.cost))
            .collect())
    })?;
    let mut matches =
        rank_times(rows.iter().map(|&(_, _, name, cost)| (name, cost.self_us)), max_rows.saturating_add(1));
    if matches.is_empty() {
        return Ok(None);
    }
    let subject = matches.remove(0);
    rows.retain(|&(_, _, name, _)| name == subject.name);
    let functions = load_functions(profile, rows.iter().map(|&(unit, pass, ..)| (unit, pass)), |_| true)?;
    let function_times = functions.iter().filter_map(|function| {
        let mut llvm_passes = function.row.slowest_passes.iter();
        Some((&*function.symbol, llvm_passes.find(|(name, _)| profile.get_name(*name) == subject.name)?.1))
    });
    let sections = vec![
        Section {
            key: "functions",
            title: "The slowest functions, by their time in this LLVM pass",
            name_column: Column::Symbol("Function"),
            rows: demangle_rows(rank_times(function_times, max_rows)),
        },
        Section::from_units(rows.iter().map(|(unit, .., cost)| (&*unit.name, cost.self_us))),
        Section::from_architectures(rows.iter().map(|(_, pass, _, cost)| (&*pass.arch, cost.self_us))),
        Section::from_other_matches(matches),
    ];
    let count = rows.iter().map(|(.., cost)| cost.count).sum();
    let cost = Cost { count, self_us: subject.time_us, total_us: subject.time_us };
    Ok(Some(Breakdown::new(profile, &subject.name, SubjectKind::LlvmPass, cost, sections)))
}
