//! Finds the sources that several targets compile to the same code.

use crate::advice::cmake::Target;
use crate::advice::context::Context;
use crate::advice::macro_usage::{MacroUsage, list_headers};
use anyhow::Result;
use ck_build_profile::profile::Unit;
use std::collections::{BTreeMap, BTreeSet};

/// Sources that the same targets compile alike.
pub(super) struct Group {
    /// Indexes into the list of targets, ascending.
    pub target_indexes: Vec<usize>,
    /// For each source, the index of its unit in each target.
    pub unit_indexes: Vec<Vec<usize>>,
}

/// The parts of a compile command, without the unit's own files.
#[derive(Default)]
struct Flags<'u> {
    /// Without `-D`.
    defines: BTreeSet<&'u str>,
    include_directories: Vec<&'u str>,
    others: Vec<&'u str>,
}

impl<'u> Flags<'u> {
    fn from_unit(unit: &'u Unit) -> Self {
        let (mut flags, mut arguments) = (Self::default(), unit.iter_flags());
        while let Some(argument) = arguments.next() {
            match (argument.strip_prefix("-D"), argument.strip_prefix("-I")) {
                _ if argument == "-isystem" => flags.include_directories.extend(arguments.next()),
                (Some(define), _) if !define.is_empty() => _ = flags.defines.insert(define),
                (_, Some(directory)) if !directory.is_empty() => flags.include_directories.push(directory),
                _ => flags.others.push(argument),
            }
        }
        flags
    }
}

pub(super) fn find_groups(context: &Context, targets: &[Target]) -> Result<Vec<Group>> {
    let units = &context.profile.units;
    let mut copies_by_source: BTreeMap<&str, Vec<(usize, usize)>> = BTreeMap::new();
    for (target_index, target) in targets.iter().enumerate() {
        for &unit_index in &target.unit_indexes {
            if let Some(source) = units[unit_index].source.as_deref() {
                copies_by_source.entry(source).or_default().push((target_index, unit_index));
            }
        }
    }
    let mut groups: BTreeMap<Vec<usize>, Vec<Vec<usize>>> = BTreeMap::new();
    let mut usage = MacroUsage::default();
    for copies in copies_by_source.values().filter(|copies| copies.len() > 1) {
        for alike in split_copies(context, copies, &mut usage)?.into_iter().filter(|alike| alike.len() > 1) {
            let (target_indexes, unit_indexes) = alike.into_iter().unzip();
            groups.entry(target_indexes).or_default().push(unit_indexes);
        }
    }
    let groups =
        groups.into_iter().filter(|(target_indexes, _)| target_indexes.is_sorted_by(|left, right| left < right));
    Ok(groups.map(|(target_indexes, unit_indexes)| Group { target_indexes, unit_indexes }).collect())
}

/// Partitions `copies`, the targets and units of one source, by their flags. Macros that no file of the project tests,
/// and include directories that lead to the same headers, make no difference.
fn split_copies(
    context: &Context,
    copies: &[(usize, usize)],
    usage: &mut MacroUsage,
) -> Result<Vec<Vec<(usize, usize)>>> {
    let profile = context.profile;
    let all_flags: Vec<Flags> = copies.iter().map(|&(_, index)| Flags::from_unit(&profile.units[index])).collect();
    let mut partitions: BTreeMap<_, Vec<(usize, usize)>> = BTreeMap::new();
    for (&copy, flags) in copies.iter().zip(&all_flags) {
        let unit = &profile.units[copy.1];
        let headers = list_headers(profile, unit)?;
        let mut defines = flags.defines.clone();
        defines.retain(|define| {
            !all_flags.iter().all(|other| other.defines.contains(define))
                && usage.is_used(context, unit, &headers, define)
        });
        let directories = if unit.passes.is_empty() { &flags.include_directories[..] } else { &[] };
        partitions.entry((&flags.others, defines, headers, directories)).or_default().push(copy);
    }
    Ok(partitions.into_values().collect())
}
