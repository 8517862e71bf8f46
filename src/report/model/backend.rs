//! The functions with the most back-end time.

use super::selection::{load_indexed_rows, load_long_names, load_rows_of_all_passes, select_top_by_key};
use super::units::NamedDuration;
use anyhow::Result;
use ck_build_profile::profile::{Function, Pass, Profile, Unit};
use ck_build_profile::symbol;
use rayon::prelude::*;
use serde::Serialize;

const MAX_LLVM_PASSES_PER_FUNCTION: usize = 5;

/// One function on one architecture.
#[derive(Serialize)]
pub struct BackendFunction<'p> {
    /// The demangled `symbol`.
    pub name: String,
    pub symbol: String,
    pub family: String,
    pub arch: &'p str,
    /// A lower bound, because each pass stores only its slowest functions.
    pub total_us: u64,
    #[serde(rename = "units")]
    pub unit_count: usize,
    /// The unit in which the function took longest.
    pub unit: &'p str,
    #[serde(rename = "slowest_passes")]
    pub slowest_llvm_passes: Vec<NamedDuration<'p>>,
}

/// The fields of a [`Function`] that the ranking needs, and its index in its table.
struct FunctionKey {
    hash: u64,
    total_us: u64,
    symbol: u32,
    row_index: u32,
}

/// A function's row in the table of one pass.
type Occurrence<'p> = (FunctionKey, &'p Unit, &'p Pass);

pub(super) fn find_slowest_functions(profile: &Profile, limit: usize) -> Result<Vec<BackendFunction<'_>>> {
    let create_key =
        |(row_index, Function { hash, total_us, symbol, .. })| FunctionKey { hash, total_us, symbol, row_index };
    let mut occurrences: Vec<Occurrence> =
        load_rows_of_all_passes(profile, |pass| Ok((0..).zip(profile.load_rows(pass)?).map(create_key).collect()))?;
    // The units are in one vector, so their addresses give the order of the profile.
    occurrences
        .par_sort_unstable_by_key(|&(ref function, unit, pass)| (function.hash, &pass.arch, std::ptr::from_ref(unit)));
    let groups = occurrences.chunk_by(|left, right| left.0.hash == right.0.hash && left.2.arch == right.2.arch);
    let groups = groups.map(|group| (sum_total_us(group), group)).filter(|(total_us, _)| *total_us > 0);
    let slowest_groups = select_top_by_key(groups, limit, |(total_us, _)| *total_us);
    let longest_occurrences = slowest_groups.iter().map(|(_, group)| find_longest_occurrence(group));
    let requests: Vec<_> = longest_occurrences.map(|(function, _, pass)| (*pass, function.symbol)).collect();
    let symbols = load_long_names(profile, &requests)?;
    let slowest_occurrences = slowest_groups.iter().flat_map(|(_, group)| *group);
    let requests: Vec<_> = slowest_occurrences.map(|(function, _, pass)| (*pass, function.row_index)).collect();
    let mut rows = load_indexed_rows::<Function>(profile, &requests)?.into_iter();
    let groups: Vec<_> =
        slowest_groups.iter().map(|&(_, group)| (group, Vec::from_iter(rows.by_ref().take(group.len())))).collect();
    let groups = groups.into_par_iter().zip(symbols);
    Ok(groups.map(|((group, rows), symbol)| merge_occurrences(profile, group, &rows, symbol)).collect())
}

fn sum_total_us(occurrences: &[Occurrence]) -> u64 {
    occurrences.iter().map(|(function, ..)| function.total_us).sum()
}

/// `rows` has the row of each of `occurrences`.
fn merge_occurrences<'p>(
    profile: &'p Profile,
    occurrences: &[Occurrence<'p>],
    rows: &[Function],
    symbol: String,
) -> BackendFunction<'p> {
    let &(_, unit, pass) = find_longest_occurrence(occurrences);
    let llvm_passes = rows.iter().flat_map(|function| &function.slowest_passes);
    let llvm_passes = llvm_passes.map(|&(name, us)| NamedDuration { name: profile.get_name(name), us });
    let name = symbol::demangle(&symbol);
    BackendFunction {
        family: symbol::extract_family(&name).to_owned(),
        name,
        symbol,
        arch: &pass.arch,
        total_us: sum_total_us(occurrences),
        unit_count: occurrences.chunk_by(|left, right| left.1.key == right.1.key).count(),
        unit: &unit.name,
        slowest_llvm_passes: NamedDuration::sum_by_name(llvm_passes, MAX_LLVM_PASSES_PER_FUNCTION),
    }
}

fn find_longest_occurrence<'a, 'p>(occurrences: &'a [Occurrence<'p>]) -> &'a Occurrence<'p> {
    occurrences.iter().max_by_key(|(function, ..)| function.total_us).expect("chunk_by yields no empty group")
}
