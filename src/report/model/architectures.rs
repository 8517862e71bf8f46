//! Time by architecture, and the device passes that are much slower than the others of their unit.

use super::selection::select_top_by_key;
use super::units::TraceMetrics;
use anyhow::Result;
use ck_build_profile::profile::{BackendPass, HOST, NameId, Pass, PhaseTime, Profile, Unit};
use foldhash::HashMap;
use serde::Serialize;

/// A device pass is slow if it exceeds the median of the unit's other device passes by 50% and by this duration.
const MIN_EXCESS_US: u64 = 250_000;

#[derive(Serialize)]
pub struct Architecture<'p> {
    pub arch: &'p str,
    #[serde(rename = "passes")]
    pub pass_count: usize,
    #[serde(flatten)]
    pub metrics: TraceMetrics,
}

#[derive(Serialize)]
pub struct SlowArchitecture<'p> {
    pub unit: &'p str,
    pub arch: &'p str,
    pub compile_us: u64,
    /// The architecture of the median of the unit's other device passes.
    #[serde(rename = "sibling")]
    pub reference_arch: &'p str,
    #[serde(rename = "sibling_us")]
    pub reference_us: u64,
    /// The LLVM pass or phase whose self time exceeds that in the reference pass by the most.
    pub cause: &'p str,
    /// The excess self time of `cause`.
    pub cause_us: u64,
}

struct SlowPass<'p> {
    unit: &'p Unit,
    pass: &'p Pass,
    reference_pass: &'p Pass,
    excess_us: u64,
}

pub(super) fn sum_by_architecture<'p>(profile: &'p Profile) -> Vec<Architecture<'p>> {
    let make_row = |arch: &'p str| {
        let iter_passes = || profile.iter_passes().map(|(_, pass)| pass).filter(|pass| pass.arch == arch);
        Architecture { arch, pass_count: iter_passes().count(), metrics: iter_passes().map(TraceMetrics::from).sum() }
    };
    profile.list_architectures().into_iter().map(make_row).collect()
}

pub(super) fn find_slow_architectures<'p>(profile: &'p Profile, limit: usize) -> Result<Vec<SlowArchitecture<'p>>> {
    let make_row = |slow: SlowPass<'p>| {
        let (cause, cause_us) = find_largest_increase(profile, &slow)?;
        Ok(SlowArchitecture {
            unit: &slow.unit.name,
            arch: &slow.pass.arch,
            compile_us: slow.pass.metrics.compile_us,
            reference_arch: &slow.reference_pass.arch,
            reference_us: slow.reference_pass.metrics.compile_us,
            cause,
            cause_us,
        })
    };
    let slow_passes = profile.units.iter().filter_map(find_slow_pass);
    select_top_by_key(slow_passes, limit, |slow| slow.excess_us).into_iter().map(make_row).collect()
}

fn find_slow_pass(unit: &Unit) -> Option<SlowPass<'_>> {
    // With `-save-temps`, an architecture has several passes. Only the longest of each architecture is compared.
    let groups = unit.passes.chunk_by(|left, right| left.arch == right.arch).filter(|group| group[0].arch != HOST);
    let mut device_passes: Vec<&Pass> =
        groups.filter_map(|group| group.iter().max_by_key(|pass| pass.metrics.compile_us)).collect();
    device_passes.sort_by_key(|pass| pass.metrics.compile_us);
    let pass = device_passes.pop()?;
    let reference_pass = *device_passes.get(device_passes.len() / 2)?;
    let reference_us = reference_pass.metrics.compile_us;
    let excess_us = pass.metrics.compile_us - reference_us;
    (excess_us >= MIN_EXCESS_US.max(reference_us / 2)).then_some(SlowPass { unit, pass, reference_pass, excess_us })
}

/// Returns the name and the excess self time of an LLVM pass if the back end accounts for at least
/// half of `slow.excess_us`, and of a phase otherwise.
fn find_largest_increase<'p>(profile: &'p Profile, slow: &SlowPass) -> Result<(&'p str, u64)> {
    let backend_excess_us = slow.pass.metrics.backend_us.saturating_sub(slow.reference_pass.metrics.backend_us);
    let load_self_times = |pass| -> Result<HashMap<NameId, u64>> {
        Ok(if backend_excess_us * 2 >= slow.excess_us {
            profile.load_rows::<BackendPass>(pass)?.iter().map(|row| (row.name, row.cost.self_us)).collect()
        } else {
            profile.load_rows::<PhaseTime>(pass)?.iter().map(|row| (row.name, row.cost.self_us)).collect()
        })
    };
    let reference_times = load_self_times(slow.reference_pass)?;
    let increases = load_self_times(slow.pass)?.into_iter().map(|(name, self_us)| {
        (self_us.saturating_sub(*reference_times.get(&name).unwrap_or(&0)), profile.get_name(name))
    });
    let (increase_us, name) = increases.max().unwrap_or_default();
    Ok((name, increase_us))
}
