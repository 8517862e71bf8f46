//! Parses and validates the slices of a `--slices` file or of a CI matrix entry.

use super::filter::Filter;
use super::pattern::Pattern;
use super::slice::{ExclusiveScope, Slice, Sort, Timing};
use super::validation::{
    Identifier, NonEmptyString, NonNegativeNumber, PositiveInteger, check_non_empty_list, deserialize_with_key_check,
    read_json,
};
use crate::system::error::UsageError;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

/// The fields of [`SliceDefinition`], for spelling suggestions.
const SLICE_KEYS: [&str; 10] =
    ["id", "title", "filter", "timing", "sort", "top", "threshold", "scope_filter", "exclusive_scope", "children"];

/// A slice as the user wrote it. `ci matrix` prints the fields in this order.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "a mapping")]
pub struct SliceDefinition {
    id: Identifier,
    title: NonEmptyString,
    filter: NonEmptyString,
    timing: Timing,
    sort: Sort,
    top: PositiveInteger,
    threshold: NonNegativeNumber,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope_filter: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exclusive_scope: Option<ExclusiveScope>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    children: Vec<SliceDefinition>,
}

/// Reads a slices file. `default_scope` applies to the slices without a `scope_filter`.
pub fn read_slices(path: &Path, default_scope: Option<&Pattern>) -> Result<Vec<Slice>, UsageError> {
    let document = read_json(path)?;
    deserialize_definitions(document.get("slices").unwrap_or(&document), "slices")
        .and_then(|definitions| resolve_slices(&definitions, "slices", default_scope, &mut BTreeSet::new()))
        .map_err(|UsageError(message)| UsageError(format!("{}: {message}", path.display())))
}

/// Validates the slices in `list`, which is at `json_path`, as [`read_slices`] does.
pub fn validate_slices(list: &Value, json_path: &str) -> Result<Vec<SliceDefinition>, UsageError> {
    let definitions = deserialize_definitions(list, json_path)?;
    resolve_slices(&definitions, json_path, None, &mut BTreeSet::new())?;
    Ok(definitions)
}

fn deserialize_definitions(list: &Value, json_path: &str) -> Result<Vec<SliceDefinition>, UsageError> {
    check_non_empty_list(list, json_path)?;
    deserialize_with_key_check(list, json_path, &SLICE_KEYS)
}

/// Compiles the regexes of `definitions`, and fails on an id that is already in `seen_ids`.
fn resolve_slices(
    definitions: &[SliceDefinition],
    list_path: &str,
    default_scope: Option<&Pattern>,
    seen_ids: &mut BTreeSet<String>,
) -> Result<Vec<Slice>, UsageError> {
    let resolve_slice = |(index, definition): (usize, &SliceDefinition)| {
        let (json_path, id) = (format!("{list_path}[{index}]"), &definition.id.0);
        if !seen_ids.insert(id.clone()) {
            return Err(UsageError(format!("{json_path}: duplicate slice id '{id}'")));
        }
        let make_error = |key, message| UsageError(format!("{json_path}.{key}: {message}"));
        Ok(Slice {
            id: id.clone(),
            title: definition.title.0.clone(),
            filter_text: definition.filter.0.clone(),
            filter: Filter::parse(&definition.filter.0).map_err(|message| make_error("filter", message))?,
            scope: match &definition.scope_filter {
                Some(text) => Slice::parse_scope(text).map_err(|message| make_error("scope_filter", message))?,
                None => default_scope.cloned(),
            },
            exclusive_scope: definition.exclusive_scope.unwrap_or(ExclusiveScope::Auto),
            timing: definition.timing,
            sort: definition.sort,
            top: definition.top.0 as usize,
            threshold_s: definition.threshold.0.as_f64().unwrap_or_default(),
            tag: None,
            children: resolve_slices(&definition.children, &format!("{json_path}.children"), default_scope, seen_ids)?,
        })
    };
    definitions.iter().enumerate().map(resolve_slice).collect()
}
