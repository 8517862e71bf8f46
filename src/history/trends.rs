//! Builds time series from the stored runs, corrects them for processor speed, and lists their changes.

use super::calibration::{derive_relative_slowdown, estimate_slowdown_factors};
use super::change_points::detect_changes;
use super::lineage::{build_chains, find_baseline_index};
use super::metrics::{Metric, RecordedChange};
use super::model::{EnvironmentChange, Finding, FindingKind, Scope, Series, TargetTrends, Trends};
use super::nightly_run::{NightlyRun, StoredRun};
use super::store::{History, MetricTable, StoredMetrics};
use crate::compare::statistics::{compute_median_toward_zero, compute_z_threshold};
use crate::config::Threshold;
use crate::system::error::UsageError;
use crate::system::spelling::format_suggestions;
use anyhow::Result;
use foldhash::HashMap;
use globset::GlobMatcher;
use rayon::prelude::*;
use std::cmp::Reverse;

const SCHEMA_VERSION: u32 = 1;
/// A smaller change is not worth investigating, whatever its percentage.
const MIN_CHANGE_US: u64 = 3000;
/// A family's change must be at least its target's time divided by this number.
const MIN_FAMILY_CHANGE_DIVISOR: u64 = 1000;

pub struct TrendQuery {
    pub target: Option<String>,
    pub units: Option<GlobMatcher>,
    pub families: Option<GlobMatcher>,
    pub since: jiff::Timestamp,
    /// The limit applies separately to the units and the families of each target.
    pub max_series_count: usize,
    pub threshold: Threshold,
}

impl TrendQuery {
    /// A glob for only one of `units` and `families` excludes every series of the other scope.
    fn is_selected(&self, scope: Scope, name: &str) -> bool {
        let (glob, other_glob) =
            if scope == Scope::Unit { (&self.units, &self.families) } else { (&self.families, &self.units) };
        glob.as_ref().map_or(other_glob.is_none(), |glob| glob.is_match(name))
    }
}

pub fn compute_trends(history: &History, query: &TrendQuery) -> Result<Trends> {
    let mut targets = history.list_targets()?;
    if let Some(requested) = &query.target {
        if !targets.contains(requested) {
            let hint = format_suggestions(requested, targets.iter().map(String::as_str));
            return Err(UsageError(format!("the history has no target `{requested}`{hint}")).into());
        }
        targets = vec![requested.clone()];
    }
    let names = history.load_names()?;
    let analyze_target = |target: String| {
        let stored_runs = history.list_runs(&target, query.since)?;
        let metrics = stored_runs.iter().map(|stored| history.load_metrics(stored.id)).collect::<Result<Vec<_>>>()?;
        Ok(TrendAnalyzer::new(stored_runs, &metrics, query).into_trends(target, &names))
    };
    Ok(Trends {
        schema_version: SCHEMA_VERSION,
        targets: targets.into_iter().map(analyze_target).collect::<Result<_>>()?,
    })
}

/// Maps each name id in the table that `get_table` selects to one metric per run. A time of 0 marks a missing metric.
fn group_by_name(
    run_metrics: &[StoredMetrics],
    get_table: impl Fn(&StoredMetrics) -> &MetricTable,
) -> HashMap<u32, Vec<Metric>> {
    let mut metrics_by_name = HashMap::<u32, Vec<Metric>>::default();
    for (run_index, stored) in run_metrics.iter().enumerate() {
        for &(name_id, metric) in get_table(stored) {
            metrics_by_name.entry(name_id).or_insert_with(|| vec![Metric::default(); run_metrics.len()])[run_index] =
                metric;
        }
    }
    metrics_by_name
}

/// The runs of one target. `run_metrics`, `baseline_indexes` and `slowdown_factors` are parallel to `runs`.
struct TrendAnalyzer<'a> {
    runs: Vec<NightlyRun>,
    run_metrics: &'a [StoredMetrics],
    baseline_indexes: Vec<Option<usize>>,
    slowdown_factors: Vec<f64>,
    query: &'a TrendQuery,
    /// Sequences of run indexes, in which each run's baseline is the previous element.
    chains: Vec<Vec<usize>>,
    /// Maps a scope and a name to its recorded changes, each with its run index.
    recorded_changes: HashMap<(Scope, &'a str), Vec<(usize, &'a RecordedChange)>>,
}

