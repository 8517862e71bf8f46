//! Detects the conditions under which the metrics of a profile may mislead.

use super::missing_time::find_missing_time_causes;
use crate::toolchain::compiler::{CompileCommand, Offload};
use crate::warning::{MIN_COARSE_REPORT_GRANULARITY_US, NVCC_LTO_FLAG, Warning};
use ck_build_profile::profile::{Profile, Tool, Unit, UnitState, UntracedReason};
use std::collections::BTreeMap;

/// A load average counts as high from half the core count, and never below this value.
const MIN_HIGH_LOAD_AVERAGE: f64 = 1.5;

/// Returns the warnings about `profile`, the most severe first.
pub fn detect_warnings(profile: &Profile) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(detect_build_failure(profile));
    if !profile.skipped_traces.is_empty() {
        warnings.push(Warning::SkippedTraces { traces: profile.skipped_traces.clone() });
    }
    warnings.extend(profile.input_warnings.iter().cloned().map(Warning::from));
    warnings.extend(detect_missing_shards(profile));
    warnings.extend(profile.provenance.only_arch.clone().map(|arch| Warning::OneArchitecture { arch }));
    // `SkippedTraces` already names each malformed trace.
    let is_unreported =
        |&cause: &UntracedReason| cause != UntracedReason::MalformedTrace || profile.skipped_traces.is_empty();
    for (cause, units) in group_unit_names(profile, |unit| unit.untraced_reason.filter(is_unreported)) {
        warnings.push(Warning::Untraced { cause, units });
    }
    for (cause, units) in group_unit_names(profile, |unit| find_missing_time_causes(profile, unit)) {
        warnings.push(Warning::MissingTime { cause, units });
    }
    let has_link_trace = profile.links.iter().any(|link| !link.jobs.is_empty());
    for (flag, units) in group_unit_names(profile, find_link_time_flags) {
        // Unlike lld's trace, nvlink's has no functions or passes.
        if !has_link_trace || flag == NVCC_LTO_FLAG {
            warnings.push(Warning::BackendInLink { flag: flag.to_owned(), unit_count: units.len() });
        }
    }
    let reused_count = filter_units(profile, UnitState::Reused).count();
    warnings.extend((reused_count > 0).then_some(Warning::Reused { reused_count, unit_count: profile.units.len() }));
    warnings.extend(Warning::from_estimated_headers(profile));
    warnings.extend(detect_coarse_granularity(profile));
    warnings.extend(detect_cpu_contention(profile).or_else(|| detect_high_load(profile)));
    warnings.extend(profile.timeline.iter().flat_map(|timeline| &timeline.warnings).cloned().map(Warning::from));
    warnings
}

/// Returns the warnings about units that `profile` lacks.
pub fn detect_scope_warnings(profile: &Profile) -> Vec<Warning> {
    let unit_count = profile.excluded_unit_keys.len();
    let excluded_units = (unit_count > 0).then_some(Warning::UnitsExcluded { unit_count });
    [detect_build_failure(profile), detect_missing_shards(profile).or(excluded_units)].into_iter().flatten().collect()
}

fn filter_units(profile: &Profile, state: UnitState) -> impl Iterator<Item = &Unit> {
    profile.units.iter().filter(move |unit| unit.state == state)
}

/// Lists the name of each unit under every key that `find_keys` returns for the unit.
fn group_unit_names<'p, K: Ord, I: IntoIterator<Item = K>>(
    profile: &'p Profile,
    find_keys: impl Fn(&'p Unit) -> I,
) -> BTreeMap<K, Vec<String>> {
    let mut names_by_key: BTreeMap<K, Vec<String>> = BTreeMap::new();
    for unit in &profile.units {
        for key in find_keys(unit) {
            names_by_key.entry(key).or_default().push(unit.name.clone());
        }
    }
    names_by_key
}

fn detect_build_failure(profile: &Profile) -> Option<Warning> {
    let failed_units: Vec<_> = filter_units(profile, UnitState::Failed).map(|unit| unit.name.clone()).collect();
    let not_built_count = filter_units(profile, UnitState::NotBuilt).count();
    let has_failed = profile.provenance.build_failed || !failed_units.is_empty();
    has_failed.then_some(Warning::BuildFailed { failed_units, not_built_count })
}

fn detect_missing_shards(profile: &Profile) -> Option<Warning> {
    let shards = &profile.provenance.shards;
    let &(_, shard_count) = shards.first()?;
    let missing_shards: Vec<u32> = (1..=shard_count).filter(|&shard| !shards.contains(&(shard, shard_count))).collect();
    (!missing_shards.is_empty()).then_some(Warning::ShardsMissing { missing_shards, shard_count })
}

fn detect_coarse_granularity(profile: &Profile) -> Option<Warning> {
    // Only clang's traces have a granularity. nvcc's traces are recognized by their tool rows.
    let mut passes = profile.iter_passes().filter(|(_, pass)| !pass.metrics.has_estimated_headers);
    passes.find(|(_, pass)| profile.load_rows::<Tool>(pass).is_ok_and(|tools| tools.is_empty()))?;
    let Some(granularity_us) = profile.provenance.granularity_us else { return Some(Warning::UnknownGranularity) };
    let is_managed_build = profile.provenance.machine.is_some();
    (granularity_us >= MIN_COARSE_REPORT_GRANULARITY_US)
        .then_some(Warning::CoarseGranularity { granularity_us, is_managed_build })
}

fn detect_cpu_contention(profile: &Profile) -> Option<Warning> {
    profile.find_cpu_contention().map(|(cpu_us, wall_us)| Warning::CpuContention { cpu_us, wall_us })
}

fn detect_high_load(profile: &Profile) -> Option<Warning> {
    let machine = profile.provenance.machine.as_ref().filter(|machine| machine.core_count > 0)?;
    (machine.load_average >= (f64::from(machine.core_count) / 2.0).max(MIN_HIGH_LOAD_AVERAGE))
        .then_some(Warning::HighLoad { load_average: machine.load_average, core_count: machine.core_count })
}

/// Returns the flags of `unit` that defer code generation to the link step. Of a flag and its
/// negation, the last takes effect.
fn find_link_time_flags(unit: &Unit) -> impl Iterator<Item = &str> {
    let switches = [("-fgpu-rdc", "-fno-gpu-rdc"), ("-flto", "-fno-lto"), ("-foffload-lto", "-fno-offload-lto")];
    let enabled_switches = switches.into_iter().filter_map(|(flag, negation)| {
        let flags = unit.command.iter().rev().filter(|argument| argument.starts_with("-f"));
        let mut names = flags.filter_map(|argument| argument.split('=').next());
        names.find(|&name| name == flag || name == negation).filter(|&name| name == flag)
    });
    let command = CompileCommand::from(unit);
    let offload_flag = match command.get_offload_model() {
        Some(Offload::OpenMp) => Some("-fopenmp"),
        _ => command.has_nvcc_device_lto().then_some(NVCC_LTO_FLAG),
    };
    enabled_switches.chain(offload_flag)
}
