//! Runs the checks on one batch of fixes, the cheapest first. The fixes of a batch share no unit, so one build
//! measures each of them, and a failed unit identifies its fix.

use super::build_unit::BuildUnit;
use super::equivalence_check::list_differences;
use super::measured_build::MeasuredBuild;
use super::objection::{Objection, ensure_no_objections};
use super::outcome::FixReport;
use super::replay::CompileResult;
use super::saving::Saving;
use super::scope::{Scope, find_owner};
use super::verifier::{Trial, Verifier};
use super::weighted_rebuild::measure_weighted_saving;
use crate::advice::{Metric, Rejection};
use crate::compare::Sides;
use crate::equivalence::Equivalence;
use crate::fix::{FileChange, FixKind};
use anyhow::Result;

pub(super) const NO_EFFECT_REASON: &str = "it changes no step of the build";

pub(super) struct Batch {
    /// The kind of one of the fixes. All kinds of a batch need the same checks.
    pub kind: FixKind,
    /// The changes of the batch together with the accepted fixes that it keeps.
    pub changes: Vec<FileChange>,
    /// One element per fix, as in `reports`.
    pub scopes: Vec<Scope>,
    /// Receives the results of the checks.
    pub reports: Vec<FixReport>,
}

impl Verifier {
    /// Builds and measures `batch` on top of `reference`, and checks its equivalence. With `requires_saving`, a fix
    /// that saves no time is rejected. Fails with `Rejected`.
    pub fn check_batch(&mut self, batch: &mut Batch, reference: &Trial, requires_saving: bool) -> Result<Trial> {
        self.check_cheapest_units(batch)?;
        let mut trial = self.run_trial(&batch.changes, &batch.scopes, reference)?;
        let savings = self.measure_batch(batch, &reference.build, &mut trial.build)?;
        if requires_saving {
            let slow_indexes = (0..savings.len()).filter(|&index| !savings[index].is_faster());
            ensure_no_objections(slow_indexes.map(|index| Objection::from_rejection(Some(index), Rejection::Slower)))?;
            let is_raised = batch.reports[0].metric != Metric::Wall && self.is_wall_time_raised(&trial.build);
            ensure_no_objections(is_raised.then(|| Objection::from_rejection(None, Rejection::WallTimeRose)))?;
        }
        // The reference has passed the check, so equal objects need no other.
        let (equivalence, objections) = match trial.snapshot.is_identical(&reference.snapshot) {
            true => (Equivalence::Identical, Vec::new()),
            false => {
                let verdict = self.check_equivalence(&mut trial)?;
                (verdict.equivalence, list_differences(&verdict, &self.baseline.build.units, &batch.scopes))
            }
        };
        let is_single = batch.reports.len() == 1;
        for (index, report) in batch.reports.iter_mut().enumerate() {
            let is_blamed = is_single || objections.iter().any(|objection| objection.owner == Some(index));
            report.equivalence = (objections.is_empty() || is_blamed).then_some(equivalence);
        }
        ensure_no_objections(objections)?;
        Ok(trial)
    }

    /// Checks the units outside the target, and runs the tests. Fails with `Rejected`.
    pub fn check_outside_target(&mut self, batch: &mut Batch, builds: Sides<&MeasuredBuild>) -> Result<()> {
        let removes_include = batch.kind == FixKind::RemoveInclude;
        let mut unchecked_units = self.check_other_units(builds, &batch.scopes, removes_include)?;
        if batch.kind == FixKind::ExternTemplate {
            // Only a link could show that such a unit's program lacks the one definition.
            let reads_declaration = |unit: &&BuildUnit| batch.scopes.iter().any(|scope| scope.has_edited_input(unit));
            unchecked_units.extend(builds.current.other_units.iter().filter(reads_declaration).cloned());
        }
        let mut objections = Vec::new();
        for (index, report) in batch.reports.iter_mut().enumerate() {
            let is_affected = |unit: &&BuildUnit| {
                batch.scopes[index].contains(unit) || !batch.scopes.iter().any(|scope| scope.contains(unit))
            };
            report.unchecked_units = list_sources(unchecked_units.iter().filter(is_affected));
            if removes_include && !report.unchecked_units.is_empty() {
                objections.push(Objection::from_reason(Some(index), UNCHECKED_REASON));
            }
        }
        ensure_no_objections(objections)?;
        self.check_tests(&batch.changes)
    }

