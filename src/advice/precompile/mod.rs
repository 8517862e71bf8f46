//! Detects headers that many units of a target include, and plans a precompiled header for them.

mod cost;
mod eligibility;
mod model;
mod plan;
mod selection;

use super::clashes::SourceSyntax;
use super::cmake::{CmakeProject, SourceLanguage, Target, attach_code, find_target_flags};
use super::context::Context;
use super::item::{Advice, AdviceKind};
use super::saving::Saving;
use crate::attribution::Role;
use crate::document::{format_duration, format_list, format_percent, format_quantity, quote_code};
use anyhow::Result;
use ck_build_profile::profile::{Header, NameId, Unit};
use cost::Estimate;
use eligibility::SkipReason;
use plan::{Member, Plan};
use rayon::prelude::*;
use selection::HeaderSample;
use std::collections::BTreeMap;

const MIN_UNITS: usize = 3;

pub(super) struct PrecompileAdvice {
    pub item: Advice,
    estimate: Estimate,
}

impl PrecompileAdvice {
    /// Returns the saving if only the units at `unit_indexes` remain to use the header.
    pub fn estimate_saving_us(&self, context: &Context, unit_indexes: &[usize]) -> u64 {
        self.estimate.estimate_saving_us(unit_indexes.iter().map(|&index| &context.profile.units[index]))
    }
}

