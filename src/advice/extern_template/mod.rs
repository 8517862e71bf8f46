//! Detects function templates that many units instantiate with the same arguments.
//!
//! `extern template` saves nothing for a class layout, which every unit needs; for a name that contains a lambda or a
//! local type; or for a function whose body the caller needs immediately, for its return type or its constant value.

mod candidate;
mod declaration;
mod definition;
mod edit;

use super::context::{Context, quote_name};
use super::indirect_cost::CodegenCost;
use super::item::{Advice, AdviceKind};
use super::root_instances::compute_codegen_weight;
use super::source_fix::{attach_fix, format_location};
use crate::attribution::sample::Sample;
use crate::attribution::{Role, scale_by_ratio};
use crate::document::snippet::{Language, Snippet};
use crate::document::{format_duration, format_list, format_quantity};
use crate::includes::IncludeGraph;
use anyhow::Result;
use candidate::{Candidate, ExecutionSpace, Occurrence};
use ck_build_profile::profile::subsets::ROOT_FUNCTIONS;
use ck_build_profile::profile::{Function, Instance, LongName, OutlineSpan, Subject};
use ck_build_profile::symbol::parse_argument_lists;
use foldhash::{HashMap, HashSet};
use std::cmp::Reverse;
use std::collections::BTreeSet;

const MIN_UNITS: usize = 3;
const MAX_EXAMINED_FUNCTIONS: usize = 30;
/// A declaration with a longer name is impractical to maintain.
const MAX_NAME_BYTES: usize = 4000;
const MAX_SAMPLED_PASSES: usize = 32;

pub(super) fn generate_advice(context: &Context) -> Result<Vec<Advice>> {
    let root_functions = context.profile.open_subset(ROOT_FUNCTIONS)?;
    let mut all_occurrences = Sample::from_all_passes(context.profile).flat_map_passes(|sampled| {
        let instances = root_functions.load_rows(sampled.pass)?;
        let roots = instances.iter().filter(|row| row.is_root && !row.is_class && !row.has_lambda);
        let roots = roots.filter(|row| context.ownership.get_family_role(row.family) != Role::System);
        Ok(roots.map(|row| (*sampled, row.clone())).collect())
    })?;
    all_occurrences.sort_by_cached_key(|(_, instance)| instance.hash);
    let mut functions: Vec<_> = all_occurrences.chunk_by(|a, b| a.1.hash == b.1.hash).collect();
    // A quarter of the threshold suffices, because the members of one class are summed later.
    functions.retain(|occurrences| {
        estimate_total_us(occurrences) * 4 >= context.compute_min_saving_us()
            && collect_unit_indexes(occurrences.iter()).len() >= MIN_UNITS
    });
    functions.sort_by_cached_key(|occurrences| Reverse(estimate_total_us(occurrences)));
    if functions.is_empty() {
        return Ok(Vec::new());
    }
    let mut graph = context.load_include_graph()?;
    let mut candidates: Vec<Candidate> = Vec::new();
    for occurrences in functions.into_iter().take(MAX_EXAMINED_FUNCTIONS) {
        let Some(name) = read_eligible_name(context, occurrences)? else { continue };
        let definition = definition::find_definition(context, &mut graph, &occurrences[0], &name)?;
        let execution_space = definition::detect_execution_space(occurrences, definition.as_ref());
        let (class, function) =
            (parse_enclosing_class(&name), definition.as_ref().map(|definition| &definition.function));
        let is_free_function = parse_argument_lists(&name).len() == 1
            && name.ends_with('>')
            && function.is_none_or(|function| !function.is_qualified);
        // Device code can call into another unit only with `-fgpu-rdc`, which slows the generated code.
        if execution_space == ExecutionSpace::Device
            || !function.is_none_or(definition::can_be_extern)
            || !(class.is_some() || is_free_function)
        {
            continue;
        }
        match candidates.iter_mut().find(|candidate| Some(&*candidate.name) == class) {
            Some(candidate) => candidate.occurrences.extend(occurrences),
            None => candidates.push(Candidate {
                name: class.unwrap_or(&name).into(),
                is_class: class.is_some(),
                execution_space,
                definition,
                occurrences: occurrences.iter().collect(),
            }),
        }
    }
    candidates.into_iter().filter_map(|candidate| build_item(context, &graph, candidate).transpose()).collect()
}

/// Returns the instantiation time of `occurrences` plus a proportional part of the back-end time. Reads no table.
fn estimate_total_us(occurrences: &[Occurrence]) -> u64 {
    let estimate_occurrence_us = |(sampled, instance): &Occurrence| {
        let (instantiation_us, metrics) = (instance.cost.total_us, sampled.pass.metrics);
        instantiation_us + scale_by_ratio(metrics.backend_us, instantiation_us, metrics.template_us)
    };
    occurrences.iter().map(estimate_occurrence_us).sum()
}

