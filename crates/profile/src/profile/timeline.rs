//! The start and end time of each step of a build.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeline {
    /// Sorted by `start_us`, which is relative to the start of the build.
    pub steps: Vec<Step>,
    /// Ninja's `-j`, if known.
    #[serde(rename = "jobs")]
    pub job_count: Option<u32>,
    /// Reasons why the steps' start times or dependencies may be wrong. The duration of each step is always correct.
    #[serde(rename = "doubts")]
    pub warnings: Vec<TimelineWarning>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// For a compile, the unit's key.
    pub output: String,
    pub kind: StepKind,
    pub start_us: u64,
    pub end_us: u64,
    /// The indexes in `Timeline::steps` of the steps that this step depends on, directly or through steps that did not
    /// run.
    #[serde(rename = "after")]
    pub dependencies: Vec<u32>,
    /// The CPU time of a link or custom step, if it was recorded. A compile's is in `Unit::usage`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_us: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    Compile,
    Link,
    Custom,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum TimelineWarning {
    /// The log holds several runs of Ninja. The timeline has the last run and omits `earlier_steps` steps.
    SeveralRuns { earlier_steps: u32 },
    /// Ninja recompacted its log, so the boundaries between runs are uncertain.
    Recompacted,
    /// There is no `build.ninja`, so the steps' dependencies are unknown.
    NoGraph,
}

impl Step {
    pub fn compute_duration_us(&self) -> u64 {
        self.end_us.saturating_sub(self.start_us)
    }
}

impl Timeline {
    pub fn compute_wall_us(&self) -> u64 {
        let end = self.steps.iter().map(|step| step.end_us).max().unwrap_or(0);
        end.saturating_sub(self.steps.first().map_or(0, |step| step.start_us))
    }
}

/// Returns the length of the union of `intervals`, each of which is `(start, end)`.
pub fn compute_covered_us(intervals: impl Iterator<Item = (i64, i64)>) -> u64 {
    let mut intervals: Vec<_> = intervals.collect();
    intervals.sort_unstable();
    let mut union = crate::trace::IntervalUnion::default();
    intervals.into_iter().for_each(|(start, end)| union.add_interval(start, end));
    union.length
}
