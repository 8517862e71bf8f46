//! Predicts the CPU time and the wall time of recompiling a set of units, and of the links that follow.
//!
//! The model has three consecutive stages: precompiled headers and modules, the other compiles, and the links. A
//! simulation of the whole build for each of several thousand headers would take seconds.

use super::dependencies::DependencyIndex;
use super::index_set::IndexSet;
use ck_build_profile::profile::{PassMetrics, Profile, Step, StepKind, Unit};
use foldhash::HashMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZeroU32;

/// With more steps per job slot than this, the slots are assumed to stay busy until the stage ends.
const MAX_SIMULATED_STEPS_PER_JOB: usize = 4;
/// clang 19 took about this long to write each span of leveldb's traces, and as long again to record it.
const MAX_WRITE_US_PER_SPAN: u64 = 3;
/// The part of a traced compile of leveldb that GCC 12 spent in its timers and in the preloaded library.
const GCC_TRACING_PERCENT: u64 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct RebuildTime {
    pub unit_count: usize,
    /// The CPU time of the compiles.
    pub rebuild_us: u64,
    /// The CPU time of the links that follow.
    pub link_us: u64,
    pub wall_us: u64,
}

struct UnitTime {
    cpu_us: u64,
    wall_us: u64,
    is_provider: bool,
    /// An index into `TimeModel::link_groups`.
    link_group: usize,
}

/// The links that run after any unit of one target is compiled.
struct LinkGroup {
    links: IndexSet,
    longest_chain_us: u64,
}

pub struct TimeModel {
    pub job_count: u32,
    units: Vec<UnitTime>,
    link_groups: Vec<LinkGroup>,
    link_durations_us: Vec<u64>,
}

/// Returns the CPU time of `unit` without the cost of tracing. clang writes its trace after the last span, so the time
/// outside the spans bounds the time to write it on a fast machine.
fn estimate_untraced_cpu_us(unit: &Unit) -> u64 {
    let sum_passes =
        |get_value: fn(&PassMetrics) -> u64| -> u64 { unit.passes.iter().map(|pass| get_value(&pass.metrics)).sum() };
    let to_cpu_us = |traced_us: u64| (traced_us as f64 * unit.compute_cpu_scale()) as u64;
    let duration_us = unit.compute_duration_us();
    let outside_us = duration_us.saturating_sub(to_cpu_us(sum_passes(|metrics| metrics.compile_us)));
    let write_us = outside_us.min(sum_passes(|metrics| metrics.span_count).saturating_mul(MAX_WRITE_US_PER_SPAN));
    let gcc_us = to_cpu_us(sum_passes(|metrics| if metrics.has_estimated_headers { metrics.compile_us } else { 0 }));
    duration_us.saturating_sub(2 * write_us + gcc_us / 100 * GCC_TRACING_PERCENT)
}

