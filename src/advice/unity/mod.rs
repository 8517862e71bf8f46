//! Plans a unity build of one target: batches of sources that are compiled as one translation unit each.

mod batches;
mod cost;
mod definitions;
mod plan;
mod sizing;

use super::clashes::{self, SourceSyntax};
use super::cmake::{
    CmakeProject, Insertion, SourceLanguage, Target, attach_code, find_target_flags, names_source, quote_argument,
};
use super::context::Context;
use super::duplicate::NewLibrary;
use super::edit_frequency::EditFrequency;
use super::fix::Fix;
use super::item::{Advice, AdviceKind};
use super::saving::Saving;
use crate::build_system::cmake::CmakeCache;
use crate::document::{format_duration, format_list, format_percent, format_quantity, quote_code};
use anyhow::Result;
use batches::{Batches, Exclusion, Source};
use ck_build_profile::profile::{Unit, UnitState};
use plan::Plan;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const UNITY_VERSION: (u32, u32) = (3, 16);
const CUDA_UNITY_VERSION: (u32, u32) = (3, 31);
/// A developer hardly notices a shorter delay of a rebuild, while every clean build would pay for avoiding it.
const MIN_REBUILD_DELAY_US: u64 = 3_000_000;

pub(super) struct UnityAdvice {
    pub item: Advice,
    /// For each translation unit of the target after the change, the index of the profile's unit that stands for it.
    pub remaining_units: Vec<usize>,
}

pub(super) fn generate_advice<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    edit_frequency: &EditFrequency,
    target: &Target<'c>,
) -> Result<Option<UnityAdvice>> {
    let (Some(name), Some(insertion)) = (target.name, cmake.locate_targets(&[target])) else { return Ok(None) };
    let plan = create_plan(context, cmake, edit_frequency, name, &target.unit_indexes, insertion)?;
    Ok(plan.and_then(|plan| create_advice(context, target, &plan)))
}

/// Returns a fix that makes the edits of `library`, and also batches the sources of that new library.
pub(super) fn batch_new_library<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    edit_frequency: &EditFrequency,
    library: NewLibrary,
) -> Result<Option<Fix>> {
    let NewLibrary { name, unit_indexes, insertion, fix } = library;
    let plan = create_plan(context, cmake, edit_frequency, &name, &unit_indexes, insertion)?;
    Ok(plan.and_then(|plan| Plan { base: Some(fix), ..plan }.to_fix(context.profile)))
}

/// `unit_indexes` are the units of the target `name`, which exists at `insertion`.
fn create_plan<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    edit_frequency: &EditFrequency,
    name: &str,
    unit_indexes: &[usize],
    insertion: Insertion,
) -> Result<Option<Plan>> {
    let profile = context.profile;
    let iter_units = || unit_indexes.iter().map(|&index| &profile.units[index]);
    let is_unusable =
        |unit: &Unit| unit.key.contains(".dir/Unity/") || matches!(unit.state, UnitState::Failed | UnitState::NotBuilt);
    if unit_indexes.len() < 2 || iter_units().any(is_unusable) {
        return Ok(None);
    }
    let mut sources = list_sources(context, unit_indexes)?;
    definitions::move_definitions(context, &insertion, &mut sources)?;
    let insertion = match sources.iter().all(|source| source.own_definitions.is_empty()) {
        true => insertion,
        false => insertion.skip_commands(definitions::sets_source_definitions),
    };
    let parse_source =
        |source: &Source| SourceSyntax::parse(&context.source_reader.read_file(&source.path).unwrap_or_default());
    let syntaxes: Vec<SourceSyntax> = sources.par_iter().map(parse_source).collect();
    if syntaxes.iter().any(|syntax| syntax.uses_modules) {
        return Ok(None);
    }
    for (source, _) in sources.iter_mut().zip(&syntaxes).filter(|(_, syntax)| syntax.configures_headers) {
        source.exclusion.get_or_insert(Exclusion::ConfiguresHeaders);
    }
    sources
        .iter_mut()
        .zip(clashes::collect_claims(&Vec::from_iter(&syntaxes)))
        .for_each(|(source, claims)| source.claims = claims);
    let directory = insertion.script.file.path.parent().unwrap_or(Path::new(""));
    let plan = Plan {
        target: name.to_owned(),
        unbuilt_sources: list_unbuilt_sources(&insertion, name, &sources),
        batches: create_batches(context, edit_frequency, sources),
        disables_module_scan: iter_units().any(is_scanned_for_modules),
        has_switch: !cmake.iter_scripts(directory).any(|script| script.contains_text("CMAKE_UNITY_BUILD")),
        insertion: insertion.clone(),
        base: None,
    };
    Ok(Some(plan))
}

