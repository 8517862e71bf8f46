//! Scheduling metrics of a build: parallelism, critical path, idle tail and the memory limit on jobs.

use super::model::Profile;
use super::timeline::{Step, Timeline};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

/// The number of steps that ran from `from_us` until the next level's `from_us`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct ParallelismLevel {
    pub from_us: u64,
    #[serde(rename = "running")]
    pub running_count: u32,
}

/// The final interval of a build that maximizes idle slot time minus busy slot time. A short burst of steps, such as
/// many archives that are created at once, does not split the interval.
#[derive(Debug, Clone, PartialEq)]
pub struct IdleTail {
    pub start_us: u64,
    pub duration_us: u64,
    /// The idle time, summed over all job slots.
    pub idle_us: u64,
    /// The indexes of the steps that ran in the interval, sorted by descending overlap with it.
    pub steps: Vec<usize>,
}

impl Timeline {
    /// Returns, for each step, the lowest job slot that was free when the step started.
    pub fn assign_job_slots(&self) -> Vec<u32> {
        let mut busy_slots: BinaryHeap<Reverse<(u64, u32)>> = BinaryHeap::new();
        let mut free_slots = BTreeSet::new();
        let slots = self.steps.iter().map(|step| {
            while let Some(&Reverse((_, slot))) = busy_slots.peek().filter(|Reverse((end, _))| *end <= step.start_us) {
                busy_slots.pop();
                free_slots.insert(slot);
            }
            let slot = free_slots.pop_first().unwrap_or(busy_slots.len() as u32);
            busy_slots.push(Reverse((step.end_us, slot)));
            slot
        });
        slots.collect()
    }

    /// Returns the step indexes of the dependency chain with the greatest total duration, first step first. That
    /// duration is a lower bound on the wall time at any `-j`.
    pub fn find_critical_path(&self) -> Vec<usize> {
        // A step starts after its dependencies end. A dependency sorts after its dependent only if it has zero duration
        // or the log is unreliable, and is then ignored.
        let mut order: Vec<usize> = (0..self.steps.len()).collect();
        order.sort_by_key(|&index| (self.steps[index].start_us, self.steps[index].end_us));
        let mut chains: Vec<Option<(u64, Option<usize>)>> = vec![None; self.steps.len()];
        for index in order {
            let step = &self.steps[index];
            let get_chain = |&dependency: &u32| Some(((*chains.get(dependency as usize)?)?.0, dependency as usize));
            let longest = step.dependencies.iter().filter_map(get_chain).max();
            let dependency_chain_us = longest.map_or(0, |(chain_us, _)| chain_us);
            chains[index] =
                Some((dependency_chain_us + step.compute_duration_us(), longest.map(|(_, dependency)| dependency)));
        }
        let last = (0..chains.len()).max_by_key(|&index| chains[index].map(|(chain_us, _)| chain_us));
        let mut path: Vec<usize> = std::iter::successors(last, |&index| chains[index]?.1).collect();
        path.reverse();
        path
    }

    /// Returns a level for each change in the number of running steps. The last level has no running step.
    pub fn compute_parallelism(&self) -> Vec<ParallelismLevel> {
        self.compute_weighted_load(|_| 1)
    }

    /// Returns a level for each change in the sum of `get_weight` over the running steps.
    pub fn compute_weighted_load(&self, get_weight: impl Fn(&Step) -> u32) -> Vec<ParallelismLevel> {
        let timed_steps = self.steps.iter().filter(|step| step.compute_duration_us() > 0);
        let get_changes =
            |step: &Step| [(step.start_us, get_weight(step) as i32), (step.end_us, -(get_weight(step) as i32))];
        let mut changes: Vec<(u64, i32)> = timed_steps.flat_map(get_changes).collect();
        changes.sort_unstable();
        let mut levels: Vec<ParallelismLevel> = Vec::new();
        for simultaneous_changes in changes.chunk_by(|left, right| left.0 == right.0) {
            let change: i32 = simultaneous_changes.iter().map(|(_, change)| change).sum();
            if change != 0 {
                let running = levels.last().map_or(0, |level| level.running_count).saturating_add_signed(change);
                levels.push(ParallelismLevel { from_us: simultaneous_changes[0].0, running_count: running });
            }
        }
        levels
    }

    /// Returns Ninja's `-j`, or the peak number of concurrent steps if `-j` is unknown.
    pub fn count_job_slots(&self) -> u32 {
        let find_peak = || self.compute_parallelism().iter().map(|level| level.running_count).max().unwrap_or(1);
        self.job_count.filter(|&jobs| jobs > 0).unwrap_or_else(find_peak)
    }

