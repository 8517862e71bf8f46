//! Finds the headers that more units depend on after a change. The result depends on no timing.

use super::keys::normalize_unit_key;
use super::model::HeaderGrowth;
use super::sides::Sides;
use crate::attribution::{Ownership, Role};
use crate::config::Project;
use crate::includes::rebuild::{DependencyIndex, IndexSet, TimeModel};
use anyhow::Result;
use ck_build_profile::profile::{Profile, Unit};
use foldhash::HashMap;
use std::cmp::Reverse;

/// A header is reported if its rebuild time grows by this fraction (1/N) or more.
const MIN_GROWTH_DIVISOR: u64 = 20;

/// Considers only the units that have recorded include edges on both sides, so an added unit makes no header costlier.
pub(super) fn find_costlier_headers(profiles: Sides<&Profile>, project: &Project) -> Result<Vec<HeaderGrowth>> {
    let list_keys = |profile: &Profile| -> Vec<Option<String>> {
        let has_edges = |unit: &Unit| unit.passes.iter().any(|pass| pass.has_recorded_includes());
        let get_key = |unit| has_edges(unit).then(|| normalize_unit_key(&unit.key, &profile.provenance));
        profile.units.iter().map(get_key).collect()
    };
    let keys = profiles.map(list_keys);
    let baseline_indexes: HashMap<&String, usize> =
        keys.baseline.iter().enumerate().filter_map(|(index, key)| Some((key.as_ref()?, index))).collect();
    let pairs: Vec<Sides<usize>> = (keys.current.iter().enumerate())
        .filter_map(|(current, key)| Some(Sides { baseline: *baseline_indexes.get(key.as_ref()?)?, current }))
        .filter(|pair| {
            let digests = profiles.zip(*pair).map(|(profile, index)| &profile.units[index].input_digest);
            digests.current.is_none() || digests.baseline != digests.current
        })
        .collect();
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let baseline = DependencyIndex::new(profiles.baseline, None)?;
    let current = DependencyIndex::new(profiles.current, None)?;
    let model = TimeModel::new(profiles.current, &current, None);
    let mappers = profiles.map(Profile::get_path_mapper);
    let baseline_headers: HashMap<String, &IndexSet> =
        baseline.headers.iter().map(|(path, units)| (mappers.baseline.replace_roots(path), units)).collect();
    let (ownership, no_units) = (Ownership::new(profiles.current, &project.settings.code, [])?, IndexSet::default());
    let mut growths = Vec::new();
    for (path, units) in current.headers.iter().filter(|(path, _)| ownership.classify_file(path) != Role::System) {
        let baseline_units = baseline_headers.get(&mappers.current.replace_roots(path)).copied().unwrap_or(&no_units);
        let (mut added_unit_count, mut added_us) = (0, 0);
        for pair in &pairs {
            let change = i64::from(units.contains(pair.current)) - i64::from(baseline_units.contains(pair.baseline));
            added_unit_count += change;
            added_us += change * model.get_cpu_us(pair.current).cast_signed();
        }
        let (Ok(added_unit_count @ 1..), Ok(added_us)) = (usize::try_from(added_unit_count), u64::try_from(added_us))
        else {
            continue;
        };
        if added_us * (MIN_GROWTH_DIVISOR + 1) >= model.predict_time(units).rebuild_us {
            let path = mappers.current.to_source_relative(path).to_owned();
            growths.push(HeaderGrowth { path, added_unit_count, added_us });
        }
    }
    growths.sort_by_cached_key(|growth| (Reverse(growth.added_us), growth.path.clone()));
    Ok(growths)
}
