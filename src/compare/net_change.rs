//! Sums the changes of units and steps, which can offset each other.

use super::evidence::WORK_COST_ERROR;
use super::model::{UnitChange, Verdict};

/// The sum of changes in opposite directions must exceed this many of its standard errors.
const NET_CHANGE_Z: f64 = 4.0;

/// The total times of the units that only one side has.
pub(super) struct UnmatchedTimes {
    pub added_us: f64,
    pub removed_us: f64,
    /// The threshold of the whole build. Projects grow, so added units below it are not a regression.
    pub threshold_us: f64,
}

pub(super) struct NetChange {
    pub verdict: Verdict,
    /// 0 unless the verdict is slower or faster.
    pub change_us: f64,
    /// Whether changes in opposite directions leave a sum that noise may explain.
    pub needs_precision: bool,
}

impl UnitChange {
    /// Whether the unit or step changed, or exchanged work with other units.
    pub(super) fn is_in_net_change(&self) -> bool {
        self.is_changed() || self.confidence.moved_us != 0.0
    }

    /// Returns the measured change of a changed unit. For any other unit that value is mostly noise, so only
    /// `moved_us` is returned.
    fn get_net_contribution_us(&self) -> f64 {
        if self.is_changed() { self.confidence.measured_us } else { self.confidence.moved_us }
    }

    /// Whether the verdict is inconclusive, and moved work explains less than half of the measured change.
    fn has_unexplained_difference(&self) -> bool {
        self.is_inconclusive() && self.confidence.moved_us.abs() < self.confidence.measured_us.abs() / 2.0
    }
}

/// Returns the net verdict of `changes` and `unmatched`. `compute_threshold_us` maps a baseline time to its threshold.
pub(super) fn combine_changes(
    changes: &[&UnitChange],
    unmatched: &UnmatchedTimes,
    compute_threshold_us: impl Fn(f64) -> f64,
) -> NetChange {
    let included: Vec<&UnitChange> = changes.iter().copied().filter(|change| change.is_in_net_change()).collect();
    let iter_changed = || included.iter().filter(|change| change.is_changed());
    let sum_included = |get_value: fn(&UnitChange) -> f64| included.iter().map(|change| get_value(change)).sum::<f64>();
    let matched_us = sum_included(UnitChange::get_net_contribution_us);
    let moved_us = sum_included(|change| change.confidence.moved_us.abs()) / 2.0;

    // Units that replace others have no rows in common, so only a large difference counts.
    let difference_us = unmatched.added_us - unmatched.removed_us;
    let is_replacement = difference_us.abs() < WORK_COST_ERROR * unmatched.added_us.min(unmatched.removed_us);
    let offsets_matched = !is_replacement && difference_us * matched_us < 0.0;
    let is_counted = offsets_matched || (!is_replacement && difference_us.abs() >= unmatched.threshold_us);
    let unmatched_us = if is_counted { difference_us } else { 0.0 };
    let unmatched_error_us =
        if offsets_matched { WORK_COST_ERROR * unmatched_us.abs().min(matched_us.abs()) } else { 0.0 };

    let net_us = matched_us + unmatched_us;
    let direction = net_us.signum();
    let threshold_us = match offsets_matched && unmatched_us * direction > 0.0 {
        true => unmatched.threshold_us,
        false => compute_threshold_us(iter_changed().map(|change| change.baseline_us as f64).sum()),
    };
    let is_one_sided = !offsets_matched
        && moved_us < WORK_COST_ERROR * net_us.abs()
        && iter_changed().all(|change| change.confidence.measured_us * direction > 0.0);
    let min_work_us = iter_changed().map(|change| compute_threshold_us(change.baseline_us as f64)).reduce(f64::min);
    let is_new_work = has_new_work(&included, unmatched_us, direction, min_work_us.unwrap_or(threshold_us))
        && (!offsets_matched || net_us.abs() >= threshold_us);
    let variance: f64 = iter_changed().map(|change| change.confidence.standard_error_us.powi(2)).sum();
    let noise_us = NET_CHANGE_Z * variance.sqrt() + unmatched_error_us;
    let has_change = is_counted || iter_changed().next().is_some();
    let is_significant = has_change && (is_one_sided || is_new_work || net_us.abs() > noise_us.max(threshold_us));
    let is_negligible = net_us.abs() < threshold_us.max(unmatched_error_us).max(WORK_COST_ERROR * moved_us);

    let iter_inconclusive = || changes.iter().filter(|change| change.has_unexplained_difference());
    let inconclusive_us: f64 =
        iter_inconclusive().map(|change| change.confidence.measured_us - change.confidence.moved_us).sum();
    let is_unresolved = !is_negligible && (has_change || included.iter().any(|change| change.is_inconclusive()));
    let verdict = if is_significant && (net_us + inconclusive_us) * direction > 0.0 {
        if net_us > 0.0 { Verdict::Slower } else { Verdict::Faster }
    } else if is_unresolved
        || iter_inconclusive().next().is_some()
        || (is_replacement && difference_us >= unmatched.threshold_us)
    {
        Verdict::Inconclusive
    } else {
        Verdict::NoChange
    };
    let change_us = if matches!(verdict, Verdict::Slower | Verdict::Faster) { net_us } else { 0.0 };
    NetChange { verdict, change_us, needs_precision: is_unresolved && !is_significant }
}

