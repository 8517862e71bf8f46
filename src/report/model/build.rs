//! The metrics of the build timeline: wall time, steps, critical path and job slot utilization.

use super::selection::select_top_by_key;
use ck_build_profile::profile::{ParallelismLevel, Profile, Step, StepKind, Timeline, TimelineWarning};
use foldhash::HashMap;
use serde::Serialize;

const PARALLELISM_INTERVAL_COUNT: u64 = 40;

#[derive(Serialize)]
pub struct Build<'p> {
    pub wall_us: u64,
    /// Ninja's `-j`, if known.
    pub jobs: Option<u32>,
    /// `jobs` if known, otherwise the maximum number of concurrent steps.
    #[serde(rename = "slots")]
    pub slot_count: u32,
    /// The sum of the steps' durations.
    pub busy_us: u64,
    #[serde(rename = "kinds")]
    pub totals_by_kind: Vec<StepKindTotal>,
    pub longest_steps: Vec<StepRow<'p>>,
    /// Empty if the steps' dependencies are unknown.
    pub critical_path: Vec<StepRow<'p>>,
    pub critical_path_us: u64,
    /// The mean number of running steps in each of `PARALLELISM_INTERVAL_COUNT` equal intervals of the wall time.
    pub parallelism: Vec<f64>,
    pub idle_tail: Option<IdleTail<'p>>,
}

#[derive(Serialize)]
pub struct StepKindTotal {
    pub kind: StepKind,
    #[serde(rename = "steps")]
    pub step_count: usize,
    pub total_us: u64,
}

#[derive(Clone, Copy, Serialize)]
pub struct StepRow<'p> {
    /// The unit's name for a compile, and the output path for any other step.
    pub name: &'p str,
    pub kind: StepKind,
    pub start_us: u64,
    pub duration_us: u64,
}

/// The final interval of the build in which idle job slots most exceed busy ones.
#[derive(Serialize)]
pub struct IdleTail<'p> {
    pub start_us: u64,
    pub duration_us: u64,
    /// The idle time, summed over the job slots.
    pub idle_us: u64,
    /// Sorted by descending overlap with the interval.
    pub steps: Vec<StepRow<'p>>,
}

impl<'p> Build<'p> {
    /// Returns `None` if `profile` has no timeline steps.
    pub(super) fn from_profile(profile: &'p Profile, row_limit: usize) -> Option<Self> {
        let timeline = profile.timeline.as_ref()?;
        let origin_us = timeline.steps.first()?.start_us;
        let rows = StepRow::from_timeline(profile, timeline);
        let select_rows = |indexes: Vec<usize>| indexes.into_iter().map(|index| rows[index]).collect::<Vec<_>>();
        let sum_kind = |kind| {
            let durations_us = rows.iter().filter(|step| step.kind == kind).map(|step| step.duration_us);
            let step_count = durations_us.clone().count();
            (step_count > 0).then(|| StepKindTotal { kind, step_count, total_us: durations_us.sum() })
        };
        let has_graph = !timeline.warnings.contains(&TimelineWarning::NoGraph);
        let critical_path = if has_graph { select_rows(timeline.find_critical_path()) } else { Vec::new() };
        Some(Self {
            wall_us: timeline.compute_wall_us(),
            jobs: timeline.job_count,
            slot_count: timeline.count_job_slots(),
            busy_us: timeline.steps.iter().map(Step::compute_duration_us).sum(),
            totals_by_kind: [StepKind::Compile, StepKind::Link, StepKind::Custom]
                .into_iter()
                .filter_map(sum_kind)
                .collect(),
            longest_steps: select_top_by_key(rows.iter().copied(), row_limit, |step| step.duration_us),
            critical_path_us: critical_path.iter().map(|step| step.duration_us).sum(),
            critical_path,
            parallelism: resample_parallelism(&timeline.compute_parallelism(), origin_us, timeline.compute_wall_us()),
            idle_tail: timeline.find_idle_tail().map(|tail| IdleTail {
                start_us: tail.start_us.saturating_sub(origin_us),
                duration_us: tail.duration_us,
                idle_us: tail.idle_us,
                steps: select_rows(tail.steps.into_iter().take(row_limit).collect()),
            }),
        })
    }

    pub fn compute_mean_parallelism(&self) -> f64 {
        self.busy_us as f64 / self.wall_us.max(1) as f64
    }
}

impl<'p> StepRow<'p> {
    /// Returns one row per step of `timeline`, in order. `start_us` is relative to the first step.
    pub fn from_timeline(profile: &'p Profile, timeline: &'p Timeline) -> Vec<Self> {
        let unit_names: HashMap<&str, &str> = profile.units.iter().map(|unit| (&*unit.key, &*unit.name)).collect();
        let make_row = |step: &'p Step| Self {
            name: unit_names.get(&*step.output).copied().unwrap_or(&step.output),
            kind: step.kind,
            start_us: step.start_us.saturating_sub(timeline.steps[0].start_us),
            duration_us: step.compute_duration_us(),
        };
        timeline.steps.iter().map(make_row).collect()
    }
}

/// Averages the step function `levels` over equal intervals of `wall_us` from `origin_us`, to two decimal places.
fn resample_parallelism(levels: &[ParallelismLevel], origin_us: u64, wall_us: u64) -> Vec<f64> {
    let compute_mean = |index: u64| {
        let [start_us, end_us] = [index, index + 1].map(|edge| origin_us + wall_us * edge / PARALLELISM_INTERVAL_COUNT);
        let busy_times_us = levels.array_windows().map(|[level, next_level]| {
            next_level.from_us.min(end_us).saturating_sub(level.from_us.max(start_us)) * u64::from(level.running_count)
        });
        (100.0 * busy_times_us.sum::<u64>() as f64 / (end_us - start_us).max(1) as f64).round() / 100.0
    };
    (0..PARALLELISM_INTERVAL_COUNT).map(compute_mean).collect()
}