impl TimeModel {
    /// `job_count` defaults to that of the profiled build.
    pub fn new(profile: &Profile, index: &DependencyIndex, job_count: Option<NonZeroU32>) -> Self {
        let timeline = profile.timeline.as_ref();
        let steps = timeline.map_or(&[][..], |timeline| &timeline.steps);
        let links: Vec<&Step> = steps.iter().filter(|step| step.kind == StepKind::Link).collect();
        let link_durations_us: Vec<u64> =
            links.iter().map(|link| link.cpu_us.unwrap_or_else(|| link.compute_duration_us())).collect();
        let mut links_by_input = HashMap::<&str, Vec<usize>>::default();
        for (link_index, link) in links.iter().enumerate() {
            for &dependency in &link.dependencies {
                links_by_input.entry(&steps[dependency as usize].output).or_default().push(link_index);
            }
        }
        let list_links = |output: &str| links_by_input.get(output).map_or(&[][..], Vec::as_slice);
        // Steps are sorted by start time, so a link precedes the links that read its output.
        let mut chains: Vec<Option<LinkGroup>> = links.iter().map(|_| None).collect();
        let combine_chains = |chains: &[Option<LinkGroup>], link_indexes: &[usize]| {
            let mut group = LinkGroup { links: IndexSet::default(), longest_chain_us: 0 };
            for chain in link_indexes.iter().filter_map(|&link_index| chains[link_index].as_ref()) {
                group.links.insert_all(&chain.links);
                group.longest_chain_us = group.longest_chain_us.max(chain.longest_chain_us);
            }
            group
        };
        for (link_index, link) in links.iter().enumerate().rev() {
            let mut chain = combine_chains(&chains, list_links(&link.output));
            chain.links.insert(link_index);
            chain.longest_chain_us += link_durations_us[link_index];
            chains[link_index] = Some(chain);
        }
        let providers: IndexSet = index.iter_provider_units().collect();
        let (mut link_groups, mut group_indexes) = (Vec::new(), HashMap::default());
        let measure_unit = |(unit_index, unit): (usize, &Unit)| {
            let link_group = *group_indexes.entry(list_links(&unit.key)).or_insert_with_key(|link_indexes| {
                link_groups.push(combine_chains(&chains, link_indexes));
                link_groups.len() - 1
            });
            // Passes that run in parallel make the wall time shorter than the CPU time. Load makes it longer.
            let cpu_us = estimate_untraced_cpu_us(unit);
            let wall_us = unit.wall_us.map_or(cpu_us, |wall_us| wall_us.min(cpu_us));
            UnitTime { cpu_us, wall_us, is_provider: providers.contains(unit_index), link_group }
        };
        let units = profile.units.iter().enumerate().map(measure_unit).collect();
        let job_count = job_count.map(u32::from).or_else(|| Some(timeline?.count_job_slots())).unwrap_or(1).max(1);
        Self { job_count, units, link_groups, link_durations_us }
    }

    pub fn get_cpu_us(&self, unit_index: usize) -> u64 {
        self.units[unit_index].cpu_us
    }

    pub fn predict_time(&self, units: &IndexSet) -> RebuildTime {
        let (mut time, mut stages) = (RebuildTime::default(), [Vec::new(), Vec::new()]);
        let (mut links, mut longest_chain_us, mut previous_group) = (IndexSet::default(), 0, None);
        for unit in units.iter().map(|unit_index| &self.units[unit_index]) {
            time.unit_count += 1;
            time.rebuild_us += unit.cpu_us;
            stages[usize::from(unit.is_provider)].push(unit.wall_us);
            if previous_group.replace(unit.link_group) != Some(unit.link_group) {
                links.insert_all(&self.link_groups[unit.link_group].links);
                longest_chain_us = longest_chain_us.max(self.link_groups[unit.link_group].longest_chain_us);
            }
        }
        time.link_us = links.iter().map(|link_index| self.link_durations_us[link_index]).sum();
        time.wall_us = stages.iter().map(|durations_us| self.compute_stage_us(durations_us)).sum::<u64>()
            + longest_chain_us.max(time.link_us / u64::from(self.job_count));
        time
    }

    /// Returns the wall time of independent steps, each of which starts in the first free job slot.
    fn compute_stage_us(&self, durations_us: &[u64]) -> u64 {
        let (job_count, longest_us) = (self.job_count as usize, durations_us.iter().copied().max().unwrap_or(0));
        if durations_us.len() <= job_count || durations_us.len() > job_count * MAX_SIMULATED_STEPS_PER_JOB {
            return longest_us.max(durations_us.iter().sum::<u64>() / job_count as u64);
        }
        let (first_steps, later_steps) = durations_us.split_at(job_count);
        let mut slot_ends_us: BinaryHeap<_> = first_steps.iter().copied().map(Reverse).collect();
        for duration_us in later_steps {
            slot_ends_us.peek_mut().expect("`job_count` is positive").0 += duration_us;
        }
        slot_ends_us.into_iter().map(|Reverse(end_us)| end_us).max().unwrap_or(0)
    }
}