/// Whether the counted work that did not move exceeds both `min_us` and its estimation error in `direction` (1 or -1).
fn has_new_work(changes: &[&UnitChange], unmatched_us: f64, direction: f64, min_us: f64) -> bool {
    let get_work_us =
        |change: &&UnitChange| match change.confidence.new_work_us == 0.0 && change.confidence.moved_us == 0.0 {
            // A time change without a count change is not new work, but it can offset new work.
            true => (change.confidence.measured_us * direction).min(0.0),
            false => change.confidence.new_work_us * direction,
        };
    let iter_amounts_us = || changes.iter().map(get_work_us).chain([unmatched_us * direction]);
    let opposing_us = -iter_amounts_us().filter(|&us| us < 0.0).sum::<f64>();
    iter_amounts_us().sum::<f64>() > min_us.max(WORK_COST_ERROR * opposing_us)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::model::Confidence;
    use crate::compare::sides::Sides;

    /// Creates the change of a 1 s unit with a standard error of 60 ms.
    fn create_change(verdict: Verdict, measured_ms: f64, new_work_ms: f64, moved_ms: f64) -> UnitChange {
        let confidence = Confidence {
            needs_repeat: verdict == Verdict::Inconclusive,
            measured_us: measured_ms * 1e3,
            standard_error_us: 60e3,
            new_work_us: new_work_ms * 1e3,
            moved_us: moved_ms * 1e3,
            ..Confidence::default()
        };
        UnitChange {
            verdict,
            confidence,
            ..UnitChange::new(String::new(), Sides::default(), Sides::from([1_000_000; 2]))
        }
    }

    fn decide_verdict(changes: &[UnitChange], added_us: f64) -> Verdict {
        let unmatched = UnmatchedTimes { added_us, removed_us: 0.0, threshold_us: 40e3 };
        combine_changes(&changes.iter().collect::<Vec<_>>(), &unmatched, |baseline_us| 0.02 * baseline_us).verdict
    }

    #[test]
    fn moved_work_is_no_change_but_hides_no_new_work() {
        let source = create_change(Verdict::Faster, -400.0, 0.0, -400.0);
        assert_eq!(
            decide_verdict(&[source.clone(), create_change(Verdict::Slower, 500.0, 0.0, 500.0)], 0.0),
            Verdict::NoChange
        );
        assert_eq!(
            decide_verdict(&[source, create_change(Verdict::Slower, 500.0, 100.0, 400.0)], 0.0),
            Verdict::Slower
        );
    }

    #[test]
    fn work_that_is_spread_over_unchanged_units_offsets_its_source() {
        let mut changes = vec![create_change(Verdict::NoChange, 10.0, 0.0, 10.0); 10];
        changes.push(create_change(Verdict::Faster, -100.0, 0.0, -100.0));
        assert_eq!(decide_verdict(&changes, 0.0), Verdict::NoChange);
    }

    #[test]
    fn noise_in_an_unchanged_unit_does_not_offset_a_change() {
        let changes =
            [create_change(Verdict::Slower, 100.0, 99.0, 1.0), create_change(Verdict::NoChange, -150.0, 0.0, -1.0)];
        assert_eq!(decide_verdict(&changes, 0.0), Verdict::Slower);
    }

    #[test]
    fn opposite_changes_in_time_need_a_sum_beyond_noise() {
        let decide_for_time = |slower_ms| {
            decide_verdict(
                &[
                    create_change(Verdict::Faster, -600.0, 0.0, 0.0),
                    create_change(Verdict::Slower, slower_ms, 0.0, 0.0),
                ],
                0.0,
            )
        };
        assert_eq!(
            [610.0, 800.0, 1500.0].map(decide_for_time),
            [Verdict::NoChange, Verdict::Inconclusive, Verdict::Slower]
        );
    }

    #[test]
    fn an_inconclusive_unit_can_offset_a_change() {
        let faster = create_change(Verdict::Faster, -100.0, -100.0, 0.0);
        let decide_for_time =
            |ms| decide_verdict(&[faster.clone(), create_change(Verdict::Inconclusive, ms, 0.0, 0.0)], 0.0);
        assert_eq!([50.0, 200.0].map(decide_for_time), [Verdict::Faster, Verdict::Inconclusive]);
    }

    #[test]
    fn splitting_a_unit_is_no_change() {
        let remainder = [create_change(Verdict::Faster, -500.0, -500.0, 0.0)];
        assert_eq!(
            [560.0, 900.0].map(|added_ms| decide_verdict(&remainder, added_ms * 1e3)),
            [Verdict::NoChange, Verdict::Slower]
        );
    }
}
