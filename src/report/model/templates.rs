//! The templates with the most self time, and the longest single instantiations.

use super::cost_rows::NamedRow;
use super::selection::{load_leading_instances, load_long_names, select_top_by_key};
use anyhow::Result;
use ck_build_profile::profile::{Cost, Instance, Pass, Profile, Unit};
use foldhash::HashSet;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Debug, Default, Serialize)]
pub struct Statistics {
    #[serde(rename = "families")]
    pub family_count: usize,
    #[serde(rename = "templates")]
    pub template_count: usize,
    /// The mean self time, so that its product with the instantiation count is the template time.
    pub mean_instantiation_us: u64,
    #[serde(rename = "median_family_count")]
    pub median_instantiations_per_family: u64,
}

impl Statistics {
    pub(super) fn new(families: &[NamedRow], template_count: usize) -> Self {
        let mut counts: Vec<u64> = families.iter().map(|family| family.cost.count).collect();
        counts.sort_unstable();
        let self_us: u64 = families.iter().map(|family| family.cost.self_us).sum();
        Self {
            family_count: families.len(),
            template_count,
            mean_instantiation_us: self_us.checked_div(counts.iter().sum()).unwrap_or(0),
            median_instantiations_per_family: counts.get(counts.len() / 2).copied().unwrap_or(0),
        }
    }
}

#[derive(Serialize)]
pub struct TemplateRow<'p> {
    pub name: &'p str,
    pub family: &'p str,
    #[serde(flatten)]
    pub cost: Cost,
    /// The maximum number of nested instantiations of this template; 1 without recursion.
    pub max_depth: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<SourceLocation<'p>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SourceLocation<'p> {
    pub path: &'p str,
    pub line: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum InstanceKind {
    Class,
    Function,
}

/// The instantiations with one full name, in the pass that has the longest of them.
#[derive(Serialize)]
pub struct InstanceRow<'p> {
    pub name: String,
    pub family: &'p str,
    pub kind: InstanceKind,
    /// The duration of the longest single instantiation.
    pub longest_us: u64,
    /// The number of instantiations that `total_us` and `self_us` sum.
    pub count: u64,
    pub total_us: u64,
    pub self_us: u64,
    pub unit: &'p str,
    pub arch: &'p str,
}

impl<'p> InstanceRow<'p> {
    /// Converts `instances` to rows, and loads their full names from `profile`.
    pub fn from_instances(profile: &'p Profile, instances: &[(Instance, &'p Unit, &'p Pass)]) -> Result<Vec<Self>> {
        let requests: Vec<_> = instances.iter().map(|(instance, _, pass)| (*pass, instance.name)).collect();
        let names = load_long_names(profile, &requests)?;
        let rows = instances.iter().zip(names).map(|((instance, unit, pass), name)| InstanceRow {
            name,
            family: profile.get_name(instance.family),
            kind: if instance.is_class { InstanceKind::Class } else { InstanceKind::Function },
            longest_us: instance.longest_us,
            count: instance.cost.count,
            total_us: instance.cost.total_us,
            self_us: instance.cost.self_us,
            unit: &unit.name,
            arch: &pass.arch,
        });
        Ok(rows.collect())
    }
}

/// Returns the `limit` templates with the most self time, and the number of distinct templates.
pub fn find_top_templates<'p>(profile: &'p Profile, limit: usize) -> Result<(Vec<TemplateRow<'p>>, usize)> {
    if limit == 0 {
        return Ok(Default::default());
    }
    let totals = profile.sum_templates()?;
    let top_templates = select_top_by_key(&totals, limit, |total| {
        (total.cost.self_us, Reverse((profile.get_name(total.name), profile.get_name(total.family))))
    });
    let rows = top_templates.into_iter().map(|total| TemplateRow {
        name: profile.get_name(total.name),
        family: profile.get_name(total.family),
        cost: total.cost,
        max_depth: total.max_depth,
        definition: total.definition.map(|(path, line)| SourceLocation { path: profile.get_name(path), line }),
    });
    Ok((rows.collect(), totals.len()))
}

/// Returns the `limit` longest instantiations with distinct names.
pub(super) fn find_longest_instantiations(profile: &Profile, limit: usize) -> Result<Vec<InstanceRow<'_>>> {
    if limit == 0 {
        return Ok(Vec::new());
    }
    let instances = load_leading_instances(profile, limit, Instance::clone)?;
    let mut heap: BinaryHeap<_> =
        instances.iter().enumerate().map(|(index, (instance, ..))| (instance.longest_us, Reverse(index))).collect();
    let longest_first = std::iter::from_fn(|| heap.pop()).map(|(_, Reverse(index))| &instances[index]);
    let mut seen_hashes = HashSet::default();
    let instances: Vec<_> =
        longest_first.filter(|(instance, ..)| seen_hashes.insert(instance.hash)).take(limit).cloned().collect();
    InstanceRow::from_instances(profile, &instances)
}