impl<'a> TrendAnalyzer<'a> {
    fn new(stored_runs: Vec<StoredRun>, run_metrics: &'a [StoredMetrics], query: &'a TrendQuery) -> Self {
        let baseline_indexes: Vec<_> =
            (0..stored_runs.len()).map(|index| find_baseline_index(&stored_runs, index)).collect();
        let runs: Vec<_> = stored_runs.into_iter().map(|stored| stored.run).collect();
        let chains = build_chains(&runs, &baseline_indexes);
        let mut recorded_changes = HashMap::<_, Vec<_>>::default();
        for (run_index, stored) in run_metrics.iter().enumerate() {
            for change in &stored.changes {
                recorded_changes.entry((change.scope, &*change.name)).or_default().push((run_index, change));
            }
        }
        let header_metrics = group_by_name(run_metrics, |stored| &stored.headers);
        let mut slowdown_factors = estimate_slowdown_factors(&runs, &chains, &header_metrics);
        // A comparison has more evidence than the headers, and a series must show the step that its finding states.
        for (run_index, baseline_index) in baseline_indexes.iter().enumerate() {
            if let Some(baseline_index) = baseline_index.filter(|&index| !runs[index].is_wall_time)
                && let Some(slowdown) = derive_relative_slowdown(&run_metrics[baseline_index], &run_metrics[run_index])
            {
                slowdown_factors[run_index] = slowdown_factors[baseline_index] * slowdown;
            }
        }
        Self { runs, run_metrics, baseline_indexes, slowdown_factors, query, chains, recorded_changes }
    }

    fn into_trends(self, target: String, names: &HashMap<u32, String>) -> TargetTrends {
        let sum_units = |stored: &StoredMetrics| Metric {
            time_us: stored.units.iter().map(|(_, metric)| metric.time_us).sum(),
            count: stored.units.iter().map(|(_, metric)| metric.count).sum(),
        };
        let total_metrics: Vec<_> = self.run_metrics.iter().map(sum_units).collect();
        let total = self.build_series(Scope::Target, &target, &total_metrics);
        let mut findings = self.list_findings(Scope::Target, &total, &total_metrics, 1, 0);
        let (unit_metrics, family_metrics) = rayon::join(
            || group_by_name(self.run_metrics, |stored| &stored.units),
            || group_by_name(self.run_metrics, |stored| &stored.families),
        );
        let min_family_change_us = total.find_latest_us() / MIN_FAMILY_CHANGE_DIVISOR;
        let (units, unit_findings) = self.analyze_scope(Scope::Unit, &unit_metrics, names, 0);
        let (families, family_findings) =
            self.analyze_scope(Scope::Family, &family_metrics, names, min_family_change_us);
        findings.extend(unit_findings.into_iter().chain(family_findings));
        findings.sort_by_key(|finding| (finding.scope, Reverse(finding.change_us.abs())));
        let environment_changes = self.list_environment_changes();
        TargetTrends { target, runs: self.runs, total, units, families, findings, environment_changes }
    }

    /// Returns the top series that the query selects in `metrics_by_name`, and the findings of all selected series.
    fn analyze_scope(
        &self,
        scope: Scope,
        metrics_by_name: &HashMap<u32, Vec<Metric>>,
        names: &HashMap<u32, String>,
        min_change_us: u64,
    ) -> (Vec<Series>, Vec<Finding>) {
        let named_metrics = metrics_by_name.iter().filter_map(|(id, metrics)| Some((&**names.get(id)?, metrics)));
        let selected: Vec<_> = named_metrics.filter(|(name, _)| self.query.is_selected(scope, name)).collect();
        let analyze_series = |&(name, metrics): &(&'_ str, &Vec<Metric>)| {
            let series = self.build_series(scope, name, metrics);
            (self.list_findings(scope, &series, metrics, metrics_by_name.len(), min_change_us), series.find_latest_us())
        };
        let mut results: Vec<_> = selected.par_iter().map(analyze_series).zip(&selected).collect();
        results.sort_by_cached_key(|((findings, latest_us), (name, _))| {
            let max_change_us = findings.iter().map(|finding| finding.change_us.abs()).max();
            (Reverse((max_change_us, *latest_us)), *name)
        });
        let top_results = results.iter().take(self.query.max_series_count);
        let top_series = top_results.map(|(_, (name, metrics))| self.build_series(scope, name, metrics)).collect();
        (top_series, results.into_iter().flat_map(|((findings, _), _)| findings).collect())
    }

    fn list_environment_changes(&self) -> Vec<EnvironmentChange> {
        let successful_indexes: Vec<_> =
            (0..self.runs.len()).filter(|&index| self.runs[index].failure.is_none()).collect();
        // A run that returns to an earlier environment has a baseline there, so its changes are attributed to commits.
        let pairs =
            successful_indexes.array_windows().filter(|&&[_, run_index]| self.baseline_indexes[run_index].is_none());
        let describe_change = |&[previous_index, run_index]: &[usize; 2]| {
            let description = self.runs[previous_index].environment.describe_change(&self.runs[run_index].environment);
            (!description.is_empty()).then(|| EnvironmentChange { run_index, description: description.into() })
        };
        pairs.filter_map(describe_change).collect()
    }