fn collect_unit_indexes<'a, 'p: 'a>(occurrences: impl Iterator<Item = &'a Occurrence<'p>>) -> BTreeSet<usize> {
    occurrences.map(|(sampled, _)| sampled.unit_index).collect()
}

/// Returns the function's full name if `extern template` can apply: the name has external linkage, and clang deferred
/// the instantiation to the end of the unit, as clang does for every function whose body no caller needs.
fn read_eligible_name(context: &Context, occurrences: &[Occurrence]) -> Result<Option<String>> {
    let profile = context.profile;
    let compute_pass_ppm = |(sampled, instance): &&Occurrence| {
        scale_by_ratio(1_000_000, instance.longest_us, sampled.pass.metrics.compile_us)
    };
    let Some((sampled, instance)) = occurrences.iter().max_by_key(compute_pass_ppm) else { return Ok(None) };
    let outline: Vec<OutlineSpan> = profile.load_rows(sampled.pass)?;
    let is_deferred = |span: &OutlineSpan| {
        let mut pending_spans =
            outline.iter().filter(|outer| profile.get_name(outer.event) == "PerformPendingInstantiations");
        pending_spans.any(|outer| (outer.start_us..outer.start_us + outer.duration_us).contains(&span.start_us))
    };
    let is_instance_span = |span: &&OutlineSpan| {
        span.subject == Subject::Family(instance.family) && span.duration_us == instance.longest_us
    };
    if !outline.iter().find(is_instance_span).is_some_and(is_deferred) {
        return Ok(None);
    }
    let name = profile.load_rows::<LongName>(sampled.pass)?.into_iter().nth(instance.name as usize).map(|name| name.0);
    let name =
        name.filter(|name| name.len() <= MAX_NAME_BYTES && !name.contains("(anonymous") && !name.contains("(unnamed"));
    Ok(name.map(declaration::fix_operator_spacing))
}

/// Returns `Box<int>` for `Box<int>::get`. Returns `None` for a member template, which the explicit instantiation of
/// its class does not cover.
fn parse_enclosing_class(name: &str) -> Option<&str> {
    let class_end = name.rfind(">::")? + 1;
    let member = &name[class_end + 2..];
    let is_non_template = ck_build_profile::symbol::extract_family(member) == member
        && (member.starts_with("operator") || !member.contains('>'));
    is_non_template.then(|| &name[..class_end])
}

