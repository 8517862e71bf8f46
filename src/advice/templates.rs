//! Reads the template tables once for both the recursion detector and the lambda detector.
//!
//! The tables are large, so a sample of passes selects the families and the fraction of their time that is avoidable.
//! The families' time is then summed over all passes, so no saving exceeds the measured time.

use super::context::Context;
use super::indirect_cost::{MAX_INDIRECT_COST_FACTOR, PassTimes};
use super::item::{Advice, MAX_ITEMS_PER_KIND};
use super::template_statistics::{Basis, LambdaStatistics, SavingCandidate, TemplateStatistics};
use super::{lambdas, recursion};
use crate::attribution::sample::Sample;
use crate::attribution::scale_by_ratio;
use anyhow::Result;
use ck_build_profile::profile::Profile;
use ck_build_profile::profile::subsets::{LAMBDA_TEMPLATES, NESTED_FAMILIES};
use std::cmp::Reverse;

pub(super) fn generate_advice(context: &Context) -> Result<Vec<Advice>> {
    let statistics = TemplateStatistics::new(context)?;
    let select_largest = |mut candidates: Vec<SavingCandidate>| {
        candidates
            .retain(|candidate| candidate.sampled_us * MAX_INDIRECT_COST_FACTOR >= context.compute_min_saving_us());
        candidates
            .sort_by_key(|candidate| (Reverse(candidate.sampled_us), context.profile.get_name(candidate.subject)));
        candidates.truncate(MAX_ITEMS_PER_KIND);
        candidates
    };
    let recursion_candidates = select_largest(recursion::find_candidates(&statistics));
    let mut lambda_candidates = select_largest(lambdas::find_candidates(context, &statistics));
    for candidate in &mut lambda_candidates {
        candidate.sampled_us += lambdas::estimate_body_us(&statistics, candidate);
    }
    let candidates: Vec<_> = recursion_candidates.iter().chain(&lambda_candidates).collect();
    let mut recursion_times = measure_candidates(context.profile, &candidates)?;
    let lambda_times = recursion_times.split_off(recursion_candidates.len());
    let mut items = recursion::build_items(context, &statistics, &recursion_candidates, &recursion_times)?;
    for (candidate, pass_times) in lambda_candidates.iter().zip(lambda_times) {
        items.extend(lambdas::build_item(context, &statistics, candidate, &pass_times)?);
    }
    Ok(items)
}

/// Returns the avoidable time of each of `candidates` in every pass of `profile`.
fn measure_candidates<'p>(profile: &'p Profile, candidates: &[&SavingCandidate]) -> Result<Vec<PassTimes<'p>>> {
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let mut family_mask = vec![false; profile.names().len()];
    candidates.iter().flat_map(|candidate| &candidate.families).for_each(|family| family_mask[family.index()] = true);
    let all_passes = Sample::from_all_passes(profile);
    let (nested_families, lambda_templates) =
        (profile.open_subset(NESTED_FAMILIES)?, profile.open_subset(LAMBDA_TEMPLATES)?);
    let needs_basis = |basis| candidates.iter().any(|candidate| candidate.basis == basis);
    let (needs_families, needs_templates) = (needs_basis(Basis::TotalTime), needs_basis(Basis::DuplicateTime));
    let times_by_pass = all_passes.map_passes(|sampled| {
        let mut families = if needs_families { nested_families.load_rows(sampled.pass)? } else { Vec::new() };
        families.retain(|row| family_mask[row.name.index()]);
        let mut templates = if needs_templates { lambda_templates.load_rows(sampled.pass)? } else { Vec::new() };
        templates.retain(|row| family_mask[row.family.index()]);
        let measure_candidate = |candidate: &&SavingCandidate| {
            let family_rows = families.iter().filter(|row| candidate.families.contains(&row.name));
            let template_rows = templates.iter().filter(|row| candidate.families.contains(&row.family));
            let basis_us = match candidate.basis {
                Basis::TotalTime => family_rows.map(|row| row.cost.total_us).sum(),
                Basis::DuplicateTime => template_rows
                    .filter_map(|row| Some(LambdaStatistics::from_template(sampled, row)?.duplicate_us))
                    .sum(),
            };
            scale_by_ratio(basis_us, candidate.sampled_us, candidate.basis_us).min(sampled.pass.metrics.template_us)
        };
        Ok(candidates.iter().map(measure_candidate).collect::<Vec<_>>())
    })?;
    let collect_times = |index: usize| {
        let times = all_passes.passes.iter().zip(&times_by_pass).map(|(sampled, times_us)| (*sampled, times_us[index]));
        times.filter(|&(_, time_us)| time_us > 0).collect()
    };
    Ok((0..candidates.len()).map(collect_times).collect())
}
