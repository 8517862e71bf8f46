//! Decides the verdict on one unit or step, and whether it needs another run.

use super::model::{Confidence, UnitChange, Verdict};
use super::noise::Estimate;
use super::sides::Sides;

/// "No change" is final once a change of this many times the threshold is excluded: 5% by default.
const DETECTION_FACTOR: f64 = 2.5;
/// Multiplies the test count for [`Inputs::Unknown`], so that an inconclusive verdict needs a larger difference.
const UNKNOWN_INPUTS_TEST_FACTOR: usize = 15;
/// A change is measured again if its standard error exceeds this fraction of the change.
const MAX_RELATIVE_ERROR: f64 = 0.1;

/// Whether both sides have the same command, and the same contents in the files that the command reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Inputs {
    Identical,
    Different,
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Assessment {
    pub estimate: Estimate,
    pub inputs: Inputs,
    /// The change that the traces prove: counted work, and confirmed outliers.
    pub certain_us: f64,
    /// `certain_us` plus the unconfirmed outliers.
    pub possible_us: f64,
    /// The part of `certain_us` that other units offset with the same templates and headers.
    pub moved_us: f64,
    /// The smallest change that is reported as slower or faster.
    pub min_change_us: f64,
    /// Repeats continue until a change of [`DETECTION_FACTOR`] times `resolution_us` is excluded.
    pub resolution_us: f64,
}

impl Assessment {
    fn decide_verdict(&self, test_count: usize) -> Verdict {
        let change_us = self.estimate.compute_change_us();
        let is_large = change_us.abs() >= self.min_change_us;
        let is_proven = self.certain_us * change_us.signum() >= self.min_change_us;
        let effective_test_count =
            test_count * if self.inputs == Inputs::Unknown { UNKNOWN_INPUTS_TEST_FACTOR } else { 1 };
        // Paired runs measure the time more precisely than the traces do, so `possible_us` is ignored for them.
        let is_in_traces = !self.estimate.is_paired && self.possible_us.abs() >= self.min_change_us;
        if self.inputs == Inputs::Identical {
            Verdict::NoChange
        } else if is_large && (is_proven || self.estimate.is_significant(test_count)) {
            if change_us > 0.0 { Verdict::Slower } else { Verdict::Faster }
        } else if is_in_traces || (is_large && self.estimate.exceeds_expected_noise(effective_test_count)) {
            Verdict::Inconclusive
        } else {
            Verdict::NoChange
        }
    }

    fn needs_repeat(&self, verdict: Verdict) -> bool {
        let Self { estimate, .. } = self;
        match verdict {
            Verdict::Inconclusive => true,
            Verdict::NoChange if self.inputs == Inputs::Identical => false,
            Verdict::NoChange => {
                estimate.compute_change_us().abs() >= self.resolution_us
                    || estimate.compute_upper_bound_us() > DETECTION_FACTOR * self.resolution_us
            }
            Verdict::Slower | Verdict::Faster => {
                !estimate.is_paired
                    && estimate.sample_count == 1
                    && estimate.compute_standard_error_us() > MAX_RELATIVE_ERROR * estimate.compute_change_us().abs()
            }
        }
    }