/// Returns `None` if too few units share a header that could hold the declaration.
fn build_item(context: &Context, graph: &IncludeGraph, mut candidate: Candidate) -> Result<Option<Advice>> {
    let all_unit_indexes = collect_unit_indexes(candidate.occurrences.iter().copied());
    // Without the units' sources, the files that see the template are unknown.
    let has_sources =
        all_unit_indexes.iter().all(|&unit_index| graph.files[graph.source_indexes[unit_index]].is_readable());
    let mut placement = None;
    if let Some(definition) = candidate.definition.as_ref().filter(|_| has_sources) {
        let selected = edit::select_header(context, graph, &candidate.name, definition, &all_unit_indexes);
        let Some(selected) = selected.filter(|selected| selected.unit_indexes.len() >= MIN_UNITS) else {
            return Ok(None);
        };
        candidate.occurrences.retain(|(sampled, _)| selected.unit_indexes.contains(&sampled.unit_index));
        placement = (candidate.execution_space != ExecutionSpace::Unknown).then_some(selected);
    }
    let spellings = declaration::list_spellings(context, graph, &candidate);
    let plan = placement
        .as_ref()
        .and_then(|placement| edit::Plan::new(context, graph, &candidate, placement, spellings.clone()));
    let unit_indexes = collect_unit_indexes(candidate.occurrences.iter().copied());
    let (unit_count, definition_count) = (unit_indexes.len(), plan.as_ref().map_or(1, edit::Plan::get_source_count));
    let instantiation_us: u64 = candidate.occurrences.iter().map(|(_, instance)| instance.cost.total_us).sum();
    let codegen_us = estimate_codegen_us(context, &candidate.occurrences)?;
    let pass_savings = candidate.occurrences.iter().map(|(sampled, instance)| {
        let time_us = scale_by_ratio(instance.cost.total_us, instantiation_us + codegen_us, instantiation_us);
        // The explicit instantiation is still compiled.
        (
            sampled.unit_index,
            scale_by_ratio(time_us, unit_count.saturating_sub(definition_count) as u64, unit_count as u64),
        )
    });
    let saving = context.compute_saving(pass_savings);
    let unit_names = format_list(unit_indexes.iter().map(|&unit_index| context.quote_unit(unit_index)), 3);
    let mut evidence = vec![format!(
        "{} instantiate it with the same template arguments, which takes {} in total: {unit_names}.",
        format_quantity(unit_count, "translation unit"),
        format_duration(instantiation_us)
    )];
    if codegen_us > 0 {
        evidence.push(format!(
            "Generating its code in those units takes an estimated {} more.",
            format_duration(codegen_us)
        ));
    }
    evidence.extend(declaration::describe_gpu_caveat(&candidate).map(String::from));
    let name = &candidate.name;
    let title = format!(
        "Instantiate {} in {} instead of {unit_count}",
        quote_name(name),
        format_quantity(definition_count, "translation unit")
    );
    let change = match candidate.definition {
        Some(_) => {
            "Declare it `extern template` in a header, and instantiate it explicitly in a source file. Every program that uses the declaration must link that file."
        }
        None => {
            "Declare it `extern template` in a header, and instantiate it explicitly in one source file. This saves time only for functions that are not inline, and the definition is not readable on this host."
        }
    };
    let location = candidate
        .definition
        .as_ref()
        .map(|definition| format_location(context, &graph.files[definition.file_index], definition.function.line));
    let item =
        Advice { location, ..Advice::new(AdviceKind::ExternTemplate, name, title.clone(), saving, evidence, change) };
    if let Some((plan, placement)) = plan.zip(placement) {
        return Ok(Some(attach_fix(
            context,
            item,
            plan.into_fix(context, graph, &placement, title, saving.compile_us),
        )));
    }
    let [declaration, definition] =
        ["extern template", "template"].map(|keywords| spellings[0].format_statement(keywords));
    let code = format!(
        "// In a header, after the template and its arguments are declared:\n{declaration}// In one source file:\n{}",
        definition.trim_end()
    );
    Ok(Some(Advice { snippet: Some(Snippet::new(Language::Cpp, code)), ..item }))
}

/// Estimates the code generation time that `occurrences` cause. Code that only one unit has cannot come from a shared
/// instantiation, so its fraction among the slowest back-end functions is excluded.
fn estimate_codegen_us(context: &Context, occurrences: &[&Occurrence]) -> Result<u64> {
    let profile = context.profile;
    let hashes: HashSet<u64> = occurrences.iter().map(|(_, instance)| instance.hash).collect();
    let sample = Sample::from_backend_time(occurrences.iter().map(|(sampled, _)| *sampled), MAX_SAMPLED_PASSES);
    let functions_by_pass = sample.map_passes(|sampled| profile.load_rows::<Function>(sampled.pass))?;
    // By function hash: the only unit that has the function, or `None` if several units have it.
    let mut sole_units: HashMap<u64, Option<usize>> = HashMap::default();
    for (sampled, functions) in sample.passes.iter().zip(&functions_by_pass) {
        for function in functions {
            let sole_unit = sole_units.entry(function.hash).or_insert(Some(sampled.unit_index));
            sole_unit.take_if(|unit_index| *unit_index != sampled.unit_index);
        }
    }
    let mut total_us = 0;
    for (sampled, functions) in sample.passes.iter().zip(&functions_by_pass) {
        let instances = profile.load_rows::<Instance>(sampled.pass)?;
        let codegen_us = CodegenCost::from_pass(profile, sampled.pass)?.codegen_us;
        let unique_us = functions.iter().filter(|row| sole_units[&row.hash].is_some()).map(|row| row.total_us).sum();
        let shared_us =
            codegen_us - scale_by_ratio(codegen_us, unique_us, functions.iter().map(|row| row.total_us).sum());
        let compute_weight = |instance| compute_codegen_weight(instance, &instances);
        let weight = instances.iter().filter(|instance| hashes.contains(&instance.hash)).map(compute_weight).sum();
        total_us += sampled.scale_value(scale_by_ratio(shared_us, weight, instances.iter().map(compute_weight).sum()));
    }
    Ok(total_us)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_non_template_members_belong_to_their_class() {
        for (name, expected_class) in [
            ("Box<Pair<int>>::get", Some("Box<Pair<int>>")),
            ("Box<int>::operator->", Some("Box<int>")),
            ("Box<int>::as<float>", None),
            ("parse<Box<int>::Inner>", None),
            ("parse<int>", None),
        ] {
            assert_eq!(parse_enclosing_class(name), expected_class, "{name}");
        }
    }
}
