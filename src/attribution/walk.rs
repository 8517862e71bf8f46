//! The attribution walk: the nearest project code above each instantiation and each included header.
//! `why`, entry points, advice and `compare` all use this walk.

use super::ownership::{Ownership, Role};
use anyhow::Result;
use ck_build_profile::profile::{CallPath, Include, NameId, Pass, Profile};
use foldhash::HashMap;

/// Code that a cost can be attributed to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Family(NameId),
    Header(NameId),
    /// An index into the profile's units.
    Unit(usize),
}

impl Owner {
    pub fn get_name(self, profile: &Profile) -> &str {
        match self {
            Self::Family(family) => profile.get_name(family),
            Self::Header(path) => profile.get_path_mapper().to_source_relative(profile.get_name(path)),
            Self::Unit(unit_index) => &profile.units[unit_index].name,
        }
    }
}

/// The callers or includers that lead to one use of a family or a header.
pub struct Chain {
    /// Innermost first.
    pub links: Vec<Owner>,
    /// The nearest project code. `links` lacks an owner that is the unit, or a header that includes the last link.
    pub owner: Owner,
    pub total_us: u64,
}

/// The include tree of one pass.
pub struct IncludeTree<'a> {
    profile: &'a Profile,
    ownership: &'a Ownership,
    unit_index: usize,
    pub includes: Vec<Include>,
    /// The header that first included each header; `None` for the unit's source file.
    includers: HashMap<NameId, Option<NameId>>,
}

impl<'a> IncludeTree<'a> {
    pub fn load(profile: &'a Profile, ownership: &'a Ownership, unit_index: usize, pass: &Pass) -> Result<Self> {
        let includes: Vec<Include> = profile.load_rows(pass)?;
        let includers = includes.iter().rev().map(|include| (include.header, include.includer)).collect();
        Ok(Self { profile, ownership, unit_index, includes, includers })
    }

    /// Yields `header` and then its includers. The length is bounded because headers can include each other.
    fn iter_outwards(&self, header: Option<NameId>) -> impl Iterator<Item = NameId> {
        std::iter::successors(header, |header| *self.includers.get(header)?).take(self.includers.len().max(1))
    }

    /// Returns the first project header from `header` outwards, or the unit if there is none.
    fn find_owner(&self, header: Option<NameId>) -> Owner {
        let is_project_header =
            |&header: &NameId| self.ownership.classify_file(self.profile.get_name(header)) == Role::Project;
        self.iter_outwards(header).find(is_project_header).map_or(Owner::Unit(self.unit_index), Owner::Header)
    }

    /// Returns one chain for each inclusion of `header` that is not nested in another inclusion of `header`.
    pub fn find_chains(&self, header: NameId) -> Vec<Chain> {
        let inclusions = self.includes.iter().filter(|include| include.header == header);
        let chains = inclusions.map(|include| Chain {
            links: self.iter_outwards(include.includer).map(Owner::Header).collect(),
            owner: self.find_owner(include.includer),
            total_us: include.total_us,
        });
        chains.filter(|chain| !chain.links.contains(&Owner::Header(header))).collect()
    }
}

/// The call paths of one pass, each with its nearest project code.
pub struct AttributedPaths<'a> {
    ownership: &'a Ownership,
    /// A parent precedes its children.
    pub paths: Vec<CallPath>,
    /// For each path: the nearest project family above it, else the project header or the unit that uses it.
    pub owners: Vec<Owner>,
}

impl<'a> AttributedPaths<'a> {
    pub fn load(profile: &Profile, ownership: &'a Ownership, unit_index: usize, pass: &Pass) -> Result<Self> {
        let paths: Vec<CallPath> = profile.load_rows(pass)?;
        let include_tree = IncludeTree::load(profile, ownership, unit_index, pass)?;
        let mut owners_by_header = HashMap::default();
        let mut owners: Vec<Owner> = Vec::with_capacity(paths.len());
        for path in &paths {
            owners.push(match path.parent.map(|parent| parent as usize) {
                Some(parent) if ownership.is_project_code(paths[parent].family) => Owner::Family(paths[parent].family),
                Some(parent) => owners[parent],
                None => *owners_by_header.entry(path.header).or_insert_with(|| include_tree.find_owner(path.header)),
            });
        }
        Ok(Self { ownership, paths, owners })
    }

    /// Yields the paths above the one at `index`, innermost first.
    fn iter_ancestors(&self, index: usize) -> impl Iterator<Item = &CallPath> {
        let get_parent = |path: &CallPath| path.parent.map(|parent| &self.paths[parent as usize]);
        std::iter::successors(get_parent(&self.paths[index]), move |path| get_parent(path))
    }

    /// Whether the path at `index` has no ancestor of its own family. The totals of a family's outermost paths
    /// add up to the family's total time, less the paths that the profile dropped.
    pub fn is_outermost(&self, index: usize) -> bool {
        self.iter_ancestors(index).all(|ancestor| ancestor.family != self.paths[index].family)
    }

    /// Returns one chain for each outermost path of `family`, without wrappers or repeated families. A chain to a
    /// library family ends at its owner; a chain to a project family ends at the root, or at the root's header.
    pub fn find_chains(&self, family: NameId) -> Vec<Chain> {
        let ends_at_owner = !self.ownership.is_project_code(family);
        let build_chain = |index: usize| {
            let (owner, mut root) = (self.owners[index], &self.paths[index]);
            let mut chain = Chain { links: Vec::new(), owner, total_us: root.cost.total_us };
            for ancestor in self.iter_ancestors(index) {
                root = ancestor;
                let link = Owner::Family(ancestor.family);
                if !self.ownership.is_wrapper(ancestor.family) && !chain.links.contains(&link) {
                    chain.links.push(link);
                }
                if ends_at_owner && link == owner {
                    return chain;
                }
            }
            chain.links.extend(root.header.map(Owner::Header));
            chain
        };
        let is_selected = |&index: &usize| self.paths[index].family == family && self.is_outermost(index);
        (0..self.paths.len()).filter(is_selected).map(build_chain).collect()
    }
}
