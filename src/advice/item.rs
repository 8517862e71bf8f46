//! One item of advice, which is also its JSON schema.

use super::fix::Fix;
use super::saving::Saving;
use super::verification::VerificationResult;
use crate::document::snippet::Snippet;
use crate::document::{RichText, format_duration};
use serde::Serialize;

/// Keeps one kind of advice from dominating the list.
pub(super) const MAX_ITEMS_PER_KIND: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum AdviceKind {
    RecursiveTemplate,
    LambdaPerCallSite,
    ExternTemplate,
    UnityBuild,
    PrecompiledHeader,
    RemoveInclude,
    HostKernelBody,
    DuplicateCompile,
    BuildSetting,
    SplitUnit,
    BackendFunction,
    ParallelArchitectures,
    FewerArchitectures,
}

/// One recommended change. The savings of different items can overlap, and must not be summed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Advice {
    pub kind: AdviceKind,
    /// The full name of the family, header, unit or function.
    pub subject: String,
    /// One imperative line.
    pub title: RichText,
    /// Compile time, which is CPU time for units that recorded it; 0 for a change that only shortens the wall time.
    pub saving_us: u64,
    /// `None` if the build's wall time is unknown.
    pub wall_saving_us: Option<u64>,
    /// Always false: every saving is an estimate.
    pub(super) upper_bound: bool,
    /// `file:line` in the project's own code, or only the file. `None` if the traces do not identify a file.
    pub location: Option<String>,
    pub evidence: Vec<RichText>,
    pub change: RichText,
    pub snippet: Option<Snippet>,
    /// The result of `--verify`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "verified")]
    pub verification: Option<VerificationResult>,
    /// The edits that make the change. `None` if a person must write them.
    #[serde(skip)]
    pub fix: Option<Fix>,
}

impl Advice {
    pub(super) fn new(
        kind: AdviceKind,
        subject: &str,
        title: String,
        saving: Saving,
        evidence: Vec<String>,
        change: &str,
    ) -> Self {
        Self {
            kind,
            subject: subject.to_owned(),
            title: title.into(),
            saving_us: saving.compile_us,
            wall_saving_us: saving.wall_us,
            upper_bound: false,
            location: None,
            evidence: evidence.into_iter().map(RichText::from).collect(),
            change: change.into(),
            snippet: None,
            verification: None,
            fix: None,
        }
    }

    /// Returns the saving by which items are sorted: compile time, or wall time if only that changes.
    pub(super) fn get_main_saving_us(&self) -> u64 {
        self.saving_us.max(self.wall_saving_us.unwrap_or(0))
    }

    /// Returns text such as `about 6.10 s of compile time, 3.05 s of wall time`.
    pub fn describe_saving(&self) -> String {
        let savings = [(Some(self.saving_us), "compile"), (self.wall_saving_us, "wall")];
        let phrases = savings.into_iter().filter_map(|(saving_us, metric)| {
            saving_us
                .filter(|&saving_us| saving_us > 0)
                .map(|saving_us| format!("{} of {metric} time", format_duration(saving_us)))
        });
        format!("about {}", phrases.collect::<Vec<_>>().join(", "))
    }

    /// Whether `advise --verify` measures the item, which it does if the change needs no source edit.
    pub fn is_verifiable(&self) -> bool {
        self.kind == AdviceKind::FewerArchitectures || self.fix.as_ref().is_some_and(|fix| !fix.kind.edits_sources())
    }
}
