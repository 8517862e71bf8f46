//! Parses the durations, sizes and percentages in settings files and flags.

use serde::Deserialize;

/// A TOML value before parsing. `Number` exists so that the error for a bare number can ask for its unit.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number with its unit, in quotes")]
enum RawQuantity {
    Text(String),
    Number(f64),
}

impl RawQuantity {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text.trim().replace(char::is_whitespace, " "),
            Self::Number(number) => number.to_string(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "RawQuantity")]
pub struct Microseconds(pub u64);

impl TryFrom<RawQuantity> for Microseconds {
    type Error = String;
    fn try_from(raw: RawQuantity) -> Result<Self, String> {
        let text = raw.into_text();
        // A comma is rejected: in `1,500 s` it could be a decimal separator or a thousands separator.
        let duration = text.to_lowercase().parse::<jiff::SignedDuration>().ok().filter(|_| !text.contains(','));
        let duration_us = duration.and_then(|duration| u64::try_from(duration.as_micros()).ok()).filter(|&us| us > 0);
        duration_us
            .map(Self)
            .ok_or_else(|| format!(r#"`{text}` is not a time; write it as "90s", "2.5 min" or "1h 30m""#))
    }
}

/// Parses the value of a flag such as `--time-limit`.
pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    Microseconds::try_from(RawQuantity::Text(text.to_owned())).map(|time| std::time::Duration::from_micros(time.0))
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "RawQuantity")]
pub struct Bytes(pub u64);

impl TryFrom<RawQuantity> for Bytes {
    type Error = String;
    fn try_from(raw: RawQuantity) -> Result<Self, String> {
        let text = raw.into_text();
        // `4 GB` is decimal. `4 GiB` is binary, and so is `4g`, as in Docker's --memory.
        let parser = parse_size::Config::new();
        let parser = if text.ends_with(['b', 'B']) { parser.with_decimal() } else { parser.with_binary() };
        let has_unit = text.ends_with(char::is_alphabetic);
        let size = parser.parse_size(&text).ok().filter(|&size| has_unit && size > 0);
        size.map(Self).ok_or_else(|| format!(r#"`{text}` is not a size; write it as "800 MiB" or "4.5 GiB""#))
    }
}

/// The smallest change to report, as a fraction of a translation unit's compile time.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "RawQuantity")]
pub struct Threshold(pub f64);

impl Default for Threshold {
    fn default() -> Self {
        Self(0.02)
    }
}

impl std::str::FromStr for Threshold {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim_end_matches('%').trim().parse::<f64>().ok();
        match number.filter(|&percent| percent > 0.0 && percent.is_finite()) {
            Some(percent) if percent < 1.0 && !text.ends_with('%') => {
                Err(format!("`{text}` could mean {text}% or {}%; add the % sign", percent * 100.0))
            }
            Some(percent) => Ok(Self(percent / 100.0)),
            None => Err(format!(r#"`{text}` is not a percentage above 0; write it as "5%""#)),
        }
    }
}

impl TryFrom<RawQuantity> for Threshold {
    type Error = String;
    fn try_from(raw: RawQuantity) -> Result<Self, String> {
        raw.into_text().parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_durations() {
        let parse_ms = |text: &str| Microseconds::try_from(RawQuantity::Text(text.into())).ok().map(|us| us.0 / 1000);
        assert_eq!(
            ["90s", "2.5\u{a0}min", "1h 30m", "250 MS"].map(parse_ms),
            [90_000, 150_000, 5_400_000, 250].map(Some)
        );
        assert_eq!(["90", "1,500 s", "-3s", "soon"].map(parse_ms), [None; 4]);
    }

    #[test]
    fn parses_sizes() {
        let parse_bytes = |text: &str| Bytes::try_from(RawQuantity::Text(text.into())).ok().map(|size| size.0);
        assert_eq!(["4 GiB", "4g", "4Gi", "1.5MB"].map(parse_bytes), [4 << 30, 4 << 30, 4 << 30, 1_500_000].map(Some));
        assert_eq!(["4", "4 Gé", "1,5 GB", "é", "0 GiB", "-1g"].map(parse_bytes), [None; 6]);
    }

    #[test]
    fn parses_percentages() {
        assert_eq!(
            ["5", "0.5%", "0.05"].map(|text| text.parse().ok()),
            [Some(Threshold(0.05)), Some(Threshold(0.005)), None]
        );
    }
}
