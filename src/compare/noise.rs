//! The noise model: estimates a change in time, and its error, from the measurements of one unit or step.
//!
//! Noise is multiplicative, so the model works on logarithms. The variance is a weighted mean of the sample variance
//! and a prior for the kind of measurement, so a single run also has an error. The priors for CPU time are standard
//! deviations measured on a loaded two-core virtual machine.

use super::sides::Sides;
use super::statistics::{compute_mean, compute_t_quantile};
use jiff::Timestamp;

/// The probability of any false verdict from time alone, over all units and all repeats of a comparison.
const FALSE_VERDICT_RATE: f64 = 0.01;
/// The weight of the prior variance, in degrees of freedom.
const PRIOR_DEGREES_OF_FREEDOM: f64 = 5.0;
/// Sharing a physical core slows a process by less than this factor, so a larger ratio of CPU times is not noise.
const MAX_CPU_NOISE_RATIO: f64 = 2.5;
/// A smaller change can reach [`MAX_CPU_NOISE_RATIO`] through process start-up and the clock's resolution.
const MIN_RATIO_CHANGE_US: f64 = 100_000.0;
/// The two builds of a pair can start at different times, so a single pair must differ by this ratio.
const MIN_SINGLE_PAIR_RATIO: f64 = 1.3;

/// Standard deviations of a logarithm of time.
struct Prior {
    /// The relative error of one sample.
    random: f64,
    /// The absolute error of one sample, from process start-up and the clock's resolution.
    absolute_us: f64,
    /// The relative error of the difference between the sides that repeats do not reduce.
    systematic: f64,
}

const SHARED_CORE: Prior = Prior { random: 0.015, absolute_us: 1000.0, systematic: 0.003 };
const CORRECTED_CPU: Prior = Prior { random: 0.04, absolute_us: 4000.0, systematic: 0.015 };
const CORRECTED_WALL: Prior = Prior { random: 0.2, absolute_us: 4000.0, systematic: 0.03 };
const UNCORRECTED_CPU: Prior = Prior { random: 0.12, absolute_us: 4000.0, systematic: 0.005 };
const UNCORRECTED_WALL: Prior = Prior { random: 0.3, absolute_us: 4000.0, systematic: 0.01 };
/// The standard deviation of the machine's speed between two sides whose runs were not interleaved.
const SPEED_DRIFT: f64 = 0.1;

/// One run of a unit or step.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sample {
    pub cpu_us: Option<u64>,
    /// Used only if some sample lacks `cpu_us`.
    pub wall_us: u64,
    /// The time that this run took for unchanged work, relative to any fixed reference.
    pub slowdown_factor: Option<f64>,
    /// See `Provenance::pair_id`.
    pub pair_id: Option<u64>,
    pub created: Timestamp,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Estimate {
    /// The geometric mean of each side's samples.
    pub times_us: Sides<f64>,
    /// The factor by which the current side's machine was slower; 1 if the factor is unknown.
    pub slowdown_factor: f64,
    pub is_paired: bool,
    /// The number of pairs, or the larger of the sides' sample counts. This is also the number of sequential tests
    /// made.
    pub sample_count: usize,
    is_cpu_time: bool,
    standard_error: f64,
    degrees_of_freedom: f64,
    /// Half the width of Student's 95% interval, from the samples alone.
    interval_half_width: Option<f64>,
}