/// Batches `sources`, except each frequently edited one whose batch would noticeably delay the rebuild after an edit.
fn create_batches(context: &Context, edit_frequency: &EditFrequency, sources: Vec<Source>) -> Batches {
    let get_path = |source: &Source| context.profile.units[source.unit_index].source.as_deref().unwrap_or_default();
    let mut excluded_indexes = edit_frequency.find_outliers(sources.iter().map(get_path));
    let mut batches = sizing::select_batch_count(context, Batches::new(sources));
    excluded_indexes.retain(|&index| batches.estimate_rebuild_delay_us(index) >= MIN_REBUILD_DELAY_US);
    if excluded_indexes.is_empty() {
        return batches;
    }
    excluded_indexes.into_iter().for_each(|index| batches.sources[index].exclusion = Some(Exclusion::EditedOften));
    sizing::select_batch_count(context, Batches::new(batches.sources))
}

fn is_scanned_for_modules(unit: &Unit) -> bool {
    unit.command.iter().any(|argument| argument.ends_with(".modmap"))
}

/// Returns the sources of the units at `unit_indexes` with their costs, and with the exclusions that the commands show.
fn list_sources(context: &Context, unit_indexes: &[usize]) -> Result<Vec<Source>> {
    let units = &context.profile.units;
    let cache = CmakeCache::read(Path::new(context.profile.provenance.build_root.as_deref().unwrap_or_default()));
    let get_number = |part: &str| cache.get(&format!("CMAKE_CACHE_{part}_VERSION"))?.parse::<u32>().ok();
    let cmake_version = get_number("MAJOR").zip(get_number("MINOR")).unwrap_or(CUDA_UNITY_VERSION);
    let mut indexes_by_language: BTreeMap<SourceLanguage, Vec<usize>> = BTreeMap::new();
    for &index in unit_indexes.iter().filter(|&&index| !units[index].key.contains("/cmake_pch")) {
        indexes_by_language.entry(SourceLanguage::from_unit(&units[index])).or_default().push(index);
    }
    let mut sources = Vec::new();
    for (language, indexes) in indexes_by_language {
        let min_version = if language == SourceLanguage::Cuda { CUDA_UNITY_VERSION } else { UNITY_VERSION };
        let language_units: Vec<&Unit> = indexes.iter().map(|&index| &units[index]).collect();
        let target_flags = find_target_flags(language_units.iter().copied());
        for (&unit_index, cost) in indexes.iter().zip(cost::estimate_costs(context.profile, &language_units)?) {
            let unit = &units[unit_index];
            let path = context.source_reader.find_source_path(unit);
            let exclusion = match &path {
                _ if unit.iter_flags().ne(target_flags.iter().copied()) => Some(Exclusion::DifferentFlags),
                _ if language == SourceLanguage::Other || cmake_version < min_version => {
                    Some(Exclusion::UnsupportedLanguage)
                }
                None => Some(Exclusion::Unreadable),
                Some(_) => None,
            };
            let path = path.or(unit.source.clone()).unwrap_or_default();
            sources.push(Source {
                unit_index,
                path,
                language,
                cost,
                claims: BTreeMap::new(),
                exclusion,
                own_definitions: Vec::new(),
                is_first: false,
            });
        }
    }
    Ok(sources)
}

