//! Why a batch of fixes failed a check.

use crate::advice::Rejection;
use crate::document::{quote_code, replace_backticks};
use anyhow::Result;

const MAX_ERROR_CHARACTERS: usize = 300;

#[derive(Debug, Clone)]
pub(super) struct Objection {
    /// The index in the batch of the fix that caused it, if exactly one can have.
    pub owner: Option<usize>,
    /// `None` if no revision can help.
    pub rejection: Option<Rejection>,
    pub reason: String,
}

/// The error of a check that a batch failed. Any other error ends the run.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.first().map_or("", |objection| &objection.reason))]
pub(super) struct Rejected(pub Vec<Objection>);

impl Objection {
    pub fn from_reason(owner: Option<usize>, reason: impl Into<String>) -> Self {
        Self { owner, rejection: None, reason: reason.into() }
    }

    pub fn from_rejection(owner: Option<usize>, rejection: Rejection) -> Self {
        let reason = match &rejection {
            Rejection::CompileError { source, stderr, .. } => {
                format!("{} does not compile: {}", quote_code(source), find_first_error(stderr))
            }
            Rejection::LinkError { stderr } => format!("the build fails: {}", find_first_error(stderr)),
            Rejection::Different { source, reason, .. } => format!("{} changes: {reason}", quote_code(source)),
            Rejection::Slower => "it saves no time beyond the noise".into(),
            Rejection::WallTimeRose => "it raises the wall time".into(),
        };
        Self { owner, rejection: Some(rejection), reason }
    }
}

/// Fails with [`Rejected`] unless `objections` is empty.
pub(super) fn ensure_no_objections(objections: impl IntoIterator<Item = Objection>) -> Result<()> {
    let objections = Vec::from_iter(objections);
    if objections.is_empty() { Ok(()) } else { Err(Rejected(objections).into()) }
}

/// Returns the line of a tool's `output` that most likely names the cause of its failure.
pub(super) fn find_first_error(output: &str) -> String {
    let markers = ["error:", "undefined reference", "multiple definition", "CMake Error", "***Failed", "FAILED"];
    let lines = || output.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("FAILED: "));
    let line = lines().find(|line| markers.iter().any(|marker| line.contains(marker))).or_else(|| lines().next_back());
    replace_backticks(line.unwrap_or("no output")).chars().take(MAX_ERROR_CHARACTERS).collect()
}
