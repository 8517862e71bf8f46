//! Accumulates durations into a count, sum, minimum, maximum and standard deviation.

/// All sums are integers, so the result does not depend on the order in which threads add samples.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Samples {
    pub call_count: u64,
    pub sum_us: u64,
    pub min_us: u64,
    pub max_us: u64,
    sum_of_squares: u128,
}

impl Default for Samples {
    fn default() -> Self {
        Self { call_count: 0, sum_us: 0, min_us: u64::MAX, max_us: 0, sum_of_squares: 0 }
    }
}

impl std::ops::AddAssign for Samples {
    fn add_assign(&mut self, other: Self) {
        self.call_count += other.call_count;
        self.sum_us = self.sum_us.saturating_add(other.sum_us);
        self.min_us = self.min_us.min(other.min_us);
        self.max_us = self.max_us.max(other.max_us);
        self.sum_of_squares = self.sum_of_squares.saturating_add(other.sum_of_squares);
    }
}

impl Samples {
    pub fn from_duration(duration_us: u64) -> Self {
        Self {
            call_count: 1,
            sum_us: duration_us,
            min_us: duration_us,
            max_us: duration_us,
            sum_of_squares: u128::from(duration_us).pow(2),
        }
    }

    pub fn compute_average_ns(&self) -> f64 {
        self.sum_us as f64 * 1e3 / self.call_count as f64
    }

    pub fn compute_percentage(&self, table_total: &Self) -> f64 {
        if table_total.sum_us == 0 { 0.0 } else { 100.0 * self.sum_us as f64 / table_total.sum_us as f64 }
    }

    pub fn compute_std_dev_ns(&self) -> f64 {
        if self.call_count < 2 {
            return 0.0;
        }
        // Σ(x − mean)² = Σx² − sum²/n. The large terms are subtracted as integers, before any rounding.
        let (call_count, squared_sum) = (u128::from(self.call_count), u128::from(self.sum_us).pow(2));
        let squared_deviations = self.sum_of_squares.saturating_sub(squared_sum / call_count) as f64
            - (squared_sum % call_count) as f64 / call_count as f64;
        (squared_deviations.max(0.0) * 1e6 / (call_count - 1) as f64).sqrt()
    }
}
