//! Wall times: of a clean build, and of the rebuild after an edit of one file.

use super::build_unit::BuildUnit;
use super::measured_build::MeasuredBuild;
use super::objection::{Objection, Rejected};
use super::saving::Saving;
use super::scope::Scope;
use super::verifier::Verifier;
use super::workspace::Workspace;
use crate::advice::Metric;
use crate::build::Rebuild;
use crate::compare::Sides;
use crate::fix::FileChange;
use anyhow::{Result, ensure};
use std::path::Path;
use std::time::Duration;

const NOISE_FRACTION: f64 = 0.1;
/// A simulated build may exceed the baseline by this factor plus `TOLERANCE_US`, the noise of its step times.
const TOLERANCE_FACTOR: f64 = 1.03;
const TOLERANCE_US: f64 = 20_000.0;
/// A shorter build is measured `SHORT_ROUND_COUNT` times.
const SHORT_BUILD_TIME: Duration = Duration::from_secs(5);
const SHORT_ROUND_COUNT: usize = 3;
const MAX_SAMPLED_SOURCES: usize = 15;

impl Verifier {
    /// Whether a clean build of `trial` takes longer than the baseline at the user's `-j`. Both are simulated from
    /// their steps' times, because a measured wall time depends on the machine's load.
    pub fn is_wall_time_raised(&self, trial: &MeasuredBuild) -> bool {
        let [before_us, after_us] = [&self.baseline.build, trial].map(|build| build.simulate_clean_us(self.job_count));
        after_us as f64 > before_us as f64 * TOLERANCE_FACTOR + TOLERANCE_US
    }

    /// Returns the median time to compile and link after an edit of one source file in `scope`, for each of `builds`.
    pub fn simulate_median_rebuild_us(&self, builds: Sides<&MeasuredBuild>, scope: &Scope) -> Option<Sides<u64>> {
        let units = self.list_editable_units(scope);
        let sample = units.iter().step_by(units.len().div_ceil(MAX_SAMPLED_SOURCES).max(1));
        let edits: Vec<_> = sample.map(|unit| self.index.find_dependents([unit.source_path.clone()])).collect();
        let simulate_median = |build: &MeasuredBuild| {
            let simulate_edit = |edit: &super::dependents::FileSet| {
                let units = build.units.iter().filter(|unit| edit.matches_any(&unit.input_names));
                build.simulate_rebuild_us(units.map(|unit| &*unit.unit.key), self.job_count)
            };
            let mut times_us: Vec<u64> = edits.iter().map(simulate_edit).collect();
            times_us.sort_unstable();
            times_us[times_us.len() / 2]
        };
        (!edits.is_empty()).then(|| builds.map(simulate_median))
    }

    /// Returns the baseline's units in `scope` that are not generated, or all such units if `scope` has none. They are
    /// sorted by CPU time.
    fn list_editable_units(&self, scope: &Scope) -> Vec<&BuildUnit> {
        let build = &self.baseline.build;
        let is_editable = |unit: &&BuildUnit| unit.source_path.starts_with(&self.workspace.settings.source_dir);
        let mut units: Vec<_> = build.units.iter().filter(is_editable).collect();
        if units.iter().any(|unit| scope.contains(unit)) {
            units.retain(|unit| scope.contains(unit));
        }
        units.sort_by_key(|unit| unit.unit.compute_duration_us());
        units
    }

    /// Builds both sides alternately, and compares their lowest wall times: of a clean build, or for
    /// [`Metric::Rebuild`] of the build after a real edit of a source file in `scope`.
    pub fn measure_wall_saving(
        &mut self,
        builds: Sides<&MeasuredBuild>,
        metric: Metric,
        scope: &Scope,
    ) -> Result<Saving> {
        log_info!("  Measuring the wall time without and with the change");
        let units = self.list_editable_units(scope);
        let edited_path = match units.get(units.len() / 2).filter(|_| metric == Metric::Rebuild) {
            Some(unit) => Some(unit.source_path.strip_prefix(&self.workspace.settings.source_dir)?.to_owned()),
            None if metric == Metric::Rebuild => {
                let reason = "its rebuild time cannot be measured, because the target has only generated sources";
                return Err(Rejected(vec![Objection::from_reason(None, reason.to_owned())]).into());
            }
            None => None,
        };
        let round_count = if self.budget.build_time < SHORT_BUILD_TIME { SHORT_ROUND_COUNT } else { 1 };
        let mut workspaces = self.open_both_workspaces()?;
        let mut lowest_us = [u64::MAX; 2];
        for round in 0..round_count {
            for ((workspace, build), lowest_us) in workspaces.iter_mut().zip(builds.into_array()).zip(&mut lowest_us) {
                let wall_us = match (&edited_path, build.clean_wall_us.filter(|_| round_count == 1)) {
                    (Some(path), _) => measure_rebuild_us(workspace, &build.changes, path, round)?,
                    (_, Some(wall_us)) => wall_us,
                    (_, None) => measure_build_us(workspace, &build.changes, Rebuild::All)?,
                };
                *lowest_us = wall_us.min(*lowest_us);
            }
        }
        Ok(Saving { before_us: lowest_us[0], after_us: lowest_us[1], noise_fraction: NOISE_FRACTION })
    }
}

fn measure_build_us(workspace: &mut Workspace, changes: &[FileChange], rebuild: Rebuild) -> Result<u64> {
    workspace.prepare_build(changes)?;
    let outcome = workspace.run_build(&workspace.create_request(rebuild))?;
    let output = outcome.diagnostics.values().next().map_or("", |output| output.trim());
    ensure!(!outcome.profile.provenance.build_failed, "a build that succeeded before failed in a repeat:\n{output}");
    Ok(outcome.profile.timeline.as_ref().map_or(0, |timeline| timeline.compute_wall_us()))
}

/// Appends a variable to `path`, a different one in each `round`, because an unchanged object would hit every cache.
fn measure_rebuild_us(workspace: &mut Workspace, changes: &[FileChange], path: &Path, round: usize) -> Result<u64> {
    if round == 0 {
        measure_build_us(workspace, changes, Rebuild::OutOfDate)?;
    }
    workspace.set_changes(changes)?;
    let content = fs_err::read(workspace.settings.source_dir.join(path))?;
    let name = format!("ck_build_analysis_edit_{}", jiff::Timestamp::now().as_microsecond());
    let after = [&content, format!("\nextern int {name};\nint {name} = 1;\n").as_bytes()].concat();
    let mut changes = changes.to_vec();
    let earlier = changes.extract_if(.., |change| change.path == path).next();
    let before = earlier.map_or(Some(content), |change| change.before);
    changes.push(FileChange { path: path.to_owned(), before, after: Some(after) });
    measure_build_us(workspace, &changes, Rebuild::OutOfDate)
}
