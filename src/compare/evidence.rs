//! Finds the rows of one compiler pass whose count or time changed, and rates the evidence for each change.

use super::keys::Key;
use super::model::{CauseKind, Presence};
use super::rows::{Conditions, Row, Rows, TIME_SLICE_US};
use super::sides::{Sides, get_opposite_side, get_slower_side};
use crate::warning::Side;
use ck_build_profile::profile::Cost;

/// If the granularity is unknown, a trace that has spans shorter than this is assumed to contain every span.
const EXACT_SPAN_US: f64 = 5.0;
const CLANG_DEFAULT_GRANULARITY_US: f64 = 500.0;
/// Some phases take under 1 µs, which even granularity 1 drops. No instantiation or header is that short.
const PHASE_CUTOFF_US: f64 = 4.0;
/// A row's count varies by up to this many spans with the machine's speed, if their duration is near the granularity.
const COUNT_TOLERANCE: u64 = 8;
/// A row's time varies by less than this ratio against the other rows of its pass.
const MAX_ROW_NOISE_RATIO: f64 = 1.3;
/// A time change below this fraction of the row's time is negligible.
const MIN_ROW_CHANGE: f64 = 0.08;
/// A time change below this fraction of the pass's time is negligible.
const MIN_PASS_CHANGE: f64 = 0.005;
/// An outlier is confirmed if it occurs in every run of the slower side, and that side has this many runs.
pub(super) const CONFIRMING_RUN_COUNT: usize = 3;
/// The relative error of a time that is estimated from a count. It applies where added work replaces removed work.
pub(super) const WORK_COST_ERROR: f64 = 0.3;

/// A change in one row of one pass, for `causes` to explain.
#[derive(Debug, Clone, Copy)]
pub(super) struct Finding {
    pub kind: CauseKind,
    /// `None` for the back end.
    pub key: Option<Key>,
    pub presence: Presence,
    /// The change in self time, as CPU time at the baseline machine's speed.
    pub change_us: f64,
}

/// The strength of the evidence for a change in a row's time.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Strength {
    Negligible,
    /// The row can explain a unit's change that other evidence has established.
    Plausible,
    /// Neither waiting for a core nor machine speed explains the change, but too few runs or units show it.
    Outlier,
    Confirmed,
}

pub(super) struct RowChange {
    /// `finding.change_us` is the measured change.
    pub finding: Finding,
    pub strength: Strength,
    pub count_change: i64,
    /// The cost of `count_change`, at most the measured change. 0 if noise can explain `count_change`.
    pub work_us: f64,
}

impl RowChange {
    /// Returns the part of the change that noise cannot produce.
    pub fn compute_confirmed_change_us(&self) -> f64 {
        if self.strength == Strength::Confirmed { self.finding.change_us } else { self.work_us }
    }

    /// Returns [`Self::compute_confirmed_change_us`], or 0 for a phase, because a header that contains the phase is a
    /// better cause.
    pub fn compute_attributed_us(&self) -> f64 {
        if self.finding.kind == CauseKind::Phase { 0.0 } else { self.compute_confirmed_change_us() }
    }
}

/// Returns the duration below which spans are missing from the pass's traces, or `None` if counts are exact.
pub(super) fn find_cutoff_us(granularity_us: Option<u32>, shortest_span_us: Sides<f64>) -> Option<f64> {
    match granularity_us {
        Some(granularity_us) => (granularity_us > 1).then_some(f64::from(granularity_us)),
        None => Some(shortest_span_us.baseline.max(shortest_span_us.current).min(CLANG_DEFAULT_GRANULARITY_US))
            .filter(|&cutoff_us| cutoff_us >= EXACT_SPAN_US),
    }
}

pub(super) fn find_row_changes(rows: &Rows, cutoff_us: Option<f64>) -> Vec<RowChange> {
    let baseline_pass = rows.conditions.baseline[0];
    let min_change_us = MIN_PASS_CHANGE * baseline_pass.to_cpu_us(baseline_pass.wall_us);
    let assess_row = |row: &Row| {
        let times_us = rows.compute_cpu_us(row);
        let change_us = times_us.current - times_us.baseline;
        let is_plausible =
            change_us.abs() >= min_change_us.max(MIN_ROW_CHANGE * times_us.baseline.min(times_us.current));
        let strength = if is_plausible { assess_time_change(rows, row, times_us) } else { Strength::Negligible };
        let work_us =
            if is_count_change_significant(row, cutoff_us) { estimate_count_change_us(row, times_us) } else { 0.0 };
        let max_counts = row.find_count_ranges().map(|(_, max)| max);
        let presence = row.key.map_or(Presence::Changed, |_| Presence::from_counts(max_counts));
        let finding = Finding { kind: row.kind, key: row.key, presence, change_us };
        (is_plausible || work_us != 0.0).then(|| RowChange {
            finding,
            strength,
            count_change: row.compute_count_change(),
            work_us,
        })
    };
    rows.rows.iter().filter_map(assess_row).collect()
}

