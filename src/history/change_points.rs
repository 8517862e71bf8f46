//! Detects step changes and gradual drift in a series of nightly measurements.

use crate::compare::statistics::{
    compute_mean, compute_median_toward_zero, compute_standard_error_factor, estimate_std_dev_from_mad,
};
use std::ops::Range;

/// A level must last this many runs, so that one or two outliers are not reported as a step.
const MIN_SEGMENT_LENGTH: usize = 3;
/// The number of runs on each side of a split that `detect_step` compares.
const STEP_WINDOW_LENGTH: usize = 5;
const MIN_DRIFT_LENGTH: usize = 10;
/// The smallest drift to report, as a multiple of the threshold.
const DRIFT_THRESHOLD_FACTOR: f64 = 2.5;
const MIN_STD_DEV: f64 = 0.005;

/// The changes in a series of logarithms, where a difference is the logarithm of a ratio.
pub(super) struct ChangePoints {
    /// For each step, the index of the first value after it and its size.
    pub steps: Vec<(usize, f64)>,
    /// The total change from the first value to the last that no step explains.
    pub drift: Option<f64>,
}

/// `known_steps` holds the sorted indexes at which a step is already recorded. `threshold` is the smallest change to
/// report, and `z_threshold` is the noise limit in standard deviations.
pub(super) fn detect_changes(values: &[f64], known_steps: &[usize], threshold: f64, z_threshold: f64) -> ChangePoints {
    let mut changes = ChangePoints { steps: Vec::new(), drift: None };
    if values.len() < 2 * MIN_SEGMENT_LENGTH {
        return changes;
    }
    let differences: Vec<f64> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    // `std_dev` is inflated for a short series, where its estimate is uncertain.
    let small_sample_factor = 1.0 + 8.0 / values.len() as f64;
    let std_dev = (estimate_std_dev_from_mad(&differences, 0.0) / 2f64.sqrt()).max(MIN_STD_DEV) * small_sample_factor;
    let mut segmenter = Segmenter {
        values: values.to_vec(),
        threshold,
        noise_limit: z_threshold * std_dev,
        std_dev,
        split_indexes: Vec::new(),
    };
    let mut constant_segments = Vec::new();
    for segment in split_range(0..values.len(), known_steps) {
        segmenter.replace_outliers(segment.clone(), values);
        segmenter.split_indexes.clear();
        segmenter.split_segment(segment.clone());
        let subsegments = split_range(segment.clone(), &segmenter.split_indexes);
        let steps: Vec<_> =
            subsegments.windows(2).filter_map(|pair| segmenter.detect_step(&pair[0], &pair[1])).collect();
        constant_segments.extend(split_range(segment, &steps.iter().map(|step| step.0).collect::<Vec<_>>()));
        changes.steps.extend(steps);
    }
    changes.drift = segmenter.detect_drift(&constant_segments);
    changes
}

fn split_range(range: Range<usize>, split_indexes: &[usize]) -> Vec<Range<usize>> {
    let starts = std::iter::once(range.start).chain(split_indexes.iter().copied());
    starts.zip(split_indexes.iter().copied().chain([range.end])).map(|(start, end)| start..end).collect()
}

struct Segmenter {
    values: Vec<f64>,
    threshold: f64,
    std_dev: f64,
    /// The largest deviation of one value that noise is expected to cause in the whole history.
    noise_limit: f64,
    split_indexes: Vec<usize>,
}

impl Segmenter {
    /// Replaces each value in `segment` that is far from the median of its five-value window with that median. A median
    /// filter preserves steps.
    fn replace_outliers(&mut self, segment: Range<usize>, raw_values: &[f64]) {
        let width = segment.len().min(2 * MIN_SEGMENT_LENGTH - 1);
        for index in segment.clone() {
            let start = index.saturating_sub(width / 2).clamp(segment.start, segment.end - width);
            let mut window = [f64::INFINITY; 2 * MIN_SEGMENT_LENGTH - 1];
            window[..width].copy_from_slice(&raw_values[start..start + width]);
            window.sort_unstable_by(f64::total_cmp);
            if (raw_values[index] - window[width / 2]).abs() > 3.0 * self.std_dev {
                self.values[index] = window[width / 2];
            }
        }
    }

