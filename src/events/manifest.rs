//! The schema of `summary.json`, which `summarize` writes and `ci comment` reads. CCCL defines the keys, and lets any
//! of them be absent on reading.

use super::slice::{ExclusiveScope, Sort, Timing};
use ck_build_profile::profile::SkippedTrace;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub(super) const SCHEMA_VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub schema_version: u32,
    pub mode: Mode,
    pub trace_dir: String,
    pub baseline_dir: Option<String>,
    pub repo_root: String,
    pub baseline_repo_root: String,
    #[serde(deserialize_with = "deserialize_slices")]
    pub slices: Vec<SliceManifest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<SkippedTraceEntry>,
}

impl Manifest {
    pub(super) fn to_sorted_json(&self) -> serde_json::Result<Value> {
        let mut json = serde_json::to_value(self)?;
        json.sort_all_objects();
        Ok(json)
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Single,
    #[default]
    Comparison,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SkippedTraceEntry {
    pub path: String,
    pub reason: String,
}

impl From<&SkippedTrace> for SkippedTraceEntry {
    fn from(SkippedTrace { path, reason }: &SkippedTrace) -> Self {
        Self { path: path.clone(), reason: reason.clone() }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SliceManifest {
    pub id: String,
    pub title: Option<String>,
    pub filter: String,
    pub filter_label: String,
    pub timing: Option<Timing>,
    pub exclusive_scope: Option<ExclusiveScope>,
    pub sort: Option<Sort>,
    pub top: usize,
    pub threshold_s: f64,
    pub output_dir: String,
    pub reports: ReportsManifest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<ComparisonManifest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(deserialize_with = "deserialize_slices")]
    pub children: Vec<SliceManifest>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportsManifest {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<CsvManifest>,
    pub current: CsvManifest,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CsvManifest {
    pub csv: String,
    pub row_count: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ComparisonManifest {
    pub matched_trace_count: usize,
    pub worse: DirectionManifest,
    pub better: DirectionManifest,
}

/// The regressions or the improvements of a slice.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DirectionManifest {
    pub csv: String,
    pub row_count: usize,
    pub rows: Vec<ChangeRow>,
}

/// A row of a comparison CSV file. The fields that end in `_s` are seconds with six decimals.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeRow {
    pub rank: Option<u64>,
    pub event_name: String,
    pub event_key: String,
    pub baseline_impact_s: String,
    pub current_impact_s: String,
    pub impact_delta_s: String,
    pub impact_magnitude_s: String,
    pub baseline_selected_s: String,
    pub current_selected_s: String,
    pub selected_delta_s: String,
    pub selected_magnitude_s: String,
    pub baseline_total_inclusive_s: String,
    pub current_total_inclusive_s: String,
    pub baseline_total_exclusive_s: String,
    pub current_total_exclusive_s: String,
    pub baseline_event_count: u64,
    pub current_event_count: u64,
    pub matched_trace_count: Option<u32>,
}

/// Deserializes a list of slices, and ignores the elements that are not objects.
fn deserialize_slices<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SliceManifest>, D::Error> {
    let objects = Vec::<Value>::deserialize(deserializer)?.into_iter().filter(Value::is_object);
    objects.map(|object| SliceManifest::deserialize(object).map_err(serde::de::Error::custom)).collect()
}
