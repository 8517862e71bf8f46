//! The callers and callees of a family, and the includers and includes of a header.

use super::explanation::NamedTime;
use crate::attribution::location::format_location;
use crate::attribution::ownership::Ownership;
use crate::attribution::ranking::rank_keys;
use crate::attribution::sample::{Sample, SampledPass};
use crate::attribution::walk::{AttributedPaths, Chain, IncludeTree, Owner};
use anyhow::Result;
use ck_build_profile::profile::{CallPath, Family, NameId, Profile};

pub struct Causes {
    pub total_us: u64,
    pub chains: Vec<Chain>,
    pub project_callers: Vec<NamedTime>,
    pub callees: Vec<NamedTime>,
}

/// The contribution of one sampled pass to [`Causes`].
#[derive(Default)]
struct PassCauses {
    total_us: u64,
    chains: Vec<Chain>,
    owners: Vec<(Owner, u64)>,
    callees: Vec<(Owner, u64)>,
}

impl PassCauses {
    /// Adds `chain`, scaled by the factor of `sampled` and extended to the chain's owner.
    fn add_chain(&mut self, sampled: &SampledPass, mut chain: Chain) {
        self.owners.push((chain.owner, sampled.scale_for_owner(chain.owner, chain.total_us)));
        // A sampled unit also represents other units, so its name would be misleading.
        let is_sampled_unit = matches!(chain.owner, Owner::Unit(_)) && sampled.is_scaled();
        if !is_sampled_unit && !chain.links.contains(&chain.owner) {
            chain.links.push(chain.owner);
        }
        self.chains.push(Chain { total_us: sampled.scale_value(chain.total_us), ..chain });
    }
}

pub fn find_family_causes(profile: &Profile, ownership: &Ownership, sample: &Sample, family: NameId) -> Result<Causes> {
    let passes = sample.map_passes(|sampled| {
        let attributed = AttributedPaths::load(profile, ownership, sampled.unit_index, sampled.pass)?;
        let row = profile.load_rows::<Family>(sampled.pass)?.into_iter().find(|row| row.name == family);
        let callees = find_callee_paths(&attributed.paths, family, ownership);
        let mut causes = PassCauses {
            total_us: sampled.scale_value(row.map_or(0, |row| row.cost.total_us)),
            callees: callees
                .map(|path| (Owner::Family(path.family), sampled.scale_value(path.cost.total_us)))
                .collect(),
            ..PassCauses::default()
        };
        attributed.find_chains(family).into_iter().for_each(|chain| causes.add_chain(sampled, chain));
        Ok(causes)
    })?;
    Ok(merge_passes(profile, ownership, passes))
}

/// Yields the outermost paths below `family` that belong neither to `family` nor to a wrapper. The results are
/// disjoint.
fn find_callee_paths<'a>(
    paths: &'a [CallPath],
    family: NameId,
    ownership: &'a Ownership,
) -> impl Iterator<Item = &'a CallPath> {
    /// The position of a path relative to `family`.
    #[derive(Clone, Copy, PartialEq)]
    enum Position {
        Above,
        Within,
        Below,
    }
    let mut positions: Vec<Position> = Vec::with_capacity(paths.len());
    paths.iter().filter(move |path| {
        let parent_position = path.parent.map_or(Position::Above, |parent| positions[parent as usize]);
        let position = match parent_position {
            Position::Above | Position::Within if path.family == family => Position::Within,
            Position::Within if !ownership.is_wrapper(path.family) => Position::Below,
            unchanged => unchanged,
        };
        positions.push(position);
        (parent_position, position) == (Position::Within, Position::Below)
    })
}

pub fn find_header_causes(profile: &Profile, ownership: &Ownership, sample: &Sample, header: NameId) -> Result<Causes> {
    let passes = sample.map_passes(|sampled| {
        let include_tree = IncludeTree::load(profile, ownership, sampled.unit_index, sampled.pass)?;
        let includes = include_tree.includes.iter().filter(|row| row.includer == Some(header) && row.header != header);
        let mut causes = PassCauses {
            callees: includes.map(|row| (Owner::Header(row.header), sampled.scale_value(row.total_us))).collect(),
            ..PassCauses::default()
        };
        for chain in include_tree.find_chains(header) {
            causes.total_us += sampled.scale_value(chain.total_us);
            causes.add_chain(sampled, chain);
        }
        Ok(causes)
    })?;
    Ok(merge_passes(profile, ownership, passes))
}

fn merge_passes(profile: &Profile, ownership: &Ownership, passes: Vec<PassCauses>) -> Causes {
    let to_row = |(owner, time_us): (Owner, u64)| {
        let definition = match owner {
            Owner::Family(family) => {
                ownership.get_definition(family).map(|location| format_location(profile, location))
            }
            Owner::Header(_) | Owner::Unit(_) => None,
        };
        NamedTime { name: owner.get_name(profile).to_owned(), time_us, definition }
    };
    let rank_owners = |get_times: fn(&PassCauses) -> &Vec<(Owner, u64)>| {
        let sums = rank_keys(passes.iter().flat_map(get_times).copied(), |owner| owner.get_name(profile));
        sums.into_iter().map(to_row).collect()
    };
    Causes {
        total_us: passes.iter().map(|pass| pass.total_us).sum(),
        project_callers: rank_owners(|pass| &pass.owners),
        callees: rank_owners(|pass| &pass.callees),
        chains: passes.into_iter().flat_map(|pass| pass.chains).collect(),
    }
}
