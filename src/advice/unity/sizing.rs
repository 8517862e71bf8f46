//! Selects the number of batches. Fewer batches take less CPU time, but more wall time and memory.

use super::batches::Batches;
use crate::advice::context::Context;
use crate::advice::schedule::Schedule;
use crate::attribution::scale_by_ratio;
use foldhash::HashMap;

/// Smaller batches rebuild faster, so they are preferred if they forgo at most this percentage of the saving.
const MAX_FORGONE_PERCENT: u64 = 1;

pub(super) fn select_batch_count(context: &Context, mut batches: Batches) -> Batches {
    let max_saving_us = batches.estimate_saving_us();
    loop {
        let next = batches.clone().redistribute(batches.min_count + batches.min_count.div_ceil(3));
        let is_next_free = next.estimate_saving_us() * 100 > max_saving_us * (100 - MAX_FORGONE_PERCENT);
        let raises_wall_time = |schedule| simulate_wall_us(schedule, &batches) > schedule.wall_us;
        let is_feasible =
            || !context.schedule.as_ref().is_some_and(raises_wall_time) && fits_in_memory(context, &batches);
        if batches.min_count >= batches.sources.len() || (!is_next_free && is_feasible()) {
            return batches;
        }
        batches = next;
    }
}

/// Returns the build's wall time with `batches`.
pub(super) fn simulate_wall_us(schedule: &Schedule, batches: &Batches) -> u64 {
    let mut durations_us: HashMap<usize, u64> = HashMap::default();
    for group in batches.iter_groups() {
        durations_us.extend(group.iter().map(|&index| (batches.sources[index].unit_index, 0)));
        durations_us.insert(batches.sources[group[0]].unit_index, batches.estimate_group_us(group));
    }
    schedule.simulate_wall_us(|unit_index, duration_us, parts| {
        parts.push(durations_us.get(&unit_index).copied().unwrap_or(duration_us));
    })
}

/// Whether as many batches as there are jobs fit in the machine's memory. Memory is assumed to grow like time.
fn fits_in_memory(context: &Context, batches: &Batches) -> bool {
    let machine = context.profile.provenance.machine.as_ref().filter(|machine| machine.memory_bytes > 0);
    let Some((machine, schedule)) = machine.zip(context.schedule.as_ref()) else { return true };
    batches.iter_groups().all(|group| {
        let usages = group.iter().filter_map(|&index| context.profile.units[batches.sources[index].unit_index].usage);
        usages.max_by_key(|usage| usage.cpu_us).is_none_or(|usage| {
            let peak_bytes = scale_by_ratio(usage.peak_memory_bytes, batches.estimate_group_us(group), usage.cpu_us);
            let job_count = u64::from(schedule.jobs).min(context.profile.units.len().div_ceil(group.len()) as u64);
            peak_bytes.saturating_mul(job_count) <= machine.memory_bytes
        })
    })
}
