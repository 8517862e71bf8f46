//! `ci matrix`: validates the benchmarks in a YAML file and converts them to a job matrix.

use crate::events::slice_file::validate_slices;
use crate::events::validation::{
    Identifier, NonEmptyString, PositiveInteger, check_non_empty_list, describe_mismatch, deserialize_value,
    deserialize_with_key_check,
};
use crate::system::error::UsageError;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

pub const SKIP_TAG: &str = "[skip-compile-time-bench]";

const DEFAULT_ARTIFACT_RETENTION_DAYS: u64 = 14;

/// The fields of [`BenchmarkDefinition`], for spelling suggestions.
const BENCHMARK_KEYS: [&str; 11] = [
    "id",
    "name",
    "gpu",
    "launch_args",
    "baseline_ref",
    "preset",
    "targets",
    "slices",
    "args",
    "comment",
    "artifact_retention_days",
];

/// A benchmark as the user wrote it.
#[derive(Deserialize)]
#[serde(expecting = "a mapping")]
struct BenchmarkDefinition {
    id: Identifier,
    name: NonEmptyString,
    gpu: NonEmptyString,
    launch_args: NonEmptyString,
    baseline_ref: NonEmptyString,
    preset: NonEmptyString,
    targets: Vec<NonEmptyString>,
    slices: Value,
    #[serde(default)]
    args: String,
    comment: Option<bool>,
    artifact_retention_days: Option<PositiveInteger>,
}

#[derive(Default, Serialize)]
pub struct Matrix {
    include: Vec<MatrixEntry>,
}

#[derive(Serialize)]
struct MatrixEntry {
    id: String,
    name: String,
    gpu: String,
    launch_args: String,
    baseline_ref: String,
    preset: String,
    targets_json: String,
    args: String,
    slices_json: String,
    comment: String,
    artifact_retention_days: u64,
    comment_header: String,
}

impl Matrix {
    pub fn from_file(path: &Path, workflow: &str) -> Result<Self> {
        /// The file can also define the project's other jobs, whose keys are ignored.
        #[derive(Default, Deserialize)]
        #[serde(default, expecting = "a mapping with the key `compile_time`")]
        struct Document {
            compile_time: Value,
        }
        let text = crate::system::text::read_text(path).map_err(|error| UsageError(format!("{error:#}")))?;
        let document: Option<Document> = serde_saphyr::from_str(&text)
            .map_err(|error| UsageError(format!("{} is not a valid matrix: {error}", path.display())))?;
        let is_content = |line: &str| !matches!(line.trim(), "" | "---" | "...") && !line.trim().starts_with('#');
        let section = document
            .filter(|_| text.lines().any(is_content))
            .ok_or_else(|| {
                UsageError(format!("{} is empty; expected a mapping with the key `compile_time`", path.display()))
            })?
            .compile_time;
        if !section.is_null() && !section.is_object() {
            return Err(UsageError(format!("compile_time {}", describe_mismatch("a mapping", &section))).into());
        }
        let list_path = format!("compile_time.{workflow}");
        let benchmarks: Option<Vec<Value>> = deserialize_value(&section[workflow], &list_path)?;
        let mut seen_ids = BTreeSet::new();
        let parse_entry =
            |(index, value)| MatrixEntry::from_value(value, &format!("{list_path}[{index}]"), &mut seen_ids);
        Ok(Self { include: benchmarks.iter().flatten().enumerate().map(parse_entry).collect::<Result<_>>()? })
    }

    /// Returns the matrix as one line of JSON with a space after each comma and colon, as CCCL's script prints it.
    pub fn format_json_line(&self) -> Result<String> {
        // A JSON string cannot contain a raw line break, so every line break is between tokens.
        let lines = serde_json::to_string_pretty(self)?;
        let fragments =
            lines.lines().map(str::trim).flat_map(|line| [line, if line.ends_with(',') { " " } else { "" }]);
        Ok(fragments.chain(["\n"]).collect())
    }

    /// Returns the lines to append to GitHub's `$GITHUB_OUTPUT` file.
    pub fn format_step_outputs(&self) -> Result<String> {
        let (enabled, matrix) = (!self.include.is_empty(), serde_json::to_string(self)?);
        Ok(format!("compile_time_enabled={enabled}\ncompile_time_matrix={matrix}\n"))
    }
}

impl MatrixEntry {
    /// Validates the benchmark `value` at `json_path`, and fails if its id is already in `seen_ids`.
    fn from_value(value: &Value, json_path: &str, seen_ids: &mut BTreeSet<String>) -> Result<Self> {
        let definition: BenchmarkDefinition = deserialize_with_key_check(value, json_path, &BENCHMARK_KEYS)?;
        let Identifier(id) = definition.id;
        if !seen_ids.insert(id.clone()) {
            return Err(UsageError(format!("{json_path}: duplicate compile_time config id '{id}'")).into());
        }
        check_non_empty_list(&value["targets"], &format!("{json_path}.targets"))?;
        let slices = validate_slices(&definition.slices, &format!("{json_path}.slices"))?;
        Ok(Self {
            name: definition.name.0,
            gpu: definition.gpu.0,
            launch_args: definition.launch_args.0,
            baseline_ref: definition.baseline_ref.0,
            preset: definition.preset.0,
            targets_json: serde_json::to_string(&definition.targets)?,
            args: definition.args,
            slices_json: format!(r#"{{"slices":{}}}"#, serde_json::to_string(&slices)?),
            comment: definition.comment.unwrap_or(true).to_string(),
            artifact_retention_days: definition
                .artifact_retention_days
                .map_or(DEFAULT_ARTIFACT_RETENTION_DAYS, |days| days.0),
            comment_header: format!("compile-time-bench-{id}"),
            id,
        })
    }
}
