//! Formats durations, sizes, counts and lists for display.

/// Formats `us` microseconds as `820 µs`, `41.3 ms`, `7.25 s`, `12 min 05 s` or `3 h 20 min`.
pub fn format_duration(us: u64) -> String {
    let seconds = (us + 500_000) / 1_000_000;
    match us {
        0..1_000 => format!("{us} µs"),
        1_000..999_950 => format!("{:.1} ms", us as f64 / 1e3),
        999_950..9_995_000 => format!("{:.2} s", us as f64 / 1e6),
        9_995_000..180_000_000 => format!("{:.1} s", us as f64 / 1e6),
        _ if seconds < 3600 => format!("{} min {:02} s", seconds / 60, seconds % 60),
        _ => format!("{} h {:02} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// Formats `byte_count` as `12 KiB`, `340 MiB` or `1.5 GiB`.
pub fn format_bytes(byte_count: u64) -> String {
    match byte_count {
        0..0x10_0000 => format!("{} KiB", byte_count.div_ceil(1 << 10)),
        0x10_0000..0x4000_0000 => format!("{:.0} MiB", byte_count as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", byte_count as f64 / f64::from(1 << 30)),
    }
}

/// Formats `value` with thousands separators.
pub fn format_count(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// Formats `quantity` and `noun` as `1 unit`, `2 units`, `2 passes` or `2 families`.
pub fn format_quantity(quantity: usize, noun: &str) -> String {
    let noun = match noun.strip_suffix('y') {
        _ if quantity == 1 => noun.to_owned(),
        Some(stem) if !stem.ends_with(['a', 'e']) => format!("{stem}ies"),
        _ if noun.ends_with('s') => format!("{noun}es"),
        _ => format!("{noun}s"),
    };
    format!("{} {noun}", format_count(quantity as u64))
}

/// Joins the first `limit` of `items` as `a`, `a and b`, or `a, b, c and 4 more`.
pub fn format_list(items: impl IntoIterator<Item = String>, limit: usize) -> String {
    let mut items = items.into_iter();
    let mut visible_items: Vec<_> = items.by_ref().take(limit).collect();
    let omitted_count = items.count() as u64;
    visible_items.extend((omitted_count > 0).then(|| format!("{} more", format_count(omitted_count))));
    match visible_items.pop() {
        Some(last) if !visible_items.is_empty() => format!("{} and {last}", visible_items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// Returns a heading suffix such as ` (Top 20 of 4,500)`, or an empty string if `row_count` is within `row_limit`.
pub fn format_row_limit(row_limit: usize, row_count: usize) -> String {
    if row_limit < row_count {
        format!(" (Top {row_limit} of {})", format_count(row_count as u64))
    } else {
        String::new()
    }
}

/// Returns the sparkline character for a `height` from 0 to 1.
pub fn select_sparkline_bar(height: f64) -> char {
    ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][((height * 7.0).round() as usize).min(7)]
}

/// Formats `part / total` as a percentage, which is `0.0%` if `total` is 0.
pub fn format_percent(part: u64, total: u64) -> String {
    format!("{:.1}%", if total == 0 { 0.0 } else { 100.0 * part as f64 / total as f64 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_three_significant_digits() {
        let actual = [820, 41_300, 999_990, 7_250_000, 44_000_000, 725_000_000, 12_000_000_000].map(format_duration);
        assert_eq!(actual, ["820 µs", "41.3 ms", "1.00 s", "7.25 s", "44.0 s", "12 min 05 s", "3 h 20 min"]);
    }

    #[test]
    fn nouns_agree_with_their_quantity() {
        let cases = [(1, "unit"), (1200, "pass"), (0, "family"), (2, "key")];
        let actual = cases.map(|(quantity, noun)| format_quantity(quantity, noun));
        assert_eq!(actual, ["1 unit", "1,200 passes", "0 families", "2 keys"]);
    }
}
