//! Selects kernels, and finds those that are compiled repeatedly or have identical code.

use super::grouping::{GroupBy, find_varying_arguments, group_kernels};
use super::launchers::LauncherSizes;
use super::model::{Grouping, KernelCosts, KernelRow, Redundancy};
use super::totals::{KernelTotal, load_kernel_rows, sum_kernels};
use crate::document::{format_list, format_quantity, quote_code, replace_backticks};
use crate::system::spelling::format_suggestions;
use anyhow::{Result, bail};
use ck_build_profile::profile::{HOST, Profile, Unit, UntracedReason};
use foldhash::HashMap;
use rayon::prelude::*;
use regex::RegexBuilder;
use std::cmp::Reverse;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct KernelQuery<'a> {
    pub pattern: Option<&'a str>,
    /// If empty, kernels are grouped by family and by launcher wherever that combines rows.
    pub group_by: &'a [GroupBy],
    /// Restricts everything except the profile's totals to this many kernels and launchers, the most expensive.
    pub max_kernels: Option<usize>,
    /// Whether to group by each varying argument too.
    pub groups_by_arguments: bool,
}

/// Returns `None` if `profile` has no kernels. Durations are CPU time for units that recorded CPU time.
pub fn compute_kernel_costs(profile: &Profile, query: &KernelQuery) -> Result<Option<KernelCosts>> {
    if !profile.units.iter().any(has_kernels) {
        return Ok(None);
    }
    let profile = &*profile.to_cpu_time();
    let all_totals = sum_kernels(profile, |_| true)?;
    let all_totals: Vec<&KernelTotal> = all_totals.iter().collect();
    let max_kernels = query.max_kernels.unwrap_or(usize::MAX);
    let mut totals: Vec<&KernelTotal> = all_totals.iter().copied().take(max_kernels).collect();
    let mut kernels = load_kernel_rows(profile, &totals)?;
    if let Some(pattern) = query.pattern {
        let selection = match_pattern(&kernels, pattern)?;
        let selected = totals.into_iter().zip(kernels).zip(selection).filter(|(_, is_selected)| *is_selected);
        (totals, kernels) = selected.map(|(pair, _)| pair).unzip();
    }
    let passes = profile.units.iter().filter(|unit| has_kernels(unit)).flat_map(|unit| &unit.passes);
    let traced_us: u64 = passes.map(|pass| pass.metrics.compile_us).sum();
    let kernel_us: u64 = all_totals.iter().map(|total| total.compute_total_us()).sum();
    let shared_us: u64 = all_totals.iter().map(|total| total.shared_us).sum();
    let launcher_us: u64 = all_totals.iter().map(|total| total.launcher_frontend_us + total.launcher_backend_us).sum();
    let attributed_us = kernel_us + launcher_us + shared_us;
    let launcher_sizes = LauncherSizes::new(&all_totals);
    let selected_totals = if query.pattern.is_some() { &totals } else { &all_totals };
    let selection = launcher_sizes.sum_group(query.pattern.unwrap_or_default(), selected_totals);
    let varying_arguments = find_varying_arguments(&kernels);
    let create_grouping = |group_by: &GroupBy| match group_by {
        GroupBy::Launcher => launcher_sizes
            .sum_launchers(profile, selected_totals, max_kernels)
            .map(|groups| Grouping { by: group_by.to_string(), groups }),
        _ => Ok(group_kernels(&kernels, &totals, &launcher_sizes, group_by)),
    };
    let mut groupings: Vec<_> = query.group_by.iter().map(create_grouping).collect::<Result<_>>()?;
    if groupings.is_empty() {
        let arguments = varying_arguments.iter().filter(|_| query.groups_by_arguments);
        let arguments = arguments.filter_map(|argument| argument.position.parse().ok());
        let default_keys = Vec::from_iter([GroupBy::Launcher, GroupBy::Family].into_iter().chain(arguments));
        let create_if_informative = |group_by: &GroupBy| {
            let is_informative = |grouping: &Grouping| match group_by {
                GroupBy::Launcher => grouping.groups.iter().any(|group| group.kernel_count > 1),
                _ => (2..kernels.len()).contains(&grouping.groups.len()),
            };
            create_grouping(group_by).map(|grouping| Some(grouping).filter(is_informative)).transpose()
        };
        groupings = default_keys.par_iter().filter_map(create_if_informative).collect::<Result<_>>()?;
    }
    Ok(Some(KernelCosts {
        is_cpu_time: profile.has_cpu_time(),
        compile_us: traced_us.max(attributed_us),
        kernel_us,
        launcher_us,
        shared_us,
        other_us: traced_us.saturating_sub(attributed_us),
        selection,
        repeated: find_repeated_kernels(&totals),
        identical: find_identical_kernels(&totals),
        kernels,
        groupings,
        varying_arguments,
        notes: list_notes(profile),
    }))
}

fn has_kernels(unit: &Unit) -> bool {
    !unit.passes.is_empty() && unit.device_code.as_ref().is_some_and(|code| code.kernel_count > 0)
}

