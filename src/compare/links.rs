//! Finds what changed inside each link that is slower or faster.

use super::keys::{normalize_name, normalize_unit_key};
use super::model::{LinkChange, NamedChange, UnitChange};
use super::sides::Sides;
use ck_build_profile::profile::{Link, LinkJob, NamedTime, Profile};
use ck_build_profile::symbol::demangle;
use std::collections::BTreeMap;

/// Returns a change for each of `changed_steps` that is a link on both sides. Each side is represented by its run with
/// the shortest link.
pub(super) fn compare_links<'s>(
    profiles: Sides<&[Profile]>,
    changed_steps: impl Iterator<Item = &'s UnitChange>,
) -> Vec<LinkChange> {
    let compare_step = |step: &UnitChange| {
        let runs = profiles.zip(step.keys.as_ref()).map(|(profiles, output)| find_shortest_run(profiles, output));
        let runs = Sides { baseline: runs.baseline?, current: runs.current? };
        let compute_change = |get_value: fn(&Link) -> Option<u64>| {
            Some(get_value(runs.current.1)?.cast_signed() - get_value(runs.baseline.1)?.cast_signed())
        };
        let function = find_largest_change(runs, step.change_us, |job| &job.functions);
        Some(LinkChange {
            name: step.name.clone(),
            backend_change_us: compute_change(|link| (!link.jobs.is_empty()).then(|| link.compute_backend_us())),
            peak_memory_change_bytes: compute_change(|link| {
                Some(link.usage?.peak_memory_bytes).filter(|&peak| peak > 0)
            }),
            module: find_largest_change(runs, step.change_us, |job| &job.modules),
            function: function.map(|change| NamedChange { name: demangle(&change.name), ..change }),
        })
    };
    changed_steps.filter_map(compare_step).collect()
}

fn find_shortest_run<'p>(profiles: &'p [Profile], output: &str) -> Option<(&'p Profile, &'p Link)> {
    let find_link = |profile: &'p Profile| {
        let get_key = |output| normalize_unit_key(output, &profile.provenance);
        let key = get_key(output);
        profile.links.iter().find(|link| get_key(&link.output) == key).map(|link| (profile, link))
    };
    profiles.iter().filter_map(find_link).min_by_key(|(_, link)| link.wall_us)
}

/// Returns the item of the list `get_list` that changed most in the direction of `link_change_us`.
fn find_largest_change(
    runs: Sides<(&Profile, &Link)>,
    link_change_us: i64,
    get_list: fn(&LinkJob) -> &[NamedTime],
) -> Option<NamedChange> {
    let mut changes_us: BTreeMap<String, i64> = BTreeMap::new();
    for ((profile, link), sign) in [(runs.baseline, -1), (runs.current, 1)] {
        if link.jobs.is_empty() {
            return None;
        }
        for item in link.jobs.iter().flat_map(get_list) {
            // lld names a member of an archive `libx.a(y.o at OFFSET)`, and the offset changes with earlier members.
            let member = item.name.rsplit_once(" at ").filter(|_| item.name.ends_with(')'));
            let name = member.map_or(item.name.clone(), |(name, _)| format!("{name})"));
            *changes_us.entry(normalize_name(&name, &profile.provenance).into_owned()).or_default() +=
                sign * item.us.cast_signed();
        }
    }
    let get_size_us = |change_us: i64| change_us * link_change_us.signum();
    let (name, change_us) = changes_us.into_iter().max_by_key(|&(_, change_us)| get_size_us(change_us))?;
    (get_size_us(change_us) > 0).then_some(NamedChange { name, change_us })
}
