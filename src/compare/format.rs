//! Formats changes with an explicit sign.

use crate::document::{format_bytes, format_count, format_duration};

pub fn format_signed_duration(change_us: i64) -> String {
    format!("{}{}", format_sign(change_us), format_duration(change_us.unsigned_abs()))
}

/// Formats `change` as a percentage of `total`. Returns an empty string if `total` is 0.
pub fn format_signed_percent(change: i64, total: u64) -> String {
    if total == 0 { String::new() } else { format!("{:+.1}%", 100.0 * change as f64 / total as f64) }
}

pub(super) fn format_signed_bytes(change: i64) -> String {
    format!("{}{}", format_sign(change), format_bytes(change.unsigned_abs()))
}

pub(super) fn format_signed_count(change: i64) -> String {
    format!("{}{}", format_sign(change), format_count(change.unsigned_abs()))
}

fn format_sign(change: i64) -> char {
    if change < 0 { '-' } else { '+' }
}
