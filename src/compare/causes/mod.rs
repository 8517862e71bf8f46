//! Converts the findings of one pass into causes: the edited template family behind changed instantiations,
//! the `#include` behind many new headers, and the function behind a slower back end.

mod call_graph;
mod ranking;
mod templates;

pub(super) use ranking::{merge_and_rank_causes, rank_unit_causes};

use super::evidence::Finding;
use super::keys::{Key, Keys, normalize_name};
use super::model::{Cause, CauseKind, Presence};
use super::pairing::PassRuns;
use super::sides::{Sides, get_opposite_side, get_slower_side};
use crate::attribution::Ownership;
use crate::config::Project;
use crate::warning::Side;
use anyhow::Result;
use ck_build_profile::profile::{Cost, Function, Header, Include, LongName, NameId, Pass, Profile, Row};
use ck_build_profile::symbol::demangle;
use foldhash::HashMap;
use std::collections::BTreeMap;

const UNNAMED_BACK_END: &str = "code generation";
/// A function is a separate cause if it has at least this fraction of the back end's change.
const MIN_FUNCTION_FRACTION: f64 = 1.0 / 3.0;

/// The classification of the families in each profile, by side and run index.
pub(super) type Ownerships = HashMap<(Side, usize), Ownership>;

/// Classifies the families of `passes`. Both sides use the `[code]` settings of the current side's profile.
pub(super) fn classify_families(passes: &[&Sides<PassRuns>], project: &Project) -> Result<Ownerships> {
    let Some(Sides { current: current_runs, .. }) = passes.first() else { return Ok(Ownerships::default()) };
    let code = project.with_profile_settings(&current_runs[0].0.profile.provenance).settings.code;
    let mut passes_by_run: BTreeMap<_, (&Profile, Vec<&Pass>)> = BTreeMap::new();
    for (side, runs) in passes.iter().flat_map(|sides| sides.iter_with_side()) {
        let (measured, pass) = runs[0];
        passes_by_run.entry((side, measured.run_index)).or_insert((measured.profile, Vec::new())).1.push(pass);
    }
    passes_by_run
        .into_iter()
        .map(|(run, (profile, passes))| Ok((run, Ownership::new(profile, &code, passes)?)))
        .collect()
}

pub(super) struct CauseResolver<'a> {
    pub keys: &'a Keys,
    pub ownerships: &'a Ownerships,
    pub arch: &'a str,
    pub passes: &'a Sides<PassRuns<'a>>,
    /// The current side's time for the same work, relative to the baseline's.
    pub slowdown_factor: f64,
}

/// The minimum cost of each family or header over the runs of each side, in CPU time.
struct CostsBySide(Sides<HashMap<Key, Cost>>);

impl CostsBySide {
    fn get_costs(&self, key: Key) -> Sides<Cost> {
        self.0.as_ref().map(|costs| costs.get(&key).copied().unwrap_or_default())
    }

    /// Limits `cause` to the total time of `key` on the slower side.
    fn limit_to_total(&self, key: Key, cause: &mut Cause) {
        cause.limit_change(self.get_costs(key)[get_slower_side(cause.change_us as f64)].total_us);
    }
}

