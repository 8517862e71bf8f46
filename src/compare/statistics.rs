//! Statistical functions for comparisons and trends.

/// The probability of any false alarm among all tests, for normally distributed noise.
const FALSE_ALARM_RATE: f64 = 0.01;
/// The ratio of the standard deviation to the median absolute deviation in a normal distribution.
const MAD_TO_STD_DEV: f64 = 1.4826;

/// Returns the z-score above which one of `test_count` tests is significant: 3.0 for one test, and 5.1 for 5,000.
/// Uses the Bonferroni correction, with the Chernoff bound for the normal tail.
pub fn compute_z_threshold(test_count: usize) -> f64 {
    (2.0 * (test_count.max(1) as f64 / FALSE_ALARM_RATE).ln()).sqrt()
}

/// Returns the median of `values`, and reorders `values`. For an even count, returns the point between the two middle
/// values that is nearest to zero, so that one changed value out of two does not move the median.
pub fn compute_median_toward_zero(values: &mut [f64]) -> Option<f64> {
    let is_even = values.len().is_multiple_of(2);
    if values.is_empty() {
        return None;
    }
    let (lower_half, &mut upper, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    let lower = if is_even { lower_half.iter().copied().fold(f64::MIN, f64::max) } else { upper };
    Some(0f64.clamp(lower, upper))
}

/// Estimates the standard deviation of `values` from their median absolute deviation around `center`. The estimate is
/// robust against outliers.
pub fn estimate_std_dev_from_mad(values: &[f64], center: f64) -> f64 {
    let mut distances: Vec<f64> = values.iter().map(|value| (value - center).abs()).collect();
    compute_median_toward_zero(&mut distances).unwrap_or(0.0) * MAD_TO_STD_DEV
}

/// Returns 0 if `values` is empty.
pub fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// Returns the standard error of the difference between the means of two samples with a standard deviation of 1.
pub fn compute_standard_error_factor([first_count, second_count]: [usize; 2]) -> f64 {
    (1.0 / first_count as f64 + 1.0 / second_count as f64).sqrt()
}

/// Returns the value that the magnitude of Student's t exceeds with probability `error_rate`.
pub(super) fn compute_t_quantile(error_rate: f64, degrees_of_freedom: f64) -> f64 {
    -distrs::StudentsT::ppf(error_rate / 2.0, degrees_of_freedom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_an_even_count_is_biased_toward_zero() {
        assert_eq!(compute_median_toward_zero(&mut [0.7, 0.1]), Some(0.1));
        assert_eq!(compute_median_toward_zero(&mut [-0.7, 0.1]), Some(0.0));
        assert_eq!(compute_median_toward_zero(&mut [3.0, -9.0, 2.0]), Some(2.0));
        assert_eq!(compute_median_toward_zero(&mut []), None);
    }

    #[test]
    fn t_quantiles_match_published_tables() {
        for (error_rate, degrees_of_freedom, expected) in
            [(0.05, 4.0, 2.776), (0.001, 5.0, 6.869), (0.001, 30.0, 3.646)]
        {
            assert!((compute_t_quantile(error_rate, degrees_of_freedom) - expected).abs() < 1e-3);
        }
    }
}