impl Estimate {
    /// Each side of `samples` must be nonempty. `build_slowdown` is the factor measured on other units, and applies if
    /// a sample has no `slowdown_factor`.
    pub fn new(samples: Sides<&[Sample]>, build_slowdown: Option<f64>) -> Self {
        let iter_samples = || samples.baseline.iter().chain(samples.current);
        let is_cpu_time = iter_samples().all(|sample| sample.cpu_us.is_some());
        let compute_log_time =
            |sample: &Sample| (sample.cpu_us.filter(|_| is_cpu_time).unwrap_or(sample.wall_us).max(1) as f64).ln();
        let find_partner = |baseline: &Sample| {
            let current = samples.current.iter().find(|current| current.pair_id == baseline.pair_id)?;
            (is_cpu_time && baseline.pair_id.is_some()).then(|| Sides { baseline, current }.map(compute_log_time))
        };
        let pairs: Vec<Sides<f64>> = samples.baseline.iter().filter_map(find_partner).collect();
        if !pairs.is_empty() {
            return Self::from_pairs(&pairs);
        }

        let is_corrected = iter_samples().all(|sample| sample.slowdown_factor.is_some());
        let compute_log_slowdown =
            |sample: &Sample| sample.slowdown_factor.filter(|_| is_corrected).map_or(0.0, f64::ln);
        let collect_values =
            |get_value: &dyn Fn(&Sample) -> f64| samples.map(|side| side.iter().map(get_value).collect::<Vec<_>>());
        let times_us = collect_values(&compute_log_time).map(|logs| compute_mean(&logs).exp());
        let slowdowns = collect_values(&compute_log_slowdown).map(|logs| compute_mean(&logs).exp());
        let corrected = collect_values(&|sample| compute_log_time(sample) - compute_log_slowdown(sample));
        let mut prior = match (is_corrected, is_cpu_time) {
            (true, true) => CORRECTED_CPU,
            (true, false) => CORRECTED_WALL,
            (false, true) => UNCORRECTED_CPU,
            (false, false) => UNCORRECTED_WALL,
        };
        let mut slowdown_factor = slowdowns.current / slowdowns.baseline;
        if !is_corrected && !are_interleaved(samples) {
            slowdown_factor = build_slowdown.unwrap_or(1.0);
            prior.systematic = if build_slowdown.is_some() { SPEED_DRIFT / 3.0 } else { SPEED_DRIFT };
        }
        let estimate = Self::from_groups(&corrected.into_array(), &prior, times_us);
        Self { slowdown_factor, is_cpu_time, is_paired: false, ..estimate }
    }

    /// Both members of a pair ran at the same machine speed, so only their difference is noisy.
    fn from_pairs(log_times: &[Sides<f64>]) -> Self {
        let differences = log_times.iter().map(|pair| pair.current - pair.baseline).collect();
        let times_us =
            Sides::from_fn(|side| compute_mean(&log_times.iter().map(|pair| pair[side]).collect::<Vec<_>>()).exp());
        Self::from_groups(&[differences], &SHARED_CORE, times_us)
    }

    /// Computes the error of the mean of one group, or of the difference between the means of two.
    fn from_groups(groups: &[Vec<f64>], prior: &Prior, times_us: Sides<f64>) -> Self {
        let sum_squares = |group: &Vec<f64>| {
            let group_mean = compute_mean(group);
            group.iter().map(|value| (value - group_mean).powi(2)).sum::<f64>()
        };
        let sum_of_squares: f64 = groups.iter().map(sum_squares).sum();
        let sample_degrees_of_freedom = groups.iter().map(|group| group.len() - 1).sum::<usize>() as f64;
        let variance_factor: f64 = groups.iter().map(|group| 1.0 / group.len() as f64).sum();
        let shorter_us = times_us.baseline.min(times_us.current);
        let prior_variance = prior.random.powi(2) + (prior.absolute_us / shorter_us).powi(2);
        let degrees_of_freedom = PRIOR_DEGREES_OF_FREEDOM + sample_degrees_of_freedom;
        let variance = (PRIOR_DEGREES_OF_FREEDOM * prior_variance + sum_of_squares) / degrees_of_freedom;
        Self {
            times_us,
            slowdown_factor: 1.0,
            is_paired: true,
            sample_count: groups.iter().map(Vec::len).max().unwrap_or(1),
            is_cpu_time: true,
            standard_error: (variance * variance_factor + prior.systematic.powi(2)).sqrt().min(1.0),
            degrees_of_freedom,
            interval_half_width: (sample_degrees_of_freedom > 0.0).then(|| {
                compute_t_quantile(0.05, sample_degrees_of_freedom)
                    * (sum_of_squares / sample_degrees_of_freedom * variance_factor).sqrt()
            }),
        }
    }

    /// Returns the measured change, at the baseline machine's speed.
    pub fn compute_change_us(&self) -> f64 {
        self.times_us.current / self.slowdown_factor - self.times_us.baseline
    }

    pub fn compute_standard_error_us(&self) -> f64 {
        self.standard_error * (self.times_us.baseline + self.compute_change_us().max(0.0))
    }

    fn compute_log_ratio(&self) -> f64 {
        (self.times_us.current / self.slowdown_factor / self.times_us.baseline).ln()
    }

    /// Returns the 95% confidence interval of [`Self::compute_change_us`], or `None` without repeated samples.
    pub fn compute_interval_us(&self) -> Option<(f64, f64)> {
        let to_change_us = |log_ratio: f64| self.times_us.baseline * log_ratio.exp_m1();
        self.interval_half_width.map(|width| {
            (to_change_us(self.compute_log_ratio() - width), to_change_us(self.compute_log_ratio() + width))
        })
    }