/// Returns the arguments for the sources that other platforms or options add to `target`.
fn list_unbuilt_sources(insertion: &Insertion, target: &str, sources: &[Source]) -> Vec<String> {
    let commands = insertion.script.iter_executed_commands().filter(|command| command.lists_sources(target));
    let is_unbuilt = |value: &&str| {
        value
            .rsplit_once('.')
            .is_some_and(|(_, extension)| matches!(extension, "c" | "cc" | "cpp" | "cxx" | "cu" | "m" | "mm"))
            && !value.rsplit('/').next().unwrap_or_default().contains('$')
            && !sources.iter().any(|source| names_source(value, &source.path))
    };
    let values: BTreeSet<&str> = commands.flat_map(|command| command.iter_values()).filter(is_unbuilt).collect();
    values.into_iter().map(|value| quote_argument(value, "")).collect()
}

fn create_advice<'c>(context: &Context<'c>, target: &Target<'c>, plan: &Plan) -> Option<UnityAdvice> {
    let (fix, batches) = (plan.to_fix(context.profile)?, &plan.batches);
    let compile_us = Some(fix.estimated_saving_us).filter(|&saving_us| saving_us > 0)?;
    let wall_us = context
        .schedule
        .as_ref()
        .map(|schedule| schedule.wall_us.saturating_sub(sizing::simulate_wall_us(schedule, batches)).min(compile_us));
    let longest_us = batches.iter_groups().map(|group| batches.estimate_group_us(group)).max()?;
    let mut evidence = vec![
        format!(
            "The sources repeat about {} of work on the same headers and templates, {} of the target's compile time.",
            format_duration(compile_us),
            format_percent(compile_us, target.duration_us)
        ),
        format!(
            "After an edit to one of the sources, its unity file takes up to {} to compile.",
            format_duration(longest_us)
        ),
    ];
    evidence.extend(describe_exclusions(context, batches));
    let change = "Names and macros of one source become visible to the next, which can change what the code means. \
                  `optimize` checks that it does not.";
    let (title, saving) = (fix.title.as_str().to_owned(), Saving { compile_us, wall_us });
    let item = Advice::new(AdviceKind::UnityBuild, &plan.target, title, saving, evidence, change);
    let item = attach_code(item, Some(&plan.insertion), plan.format_code(context.profile), Some(fix));
    let merged: BTreeSet<usize> = batches.iter_groups().flat_map(|group| &group[1..]).copied().collect();
    let remaining = (0..batches.sources.len()).filter(|index| !merged.contains(index));
    let remaining_units = remaining.map(|index| batches.sources[index].unit_index).collect();
    Some(UnityAdvice { item, remaining_units })
}

fn describe_exclusions(context: &Context, batches: &Batches) -> Vec<String> {
    let mut names_by_reason: BTreeMap<Exclusion, Vec<String>> = BTreeMap::new();
    for source in &batches.sources {
        if let Some(exclusion) = source.exclusion {
            names_by_reason.entry(exclusion).or_default().push(context.quote_unit(source.unit_index));
        }
    }
    let describe_exclusion = |(exclusion, names): (Exclusion, Vec<String>)| {
        let reason = match exclusion {
            Exclusion::DifferentFlags => "with their own compiler flags",
            Exclusion::UnsupportedLanguage => "in a language that this version of CMake cannot batch",
            Exclusion::Unreadable => "that are not readable on this host",
            Exclusion::ConfiguresHeaders => "that define a macro for a header",
            Exclusion::EditedOften => "that are edited often and would rebuild much slower in a batch",
            Exclusion::Rejected => "that fail in a batch",
        };
        format!("Sources {reason} are compiled separately: {}.", format_list(names, 3))
    };
    let keys = batches.sources.iter().flat_map(|source| source.claims.keys());
    let names = BTreeSet::from_iter(keys.filter_map(|key| key.split(' ').next()));
    let clashes = (!names.is_empty()).then(|| {
        let count = format_quantity(names.len(), "name");
        format!(
            "Sources that clash over {count} are kept apart: {}.",
            format_list(names.into_iter().map(quote_code), 5)
        )
    });
    clashes.into_iter().chain(names_by_reason.into_iter().map(describe_exclusion)).collect()
}
