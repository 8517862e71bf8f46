//! Decides the verdict of a whole comparison, and selects its main cause.

use super::causes::merge_and_rank_causes;
use super::comparability::is_partial_side;
use super::evidence::CONFIRMING_RUN_COUNT;
use super::model::{Cause, Comparison, UnitChange, UnmatchedUnit, Verdict, sum_by_architecture};
use super::net_change::{UnmatchedTimes, combine_changes};
use super::options::Options;
use std::cmp::Reverse;

const MAX_CAUSES_PER_UNIT: usize = 5;

/// What the measurements of both sides can show, apart from a slowdown.
#[derive(Clone, Copy)]
pub(super) enum Coverage {
    Complete,
    /// The sides build the same target from different units. That can show a speedup, but not the absence of a change.
    TotalsOnly,
    Incomplete,
}

pub enum MainCause<'a> {
    Cause(&'a Cause),
    /// An added or removed unit.
    Unmatched(&'a UnmatchedUnit),
    /// A link, a custom step, or a unit whose traces name no cause.
    Unit(&'a UnitChange),
}

impl<'a> MainCause<'a> {
    pub fn get_name(&self) -> &'a str {
        match self {
            Self::Cause(cause) => &cause.name,
            Self::Unmatched(unit) => &unit.name,
            Self::Unit(change) => &change.name,
        }
    }
}

impl Comparison {
    /// Returns the largest contribution that has the sign of `change_us`.
    pub fn find_main_cause(&self) -> Option<MainCause<'_>> {
        let has_same_sign = |change_us: i64| change_us.signum() == self.change_us.signum();
        let unit = self.iter_changed_units().find(|unit| has_same_sign(unit.change_us));
        let cause = match self.causes.iter().find(|cause| has_same_sign(cause.change_us)) {
            Some(cause) => Some((cause.change_us.unsigned_abs(), MainCause::Cause(cause))),
            None => unit.map(|unit| (unit.change_us.unsigned_abs(), MainCause::Unit(unit))),
        };
        let unmatched = if self.change_us > 0 { &self.added_units } else { &self.removed_units };
        let unmatched = unmatched.first().map(|unit| (unit.compile_us, MainCause::Unmatched(unit)));
        let step = self.iter_changed_steps().find(|step| has_same_sign(step.change_us));
        let step = step.map(|step| (step.change_us.unsigned_abs(), MainCause::Unit(step)));
        [unmatched, step, cause].into_iter().flatten().max_by_key(|(size_us, _)| *size_us).map(|(_, cause)| cause)
    }

    /// Iterates over the units that are slower or faster beyond noise.
    pub fn iter_changed_units(&self) -> impl Iterator<Item = &UnitChange> {
        self.units.iter().filter(|unit| unit.is_changed())
    }

    pub fn iter_changed_steps(&self) -> impl Iterator<Item = &UnitChange> {
        self.steps.iter().filter(|step| step.is_changed())
    }

    pub(super) fn iter_inconclusive_changes(&self) -> impl Iterator<Item = &UnitChange> {
        self.iter_units_and_steps().filter(|change| change.is_inconclusive())
    }

    pub fn is_partial(&self) -> bool {
        self.warnings.iter().any(is_partial_side)
    }

    pub fn iter_units_and_steps(&self) -> impl Iterator<Item = &UnitChange> {
        self.units.iter().chain(&self.steps)
    }

    /// Sets `verdict` from `units` and `steps`. A partial side makes `coverage` incomplete.
    pub(super) fn decide_verdict(&mut self, coverage: Coverage, options: &Options) {
        let get_sort_key = |change: &UnitChange| {
            (
                !change.is_changed(),
                !change.is_inconclusive(),
                Reverse(change.change_us.abs()),
                Reverse(change.current_us),
            )
        };
        self.units.sort_by_key(get_sort_key);
        self.steps.sort_by_key(get_sort_key);
        self.causes = merge_and_rank_causes(self.iter_changed_units().flat_map(|unit| unit.causes.clone()));
        let inconclusive_causes = self.iter_inconclusive_changes().flat_map(|unit| &unit.causes);
        self.unconfirmed_causes =
            merge_and_rank_causes(inconclusive_causes.filter(|cause| cause.has_count_change()).cloned());
        self.units.iter_mut().for_each(|unit| unit.causes.truncate(MAX_CAUSES_PER_UNIT));
        let architectures = self.iter_changed_units().flat_map(|unit| &unit.architectures);
        self.architectures = sum_by_architecture(architectures.map(|change| (&*change.arch, change.change_us)));

        let unmatched = UnmatchedTimes {
            added_us: UnmatchedUnit::sum_compile_us(&self.added_units) as f64 / self.slowdown_factor.unwrap_or(1.0),
            removed_us: UnmatchedUnit::sum_compile_us(&self.removed_units) as f64,
            threshold_us: options.compute_threshold_us(self.baseline.compile_us as f64),
        };
        let changes: Vec<&UnitChange> = self.iter_units_and_steps().collect();
        let net = combine_changes(&changes, &unmatched, |baseline_us| options.compute_threshold_us(baseline_us));
        self.change_us = net.change_us.round() as i64;
        self.verdict = match (if self.is_partial() { Coverage::Incomplete } else { coverage }, net.verdict) {
            (Coverage::Complete, _) | (Coverage::TotalsOnly, Verdict::Faster) | (_, Verdict::Slower) => net.verdict,
            _ => Verdict::Inconclusive,
        };

        for change in self.units.iter_mut().chain(&mut self.steps) {
            change.confidence.needs_repeat = match net.verdict {
                Verdict::Slower | Verdict::Faster => change.confidence.needs_repeat && change.is_changed(),
                _ => change.confidence.needs_repeat || (net.needs_precision && change.is_in_net_change()),
            };
        }
        let can_decide = net.verdict == Verdict::Inconclusive
            && self.iter_units_and_steps().any(|change| change.confidence.needs_repeat);
        let run_count = self.baseline.run_count.min(self.current.run_count);
        self.repeats_needed = can_decide.then_some((run_count + 1).max(CONFIRMING_RUN_COUNT) as u32);
    }
}
