//! Simulates the build with changed step durations, to convert a compile-time saving to a wall-time saving.
//!
//! The time that a unit waited for a core is removed, so the simulation models an idle machine.

use ck_build_profile::profile::{Profile, Step as RecordedStep, Timeline, TimelineWarning, Unit};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZeroU32;
use std::ops::Range;

struct Step {
    duration_us: u64,
    unit_index: Option<usize>,
    dependency_count: u32,
    /// The indexes of the steps that depend on this step.
    dependents: Vec<usize>,
}

pub(super) struct Schedule {
    /// In order of their recorded start times. The simulation starts ready steps in this order.
    steps: Vec<Step>,
    pub jobs: u32,
    /// The simulated wall time without a change. A saving is the difference between two simulations, so costs that the
    /// simulation omits, such as gaps between steps, cancel out.
    pub wall_us: u64,
}

/// A unit in the simulation without a change.
#[derive(Clone, Copy)]
pub(super) struct ScheduledUnit {
    pub unit_index: usize,
    pub duration_us: u64,
    pub end_us: u64,
}

/// Returns the wall time of the steps of `timeline` at its job count. Only their durations and dependencies are used.
pub fn simulate_wall_us(timeline: &Timeline) -> u64 {
    Schedule::from_steps(
        convert_steps(timeline, |recorded| (None, recorded.compute_duration_us())),
        timeline.count_job_slots(),
    )
    .wall_us
}

/// `describe_step` returns a recorded step's unit index and duration.
fn convert_steps(timeline: &Timeline, describe_step: impl Fn(&RecordedStep) -> (Option<usize>, u64)) -> Vec<Step> {
    let mut steps: Vec<_> = timeline.steps.iter().map(describe_step).map(Step::new).collect();
    for (index, recorded) in timeline.steps.iter().enumerate() {
        let dependencies = recorded.dependencies.iter().map(|&dependency| dependency as usize);
        for dependency in dependencies.filter(|&dependency| dependency < timeline.steps.len()) {
            steps[dependency].dependents.push(index);
            steps[index].dependency_count += 1;
        }
    }
    steps
}

impl Step {
    fn new((unit_index, duration_us): (Option<usize>, u64)) -> Self {
        Self { duration_us, unit_index, dependency_count: 0, dependents: Vec::new() }
    }
}

impl Schedule {
    /// Returns `None` if neither `jobs` nor the timeline of `profile` gives a job count. If the timeline is missing
    /// or unreliable, the units are modelled as independent.
    pub fn from_profile(profile: &Profile, jobs: Option<NonZeroU32>) -> Option<Self> {
        Self::with_time_scale(profile, jobs, Unit::compute_cpu_scale)
    }

    /// Like [`Self::from_profile`], but multiplies each unit's wall time by `get_scale(unit)`.
    pub fn with_time_scale(profile: &Profile, jobs: Option<NonZeroU32>, get_scale: fn(&Unit) -> f64) -> Option<Self> {
        let timeline = profile.timeline.as_ref().filter(|timeline| !timeline.steps.is_empty());
        let jobs = jobs.map(u32::from).or_else(|| Some(timeline?.count_job_slots()))?.max(1);
        let describe_step = |unit_index: Option<usize>, wall_us: u64| {
            let scale = unit_index.map_or(1.0, |index| get_scale(&profile.units[index]));
            (unit_index, (wall_us as f64 * scale) as u64)
        };
        let units = profile.units.iter().enumerate();
        let reliable_timeline =
            timeline.filter(|timeline| timeline.warnings.iter().all(|warning| *warning == TimelineWarning::NoGraph));
        let steps = match reliable_timeline {
            None => units.map(|(index, unit)| Step::new(describe_step(Some(index), get_wall_us(unit)))).collect(),
            Some(timeline) => {
                let unit_indexes: HashMap<&str, usize> = units.map(|(index, unit)| (&*unit.key, index)).collect();
                convert_steps(timeline, |recorded| {
                    describe_step(unit_indexes.get(&*recorded.output).copied(), recorded.compute_duration_us())
                })
            }
        };
        Some(Self::from_steps(steps, jobs))
    }

    fn from_steps(steps: Vec<Step>, jobs: u32) -> Self {
        let mut schedule = Self { steps, jobs, wall_us: 0 };
        schedule.wall_us = schedule.simulate_wall_us(keep_unit_unchanged);
        schedule
    }

    /// Returns the wall time saved if each unit is shorter by its element of `unit_savings_us`.
    pub fn compute_saving_us(&self, unit_savings_us: &[u64]) -> u64 {
        self.wall_us.saturating_sub(self.simulate_wall_us(|unit_index, duration_us, parts| {
            parts.push(duration_us.saturating_sub(unit_savings_us[unit_index]));
        }))
    }

    /// Returns the wall time of a changed build. `transform_unit` receives a unit's index and duration, and must push
    /// the durations of the one or more independent parts that replace the unit.
    pub fn simulate_wall_us(&self, transform_unit: impl Fn(usize, u64, &mut Vec<u64>)) -> u64 {
        self.simulate_end_times(transform_unit).into_iter().max().unwrap_or(0)
    }

