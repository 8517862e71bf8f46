//! A weighted sample of a profile's passes. Reading the larger tables of thousands of passes takes seconds.

use super::ownership::Ownership;
use super::walk::Owner;
use crate::config::Project;
use anyhow::Result;
use ck_build_profile::profile::{Cost, Pass, Profile};
use rayon::prelude::*;

/// A sample of this size contains every pass that has at least 0.5% of the template time.
const TEMPLATE_SAMPLE_SIZE: usize = 200;

#[derive(Clone, Copy)]
pub struct SampledPass<'p> {
    /// An index into the profile's units.
    pub unit_index: usize,
    pub pass: &'p Pass,
    /// The number of similar passes that `pass` represents.
    scale_factor: f64,
}

impl SampledPass<'_> {
    /// Extrapolates `value` to all the passes that this pass represents.
    pub fn scale_value(&self, value: u64) -> u64 {
        (value as f64 * self.scale_factor) as u64
    }

    /// Extrapolates `value` for `owner`. A unit represents only itself, so a unit's values are unchanged.
    pub fn scale_for_owner(&self, owner: Owner, value: u64) -> u64 {
        if matches!(owner, Owner::Unit(_)) { value } else { self.scale_value(value) }
    }

    pub fn scale_cost(&self, Cost { count, self_us, total_us }: Cost) -> Cost {
        Cost {
            count: self.scale_value(count),
            self_us: self.scale_value(self_us),
            total_us: self.scale_value(total_us),
        }
    }

    /// Whether this pass also represents passes outside the sample.
    pub fn is_scaled(&self) -> bool {
        self.scale_factor != 1.0
    }
}

pub struct Sample<'p> {
    /// In the order of the profile.
    pub passes: Vec<SampledPass<'p>>,
    /// Whether `passes` has every pass with a nonzero weight, so that sums over the sample are exact.
    pub is_complete: bool,
}

impl<'p> Sample<'p> {
    pub fn from_all_passes(profile: &'p Profile) -> Self {
        Self::from_profile(profile, usize::MAX, |_| 1)
    }

    pub fn from_template_time(profile: &'p Profile) -> Self {
        Self::from_profile(profile, TEMPLATE_SAMPLE_SIZE, |pass| pass.metrics.template_us)
    }

    /// Samples at most `max_passes` passes of `profile`, weighted by `get_weight`.
    pub fn from_profile(profile: &'p Profile, max_passes: usize, get_weight: impl Fn(&Pass) -> u64) -> Self {
        let passes = profile.units.iter().enumerate().flat_map(|(unit_index, unit)| {
            unit.passes.iter().map(move |pass| SampledPass { unit_index, pass, scale_factor: 1.0 })
        });
        Self::from_weights(passes.map(|sampled| (sampled, get_weight(sampled.pass))), max_passes)
    }

    /// Samples at most `max_passes` of `passes`, weighted by back-end time. Duplicates in `passes` count once.
    pub fn from_backend_time(passes: impl Iterator<Item = SampledPass<'p>>, max_passes: usize) -> Self {
        let mut passes: Vec<SampledPass> = passes.collect();
        passes.sort_by_key(|sampled| (sampled.unit_index, &sampled.pass.arch));
        passes.dedup_by(|a, b| std::ptr::eq(a.pass, b.pass));
        Self::from_weights(passes.into_iter().map(|sampled| (sampled, sampled.pass.metrics.backend_us)), max_passes)
    }

    /// Systematic sampling: selects a pass at each fixed interval of the cumulative weight. A pass's probability is
    /// proportional to its weight, and a pass that outweighs the interval is always selected. Passes of weight 0 are
    /// ignored.
    pub fn from_weights(weighted_passes: impl Iterator<Item = (SampledPass<'p>, u64)>, max_passes: usize) -> Self {
        let weighted_passes: Vec<_> = weighted_passes.filter(|&(_, weight)| weight > 0).collect();
        if weighted_passes.len() <= max_passes {
            return Self {
                passes: weighted_passes.into_iter().map(|(sampled, _)| sampled).collect(),
                is_complete: true,
            };
        }
        let interval = weighted_passes.iter().map(|(_, weight)| weight).sum::<u64>().div_ceil(max_passes as u64);
        let mut accumulated_weight = interval / 2;
        let select_pass = |(sampled, weight): (SampledPass<'p>, u64)| {
            if weight >= interval {
                return Some(sampled);
            }
            accumulated_weight += weight;
            accumulated_weight = accumulated_weight.checked_sub(interval)?;
            Some(SampledPass { scale_factor: interval as f64 / weight as f64, ..sampled })
        };
        Self { passes: weighted_passes.into_iter().filter_map(select_pass).collect(), is_complete: false }
    }

    /// Classifies the families of the sampled passes by the `[code]` settings of `project`.
    pub fn classify_families(&self, profile: &Profile, project: &Project) -> Result<Ownership> {
        Ownership::new(profile, &project.settings.code, self.passes.iter().map(|sampled| sampled.pass))
    }

    /// Calls `read_pass` for each pass in parallel, and returns the results in the order of `passes`.
    pub fn map_passes<T: Send>(
        &self,
        read_pass: impl Fn(&SampledPass<'p>) -> Result<T> + Sync + Send,
    ) -> Result<Vec<T>> {
        self.passes.par_iter().map(read_pass).collect()
    }

    pub fn flat_map_passes<T: Send>(
        &self,
        read_pass: impl Fn(&SampledPass<'p>) -> Result<Vec<T>> + Sync + Send,
    ) -> Result<Vec<T>> {
        flat_map_in_batches(&self.passes, read_pass)
    }
}

/// Calls `read_rows` for each of `passes` in parallel, and concatenates the results in order.
pub fn flat_map_in_batches<P: Sync, T: Send>(
    passes: &[P],
    read_rows: impl Fn(&P) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    /// Bounds the rows that are in memory twice.
    const PASSES_PER_BATCH: usize = 256;
    let mut rows = Vec::new();
    for batch in passes.chunks(PASSES_PER_BATCH) {
        batch.par_iter().map(&read_rows).collect::<Result<Vec<_>>>()?.into_iter().for_each(|table| rows.extend(table));
    }
    Ok(rows)
}
