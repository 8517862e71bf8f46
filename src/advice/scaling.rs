//! Predicts a build's wall time and peak memory at other job counts.

use super::schedule::Schedule;
use ck_build_profile::profile::{Profile, Unit};
use foldhash::HashMap;
use serde::Serialize;
use std::num::NonZeroU32;
use std::ops::Range;

/// More jobs stop helping once the wall time is within this fraction (1/N) of its minimum.
const MIN_GAIN_DIVISOR: u64 = 100;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct ScalingPoint {
    pub jobs: u32,
    pub wall_us: u64,
    /// The largest sum of the peak memory of steps that run at once. `None` if no memory was measured.
    pub peak_memory_bytes: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct Prediction {
    #[serde(flatten)]
    pub requested: ScalingPoint,
    /// The smallest job count that reaches the minimum wall time.
    pub saturation: ScalingPoint,
    /// Sorted by `jobs`. Starts at one job, and includes `requested` and `saturation`.
    pub curve: Vec<ScalingPoint>,
    /// If false, each step is assumed to be independent of the others.
    pub has_dependencies: bool,
    /// The number of up-to-date units, which the timeline and the prediction omit.
    #[serde(rename = "omitted_units")]
    pub omitted_unit_count: usize,
}

impl Prediction {
    pub fn from_profile(profile: &Profile, jobs: NonZeroU32) -> Self {
        // Wall times include process start-up and file I/O, so they are the better basis unless the cores were shared.
        let get_scale: fn(&Unit) -> f64 =
            if profile.find_cpu_contention().is_some() { Unit::compute_cpu_scale } else { |_| 1.0 };
        let mut schedule = Schedule::with_time_scale(profile, Some(jobs), get_scale).expect("`jobs` is given");
        let peaks = list_peak_memory_bytes(profile, &schedule);
        let step_count = peaks.len().max(1) as u32;
        let mut simulate_point = |jobs: u32| {
            let peak_bytes = compute_peak_sum(&schedule.reschedule_steps(jobs), &peaks);
            ScalingPoint {
                jobs,
                wall_us: schedule.wall_us,
                peak_memory_bytes: Some(peak_bytes).filter(|&bytes| bytes > 0),
            }
        };
        let min_wall_us = simulate_point(step_count).wall_us;
        let job_counts: Vec<u32> = (1..step_count).collect();
        let is_too_few = |&jobs: &u32| simulate_point(jobs).wall_us > min_wall_us + min_wall_us / MIN_GAIN_DIVISOR;
        let saturation_jobs = job_counts.partition_point(is_too_few) as u32 + 1;
        // 1, 2, 3, 4, 6, 8, 12, 16 and so on.
        let round_counts = (0..u32::BITS - 1).flat_map(|exponent| [1 << exponent, (3 << exponent) / 2]);
        let mut curve_jobs: Vec<u32> =
            round_counts.filter(|&count| count < saturation_jobs).chain([saturation_jobs, jobs.get()]).collect();
        curve_jobs.sort_unstable();
        curve_jobs.dedup();
        let timeline = profile.timeline.as_ref().filter(|timeline| !timeline.steps.is_empty());
        let has_dependencies = timeline.is_some_and(|timeline| timeline.warnings.is_empty());
        Self {
            requested: simulate_point(jobs.get()),
            saturation: simulate_point(saturation_jobs),
            curve: curve_jobs.into_iter().map(simulate_point).collect(),
            has_dependencies,
            omitted_unit_count: profile.units.len().saturating_sub(schedule.iter_unit_indexes().flatten().count()),
        }
    }
}

/// Returns the peak memory of each step of `schedule`, or 0 where it is unknown.
fn list_peak_memory_bytes(profile: &Profile, schedule: &Schedule) -> Vec<u64> {
    let link_usages: HashMap<&str, _> = profile.links.iter().map(|link| (&*link.output, link.usage)).collect();
    let find_usage = |(step_index, unit_index): (usize, Option<usize>)| match unit_index {
        Some(unit_index) => profile.units[unit_index].usage,
        None => *link_usages.get(&*profile.timeline.as_ref()?.steps[step_index].output)?,
    };
    let usages = schedule.iter_unit_indexes().enumerate().map(find_usage);
    usages.map(|usage| usage.map_or(0, |usage| usage.peak_memory_bytes)).collect()
}

/// Returns the largest sum of those `values` whose `intervals` overlap.
fn compute_peak_sum(intervals: &[Range<u64>], values: &[u64]) -> u64 {
    let list_changes = |(interval, &value): (&Range<u64>, &u64)| {
        [(interval.start, i128::from(value)), (interval.end, -i128::from(value))]
    };
    let mut changes: Vec<_> = intervals.iter().zip(values).flat_map(list_changes).collect();
    changes.sort_unstable();
    let sums = changes.into_iter().scan(0, |sum, (_, change)| {
        *sum += change;
        Some(*sum)
    });
    u64::try_from(sums.max().unwrap_or(0)).unwrap_or(u64::MAX)
}
