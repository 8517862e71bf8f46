//! Measures what a change saves, and tells that saving from noise.
//!
//! The CPU time of one compile varies by 10% or more between builds on a loaded machine. A saving of that size is
//! measured again, with both sides built at the same time on one core, where the noise is about 1%.

use super::measured_build::MeasuredBuild;
use super::verifier::Verifier;
use super::workspace::Workspace;
use crate::build::{BuildOutcome, PreparedBuild, Rebuild, Request};
use crate::compare::Sides;
use crate::config::{BuildSettings, Setting};
use crate::document::format_quantity;
use crate::workflow::shared_core;
use anyhow::{Result, ensure};
use std::num::NonZeroU32;
use std::time::Duration;

/// A change of more than this fraction plus `CERTAIN_US` needs no second measurement.
const CERTAIN_FRACTION: f64 = 0.3;
const CERTAIN_US: f64 = 100_000.0;
/// The smallest significant change: in one build of each side, in concurrent builds, and on a shared core.
pub(super) const SINGLE_NOISE_FRACTION: f64 = 0.15;
const CONCURRENT_NOISE_FRACTION: f64 = 0.08;
pub(super) const PAIRED_NOISE_FRACTION: f64 = 0.03;
/// The time to start a compiler varies by about this much.
const MIN_SIGNIFICANT_US: f64 = 10_000.0;
/// A pair with less CPU time is measured `SHORT_ROUND_COUNT` times.
const SHORT_ROUND_US: u64 = 2_000_000;
const SHORT_ROUND_COUNT: usize = 3;
/// A sample of the units has at least this much CPU time.
const MIN_SAMPLE_US: u64 = 10_000_000;

/// The time of the changed steps without and with a change.
#[derive(Debug, Clone, Copy)]
pub(super) struct Saving {
    pub before_us: u64,
    pub after_us: u64,
    pub noise_fraction: f64,
}

impl Saving {
    pub fn get_saved_us(self) -> i64 {
        self.before_us.checked_signed_diff(self.after_us).unwrap_or(0)
    }

    fn is_significant(self) -> bool {
        self.get_saved_us().abs() as f64 > (self.before_us as f64 * self.noise_fraction).max(MIN_SIGNIFICANT_US)
    }

    /// Whether the change is so large that one build of each side proves it.
    pub fn is_certain(self) -> bool {
        self.before_us.abs_diff(self.after_us) as f64 > self.before_us as f64 * CERTAIN_FRACTION + CERTAIN_US
    }

    pub fn is_faster(self) -> bool {
        self.is_significant() && self.after_us < self.before_us
    }

    pub fn is_slower(self) -> bool {
        self.is_significant() && self.after_us > self.before_us
    }
}

impl Verifier {
    /// Compares the CPU time of the units `keys` in `reference` and in `trial`. If it measures them again, it corrects
    /// the times in `trial`. `confirms_increase` also spends time on a change that seems slower.
    pub fn measure_cpu_saving(
        &mut self,
        reference: &MeasuredBuild,
        trial: &mut MeasuredBuild,
        keys: Sides<&[String]>,
        confirms_increase: bool,
    ) -> Result<Saving> {
        let (before_us, after_us) = (reference.sum_cpu_us(keys.baseline), trial.sum_cpu_us(keys.current));
        let saving = Saving { before_us, after_us, noise_fraction: SINGLE_NOISE_FRACTION };
        if saving.is_certain() || keys.iter().any(|keys| keys.is_empty()) {
            return Ok(saving);
        }
        let builds = Sides { baseline: reference, current: &*trial };
        let list_fingerprints = |(build, keys): (&MeasuredBuild, &[String])| {
            keys.iter().map(|key| build.steps[key].fingerprint).collect::<Vec<_>>()
        };
        let fingerprints = builds.zip(keys).map(list_fingerprints).into_array().concat();
        let sample = self.sample_units(reference, keys);
        let sample_us = reference.sum_cpu_us(&sample.baseline) + trial.sum_cpu_us(&sample.current);
        let setup_time = if self.reference_workspace.is_some() { Duration::ZERO } else { self.configure_time };
        // Only a measurement that can change the verdict may use all of the remaining time.
        let is_decisive = confirms_increase || (after_us < before_us && !saving.is_significant());
        let available_time =
            if is_decisive { self.budget.get_remaining_time() } else { self.budget.get_search_time() / 4 };
        let ratio = match self.paired_ratios.get(&fingerprints) {
            Some(&ratio) => ratio,
            None if Duration::from_micros(sample_us) + setup_time > available_time => return Ok(saving),
            None => {
                self.measure_ratio(builds, &sample, if sample_us < SHORT_ROUND_US { SHORT_ROUND_COUNT } else { 1 })?
            }
        };
        self.paired_ratios.insert(fingerprints, ratio);
        trial.scale_times(keys.current, before_us as f64 * ratio / after_us.max(1) as f64);
        let noise_fraction =
            if self.can_share_core(reference) { PAIRED_NOISE_FRACTION } else { CONCURRENT_NOISE_FRACTION };
        Ok(Saving { before_us, after_us: trial.sum_cpu_us(keys.current), noise_fraction })
    }

