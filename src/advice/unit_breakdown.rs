//! Divides a unit's time into the work that every part of a split repeats and the work that can move between parts.

use super::context::Context;
use super::indirect_cost::compute_function_backend_us;
use super::root_instances::{compute_codegen_weight, compute_unshared_us};
use super::schedule::ScheduledUnit;
use crate::attribution::{Role, scale_by_ratio};
use anyhow::Result;
use ck_build_profile::profile::{Function, Instance, LongName, Pass, Profile};
use ck_build_profile::symbol::{demangle, extract_first_instance};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct UnitCostBreakdown<'p> {
    pub scheduled: ScheduledUnit,
    /// The time that every part repeats: headers and shared instantiations.
    pub fixed_us: u64,
    /// Longest first. The time in neither `fixed_us` nor `work` is assumed to be freely divisible.
    work: Vec<IndivisibleWork>,
    /// The pass whose [`LongName`] table has the names of `work`.
    pub pass: &'p Pass,
}

/// An instantiation or a function, which must be in one part.
pub(super) struct IndivisibleWork {
    pub duration_us: u64,
    pub name_index: u32,
    pub is_mangled: bool,
}

/// One of the source files that replace a split unit.
pub(super) struct Part<'a> {
    pub duration_us: u64,
    pub work: Vec<&'a IndivisibleWork>,
}

impl<'p> UnitCostBreakdown<'p> {
    /// Returns `None` if `scheduled` has fewer than 2 items of indivisible work.
    pub fn from_unit(context: &Context<'p>, scheduled: ScheduledUnit) -> Result<Option<Self>> {
        let profile = context.profile;
        let (unit, duration_us) = (&profile.units[scheduled.unit_index], scheduled.duration_us);
        let Some(pass) = unit.passes.iter().max_by_key(|pass| compute_non_header_us(pass)) else { return Ok(None) };
        let compile_us = unit.passes.iter().map(|pass| pass.metrics.compile_us).sum();
        let non_header_us = unit.passes.iter().map(compute_non_header_us).sum();
        let divisible_us =
            scale_by_ratio(unit.compute_traced_us().min(duration_us), non_header_us, compile_us).min(duration_us);
        // The other passes are assumed to divide in the same proportions as `pass`.
        let scale_to_unit = |time_us| scale_by_ratio(divisible_us, time_us, compute_non_header_us(pass));
        let instances: Vec<Instance> = profile.load_rows(pass)?;

        let mut fixed_us = duration_us - divisible_us;
        let is_system = |instance: &Instance| context.ownership.get_family_role(instance.family) == Role::System;
        let template_us = pass.metrics.template_us;
        let siblings = find_dominant_siblings(&instances, &profile.load_rows(pass)?, pass)
            .filter(|siblings| !is_system(siblings[0]) && template_us * 4 >= compute_non_header_us(pass));
        let mut work: Vec<IndivisibleWork> = match siblings {
            Some(siblings) => {
                // Every part repeats the instantiations that the siblings share.
                let shared_us = siblings[0].cost.total_us - compute_unshared_us(siblings[0], &instances);
                fixed_us += scale_to_unit(shared_us).min(divisible_us);
                let to_work = |instance: &Instance| IndivisibleWork {
                    duration_us: scale_by_ratio(
                        duration_us - fixed_us,
                        compute_unshared_us(instance, &instances),
                        template_us.saturating_sub(shared_us),
                    ),
                    name_index: instance.name,
                    is_mangled: false,
                };
                siblings.into_iter().map(to_work).collect()
            }
            None => {
                let (system_work, project_work): (Vec<_>, Vec<_>) =
                    list_roots_and_functions(profile, pass, &instances)?
                        .into_iter()
                        .partition(|(_, root)| root.is_some_and(is_system));
                let roots = instances.iter().filter(|instance| instance.is_root);
                let shared_us: u64 = roots.map(|root| root.cost.total_us - compute_unshared_us(root, &instances)).sum();
                // A trace does not show which function uses a system template, so every part is assumed to use it.
                let system_us: u64 = system_work.iter().map(|(work, _)| work.duration_us).sum();
                fixed_us = (fixed_us + scale_to_unit(shared_us + system_us)).min(duration_us);
                let scale_work =
                    |work: IndivisibleWork| IndivisibleWork { duration_us: scale_to_unit(work.duration_us), ..work };
                project_work.into_iter().map(|(work, _)| scale_work(work)).collect()
            }
        };
        work.sort_by_key(|work| Reverse(work.duration_us));
        Ok((work.len() > 1).then_some(Self { scheduled, fixed_us, work, pass }))
    }

    /// Greedily assigns each item of `work` to the shortest of `part_count` parts, then balances the parts with the
    /// freely divisible time.
    pub fn partition_work(&self, part_count: usize) -> Vec<Part<'_>> {
        let mut parts: Vec<Part> = (0..part_count).map(|_| Part { duration_us: 0, work: Vec::new() }).collect();
        for work in &self.work {
            let shortest = parts.iter_mut().min_by_key(|part| part.duration_us).expect("part_count is positive");
            shortest.duration_us += work.duration_us;
            shortest.work.push(work);
        }
        parts.sort_by_key(|part| Reverse(part.duration_us));
        let mut remaining_us = self.scheduled.duration_us - self.fixed_us;
        for (part, remaining_parts) in parts.iter_mut().zip((1..=part_count as u64).rev()) {
            let assigned_us = part.duration_us.max(remaining_us / remaining_parts);
            (part.duration_us, remaining_us) = (self.fixed_us + assigned_us, remaining_us.saturating_sub(assigned_us));
        }
        parts
    }
}

