//! `why` on the back end of a kernel or another function.

use super::breakdown::{Section, rank_times};
use super::explanation::{BackendCost, NamedTime};
use super::query::Query;
use super::stored_functions::{StoredFunction, demangle_rows, load_functions};
use super::subject_cost::SubjectKind;
use crate::attribution::kernels::{KernelArchitecture, KernelRow, load_kernel_rows, sum_kernels};
use crate::attribution::sample::SampledPass;
use anyhow::Result;
use ck_build_profile::profile::{FunctionSet, Kernel, Profile};
use ck_build_profile::symbol;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// The functions of a family are read from this many passes, those in which the family is slowest.
const MAX_FAMILY_PASSES: usize = 24;

/// Returns the most expensive kernel that matches `query`, or else the most expensive other function.
pub fn find_by_name(profile: &Profile, query: &Query, max_rows: usize) -> Result<Option<BackendCost>> {
    let is_match = |name: &str, symbol: &str| {
        symbol == query.text || [name, symbol::extract_family(name)].into_iter().any(|name| query.is_match(name))
    };
    let mut kernels = load_kernel_rows(profile, &sum_kernels(profile, |_| true)?.iter().collect::<Vec<_>>())?;
    kernels.retain(|kernel| is_match(&kernel.name, &kernel.symbol));
    if !kernels.is_empty() {
        return explain_first_kernel(profile, kernels, max_rows).map(Some);
    }
    // Demangling is slow, and a symbol contains the identifiers of its name.
    let identifier =
        symbol::extract_family(query.text).rsplit("::").next().filter(|name| !name.starts_with("operator"));
    let identifier = identifier.filter(|_| !query.is_pattern()).unwrap_or_default().trim_start_matches('~');
    let functions = load_functions(profile, profile.iter_passes(), |symbol| {
        symbol.contains(identifier) && {
            let name = symbol::demangle(symbol);
            // The last component of a template's name selects the template, and not one of its functions.
            let is_template = symbol::parse_mangled_family(symbol).is_some();
            let qualified_name = (!is_template).then(|| symbol::extract_qualified_name(&name));
            let without_parameters = name.rsplit_once(">(").map(|(name, _)| format!("{name}>"));
            is_match(&name, symbol)
                || [without_parameters, qualified_name].iter().flatten().any(|name| query.is_match(name))
        }
    })?;
    Ok(explain_slowest_function(profile, &functions, max_rows))
}

/// Returns the most expensive kernel of `family`, or else its most expensive function. `passes` instantiate `family`.
pub fn find_by_family<'p>(
    profile: &'p Profile,
    family: &str,
    passes: impl Iterator<Item = SampledPass<'p>>,
    max_rows: usize,
) -> Result<Option<BackendCost>> {
    let totals = sum_kernels(profile, |_| true)?;
    let members = totals.iter().filter(|total| profile.get_name(total.family) == family);
    let members: Vec<_> = members.take(max_rows.saturating_add(1)).collect();
    if !members.is_empty() {
        return explain_first_kernel(profile, load_kernel_rows(profile, &members)?, max_rows).map(Some);
    }
    profile.prefetch_rows::<FunctionSet>();
    let set_times = passes.collect::<Vec<_>>().into_par_iter().map(|sampled| {
        let sets = profile.load_rows::<FunctionSet>(sampled.pass)?;
        Ok(sets.iter().find(|set| profile.get_name(set.family) == family).map(|set| (set.total_us, sampled)))
    });
    let mut set_times: Vec<_> = set_times.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    set_times.sort_by_key(|&(total_us, _)| std::cmp::Reverse(total_us));
    let passes =
        set_times.iter().take(MAX_FAMILY_PASSES).map(|(_, sampled)| (&profile.units[sampled.unit_index], sampled.pass));
    let functions =
        load_functions(profile, passes, |symbol| symbol::parse_mangled_family(symbol).as_deref() == Some(family))?;
    Ok(explain_slowest_function(profile, &functions, max_rows))
}

/// `kernels` is not empty.
fn explain_first_kernel(profile: &Profile, mut kernels: Vec<KernelRow>, max_rows: usize) -> Result<BackendCost> {
    let kernel = kernels.remove(0);
    let hash = xxhash_rust::xxh3::xxh3_64(kernel.symbol.as_bytes());
    let mut rows = Vec::new();
    for (unit, pass) in profile.iter_passes().filter(|(unit, _)| kernel.units.contains(&unit.name)) {
        rows.extend(profile.load_rows::<Kernel>(pass)?.into_iter().find(|row| row.hash == hash).map(|row| (unit, row)));
    }
    let llvm_passes = rows.iter().flat_map(|(_, row)| &row.slowest_passes);
    let other_kernels = kernels.into_iter().take(max_rows);
    Ok(BackendCost {
        kind: SubjectKind::Kernel,
        frontend_us: Some(kernel.frontend_us),
        backend_us: kernel.backend_us,
        architectures: kernel.architectures,
        units: Section::from_units(rows.iter().map(|(unit, row)| (&*unit.name, row.frontend_us + row.backend_us))).rows,
        llvm_passes: rank_times(llvm_passes.map(|&(name, self_us)| (profile.get_name(name), self_us)), max_rows),
        other_matches: other_kernels
            .map(|row| NamedTime { name: row.name, time_us: row.total_us, definition: None })
            .collect(),
        source: None,
        slowest_unit: kernel.units.into_iter().next().unwrap_or_default(),
        launcher: kernel.launcher,
        name: kernel.name,
        symbol: kernel.symbol,
    })
}

fn explain_slowest_function(profile: &Profile, functions: &[StoredFunction], max_rows: usize) -> Option<BackendCost> {
    let mut matches = rank_times(
        functions.iter().map(|function| (&*function.symbol, function.row.total_us)),
        max_rows.saturating_add(1),
    );
    let subject = (!matches.is_empty()).then(|| matches.remove(0))?;
    let occurrences = functions.iter().filter(|function| function.symbol == subject.name);
    let mut times_by_arch = BTreeMap::<&str, u64>::new();
    occurrences
        .clone()
        .for_each(|function| *times_by_arch.entry(&function.pass.arch).or_default() += function.row.total_us);
    let create_architecture = |(arch, backend_us): (&str, u64)| KernelArchitecture {
        arch: arch.to_owned(),
        frontend_us: 0,
        backend_us,
        code: None,
    };
    let llvm_passes = occurrences.clone().flat_map(|function| &function.row.slowest_passes);
    let units = Section::from_units(occurrences.map(|function| (&*function.unit.name, function.row.total_us))).rows;
    Some(BackendCost {
        name: symbol::demangle(&subject.name),
        kind: SubjectKind::Function,
        launcher: None,
        frontend_us: None,
        backend_us: subject.time_us,
        architectures: times_by_arch.into_iter().map(create_architecture).collect(),
        slowest_unit: units.first()?.name.clone(),
        units,
        llvm_passes: rank_times(llvm_passes.map(|&(name, self_us)| (profile.get_name(name), self_us)), max_rows),
        other_matches: demangle_rows(matches),
        source: None,
        symbol: subject.name,
    })
}
