//! Tries batches of fixes on top of those accepted so far. A rejected fix is revised, and a batch whose failure
//! identifies no fix is bisected.

use super::attempt::{Attempt, list_replaced_indexes};
use super::batch::Batch;
use super::objection::{Objection, Rejected};
use super::ranking::{OUT_OF_TIME_REASON, select_batch};
use super::scope::Scope;
use super::verifier::{Trial, Verifier};
use crate::advice::{Fix, RevisionContext};
use crate::compare::Sides;
use crate::document::{format_duration, format_quantity};
use crate::fix::EditConflict;
use anyhow::Result;
use std::collections::BTreeSet;

const MAX_REVISION_COUNT: usize = 8;

pub(super) struct Search<'a> {
    pub attempts: Vec<Attempt>,
    /// The build with all accepted fixes.
    pub accepted: Trial,
    context: RevisionContext<'a>,
}

/// Which checks a fix must pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// All of them.
    Patch,
    /// It must build and be equivalent, whatever it saves.
    Measurement,
}

impl<'a> Search<'a> {
    pub fn new(fixes: Vec<Fix>, baseline: &Trial, context: RevisionContext<'a>) -> Self {
        Self { attempts: fixes.into_iter().map(Attempt::new).collect(), accepted: baseline.clone(), context }
    }

    /// Tries fixes until none is pending. After an error, `self` holds the fixes that were verified before it.
    pub fn try_all_fixes(&mut self, verifier: &mut Verifier) -> Result<()> {
        loop {
            let indexes = select_batch(&mut self.attempts, verifier, &self.accepted.build);
            if indexes.is_empty() {
                return Ok(());
            }
            self.try_batch(verifier, indexes, Goal::Patch)?;
        }
    }

    /// Accepts or rejects each of the attempts `indexes`.
    pub fn try_batch(&mut self, verifier: &mut Verifier, mut indexes: Vec<usize>, goal: Goal) -> Result<()> {
        while !indexes.is_empty() {
            let has_accepted_fix = self.attempts.iter().any(|attempt| attempt.report.is_accepted);
            if has_accepted_fix && verifier.budget.get_remaining_time().is_zero() {
                indexes.iter().for_each(|&index| self.attempts[index].reject(OUT_OF_TIME_REASON));
                return Ok(());
            }
            let objections = match self.check_batch(verifier, &indexes, goal) {
                Ok(trial) => {
                    self.accept_batch(&indexes, trial);
                    return Ok(());
                }
                Err(error) if error.is::<EditConflict>() => vec![Objection::from_reason(None, error.to_string())],
                Err(error) => error.downcast::<Rejected>()?.0,
            };
            if indexes.len() > 1 && objections.iter().all(|objection| objection.owner.is_none()) {
                log_info!("  Splitting the batch, because {}", objections[0].reason);
                let second_half = indexes.split_off(indexes.len() / 2);
                return [indexes, second_half].into_iter().try_for_each(|half| self.try_batch(verifier, half, goal));
            }
            verifier.workspace.set_changes(&[])?;
            for (position, &index) in indexes.iter().enumerate() {
                let is_owned = |objection: &&Objection| indexes.len() == 1 || objection.owner == Some(position);
                self.revise_or_reject(index, &objections.iter().filter(is_owned).collect::<Vec<_>>());
            }
            indexes.retain(|&index| self.attempts[index].is_pending());
        }
        Ok(())
    }

    fn check_batch(&mut self, verifier: &mut Verifier, indexes: &[usize], goal: Goal) -> Result<Trial> {
        let attempts = &self.attempts;
        match indexes {
            &[index] => log_info!("Trying {}: {}", attempts[index].fix.kind, attempts[index].fix.title),
            _ => log_info!("Trying {} fixes together", indexes.len()),
        }
        let replaced: BTreeSet<usize> =
            indexes.iter().flat_map(|&index| list_replaced_indexes(attempts, index)).collect();
        let is_applied = |index: &usize| {
            indexes.contains(index) || (attempts[*index].report.is_accepted && !replaced.contains(index))
        };
        let changes = verifier
            .workspace
            .compose_fixes((0..attempts.len()).filter(is_applied).map(|index| &attempts[index].fix))?;
        let create_scope = |&index: &usize| {
            let fixes: Vec<_> =
                list_replaced_indexes(attempts, index).chain([index]).map(|index| &attempts[index].fix).collect();
            Scope::from_fixes(&fixes, &verifier.workspace.settings.source_dir, &verifier.index)
        };
        let (kind, scopes) = (attempts[indexes[0]].fix.kind, indexes.iter().map(create_scope).collect());
        let reports = indexes.iter().map(|&index| attempts[index].report.clone()).collect();
        let mut batch = Batch { kind, changes, scopes, reports };
        let result = verifier.check_batch(&mut batch, &self.accepted, goal == Goal::Patch).and_then(|trial| {
            if goal == Goal::Patch {
                verifier.check_outside_target(
                    &mut batch,
                    Sides { baseline: &self.accepted.build, current: &trial.build },
                )?;
            }
            Ok(trial)
        });
        for (&index, report) in indexes.iter().zip(batch.reports) {
            (self.attempts[index].report, self.attempts[index].was_built) = (report, true);
        }
        result
    }

    fn accept_batch(&mut self, indexes: &[usize], trial: Trial) {
        for &index in indexes {
            // The fix was measured against the alternatives that it replaces, so it also saves what they did.
            for replaced_index in list_replaced_indexes(&self.attempts, index).collect::<Vec<_>>() {
                let [attempt, replaced] =
                    self.attempts.get_disjoint_mut([index, replaced_index]).expect("distinct indexes");
                let report = &mut attempt.report;
                report.saving_us = Some(report.saving_us.unwrap_or(0) + replaced.report.saving_us.unwrap_or(0));
                report.rebuild_before_us = replaced.report.rebuild_before_us;
                replaced.reject(format!("an alternative saves more: {}", report.title));
            }
            let report = &mut self.attempts[index].report;
            report.is_accepted = true;
            let saving_us = report.saving_us.unwrap_or(0).max(0).cast_unsigned();
            log_info!("  Verified, saves {}: {}", format_duration(saving_us), report.title);
        }
        self.accepted = trial;
    }

    fn revise_or_reject(&mut self, index: usize, objections: &[&Objection]) {
        let Some(first_objection) = objections.first() else { return };
        let replaced = list_replaced_indexes(&self.attempts, index)
            .map(|index| self.attempts[index].report.clone())
            .collect::<Vec<_>>();
        let attempt = &mut self.attempts[index];
        let rejections: Option<Vec<_>> = objections.iter().map(|objection| objection.rejection.clone()).collect();
        let rejections = rejections.filter(|_| attempt.revision_count < MAX_REVISION_COUNT);
        if let Some(fix) = rejections.and_then(|rejections| attempt.fix.revise(&rejections, &self.context)) {
            log_info!("  Revising after {}: {}", format_quantity(objections.len(), "failure"), first_objection.reason);
            return attempt.revise(fix, objections.iter().map(|objection| (&objection.reason).into()));
        }
        let replaced_us: i64 = replaced.iter().filter_map(|report| report.saving_us).sum();
        attempt.report.saving_us = attempt.report.saving_us.map(|saving_us| saving_us + replaced_us);
        let reason =
            match replaced.first().filter(|_| first_objection.rejection == Some(crate::advice::Rejection::Slower)) {
                Some(accepted) => format!("an alternative saves as much: {}", accepted.title),
                None => first_objection.reason.clone(),
            };
        log_info!("  Rejected {}: {reason}", attempt.fix.kind);
        attempt.reject(reason);
    }
}