    /// Parses the cheapest unit of each source edit that has many, before the build compiles all of them.
    fn check_cheapest_units(&mut self, batch: &Batch) -> Result<()> {
        let find_cheapest_unit = |scope: &Scope| {
            let units: Vec<_> = self.baseline.build.units.iter().filter(|unit| scope.has_edited_input(unit)).collect();
            let cheapest = units.iter().min_by_key(|unit| unit.unit.compute_duration_us())?;
            (units.len() > 2 * self.job_count as usize).then(|| self.redirect_unit(cheapest, true))
        };
        let units: Vec<_> = batch.scopes.iter().filter_map(find_cheapest_unit).collect();
        if units.is_empty() || !batch.kind.edits_sources() {
            return Ok(());
        }
        let results = self.replay_compiles(&units, &batch.changes, None)?;
        ensure_no_objections(results.into_iter().zip(&units).filter_map(|(result, unit)| match result {
            CompileResult::Failed(stderr) => {
                Some(Objection::from_rejection(find_owner(&batch.scopes, unit), unit.create_compile_error(stderr)))
            }
            _ => None,
        }))
    }

    fn measure_batch(
        &mut self,
        batch: &mut Batch,
        reference: &MeasuredBuild,
        trial: &mut MeasuredBuild,
    ) -> Result<Vec<Saving>> {
        let mut keys = vec![Sides::<Vec<String>>::default(); batch.scopes.len()];
        let changed_units =
            Sides { baseline: reference.list_changed_units(trial), current: trial.list_changed_units(reference) };
        for (side, units) in changed_units.iter_with_side() {
            for unit in units {
                let owner = find_owner(&batch.scopes, unit);
                ensure_no_objections(
                    owner.is_none().then(|| Objection::from_reason(None, "two fixes change one unit")),
                )?;
                keys[owner.unwrap_or_default()][side].push(unit.unit.key.clone());
            }
        }
        let is_ineffective = |index: &usize| keys[*index].iter().all(Vec::is_empty) && trial.links == reference.links;
        let ineffective_indexes = (0..keys.len()).filter(is_ineffective);
        ensure_no_objections(ineffective_indexes.map(|index| Objection::from_reason(Some(index), NO_EFFECT_REASON)))?;
        let link_saving_us = reference.compute_link_cpu_us() as i64 - trial.compute_link_cpu_us() as i64;
        let mut savings = Vec::new();
        for ((report, scope), unit_keys) in batch.reports.iter_mut().zip(&batch.scopes).zip(&keys) {
            let saving = match report.metric {
                Metric::Cpu => {
                    let saving =
                        self.measure_cpu_saving(reference, trial, unit_keys.as_ref().map(Vec::as_slice), false)?;
                    // A link reads the objects of several fixes, so they share its change equally.
                    Saving {
                        after_us: saving.after_us.saturating_sub_signed(link_saving_us / keys.len() as i64),
                        ..saving
                    }
                }
                Metric::WeightedRebuild => {
                    let builds = Sides { baseline: reference, current: &*trial };
                    measure_weighted_saving(builds, &unit_keys.baseline, &self.workspace.settings.project.root)
                }
                metric => self.measure_wall_saving(Sides { baseline: reference, current: trial }, metric, scope)?,
            };
            let rebuild_us = match report.metric {
                Metric::Rebuild => Some(Sides { baseline: saving.before_us, current: saving.after_us }),
                _ => self.simulate_median_rebuild_us(Sides { baseline: reference, current: trial }, scope),
            };
            (report.rebuild_before_us, report.rebuild_after_us) =
                rebuild_us.map(|us| (us.baseline, us.current)).unzip();
            report.saving_us = Some(saving.get_saved_us());
            savings.push(saving);
        }
        Ok(savings)
    }
}

pub(super) const UNCHECKED_REASON: &str = "units outside the target include the edited file and were not checked; raise `--time-limit` or optimize a target that has them";

pub(super) fn list_sources<'u>(units: impl Iterator<Item = &'u BuildUnit>) -> Vec<String> {
    let sources: std::collections::BTreeSet<_> = units.map(BuildUnit::get_source).collect();
    sources.into_iter().map(str::to_owned).collect()
}