/// Rates the change in `times_us`. `row` is an outlier if it exceeds the noise ratio in every run of the slower side,
/// even after all of that run's waiting time is subtracted from it.
fn assess_time_change(rows: &Rows, row: &Row, times_us: Sides<f64>) -> Strength {
    let slower_side = get_slower_side(times_us.current - times_us.baseline);
    let find_min_us = |side: Side, waiting_weight: f64| {
        let correct_time = |(cost, run): (&Cost, &Conditions)| {
            Some((cost.self_us as f64 - waiting_weight * run.compute_wait_us()) / run.slowdown_factor?)
        };
        row.costs[side].iter().zip(&rows.conditions[side]).filter_map(correct_time).min_by(f64::total_cmp)
    };
    let is_outlier = find_min_us(slower_side, 1.0)
        .zip(find_min_us(get_opposite_side(slower_side), 0.0))
        .is_some_and(|(slower_us, faster_us)| slower_us > MAX_ROW_NOISE_RATIO * faster_us + 2.0 * TIME_SLICE_US);
    match (is_outlier, row.costs[slower_side].len() >= CONFIRMING_RUN_COUNT) {
        (false, _) => Strength::Plausible,
        (true, false) => Strength::Outlier,
        (true, true) => Strength::Confirmed,
    }
}

/// Whether the count change of `row` exceeds noise. A span whose duration is near `cutoff_us` is recorded only if the
/// machine is slow or the compiler waited for a core.
fn is_count_change_significant(row: &Row, cutoff_us: Option<f64>) -> bool {
    let count_change = row.compute_count_change();
    if count_change == 0 || row.kind == CauseKind::BackEnd {
        return false;
    }
    let Some(cutoff_us) = cutoff_us.or((row.kind == CauseKind::Phase).then_some(PHASE_CUTOFF_US)) else { return true };
    let Sides { baseline, current } = row.costs.as_ref().map(|costs| costs[0]);
    let (smaller, larger) = if count_change > 0 { (baseline, current) } else { (current, baseline) };
    // Waiting for a core can inflate the mean of one side, so the lower mean is used.
    let means_us = [smaller, larger].map(|cost| cost.total_us as f64 / cost.count as f64);
    let mean_span_us = means_us.into_iter().fold(f64::INFINITY, f64::min);
    let is_beyond_tolerance = count_change.unsigned_abs() > COUNT_TOLERANCE.max(smaller.count / 4);
    // A single wait can lengthen one short header, but cannot also lengthen the headers that it includes.
    let nested_us = larger.total_us.saturating_sub(larger.self_us) as f64;
    let is_long_header = row.kind == CauseKind::Header && nested_us > 2.0 * (TIME_SLICE_US + cutoff_us);
    mean_span_us >= 2.0 * cutoff_us && (is_beyond_tolerance || is_long_header)
}

/// Returns the count change of `row` times the lower of the sides' costs per span, limited to the change in `times_us`.
fn estimate_count_change_us(row: &Row, times_us: Sides<f64>) -> f64 {
    let span_costs_us = times_us
        .zip(row.find_count_ranges())
        .map(|(us, (count, _))| if count > 0 { us / count as f64 } else { f64::INFINITY });
    let estimated_us = row.compute_count_change() as f64 * span_costs_us.baseline.min(span_costs_us.current);
    (times_us.current - times_us.baseline).clamp(estimated_us.min(0.0), estimated_us.max(0.0))
}

/// Sums the `changes` of one pass. A header's time includes the templates and phases inside it, so if the header sum
/// and the front-end sum have the same sign, only the larger of the two is counted.
pub(super) fn sum_changes_us(changes: impl Iterator<Item = (CauseKind, f64)>) -> f64 {
    let (mut headers_us, mut front_end_us, mut other_us) = (0.0f64, 0.0f64, 0.0);
    for (kind, change_us) in changes {
        match kind {
            CauseKind::Header => headers_us += change_us,
            CauseKind::Template | CauseKind::Phase => front_end_us += change_us,
            _ => other_us += change_us,
        }
    }
    headers_us.max(front_end_us).max(0.0) + headers_us.min(front_end_us).min(0.0) + other_us
}