    /// Binary segmentation: splits `segment` where the means differ most, until no difference exceeds `noise_limit`.
    fn split_segment(&mut self, segment: Range<usize>) {
        let values = &self.values[segment.clone()];
        let (total_sum, mut left_sum) = (values.iter().sum::<f64>(), 0.0);
        let (mut best_score, mut best_index, mut best_shift) = (0.0, 0, 0.0);
        for (last_left_index, value) in values.iter().enumerate() {
            left_sum += value;
            let sizes = [last_left_index + 1, values.len() - last_left_index - 1];
            if sizes.iter().all(|&size| size >= MIN_SEGMENT_LENGTH) {
                let shift = (total_sum - left_sum) / sizes[1] as f64 - left_sum / sizes[0] as f64;
                let score = shift.abs() / compute_standard_error_factor(sizes);
                if score > best_score {
                    (best_score, best_index, best_shift) = (score, segment.start + sizes[0], shift);
                }
            }
        }
        // Half of `threshold` suffices: a step that is later reverted has a smaller shift in the first split.
        if best_score > self.noise_limit && best_shift.abs() >= self.threshold / 2.0 {
            self.split_segment(segment.start..best_index);
            self.split_indexes.push(best_index);
            self.split_segment(best_index..segment.end);
        }
    }

    /// Returns the index and size of the step between `before` and `after`. Drift also produces segments, but without a
    /// sudden jump at their boundary.
    fn detect_step(&self, before: &Range<usize>, after: &Range<usize>) -> Option<(usize, f64)> {
        let (before, index, after) = (&self.values[before.clone()], after.start, &self.values[after.clone()]);
        let windows =
            [&before[before.len().saturating_sub(STEP_WINDOW_LENGTH)..], &after[..after.len().min(STEP_WINDOW_LENGTH)]];
        let [median_before, median_after] =
            windows.map(|values| compute_median_toward_zero(&mut values.to_vec()).unwrap_or(0.0));
        let (jump, shift) = (median_after - median_before, compute_mean(after) - compute_mean(before));
        let adjacent_difference = after[0] - before[before.len() - 1];
        let jump_noise_limit = self.noise_limit * compute_standard_error_factor(windows.map(<[f64]>::len));
        let is_sudden =
            jump / shift > 0.5 && adjacent_difference / jump > 0.4 && jump.abs() > jump_noise_limit.max(self.threshold);
        is_sudden.then_some((index, jump))
    }

    /// Fits one least-squares slope to all `segments`, each with its own intercept. Returns the total change if it is
    /// significant.
    fn detect_drift(&self, segments: &[Range<usize>]) -> Option<f64> {
        let (mut index_variation, mut covariation) = (0.0, 0.0);
        for segment in segments {
            let (mean_index, mean_value) =
                ((segment.len() as f64 - 1.0) / 2.0, compute_mean(&self.values[segment.clone()]));
            for (index, value) in self.values[segment.clone()].iter().enumerate() {
                index_variation += (index as f64 - mean_index).powi(2);
                covariation += (index as f64 - mean_index) * (value - mean_value);
            }
        }
        let shift = covariation / index_variation * (self.values.len() - 1) as f64;
        let is_significant = (covariation / index_variation.sqrt()).abs() > self.noise_limit
            && shift.abs() >= DRIFT_THRESHOLD_FACTOR * self.threshold;
        (is_significant && self.values.len() >= MIN_DRIFT_LENGTH).then_some(shift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the step indexes and the drift of 120 runs that follow `get_level`, with uniform noise of ±2%.
    fn detect_in_noisy_series(seed: u64, get_level: impl Fn(usize) -> f64) -> (Vec<usize>, Option<f64>) {
        let compute_noise = |run_index: usize| {
            (xxhash_rust::xxh3::xxh3_64_with_seed(&run_index.to_le_bytes(), seed) % 401) as f64 / 1e4
        };
        let values: Vec<f64> =
            (0..120).map(|run_index| 10.0 + get_level(run_index) + compute_noise(run_index)).collect();
        let changes = detect_changes(&values, &[], 0.02, 5.0);
        (changes.steps.iter().map(|step| step.0).collect(), changes.drift)
    }

    #[test]
    fn noise_and_outliers_are_not_changes() {
        for seed in 0..50 {
            assert_eq!(
                detect_in_noisy_series(seed, |run_index| if matches!(run_index, 0 | 30 | 31 | 119) {
                    0.8
                } else {
                    0.0
                }),
                (vec![], None)
            );
        }
    }

    #[test]
    fn detects_successive_steps() {
        for seed in 0..50 {
            assert_eq!(detect_in_noisy_series(seed, |run_index| (run_index / 40) as f64 * 0.12), (vec![40, 80], None));
        }
    }

    #[test]
    fn detects_drift_alongside_a_step() {
        for seed in 0..50 {
            let (steps, drift) = detect_in_noisy_series(seed, |run_index| {
                run_index as f64 * 0.001 + if run_index >= 70 { 0.2 } else { 0.0 }
            });
            assert_eq!(steps, [70]);
            assert!((drift.unwrap() - 0.119).abs() < 0.03, "{drift:?}");
        }
    }
}
