//! Derives the timeline, the source directory and the units' targets from the recorded steps.

use super::step::RecordedStep;
use ck_build_profile::profile::{Profile, Step, StepKind, Timeline, Unit, strip_root};
use foldhash::HashMap;
use std::collections::BTreeMap;
use std::path::Path;

/// Gives each compile and link of one command its own interval, and leaves a link only the CPU time that its compiles
/// did not use. `units` holds the measured units by key.
pub(super) fn separate_shared_commands(steps: &mut [RecordedStep], units: &mut BTreeMap<String, Unit>) {
    // For each link key, the end of its last compile and the CPU time of its compiles.
    let mut compile_totals: HashMap<String, (u64, u64)> = HashMap::default();
    // The compiles of one command are adjacent, and have the same start time.
    for command_steps in
        steps.chunk_by_mut(|left, right| (left.start_us, left.end_us) == (right.start_us, right.end_us))
    {
        let mut start_us = command_steps[0].start_us;
        for step in command_steps {
            if step.command.kind == StepKind::Link {
                continue;
            }
            let Some(unit) = units.get_mut(&step.key) else { continue };
            step.end_us = unit.wall_us.map_or(step.end_us, |wall_us| step.end_us.min(start_us + wall_us));
            step.start_us = std::mem::replace(&mut start_us, step.end_us);
            unit.wall_us = Some(step.end_us - step.start_us);
            if let Some(usage) = unit.usage.as_mut().filter(|usage| usage.peak_memory_bytes == 0 && usage.cpu_us > 0) {
                // The meter in a container without GNU time reports no memory.
                usage.peak_memory_bytes = step.usage.map_or(0, |usage| usage.peak_memory_bytes);
            }
            if let Some(link_key) = &step.link_key {
                let (end_us, cpu_us) = compile_totals.entry(link_key.clone()).or_default();
                (*end_us, *cpu_us) = (step.end_us.max(*end_us), *cpu_us + unit.compute_duration_us());
            }
        }
    }
    for step in steps {
        if let Some(&(end_us, cpu_us)) = compile_totals.get(&step.key) {
            step.start_us = end_us.clamp(step.start_us, step.end_us);
            step.usage.iter_mut().for_each(|usage| usage.cpu_us = usage.cpu_us.saturating_sub(cpu_us));
        }
    }
}

/// Sorts `steps` by start time. A link depends on the latest earlier steps that wrote its inputs, and becomes the
/// target of each of those units that has none.
pub(super) fn build_timeline(steps: &mut [RecordedStep], units: &mut BTreeMap<String, Unit>) -> Timeline {
    steps.sort_by_key(|step| (step.start_us, step.command.kind == StepKind::Link));
    let mut producers: HashMap<&str, u32> = HashMap::default();
    let mut compiles_by_link: HashMap<&str, Vec<u32>> = HashMap::default();
    let mut timeline = Timeline { job_count: Some(count_peak_jobs(steps)), ..Timeline::default() };
    let origin_us = steps.first().map_or(0, |step| step.start_us);
    for (index, step) in (0..).zip(&*steps) {
        let mut dependencies = compiles_by_link.remove(&*step.key).unwrap_or_default();
        dependencies.extend(step.command.inputs.iter().filter_map(|input| producers.get(&**input)));
        dependencies.sort_unstable();
        dependencies.dedup();
        for &dependency in dependencies.iter().filter(|_| step.command.kind == StepKind::Link) {
            if let Some(unit) = units.get_mut(&steps[dependency as usize].key) {
                unit.target.get_or_insert_with(|| step.command.output.rsplit('/').next().unwrap_or_default().into());
            }
        }
        producers.insert(&step.command.output, index);
        step.link_key.iter().for_each(|key| compiles_by_link.entry(key).or_default().push(index));
        timeline.steps.push(Step {
            output: step.key.clone(),
            kind: step.command.kind,
            start_us: step.start_us - origin_us,
            end_us: step.end_us - origin_us,
            dependencies,
            cpu_us: None,
        });
    }
    timeline
}

/// Returns the largest number of steps that ran at once, which stands for the command's `-j`.
fn count_peak_jobs(steps: &[RecordedStep]) -> u32 {
    let mut changes: Vec<(u64, i64)> = steps.iter().flat_map(|step| [(step.start_us, 1), (step.end_us, -1)]).collect();
    changes.sort_unstable();
    let counts = changes.iter().scan(0, |count, (_, change)| {
        *count += change;
        Some(*count)
    });
    counts.max().unwrap_or(0).max(1) as u32
}

/// Replaces the usage of each link that shared its command with compiles, or whose meter reported no memory.
pub(super) fn correct_link_usage(profile: &mut Profile, steps: &[RecordedStep]) {
    let steps_by_key: HashMap<&str, &RecordedStep> = steps.iter().map(|step| (&*step.key, step)).collect();
    let shared_keys: foldhash::HashSet<&str> = steps.iter().filter_map(|step| step.link_key.as_deref()).collect();
    for link in &mut profile.links {
        if shared_keys.contains(&*link.output) || link.usage.is_none_or(|usage| usage.peak_memory_bytes == 0) {
            link.usage = steps_by_key.get(&*link.output).and_then(|step| step.usage);
        }
    }
    let cpu_times: HashMap<&str, u64> =
        profile.links.iter().filter_map(|link| Some((&*link.output, link.usage?.cpu_us))).collect();
    for step in profile.timeline.iter_mut().flat_map(|timeline| &mut timeline.steps) {
        step.cpu_us = cpu_times.get(&*step.output).copied();
    }
}

/// Returns `project_root`, unless it contains fewer than half of `sources` and they have another common directory, as
/// in an out-of-tree build or one in a temporary directory.
pub fn select_source_root<'a>(project_root: &'a str, sources: impl Iterator<Item = &'a str>) -> &'a str {
    let (inside, outside): (Vec<&str>, Vec<&str>) =
        sources.partition(|source| strip_root(source, project_root).is_some());
    let directories = outside.first().into_iter().flat_map(|&source| Path::new(source).ancestors().skip(1));
    let mut common = directories
        .filter_map(Path::to_str)
        .filter(|directory| outside.iter().all(|source| strip_root(source, directory).is_some()));
    let Some(directory) = common.next().filter(|_| outside.len() > inside.len()) else { return project_root };
    // The headers of `PROJECT/src/*.cpp` are often in `PROJECT/include`.
    let directory =
        ["/src", "/source", "/csrc", "/lib"].iter().find_map(|name| directory.strip_suffix(name)).unwrap_or(directory);
    if matches!(directory, "" | "/" | "/usr") { project_root } else { directory }
}