/// Selects the findings of one pass. `mean_change_us` is the unit's change per pass, and `unexplained_us` the change
/// that has no certain cause.
pub(super) fn select_findings(changes: &[RowChange], mean_change_us: f64, unexplained_us: f64) -> Vec<Finding> {
    let needs_explanation = unexplained_us / mean_change_us > 0.4;
    let select_finding = |change: &RowChange| {
        let is_explanation = needs_explanation && change.finding.change_us / unexplained_us >= 0.25;
        // A family with more instances often has more expensive instances too, so its whole measured change is used.
        let is_supported = change.strength == Strength::Plausible && (is_explanation || change.work_us != 0.0);
        if change.strength >= Strength::Outlier || is_supported {
            Some(change.finding)
        } else {
            (change.work_us != 0.0).then_some(Finding { change_us: change.work_us, ..change.finding })
        }
    };
    let mut findings: Vec<Finding> = changes.iter().filter_map(select_finding).collect();
    // Phases overlap headers and templates, which are the more useful causes.
    let sum_us = |is_phase: bool| -> f64 {
        let front_end = findings.iter().filter(|finding| finding.kind != CauseKind::BackEnd);
        front_end
            .filter(|finding| (finding.kind == CauseKind::Phase) == is_phase)
            .map(|finding| finding.change_us)
            .sum()
    };
    if sum_us(false) / sum_us(true) >= 0.5 {
        findings.retain(|finding| finding.kind != CauseKind::Phase);
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Assesses a family in a 1 s pass. `costs` holds the count and the self time of each side, in each of `run_count`
    /// runs. `cpu_scale` is the fraction of the pass in which the compiler had a core.
    fn assess_family(
        costs: [(u64, u64); 2],
        run_count: usize,
        cpu_scale: f64,
        cutoff_us: Option<f64>,
    ) -> Option<RowChange> {
        let costs =
            Sides::from(costs).map(|(count, self_us)| vec![Cost { count, self_us, total_us: self_us }; run_count]);
        let conditions =
            Sides::from_fn(|_| vec![Conditions { slowdown_factor: Some(1.0), cpu_scale, wall_us: 1e6 }; run_count]);
        let rows = Rows { rows: vec![Row { kind: CauseKind::Template, key: None, costs }], conditions };
        find_row_changes(&rows, cutoff_us).pop()
    }

    #[test]
    fn added_instantiations_cost_the_lower_time_per_instantiation() {
        let compute_work_us = |costs| assess_family(costs, 1, 1.0, None).unwrap().work_us;
        assert_eq!(compute_work_us([(10, 10_000), (20, 40_000)]), 10_000.0);
        assert_eq!(compute_work_us([(10, 10_000), (20, 12_000)]), 2000.0);
    }

    #[test]
    fn counts_of_spans_near_a_coarse_granularity_are_noise() {
        let has_work = |costs| assess_family(costs, 1, 1.0, Some(500.0)).is_some_and(|change| change.work_us != 0.0);
        assert!(!has_work([(10, 6000), (40, 24_000)]));
        assert!(!has_work([(10, 20_000), (15, 30_000)]));
        assert!(has_work([(10, 20_000), (40, 80_000)]));
    }

    #[test]
    fn an_outlier_is_confirmed_by_three_runs_unless_waiting_explains_it() {
        let assess_strength = |current_us, run_count, cpu_scale| {
            assess_family([(10, 100_000), (10, current_us)], run_count, cpu_scale, None).map(|change| change.strength)
        };
        assert_eq!(assess_strength(105_000, 3, 1.0), None);
        assert_eq!(assess_strength(125_000, 3, 1.0), Some(Strength::Plausible));
        assert_eq!(assess_strength(200_000, 2, 1.0), Some(Strength::Outlier));
        assert_eq!(assess_strength(200_000, 3, 1.0), Some(Strength::Confirmed));
        assert_eq!(assess_strength(200_000, 3, 0.8), Some(Strength::Plausible));
    }

    #[test]
    fn overlapping_header_and_template_changes_count_once() {
        let sum_with_template = |template_us| {
            sum_changes_us(
                [(CauseKind::Header, 50.0), (CauseKind::Template, template_us), (CauseKind::BackEnd, 1.0)].into_iter(),
            )
        };
        assert_eq!([30.0, 70.0, -30.0].map(sum_with_template), [51.0, 71.0, 21.0]);
    }
}
