//! Estimates the processor speed of each nightly run from the parse times of its headers.

use super::metrics::Metric;
use super::model::Scope;
use super::nightly_run::NightlyRun;
use super::store::StoredMetrics;
use crate::compare::statistics::compute_median_toward_zero;
use foldhash::HashMap;

/// With fewer headers, an edit to one header cannot be distinguished from a change in processor speed.
const MIN_CALIBRATION_HEADERS: usize = 8;

/// Returns a factor for each of `runs`, where 1.0 is the typical speed in the run's chain and 2.0 is half that speed.
///
/// Most headers do not change between runs, so the factor is the median, over `header_metrics`, of a header's time
/// per inclusion divided by its median in the chain. Unlike a product of run-to-run ratios, this accumulates no error.
pub(super) fn estimate_slowdown_factors(
    runs: &[NightlyRun],
    chains: &[Vec<usize>],
    header_metrics: &HashMap<u32, Vec<Metric>>,
) -> Vec<f64> {
    let mut factors = vec![1.0; runs.len()];
    // Schema 1 selected and summed its headers differently.
    let has_same_metric = |&left: &usize, &right: &usize| runs[left].is_wall_time == runs[right].is_wall_time;
    for run_indexes in chains.iter().flat_map(|chain| chain.chunk_by(has_same_metric)) {
        let mut ratios_by_run = vec![Vec::new(); run_indexes.len()];
        for metrics in header_metrics.values() {
            let compute_inclusion_us = |&run_index: &usize| {
                let metric = metrics[run_index];
                (metric.time_us > 0 && metric.count > 0).then(|| metric.time_us as f64 / metric.count as f64)
            };
            let mut times_us: Vec<_> = run_indexes.iter().filter_map(compute_inclusion_us).collect();
            let Some(median_us) = compute_median_toward_zero(&mut times_us) else { continue };
            for (ratios, run_index) in ratios_by_run.iter_mut().zip(run_indexes) {
                ratios.extend(compute_inclusion_us(run_index).map(|time_us| time_us / median_us));
            }
        }
        for (&run_index, ratios) in run_indexes.iter().zip(&mut ratios_by_run) {
            if ratios.len() >= MIN_CALIBRATION_HEADERS {
                factors[run_index] = compute_median_toward_zero(ratios).unwrap_or(1.0);
            }
        }
    }
    factors
}

/// Returns the slowdown of the run with `current` relative to its `baseline`, as the comparison of the two measured it:
/// the factor that makes the units of both runs differ by exactly the recorded changes. Returns `None` if the
/// comparison found no changed unit.
pub(super) fn derive_relative_slowdown(baseline: &StoredMetrics, current: &StoredMetrics) -> Option<f64> {
    let unit_changes = current.changes.iter().filter(|change| change.scope == Scope::Unit);
    let change_us = unit_changes.map(|change| change.change_us as f64).reduce(|sum, change_us| sum + change_us)?;
    let baseline_units: HashMap<u32, Metric> = baseline.units.iter().copied().collect();
    let (mut expected_us, mut measured_us) = (change_us, 0.0);
    for (name_id, metric) in &current.units {
        if let Some(baseline_metric) = baseline_units.get(name_id) {
            expected_us += baseline_metric.time_us as f64;
            measured_us += metric.time_us as f64;
        }
    }
    (expected_us > 0.0 && measured_us > 0.0).then(|| measured_us / expected_us)
}
