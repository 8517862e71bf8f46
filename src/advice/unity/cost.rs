//! Estimates the part of each unit's time that a unity batch spends only once.

use crate::attribution::scale_by_ratio;
use anyhow::Result;
use ck_build_profile::profile::{Function, Header, Instance, Pass, Profile, Unit};
use foldhash::HashMap;

const MAX_SAMPLED_UNITS: usize = 24;
/// If the traces name no instantiation or function, their shared fraction is this multiple of the headers' fraction.
const UNTRACED_SHARE: f64 = 0.6;
/// The percentage of the fastest unit's time that counts as shared if the units have no header times.
const FASTEST_UNIT_PERCENT: u64 = 80;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct UnitCost {
    pub total_us: u64,
    /// The time for headers, instantiations and inline functions that other units also compile.
    pub shared_us: u64,
}

impl UnitCost {
    pub fn compute_own_us(self) -> u64 {
        self.total_us - self.shared_us
    }
}

pub(super) fn estimate_batch_us(costs: impl Iterator<Item = UnitCost> + Clone) -> u64 {
    costs.clone().map(UnitCost::compute_own_us).sum::<u64>() + costs.map(|cost| cost.shared_us).max().unwrap_or(0)
}

/// Returns the cost of each of `units`, which one batch could contain.
pub(super) fn estimate_costs(profile: &Profile, units: &[&Unit]) -> Result<Vec<UnitCost>> {
    let sample: Vec<&Unit> = units.iter().copied().step_by(units.len().div_ceil(MAX_SAMPLED_UNITS).max(1)).collect();
    let header_fraction = compute_shared_fraction(&sample, |pass| {
        Ok(profile.load_rows::<Header>(pass)?.iter().map(|row| (row.path.index() as u64, row.cost.self_us)).collect())
    })?;
    let instance_fraction = compute_shared_fraction(&sample, |pass| {
        Ok(profile.load_rows::<Instance>(pass)?.iter().map(|row| (row.hash, row.cost.total_us)).collect())
    })?;
    let function_fraction = compute_shared_fraction(&sample, |pass| {
        Ok(profile.load_rows::<Function>(pass)?.iter().map(|row| (row.hash, row.total_us)).collect())
    })?;
    let fastest_us = units.iter().map(|unit| unit.compute_duration_us()).min().unwrap_or(0);
    let estimate_cost = |unit: &&Unit| {
        let total_us = unit.compute_duration_us();
        let Some(header_fraction) = header_fraction else {
            let shared_percent = if unit.passes.is_empty() { FASTEST_UNIT_PERCENT } else { 0 };
            return UnitCost { total_us, shared_us: scale_by_ratio(fastest_us, shared_percent, 100) };
        };
        let [instance_fraction, function_fraction] =
            [instance_fraction, function_fraction].map(|fraction| fraction.unwrap_or(header_fraction * UNTRACED_SHARE));
        let (mut shared_us, mut remaining_us) = (0.0, total_us);
        for metrics in unit.passes.iter().map(|pass| &pass.metrics) {
            let source_us = metrics.frontend_us.saturating_sub(metrics.header_us);
            shared_us += metrics.header_us as f64 * header_fraction
                + source_us as f64 * instance_fraction
                + metrics.backend_us as f64 * function_fraction;
            remaining_us = remaining_us.saturating_sub(metrics.header_us + source_us + metrics.backend_us);
        }
        // The remainder is the start of the process, and nvcc's tools, which read the same headers again.
        shared_us += remaining_us as f64 * header_fraction;
        UnitCost { total_us, shared_us: (shared_us as u64).min(total_us) }
    };
    Ok(units.iter().map(estimate_cost).collect())
}

/// Returns the fraction of each unit's time for which [`estimate_batch_us`] gives the time of the distinct items of
/// `units`. `load_items` returns a key and a time for each item of a pass. Returns `None` if there is no time.
fn compute_shared_fraction(
    units: &[&Unit],
    load_items: impl Fn(&Pass) -> Result<Vec<(u64, u64)>>,
) -> Result<Option<f64>> {
    let mut items: HashMap<(&str, u64), (u64, u64)> = HashMap::default();
    let (mut total_us, mut longest_unit_us) = (0, 0);
    for unit in units {
        let mut unit_us = 0;
        for pass in &unit.passes {
            for (key, time_us) in load_items(pass)? {
                let (sum_us, count) = items.entry((&pass.arch, key)).or_default();
                (*sum_us, *count, unit_us) = (*sum_us + time_us, *count + 1, unit_us + time_us);
            }
        }
        (total_us, longest_unit_us) = (total_us + unit_us, longest_unit_us.max(unit_us));
    }
    let repeated_us: u64 = items.values().map(|(sum_us, count)| sum_us - sum_us / count).sum();
    Ok((total_us > 0).then(|| (repeated_us as f64 / (total_us - longest_unit_us).max(1) as f64).min(1.0)))
}
