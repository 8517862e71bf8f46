//! Detects templates that instantiate themselves once per element.

use super::context::{Context, quote_name};
use super::indirect_cost::{PassTimes, estimate_template_saving};
use super::item::{Advice, AdviceKind};
use super::location::{format_editable_location, locate_main_unit};
use super::rewrite_patterns::select_rewrite_pattern;
use super::template_statistics::{Basis, NestedTemplate, SavingCandidate, TemplateStatistics};
use crate::attribution::chains::{Branch, build_branches};
use crate::attribution::format_location;
use crate::attribution::walk::{AttributedPaths, Chain, Owner};
use crate::document::snippet::{Language, Snippet};
use crate::document::{format_count, format_duration, format_list, format_percent, quote_code};
use anyhow::Result;
use ck_build_profile::profile::NameId;
use std::cmp::Reverse;

pub(super) fn find_candidates(statistics: &TemplateStatistics) -> Vec<SavingCandidate> {
    let recursive_families = statistics.families.iter().filter(|(_, family)| family.recursion.is_confirmed);
    let candidates = recursive_families.map(|(&name, family)| {
        let nested_us: u64 = family.recursion.templates.values().map(|nested| nested.total_us).sum();
        SavingCandidate {
            subject: name,
            families: vec![name],
            basis: Basis::TotalTime,
            basis_us: family.cost.total_us,
            // The recursive templates of a family can nest in each other, so the family's total time caps their sum.
            sampled_us: nested_us.min(family.cost.total_us),
        }
    });
    candidates.collect()
}

/// `pass_times` has one element for each of `candidates`.
pub(super) fn build_items(
    context: &Context,
    statistics: &TemplateStatistics,
    candidates: &[SavingCandidate],
    pass_times: &[PassTimes],
) -> Result<Vec<Advice>> {
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let chains_by_candidate = collect_chains(context, statistics, candidates)?;
    let items = candidates.iter().zip(pass_times).zip(chains_by_candidate).map(|((candidate, pass_times), chains)| {
        let family = &statistics.families[&candidate.subject];
        let mut templates: Vec<_> =
            family.recursion.templates.iter().map(|(&name, nested)| (context.profile.get_name(name), nested)).collect();
        templates.sort_by_key(|&(name, nested)| (Reverse(nested.total_us), name));
        let mut evidence: Vec<_> =
            templates.iter().take(3).map(|(name, nested)| describe_template(context, name, nested)).collect();
        let branches = build_branches(context.profile, &chains, family.cost.total_us / 10);
        evidence.extend(describe_call_chains(&branches, family.cost.total_us));
        // Chains identify only families. If a candidate covers less than half of its family's time, the chains may go
        // through the family's other templates.
        let mut outer_candidates =
            candidates.iter().filter(|outer| outer.sampled_us * 2 > statistics.families[&outer.subject].cost.total_us);
        evidence.extend(outer_candidates.find_map(|outer| describe_overlap(context, outer.subject, &chains)));
        let estimate = estimate_template_saving(context, &candidate.families, pass_times)?;
        evidence.extend(estimate.evidence.into_iter().chain(statistics.describe_sampling()));
        let name = context.profile.get_name(candidate.subject);
        let pattern = select_rewrite_pattern(templates.first().map_or(name, |(name, _)| name));
        let title = format!("Replace the recursion in {}", context.quote_family(candidate.subject));
        let item = Advice::new(AdviceKind::RecursiveTemplate, name, title, estimate.saving, evidence, pattern.change);
        let definition = templates.first().and_then(|(_, nested)| nested.definition);
        let location = format_editable_location(context, definition).or_else(|| locate_main_unit(context, pass_times));
        Ok(Advice { location, snippet: Some(Snippet::new(Language::Cpp, pattern.example)), ..item })
    });
    items.collect()
}

/// Returns the caller chains of each of `candidates`, extrapolated from the sample.
fn collect_chains(
    context: &Context,
    statistics: &TemplateStatistics,
    candidates: &[SavingCandidate],
) -> Result<Vec<Vec<Chain>>> {
    let chains_by_pass = statistics.sample.map_passes(|sampled| {
        let attributed = AttributedPaths::load(context.profile, &context.ownership, sampled.unit_index, sampled.pass)?;
        let scale_chain = |chain: Chain| Chain { total_us: sampled.scale_value(chain.total_us), ..chain };
        let find_chains = |candidate: &SavingCandidate| {
            attributed.find_chains(candidate.subject).into_iter().map(scale_chain).collect()
        };
        Ok(candidates.iter().map(find_chains).collect::<Vec<Vec<Chain>>>())
    })?;
    let mut chains_by_candidate: Vec<Vec<Chain>> = candidates.iter().map(|_| Vec::new()).collect();
    for pass_chains in chains_by_pass {
        chains_by_candidate.iter_mut().zip(pass_chains).for_each(|(chains, new_chains)| chains.extend(new_chains));
    }
    Ok(chains_by_candidate)
}

fn describe_template(context: &Context, name: &str, nested: &NestedTemplate) -> String {
    let definition = nested
        .definition
        .map(|location| format!(" (defined at {})", quote_code(&format_location(context.profile, location))));
    format!(
        "{}{} recurses up to {} levels deep. Its {} instantiations take {}, including the templates that they instantiate.",
        quote_name(name),
        definition.unwrap_or_default(),
        nested.max_depth,
        format_count(nested.instantiation_count),
        format_duration(nested.total_us)
    )
}

fn describe_call_chains(branches: &[Branch], total_us: u64) -> Option<String> {
    let describe_branch = |branch: &Branch| {
        let callers: Vec<_> = branch.callers.iter().take(5).map(|name| quote_name(name)).collect();
        format!("{} ({} of the time)", callers.join(" ← "), format_percent(branch.time_us, total_us))
    };
    let chains = format_list(branches.iter().take(2).map(describe_branch), 2);
    (!branches.is_empty()).then(|| format!("Main callers, innermost first: {chains}."))
}

/// Returns `None` unless over 10% of the time of `chains` is inside `outer_family`.
fn describe_overlap(context: &Context, outer_family: NameId, chains: &[Chain]) -> Option<String> {
    let total_us: u64 = chains.iter().map(|chain| chain.total_us).sum();
    let nested_chains = chains.iter().filter(|chain| chain.links.contains(&Owner::Family(outer_family)));
    let nested_us: u64 = nested_chains.map(|chain| chain.total_us).sum();
    (nested_us * 10 > total_us).then(|| {
        format!(
            "{} of this time is spent inside {}, so the savings of the two items overlap.",
            format_percent(nested_us, total_us),
            context.quote_family(outer_family)
        )
    })
}
