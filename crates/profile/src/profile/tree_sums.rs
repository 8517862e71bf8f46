//! Merges the call trees and the include trees of all passes by path.

use super::model::Profile;
use super::names::NameId;
use super::row_sums::RowAccumulator;
use super::rows::{BackendPass, CallPath, Cost, Include};
use super::summary::Summary;
use super::tables::StoredRow;
use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The sums over all passes of one architecture.
#[derive(Default, Serialize, Deserialize)]
pub struct ArchitectureSums {
    /// No row has a `header`. A family that instantiates itself directly is one row.
    pub call_paths: Vec<CallPath>,
    pub backend_passes: Vec<BackendPass>,
}

/// By architecture.
#[derive(Serialize, Deserialize)]
pub(super) struct CallTreeSums(BTreeMap<String, ArchitectureSums>);

#[derive(Serialize, Deserialize)]
pub(super) struct IncludeTreeSum(Vec<CallPath>);

#[derive(Default)]
struct PathAccumulator {
    /// A parent precedes its children.
    paths: Vec<CallPath>,
    indexes: HashMap<u64, u32>,
}

impl PathAccumulator {
    /// Adds `cost` to the child `name` of `parent`, and returns the child's index.
    #[inline]
    fn add_path(&mut self, parent: Option<u32>, name: NameId, cost: Cost) -> u32 {
        let key = u64::from(parent.unwrap_or(u32::MAX)) << 32 | name.index() as u64;
        let index = *self.indexes.entry(key).or_insert_with(|| {
            self.paths.push(CallPath { parent, family: name, header: None, cost: Cost::default() });
            self.paths.len() as u32 - 1
        });
        self.paths[index as usize].cost += cost;
        index
    }

    /// With `collapses_recursion`, a path that has the name of its parent is added to that parent.
    fn add_tree(&mut self, paths: &[CallPath], collapses_recursion: bool) {
        let mut indexes = Vec::with_capacity(paths.len());
        for path in paths {
            let index = match path.parent.map(|parent| indexes[parent as usize]) {
                Some(parent) if collapses_recursion && self.paths[parent as usize].family == path.family => {
                    self.paths[parent as usize].cost += Cost { total_us: 0, ..path.cost };
                    parent
                }
                parent => self.add_path(parent, path.family, path.cost),
            };
            indexes.push(index);
        }
    }
}

impl Summary for CallTreeSums {
    const NAME: &str = "collapsed_call_tree_sums";

    fn compute(profile: &Profile) -> Result<Self> {
        let sums = profile.fold_passes(
            BTreeMap::<String, (PathAccumulator, RowAccumulator<BackendPass>)>::new,
            |sums, _, pass| {
                let (paths, backend_passes) = sums.entry(pass.arch.clone()).or_default();
                paths.add_tree(&profile.load_rows(pass)?, true);
                backend_passes.add_rows(profile.load_rows(pass)?.into_iter().map(|row| (row, 1)), profile.names());
                Ok(())
            },
            |mut sums, other_sums| {
                for (arch, (other_paths, other_passes)) in other_sums {
                    let (paths, backend_passes) = sums.entry(arch).or_default();
                    paths.add_tree(&other_paths.paths, false);
                    backend_passes.add_rows(other_passes.rows, profile.names());
                }
                sums
            },
        )?;
        let architectures = sums.into_iter().map(|(arch, (paths, backend_passes))| {
            let backend_passes = backend_passes.rows.into_iter().map(|(row, _)| row).collect();
            (arch, ArchitectureSums { call_paths: paths.paths, backend_passes })
        });
        Ok(Self(architectures.collect()))
    }

    fn is_valid(&mut self, profile: &Profile) -> bool {
        self.0.values_mut().all(|sums| {
            StoredRow::are_in_range(&mut sums.call_paths, &[], profile.names())
                && StoredRow::are_in_range(&mut sums.backend_passes, &[], profile.names())
        })
    }
}

impl Summary for IncludeTreeSum {
    const NAME: &str = "include_tree_sum";

    fn compute(profile: &Profile) -> Result<Self> {
        let sum = profile.fold_passes(
            PathAccumulator::default,
            |sum, _, pass| {
                let includes: Vec<Include> = profile.load_rows(pass)?;
                let mut indexes = HashMap::with_capacity_and_hasher(includes.len(), Default::default());
                for Include { includer, header, total_us } in includes {
                    let parent = includer.and_then(|includer| indexes.get(&includer).copied());
                    indexes.insert(header, sum.add_path(parent, header, Cost { count: 1, self_us: 0, total_us }));
                }
                Ok(())
            },
            |mut sum, other_sum| {
                sum.add_tree(&other_sum.paths, false);
                sum
            },
        )?;
        Ok(Self(sum.paths))
    }

    fn is_valid(&mut self, profile: &Profile) -> bool {
        StoredRow::are_in_range(&mut self.0, &[], profile.names())
    }
}

impl Profile {
    /// Returns the sums of each architecture, by its name.
    pub fn sum_call_trees(&self) -> Result<BTreeMap<String, ArchitectureSums>> {
        Ok(self.load_summary::<CallTreeSums>()?.0)
    }

    /// Returns the tree in which a header's parent is the header that first included it. The `family` of a row is the
    /// header's path.
    pub fn sum_include_trees(&self) -> Result<Vec<CallPath>> {
        Ok(self.load_summary::<IncludeTreeSum>()?.0)
    }
}