    fn get_recorded_changes<'s>(&'s self, scope: Scope, name: &'s str) -> &'s [(usize, &'s RecordedChange)] {
        self.recorded_changes.get(&(scope, name)).map_or(&[], Vec::as_slice)
    }

    /// Returns the position in `run_indexes` of the first run in CPU time that follows a run in wall time.
    fn find_metric_change(&self, run_indexes: &[usize]) -> Option<usize> {
        run_indexes.iter().position(|&index| !self.runs[index].is_wall_time).filter(|&position| position > 0)
    }

    fn build_series(&self, scope: Scope, name: &str, metrics: &[Metric]) -> Series {
        let mut times_us: Vec<f64> =
            metrics.iter().zip(&self.slowdown_factors).map(|(metric, factor)| metric.time_us as f64 / factor).collect();
        // Wall times are scaled so that the last one equals the first CPU time minus any change recorded in that run.
        for chain in self.chains.iter().filter(|chain| self.runs[chain[0]].is_wall_time) {
            let run_indexes: Vec<_> = chain.iter().copied().filter(|&index| metrics[index].time_us > 0).collect();
            let Some(position) = self.find_metric_change(&run_indexes) else { continue };
            let recorded =
                self.get_recorded_changes(scope, name).iter().find(|(index, _)| *index == run_indexes[position]);
            let change_us = recorded.map_or(0.0, |(_, change)| change.change_us as f64);
            let factor = (times_us[run_indexes[position]] - change_us) / times_us[run_indexes[position - 1]];
            if factor > 0.0 {
                run_indexes[..position].iter().for_each(|&index| times_us[index] *= factor);
            }
        }
        Series {
            name: name.to_owned(),
            times_us: times_us
                .iter()
                .map(|&time_us| (time_us > 0.0).then(|| time_us.round().max(1.0) as u64))
                .collect(),
            instantiations: metrics.iter().map(|metric| (metric.time_us > 0).then_some(metric.count)).collect(),
        }
    }

    /// Returns the recorded and the detected changes of `series`. `series_count` is the number of series searched
    /// together with it, which raises the z threshold. A detected change must reach `min_change_us`.
    fn list_findings(
        &self,
        scope: Scope,
        series: &Series,
        metrics: &[Metric],
        series_count: usize,
        min_change_us: u64,
    ) -> Vec<Finding> {
        let recorded_changes = self.get_recorded_changes(scope, &series.name);
        let create_finding = |kind, from_index: usize, to_index: usize, before_us, change_us| Finding {
            kind,
            scope,
            name: series.name.clone(),
            from_index,
            to_index,
            from_commit: self.runs[from_index].commit.clone(),
            to_commit: self.runs[to_index].commit.clone(),
            before_us,
            change_us,
            cause: None,
        };
        let mut findings = Vec::new();
        for chain in &self.chains {
            let (run_indexes, log_times): (Vec<usize>, Vec<f64>) =
                chain.iter().filter_map(|&index| Some((index, (series.times_us[index]? as f64).ln()))).unzip();
            let mut known_steps = Vec::from_iter(self.find_metric_change(&run_indexes));
            for &(run_index, change) in recorded_changes.iter().filter(|(index, _)| chain.binary_search(index).is_ok())
            {
                let Some(baseline_index) = self.baseline_indexes[run_index] else { continue };
                let before_us = change.baseline_us.unwrap_or(metrics[baseline_index].time_us);
                let step = create_finding(FindingKind::Step, baseline_index, run_index, before_us, change.change_us);
                findings.push(Finding { cause: change.cause.clone(), ..step });
                known_steps.extend(run_indexes.binary_search(&run_index).ok().filter(|&position| position > 0));
            }
            known_steps.sort_unstable();
            known_steps.dedup();
            let z_threshold = compute_z_threshold(series_count * self.runs.len());
            let changes = detect_changes(&log_times, &known_steps, self.query.threshold.0, z_threshold);
            let steps =
                changes.steps.into_iter().map(|(position, shift)| (FindingKind::Step, position - 1, position, shift));
            let drift = changes.drift.map(|shift| (FindingKind::Drift, 0, run_indexes.len() - 1, shift));
            for (kind, from_position, to_position, shift) in steps.chain(drift) {
                let window_start = from_position.saturating_sub(2);
                let before_us = compute_median_toward_zero(&mut log_times[window_start..window_start + 3].to_vec())
                    .unwrap_or(0.0)
                    .exp();
                let change_us = (before_us * shift.exp_m1()) as i64;
                if change_us.unsigned_abs() >= min_change_us.max(MIN_CHANGE_US) {
                    let (from_index, to_index) = (run_indexes[from_position], run_indexes[to_position]);
                    findings.push(create_finding(kind, from_index, to_index, before_us as u64, change_us));
                }
            }
        }
        // A difference between two runs of the same commit comes from the machine.
        findings.retain(|finding| finding.from_commit != finding.to_commit);
        findings
    }
}
