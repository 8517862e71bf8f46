//! A change that `optimize` can apply, verify and measure, and the reasons for which it can reject one.

use crate::config::Project;
use crate::document::RichText;
use crate::fix::{FileEdit, FixKind};
use ck_build_profile::profile::Profile;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Fix {
    pub kind: FixKind,
    /// One imperative line.
    pub title: RichText,
    /// The estimated saving in `metric`.
    pub estimated_saving_us: u64,
    pub metric: Metric,
    /// Always relative to the unedited files, also in a revision.
    pub edits: Vec<FileEdit>,
    /// The keys of the profile's units that the fix compiles differently or replaces. Empty if it changes only links.
    pub unit_keys: Vec<String>,
    /// The build targets whose commands the fix changes. Empty for an edit of sources only.
    pub targets: Vec<String>,
    /// Fixes that share a group are alternatives, and at most one is accepted. To offer two alternatives together,
    /// add a third fix with the edits of both.
    pub conflict_groups: Vec<String>,
    /// `None` if every rejection is final.
    pub reviser: Option<Arc<dyn Reviser>>,
}

/// The time that a fix must shorten to be accepted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    /// The CPU time of a clean build.
    #[default]
    Cpu,
    /// The wall time of a clean build.
    Wall,
    /// The wall time of the build after an edit of one source file.
    Rebuild,
    /// The CPU time that the commits of the last 90 days would have recompiled.
    WeightedRebuild,
}

/// Paths are relative to the project root for the project's own files, as in `Unit::source`.
#[derive(Debug, Clone, PartialEq)]
pub enum Rejection {
    /// `source` is the compiled file, which for a unity batch is generated and for a precompiled header is CMake's
    /// stub. It can belong to a unit that is not in the profile. `stderr` has no colors, and its paths start with the
    /// profile's source and build roots.
    CompileError { source: String, target: Option<String>, stderr: String },
    /// A link, a custom step or the configure step failed.
    LinkError { stderr: String },
    /// The code of the original source file `source` changed. `symbol` is the first that differs.
    Different { source: String, symbol: String, reason: String },
    /// The saving in the fix's metric is negative or within the noise.
    Slower,
    /// The fix saves CPU time, but the build takes longer at the user's `-j`.
    WallTimeRose,
}

/// The inputs of a revision. The files below `project.root` and the profile's source root are unedited.
pub struct RevisionContext<'a> {
    /// The profile that the fix was generated from, in CPU time.
    pub profile: &'a Profile,
    pub project: &'a Project,
}

/// The state from which a detector writes a fix again after a rejection.
pub trait Reviser: std::fmt::Debug + Send + Sync {
    /// Returns a fix that avoids all of `rejections`, which `fix` caused, or `None` to give up. Each revision costs a
    /// compile, so it should converge in very few rounds.
    fn revise_fix(&self, fix: &Fix, rejections: &[Rejection], context: &RevisionContext) -> Option<Fix>;
}

impl Fix {
    /// Creates a fix that is judged by CPU time. Set the other fields with the struct update syntax.
    pub fn new(kind: FixKind, title: impl Into<RichText>, estimated_saving_us: u64, edits: Vec<FileEdit>) -> Self {
        Self {
            kind,
            title: title.into(),
            estimated_saving_us,
            metric: Metric::Cpu,
            edits,
            unit_keys: Vec::new(),
            targets: Vec::new(),
            conflict_groups: Vec::new(),
            reviser: None,
        }
    }

    /// Returns the next fix to try after `rejections`, or `None` if there is none with other edits.
    pub fn revise(&self, rejections: &[Rejection], context: &RevisionContext) -> Option<Self> {
        let mut revision = self.reviser.as_ref()?.revise_fix(self, rejections, context)?;
        if self.metric == Metric::WeightedRebuild {
            (revision.metric, revision.estimated_saving_us) = (self.metric, self.estimated_saving_us);
        }
        (revision.edits != self.edits && !revision.edits.is_empty()).then_some(revision)
    }
}

impl PartialEq for Fix {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.edits) == (other.kind, &other.edits)
    }
}
