//! Merges profiles into the profile that one analysis of all their traces would give.

use crate::toolchain::compiler::{get_short_name, is_same_compiler};
use anyhow::{Result, bail, ensure};
use ck_build_profile::profile::{Origin, Pass, Profile, Provenance, Recorder, Unit, UnitState, UntracedReason};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

pub fn merge_profiles(profiles: &[Profile]) -> Result<Profile> {
    let provenance = merge_provenances(profiles)?;
    let profiles = &profiles.par_iter().map(|profile| profile.remap_roots((&provenance).into())).collect::<Vec<_>>();
    let mut units_by_key: BTreeMap<&str, Vec<(&Profile, &Unit)>> = BTreeMap::new();
    for profile in profiles {
        for unit in &profile.units {
            units_by_key.entry(&unit.key).or_default().push((profile, unit));
        }
    }
    remove_duplicates_with_shorter_keys(&mut units_by_key);
    let recorder = Recorder::new()?;
    let units = units_by_key.into_par_iter().map(|(_, units)| merge_units(&recorder, units)).collect::<Result<_>>()?;
    let skipped = profiles.iter().flat_map(|profile| profile.skipped_traces.clone()).collect();
    // Separate builds have no common clock, so a timeline is kept only if all profiles have the same one.
    let timeline = profiles[0]
        .timeline
        .clone()
        .filter(|first| profiles.iter().all(|profile| profile.timeline.as_ref() == Some(first)));
    let mut merged = recorder.finish(provenance, units, timeline, skipped);
    let links = profiles.iter().rev().flat_map(|profile| &profile.links).map(|link| (&link.output, link));
    merged.links = links.collect::<BTreeMap<_, _>>().into_values().cloned().collect();
    let left_out = profiles.iter().flat_map(|profile| &profile.excluded_unit_keys).filter(|key| !merged.has_unit(key));
    merged.excluded_unit_keys = left_out.collect::<BTreeSet<_>>().into_iter().cloned().collect();
    merged.excluded_unit_targets = profiles
        .iter()
        .flat_map(|profile| profile.excluded_unit_targets.clone())
        .filter(|(key, _)| !merged.has_unit(key))
        .collect();
    let input_warnings: BTreeSet<_> = profiles.iter().flat_map(|profile| &profile.input_warnings).collect();
    merged.input_warnings = input_warnings.into_iter().cloned().collect();
    merged.origin = Some(Origin::Derived);
    Ok(merged)
}

/// A unit without a compile command is keyed by its path below the analyzed directory, so one trace can have the key
/// `x/k` in one profile and `k` in another. Removes the copy with the shorter key.
fn remove_duplicates_with_shorter_keys(units_by_key: &mut BTreeMap<&str, Vec<(&Profile, &Unit)>>) {
    let list_metrics = |unit: &Unit| unit.passes.iter().map(|pass| pass.metrics).collect::<Vec<_>>();
    let units_without_command: Vec<_> =
        units_by_key.values().flatten().copied().filter(|(_, unit)| unit.command.is_empty()).collect();
    for (profile, unit) in units_without_command {
        for (slash_index, _) in unit.key.match_indices('/') {
            if let Some(shorter_key_units) = units_by_key.get_mut(&unit.key[slash_index + 1..]) {
                shorter_key_units.retain(|(other_profile, other_unit)| {
                    std::ptr::eq(*other_profile, profile) || list_metrics(other_unit) != list_metrics(unit)
                });
            }
        }
    }
    units_by_key.retain(|_, units| !units.is_empty());
}

fn merge_units(recorder: &Recorder, mut units: Vec<(&Profile, &Unit)>) -> Result<Unit> {
    units.sort_by_key(|(_, unit)| (unit.state != UnitState::Built, unit.state != UnitState::Reused));
    let mut merged = recorder.copy_unit(units[0].0, units[0].1)?;
    for &(profile, unit) in &units[1..] {
        let has_other_wall_time = merged.wall_us.zip(unit.wall_us).is_some_and(|(left, right)| left != right);
        let are_both_complete = matches!(unit.state, UnitState::Built | UnitState::Reused);
        let has_conflict = |pass: &Pass| {
            merged.passes.iter().any(|existing| existing.arch == pass.arch && existing.metrics != pass.metrics)
        };
        ensure!(
            !(unit.passes.iter().any(has_conflict) || (are_both_complete && has_other_wall_time)),
            "the profiles hold two different measurements of {}; \
             `merge` combines the shards of one build, so use `compare` for repeated runs",
            unit.name
        );
        let mut other = unit.clone();
        other.passes.retain(|pass| merged.passes.iter().all(|existing| existing.arch != pass.arch));
        merged.passes.extend(recorder.copy_unit(profile, &other)?.passes);
        if merged.passes.len() > 1 && merged.untraced_reason == Some(UntracedReason::DevicePassesMissing) {
            merged.untraced_reason = None;
        }
    }
    Ok(merged)
}

