//! The result of `optimize`, which is also its JSON schema.

use super::tradeoffs::Tradeoff;
use crate::advice::{Fix, Metric};
use crate::document::RichText;
use crate::equivalence::{ArchitectureVerdict, Equivalence};
use crate::fix::FileChange;
use serde::Serialize;
use std::path::PathBuf;

#[derive(Default, Serialize)]
pub struct Outcome {
    pub target: String,
    /// `None` if the run stopped before the baseline was built. The four times are then 0.
    pub configuration: Option<VerifiedConfiguration>,
    pub baseline_cpu_us: u64,
    pub optimized_cpu_us: u64,
    pub baseline_wall_us: u64,
    pub optimized_wall_us: u64,
    /// Whether `optimized_wall_us` is simulated from the times of the steps, because no clean build was run.
    pub is_wall_simulated: bool,
    /// The accepted fixes first.
    pub fixes: Vec<FixReport>,
    /// The largest estimated saving first.
    pub tradeoffs: Vec<Tradeoff>,
    /// Only for `--candidate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<CandidateVerdict>,
    /// Only for `--candidate`: whether the code for each GPU architecture changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub architectures: Option<Vec<ArchitectureVerdict>>,
    pub stopped_by: Option<StopReason>,
    /// The file that holds the patch.
    pub patch: Option<PathBuf>,
    pub is_applied: bool,
    /// The changes of the accepted fixes.
    #[serde(skip)]
    pub changes: Vec<FileChange>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopReason {
    TimeLimit,
    Interrupt,
    Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CandidateVerdict {
    Faster,
    /// The change in time is within the noise.
    Unchanged,
    Slower,
    Different,
    /// A unit does not compile, a link fails, or the tests fail.
    Failed,
}

/// The one configuration in which the fixes were checked.
#[derive(Serialize)]
pub struct VerifiedConfiguration {
    pub compilers: Vec<String>,
    pub config: Option<String>,
    pub preset: Option<String>,
    pub gpu: Option<String>,
    pub image: Option<String>,
    pub defines: Vec<String>,
    pub jobs: u32,
    pub unit_count: usize,
    pub test_command: Option<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct FixReport {
    /// A [`crate::fix::FixKind`], or `candidate`.
    pub kind: String,
    pub title: RichText,
    pub files: Vec<PathBuf>,
    /// The time that `saving_us` and `estimated_saving_us` refer to.
    pub metric: Metric,
    pub estimated_saving_us: Option<u64>,
    /// Measured on top of the fixes that were accepted earlier. `None` if the fix was not measured.
    pub saving_us: Option<i64>,
    /// `None` if the fix was rejected before the check.
    pub equivalence: Option<Equivalence>,
    #[serde(rename = "accepted")]
    pub is_accepted: bool,
    /// Why the fix was not accepted.
    pub reason: Option<RichText>,
    /// The failures that made the detector revise the fix.
    pub revisions: Vec<RichText>,
    /// The median time of the build after an edit of one source file, without and with the fix.
    pub rebuild_before_us: Option<u64>,
    pub rebuild_after_us: Option<u64>,
    /// The sources outside the target that the fix can break, and that were not checked.
    pub unchecked_units: Vec<String>,
}

impl FixReport {
    pub(super) fn from_fix(fix: &Fix) -> Self {
        let files: std::collections::BTreeSet<_> = fix.edits.iter().map(|edit| edit.path.clone()).collect();
        Self {
            kind: fix.kind.to_string(),
            title: fix.title.clone(),
            files: files.into_iter().collect(),
            metric: fix.metric,
            estimated_saving_us: Some(fix.estimated_saving_us),
            ..Self::default()
        }
    }
}
