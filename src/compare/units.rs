//! Compares the units that both sides measured.

use super::assessment::{Assessment, Inputs};
use super::causes::{CauseResolver, classify_families, rank_unit_causes};
use super::evidence::{
    Finding, RowChange, Strength, WORK_COST_ERROR, find_cutoff_us, find_row_changes, select_findings, sum_changes_us,
};
use super::keys::{Key, Keys};
use super::model::{Cause, CauseKind, Presence, UnitChange, Verdict, sum_by_architecture};
use super::noise::{Estimate, Sample};
use super::options::Options;
use super::pairing::{Measured, PassRuns, Runs};
use super::rows::{Conditions, Rows};
use super::sides::Sides;
use super::statistics::compute_median_toward_zero;
use anyhow::Result;
use ck_build_profile::profile::{Pass, Provenance};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

/// An outlier is confirmed if it occurs in this many units, and in two thirds of the units that have its row.
const MIN_AGREEING_UNITS: usize = 3;
/// Replaces [`MIN_AGREEING_UNITS`] for the back end, which is one long interval and so more sensitive to load.
const MIN_AGREEING_BACK_ENDS: usize = 8;
/// If this many units have a slowdown factor, the median factor applies to the units that have none.
const MIN_REFERENCE_UNITS: usize = 5;

pub(super) struct MatchedUnit<'p> {
    pub runs: &'p Sides<Runs<'p>>,
    pub has_same_flags: bool,
}

pub(super) struct UnitResults {
    pub units: Vec<UnitChange>,
    pub slowdown_factor: Option<f64>,
    /// The median of the passes' shortest mean spans, which approximates the trace granularity.
    pub shortest_span_us: Option<Sides<f64>>,
    /// The number of units and steps whose times are tested.
    pub test_count: usize,
}

type RowId = (CauseKind, Option<Key>);

struct PassEvidence<'p> {
    arch: &'p str,
    runs: Sides<PassRuns<'p>>,
    conditions: Sides<Vec<Conditions>>,
    changes: Vec<RowChange>,
    shortest_span_us: Sides<f64>,
}

struct UnitEvidence<'p> {
    runs: &'p Sides<Runs<'p>>,
    inputs: Inputs,
    passes: Vec<PassEvidence<'p>>,
    /// The architectures that only one side has, with the change in time.
    unmatched_passes: Vec<(&'p str, f64)>,
    samples: Sides<Vec<Sample>>,
}

/// Assesses each unit in `matched` and finds the causes of its change. `step_count` is the number of links and custom
/// steps that are also tested, for the multiple-comparison correction.
pub(super) fn compare_units(
    matched: &[MatchedUnit],
    step_count: usize,
    keys: &Keys,
    granularity_us: Option<u32>,
    options: &Options,
) -> Result<UnitResults> {
    let chunks = matched.par_chunks(64).map(|chunk| {
        let mut unit_counts = HashMap::<RowId, usize>::default();
        let units =
            chunk.iter().map(|unit| UnitEvidence::from_matched_unit(unit, keys, granularity_us, &mut unit_counts));
        anyhow::Ok((units.collect::<Result<Vec<_>>>()?, unit_counts))
    });
    let (mut units, unit_counts) = chunks.try_reduce(<_>::default, |(mut units, mut sums), (more_units, counts)| {
        units.extend(more_units);
        counts.into_iter().for_each(|(row, count)| *sums.entry(row).or_default() += count);
        anyhow::Ok((units, sums))
    })?;
    confirm_common_outliers(&mut units, &unit_counts);

    let mut log_slowdowns: Vec<f64> = units.iter().filter_map(UnitEvidence::measure_slowdown).map(f64::ln).collect();
    let slowdown_factor = compute_median_toward_zero(&mut log_slowdowns).map(f64::exp);
    let build_slowdown = slowdown_factor.filter(|_| log_slowdowns.len() >= MIN_REFERENCE_UNITS);
    let test_count = step_count + units.iter().filter(|unit| unit.inputs != Inputs::Identical).count();
    let moved_fractions = compute_moved_fractions(&units);
    let assess_unit = |unit: &UnitEvidence| unit.assess_change(build_slowdown, test_count, &moved_fractions, options);
    let mut changes: Vec<UnitChange> = units.par_iter().map(assess_unit).collect();

    let changed_units = units.iter().zip(&changes).filter(|(_, change)| change.verdict != Verdict::NoChange);
    let changed_passes: Vec<_> = changed_units.flat_map(|(unit, _)| &unit.passes).map(|pass| &pass.runs).collect();
    let ownerships = &classify_families(&changed_passes, options.project)?;
    let changed_units = units.par_iter().zip(&mut changes).filter(|(_, change)| change.verdict != Verdict::NoChange);
    changed_units.try_for_each(|(unit, change)| {
        let slowdown_factor = change.slowdown_factor;
        unit.add_causes(change, |pass, findings| {
            CauseResolver { keys, ownerships, arch: pass.arch, passes: &pass.runs, slowdown_factor }
                .resolve_causes(findings)
        })
    })?;

    let Sides { baseline, current } = Sides::from_fn(|side| {
        compute_median_toward_zero(
            &mut units.iter().flat_map(|unit| &unit.passes).map(|pass| pass.shortest_span_us[side]).collect::<Vec<_>>(),
        )
    });
    let shortest_span_us = baseline.zip(current).map(|(baseline, current)| Sides { baseline, current });
    Ok(UnitResults { units: changes, slowdown_factor, shortest_span_us, test_count })
}

