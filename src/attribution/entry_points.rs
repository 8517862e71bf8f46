//! Ranks project code by the library cost that it causes.

use super::ownership::Ownership;
use super::ranking::rank_names;
use super::sample::{Sample, SampledPass};
use super::walk::{AttributedPaths, Owner};
use crate::config::Project;
use anyhow::Result;
use ck_build_profile::profile::{NameId, Profile};
use foldhash::{HashMap, HashSet};
use serde::Serialize;

const MAX_ENTRY_POINTS: usize = 100;
const MAX_LIBRARY_FAMILIES: usize = 3;

/// Project code that calls a library. Library time is attributed only to the nearest project code, so `library_us`
/// can be summed over entry points.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct EntryPoint {
    /// A family, or a header or unit whose non-template code uses library templates.
    pub name: String,
    pub is_file: bool,
    /// A lower bound, because a profile stores only the most expensive call paths of each pass.
    pub library_us: u64,
    #[serde(rename = "passes")]
    pub pass_count: u32,
    /// Whether the metrics are extrapolated from a sample of the passes.
    #[serde(rename = "sampled")]
    pub is_sampled: bool,
    /// The `MAX_LIBRARY_FAMILIES` most expensive library families that the entry point calls.
    #[serde(rename = "through")]
    pub library_families: Vec<LibraryCost>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LibraryCost {
    pub family: String,
    #[serde(rename = "us")]
    pub time_us: u64,
}

#[derive(Default)]
struct OwnerTotals {
    /// The extrapolated pass count times 100, which keeps the fractions that sampling produces.
    pass_count_hundredths: u64,
    library_times: Vec<(NameId, u64)>,
}

/// Returns at most `MAX_ENTRY_POINTS` entry points, in descending order of `library_us`.
pub fn rank_entry_points(profile: &Profile, project: &Project) -> Result<Vec<EntryPoint>> {
    let sample = Sample::from_template_time(profile);
    let ownership = sample.classify_families(profile, project)?;
    let costs_by_pass = sample.map_passes(|sampled| compute_library_costs(profile, &ownership, sampled))?;
    let mut totals_by_owner: HashMap<Owner, OwnerTotals> = HashMap::default();
    for (sampled, costs) in sample.passes.iter().zip(costs_by_pass) {
        let mut counted_owners = HashSet::default();
        for ((owner, family), self_us) in costs {
            let totals = totals_by_owner.entry(owner).or_default();
            if counted_owners.insert(owner) {
                totals.pass_count_hundredths += sampled.scale_for_owner(owner, 100);
            }
            totals.library_times.push((family, sampled.scale_for_owner(owner, self_us)));
        }
    }
    let build_entry_point = |(owner, totals): (Owner, OwnerTotals)| {
        let library_times = rank_names(profile, totals.library_times);
        let to_cost =
            |&(family, us): &(NameId, u64)| LibraryCost { family: profile.get_name(family).to_owned(), time_us: us };
        EntryPoint {
            name: owner.get_name(profile).to_owned(),
            is_file: !matches!(owner, Owner::Family(_)),
            library_us: library_times.iter().map(|(_, time_us)| time_us).sum(),
            pass_count: (totals.pass_count_hundredths / 100) as u32,
            is_sampled: !sample.is_complete,
            library_families: library_times.iter().take(MAX_LIBRARY_FAMILIES).map(to_cost).collect(),
        }
    };
    let mut entries: Vec<_> = totals_by_owner.into_iter().map(build_entry_point).collect();
    entries.sort_unstable_by(|a, b| b.library_us.cmp(&a.library_us).then_with(|| a.name.cmp(&b.name)));
    entries.truncate(MAX_ENTRY_POINTS);
    Ok(entries)
}

/// Returns library self time by owner and by the library family that the owner called.
fn compute_library_costs(
    profile: &Profile,
    ownership: &Ownership,
    sampled: &SampledPass,
) -> Result<HashMap<(Owner, NameId), u64>> {
    let AttributedPaths { paths, owners, .. } =
        AttributedPaths::load(profile, ownership, sampled.unit_index, sampled.pass)?;
    let mut costs = HashMap::default();
    // For each path: the outermost library family below the path's owner, and whether the owner uses that family
    // directly. Instantiations during the parsing of a library header are a cost of including the header, and have no
    // entry point.
    let mut entries: Vec<(Option<NameId>, bool)> = Vec::with_capacity(paths.len());
    for (path, owner) in paths.iter().zip(owners) {
        let (parent_entry, is_direct_use) = match path.parent {
            Some(parent) => entries[parent as usize],
            None => (None, path.header.is_none_or(|header| owner == Owner::Header(header))),
        };
        if ownership.is_project_code(path.family) {
            entries.push((None, true));
            continue;
        }
        let entry = parent_entry.filter(|&entry| !ownership.is_wrapper(entry) || ownership.is_wrapper(path.family));
        let entry = entry.unwrap_or(path.family);
        entries.push((Some(entry), is_direct_use));
        if is_direct_use && path.cost.self_us > 0 {
            *costs.entry((owner, entry)).or_default() += path.cost.self_us;
        }
    }
    Ok(costs)
}
