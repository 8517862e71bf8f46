//! Chooses the next batch: the pending fixes with the best estimated saving per cost of checking them.

use super::attempt::{Attempt, list_replaced_indexes};
use super::batch::{UNCHECKED_REASON, list_sources};
use super::measured_build::MeasuredBuild;
use super::saving::PAIRED_NOISE_FRACTION;
use super::scope::Scope;
use super::verifier::Verifier;
use crate::advice::Metric;
use crate::fix::FixKind;
use std::collections::BTreeSet;
use std::time::Duration;

/// A fix must be estimated to save this fraction of the target's CPU time, or `ALWAYS_TRIED_US`.
const MIN_ESTIMATE_FRACTION: f64 = 0.005;
const ALWAYS_TRIED_US: f64 = 60e6;
/// An alternative is tried if this multiple of its estimate exceeds the measured saving that it would replace.
const ALTERNATIVE_FACTOR: f64 = 1.25;
pub(super) const OUT_OF_TIME_REASON: &str = "not tried within the time limit; raise `--time-limit`";

/// Fixes are tried stage by stage, because a fix can remove the saving of a later stage's fix but not of an earlier
/// one's: after a unity build, a header is parsed too seldom for its includes to matter.
fn get_stage(kind: FixKind) -> u8 {
    match kind {
        FixKind::HostKernelBody => 0,
        FixKind::DuplicateCompile => 1,
        FixKind::UnityBuild | FixKind::PrecompiledHeader => 2,
        FixKind::ExternTemplate => 3,
        FixKind::RemoveInclude => 4,
        FixKind::BuildSetting => 5,
    }
}

struct RankedFix {
    index: usize,
    unit_keys: Vec<String>,
    score: f64,
}

/// Returns the indexes in `attempts` of the next batch, and gives a reason to each fix that is not worth trying.
/// `reference` is the build with the accepted fixes.
pub(super) fn select_batch(attempts: &mut [Attempt], verifier: &Verifier, reference: &MeasuredBuild) -> Vec<usize> {
    while let Some(stage) = attempts.iter().filter(|item| item.is_pending()).map(|item| get_stage(item.fix.kind)).min()
    {
        let mut ranked_fixes = Vec::new();
        for index in 0..attempts.len() {
            if attempts[index].is_pending() && get_stage(attempts[index].fix.kind) == stage {
                ranked_fixes.extend(rank_fix(attempts, index, verifier, reference));
            }
        }
        ranked_fixes.sort_by(|left, right| right.score.total_cmp(&left.score));
        let (mut batch, mut unit_keys, mut groups) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let mut deferred_groups = BTreeSet::new();
        let has_accepted_fix = attempts.iter().any(|attempt| attempt.report.is_accepted);
        for ranked in ranked_fixes {
            let fix = &attempts[ranked.index].fix;
            let is_independent = ranked.unit_keys.iter().all(|key| !unit_keys.contains(key))
                && fix.conflict_groups.iter().all(|group| !groups.contains(group) && !deferred_groups.contains(group));
            if !batch.is_empty() && (fix.kind == FixKind::BuildSetting || !is_independent) {
                // A better alternative goes first, even if it must wait for a later batch.
                deferred_groups.extend(fix.conflict_groups.iter().cloned());
                continue;
            }
            let keys: Vec<String> = unit_keys.iter().chain(&ranked.unit_keys).cloned().collect();
            let check_time = predict_check_time(fix.kind, &keys, verifier, reference);
            let is_first_trial = batch.is_empty() && attempts.iter().all(|attempt| !attempt.was_built);
            let budget = &verifier.budget;
            let available_time = if has_accepted_fix { budget.get_search_time() } else { budget.get_remaining_time() };
            if is_first_trial || check_time <= available_time {
                batch.push(ranked.index);
                unit_keys.extend(ranked.unit_keys);
                groups.extend(fix.conflict_groups.iter().cloned());
            } else if batch.is_empty() {
                attempts[ranked.index].reject(OUT_OF_TIME_REASON);
            }
        }
        if !batch.is_empty() {
            return batch;
        }
    }
    Vec::new()
}

/// Returns `None`, and gives `attempts[index]` its reason, if the fix cannot be accepted.
fn rank_fix(
    attempts: &mut [Attempt],
    index: usize,
    verifier: &Verifier,
    reference: &MeasuredBuild,
) -> Option<RankedFix> {
    let replaced: Vec<&Attempt> = list_replaced_indexes(attempts, index).map(|index| &attempts[index]).collect();
    let fix = &attempts[index].fix;
    let fixes: Vec<_> = replaced.iter().map(|attempt| &attempt.fix).chain([fix]).collect();
    let scope = Scope::from_fixes(&fixes, &verifier.workspace.settings.source_dir, &verifier.index);
    let (unit_keys, baseline) = (scope.list_keys(&reference.units), &verifier.baseline.build);
    let cost_us = reference.sum_cpu_us(&unit_keys) as f64;
    // A saving per unit shrinks when an accepted fix has merged the units.
    let unit_ratio = unit_keys.len() as f64 / scope.list_keys(&baseline.units).len().max(1) as f64;
    let estimate_us = fix.estimated_saving_us as f64 * if replaced.is_empty() { unit_ratio.min(1.0) } else { 1.0 };
    let replaced_us: i64 = replaced.iter().filter_map(|attempt| attempt.report.saving_us).sum();
    let min_estimate_us = (baseline.compute_cpu_us() as f64 * MIN_ESTIMATE_FRACTION).min(ALWAYS_TRIED_US);
    let other_units: Vec<_> = reference.other_units.iter().filter(|unit| scope.has_edited_input(unit)).collect();
    let unit_time = verifier.budget.build_time / baseline.units.len().max(verifier.job_count as usize) as u32;
    let reason =
        if let Some(accepted) = replaced.first().filter(|_| estimate_us * ALTERNATIVE_FACTOR < replaced_us as f64) {
            format!("an alternative saves more: {}", accepted.report.title)
        } else if fix.metric == Metric::Cpu && estimate_us < min_estimate_us.max(cost_us * PAIRED_NOISE_FRACTION) {
            "its estimated saving is too small to measure".to_owned()
        } else if fix.kind == FixKind::RemoveInclude
            && unit_time * other_units.len() as u32 > verifier.budget.get_outside_time()
        {
            attempts[index].report.unchecked_units = list_sources(other_units.into_iter());
            UNCHECKED_REASON.to_owned()
        } else {
            // The fixed cost of a trial keeps a small fix from ranking above a large alternative.
            let score = estimate_us / (cost_us + baseline.compute_cpu_us() as f64);
            return Some(RankedFix { index, unit_keys, score });
        };
    attempts[index].reject(reason);
    None
}

/// Predicts the time to build the units `keys` with a fix of `kind`, and to compare their code.
fn predict_check_time(kind: FixKind, keys: &[String], verifier: &Verifier, reference: &MeasuredBuild) -> Duration {
    let build_time = verifier.predict_build_time(reference, keys);
    match kind {
        // Its objects are identical, so no summary is compiled.
        FixKind::HostKernelBody => build_time,
        _ if kind.edits_sources() => build_time * 2,
        _ => build_time * 2 + verifier.configure_time,
    }
}