/// Confirms each outlier that most `units` share, because noise does not affect the same row in most units.
/// `unit_counts` holds the number of units that have each row.
fn confirm_common_outliers(units: &mut [UnitEvidence], unit_counts: &HashMap<RowId, usize>) {
    let mut agreeing_counts = HashMap::<(RowId, bool), usize>::default();
    let get_outlier_id = |change: &RowChange| (get_row_id(change), change.finding.change_us > 0.0);
    for unit in units.iter() {
        let outliers = unit.iter_changes().filter(|change| change.strength >= Strength::Outlier);
        for outlier in outliers.map(get_outlier_id).collect::<HashSet<_>>() {
            *agreeing_counts.entry(outlier).or_default() += 1;
        }
    }
    let changes = units.iter_mut().flat_map(|unit| &mut unit.passes).flat_map(|pass| &mut pass.changes);
    for change in changes.filter(|change| change.strength == Strength::Outlier) {
        let is_back_end = change.finding.kind == CauseKind::BackEnd;
        let min_count = if is_back_end { MIN_AGREEING_BACK_ENDS } else { MIN_AGREEING_UNITS };
        if agreeing_counts[&get_outlier_id(change)] >= min_count.max((2 * unit_counts[&get_row_id(change)]).div_ceil(3))
        {
            change.strength = Strength::Confirmed;
        }
    }
}

fn get_row_id(change: &RowChange) -> RowId {
    (change.finding.kind, change.finding.key)
}

/// By row and by whether the row's count increased: the fraction of that count change that other passes offset.
type MovedFractions = HashMap<(RowId, bool), f64>;

fn compute_moved_fractions(units: &[UnitEvidence]) -> MovedFractions {
    let mut counts = HashMap::<(RowId, bool), f64>::default();
    for change in units.iter().flat_map(UnitEvidence::iter_changes).filter(|change| change.work_us != 0.0) {
        *counts.entry((get_row_id(change), change.count_change > 0)).or_default() += change.count_change.abs() as f64;
    }
    let compute_fraction = |(&(row, is_increase), count): (&(RowId, bool), &f64)| {
        Some(((row, is_increase), (counts.get(&(row, !is_increase))? / count).min(1.0)))
    };
    counts.iter().filter_map(compute_fraction).collect()
}

/// With `are_counts_exact`, different counts reveal a file that the compiler's dependency list omits.
fn compare_inputs(runs: &Sides<Runs>, are_counts_exact: bool) -> Inputs {
    let digests: Option<HashSet<&String>> =
        runs.iter().flat_map(|runs| &runs.measured).map(|run| run.unit.input_digest.as_ref()).collect();
    let has_different_counts = are_counts_exact
        && runs.iter().all(Runs::has_every_trace)
        && runs.baseline.count_instantiations() != runs.current.count_instantiations();
    match digests.map(|digests| digests.len()) {
        _ if has_different_counts => Inputs::Different,
        None => Inputs::Unknown,
        Some(1) => Inputs::Identical,
        Some(_) => Inputs::Different,
    }
}

impl PassEvidence<'_> {
    /// Returns `None` if the CPU time of the pass was not recorded.
    fn measure_cpu_change_us(&self) -> Option<f64> {
        let create_sample = |((run, pass), conditions): (&(Measured, &Pass), &Conditions)| {
            let Provenance { pair_id, created, .. } = run.profile.provenance;
            Some(Sample {
                cpu_us: Some(pass.usage?.cpu_us),
                wall_us: 0,
                slowdown_factor: conditions.slowdown_factor,
                pair_id,
                created,
            })
        };
        let sides = self.runs.as_ref().zip(self.conditions.as_ref());
        let samples =
            sides.map(|(runs, conditions)| runs.iter().zip(conditions).map(create_sample).collect::<Option<Vec<_>>>());
        Some(
            Estimate::new(Sides { baseline: &samples.baseline?, current: &samples.current? }, None).compute_change_us(),
        )
    }
}