/// Returns whether each of `kernels` matches. Tries `pattern` as a substring and then as a regular expression, first
/// in the kernels' and launchers' names and then in the units' names.
fn match_pattern(kernels: &[KernelRow], pattern: &str) -> Result<Vec<bool>> {
    for matches_units in [false, true] {
        for expression in [&regex::escape(pattern), pattern] {
            let Ok(regex) = RegexBuilder::new(expression).case_insensitive(true).build() else { continue };
            let is_match = |kernel: &KernelRow| match matches_units {
                true => kernel.units.iter().any(|unit| regex.is_match(unit)),
                false => {
                    kernel.symbol == pattern
                        || kernel.launcher.iter().chain([&kernel.name]).any(|name| regex.is_match(name))
                }
            };
            let selection: Vec<bool> = kernels.iter().map(is_match).collect();
            if selection.contains(&true) {
                return Ok(selection);
            }
        }
    }
    let families: BTreeSet<&str> = kernels.iter().filter_map(|kernel| kernel.family.rsplit("::").next()).collect();
    bail!("no kernel, launcher or unit in this profile matches `{pattern}`{}", format_suggestions(pattern, families))
}

fn find_repeated_kernels(totals: &[&KernelTotal]) -> Vec<Redundancy> {
    let repeated = totals.iter().enumerate().filter(|(_, total)| total.units.len() > 1);
    sort_redundancies(repeated.map(|(index, total)| Redundancy {
        kernel_indexes: vec![index],
        redundant_us: total.units[1..].iter().map(|(_, time_us)| time_us).sum(),
        redundant_bytes: total.sum_code_bytes() * (total.units.len() as u64 - 1),
    }))
}

fn find_identical_kernels(totals: &[&KernelTotal]) -> Vec<Redundancy> {
    let mut indexes_by_code: HashMap<Vec<_>, Vec<usize>> = HashMap::default();
    for (index, total) in totals.iter().enumerate().filter(|(_, total)| total.sum_code_bytes() > 0) {
        indexes_by_code.entry(total.iter_code().collect()).or_default().push(index);
    }
    sort_redundancies(indexes_by_code.into_values().filter(|indexes| indexes.len() > 1).map(|indexes| Redundancy {
        redundant_us: indexes[1..].iter().map(|&index| totals[index].compute_total_us()).sum(),
        redundant_bytes: indexes[1..].iter().map(|&index| totals[index].sum_code_bytes()).sum(),
        kernel_indexes: indexes,
    }))
}

fn sort_redundancies(rows: impl Iterator<Item = Redundancy>) -> Vec<Redundancy> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| (Reverse(row.redundant_us), row.kernel_indexes[0]));
    rows
}

/// Returns the error message for a `profile` that has no kernels.
pub fn explain_missing_kernels(profile: &Profile) -> String {
    match list_notes(profile).join(" ") {
        notes if notes.is_empty() => "this profile has no GPU kernels; profile a HIP or CUDA target".to_owned(),
        notes => format!("this profile lists no GPU kernels. {notes}"),
    }
}

/// Returns a sentence for each reason why kernels or their metrics are missing.
fn list_notes(profile: &Profile) -> Vec<String> {
    let describe_gap = |unit: &Unit| {
        let has_device_pass = unit.passes.iter().any(|pass| pass.arch != HOST);
        let lacks_device_pass = unit.untraced_reason == Some(UntracedReason::DevicePassesMissing);
        Some(match &unit.device_code {
            None if has_device_pass || lacks_device_pass => {
                "Kernels are not listed, because the object was not beside the traces or the profile is from an \
                 earlier release; profile the target again"
                    .to_owned()
            }
            None => return None,
            Some(code) if let Some(error) = &code.error => {
                format!("Kernels are not listed, because the object cannot be read ({})", replace_backticks(error))
            }
            Some(code) if code.kernel_count == 0 => return None,
            Some(_) if unit.passes.is_empty() => "Kernels are not listed, because there is no trace".to_owned(),
            Some(code) if !code.has_sizes() => {
                "Sizes, registers and code generation time are missing, because the object has only bitcode or PTX"
                    .to_owned()
            }
            Some(_) if lacks_device_pass => "Only the host pass has a trace, so device times are missing".to_owned(),
            Some(_) if unit.untraced_reason == Some(UntracedReason::DeviceBackendInLinker) => {
                "Back-end times exclude the device link, in which clang's new offload driver generates the code"
                    .to_owned()
            }
            Some(_) => return None,
        })
    };
    let mut units_by_gap = std::collections::BTreeMap::<String, Vec<&str>>::new();
    for unit in &profile.units {
        if let Some(gap) = describe_gap(unit) {
            units_by_gap.entry(gap).or_default().push(&unit.name);
        }
    }
    let format_note = |(gap, units): (String, Vec<&str>)| {
        let names = format_list(units.iter().map(|name| quote_code(name)), 2);
        format!("{gap}. This concerns {}: {names}.", format_quantity(units.len(), "unit"))
    };
    units_by_gap.into_iter().map(format_note).collect()
}
