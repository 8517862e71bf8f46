//! The metrics that the history retains from a nightly run after its profiles are deleted.

use super::model::Scope;
use crate::compare::{CauseKind, Comparison, Verdict, normalize_name, normalize_unit_key};
use anyhow::Result;
use ck_build_profile::profile::{Header, NameId, Profile};
use foldhash::HashMap;
use std::collections::BTreeMap;

/// The number of template families, by descending self time, that get a series.
const MAX_FAMILY_COUNT: usize = 1000;
/// The number of headers that measure the processor speed of a run.
const MAX_CALIBRATION_HEADER_COUNT: usize = 300;
/// The longest header time that calibration uses. It is shorter than the time slice that a preempted compiler waits
/// for.
const MAX_CALIBRATION_US: u64 = 2000;

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Metric {
    #[serde(rename = "us")]
    pub time_us: u64,
    /// The number of instantiations, or of inclusions for a header.
    pub count: u64,
}

/// The metrics of one nightly run by stable name. Each comes from the fastest repeat.
#[derive(Debug, Clone, Default)]
pub struct RunMetrics {
    /// Maps a unit's key to its display name and metric.
    pub units: BTreeMap<String, (String, Metric)>,
    pub families: BTreeMap<String, Metric>,
    pub headers: BTreeMap<String, Metric>,
    pub changes: Vec<RecordedChange>,
}

/// A change that the run's comparison found to be larger than the noise.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordedChange {
    pub scope: Scope,
    /// The display name.
    pub name: String,
    pub change_us: i64,
    /// The baseline time that the comparison reported with `change_us`. `None` for a family, and under schema 1.
    pub baseline_us: Option<u64>,
    pub cause: Option<String>,
}

impl RunMetrics {
    pub fn from_profiles(profiles: &[Profile], comparison: Option<&Comparison>) -> Result<Self> {
        let mut metrics =
            Self { changes: comparison.map(list_recorded_changes).unwrap_or_default(), ..Self::default() };
        let keep_fastest = |fastest: &mut Metric, metric: Metric| {
            *fastest = if metric.time_us < fastest.time_us { metric } else { *fastest }
        };
        for profile in profiles {
            for unit in &profile.units {
                let count = unit.passes.iter().map(|pass| pass.metrics.instantiation_count).sum();
                let metric = Metric { time_us: unit.compute_duration_us(), count };
                let entry = metrics.units.entry(normalize_unit_key(&unit.key, &profile.provenance));
                keep_fastest(&mut entry.or_insert((unit.name.clone(), metric)).1, metric);
            }
            let cpu_time_profile = profile.to_cpu_time();
            let families = cpu_time_profile.sum_family_costs()?.into_iter().take(MAX_FAMILY_COUNT);
            let families = families.map(|row| (row.name, Metric { time_us: row.cost.self_us, count: row.cost.count }));
            for (name, metric) in sum_by_stable_name(profile, families) {
                keep_fastest(metrics.families.entry(name).or_insert(metric), metric);
            }
            for (name, metric) in sum_by_stable_name(profile, select_calibration_headers(profile)?) {
                keep_fastest(metrics.headers.entry(name).or_insert(metric), metric);
            }
        }
        Ok(metrics)
    }
}

/// Returns the headers that measure the processor speed, omitting passes in which a header took long enough to include
/// a wait for a core. A wait adds no CPU time, so it must not affect the speed estimate.
fn select_calibration_headers(profile: &Profile) -> Result<Vec<(&str, Metric)>> {
    let add_sample = |sums: &mut HashMap<NameId, (Metric, u64)>, id, metric: Metric, pass_count| {
        let (sum, total_pass_count) = sums.entry(id).or_default();
        (sum.time_us, sum.count, *total_pass_count) =
            (sum.time_us + metric.time_us, sum.count + metric.count, *total_pass_count + pass_count);
    };
    let sums = profile.fold_passes(
        HashMap::default,
        |sums, _, pass| {
            for Header { path, cost } in profile.load_rows::<Header>(pass)? {
                if cost.self_us < MAX_CALIBRATION_US {
                    add_sample(sums, path, Metric { time_us: cost.self_us, count: cost.count }, 1);
                }
            }
            Ok(())
        },
        |mut sums, other_sums| {
            other_sums.into_iter().for_each(|(id, (metric, pass_count))| add_sample(&mut sums, id, metric, pass_count));
            sums
        },
    )?;
    // `MAX_CALIBRATION_US` would bias the sum of a header whose mean time is close to that limit.
    let short_headers =
        sums.into_iter().filter(|(_, (metric, pass_count))| metric.time_us < pass_count * MAX_CALIBRATION_US / 2);
    let mut headers: Vec<_> = short_headers.map(|(id, (metric, _))| (profile.get_name(id), metric)).collect();
    headers.sort_unstable_by_key(|&(name, metric)| (std::cmp::Reverse(metric.time_us), name));
    headers.truncate(MAX_CALIBRATION_HEADER_COUNT);
    Ok(headers)
}

fn sum_by_stable_name<'a>(
    profile: &Profile,
    rows: impl IntoIterator<Item = (&'a str, Metric)>,
) -> BTreeMap<String, Metric> {
    let mut sums = BTreeMap::<String, Metric>::new();
    for (name, metric) in rows {
        let sum = sums.entry(normalize_name(name, &profile.provenance).into_owned()).or_default();
        sum.time_us += metric.time_us;
        sum.count += metric.count;
    }
    sums
}

fn list_recorded_changes(comparison: &Comparison) -> Vec<RecordedChange> {
    let create_change = |scope, name: &str, change_us, baseline_us, cause: Option<&str>| RecordedChange {
        scope,
        name: name.to_owned(),
        change_us,
        baseline_us,
        cause: cause.map(str::to_owned),
    };
    let mut changes = Vec::new();
    if matches!(comparison.verdict, Verdict::Slower | Verdict::Faster) {
        let cause = comparison.find_main_cause().map(|cause| cause.get_name());
        changes.push(create_change(
            Scope::Target,
            &comparison.current.target,
            comparison.change_us,
            Some(comparison.baseline.compile_us),
            cause,
        ));
    }
    for unit in comparison.iter_changed_units() {
        changes.push(create_change(
            Scope::Unit,
            &unit.name,
            unit.change_us,
            Some(unit.baseline_us),
            unit.causes.first().map(|cause| &*cause.name),
        ));
    }
    let largest_us = comparison.causes.first().map_or(0, |cause| cause.change_us.abs());
    let families = comparison.causes.iter().filter(|cause| cause.kind == CauseKind::Template);
    for cause in families.filter(|cause| cause.change_us.abs() * 10 >= largest_us) {
        // A family's series holds self time, so the library time is subtracted.
        let self_us = cause.change_us - cause.library_us;
        let contributions = cause
            .library_contributions
            .iter()
            .map(|contribution| (&contribution.name, contribution.change_us, Some(&*cause.name)));
        for (name, change_us, parent) in contributions.chain([(&cause.name, self_us, cause.parent.as_deref())]) {
            // A library family can be both a cause and a contribution to another cause.
            let is_recorded = changes
                .iter()
                .any(|recorded_change| recorded_change.scope == Scope::Family && recorded_change.name == *name);
            if !is_recorded && change_us.abs() * 10 >= largest_us {
                changes.push(create_change(Scope::Family, name, change_us, None, parent));
            }
        }
    }
    changes
}
