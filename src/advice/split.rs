//! Detects units that delay the end of the build while job slots are idle, and plans how to split them.

use super::context::{Context, quote_name};
use super::item::{Advice, AdviceKind};
use super::saving::Saving;
use super::schedule::Schedule;
use super::unit_breakdown::{IndivisibleWork, UnitCostBreakdown};
use crate::document::{format_duration, format_list};
use anyhow::Result;
use ck_build_profile::profile::LongName;
use ck_build_profile::symbol::demangle;
use std::cmp::Reverse;

const MAX_SPLIT_UNITS: usize = 8;
const PART_COUNTS: [usize; 7] = [2, 3, 4, 6, 8, 12, 16];
/// A split adds files and compile time, so it must save more than this percentage of the wall time.
const MIN_SAVING_PERCENT: u64 = 10;
/// The largest acceptable ratio of added compile time to saved wall time.
const MAX_OVERHEAD_FACTOR: u64 = 4;
const MAX_LISTED_WORK_ITEMS: usize = 4;

/// Splits each of `units` into `part_count` parts.
struct SplitPlan<'a, 'p> {
    units: &'a [UnitCostBreakdown<'p>],
    part_count: usize,
    wall_saving_us: u64,
}

impl<'a, 'p> SplitPlan<'a, 'p> {
    fn new(schedule: &Schedule, units: &'a [UnitCostBreakdown<'p>], part_count: usize) -> Self {
        let split_wall_us = schedule.simulate_wall_us(|unit_index, duration_us, parts| {
            match units.iter().find(|unit| unit.scheduled.unit_index == unit_index) {
                Some(unit) => parts.extend(unit.partition_work(part_count).iter().map(|part| part.duration_us)),
                None => parts.push(duration_us),
            }
        });
        Self { units, part_count, wall_saving_us: schedule.wall_us.saturating_sub(split_wall_us) }
    }

    /// Returns the compile time that the split adds.
    fn compute_overhead_us(&self) -> u64 {
        self.units.iter().map(|unit| unit.fixed_us * (self.part_count as u64 - 1)).sum()
    }

    fn count_new_files(&self) -> usize {
        self.units.len() * (self.part_count - 1)
    }
}

pub(super) fn generate_advice(context: &Context) -> Result<Vec<Advice>> {
    let Some(schedule) = &context.schedule else { return Ok(Vec::new()) };
    let min_saving_us = schedule.wall_us * MIN_SAVING_PERCENT / 100;
    if schedule.compute_idle_us() <= min_saving_us {
        return Ok(Vec::new());
    }
    let mut last_units = schedule.list_units();
    last_units.retain(|unit| unit.duration_us > min_saving_us);
    last_units.sort_by_key(|unit| Reverse(unit.end_us));
    let units = last_units.iter().take(MAX_SPLIT_UNITS);
    let units: Vec<UnitCostBreakdown> =
        units.filter_map(|&unit| UnitCostBreakdown::from_unit(context, unit).transpose()).collect::<Result<_>>()?;
    let plans: Vec<SplitPlan> = (1..=units.len())
        .flat_map(|unit_count| PART_COUNTS.map(|part_count| SplitPlan::new(schedule, &units[..unit_count], part_count)))
        .filter(|plan| plan.compute_overhead_us() <= plan.wall_saving_us * MAX_OVERHEAD_FACTOR)
        .collect();
    let max_saving_us = plans.iter().map(|plan| plan.wall_saving_us).max().unwrap_or(0);
    let near_optimal_plans = plans
        .iter()
        .filter(|plan| plan.wall_saving_us * 10 >= max_saving_us * 9 && plan.wall_saving_us > min_saving_us);
    let best_plan = near_optimal_plans.min_by_key(|plan| plan.count_new_files());
    best_plan.into_iter().map(|plan| build_item(context, schedule, plan)).collect()
}

fn build_item(context: &Context, schedule: &Schedule, plan: &SplitPlan) -> Result<Advice> {
    let SplitPlan { units, part_count, wall_saving_us } = *plan;
    let first_index = units[0].scheduled.unit_index;
    let (first_unit, first_name) = (&context.profile.units[first_index], context.quote_unit(first_index));
    let unit_durations = units.iter().map(|unit| {
        format!("{} ({})", context.quote_unit(unit.scheduled.unit_index), format_duration(unit.scheduled.duration_us))
    });
    let mut evidence = vec![
        format!(
            "With `-j {}` on an idle machine, the build takes {}. Job slots are idle at the end, while the build waits \
             for {}.",
            schedule.jobs,
            format_duration(schedule.wall_us),
            format_list(unit_durations, MAX_SPLIT_UNITS)
        ),
        format!("After the split, the build would take about {}.", format_duration(schedule.wall_us - wall_saving_us)),
        format!(
            "Each new file repeats the headers and the shared instantiations, which adds {} of compile time in total.",
            format_duration(plan.compute_overhead_us())
        ),
    ];
    let names: Vec<LongName> = context.profile.load_rows(units[0].pass)?;
    let quote_work = |work: &&IndivisibleWork| {
        let name = names.get(work.name_index as usize).map_or("", |name| &name.0);
        quote_name(&if work.is_mangled { demangle(name) } else { name.to_owned() })
    };
    for (number, part) in (1..).zip(units[0].partition_work(part_count)) {
        // Work of less than 5% of a part fits in any part, so it is not listed.
        let large_count = part.work.iter().take_while(|work| work.duration_us * 20 >= part.duration_us).count();
        let mut contents: Vec<_> =
            part.work.iter().take(large_count.min(MAX_LISTED_WORK_ITEMS)).map(quote_work).collect();
        if !contents.is_empty() {
            contents.extend((part.work.len() > contents.len()).then(|| "smaller definitions".to_owned()));
            let (part_duration, contents) = (format_duration(part.duration_us), format_list(contents, usize::MAX));
            evidence.push(format!("Part {number} of {first_name} (about {part_duration}): {contents}."));
        }
    }
    let title = match units.len() - 1 {
        0 => format!("Split {first_name} into {part_count} source files"),
        other_count => format!("Split {first_name} and {other_count} more into {part_count} source files each"),
    };
    let change = if first_unit.key.contains("Unity/unity_") {
        "This file is a CMake unity batch of several sources. Lower the target's `UNITY_BUILD_BATCH_SIZE`, or set \
         `SKIP_UNITY_BUILD_INCLUSION` on the slow sources."
    } else {
        "Move the functions or explicit instantiations of each part to a separate source file in the same target."
    };
    let saving = Saving::from_wall_time(wall_saving_us);
    let item = Advice::new(AdviceKind::SplitUnit, &first_unit.name, title, saving, evidence, change);
    Ok(Advice { location: first_unit.source.clone(), ..item })
}
