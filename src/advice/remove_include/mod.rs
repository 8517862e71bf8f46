//! Detects the `#include` directives in the project's files whose removal or narrowing saves the most time.

mod edits;
mod estimate;
mod plan;
mod providers;
mod removal;
mod requirements;
mod revision;

use super::context::{Context, quote_path};
use super::fix::Fix;
use super::indirect_cost::{describe_untraced_time, estimate_untraced_us};
use super::item::{Advice, AdviceKind};
use super::source_fix::{attach_fix, format_location, get_display_path};
use crate::attribution::Role;
use crate::attribution::sample::Sample;
use crate::document::{format_duration, format_list, format_quantity};
use crate::includes::{Edge, IncludeGraph, Includer};
use anyhow::Result;
use ck_build_profile::profile::{Include, NameId};
use foldhash::HashMap;
use plan::Corrections;
use rayon::prelude::*;
use removal::{Removal, format_title};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MAX_SAMPLED_PASSES: usize = 200;
const MAX_HEADER_EDGES: usize = 40;
const MAX_SOURCE_EDGES: usize = 200;
/// An edge in a source file must save this fraction of its unit's time. The edges to one header form one item.
const MIN_UNIT_DIVISOR: u64 = 20;

pub(super) fn generate_advice(context: &Context) -> Result<Vec<Advice>> {
    let candidates = list_candidates(context)?;
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let graph = &context.load_include_graph()?;
    let plan_removal = |candidate: &Candidate| {
        let edge = graph.find_edge(candidate.includer, candidate.header)?;
        Removal::new(context, graph, edge, Corrections::default(), candidate.min_saving_us).transpose()
    };
    let removals: Vec<Removal> = candidates.par_iter().filter_map(plan_removal).collect::<Result<_>>()?;
    let mut groups = BTreeMap::<_, Vec<Removal>>::new();
    for removal in removals {
        let Edge { includer, header } = removal.plan.edge;
        let group = groups.entry((header, (!removal.get_includer().is_source).then_some(includer))).or_default();
        // Several units can compile one source.
        if group.iter().all(|other| other.plan.edge != removal.plan.edge) {
            group.push(removal);
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.retain(|group| compute_total_us(group) >= context.compute_min_saving_us());
    Ok(select_one_per_chain(groups).iter().map(|group| build_item(context, graph, group)).collect())
}

/// Returns the fix that removes the `#include` of `header_path` from `includer_path`, however little it saves. Returns
/// `None` if the includer needs the header or is not editable. The paths are as the profile names them.
pub(super) fn create_include_fix(
    context: &Context,
    graph: &IncludeGraph,
    includer_path: &str,
    header_path: &str,
) -> Result<Option<Fix>> {
    let Some((includer, header)) = graph.find_file(includer_path).zip(graph.find_file(header_path)) else {
        return Ok(None);
    };
    let removal = Removal::new(context, graph, Edge { includer, header }, Corrections::default(), 0)?;
    Ok(removal.map(|removal| revision::create_fix(context, &[removal])))
}

struct Candidate {
    includer: Includer,
    header: NameId,
    time_us: u64,
    min_saving_us: u64,
}

/// Returns the edges from the project's files whose traced time could meet the threshold.
fn list_candidates(context: &Context) -> Result<Vec<Candidate>> {
    let profile = context.profile;
    let sample = Sample::from_profile(profile, MAX_SAMPLED_PASSES, |pass| pass.metrics.header_us);
    let mut times_us = HashMap::<_, u64>::default();
    for (sampled, rows) in
        sample.passes.iter().zip(sample.map_passes(|sampled| profile.load_rows::<Include>(sampled.pass))?)
    {
        let unit = &profile.units[sampled.unit_index];
        for row in rows {
            let time_us = row.total_us + estimate_untraced_us(unit, row.total_us);
            let time_us = if row.includer.is_some() { sampled.scale_value(time_us) } else { time_us };
            *times_us.entry((Includer::new(row.includer, sampled), row.header)).or_default() += time_us;
        }
    }
    let mut source_times_us = HashMap::<NameId, u64>::default();
    for (&(_, header), time_us) in times_us.iter().filter(|((includer, _), _)| matches!(includer, Includer::Source(_)))
    {
        *source_times_us.entry(header).or_default() += time_us;
    }
    let threshold_us = context.compute_min_saving_us();
    let create_candidate = |((includer, header), time_us): ((Includer, NameId), u64)| {
        let min_saving_us = match includer {
            Includer::Header(name) if context.ownership.classify_file(profile.get_name(name)) == Role::System => {
                return None;
            }
            Includer::Header(_) => threshold_us,
            Includer::Source(_) if source_times_us[&header] < threshold_us => return None,
            Includer::Source(unit_index) => profile.units[unit_index].compute_duration_us() / MIN_UNIT_DIVISOR,
        };
        (time_us >= min_saving_us).then_some(Candidate { includer, header, time_us, min_saving_us })
    };
    let mut candidates: Vec<_> = times_us.into_iter().filter_map(create_candidate).collect();
    candidates.sort_by_key(|candidate| {
        let includer_name = match candidate.includer {
            Includer::Header(name) => profile.get_name(name),
            Includer::Source(unit_index) => &profile.units[unit_index].key,
        };
        (Reverse(candidate.time_us), includer_name, profile.get_name(candidate.header))
    });
    let (in_headers, in_sources): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|candidate| matches!(candidate.includer, Includer::Header(_)));
    let candidates = in_headers.into_iter().take(MAX_HEADER_EDGES).chain(in_sources.into_iter().take(MAX_SOURCE_EDGES));
    // Without an includer on this host, the include graph and the system headers need not be read.
    let has_readable_includer = |candidate: &Candidate| match candidate.includer {
        Includer::Header(name) => context.source_reader.is_readable(profile.get_name(name)),
        Includer::Source(unit_index) => context.source_reader.find_source_path(&profile.units[unit_index]).is_some(),
    };
    Ok(candidates.filter(has_readable_includer).collect())
}

fn compute_total_us(removals: &[Removal]) -> u64 {
    removals.iter().map(|removal| removal.estimate.compute_total_us()).sum()
}

/// The edges of one include chain save the same time, so only the best is kept. Each edited file lowers the score by
/// 2%, for up to ten files.
fn select_one_per_chain(mut groups: Vec<Vec<Removal>>) -> Vec<Vec<Removal>> {
    let encloses = |outer: &[Removal], inner: &[Removal]| {
        outer
            .iter()
            .any(|outer| inner.iter().any(|inner| outer.estimate.lost_files.contains(&inner.plan.edge.includer)))
    };
    groups.sort_by_cached_key(|group| {
        let file_count: usize = group.iter().map(|removal| removal.edits.len()).sum();
        Reverse(compute_total_us(group) * (100 - 2 * file_count.min(10) as u64))
    });
    let mut selected: Vec<Vec<Removal>> = Vec::new();
    for group in groups {
        if !selected.iter().any(|other| encloses(other, &group) || encloses(&group, other)) {
            selected.push(group);
        }
    }
    selected
}

fn build_item(context: &Context, graph: &IncludeGraph, removals: &[Removal]) -> Advice {
    let (first, fix) = (&removals[0], revision::create_fix(context, removals));
    let sum_estimates = |get_time: fn(&estimate::Estimate) -> u64| {
        removals.iter().map(|removal| get_time(&removal.estimate)).sum::<u64>()
    };
    let (instantiation_us, untraced_us) =
        (sum_estimates(|inner| inner.instantiation_us), sum_estimates(|inner| inner.untraced_us));
    let total_us = compute_total_us(removals);
    let unit_count: usize =
        removals.iter().map(|removal| graph.list_dependent_units(removal.plan.edge.includer).len()).sum();
    let mut evidence = vec![format!(
        "The `#include` affects {}. The headers that only it brings in take {} to parse.",
        format_quantity(unit_count, "translation unit"),
        format_duration(total_us.saturating_sub(instantiation_us + untraced_us))
    )];
    if instantiation_us * 20 > total_us {
        evidence.push(format!(
            "Instantiating the templates that their inline functions use takes {} more.",
            format_duration(instantiation_us)
        ));
    }
    evidence.extend((untraced_us > 0).then(|| describe_untraced_time(untraced_us)));
    let list_files = |is_listed: &dyn Fn(usize, &plan::Additions) -> bool| {
        let additions = first.plan.additions.iter().filter(|&(&index, additions)| is_listed(index, additions));
        let paths: Vec<_> =
            additions.map(|(&index, _)| quote_path(get_display_path(context, &graph.files[index]))).collect();
        (!paths.is_empty()).then(|| format_list(paths, 3))
    };
    let with_includes =
        list_files(&|index, additions| index != first.plan.edge.includer && !additions.includes.is_empty());
    evidence.extend(
        with_includes.map(|paths| format!("The edit adds an `#include` where declarations are still used: {paths}.")),
    );
    let with_declarations = list_files(&|_, additions| !additions.forward_declarations.is_empty());
    evidence.extend(with_declarations.map(|paths| format!("Forward declarations suffice in {paths}.")));
    if first.is_in_public_header(context) {
        evidence
            .push("Code outside this project that relies on the public header for this `#include` must add it.".into());
    }
    let dependents = graph.list_dependents(first.plan.edge.includer);
    if !first.get_header().is_readable() || dependents.iter().any(|&index| !graph.files[index].is_readable()) {
        evidence.push(
            "Some of the files are not readable on this host, so the edit can be incomplete. `optimize` completes it."
                .into(),
        );
    }
    let saving =
        context.compute_saving(removals.iter().flat_map(|removal| removal.estimate.pass_savings.iter().copied()));
    let change = "Apply this edit. It is predicted from the names that each file uses; `optimize` compiles it.";
    let item = Advice::new(
        AdviceKind::RemoveInclude,
        &first.get_header().path,
        format_title(context, removals),
        saving,
        evidence,
        change,
    );
    let location = Some(format_location(context, first.get_includer(), first.plan.directive.line));
    attach_fix(context, Advice { location, ..item }, fix)
}