    /// Returns `None` for a build that has one job slot, or that used its slots until the end.
    pub fn find_idle_tail(&self) -> Option<IdleTail> {
        let (levels, slots) = (self.compute_parallelism(), self.count_job_slots());
        let (mut surplus, mut best) = (0, (0, levels.len()));
        for (index, pair) in levels.windows(2).enumerate().rev() {
            let idle_minus_busy = i128::from(slots) - 2 * i128::from(pair[0].running_count);
            surplus += idle_minus_busy * i128::from(pair[1].from_us - pair[0].from_us);
            if surplus >= best.0 {
                best = (surplus, index);
            }
        }
        let tail = &levels[best.1..];
        let (start_us, end_us) = (tail.first()?.from_us, tail.last()?.from_us);
        let compute_idle_us = |pair: &[ParallelismLevel]| {
            (pair[1].from_us - pair[0].from_us) * u64::from(slots.saturating_sub(pair[0].running_count))
        };
        let compute_overlap_us =
            |index: usize| self.steps[index].end_us.saturating_sub(self.steps[index].start_us.max(start_us));
        let mut steps: Vec<usize> = (0..self.steps.len()).filter(|&index| compute_overlap_us(index) > 0).collect();
        steps.sort_by_key(|&index| Reverse(compute_overlap_us(index)));
        let idle_us = tail.windows(2).map(compute_idle_us).sum();
        (end_us > start_us).then_some(IdleTail { start_us, duration_us: end_us - start_us, idle_us, steps })
    }
}

impl Profile {
    /// Returns the largest `-j`, at least 1, at which the units with the highest peak memory fit in `memory_bytes`
    /// together. Each job beyond the number of units counts as the highest peak. Returns `None` if no unit's memory was
    /// measured.
    pub fn compute_max_safe_jobs(&self, memory_bytes: u64) -> Option<u32> {
        let peaks = self.units.iter().filter_map(|unit| Some(unit.usage?.peak_memory_bytes));
        count_fitting_jobs(peaks.filter(|&peak| peak > 0).collect(), memory_bytes)
    }
}

fn count_fitting_jobs(mut peaks: Vec<u64>, mut free_bytes: u64) -> Option<u32> {
    peaks.sort_unstable_by_key(|&peak| Reverse(peak));
    let max_peak = *peaks.first()?;
    let fitting_count = peaks
        .iter()
        .map_while(|&peak| free_bytes.checked_sub(peak).map(|remaining_bytes| free_bytes = remaining_bytes))
        .count();
    Some(u32::try_from(fitting_count as u64 + free_bytes / max_peak).unwrap_or(u32::MAX).max(1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::StepKind;

    /// Returns a code generator, a long compile that depends on it, two short parallel compiles, and a final link.
    fn create_timeline() -> Timeline {
        let create_step = |(start_us, end_us, after): (u64, u64, &[u32])| Step {
            cpu_us: None,
            output: String::new(),
            kind: StepKind::Compile,
            start_us,
            end_us,
            dependencies: after.to_vec(),
        };
        let steps = [(0, 10, &[][..]), (0, 25, &[]), (10, 90, &[0]), (25, 40, &[]), (90, 100, &[1, 2, 3])];
        Timeline { steps: steps.map(create_step).into(), job_count: Some(2), ..Timeline::default() }
    }

    #[test]
    fn steps_use_the_first_free_slot() {
        assert_eq!(create_timeline().assign_job_slots(), [0, 1, 0, 1, 0]);
    }

    #[test]
    fn critical_path_follows_dependencies() {
        assert_eq!(create_timeline().find_critical_path(), [0, 2, 4]);
        assert!(Timeline::default().find_critical_path().is_empty());
    }

    #[test]
    fn idle_tail_starts_when_slots_become_permanently_idle() {
        let levels: Vec<_> =
            create_timeline().compute_parallelism().iter().map(|level| (level.from_us, level.running_count)).collect();
        assert_eq!(levels, [(0, 2), (40, 1), (100, 0)]);
        assert_eq!(
            create_timeline().find_idle_tail(),
            Some(IdleTail { start_us: 40, duration_us: 60, idle_us: 60, steps: vec![2, 4] })
        );
    }

    #[test]
    fn short_burst_does_not_split_the_idle_tail() {
        let create_step = |(start_us, end_us)| Step { start_us, end_us, ..create_timeline().steps[0].clone() };
        let spans = [[(0, 40); 3].as_slice(), &[(0, 90)], &[(90, 91); 4], &[(91, 100)]].concat();
        let timeline =
            Timeline { steps: spans.into_iter().map(create_step).collect(), job_count: Some(4), ..Timeline::default() };
        assert_eq!(timeline.find_idle_tail().map(|tail| (tail.start_us, tail.idle_us)), Some((40, 3 * 59)));
    }

    #[test]
    fn job_limit_fits_the_highest_memory_peaks() {
        let count_jobs = |memory_bytes| count_fitting_jobs(vec![1, 8, 4, 1], memory_bytes);
        assert_eq!([5, 11, 12, 13, 14, 30].map(count_jobs), [1, 1, 2, 3, 4, 6].map(Some));
        assert_eq!(count_fitting_jobs(Vec::new(), 10), None);
    }
}
