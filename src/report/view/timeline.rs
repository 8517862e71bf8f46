//! The data of the HTML timeline: each build step in its job slot, and the load over time.

use crate::report::model::StepRow;
use ck_build_profile::profile::{ParallelismLevel, Profile, Timeline};
use foldhash::{HashMap, HashSet};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct TimelineChart<'p> {
    steps: Vec<StepBar<'p>>,
    /// The start time and number of running steps of each interval.
    running: Vec<(u64, u32)>,
    /// The sum of the running units' peak memory in each interval, which is an upper bound on their memory use.
    memory_mib: Vec<(u64, u32)>,
}

#[derive(Serialize)]
struct StepBar<'p> {
    #[serde(flatten)]
    step: StepRow<'p>,
    #[serde(rename = "lane")]
    job_slot: u32,
    #[serde(rename = "critical")]
    is_critical: bool,
}

impl<'p> TimelineChart<'p> {
    pub fn new(profile: &'p Profile, timeline: &'p Timeline) -> Self {
        let critical_indices: HashSet<usize> = timeline.find_critical_path().into_iter().collect();
        let steps = StepRow::from_timeline(profile, timeline).into_iter().zip(timeline.assign_job_slots()).enumerate();
        let peak_mib_by_unit = profile
            .units
            .iter()
            .filter_map(|unit| Some((&*unit.key, unit.usage?.peak_memory_bytes.saturating_add(1 << 19) >> 20)));
        let peak_mib_by_unit: HashMap<&str, u64> = peak_mib_by_unit.collect();
        let origin_us = timeline.steps.first().map_or(0, |step| step.start_us);
        let to_points = |levels: Vec<ParallelismLevel>| -> Vec<_> {
            levels.into_iter().map(|level| (level.from_us.saturating_sub(origin_us), level.running_count)).collect()
        };
        Self {
            steps: steps
                .map(|(index, (step, job_slot))| StepBar {
                    step,
                    job_slot,
                    is_critical: critical_indices.contains(&index),
                })
                .collect(),
            running: to_points(timeline.compute_parallelism()),
            memory_mib: to_points(
                timeline.compute_weighted_load(|step| peak_mib_by_unit.get(&*step.output).map_or(0, |&mib| mib as u32)),
            ),
        }
    }
}