    /// Returns the largest log ratio that noise produces among `test_count` units.
    ///
    /// The test after sample k gets 1 / (k (k + 1)) of the error rate. Those fractions add up to 1, so the rate
    /// holds for any number of repeats.
    fn compute_noise_limit(&self, test_count: usize) -> f64 {
        let error_rate = FALSE_VERDICT_RATE / (test_count.max(1) * self.sample_count * (self.sample_count + 1)) as f64;
        let limit = compute_t_quantile(error_rate, self.degrees_of_freedom) * self.standard_error;
        if self.is_cpu_time && self.compute_change_us().abs() > MIN_RATIO_CHANGE_US && limit > MAX_CPU_NOISE_RATIO.ln()
        {
            MAX_CPU_NOISE_RATIO.ln()
        } else if self.is_paired && self.sample_count == 1 {
            limit.max(MIN_SINGLE_PAIR_RATIO.ln())
        } else {
            limit
        }
    }

    pub fn is_significant(&self, test_count: usize) -> bool {
        self.compute_log_ratio().abs() > self.compute_noise_limit(test_count)
    }

    /// Whether the change exceeds what noise typically produces in the noisiest of `test_count` units.
    pub fn exceeds_expected_noise(&self, test_count: usize) -> bool {
        self.compute_log_ratio().abs() > (1.0 + 2.0 * (test_count.max(1) as f64).ln()).sqrt() * self.standard_error
    }

    /// Returns the largest true change that the samples do not exclude with 95% confidence.
    pub fn compute_upper_bound_us(&self) -> f64 {
        let margin = compute_t_quantile(0.05, self.degrees_of_freedom) * self.standard_error;
        self.times_us.baseline * (self.compute_log_ratio().abs() + margin).exp_m1()
    }
}

