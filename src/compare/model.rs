//! The result of a comparison. Every output format is rendered from these types, and `--json` serializes them.
//!
//! Times are CPU time where it was recorded. Each `change_us` is at the baseline machine's speed.

use super::budget::BudgetViolation;
use super::kernels::KernelChanges;
use super::sides::Sides;
use crate::document::RichText;
use crate::warning::Warning;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(super) const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Slower,
    Faster,
    NoChange,
    #[serde(rename = "cannot-tell")]
    Inconclusive,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::NoChange => "no change",
            Self::Inconclusive => "inconclusive",
        })
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    pub schema_version: u32,
    pub verdict: Verdict,
    /// `verdict` in one sentence.
    pub headline: RichText,
    /// Sentences about the units, the architectures, the causes and the machine's speed, in that order.
    pub explanation: Vec<RichText>,
    /// The net change of units and steps, including added and removed units. 0 if the change is within noise.
    pub change_us: i64,
    /// The current side's time for unchanged work, divided by the baseline's. 1.3 means a slower machine.
    #[serde(rename = "machine_shift")]
    pub slowdown_factor: Option<f64>,
    /// The number of runs per side to try next, if `verdict` is inconclusive and more runs can decide it.
    pub repeats_needed: Option<u32>,
    pub baseline: SideSummary,
    pub current: SideSummary,
    /// The units that both sides measured: slower and faster units first, then inconclusive ones, then the rest.
    pub units: Vec<UnitChange>,
    /// The links and custom steps of 50 ms or more, ordered like `units`.
    pub steps: Vec<UnitChange>,
    /// What changed inside the links among `steps` that are slower or faster.
    pub links: Vec<LinkChange>,
    pub added_units: Vec<UnmatchedUnit>,
    pub removed_units: Vec<UnmatchedUnit>,
    /// The architectures whose time changed, largest change first.
    pub architectures: Vec<ArchChange>,
    /// The causes in all slower and faster units: edited families first, then by size. Causes can overlap, because a
    /// header's time includes the templates that the header instantiates.
    pub causes: Vec<Cause>,
    /// The families whose instantiation counts changed in inconclusive units. JSON has them in each unit's `causes`.
    #[serde(skip)]
    pub unconfirmed_causes: Vec<Cause>,
    /// The headers that more units depend on, largest growth first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub costlier_headers: Vec<HeaderGrowth>,
    /// With `--affected`: the number of units that were not compiled because their inputs are equal on both sides.
    #[serde(rename = "unaffected_units", skip_serializing_if = "Option::is_none")]
    pub unaffected_unit_count: Option<usize>,
    /// `None` if no GPU kernel was added, removed or resized.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernels: Option<KernelChanges>,
    #[serde(rename = "over_budget")]
    pub budget_violations: Vec<BudgetViolation>,
    pub warnings: Vec<Warning>,
}

/// The additional work that an edit of the header at `path` causes on the current side.
#[derive(Debug, Clone, Serialize)]
pub struct HeaderGrowth {
    pub path: String,
    #[serde(rename = "added_units")]
    pub added_unit_count: usize,
    /// The CPU time of those units.
    pub added_us: u64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct SideSummary {
    pub target: String,
    pub commit: Option<String>,
    /// Whether the checkout had uncommitted changes.
    #[serde(rename = "dirty")]
    pub is_dirty: bool,
    #[serde(rename = "runs")]
    pub run_count: usize,
    #[serde(rename = "units")]
    pub unit_count: usize,
    /// The sum of the units' times, without the correction for machine speed.
    pub compile_us: u64,
    /// `None` if the sides are not comparable, as with different granularities or compilers.
    pub instantiations: Option<u64>,
    /// The highest peak memory of any unit.
    pub peak_memory_bytes: Option<u64>,
}

/// Each field is `None` unless both sides measured it.
#[derive(Debug, Clone, Serialize)]
pub struct LinkChange {
    pub name: String,
    pub backend_change_us: Option<i64>,
    pub peak_memory_change_bytes: Option<i64>,
    /// The ThinLTO module that changed most in the direction of the link's change.
    pub module: Option<NamedChange>,
    pub function: Option<NamedChange>,
}

#[derive(Debug, Clone, Serialize)]
pub struct NamedChange {
    pub name: String,
    pub change_us: i64,
}

/// The change of one translation unit, link or custom step.
#[derive(Debug, Clone, Serialize)]
pub struct UnitChange {
    /// The unit's display name, or the path of the step's output.
    #[serde(rename = "unit")]
    pub name: String,
    pub verdict: Verdict,
    /// The geometric mean of the measured times. If there are paired runs, the other runs are excluded.
    pub baseline_us: u64,
    pub current_us: u64,
    /// `current_us / slowdown_factor - baseline_us`, or 0 if `verdict` is [`Verdict::NoChange`].
    pub change_us: i64,
    /// The factor by which the machine was slower for this unit on the current side.
    #[serde(rename = "machine_shift")]
    pub slowdown_factor: f64,
    /// Student's 95% confidence interval of `change_us`. `None` without repeated runs.
    pub interval_us: Option<(i64, i64)>,
    pub instantiation_change: Option<i64>,
    pub architectures: Vec<ArchChange>,
    /// The highest-ranked causes in this unit.
    pub causes: Vec<Cause>,
    /// The output's path in each side's build directory, by which a repeat selects the unit or step.
    #[serde(skip)]
    pub keys: Sides<String>,
    #[serde(skip)]
    pub confidence: Confidence,
}

/// The evidence for the verdict on one unit or step.
#[derive(Debug, Clone, Copy, Default)]
pub struct Confidence {
    /// Whether another run could change the verdict, or would reduce a large error in the size of the change.
    pub needs_repeat: bool,
    pub has_identical_inputs: bool,
    /// The measured change, including a change that is within noise.
    pub measured_us: f64,
    pub standard_error_us: f64,
    /// The change that the traces prove, minus `moved_us`.
    pub new_work_us: f64,
    /// The cost of the instantiations and headers that moved here from other units. Negative if they moved away.
    pub moved_us: f64,
}

impl UnitChange {
    /// Creates an inconclusive entry that has only the measured `times_us`.
    pub(super) fn new(name: String, keys: Sides<String>, times_us: Sides<u64>) -> Self {
        Self {
            name,
            verdict: Verdict::Inconclusive,
            baseline_us: times_us.baseline,
            current_us: times_us.current,
            change_us: 0,
            slowdown_factor: 1.0,
            interval_us: None,
            instantiation_change: None,
            architectures: Vec::new(),
            causes: Vec::new(),
            keys,
            confidence: Confidence::default(),
        }
    }