impl<'p> UnitEvidence<'p> {
    /// Also adds 1 to `unit_counts` for each row that the unit has.
    fn from_matched_unit(
        &MatchedUnit { runs, has_same_flags }: &MatchedUnit<'p>,
        keys: &Keys,
        granularity_us: Option<u32>,
        unit_counts: &mut HashMap<RowId, usize>,
    ) -> Result<Self> {
        let inputs = compare_inputs(runs, granularity_us.is_some_and(|us| us <= 1));
        let mut unit = Self { runs, inputs, passes: Vec::new(), unmatched_passes: Vec::new(), samples: <_>::default() };
        let mut row_ids = HashSet::default();
        let architectures = &runs.baseline.list_architectures() | &runs.current.list_architectures();
        for arch in architectures.into_iter().filter(|_| inputs != Inputs::Identical) {
            let passes = runs.as_ref().map(|runs| runs.select_pass(arch));
            if passes.iter().all(|runs| !runs.is_empty()) {
                let rows = Rows::from_passes(passes.as_ref(), keys)?;
                row_ids.extend(rows.rows.iter().map(|row| (row.kind, row.key)));
                let shortest_span_us = rows.find_shortest_span_us();
                let changes = find_row_changes(&rows, find_cutoff_us(granularity_us, shortest_span_us));
                let (runs, conditions) = (passes, rows.conditions);
                unit.passes.push(PassEvidence { arch, runs, conditions, changes, shortest_span_us });
            } else if runs.iter().all(Runs::has_every_trace) {
                let times_us = passes.map(|runs| {
                    let times =
                        runs.iter().map(|(run, pass)| pass.metrics.compile_us as f64 * run.unit.compute_cpu_scale());
                    times.min_by(f64::total_cmp).unwrap_or(0.0)
                });
                unit.unmatched_passes.push((arch, times_us.current - times_us.baseline));
            }
        }
        row_ids.into_iter().for_each(|row| *unit_counts.entry(row).or_default() += 1);
        // Different flags can slow every row, which is indistinguishable from a slower machine.
        unit.samples = collect_samples(runs, |run| unit.compute_run_slowdown(run).filter(|_| has_same_flags));
        Ok(unit)
    }

    /// Returns the mean slowdown factor of the passes of `run`, weighted by their times.
    fn compute_run_slowdown(&self, run: &Measured) -> Option<f64> {
        let passes =
            self.passes.iter().flat_map(|pass| pass.runs.iter().flatten().zip(pass.conditions.iter().flatten()));
        let (mut wall_us, mut corrected_us) = (0.0, 0.0);
        for (_, conditions) in passes.filter(|((other, _), _)| std::ptr::eq(other.unit, run.unit)) {
            if let Some(slowdown) = conditions.slowdown_factor {
                wall_us += conditions.wall_us;
                corrected_us += conditions.wall_us / slowdown;
            }
        }
        (corrected_us > 0.0).then(|| wall_us / corrected_us)
    }

    fn estimate_change(&self, build_slowdown: Option<f64>) -> Estimate {
        Estimate::new(self.samples.as_ref().map(Vec::as_slice), build_slowdown)
    }

    /// Returns the factor by which the current side's machine was slower, or `None` if this unit cannot measure it.
    fn measure_slowdown(&self) -> Option<f64> {
        let estimate = self.estimate_change(None);
        match self.inputs {
            Inputs::Identical => Some(estimate.times_us.current / estimate.times_us.baseline),
            _ => self
                .samples
                .iter()
                .flatten()
                .all(|sample| sample.slowdown_factor.is_some())
                .then_some(estimate.slowdown_factor),
        }
    }

    fn iter_changes(&self) -> impl Iterator<Item = &RowChange> {
        self.passes.iter().flat_map(|pass| &pass.changes)
    }

    fn sum_rows_us(&self, get_change_us: impl Fn(&RowChange) -> f64) -> f64 {
        let sum_pass_us = |pass: &PassEvidence| {
            sum_changes_us(pass.changes.iter().map(|change| (change.finding.kind, get_change_us(change))))
        };
        self.passes.iter().map(sum_pass_us).sum()
    }

    fn sum_unmatched_passes_us(&self) -> f64 {
        self.unmatched_passes.iter().map(|(_, change_us)| change_us).sum()
    }

