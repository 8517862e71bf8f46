//! Checks that each output links the same archive members, apart from those without an effect.
//!
//! The linker extracts only the members that something refers to. A unity batch is one member, so it also brings in
//! the initializers and the overriding definitions of sources that the baseline left out.

use super::effects::list_observable_initializers;
use super::findings::{Finding, Findings};
use super::link_simulation::{LinkSimulation, Member};
use super::side::Side;
use crate::equivalence::output::Output;
use crate::equivalence::snapshot::Snapshot;
use foldhash::{HashMap, HashSet};
use std::collections::{BTreeMap, BTreeSet};

/// For each member of the patched side, the baseline's units whose content it has.
pub type Origins<'a> = HashMap<Member<'a>, Vec<usize>>;

pub fn compare_linked_members(baseline: &Side, patched: &Snapshot, origins: &Origins, findings: &mut Findings) {
    let outputs = &baseline.snapshot.outputs;
    let used_archives: HashSet<&str> =
        outputs.iter().flat_map(|output| &output.archives).map(|input| &*input.path).collect();
    let is_changed = |path: &str| {
        !baseline.snapshot.list_changed_units(patched, path).is_empty()
            || !patched.list_changed_units(baseline.snapshot, path).is_empty()
    };
    let changed_paths: HashSet<&str> =
        outputs.iter().map(|output| &*output.path).filter(|path| is_changed(path)).collect();
    for output in outputs {
        let Some(patched_output) = patched.find_output(&output.path) else { continue };
        let mut paths = output.archives.iter().map(|input| &*input.path).chain([&*output.path]);
        if output.archives == patched_output.archives && !paths.any(|path| changed_paths.contains(path)) {
            continue;
        }
        if !output.is_archive() {
            compare_output(baseline, output, &LinkSimulation::run(patched, patched_output), origins, findings);
        } else if !used_archives.contains(&*output.path) {
            check_unused_archive(baseline, output, patched_output, origins, findings);
        }
    }
}

fn compare_output(
    baseline: &Side,
    output: &Output,
    patched: &LinkSimulation,
    origins: &Origins,
    findings: &mut Findings,
) {
    let units = &baseline.snapshot.units;
    let simulation = LinkSimulation::run(baseline.snapshot, output);
    let list_origins = |member: &Member<'_>| origins.get(member).cloned().unwrap_or_default();
    let linked_after: BTreeSet<Member> = patched
        .linked_members
        .iter()
        .flat_map(|member| list_origins(member).into_iter().map(|unit| (member.0, unit)))
        .collect();
    let output_name = output.path.rsplit('/').next().unwrap_or_default();
    for &(_, unit) in simulation.linked_members.difference(&linked_after).filter(|member| member.0 != output.path) {
        if let Some(symbol) = find_initializer(baseline, unit) {
            let format_reason =
                |name| format!("{output_name} no longer links the archive member that initializes {name}");
            findings.add(&units[unit], Finding::new(symbol, format_reason));
        }
    }
    let weak_references: HashSet<u64> = simulation
        .linked_members
        .iter()
        .flat_map(|member| units[member.1].get_linker_symbols().weak_undefined.clone())
        .collect();
    let added_members: Vec<Member> = linked_after.difference(&simulation.linked_members).copied().collect();
    let mut pending = Vec::new();
    let mut referrers: BTreeMap<Member, Vec<Member>> = BTreeMap::new();
    for &member in &added_members {
        let symbols = units[member.1].get_linker_symbols();
        for provider in symbols.undefined.iter().filter_map(|&name| simulation.find_provider(name)) {
            referrers.entry(provider).or_default().push(member);
        }
        let is_overriding = |name: &&u64| simulation.defined_names.contains(name) || weak_references.contains(name);
        if let Some(symbol) = find_initializer(baseline, member.1) {
            let format_reason = |name| format!("{output_name} now links the archive member that initializes {name}");
            pending.push((member, Finding::new(symbol, format_reason)));
        } else if let Some(&name_hash) = symbols.strong.iter().find(is_overriding) {
            let node = baseline.iter_definitions(member.1).find(|node| node.get_symbol().name_hash == name_hash);
            let symbol = node.map_or_else(|| units[member.1].compile.source.clone(), |node| node.format_name());
            let format_reason = |name| format!("{output_name} now links the archive member that overrides {name}");
            pending.push((member, Finding::new(symbol, format_reason)));
        }
    }
    // A member that refers to a reported one would still extract it, so it is reported too.
    while let Some((member, finding)) = pending.pop() {
        pending.extend(referrers.remove(&member).into_iter().flatten().map(|referrer| (referrer, finding.clone())));
        findings.add(&units[member.1], finding);
    }
}

/// No link of this build uses `archive`, so its users are unknown. A member that no other member refers to is assumed
/// to be optional, and must not share a batch if it has an initializer.
fn check_unused_archive(
    baseline: &Side,
    archive: &Output,
    patched_archive: &Output,
    origins: &Origins,
    findings: &mut Findings,
) {
    let units = &baseline.snapshot.units;
    let referenced_names: HashSet<u64> =
        archive.unit_indices.iter().flat_map(|&unit| units[unit].get_linker_symbols().undefined.clone()).collect();
    let batches = patched_archive.unit_indices.iter().filter_map(|&unit| origins.get(&(&*archive.path, unit)));
    for &unit in batches.filter(|batch| batch.len() > 1).flatten() {
        if !units[unit].get_linker_symbols().strong.iter().any(|name| referenced_names.contains(name))
            && let Some(symbol) = find_initializer(baseline, unit)
        {
            let format_reason = |name| format!("any user of the archive would now run the initializer of {name}");
            findings.add(&units[unit], Finding::new(symbol, format_reason));
        }
    }
}

/// Returns the name of an initializer of `unit_index` that has an effect even if nothing refers to the unit.
fn find_initializer(side: &Side, unit_index: usize) -> Option<String> {
    let unit = &side.snapshot.units[unit_index];
    match side.find_module(unit_index) {
        Some(_) => list_observable_initializers(side, unit_index, false).first().map(|(_, node)| node.format_name()),
        None => unit.get_linker_symbols().has_initializers.then(|| unit.compile.source.clone()),
    }
}
