//! One fix during the search, with its results so far.

use super::outcome::FixReport;
use crate::advice::Fix;
use crate::document::RichText;

pub(super) struct Attempt {
    /// The latest revision.
    pub fix: Fix,
    pub report: FixReport,
    pub revision_count: usize,
    pub was_built: bool,
}

impl Attempt {
    pub fn new(fix: Fix) -> Self {
        Self { report: FixReport::from_fix(&fix), fix, revision_count: 0, was_built: false }
    }

    pub fn is_pending(&self) -> bool {
        !self.report.is_accepted && self.report.reason.is_none()
    }

    pub fn reject(&mut self, reason: impl Into<RichText>) {
        (self.report.is_accepted, self.report.reason) = (false, Some(reason.into()));
    }

    /// Continues with `fix`, which avoids the failures `reasons`.
    pub fn revise(&mut self, fix: Fix, reasons: impl Iterator<Item = RichText>) {
        let revisions = std::mem::take(&mut self.report.revisions).into_iter().chain(reasons).collect();
        self.report = FixReport { revisions, ..FixReport::from_fix(&fix) };
        self.fix = fix;
        self.revision_count += 1;
    }
}

/// Iterates over the indexes of the accepted fixes that are alternatives to `attempts[index]`.
pub(super) fn list_replaced_indexes(attempts: &[Attempt], index: usize) -> impl Iterator<Item = usize> {
    let groups = &attempts[index].fix.conflict_groups;
    (0..attempts.len()).filter(move |&other| {
        attempts[other].report.is_accepted
            && attempts[other].fix.conflict_groups.iter().any(|group| groups.contains(group))
    })
}
