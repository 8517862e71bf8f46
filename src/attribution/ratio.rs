//! Integer scaling by a ratio, without intermediate overflow.

/// Returns `value * numerator / denominator`, or 0 if `denominator` is 0.
pub fn scale_by_ratio(value: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(value) * u128::from(numerator)).checked_div(denominator.into()).map_or(0, |result| result as u64)
}
