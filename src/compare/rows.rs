//! Aligns the families, headers, phases and back end of one compiler pass across all runs of both sides.

use super::keys::{Key, Keys};
use super::model::CauseKind;
use super::pairing::PassRuns;
use super::sides::Sides;
use super::statistics::{compute_mean, compute_median_toward_zero};
use crate::warning::Side;
use anyhow::Result;
use ck_build_profile::profile::{BackendPass, Cost, Family, Header, PhaseTime};
use ck_build_profile::trace::EventKind;
use foldhash::{HashMap, HashSet};

/// Times are whole microseconds, so a shorter row is too coarse for a ratio.
const MIN_REFERENCE_US: u64 = 15;
/// On a busy machine, a longer row is likely to include time that the compiler waited for a core.
const MAX_LOADED_REFERENCE_US: u64 = 1000;
/// A run whose `cpu_scale` is lower than this ran on a busy machine.
const LOADED_CPU_SCALE: f64 = 0.9;
/// The number of unchanged rows that a slowdown factor needs.
const MIN_REFERENCE_ROWS: usize = 8;
/// The approximate length of a scheduler time slice.
pub(super) const TIME_SLICE_US: f64 = 4000.0;

pub(super) struct Row {
    pub kind: CauseKind,
    /// `None` for the back end, which is one row.
    pub key: Option<Key>,
    /// One cost per run.
    pub costs: Sides<Vec<Cost>>,
}

/// The state of the machine during one run of the pass.
#[derive(Clone, Copy)]
pub(super) struct Conditions {
    /// The time that unchanged rows took, relative to the baseline's mean. `None` if too few rows are unchanged.
    pub slowdown_factor: Option<f64>,
    /// CPU time divided by wall time; 1 if CPU time was not recorded.
    pub cpu_scale: f64,
    pub wall_us: f64,
}

pub(super) struct Rows {
    pub rows: Vec<Row>,
    /// One entry per run.
    pub conditions: Sides<Vec<Conditions>>,
}

impl Conditions {
    pub fn compute_wait_us(&self) -> f64 {
        self.wall_us * (1.0 - self.cpu_scale)
    }

    /// Converts `traced_us` to CPU time at the baseline's speed. Up to [`TIME_SLICE_US`] is assumed to contain no
    /// waiting.
    pub fn to_cpu_us(self, traced_us: f64) -> f64 {
        (traced_us * self.cpu_scale).max(traced_us.min(TIME_SLICE_US)) / self.slowdown_factor.unwrap_or(1.0)
    }
}

impl Row {
    /// Returns the minimum and the maximum count among the runs of each side.
    pub fn find_count_ranges(&self) -> Sides<(u64, u64)> {
        let extend_range = |(min, max): (u64, u64), cost: &Cost| (min.min(cost.count), max.max(cost.count));
        self.costs.as_ref().map(|costs| costs.iter().fold((u64::MAX, 0), extend_range))
    }

    /// Returns the signed gap between the count ranges of the sides, or 0 if the ranges overlap.
    pub fn compute_count_change(&self) -> i64 {
        let Sides { baseline: (baseline_min, baseline_max), current: (current_min, current_max) } =
            self.find_count_ranges();
        current_min.saturating_sub(baseline_max) as i64 - baseline_min.saturating_sub(current_max) as i64
    }

    fn iter_costs(&self) -> impl Iterator<Item = &Cost> {
        self.costs.iter().flatten()
    }
}

impl Rows {
    pub fn from_passes(passes: Sides<&PassRuns>, keys: &Keys) -> Result<Self> {
        let mut rows: Vec<Row> = Vec::new();
        let mut indexes: HashMap<(CauseKind, Option<Key>), usize> = HashMap::default();
        let mut llvm_passes = HashSet::default();
        for (side, runs) in passes.iter_with_side() {
            for (run_index, (measured, pass)) in runs.iter().enumerate() {
                let mut add_cost = |kind, key, cost| {
                    let index = *indexes.entry((kind, key)).or_insert_with(|| {
                        rows.push(Row { kind, key, costs: passes.map(|runs| vec![Cost::default(); runs.len()]) });
                        rows.len() - 1
                    });
                    rows[index].costs[side][run_index] += cost;
                };
                let (profile, get_key) = (measured.profile, |name| keys.get_key(side, measured.run_index, name));
                for row in profile.load_rows::<Family>(pass)? {
                    add_cost(CauseKind::Template, Some(get_key(row.name)), row.cost);
                }
                for row in profile.load_rows::<Header>(pass)? {
                    add_cost(CauseKind::Header, Some(get_key(row.path)), row.cost);
                }
                for row in profile.load_rows::<PhaseTime>(pass)? {
                    add_cost(CauseKind::Phase, Some(get_key(row.name)), row.cost);
                }
                for row in profile.load_rows::<BackendPass>(pass)? {
                    llvm_passes.insert(get_key(row.name));
                    add_cost(CauseKind::BackEnd, None, row.cost);
                }
            }
        }
        let is_in_other_table = |key: Key| {
            let kind = EventKind::from_name(keys.get_name(key));
            llvm_passes.contains(&key) || kind.is_instantiation() || kind == EventKind::LlvmPassRun
        };
        rows.retain(|row| row.kind != CauseKind::Phase || !row.key.is_some_and(is_in_other_table));
        let conditions = measure_conditions(&rows, passes);
        Ok(Self { rows, conditions })
    }