    /// `test_count` is the number of units and steps that the comparison tests.
    pub fn to_change(self, name: String, keys: Sides<String>, test_count: usize) -> UnitChange {
        let (verdict, estimate) = (self.decide_verdict(test_count), self.estimate);
        let round_us = |us: f64| us.round() as i64;
        let is_changed = matches!(verdict, Verdict::Slower | Verdict::Faster);
        UnitChange {
            verdict,
            change_us: if verdict == Verdict::NoChange { 0 } else { round_us(estimate.compute_change_us()) },
            slowdown_factor: estimate.slowdown_factor,
            interval_us: estimate
                .compute_interval_us()
                .filter(|_| is_changed)
                .map(|(low, high)| (round_us(low), round_us(high))),
            confidence: Confidence {
                needs_repeat: self.needs_repeat(verdict),
                has_identical_inputs: self.inputs == Inputs::Identical,
                measured_us: estimate.compute_change_us(),
                standard_error_us: estimate.compute_standard_error_us(),
                new_work_us: if self.certain_us == 0.0 { 0.0 } else { self.certain_us - self.moved_us },
                moved_us: self.moved_us,
            },
            ..UnitChange::new(name, keys, estimate.times_us.map(|us| us.round() as u64))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::noise::Sample;

    /// Assesses one run of each side of a 1 s unit, and returns the verdict and whether it needs a repeat.
    fn assess_unit(inputs: Inputs, current_us: u64, certain_us: f64, pair_id: Option<u64>) -> (Verdict, bool) {
        let create_samples =
            |cpu_us| [Sample { cpu_us: Some(cpu_us), slowdown_factor: Some(1.0), pair_id, ..Sample::default() }];
        let samples = Sides { baseline: 1_000_000, current: current_us }.map(create_samples);
        let assessment = Assessment {
            estimate: Estimate::new(samples.as_ref().map(|samples| &samples[..]), None),
            inputs,
            certain_us,
            possible_us: certain_us,
            moved_us: 0.0,
            min_change_us: 20_000.0,
            resolution_us: 20_000.0,
        };
        let change = assessment.to_change(String::new(), Sides::default(), 1);
        (change.verdict, change.confidence.needs_repeat)
    }

    #[test]
    fn identical_inputs_are_no_change_regardless_of_time() {
        assert_eq!(assess_unit(Inputs::Identical, 9_000_000, 0.0, None), (Verdict::NoChange, false));
    }

    #[test]
    fn count_based_change_decides_only_if_the_measured_time_agrees() {
        assert_eq!(assess_unit(Inputs::Different, 1_050_000, 50_000.0, None).0, Verdict::Slower);
        assert_eq!(assess_unit(Inputs::Different, 990_000, 50_000.0, None), (Verdict::Inconclusive, true));
        assert_eq!(assess_unit(Inputs::Different, 1_150_000, 0.0, None), (Verdict::Inconclusive, true));
    }

    #[test]
    fn no_change_is_final_only_if_it_excludes_a_regression() {
        assert_eq!(assess_unit(Inputs::Different, 1_000_000, 0.0, None), (Verdict::NoChange, true));
        assert_eq!(assess_unit(Inputs::Different, 1_000_000, 0.0, Some(1)), (Verdict::NoChange, false));
    }

    #[test]
    fn count_based_change_below_the_threshold_is_no_change() {
        assert_eq!(assess_unit(Inputs::Different, 1_010_000, 10_000.0, None).0, Verdict::NoChange);
    }

    #[test]
    fn time_alone_decides_if_it_is_significant() {
        let verdicts = [1_500_000, 600_000].map(|current_us| assess_unit(Inputs::Different, current_us, 0.0, None).0);
        assert_eq!(verdicts, [Verdict::Slower, Verdict::Faster]);
    }

    #[test]
    fn unknown_inputs_need_a_larger_difference_to_be_inconclusive() {
        let decide_verdict = |inputs, current_us| assess_unit(inputs, current_us, 0.0, None).0;
        assert_eq!(decide_verdict(Inputs::Different, 1_100_000), Verdict::Inconclusive);
        assert_eq!(decide_verdict(Inputs::Unknown, 1_100_000), Verdict::NoChange);
        assert_eq!(decide_verdict(Inputs::Unknown, 1_250_000), Verdict::Inconclusive);
    }

    #[test]
    fn a_paired_measurement_overrides_the_count_based_estimate() {
        let verdicts = [None, Some(1)].map(|pair_id| assess_unit(Inputs::Different, 1_000_000, 50_000.0, pair_id).0);
        assert_eq!(verdicts, [Verdict::Inconclusive, Verdict::NoChange]);
    }

    #[test]
    fn a_change_is_repeated_only_if_its_size_is_imprecise() {
        assert_eq!(assess_unit(Inputs::Different, 1_500_000, 0.0, None), (Verdict::Slower, true));
        assert_eq!(assess_unit(Inputs::Different, 4_000_000, 0.0, None), (Verdict::Slower, false));
        assert_eq!(assess_unit(Inputs::Different, 1_500_000, 0.0, Some(1)), (Verdict::Slower, false));
    }
}