    pub fn is_changed(&self) -> bool {
        matches!(self.verdict, Verdict::Slower | Verdict::Faster)
    }

    /// Whether a difference was measured that more runs can confirm or exclude.
    pub fn is_inconclusive(&self) -> bool {
        self.verdict == Verdict::Inconclusive && self.confidence.measured_us != 0.0
    }
}

/// A unit that only one side has.
#[derive(Debug, Clone, Serialize)]
pub struct UnmatchedUnit {
    #[serde(rename = "unit")]
    pub name: String,
    pub compile_us: u64,
}

impl UnmatchedUnit {
    pub fn sum_compile_us(units: &[Self]) -> u64 {
        units.iter().map(|unit| unit.compile_us).sum()
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct ArchChange {
    pub arch: String,
    pub change_us: i64,
}

/// Sums `changes` by architecture name, and returns the nonzero sums, largest magnitude first.
pub(super) fn sum_by_architecture<'a>(changes: impl Iterator<Item = (&'a str, i64)>) -> Vec<ArchChange> {
    let mut sums = BTreeMap::<&str, i64>::new();
    changes.for_each(|(arch, change_us)| *sums.entry(arch).or_default() += change_us);
    let nonzero_sums = sums.into_iter().filter(|&(_, change_us)| change_us != 0);
    let mut changes: Vec<_> =
        nonzero_sums.map(|(arch, change_us)| ArchChange { arch: arch.into(), change_us }).collect();
    changes.sort_by_key(|change| std::cmp::Reverse(change.change_us.abs()));
    changes
}

#[derive(Debug, Clone, Serialize)]
pub struct Cause {
    pub kind: CauseKind,
    pub name: String,
    pub presence: Presence,
    pub change_us: i64,
    /// For a family, its instantiation counts in the passes where it changed.
    pub counts: Option<Sides<u64>>,
    /// For a family, the first of `callers`, unless that caller is a unit. For a header, the header that includes it.
    #[serde(rename = "by")]
    pub parent: Option<String>,
    /// For a family, the project code that uses it, as `why` names that code, each with its part of `change_us`.
    pub callers: Vec<Contribution>,
    /// The name of another cause whose `change_us` already includes the `change_us` of this cause.
    pub included_in: Option<String>,
    /// For a family, the largest changes of the library families that it instantiates. `change_us` includes them.
    #[serde(rename = "through")]
    pub library_contributions: Vec<Contribution>,
    /// The part of `change_us` that is in library families, including the families that are too small to be listed.
    pub library_us: i64,
    pub architectures: Vec<String>,
    #[serde(rename = "units")]
    pub unit_count: u32,
}

impl Cause {
    /// Whether this is a family whose instantiation count differs between the sides.
    pub(super) fn has_count_change(&self) -> bool {
        self.counts.is_some_and(|counts| counts.baseline != counts.current)
    }
}

/// A named part of the change of a [`Cause`].
#[derive(Debug, Clone, Serialize)]
pub struct Contribution {
    pub name: String,
    pub change_us: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CauseKind {
    Template,
    Header,
    /// Optimization and code generation. The cause is named after a function if one function dominates the change.
    BackEnd,
    /// Any other compiler phase. The cause is named after the phase's trace event.
    Phase,
    /// A compiler pass that only one side has. The cause is named after the pass's architecture.
    Pass,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Presence {
    Added,
    Removed,
    Changed,
}

impl Presence {
    pub(super) fn from_counts(counts: Sides<u64>) -> Self {
        match counts {
            Sides { baseline: 0, .. } => Self::Added,
            Sides { current: 0, .. } => Self::Removed,
            _ => Self::Changed,
        }
    }
}