impl CauseResolver<'_> {
    /// Returns the ranked causes of `findings`, which hold changes of self time, in CPU time at the baseline's speed.
    pub fn resolve_causes(&self, findings: &[Finding]) -> Result<Vec<Cause>> {
        let select_kind = |kind| -> Vec<(Key, &Finding)> {
            let selected = findings.iter().filter(|finding| finding.kind == kind);
            selected.filter_map(|finding| Some((finding.key?, finding))).collect()
        };
        let mut causes = self.resolve_templates(&select_kind(CauseKind::Template))?;
        causes.extend(self.resolve_headers(&select_kind(CauseKind::Header))?);
        for (key, finding) in select_kind(CauseKind::Phase) {
            causes.push(self.create_cause(finding, self.keys.get_name(key), finding.change_us));
        }
        for finding in findings.iter().filter(|finding| finding.kind == CauseKind::BackEnd) {
            let function = self.find_changed_function(finding.change_us)?;
            let function_us = function.as_ref().map_or(0.0, |&(_, change_us)| change_us);
            causes.extend(function.map(|(name, change_us)| self.create_cause(finding, &name, change_us)));
            causes.push(self.create_cause(finding, UNNAMED_BACK_END, finding.change_us - function_us));
        }
        // The order of `findings` depends on name ids, and `merge_and_rank_causes` keeps the order of equal changes.
        causes.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        Ok(merge_and_rank_causes(causes))
    }

    fn create_cause(&self, finding: &Finding, name: &str, change_us: f64) -> Cause {
        let cause = Cause::new(finding.kind, name, finding.presence, change_us.round() as i64);
        Cause { architectures: vec![self.arch.to_owned()], ..cause }
    }

    fn load_costs<R: Row>(&self, get_cost: impl Fn(R) -> (NameId, Cost)) -> Result<CostsBySide> {
        let mut sides: Sides<HashMap<Key, Cost>> = <_>::default();
        for (side, runs) in self.passes.iter_with_side() {
            for (measured, pass) in runs {
                // Several names can have one key, such as lambdas at different lines.
                let mut run_costs: HashMap<Key, Cost> = HashMap::default();
                for (name, cost) in measured.profile.load_rows::<R>(pass)?.into_iter().map(&get_cost) {
                    *run_costs.entry(self.keys.get_key(side, measured.run_index, name)).or_default() += cost;
                }
                let cpu_scale = measured.unit.compute_cpu_scale();
                for (key, cost) in run_costs {
                    let [self_us, total_us] = [cost.self_us, cost.total_us].map(|us| (us as f64 * cpu_scale) as u64);
                    let cost = Cost { count: cost.count, self_us, total_us };
                    let min_cost = sides[side].entry(key).or_insert(cost);
                    *min_cost = std::cmp::min_by_key(*min_cost, cost, |cost| cost.total_us);
                }
            }
        }
        Ok(CostsBySide(sides))
    }

    /// Returns the causes of the header `findings`. Nested headers that were added or removed together are one cause,
    /// named after the outermost header.
    fn resolve_headers(&self, findings: &[(Key, &Finding)]) -> Result<Vec<Cause>> {
        if findings.is_empty() {
            return Ok(Vec::new());
        }
        let mut includers: Sides<HashMap<Key, Option<Key>>> = <_>::default();
        for (side, runs) in self.passes.iter_with_side() {
            let (measured, pass) = runs[0];
            let get_key = |id| self.keys.get_key(side, measured.run_index, id);
            for include in measured.profile.load_rows::<Include>(pass)? {
                includers[side].entry(get_key(include.header)).or_insert(include.includer.map(get_key));
            }
        }
        let mut causes: HashMap<Key, Cause> = HashMap::default();
        for &(header, finding) in findings {
            let side = if finding.presence == Presence::Removed { Side::Baseline } else { Side::Current };
            let get_includer = |header: &Key| includers[side].get(header).copied().flatten();
            let is_on_one_side = |header: &Key| {
                finding.presence != Presence::Changed && !includers[get_opposite_side(side)].contains_key(header)
            };
            let include_chain =
                std::iter::successors(Some(header), |header| get_includer(header).filter(is_on_one_side));
            let outermost = include_chain.take(includers[side].len()).last().unwrap_or(header);
            let cause = causes.entry(outermost).or_insert_with(|| Cause {
                parent: get_includer(&outermost).map(|key| self.keys.get_name(key).to_owned()),
                ..self.create_cause(finding, self.keys.get_name(outermost), 0.0)
            });
            cause.change_us += finding.change_us.round() as i64;
        }
        let costs = self.load_costs(|row: Header| (row.path, row.cost))?;
        causes.iter_mut().for_each(|(&header, cause)| costs.limit_to_total(header, cause));
        Ok(causes.into_values().collect())
    }

    /// Returns the name of the function that changed most and its part of `backend_change_us`, or `None` if that
    /// part is below [`MIN_FUNCTION_FRACTION`].
    fn find_changed_function(&self, backend_change_us: f64) -> Result<Option<(String, f64)>> {
        // By hash: the minimum CPU time on each side, and the run index and symbol index on the slower side.
        let mut functions: BTreeMap<u64, (Sides<Option<f64>>, Option<_>)> = BTreeMap::new();
        let slower_side = get_slower_side(backend_change_us);
        for (side, runs) in self.passes.iter_with_side() {
            for (run_index, (measured, pass)) in runs.iter().enumerate() {
                let cpu_scale = measured.unit.compute_cpu_scale();
                for function in measured.profile.load_rows::<Function>(pass)? {
                    let (times, symbol) = functions.entry(function.hash).or_default();
                    let total_us = function.total_us as f64 * cpu_scale;
                    times[side] = Some(times[side].map_or(total_us, |min_us| min_us.min(total_us)));
                    if side == slower_side {
                        *symbol = Some((run_index, function.symbol));
                    }
                }
            }
        }
        let changes = functions.into_values().filter_map(|(times, symbol)| {
            let times = times.map(|total_us| total_us.unwrap_or(0.0));
            let change_us =
                (times.current / self.slowdown_factor - times.baseline).clamp(-times.baseline, times.current);
            Some((change_us / backend_change_us, symbol?))
        });
        let largest = changes.max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((fraction, (run_index, symbol))) = largest.filter(|&(fraction, _)| fraction >= MIN_FUNCTION_FRACTION)
        else {
            return Ok(None);
        };
        let (measured, pass) = self.passes[slower_side][run_index];
        let name = demangle(&measured.profile.load_rows::<LongName>(pass)?[symbol as usize].0);
        Ok(Some((
            normalize_name(&name, &measured.profile.provenance).into_owned(),
            fraction.min(1.0) * backend_change_us,
        )))
    }
}
