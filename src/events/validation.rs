//! Deserializes and validates user-written JSON and YAML. Each error names the JSON path of the invalid value.

use crate::document::replace_control_characters;
use crate::system::error::UsageError;
use crate::system::spelling::format_suggestions;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};
use std::path::Path;

/// Starts the message of a violated constraint, which continues the JSON path as a sentence.
const CONSTRAINT_PREFIX: &str = "must be ";
const MAX_QUOTED_VALUE_CHARS: usize = 60;

pub fn read_json(path: &Path) -> Result<Value, UsageError> {
    let text = crate::system::text::read_text(path).map_err(|error| UsageError(format!("{error:#}")))?;
    serde_json::from_str(&text).map_err(|error| UsageError(format!("{} is not valid JSON: {error}", path.display())))
}

/// Deserializes `value`, which is at `json_path` in its document, and ignores unknown keys.
pub fn deserialize_value<T: DeserializeOwned>(value: &Value, json_path: &str) -> Result<T, UsageError> {
    serde_path_to_error::deserialize(value).map_err(|error| format_error(&error, json_path))
}

/// Like [`deserialize_value`], but warns about each unknown key and suggests the closest of `known_keys`.
pub fn deserialize_with_key_check<T: DeserializeOwned>(
    value: &Value,
    json_path: &str,
    known_keys: &[&str],
) -> Result<T, UsageError> {
    let mut warn_unknown_key = |path: serde_ignored::Path| {
        if let serde_ignored::Path::Map { parent, key } = path {
            let hint = format_suggestions(&key, known_keys.iter().copied());
            log_warning!(
                "{json_path}{}: unknown key `{}`{hint}",
                format_ignored_path(parent),
                replace_control_characters(&key)
            );
        }
    };
    serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut warn_unknown_key))
        .map_err(|error| format_error(&error, json_path))
}

fn format_error(error: &serde_path_to_error::Error<serde_json::Error>, json_path: &str) -> UsageError {
    let format_segment = |segment: &serde_path_to_error::Segment| match segment {
        serde_path_to_error::Segment::Seq { .. } => segment.to_string(),
        _ => format!(".{segment}"),
    };
    let (inner_path, message) =
        (error.path().iter().map(format_segment).collect::<String>(), error.inner().to_string());
    let separator = if message.starts_with(CONSTRAINT_PREFIX) { " " } else { ": " };
    UsageError(format!("{json_path}{inner_path}{separator}{}", replace_control_characters(&message)))
}

fn format_ignored_path(path: &serde_ignored::Path) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", format_ignored_path(parent)),
        Path::Map { parent, key } => format!("{}.{key}", format_ignored_path(parent)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            format_ignored_path(parent)
        }
    }
}

/// Returns the message for a `value` that is not `expected`, to follow the value's JSON path.
pub fn describe_mismatch(expected: &str, value: &Value) -> String {
    let actual: String = value.to_string().chars().take(MAX_QUOTED_VALUE_CHARS).collect();
    format!("{CONSTRAINT_PREFIX}{expected}, not {actual}")
}

/// Defines a newtype that deserializes only from the values for which `$convert` returns `Some`.
macro_rules! define_constrained_type {
    ($(#[$doc:meta])* $name:ident($inner:ty), $expected:literal, $convert:expr) => {
        $(#[$doc])*
        #[derive(Serialize, Deserialize)]
        #[serde(try_from = "Value")]
        pub struct $name(pub $inner);

        impl TryFrom<Value> for $name {
            type Error = String;

            fn try_from(value: Value) -> Result<Self, String> {
                let convert: fn(&Value) -> Option<$inner> = $convert;
                convert(&value).map(Self).ok_or_else(|| describe_mismatch($expected, &value))
            }
        }
    };
}

define_constrained_type!(NonEmptyString(String), "a non-empty string", |value| {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
});

define_constrained_type!(
    /// An id that is safe to use as a directory name.
    Identifier(String),
    "a string that matches [a-z0-9][a-z0-9_.-]*",
    |value| value.as_str().filter(|text| is_valid_identifier(text)).map(str::to_owned)
);

define_constrained_type!(PositiveInteger(u64), "a positive integer", |value| {
    value.as_u64().filter(|&number| number > 0)
});

define_constrained_type!(
    /// Keeps the distinction between `1` and `1.0` for serialization.
    NonNegativeNumber(Number),
    "a non-negative number",
    |value| value.as_number().filter(|number| number.as_f64() >= Some(0.0)).cloned()
);

fn is_valid_identifier(text: &str) -> bool {
    let is_alphanumeric = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    text.starts_with(is_alphanumeric)
        && text.chars().all(|character| is_alphanumeric(character) || "_.-".contains(character))
}

/// Fails unless `value`, which is at `json_path`, is a list with at least one element.
pub fn check_non_empty_list(value: &Value, json_path: &str) -> Result<(), UsageError> {
    match value.as_array() {
        Some(elements) if !elements.is_empty() => Ok(()),
        _ => Err(UsageError(format!("{json_path} {}", describe_mismatch("a non-empty list", value)))),
    }
}
