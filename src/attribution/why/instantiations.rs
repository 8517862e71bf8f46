//! `why` on a family, a template or a header.

use super::explanation::{Explanation, sum_costs_by_name};
use super::lookup::{self, NameMatch};
use super::subject_cost::{SubjectCost, SubjectKind};
use super::{arguments, backend, causes};
use crate::attribution::chains::build_branches;
use crate::attribution::location::format_location;
use crate::attribution::sample::Sample;
use crate::config::Project;
use anyhow::Result;
use ck_build_profile::profile::{Cost, Profile};

/// Chains and arguments are read from at most this many passes. Costs are summed over all passes.
const MAX_SAMPLED_PASSES: usize = 200;

pub fn explain_subject<'p>(
    profile: &'p Profile,
    project: &Project,
    subject: NameMatch<'p>,
    max_rows: usize,
) -> Result<Explanation> {
    let weighted_passes = subject.costs.iter().map(|&(sampled, cost)| (sampled, cost.total_us.max(1)));
    let sample = Sample::from_weights(weighted_passes, MAX_SAMPLED_PASSES);
    let ownership = sample.classify_families(profile, project)?;
    let (mut causes, mut analysis, backend) = match subject.kind {
        SubjectKind::Header => {
            (causes::find_header_causes(profile, &ownership, &sample, subject.id)?, <_>::default(), None)
        }
        _ => (
            causes::find_family_causes(profile, &ownership, &sample, subject.id)?,
            arguments::analyze_templates(profile, &sample, subject.id, subject.get_template_name())?,
            backend::find_by_family(
                profile,
                profile.get_name(subject.id),
                subject.costs.iter().map(|row| row.0),
                max_rows,
            )?,
        ),
    };
    let mut cost = Cost::default();
    subject.costs.iter().for_each(|&(_, pass_cost)| cost += pass_cost);
    let (mut members, mut other_matches) = (lookup::find_members(profile, &subject)?, subject.other_matches);
    for rows in [&mut causes.project_callers, &mut causes.callees, &mut members, &mut other_matches] {
        rows.truncate(max_rows);
    }
    analysis.templates.truncate(max_rows);
    analysis.lambdas.truncate(max_rows);
    let min_branch_us = causes.total_us / (max_rows as u64).saturating_mul(3).max(1);
    Ok(Explanation {
        subject: SubjectCost {
            definition: subject.definition.map(|definition| format_location(profile, definition)),
            ..SubjectCost::new(profile, &subject.name, subject.kind, cost)
        },
        architectures: sum_costs_by_name(subject.costs.iter().map(|(sampled, cost)| (&*sampled.pass.arch, *cost))),
        units: sum_costs_by_name(
            subject.costs.iter().map(|(sampled, cost)| (&*profile.units[sampled.unit_index].name, *cost)),
        ),
        templates: analysis.templates,
        lambdas: analysis.lambdas,
        project_callers: causes.project_callers,
        chains: build_branches(profile, &causes.chains, min_branch_us),
        chains_total_us: causes.total_us,
        attributed_us: causes.chains.iter().map(|chain| chain.total_us).sum::<u64>().min(causes.total_us),
        callees: causes.callees,
        arguments: analysis.arguments,
        backend,
        sampled_pass_count: (!sample.is_complete).then_some(sample.passes.len()),
        members,
        other_matches,
    })
}