/// Whether each side has a run that started before a run of the other side.
fn are_interleaved(samples: Sides<&[Sample]>) -> bool {
    let has_earlier_run = |side: &[Sample], other_side: &[Sample]| {
        side.iter().map(|sample| sample.created).min() < other_side.iter().map(|sample| sample.created).max()
    };
    has_earlier_run(samples.baseline, samples.current) && has_earlier_run(samples.current, samples.baseline)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIAL_COUNT: u64 = 300;
    const MAX_ROUNDS: u64 = 30;

    /// Returns a reproducible standard normal value. One in 20 is tripled, as real timings have heavy tails.
    fn generate_noise(seed: u64, index: u64) -> f64 {
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), seed);
        let normal = distrs::Normal::ppf(((hash >> 12) as f64 + 0.5) / (1u64 << 52) as f64, 0.0, 1.0);
        if hash.is_multiple_of(20) { 3.0 * normal } else { normal }
    }

    fn create_sample(cpu_us: f64, second: u64) -> Sample {
        let created = Timestamp::from_second(second as i64).unwrap();
        Sample { cpu_us: Some(cpu_us as u64), created, ..Sample::default() }
    }

    /// Tests after every round, and returns the round of the first significant result. The machine's speed varies by
    /// about 13% between runs; both runs of a pair have the same speed.
    fn simulate_experiment(seed: u64, true_ratio: f64, is_paired: bool) -> Option<u64> {
        let mut samples = Sides::<Vec<Sample>>::default();
        (1..=MAX_ROUNDS).find(|&round| {
            let sample_noise = |offset: u64| generate_noise(seed, 4 * round + offset);
            let simulate_run = |side: u64, ratio: f64| {
                let noise = 0.11 * sample_noise(if is_paired { 0 } else { side }) + 0.009 * sample_noise(2 + side);
                let sample = create_sample(1e6 * ratio * noise.exp(), 2 * round + side);
                Sample { pair_id: is_paired.then_some(round), ..sample }
            };
            samples.baseline.push(simulate_run(0, 1.0));
            samples.current.push(simulate_run(1, true_ratio));
            Estimate::new(samples.as_ref().map(Vec::as_slice), None).is_significant(1)
        })
    }

    #[test]
    fn repeated_tests_keep_the_false_verdict_rate() {
        for is_paired in [false, true] {
            let false_count =
                (0..TRIAL_COUNT).filter_map(|seed| simulate_experiment(seed, 1.0, is_paired)).count() as u64;
            assert!(false_count <= TRIAL_COUNT / 100, "{false_count} false verdicts with is_paired = {is_paired}");
        }
    }

    #[test]
    fn pairs_detect_five_percent_in_few_rounds() {
        let rounds = (0..TRIAL_COUNT).filter_map(|seed| simulate_experiment(seed, 1.05, true));
        let detected_count = rounds.filter(|&round| round <= 10).count() as u64;
        assert!(detected_count >= TRIAL_COUNT * 9 / 10, "{detected_count} detected");
    }

    #[test]
    fn a_single_run_needs_a_ratio_beyond_machine_noise() {
        let is_significant = |current_us| {
            let samples = [create_sample(1e6, 0), create_sample(current_us, 1)];
            Estimate::new(Sides { baseline: &samples[..1], current: &samples[1..] }, None).is_significant(5000)
        };
        assert_eq!([0.55e6, 1.8e6, 3.4e6, 0.3e6].map(is_significant), [false, false, true, true]);
    }

    #[test]
    fn consecutive_series_of_runs_do_not_average_out_drift() {
        let is_significant = |current_start| {
            let create_side = |cpu_us, start: u64| (0..20).map(|run| create_sample(cpu_us, start + 2 * run)).collect();
            let samples: Sides<Vec<_>> =
                Sides { baseline: create_side(1e6, 0), current: create_side(1.3e6, current_start) };
            Estimate::new(samples.as_ref().map(Vec::as_slice), None).is_significant(1)
        };
        assert_eq!([1, 1000].map(is_significant), [true, false]);
    }

    #[test]
    fn the_change_is_cpu_time_at_the_baseline_speed() {
        let baseline = Sample { wall_us: 9_000_000, slowdown_factor: Some(1.0), ..create_sample(2e6, 0) };
        let current = Sample { wall_us: 3_000_000, slowdown_factor: Some(1.2), ..create_sample(3e6, 1) };
        let estimate = Estimate::new(Sides { baseline: &[baseline], current: &[current] }, None);
        assert_eq!(estimate.compute_change_us().round(), 500_000.0);
    }

    #[test]
    fn the_interval_uses_students_t_distribution() {
        // The log ratios 0.1, 0.2 and 0.3 have a deviation of 0.1, and t(2) is 4.303.
        let pairs = [0.1, 0.2, 0.3].map(|log_ratio| Sides { baseline: 1e6f64.ln(), current: 1e6f64.ln() + log_ratio });
        let (_, high_us) = Estimate::from_pairs(&pairs).compute_interval_us().unwrap();
        assert!((high_us / 1e6 - (0.2 + 0.4303 / 3f64.sqrt()).exp_m1()).abs() < 1e-3, "{high_us}");
    }

    /// Estimates the change between one run of each side. Both samples copy their other fields from `template`.
    fn estimate_single_run(times_us: [u64; 2], template: Sample, build_slowdown: Option<f64>) -> Estimate {
        let create_samples = |us| [Sample { cpu_us: template.cpu_us.and(Some(us)), wall_us: us, ..template }];
        Estimate::new(Sides::from(times_us).map(create_samples).as_ref().map(|samples| &samples[..]), build_slowdown)
    }

    #[test]
    fn the_ratio_rule_needs_cpu_time_and_a_change_of_100_ms() {
        let cpu_sample = create_sample(0.0, 0);
        assert!(estimate_single_run([100_000, 300_000], cpu_sample, None).is_significant(1));
        assert!(!estimate_single_run([10_000, 50_000], cpu_sample, None).is_significant(1));
        assert!(!estimate_single_run([100_000, 300_000], Sample::default(), None).is_significant(1));
    }

    #[test]
    fn a_single_pair_needs_a_change_of_30_percent() {
        let paired = Sample { pair_id: Some(1), ..create_sample(0.0, 0) };
        let is_significant = |current_us| estimate_single_run([1_000_000, current_us], paired, None).is_significant(1);
        assert_eq!([1_250_000, 1_350_000].map(is_significant), [false, true]);
    }

    #[test]
    fn the_error_rate_is_divided_among_the_tests() {
        let corrected = Sample { slowdown_factor: Some(1.0), ..create_sample(0.0, 0) };
        let estimate = estimate_single_run([1_000_000, 1_400_000], corrected, None);
        assert_eq!([1, 1000].map(|test_count| estimate.is_significant(test_count)), [true, false]);
    }

    #[test]
    fn a_unit_without_traces_uses_the_slowdown_of_the_build() {
        let estimate = estimate_single_run([1_000_000, 1_500_000], create_sample(0.0, 0), Some(1.5));
        assert!(estimate.compute_change_us().abs() < 1.0, "{estimate:?}");
    }

    #[test]
    fn pairs_replace_unpaired_runs() {
        let paired = Sample { pair_id: Some(1), ..create_sample(1e6, 2) };
        let samples = Sides { baseline: [create_sample(1e6, 0), paired], current: [create_sample(2e6, 1), paired] };
        let estimate = Estimate::new(samples.as_ref().map(|samples| &samples[..]), None);
        assert_eq!((estimate.is_paired, estimate.compute_change_us()), (true, 0.0));
    }
}
