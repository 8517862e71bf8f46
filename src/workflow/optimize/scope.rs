//! The units that one fix can affect.

use super::build_unit::BuildUnit;
use super::dependents::{FileSet, IncludeIndex};
use crate::advice::Fix;
use std::collections::BTreeSet;
use std::path::Path;

#[derive(Default)]
pub(super) struct Scope {
    dependents: FileSet,
    targets: BTreeSet<String>,
    unit_keys: BTreeSet<String>,
}

impl Scope {
    pub fn from_paths<'p>(paths: impl Iterator<Item = &'p Path>, root: &Path, index: &IncludeIndex) -> Self {
        Self { dependents: index.find_dependents(paths.map(|path| root.join(path))), ..Self::default() }
    }

    /// Returns the union of the scopes of `fixes`, whose paths are relative to `root`.
    pub fn from_fixes(fixes: &[&Fix], root: &Path, index: &IncludeIndex) -> Self {
        Self {
            targets: fixes.iter().flat_map(|fix| &fix.targets).cloned().collect(),
            unit_keys: fixes.iter().flat_map(|fix| &fix.unit_keys).cloned().collect(),
            ..Self::from_paths(fixes.iter().flat_map(|fix| &fix.edits).map(|edit| &*edit.path), root, index)
        }
    }

    pub fn contains(&self, unit: &BuildUnit) -> bool {
        self.unit_keys.contains(&unit.unit.key)
            || unit.unit.target.as_ref().is_some_and(|target| self.targets.contains(target))
            || self.has_edited_input(unit)
    }

    /// Whether `unit` may read an edited file.
    pub fn has_edited_input(&self, unit: &BuildUnit) -> bool {
        self.dependents.matches_any(&unit.input_names)
    }

    pub fn list_keys(&self, units: &[BuildUnit]) -> Vec<String> {
        units.iter().filter(|unit| self.contains(unit)).map(|unit| unit.unit.key.clone()).collect()
    }
}

/// Returns the index of the only one of `scopes` that can have affected `unit`.
pub(super) fn find_owner(scopes: &[Scope], unit: &BuildUnit) -> Option<usize> {
    let mut owners = (0..scopes.len()).filter(|&index| scopes.len() == 1 || scopes[index].contains(unit));
    owners.next().filter(|_| owners.next().is_none())
}
