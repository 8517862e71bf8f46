//! Plans the removal of one `#include`: which files then need an `#include` or a forward declaration of their own.

use super::providers::{AddedInclude, create_include, is_umbrella_header, select_include};
use super::requirements::{HeaderIndex, Requirement, uses_header_directly};
use crate::includes::{Edge, GraphFile, IncludeGraph, get_file_stem, is_fragment};
use crate::syntax::{Declaration, Directive};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// What compiling an earlier plan has shown.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Corrections {
    /// The paths of the files that need the removed header itself.
    pub requiring_paths: BTreeSet<String>,
    /// Names that the edge's includer needs.
    pub required_names: BTreeSet<String>,
}

/// The lines that one file gains.
#[derive(Default)]
pub(super) struct Additions<'g> {
    pub includes: BTreeSet<AddedInclude>,
    pub forward_declarations: Vec<&'g Declaration>,
}

pub(super) struct Plan<'g> {
    pub graph: &'g IncludeGraph<'g>,
    pub edge: Edge,
    /// The `#include` to remove.
    pub directive: &'g Directive,
    /// By file index.
    pub additions: BTreeMap<usize, Additions<'g>>,
    index: HeaderIndex<'g>,
}

/// Returns the directive of `edge`, unless it is conditional, repeated or deliberate.
fn find_removable_directive<'g>(includer: &'g GraphFile, header: &'g GraphFile) -> Option<&'g Directive> {
    let [directive] = Vec::from_iter(includer.find_directives(&header.path))[..] else { return None };
    let line = String::from_utf8_lossy(&includer.get_text()[directive.range.clone()]);
    let is_own_header =
        includer.is_source && !header.is_system && get_file_stem(&includer.path) == get_file_stem(&header.path);
    let is_deliberate = line.contains("IWYU pragma:") || is_own_header || is_umbrella_header(includer);
    (directive.depth == 0 && !is_deliberate && !is_fragment(&header.path) && !header.is_source).then_some(directive)
}

impl<'g> Plan<'g> {
    /// Plans the additions to the edge's includer only. Returns `None` if the includer needs the header.
    pub fn new(graph: &'g IncludeGraph<'g>, edge: Edge, corrections: &Corrections) -> Option<Self> {
        let (includer, header) = (&graph.files[edge.includer], &graph.files[edge.header]);
        let directive = find_removable_directive(includer, header)?;
        if !(header.is_system || header.is_readable()) || uses_header_directly(includer, header) {
            return None;
        }
        let mut plan =
            Self { graph, edge, directive, additions: BTreeMap::new(), index: HeaderIndex::new(graph, edge.header) };
        let named_files =
            corrections.required_names.iter().filter_map(|name| plan.index.find_declaring_files(name).next());
        let required_files: Vec<_> = named_files.chain(plan.index.iter_files_with_variables()).collect();
        plan.add_requirements(edge.includer, required_files);
        (!plan.mark_included(edge.includer)[edge.header]).then_some(plan)
    }

    /// Plans the additions to the files that include the edge's includer, and to the files in `corrections`.
    pub fn add_dependents(&mut self, corrections: &Corrections) {
        let graph = self.graph;
        let requiring_files: BTreeSet<_> =
            corrections.requiring_paths.iter().filter_map(|path| graph.find_file(path)).collect();
        let mut dependents = requiring_files.clone();
        dependents.extend(graph.list_dependents(self.edge.includer));
        dependents.retain(|&index| index != self.edge.includer && !graph.files[index].is_system);
        let count_dependencies = |index: usize| {
            graph.files[index].get_names();
            (graph.list_dependencies(index).len(), index)
        };
        // A header precedes its includers, which inherit its additions.
        let mut dependents: Vec<_> = dependents.into_par_iter().map(count_dependencies).collect();
        dependents.sort();
        for (_, index) in dependents {
            if requiring_files.contains(&index) {
                let include = create_include(graph, self.edge, index, self.edge.header);
                self.additions.entry(index).or_default().includes.insert(include);
            } else {
                self.add_requirements(index, Vec::new());
            }
        }
    }

    fn add_requirements(&mut self, file_index: usize, mut required_files: Vec<usize>) {
        let is_retained = self.mark_included(file_index);
        let mut classes = Vec::new();
        for requirement in self.index.list_requirements(file_index, &is_retained) {
            match requirement {
                Requirement::File(index) => required_files.push(index),
                Requirement::ForwardDeclaration(class) => classes.push(class),
            }
        }
        let required_files: BTreeSet<_> = required_files.into_iter().filter(|&index| !is_retained[index]).collect();
        let select = |required| (select_include(self.graph, &self.index, self.edge, file_index, required), required);
        let mut selected: Vec<_> = required_files.into_iter().map(select).collect();
        selected
            .sort_by_cached_key(|(include, _)| std::cmp::Reverse(self.graph.list_dependencies(include.header).len()));
        // The largest header is added first, because it can make a smaller one redundant.
        let mut is_included = is_retained;
        for (include, required) in selected {
            if !is_included[required] {
                self.additions.entry(file_index).or_default().includes.insert(include);
                is_included = self.mark_included(file_index);
            }
        }
        classes.sort_by_key(|class| (&class.scope, &class.name));
        classes.dedup_by_key(|class| (&class.scope, &class.name));
        let is_declared = |class: &Declaration| {
            let is_same = |other: &Declaration| (&other.scope, &other.name) == (&class.scope, &class.name);
            let mut inherited = self.additions.iter().filter(|&(&index, _)| is_included[index]);
            self.index.find_declaring_files(&class.name).any(|index| is_included[index])
                || inherited.any(|(_, additions)| additions.forward_declarations.iter().copied().any(is_same))
        };
        classes.retain(|class| !is_declared(class));
        if !classes.is_empty() {
            self.additions.entry(file_index).or_default().forward_declarations = classes;
        }
    }

    /// Returns, by file index, whether the file at `start` includes the file after the edit.
    fn mark_included(&self, start: usize) -> Vec<bool> {
        self.graph.mark_reachable(start, |index| self.iter_includes(index, &self.graph.files[index].includes))
    }

    /// Yields what the file at `index` includes after the edit. `includes` is what it includes before the edit.
    pub fn iter_includes(&self, index: usize, includes: &[usize]) -> impl Iterator<Item = usize> {
        let added = self.additions.get(&index).into_iter().flat_map(|additions| &additions.includes);
        let retained = includes.iter().copied().filter(move |&header| self.edge != Edge { includer: index, header });
        retained.chain(added.map(|include| include.header))
    }
}
