//! The trend model. Every output format renders it, and `history --json` serializes it.

use super::nightly_run::NightlyRun;
use crate::document::RichText;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize)]
pub struct Trends {
    pub schema_version: u32,
    pub targets: Vec<TargetTrends>,
}

#[derive(Debug, Clone, Serialize)]
pub struct TargetTrends {
    pub target: String,
    /// The nightly runs, oldest first. Every series has one value per run.
    #[serde(rename = "nights")]
    pub runs: Vec<NightlyRun>,
    pub total: Series,
    /// The series with findings come first, then the rest by descending latest time.
    pub units: Vec<Series>,
    pub families: Vec<Series>,
    /// Sorted by scope, then by descending absolute change.
    pub findings: Vec<Finding>,
    #[serde(rename = "marks")]
    pub environment_changes: Vec<EnvironmentChange>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Series {
    pub name: String,
    /// CPU time, or a family's self time, divided by the run's slowdown factor. `None` if the run failed or has no
    /// value for `name`.
    #[serde(rename = "us")]
    pub times_us: Vec<Option<u64>>,
    pub instantiations: Vec<Option<u64>>,
}

impl Series {
    /// Returns the last value in `times_us`, or 0 if the series has none.
    pub(super) fn find_latest_us(&self) -> u64 {
        self.times_us.iter().rev().flatten().next().copied().unwrap_or(0)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub scope: Scope,
    pub name: String,
    /// The index in `runs` of the last run before the change.
    #[serde(rename = "from")]
    pub from_index: usize,
    /// The index in `runs` of the first run that includes the whole change.
    #[serde(rename = "to")]
    pub to_index: usize,
    /// The change lies in the git range `from_commit..to_commit`.
    pub from_commit: String,
    pub to_commit: String,
    pub before_us: u64,
    pub change_us: i64,
    /// The template, header or function that the run's comparison ranked first.
    pub cause: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    Step,
    #[serde(rename = "creep")]
    Drift,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Target,
    Unit,
    Family,
}

/// A change of image, compiler or settings. Time differences across it are not attributed to a commit.
#[derive(Debug, Clone, Serialize)]
pub struct EnvironmentChange {
    /// The index in `runs` of the first run in the new environment.
    #[serde(rename = "night")]
    pub run_index: usize,
    #[serde(rename = "change")]
    pub description: RichText,
}