/// Returns the union of the compilers, or fails if they conflict. A shard may lack a language, and therefore a
/// compiler, that another shard has.
fn merge_compilers(provenances: &[&Provenance]) -> Result<Vec<String>> {
    let get_vendor = |compiler: &String| get_short_name(compiler).rsplit_once(' ').map(|(name, _)| name.to_owned());
    for (left, right) in provenances.iter().flat_map(|left| provenances.iter().map(move |right| (left, right))) {
        let are_shards = left.shard_plan.is_some() && left.shard_plan == right.shard_plan;
        let list_exclusive_vendors = |provenance: &'_ Provenance, other: &Provenance| -> Vec<_> {
            let is_in_other = |name: &str| other.compilers.iter().any(|other_name| is_same_compiler(name, other_name));
            provenance.compilers.iter().filter(|name| !is_in_other(name)).map(get_vendor).collect()
        };
        let (only_left, only_right) = (list_exclusive_vendors(left, right), list_exclusive_vendors(right, left));
        if only_left.iter().any(|vendor| if are_shards { only_right.contains(vendor) } else { !only_right.is_empty() })
        {
            let (left, right) = (left.compilers.join(", "), right.compilers.join(", "));
            bail!(
                "the profiles come from different compilers ({left} and {right}), so their times cannot be added; \
                 use `compare`, or build every shard with the same compiler"
            );
        }
    }
    Ok(provenances
        .iter()
        .flat_map(|provenance| provenance.compilers.clone())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect())
}

fn merge_provenances(profiles: &[Profile]) -> Result<Provenance> {
    let provenances: Vec<&Provenance> = profiles.iter().map(|profile| &profile.provenance).collect();
    let Some(&first) = provenances.first() else { bail!("there is no profile to merge") };
    let describe_granularity =
        |provenance: &Provenance| provenance.granularity_us.map_or("unknown".into(), |us| format!("{us} µs"));
    if let Some(other) = provenances.iter().find(|other| other.granularity_us != first.granularity_us) {
        let (left, right) = (describe_granularity(first), describe_granularity(other));
        bail!(
            "the profiles have different granularities ({left} and {right}), so their counts cannot be added; \
             profile each with the same --granularity"
        );
    }
    let mut sharded_provenances = provenances.iter().filter(|provenance| provenance.shard_plan.is_some());
    if let Some(first) = sharded_provenances.next()
        && sharded_provenances.any(|other| other.target == first.target && other.shard_plan != first.shard_plan)
    {
        bail!("the shards belong to different builds; give each shard the same N, settings, --only and --balance");
    }
    let compilers = merge_compilers(&provenances)?;
    let mut commits: Vec<&str> = provenances.iter().filter_map(|provenance| provenance.commit.as_deref()).collect();
    commits.dedup();
    if let [left, right, ..] = commits[..] {
        bail!(
            "the profiles come from different commits ({left:.12} and {right:.12}); use `compare` to compare commits"
        );
    }
    let mut targets: Vec<&str> = provenances.iter().map(|provenance| &*provenance.target).collect();
    targets.sort_unstable();
    targets.dedup();
    let find_incomplete_shards = |target: &&str| {
        let iter_target_provenances = || provenances.iter().filter(|provenance| provenance.target == *target);
        let shards: BTreeSet<(u32, u32)> =
            iter_target_provenances().flat_map(|provenance| provenance.shards.iter().copied()).collect();
        let is_complete = shards.iter().all(|&(_, count)| count as usize == shards.len())
            || iter_target_provenances().any(|provenance| provenance.shards.is_empty());
        (!is_complete).then_some(shards)
    };
    let shards: Vec<_> = targets.iter().find_map(find_incomplete_shards).into_iter().flatten().collect();
    Ok(Provenance {
        created: provenances.iter().map(|provenance| provenance.created).max().unwrap_or_default(),
        target: targets.join(" "),
        is_dirty: provenances.iter().any(|provenance| provenance.is_dirty),
        compilers,
        shard_plan: first.shard_plan.clone().filter(|_| !shards.is_empty()),
        shards,
        build_failed: provenances.iter().any(|provenance| provenance.build_failed),
        only_arch: first
            .only_arch
            .clone()
            .filter(|_| provenances.iter().all(|provenance| provenance.only_arch == first.only_arch)),
        ..first.clone()
    })
}