    fn assess_change(
        &self,
        build_slowdown: Option<f64>,
        test_count: usize,
        moved_fractions: &MovedFractions,
        options: &Options,
    ) -> UnitChange {
        let estimate = self.estimate_change(build_slowdown);
        let net_us = self.sum_rows_us(RowChange::compute_confirmed_change_us) + self.sum_unmatched_passes_us();
        let get_opposing_us = |change_us: f64| (change_us * -net_us.signum()).max(0.0);
        let opposing_us = self.sum_rows_us(|change| get_opposing_us(change.compute_confirmed_change_us()))
            + self.unmatched_passes.iter().map(|&(_, change_us)| get_opposing_us(change_us)).sum::<f64>();
        let get_outlier_us = |change: &RowChange| {
            if change.strength == Strength::Outlier {
                change.finding.change_us
            } else {
                change.compute_confirmed_change_us()
            }
        };
        let get_moved_us = |change: &RowChange| {
            change.work_us * moved_fractions.get(&(get_row_id(change), change.count_change > 0)).unwrap_or(&0.0)
        };
        let min_change_us = options.compute_threshold_us(estimate.times_us.baseline);
        let assessment = Assessment {
            estimate,
            inputs: self.inputs,
            certain_us: if net_us.abs() > WORK_COST_ERROR * opposing_us { net_us } else { 0.0 },
            possible_us: self.sum_rows_us(get_outlier_us) + self.sum_unmatched_passes_us(),
            moved_us: self.sum_rows_us(get_moved_us),
            min_change_us,
            resolution_us: min_change_us,
        };
        let counts = self.runs.as_ref().map(|runs| runs.count_instantiations().map(u64::cast_signed));
        let keys = self.runs.as_ref().map(|runs| runs.listed.unit.key.clone());
        UnitChange {
            instantiation_change: counts.current.zip(counts.baseline).map(|(current, baseline)| current - baseline),
            ..assessment.to_change(self.runs.current.listed.unit.name.clone(), keys, test_count)
        }
    }

    fn add_causes(
        &self,
        change: &mut UnitChange,
        resolve_causes: impl Fn(&PassEvidence, &[Finding]) -> Result<Vec<Cause>>,
    ) -> Result<()> {
        let change_us = change.change_us as f64;
        let unit_unexplained_us =
            change_us - self.sum_rows_us(RowChange::compute_attributed_us) - self.sum_unmatched_passes_us();
        let mut architectures = self.unmatched_passes.clone();
        let describe_pass = |&(arch, change_us): &(&str, f64)| {
            let presence = if change_us > 0.0 { Presence::Added } else { Presence::Removed };
            Cause {
                architectures: vec![arch.to_owned()],
                ..Cause::new(CauseKind::Pass, arch, presence, change_us as i64)
            }
        };
        let mut causes: Vec<Cause> = self.unmatched_passes.iter().map(describe_pass).collect();
        for pass in &self.passes {
            let attributed_us =
                sum_changes_us(pass.changes.iter().map(|row| (row.finding.kind, row.compute_attributed_us())));
            let pass_change_us = pass.measure_cpu_change_us().filter(|_| self.passes.len() > 1);
            let unexplained_us = pass_change_us.map_or(unit_unexplained_us, |change_us| change_us - attributed_us);
            let findings = select_findings(&pass.changes, change_us / self.passes.len() as f64, unexplained_us);
            architectures
                .push((pass.arch, sum_changes_us(findings.iter().map(|finding| (finding.kind, finding.change_us)))));
            causes.extend(resolve_causes(pass, &findings)?);
        }
        // Rows are noisier than the unit's CPU time, so their sum is scaled down to `change_us`.
        let scale = (change_us / architectures.iter().map(|(_, change_us)| change_us).sum::<f64>()).clamp(0.0, 1.0);
        change.architectures = sum_by_architecture(
            architectures.into_iter().map(|(arch, change_us)| (arch, (change_us * scale).round() as i64)),
        );
        change.causes = rank_unit_causes(causes, change.change_us);
        Ok(())
    }
}

fn collect_samples(runs: &Sides<Runs>, get_slowdown: impl Fn(&Measured) -> Option<f64>) -> Sides<Vec<Sample>> {
    // The time of the command and the traced time differ, so all samples must use the same kind of time.
    let has_wall_times = runs.iter().flat_map(|runs| &runs.measured).all(|run| run.unit.wall_us.is_some());
    let create_sample = |run: &Measured| Sample {
        cpu_us: run.unit.usage.map(|usage| usage.cpu_us),
        wall_us: match run.unit.wall_us {
            Some(wall_us) if has_wall_times || run.unit.passes.is_empty() => wall_us,
            _ => run.unit.compute_traced_us(),
        },
        slowdown_factor: get_slowdown(run),
        pair_id: run.profile.provenance.pair_id,
        created: run.profile.provenance.created,
    };
    runs.as_ref().map(|runs| runs.measured.iter().map(create_sample).collect())
}

/// Returns an entry with only the measured times of `runs`, for sides that are not comparable.
pub(super) fn describe_uncompared_unit(runs: &Sides<Runs>) -> UnitChange {
    let keys = runs.as_ref().map(|runs| runs.listed.unit.key.clone());
    UnitChange::new(runs.current.listed.unit.name.clone(), keys, runs.as_ref().map(Runs::find_min_duration_us))
}
