//! Formats numbers in C's scientific notation.

/// Formats `number` like `%.Ne` with N = `decimals`: the exponent has a sign and at least two digits.
pub(super) fn format_scientific(number: f64, decimals: usize) -> String {
    let text = format!("{number:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}