fn compute_non_header_us(pass: &Pass) -> u64 {
    pass.metrics.backend_us + pass.metrics.frontend_us.saturating_sub(pass.metrics.header_us)
}

/// Returns each outermost instantiation of `pass`, including its code generation, and each non-template function.
/// The second element of a pair is `None` for a non-template function.
fn list_roots_and_functions<'a>(
    profile: &Profile,
    pass: &Pass,
    instances: &'a [Instance],
) -> Result<Vec<(IndivisibleWork, Option<&'a Instance>)>> {
    let names: Vec<LongName> = profile.load_rows(pass)?;
    let get_name = |index: u32| names.get(index as usize).map_or("", |name| &name.0);
    let to_entry = |root: &'a Instance| {
        let duration_us = compute_unshared_us(root, instances);
        (IndivisibleWork { duration_us, name_index: root.name, is_mangled: false }, Some(root))
    };
    let mut entries: Vec<_> = instances.iter().filter(|instance| instance.is_root).map(to_entry).collect();
    let (mut all_functions_us, mut nested_functions_us) = (0, 0);
    for function in profile.load_rows::<Function>(pass)? {
        let (signature, duration_us) =
            (demangle(get_name(function.symbol)), compute_function_backend_us(pass, &function));
        all_functions_us += duration_us;
        let matches_signature = |work: &IndivisibleWork| {
            signature.strip_prefix(get_name(work.name_index)).is_some_and(|suffix| suffix.starts_with('('))
        };
        match entries.iter_mut().find(|(work, root)| root.is_some() && matches_signature(work)) {
            Some((work, _)) => work.duration_us += duration_us,
            None if signature.contains('<') => nested_functions_us += duration_us,
            None => {
                entries.push((IndivisibleWork { duration_us, name_index: function.symbol, is_mangled: true }, None))
            }
        }
    }
    // The back-end time of nested instantiations is attributed to the outermost instantiations, which caused them.
    let nested_backend_us = scale_by_ratio(pass.metrics.backend_us, nested_functions_us, all_functions_us);
    let total_weight = instances.iter().map(|instance| compute_codegen_weight(instance, instances)).sum();
    for (work, root) in &mut entries {
        let weight = root.map_or(0, |root| compute_codegen_weight(root, instances));
        work.duration_us += scale_by_ratio(nested_backend_us, weight, total_weight);
    }
    // An instantiation with a lambda argument must stay with the non-template function that defines the lambda.
    let non_template_us = entries.iter().filter(|(_, root)| root.is_none()).map(|(work, _)| work.duration_us).sum();
    let lambda_entries =
        entries.extract_if(.., |(_, root)| non_template_us > 0 && root.is_some_and(|root| root.has_lambda));
    let lambda_us = lambda_entries.map(|(work, _)| work.duration_us).sum();
    for (work, _) in entries.iter_mut().filter(|(_, root)| root.is_none()) {
        work.duration_us += scale_by_ratio(lambda_us, work.duration_us, non_template_us);
    }
    Ok(entries)
}

/// Whether the unit's source requests each of `siblings` separately: directly, or in a type list that an outermost
/// instantiation receives. The loop bodies and variants inside one kernel cannot move to another file.
fn can_move(siblings: &[&Instance], instances: &[Instance], names: &[LongName]) -> bool {
    let get_name = |instance: &Instance| names.get(instance.name as usize).map_or("", |name| name.0.as_str());
    if siblings.iter().all(|sibling| sibling.is_root) {
        return true;
    }
    let owners: Option<BTreeSet<&str>> =
        siblings.iter().map(|sibling| extract_first_instance(get_name(sibling))).collect();
    let is_listed = |owner: &&str| instances.iter().any(|root| root.is_root && get_name(root).contains(owner));
    owners.is_some_and(|owners| owners.len() == siblings.len() && owners.iter().all(is_listed))
}

/// Returns the movable instantiations of one template that together take 60% to 100% of the template time of `pass`,
/// longest first. A file's list of kernels is an example. The instantiations of a recursive template nest, and exceed
/// 100%.
fn find_dominant_siblings<'a>(instances: &'a [Instance], names: &[LongName], pass: &Pass) -> Option<Vec<&'a Instance>> {
    let mut by_template: BTreeMap<u32, Vec<&Instance>> = BTreeMap::new();
    instances.iter().for_each(|instance| by_template.entry(instance.template).or_default().push(instance));
    let sum_total_us = |siblings: &[&Instance]| siblings.iter().map(|instance| instance.cost.total_us).sum::<u64>();
    let dominant_range_us = pass.metrics.template_us * 6 / 10..=pass.metrics.template_us;
    let groups = by_template
        .into_values()
        .filter(|siblings| siblings.len() > 1 && dominant_range_us.contains(&sum_total_us(siblings)))
        .filter(|siblings| can_move(siblings, instances, names));
    let mut siblings = groups.max_by_key(|siblings| sum_total_us(siblings))?;
    siblings.sort_by_key(|instance| Reverse(instance.cost.total_us));
    Some(siblings)
}
