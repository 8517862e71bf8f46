//! Compares links and custom steps.

use super::assessment::{Assessment, Inputs};
use super::keys::normalize_unit_key;
use super::model::{Confidence, UnitChange, Verdict};
use super::noise::{Estimate, Sample};
use super::options::Options;
use super::sides::Sides;
use ck_build_profile::profile::{Profile, StepKind};
use std::collections::BTreeMap;

/// The smallest reported change of a step. A shorter time is mostly process start-up and file writes.
const MIN_STEP_CHANGE_US: f64 = 50_000.0;
/// The standard error of a step that has no counterpart, as a fraction of its time.
const UNMATCHED_STEP_ERROR: f64 = 0.1;

#[derive(Default)]
struct StepRuns {
    output: String,
    samples: Vec<Sample>,
}

pub(super) struct Steps {
    by_key: BTreeMap<String, Sides<StepRuns>>,
    run_counts: Sides<usize>,
}

impl Steps {
    /// Collects the steps that took at least [`MIN_STEP_CHANGE_US`] in any of `profiles`.
    pub fn from_profiles(profiles: Sides<&[Profile]>) -> Self {
        let mut by_key: BTreeMap<String, Sides<StepRuns>> = BTreeMap::new();
        for (side, profiles) in profiles.iter_with_side() {
            collect_step_runs(profiles).into_iter().for_each(|(key, runs)| by_key.entry(key).or_default()[side] = runs);
        }
        let is_long = |sample: &Sample| get_duration_us(sample) as f64 >= MIN_STEP_CHANGE_US;
        by_key.retain(|_, runs| runs.iter().flat_map(|runs| &runs.samples).any(is_long));
        Self { by_key, run_counts: profiles.map(<[Profile]>::len) }
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// `units_us` is the baseline's compile time, and `test_count` the number of units and steps that are tested.
    pub fn compare_sides(&self, units_us: u64, test_count: usize, options: &Options) -> Vec<UnitChange> {
        let steps_us: u64 = self.by_key.values().map(|runs| find_min_duration_us(&runs.baseline)).sum();
        let build_threshold_us = options.compute_threshold_us((units_us + steps_us) as f64).max(MIN_STEP_CHANGE_US);
        let compare_step = |runs: &Sides<StepRuns>| {
            let name = if runs.current.samples.is_empty() { &runs.baseline.output } else { &runs.current.output };
            let keys = runs.as_ref().map(|runs| if runs.samples.is_empty() { name } else { &runs.output }.clone());
            if runs.iter().any(|runs| runs.samples.is_empty()) {
                let change = UnitChange::new(name.clone(), keys, runs.as_ref().map(find_min_duration_us));
                let is_long = change.baseline_us.max(change.current_us) as f64 >= build_threshold_us;
                return is_long.then(|| self.assess_unmatched_step(runs, change));
            }
            let estimate = Estimate::new(runs.as_ref().map(|runs| &*runs.samples), None);
            let assessment = Assessment {
                estimate,
                inputs: Inputs::Unknown,
                certain_us: 0.0,
                possible_us: 0.0,
                moved_us: 0.0,
                min_change_us: options.compute_threshold_us(estimate.times_us.baseline).max(MIN_STEP_CHANGE_US),
                resolution_us: build_threshold_us,
            };
            Some(assessment.to_change(name.clone(), keys, test_count))
        };
        self.by_key.values().filter_map(compare_step).collect()
    }

    /// A step that one side did not run may have been up to date on that side. The step counts as added or removed
    /// only if a second run of both sides confirms the difference.
    fn assess_unmatched_step(&self, runs: &Sides<StepRuns>, change: UnitChange) -> UnitChange {
        let is_confirmed =
            runs.iter().any(|runs| runs.samples.len() > 1) && self.run_counts.iter().all(|&count| count > 1);
        let change_us = change.current_us.cast_signed() - change.baseline_us.cast_signed();
        let (verdict, change_us) = match (is_confirmed, change_us > 0) {
            (true, true) => (Verdict::Slower, change_us),
            (true, false) => (Verdict::Faster, change_us),
            (false, true) => (Verdict::Inconclusive, change_us),
            (false, false) => (Verdict::NoChange, 0),
        };
        let confidence = Confidence {
            needs_repeat: !is_confirmed,
            measured_us: change_us as f64,
            standard_error_us: UNMATCHED_STEP_ERROR * change_us.abs() as f64,
            ..Confidence::default()
        };
        UnitChange { verdict, change_us, confidence, ..change }
    }
}

fn get_duration_us(sample: &Sample) -> u64 {
    sample.cpu_us.unwrap_or(sample.wall_us)
}

fn find_min_duration_us(runs: &StepRuns) -> u64 {
    runs.samples.iter().map(get_duration_us).min().unwrap_or(0)
}

fn collect_step_runs(profiles: &[Profile]) -> BTreeMap<String, StepRuns> {
    let mut by_key = BTreeMap::<String, StepRuns>::new();
    for Profile { provenance, timeline, .. } in profiles {
        let steps = timeline.iter().flat_map(|timeline| &timeline.steps);
        for step in steps.filter(|step| step.kind != StepKind::Compile) {
            let runs = by_key.entry(normalize_unit_key(&step.output, provenance)).or_default();
            runs.output.clone_from(&step.output);
            let (cpu_us, wall_us) = (step.cpu_us, step.compute_duration_us());
            // A profile that is given twice is not an independent sample.
            let is_duplicate = |other: &Sample| (other.created, other.wall_us) == (provenance.created, wall_us);
            if !runs.samples.iter().any(is_duplicate) {
                let (pair_id, created) = (provenance.pair_id, provenance.created);
                runs.samples.push(Sample { cpu_us, wall_us, slowdown_factor: None, pair_id, created });
            }
        }
    }
    by_key
}