    /// Returns the minimum self time of `row` among the runs of each side, because noise only adds time.
    pub fn compute_cpu_us(&self, row: &Row) -> Sides<f64> {
        row.costs.as_ref().zip(self.conditions.as_ref()).map(|(costs, conditions)| {
            let times = costs.iter().zip(conditions).map(|(cost, run)| run.to_cpu_us(cost.self_us as f64));
            times.fold(f64::INFINITY, f64::min)
        })
    }

    /// Returns the shortest mean span duration of any row, which approximates the trace granularity.
    pub fn find_shortest_span_us(&self) -> Sides<f64> {
        let compute_mean_span_us =
            |cost: &Cost| if cost.count > 0 { cost.total_us as f64 / cost.count as f64 } else { f64::INFINITY };
        self.rows.iter().fold(Sides::from([f64::INFINITY; 2]), |shortest, row| {
            shortest
                .zip(row.costs.as_ref())
                .map(|(shortest_us, costs)| compute_mean_span_us(&costs[0]).min(shortest_us))
        })
    }
}

/// Returns the conditions of each run of `passes`. A run's slowdown factor is the median time ratio of the families and
/// headers in `rows` whose counts are equal in all runs. One edited header among hundreds does not move that median.
fn measure_conditions(rows: &[Row], passes: Sides<&PassRuns>) -> Sides<Vec<Conditions>> {
    let mut conditions = passes.map(|runs| {
        let runs = runs.iter().map(|(measured, pass)| Conditions {
            slowdown_factor: None,
            cpu_scale: measured.unit.compute_cpu_scale(),
            wall_us: pass.metrics.compile_us as f64,
        });
        runs.collect::<Vec<_>>()
    });
    let is_loaded = conditions.iter().flatten().any(|run| run.cpu_scale < LOADED_CPU_SCALE);
    let reference_range = MIN_REFERENCE_US..if is_loaded { MAX_LOADED_REFERENCE_US } else { u64::MAX };
    let is_reference = |row: &&Row| {
        matches!(row.kind, CauseKind::Template | CauseKind::Header)
            && row.iter_costs().all(|cost| cost.count == row.costs.baseline[0].count)
            && row.iter_costs().map(|cost| cost.self_us).min().is_some_and(|us| reference_range.contains(&us))
    };
    let references: Vec<&Row> = rows.iter().filter(is_reference).collect();
    // Estimated header times are fractions of one measurement, so a change in the code moves all of them.
    let are_measured = passes.iter().flat_map(|runs| runs.iter()).all(|(_, pass)| !pass.metrics.has_estimated_headers);
    if are_measured && references.len() >= MIN_REFERENCE_ROWS {
        let compute_log_slowdown = |side: Side, run_index: usize| {
            let compute_log_ratio =
                |row: &&Row| (row.costs[side][run_index].self_us as f64 / row.costs.baseline[0].self_us as f64).ln();
            compute_median_toward_zero(&mut references.iter().map(compute_log_ratio).collect::<Vec<_>>()).unwrap_or(0.0)
        };
        let log_slowdowns: Sides<Vec<f64>> = Sides::from_fn(|side| {
            (0..passes[side].len()).map(|run_index| compute_log_slowdown(side, run_index)).collect()
        });
        let baseline_mean = compute_mean(&log_slowdowns.baseline);
        for (side, log_slowdowns) in log_slowdowns.iter_with_side() {
            for (run, log_slowdown) in conditions[side].iter_mut().zip(log_slowdowns) {
                run.slowdown_factor = Some((log_slowdown - baseline_mean).exp());
            }
        }
    }
    conditions
}