/// Returns the groups of targets that can share a precompiled header. The first of each group builds it: the target that
/// is linked first, which therefore depends on no other.
pub(super) fn group_targets<'t, 'p>(context: &Context<'p>, targets: &'t [Target<'p>]) -> Vec<Vec<&'t Target<'p>>> {
    let mut groups = eligibility::group_executables(context, targets);
    for group in &mut groups {
        group.sort_by_key(|target| target.link_step.map(|step| step.end_us));
        group[1..].sort_by_key(|target| target.name);
    }
    groups
}

/// Plans one precompiled header for all of `targets`.
pub(super) fn generate_advice<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    targets: &[&Target<'c>],
) -> Result<Option<PrecompileAdvice>> {
    let (profile, reader) = (context.profile, context.source_reader);
    let unit_indexes: Vec<usize> =
        targets.iter().flat_map(|target| eligibility::list_cxx_units(context, target)).collect();
    let host_units =
        unit_indexes.iter().map(|&index| &profile.units[index]).filter(|unit| !eligibility::has_gpu_code(unit));
    if host_units.clone().count() < MIN_UNITS {
        return Ok(None);
    }
    let target_flags = find_target_flags(host_units);
    let create_member = |&unit_index: &usize| {
        let unit = &profile.units[unit_index];
        let path = reader.find_source_path(unit).or(unit.source.clone()).unwrap_or_else(|| unit.name.clone());
        let skip_reason =
            eligibility::find_skip_reason(unit, &target_flags, &reader.read_file(&path).unwrap_or_default());
        Member { unit_index, path, skip_reason }
    };
    let members: Vec<Member> = unit_indexes.par_iter().map(create_member).collect();
    let insertion = cmake.locate_targets(targets);
    let create_plan = |is_standard_only: bool| {
        let mut members = members.clone();
        // Only `NDEBUG` and reserved names configure the standard library.
        for member in members.iter_mut().filter(|_| is_standard_only) {
            member.skip_reason.take_if(|reason| {
                *reason == SkipReason::ConfiguresHeaders
                    && !eligibility::configures_standard_library(context, &member.path)
            });
        }
        let users = members.iter().filter(|member| member.skip_reason.is_none());
        let users: Vec<&Unit> = users.map(|member| &profile.units[member.unit_index]).collect();
        let Some(sample) = HeaderSample::load(context, &users)?.filter(|_| users.len() >= MIN_UNITS) else {
            return Ok(None);
        };
        let headers = sample.select_headers(context, is_standard_only);
        let covered_headers = sample.find_covered_headers(&headers);
        skip_clashing_members(context, &mut members, covered_headers.iter().copied())?;
        let is_cxx = |unit: &Unit| SourceLanguage::from_unit(unit) == SourceLanguage::Cxx;
        anyhow::Ok(Some(Plan {
            targets: targets.iter().filter_map(|target| target.name.map(String::from)).collect(),
            insertion: insertion.clone(),
            estimate: Estimate::new(context, &sample, &covered_headers)?,
            has_other_languages: !targets.iter().flat_map(|target| target.iter_units(context)).all(is_cxx),
            fallback: None,
            headers,
            members,
        }))
    };
    let is_profitable = |plan: &Plan| !plan.headers.is_empty() && plan.estimate_saving_us(profile) > 0;
    let plan = match [create_plan(false)?, create_plan(true)?].map(|plan| plan.filter(is_profitable)) {
        [Some(full), Some(standard)] if full.estimate_saving_us(profile) >= standard.estimate_saving_us(profile) => {
            Some(Plan { fallback: (standard.headers != full.headers).then(|| Box::new(standard)), ..full })
        }
        [full, standard] => standard.or(full),
    };
    Ok(plan.map(|plan| PrecompileAdvice { item: create_item(context, &plan), estimate: plan.estimate }))
}

/// Skips the members that have a name of one of the project's `covered_headers` that they do not include.
fn skip_clashing_members(
    context: &Context,
    members: &mut [Member],
    covered_headers: impl Iterator<Item = NameId>,
) -> Result<()> {
    let (profile, reader) = (context.profile, context.source_reader);
    let is_project_header =
        |&header: &NameId| context.ownership.classify_file(profile.get_name(header)) != Role::System;
    let headers: Vec<(NameId, std::sync::OnceLock<SourceSyntax>)> =
        covered_headers.filter(is_project_header).map(|header| (header, Default::default())).collect();
    let read_file = |path: &str| reader.read_file(path).unwrap_or_default();
    members.par_iter_mut().filter(|member| member.skip_reason.is_none() && !headers.is_empty()).try_for_each(|member| {
        let Some(pass) = profile.units[member.unit_index].passes.first() else { return Ok(()) };
        let included: foldhash::HashSet<NameId> =
            profile.load_rows::<Header>(pass)?.iter().map(|row| row.path).collect();
        let new_headers = headers.iter().filter(|(header, _)| !included.contains(header));
        let syntaxes = new_headers
            .map(|(header, syntax)| syntax.get_or_init(|| SourceSyntax::parse(&read_file(profile.get_name(*header)))));
        member.skip_reason =
            eligibility::clashes_with_headers(&read_file(&member.path), syntaxes).then_some(SkipReason::NameClash);
        Ok(())
    })
}

fn create_item(context: &Context, plan: &Plan) -> Advice {
    let (profile, estimate) = (context.profile, &plan.estimate);
    let users = plan.list_users(profile);
    let iter_header_times = || users.iter().map(|&index| (index, estimate.estimate_header_us(&profile.units[index])));
    let unit_savings =
        iter_header_times().map(|(index, header_us)| (index, header_us.saturating_sub(estimate.load_us)));
    // The units wait for the precompiled header, so `build_us` also counts as wall time.
    let wall_us = context.compute_saving(unit_savings).wall_us.map(|wall_us| wall_us.saturating_sub(estimate.build_us));
    let saving = Saving { compile_us: plan.estimate_saving_us(profile), wall_us };
    let header_us = iter_header_times().map(|(_, header_us)| header_us).sum();
    let header_names = plan.headers.iter().map(|header| match &header.include_name {
        Some(name) => quote_code(&format!("<{name}>")),
        None => context.quote_header(header.id),
    });
    let mut evidence = vec![
        format!(
            "{} spend {}, {} of their compile time, on {}.",
            format_quantity(users.len(), "translation unit"),
            format_duration(header_us),
            format_percent(header_us, users.iter().map(|&index| profile.units[index].compute_duration_us()).sum()),
            format_list(header_names, 5)
        ),
        format!(
            "Building the precompiled header takes about {}, and must finish before those units start.",
            format_duration(estimate.build_us)
        ),
    ];
    let mut names_by_reason: BTreeMap<SkipReason, Vec<String>> = BTreeMap::new();
    for (reason, unit_index) in plan.members.iter().filter_map(|member| Some((member.skip_reason?, member.unit_index)))
    {
        names_by_reason.entry(reason).or_default().push(context.quote_unit(unit_index));
    }
    evidence.extend(names_by_reason.into_iter().map(|(reason, names)| {
        format!(
            "These units cannot use the precompiled header, because they {}: {}.",
            reason.to_text(),
            format_list(names, 3)
        )
    }));
    let change = "The sources then include these headers first, and are rebuilt when any of the headers changes. A macro \
                  that configures one of the headers must be defined on the command line or in an earlier header of the \
                  list.";
    let subject = plan.list_targets(profile).first().copied().unwrap_or(profile.get_name(plan.headers[0].id));
    let item =
        Advice::new(AdviceKind::PrecompiledHeader, subject, plan.format_title(profile), saving, evidence, change);
    attach_code(item, plan.insertion.as_ref(), plan.format_code(profile), plan.to_fix(profile))
}