    /// Whether two of the units of `build` can run at the same time on one core. A container's processes do not
    /// inherit the CPU affinity.
    pub fn can_share_core(&self, build: &MeasuredBuild) -> bool {
        self.user_settings.container.is_none() && can_run_together(build)
    }

    /// Returns evenly spaced units that take about one build's wall time on one core. If the two sides have different
    /// units, none corresponds to another, so all are returned.
    fn sample_units(&self, reference: &MeasuredBuild, keys: Sides<&[String]>) -> Sides<Vec<String>> {
        let sample_us = (self.budget.build_time.as_micros() as u64 / 2).max(MIN_SAMPLE_US);
        let step = if keys.baseline == keys.current { reference.sum_cpu_us(keys.baseline) / sample_us } else { 1 };
        keys.map(|keys| keys.iter().step_by(step.max(1) as usize).cloned().collect())
    }

    /// Returns the median, over up to `round_count` rounds, of the current side's CPU time divided by the baseline side's.
    fn measure_ratio(
        &mut self,
        builds: Sides<&MeasuredBuild>,
        keys: &Sides<Vec<String>>,
        round_count: usize,
    ) -> Result<f64> {
        log_info!(
            "  Measuring {} again, beside the version without the change",
            format_quantity(keys.current.len(), "unit")
        );
        let plan_build = |((workspace, build), keys): ((&mut Workspace, &MeasuredBuild), &Vec<String>)| {
            workspace.prepare_build(&build.changes)?;
            let only_globs = keys.iter().map(|key| globset::escape(key)).collect();
            let request = Request { only_globs, rerun_custom_steps: false, ..workspace.create_request(Rebuild::All) };
            let jobs = Some(Setting::from_default(NonZeroU32::MIN));
            anyhow::Ok((BuildSettings { jobs, ..workspace.settings.clone() }, request))
        };
        let plans = Sides::from(self.open_both_workspaces()?).zip(builds).zip(keys.as_ref()).map(plan_build);
        let plans = Sides { baseline: plans.baseline?, current: plans.current? };
        let read_cpu_us = |outcome: Result<BuildOutcome>| {
            let BuildOutcome { profile, diagnostics, .. } = outcome?;
            let output = diagnostics.values().next().map_or("", |output| output.trim());
            ensure!(!profile.provenance.build_failed, "a unit that compiled before failed in a repeat:\n{output}");
            Ok(profile.compute_duration_us().max(1) as f64)
        };
        let mut ratios = Vec::new();
        while ratios.len() < round_count && !matches!(ratios[..], [ratio] if f64::abs(ratio - 1.0) > CERTAIN_FRACTION) {
            let outcomes = match can_run_together(builds.baseline) {
                true => shared_core::run_pair(
                    plans.as_ref(),
                    |(settings, request)| PreparedBuild::new(settings, request),
                    PreparedBuild::run_build,
                ),
                false => plans.as_ref().map(|(settings, request)| crate::build::profile_build(settings, request)),
            };
            ratios.push(read_cpu_us(outcomes.current)? / read_cpu_us(outcomes.baseline)?);
        }
        ratios.sort_by(f64::total_cmp);
        Ok(ratios[ratios.len() / 2])
    }
}

fn can_run_together(build: &MeasuredBuild) -> bool {
    shared_core::is_available() && shared_core::has_enough_memory(&[&build.profile; 2])
}
