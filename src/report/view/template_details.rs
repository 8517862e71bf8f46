//! The rows below a template family in the HTML page: its templates, and their slowest instantiations.

use crate::report::model::{InstanceRow, TemplateRow, find_top_templates, select_top_by_key};
use anyhow::Result;
use ck_build_profile::profile::{Instance, NameId, Pass, Profile, Template, Unit};
use ck_build_profile::symbol::{shorten_name, shorten_names};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Serialize;

pub(super) const SHORT_NAME_WIDTH: usize = 90;
const MAX_TEMPLATES: usize = 15_000;
/// Instantiations are read from this many passes, those with the highest template time.
const MAX_PASSES: usize = 200;
const MAX_INSTANCES: usize = 3000;
const MAX_INSTANCES_PER_TEMPLATE: usize = 12;
/// The limit for all full names together. If they exceed it, the longest are shortened even when expanded.
const MAX_TOTAL_NAME_BYTES: usize = 8 << 20;

#[derive(Serialize)]
pub(super) struct TemplateNode<'p> {
    #[serde(flatten)]
    row: TemplateRow<'p>,
    instances: Vec<InstanceNode<'p>>,
}

#[derive(Serialize)]
struct InstanceNode<'p> {
    #[serde(flatten)]
    row: InstanceRow<'p>,
    #[serde(rename = "folded")]
    short_name: String,
}

pub(super) fn build_template_nodes<'p>(profile: &'p Profile, hidden_prefix: &str) -> Result<Vec<TemplateNode<'p>>> {
    let mut instances = group_instances_by_template(profile)?;
    let max_name_length =
        compute_max_name_length(instances.values().flatten().map(|row| row.name.len()).collect(), MAX_TOTAL_NAME_BYTES);
    let (templates, _) = find_top_templates(profile, MAX_TEMPLATES)?;
    let templates_with_instances =
        templates.into_iter().map(|row| (instances.remove(&(row.family, row.name)).unwrap_or_default(), row));
    let create_node = |(rows, row): (Vec<InstanceRow<'p>>, _)| {
        let short_names =
            shorten_names(&rows.iter().map(|row| &*row.name).collect::<Vec<_>>(), SHORT_NAME_WIDTH, hidden_prefix);
        let instances = rows.into_iter().zip(short_names).map(|(mut row, short_name)| {
            if row.name.len() > max_name_length {
                row.name = shorten_name(&row.name, max_name_length, "");
            }
            InstanceNode { row, short_name }
        });
        TemplateNode { row, instances: instances.collect() }
    };
    Ok(templates_with_instances.collect::<Vec<_>>().into_par_iter().map(create_node).collect())
}

/// Returns the largest limit such that `lengths`, each truncated to that limit, add up to at most `budget`.
fn compute_max_name_length(mut lengths: Vec<usize>, mut budget: usize) -> usize {
    lengths.sort_unstable();
    for (index, &length) in lengths.iter().enumerate() {
        let limit = budget / (lengths.len() - index);
        if length > limit {
            return limit;
        }
        budget -= length;
    }
    usize::MAX
}

/// Returns the slowest instantiations by family and template name, in order of decreasing time.
fn group_instances_by_template<'p>(profile: &'p Profile) -> Result<HashMap<(&'p str, &'p str), Vec<InstanceRow<'p>>>> {
    let load_instances = |(unit, pass): (&'p Unit, &'p Pass)| {
        let templates = profile.load_rows::<Template<NameId>>(pass)?;
        let attach_template = |row: Instance| (templates[row.template as usize].name, (row, unit, pass));
        Ok(profile.load_rows(pass)?.into_iter().map(attach_template).collect::<Vec<_>>())
    };
    let passes = select_top_by_key(profile.iter_passes(), MAX_PASSES, |(_, pass)| pass.metrics.template_us);
    let instances = passes.into_par_iter().map(load_instances).collect::<Result<Vec<_>>>()?.into_iter().flatten();
    let (mut seen_hashes, mut counts) = (HashSet::default(), HashMap::<(NameId, NameId), usize>::default());
    let should_keep = |(template, (row, ..)): &(NameId, (Instance, _, _))| {
        seen_hashes.insert(row.hash) && {
            let count = counts.entry((row.family, *template)).or_default();
            *count += 1;
            *count <= MAX_INSTANCES_PER_TEMPLATE
        }
    };
    let slowest_first = select_top_by_key(instances, usize::MAX, |(_, (row, ..))| row.longest_us).into_iter();
    let (templates, instances): (Vec<_>, Vec<_>) = slowest_first.filter(should_keep).take(MAX_INSTANCES).unzip();
    let mut grouped: HashMap<_, Vec<_>> = HashMap::default();
    for (template, row) in templates.into_iter().zip(InstanceRow::from_instances(profile, &instances)?) {
        grouped.entry((row.family, profile.get_name(template))).or_default().push(row);
    }
    Ok(grouped)
}

#[cfg(test)]
mod tests {
    #[test]
    fn long_names_use_the_budget_that_short_names_leave() {
        assert_eq!(
            [90, 1000].map(|budget| super::compute_max_name_length(vec![500, 10, 100], budget)),
            [40, usize::MAX]
        );
    }
}
