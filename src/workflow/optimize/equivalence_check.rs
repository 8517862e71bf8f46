//! Compares the code of two builds at the same paths. Summaries are compiled only for objects that differ.

use super::build_unit::BuildUnit;
use super::objection::Objection;
use super::scope::{Scope, find_owner};
use super::verifier::{Trial, Verifier, ensure_disk_space};
use super::workspace::Workspace;
use crate::advice::Rejection;
use crate::compare::Sides;
use crate::equivalence::{self, EditedFile, Snapshot, SummaryOptions, Verdict, compare_snapshots};
use crate::fix::FileChange;
use anyhow::Result;

impl Verifier {
    /// Compares `trial` with the baseline.
    pub fn check_equivalence(&mut self, trial: &mut Trial) -> Result<Verdict> {
        if let Some(earlier) = &self.summarized_snapshot {
            trial.snapshot.reuse_summaries(earlier);
        }
        let snapshots = Sides { baseline: &mut self.baseline.snapshot, current: &mut trial.snapshot };
        let verdict = compare_sides(&mut self.workspace, snapshots, &trial.build.changes, self.job_count)?;
        self.summarized_snapshot = Some(trial.snapshot.clone());
        Ok(verdict)
    }
}

/// The baseline side is the unedited files, and the current side has `changes`.
pub(super) fn compare_sides(
    workspace: &mut Workspace,
    Sides { baseline, current }: Sides<&mut Snapshot>,
    changes: &[FileChange],
    job_count: u32,
) -> Result<Verdict> {
    if !baseline.is_identical(current) {
        log_info!("  Comparing the unoptimized code");
        let describe_edit = |change: &FileChange| {
            let original = change.before.clone().filter(|_| change.after.is_some())?;
            Some(EditedFile { path: workspace.settings.source_dir.join(&change.path), original })
        };
        let edited_files: Vec<_> = changes.iter().filter_map(describe_edit).collect();
        let mut summarize_side = |snapshot: &mut Snapshot, other: &Snapshot, changes, edited_files| {
            workspace.set_changes(changes)?;
            let options = SummaryOptions { job_count: job_count as usize, edited_files };
            workspace.run_with_runner(|runner| snapshot.summarize(runner, other, &options))
        };
        summarize_side(current, baseline, changes, &edited_files)?;
        summarize_side(baseline, current, &[], &[])?;
    }
    let verdict = compare_snapshots(baseline, current);
    verdict.differences.iter().try_for_each(|difference| ensure_disk_space(&difference.reason))?;
    Ok(verdict)
}

/// Returns an objection for each source that differs in `verdict`. `units` are those of its baseline side.
pub(super) fn list_differences(verdict: &Verdict, units: &[BuildUnit], scopes: &[Scope]) -> Vec<Objection> {
    let create_objection = |difference: &equivalence::Difference| {
        let unit = units.iter().find(|unit| unit.compile.object == difference.object);
        let source = unit.map_or(&*difference.source, BuildUnit::get_source).to_owned();
        let rejection =
            Rejection::Different { source, symbol: difference.symbol.clone(), reason: difference.reason.clone() };
        Objection::from_rejection(unit.and_then(|unit| find_owner(scopes, unit)), rejection)
    };
    verdict.differences.iter().map(create_objection).collect()
}