    pub fn list_units(&self) -> Vec<ScheduledUnit> {
        let to_unit = |(step, end_us): (&Step, u64)| {
            Some(ScheduledUnit { unit_index: step.unit_index?, duration_us: step.duration_us, end_us })
        };
        self.steps.iter().zip(self.simulate_end_times(keep_unit_unchanged)).filter_map(to_unit).collect()
    }

    /// Changes the job count to `jobs`, and returns the interval in which each step runs.
    pub fn reschedule_steps(&mut self, jobs: u32) -> Vec<Range<u64>> {
        self.jobs = jobs;
        let end_times_us = self.simulate_end_times(keep_unit_unchanged);
        self.wall_us = end_times_us.iter().copied().max().unwrap_or(0);
        self.steps
            .iter()
            .zip(end_times_us)
            .map(|(step, end_us)| end_us.saturating_sub(step.duration_us)..end_us)
            .collect()
    }

    /// Iterates over the unit index of each step. A step without a unit has the same index as in the timeline.
    pub fn iter_unit_indexes(&self) -> impl Iterator<Item = Option<usize>> {
        self.steps.iter().map(|step| step.unit_index)
    }

    /// Returns the wall time saved if no job slot were ever idle.
    pub fn compute_idle_us(&self) -> u64 {
        let work_us: u64 = self.steps.iter().map(|step| step.duration_us).sum();
        self.wall_us.saturating_sub(work_us / u64::from(self.jobs))
    }

    /// Returns the end time of each step. See [`Self::simulate_wall_us`] for `transform_unit`.
    fn simulate_end_times(&self, transform_unit: impl Fn(usize, u64, &mut Vec<u64>)) -> Vec<u64> {
        // For each step: its unfinished dependencies until the step is ready, and its unfinished parts afterwards.
        let mut pending_counts: Vec<usize> = self.steps.iter().map(|step| step.dependency_count as usize).collect();
        let mut unblocked: Vec<usize> = (0..self.steps.len()).filter(|&index| pending_counts[index] == 0).collect();
        let (mut ready, mut running) = (BinaryHeap::new(), BinaryHeap::new());
        let (mut end_times_us, mut parts, mut now_us) = (vec![0; self.steps.len()], Vec::new(), 0);
        loop {
            for index in unblocked.drain(..) {
                let Step { duration_us, unit_index, .. } = self.steps[index];
                match unit_index {
                    Some(unit_index) => transform_unit(unit_index, duration_us, &mut parts),
                    None => parts.push(duration_us),
                }
                pending_counts[index] = parts.len();
                ready.extend(parts.drain(..).map(|duration_us| (Reverse(index), duration_us)));
            }
            while running.len() < self.jobs as usize
                && let Some((Reverse(index), duration_us)) = ready.pop()
            {
                running.push(Reverse((now_us + duration_us, index)));
            }
            let Some(Reverse((end_us, index))) = running.pop() else { return end_times_us };
            (now_us, end_times_us[index]) = (end_us, end_us);
            pending_counts[index] -= 1;
            if pending_counts[index] == 0 {
                for &dependent in &self.steps[index].dependents {
                    pending_counts[dependent] -= 1;
                    unblocked.extend((pending_counts[dependent] == 0).then_some(dependent));
                }
            }
        }
    }
}

fn keep_unit_unchanged(_unit_index: usize, duration_us: u64, parts: &mut Vec<u64>) {
    parts.push(duration_us);
}

/// Unlike [`Unit::duration_us`], the result counts passes that ran in parallel once.
fn get_wall_us(unit: &Unit) -> u64 {
    unit.wall_us.unwrap_or_else(|| unit.compute_traced_us())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Units of 90, 20 and 20 µs on two job slots, followed by a link of 10 µs.
    fn create_schedule() -> Schedule {
        let create_step = |(index, duration_us)| Step {
            duration_us,
            unit_index: Some(index),
            dependency_count: 0,
            dependents: vec![3],
        };
        let mut steps: Vec<_> = [90, 20, 20].into_iter().enumerate().map(create_step).collect();
        steps.push(Step { duration_us: 10, unit_index: None, dependency_count: 3, dependents: Vec::new() });
        Schedule { steps, jobs: 2, wall_us: 100 }
    }

    #[test]
    fn only_savings_on_the_critical_path_reduce_wall_time() {
        let unit_savings = [[0, 20, 20], [30, 0, 0], [90, 0, 0]];
        assert_eq!(unit_savings.map(|savings_us| create_schedule().compute_saving_us(&savings_us)), [0, 30, 70]);
    }

    #[test]
    fn link_waits_for_every_part_of_a_split_unit() {
        let split_first_unit = |unit_index, duration_us, parts: &mut Vec<u64>| {
            if unit_index == 0 { parts.extend([50, 50]) } else { parts.push(duration_us) }
        };
        assert_eq!(create_schedule().simulate_wall_us(split_first_unit), 80);
    }
}
