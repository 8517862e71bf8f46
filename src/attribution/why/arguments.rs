//! The templates of a family, and the template arguments that vary between its instantiations.

use super::breakdown::rank_times;
use super::explanation::{ArgumentSummary, NamedCost, NamedTime, VaryingArgument, sum_costs_by_name};
use crate::attribution::location::format_location;
use crate::attribution::sample::Sample;
use anyhow::Result;
use ck_build_profile::profile::{Instance, LongName, NameId, Profile, Template};
use ck_build_profile::symbol;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Full instantiation names can take many KB each, so they are read from at most this many passes.
const MAX_PASSES_WITH_NAMES: usize = 12;
const MAX_EXAMPLES: usize = 3;
const EXAMPLE_WIDTH: usize = 200;

#[derive(Default)]
pub struct TemplateAnalysis {
    pub templates: Vec<NamedCost>,
    pub arguments: Option<ArgumentSummary>,
    pub lambdas: Vec<NamedTime>,
}

/// Analyzes the templates of `family`. With `template_name`, analyzes only that template, and `templates` is empty.
pub fn analyze_templates(
    profile: &Profile,
    sample: &Sample,
    family: NameId,
    template_name: Option<&str>,
) -> Result<TemplateAnalysis> {
    let is_selected = |row: &Template<NameId>| {
        row.family == family && template_name.is_none_or(|name| profile.get_name(row.name) == name)
    };
    let passes = sample.map_passes(|sampled| {
        let rows = (0u32..).zip(profile.load_rows::<Template<NameId>>(sampled.pass)?);
        Ok((*sampled, rows.filter(|(_, row)| is_selected(row)).collect::<Vec<_>>()))
    })?;
    let costs = passes.iter().flat_map(|(sampled, rows)| {
        rows.iter().map(|(_, row)| (profile.get_name(row.name), sampled.scale_cost(row.cost)))
    });
    let mut templates = sum_costs_by_name(costs);
    templates.sort_by_key(|template| Reverse(template.cost.self_us));
    let definitions: foldhash::HashMap<&str, _> = (passes.iter().rev().flat_map(|(_, rows)| rows))
        .filter_map(|(_, row)| Some((profile.get_name(row.name), row.definition?)))
        .collect();
    for template in &mut templates {
        template.definition = definitions.get(&*template.name).map(|&location| format_location(profile, location));
    }
    let (mut names, mut lambda_times) = (BTreeSet::new(), Vec::new());
    for (sampled, rows) in passes.iter().step_by(passes.len().div_ceil(MAX_PASSES_WITH_NAMES).max(1)) {
        let mut instances: Vec<Instance> = profile.load_rows(sampled.pass)?;
        instances.retain(|instance| rows.iter().any(|&(index, _)| index == instance.template));
        let long_names: Vec<LongName> =
            if instances.is_empty() { Vec::new() } else { profile.load_rows(sampled.pass)? };
        names.extend(instances.iter().filter_map(|instance| Some(long_names.get(instance.name as usize)?.0.clone())));
        lambda_times.extend(sum_lambda_times(profile, &instances, &long_names));
    }
    // Only the first argument list is common to all the templates of a family.
    let max_lists = if template_name.is_some() || templates.len() == 1 { usize::MAX } else { 1 };
    // The name of a lambda in a function template lacks the function's template arguments.
    names.retain(|name| max_lists > 1 || !name[symbol::extract_family(name).len()..].starts_with('('));
    Ok(TemplateAnalysis {
        templates: if template_name.is_some() { Vec::new() } else { templates },
        arguments: summarize_arguments(&names, max_lists),
        lambdas: rank_times(lambda_times.iter().map(|(location, time_us)| (&**location, *time_us)), usize::MAX),
    })
}

/// Returns the `file:line` of each lambda among the arguments of `instances`, with the time of those instances. The
/// templates of a family often instantiate each other, so a lambda counts only in its most expensive template.
fn sum_lambda_times(profile: &Profile, instances: &[Instance], names: &[LongName]) -> Vec<(String, u64)> {
    let mut sums: BTreeMap<&str, BTreeMap<u32, u64>> = BTreeMap::new();
    for instance in instances.iter().filter(|instance| instance.has_lambda) {
        let name = names.get(instance.name as usize).map_or("", |name| &name.0);
        let locations =
            name.split("(lambda at ").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.rsplit_once(':')?.0));
        for location in locations.collect::<BTreeSet<_>>() {
            *sums.entry(location).or_default().entry(instance.template).or_default() += instance.cost.total_us;
        }
    }
    let format_path =
        |location| profile.get_path_mapper().to_source_relative(&symbol::normalize_path(location)).to_owned();
    sums.into_iter().map(|(location, times)| (format_path(location), times.into_values().max().unwrap_or(0))).collect()
}

/// Compares the first `max_lists` argument lists of `names`. Returns `None` for fewer than 2 distinct instantiations.
fn summarize_arguments(names: &BTreeSet<String>, max_lists: usize) -> Option<ArgumentSummary> {
    let parse_arguments = |name| symbol::parse_argument_lists(name).into_iter().take(max_lists).flatten().collect();
    let instances: BTreeSet<Vec<&str>> = names.iter().map(|name| parse_arguments(name)).collect();
    let (min_count, max_count) = (instances.iter().map(Vec::len).min()?, instances.iter().map(Vec::len).max()?);
    let summarize_argument = |index: usize| {
        let values: BTreeSet<&str> = instances.iter().filter_map(|arguments| arguments.get(index).copied()).collect();
        let examples: Vec<_> = values.iter().copied().take(MAX_EXAMPLES).collect();
        VaryingArgument {
            position: index + 1,
            value_count: values.len(),
            examples: symbol::shorten_names(&examples, EXAMPLE_WIDTH, ""),
        }
    };
    let mut varying: Vec<_> =
        (0..max_count).map(summarize_argument).filter(|argument| argument.value_count > 1).collect();
    varying.sort_by_key(|argument| Reverse(argument.value_count));
    (instances.len() > 1).then_some(ArgumentSummary {
        instantiation_count: instances.len(),
        argument_count_range: (min_count, max_count),
        varying,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_only_arguments_that_differ() {
        let names = ["Gemm<float, Seq<1, 2>, 64>::run<0>", "Gemm<float, Seq<1, 3>, 64>", "Gemm<float, Seq<2>, 128>"];
        let summary = summarize_arguments(&names.map(String::from).into(), 1).unwrap();
        let varying: Vec<_> =
            summary.varying.iter().map(|argument| (argument.position, argument.value_count)).collect();
        assert_eq!(
            (summary.instantiation_count, summary.argument_count_range, varying),
            (3, (3, 3), vec![(2, 3), (3, 2)])
        );
    }
}
