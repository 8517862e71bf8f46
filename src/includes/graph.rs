//! The union of the `#include` edges of all passes of a profile.

use super::file::GraphFile;
use super::paths::get_file_name;
use super::source_reader::SourceReader;
use crate::attribution::sample::SampledPass;
use crate::attribution::{Ownership, Role};
use crate::syntax::Directive;
use anyhow::Result;
use ck_build_profile::profile::{DistinctEdges, IncludeEdge, NameId, Profile};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

/// An `#include` directive. Both fields are indexes into [`IncludeGraph::files`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Edge {
    pub includer: usize,
    pub header: usize,
}

/// The file that contains an `#include`, as a profile identifies it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Includer {
    Header(NameId),
    /// The source of the unit with this index.
    Source(usize),
}

impl Includer {
    /// `header` is the includer of a row of the pass `sampled`.
    pub fn new(header: Option<NameId>, sampled: &SampledPass) -> Self {
        header.map_or(Self::Source(sampled.unit_index), Self::Header)
    }
}

pub struct IncludeGraph<'p> {
    /// The order does not depend on name ids, so an index can break a tie.
    pub files: Vec<GraphFile<'p>>,
    /// The index of each unit's source file.
    pub source_indexes: Vec<usize>,
    profile: &'p Profile,
    reader: SourceReader<'p>,
    indexes_by_path: HashMap<String, usize>,
    indexes_by_name_id: HashMap<NameId, usize>,
}

impl<'p> IncludeGraph<'p> {
    pub fn new(profile: &'p Profile, ownership: &Ownership, reader: SourceReader<'p>) -> Result<Self> {
        let (indexes_by_path, indexes_by_name_id) = Default::default();
        let mut graph = Self {
            files: Vec::new(),
            source_indexes: Vec::new(),
            profile,
            reader,
            indexes_by_path,
            indexes_by_name_id,
        };
        for unit in &profile.units {
            let index = graph.add_file(ownership, &reader.find_source_path(unit).unwrap_or_default());
            graph.files[index].is_source = true;
            graph.source_indexes.push(index);
        }
        let stored_edges = collect_stored_edges(profile)?;
        let mut names: HashSet<NameId> = stored_edges.iter().map(|&(_, header)| header).collect();
        for &(includer, _) in &stored_edges {
            if let Includer::Header(name) = includer {
                names.insert(name);
            }
        }
        let mut names = Vec::from_iter(names);
        names.sort_by_key(|&name| profile.get_name(name));
        for name in names {
            let index = graph.add_file(ownership, profile.get_name(name));
            graph.indexes_by_name_id.insert(name, index);
        }
        let mut edges: Vec<Edge> =
            stored_edges.iter().filter_map(|&(includer, header)| graph.find_edge(includer, header)).collect();
        if !profile.iter_passes().all(|(_, pass)| pass.has_recorded_includes()) {
            edges.extend(graph.list_untraced_edges());
        }
        edges.sort();
        edges.dedup();
        edges.into_iter().for_each(|edge| graph.add_edge(edge));
        Ok(graph)
    }

    /// Returns the index of `path`, and adds the file if it is new. An empty `path` is always new.
    pub fn add_file(&mut self, ownership: &Ownership, path: &str) -> usize {
        self.find_file(path).filter(|_| !path.is_empty()).unwrap_or_else(|| {
            let is_system = ownership.classify_file(path) == Role::System;
            self.indexes_by_path.insert(path.to_owned(), self.files.len());
            self.files.push(GraphFile::new(path.to_owned(), is_system, self.reader));
            self.files.len() - 1
        })
    }

    fn add_edge(&mut self, Edge { includer, header }: Edge) {
        self.files[includer].includes.push(header);
        self.files[header].includers.push(includer);
    }

    /// A trace from another build has only the first `#include` of each header. Returns an edge for each directive that
    /// names a traced header.
    fn list_untraced_edges(&self) -> Vec<Edge> {
        let mut indexes_by_file_name = HashMap::<&str, Vec<usize>>::default();
        for (index, file) in self.files.iter().enumerate() {
            indexes_by_file_name.entry(get_file_name(&file.path)).or_default().push(index);
        }
        let list_edges = |(includer, file): (usize, &GraphFile)| {
            let find_edge = |directive: &Directive| {
                let candidates = indexes_by_file_name.get(get_file_name(directive.get_included_name()?))?;
                let headers = candidates.iter().copied().filter(|&header| {
                    header != includer && file.find_directives(&self.files[header].path).any(|other| other == directive)
                });
                Some(Edge { includer, header: headers.min_by_key(|&header| self.files[header].path.len())? })
            };
            file.get_directives().iter().filter_map(find_edge).collect::<Vec<_>>()
        };
        self.files.par_iter().enumerate().flat_map_iter(list_edges).collect()
    }

    pub fn find_file(&self, path: &str) -> Option<usize> {
        self.indexes_by_path.get(path).copied()
    }

    pub fn get_file_index(&self, header: NameId) -> Option<usize> {
        self.indexes_by_name_id.get(&header).copied()
    }

    pub fn find_edge(&self, includer: Includer, header: NameId) -> Option<Edge> {
        let includer = match includer {
            Includer::Header(name) => self.get_file_index(name)?,
            Includer::Source(unit_index) => self.source_indexes[unit_index],
        };
        Some(Edge { includer, header: self.get_file_index(header)? })
    }

    /// Returns the headers that each file includes in the pass `sampled`.
    pub fn load_pass_includes(&self, sampled: &SampledPass) -> Result<HashMap<usize, Vec<usize>>> {
        let source = self.source_indexes[sampled.unit_index];
        let mut includes = HashMap::<usize, Vec<usize>>::default();
        for IncludeEdge { includer, header } in self.profile.load_include_edges(sampled.pass)? {
            let includer = includer.map_or(source, |name| self.indexes_by_name_id[&name]);
            includes.entry(includer).or_default().push(self.indexes_by_name_id[&header]);
        }
        if !sampled.pass.has_recorded_includes() {
            let pass_files: HashSet<usize> = includes.values().flatten().copied().chain([source]).collect();
            for &index in &pass_files {
                let headers = self.files[index].includes.iter().copied();
                includes.insert(index, headers.filter(|header| pass_files.contains(header)).collect());
            }
        }
        Ok(includes)
    }

    /// Returns, by file index, whether `list_next` leads from `start` to the file. `start` itself counts.
    pub fn mark_reachable<I: IntoIterator<Item = usize>>(
        &self,
        start: usize,
        list_next: impl Fn(usize) -> I,
    ) -> Vec<bool> {
        let (mut is_reachable, mut stack) = (vec![false; self.files.len()], vec![start]);
        is_reachable[start] = true;
        while let Some(index) = stack.pop() {
            stack
                .extend(list_next(index).into_iter().filter(|&next| !std::mem::replace(&mut is_reachable[next], true)));
        }
        is_reachable
    }

    /// Returns `file_index` and the files that it includes directly or transitively, in ascending order.
    pub fn list_dependencies(&self, file_index: usize) -> Vec<usize> {
        list_marked(&self.mark_reachable(file_index, |index| self.files[index].includes.iter().copied()))
    }

    /// Returns `file_index` and its direct and transitive includers, in ascending order.
    pub fn list_dependents(&self, file_index: usize) -> Vec<usize> {
        list_marked(&self.mark_reachable(file_index, |index| self.files[index].includers.iter().copied()))
    }

    /// Returns the indexes of the units that read the file, in ascending order.
    pub fn list_dependent_units(&self, file_index: usize) -> Vec<usize> {
        let is_dependent = self.mark_reachable(file_index, |index| self.files[index].includers.iter().copied());
        (0..self.source_indexes.len()).filter(|&unit_index| is_dependent[self.source_indexes[unit_index]]).collect()
    }
}

/// Returns the indexes at which `marks` is true.
fn list_marked(marks: &[bool]) -> Vec<usize> {
    (0..marks.len()).filter(|&index| marks[index]).collect()
}

fn collect_stored_edges(profile: &Profile) -> Result<Vec<(Includer, NameId)>> {
    let DistinctEdges { header_edges, source_edges } = profile.list_distinct_edges()?;
    let header_edges = header_edges.into_iter().map(|(includer, header)| (Includer::Header(includer), header));
    let source_edges = source_edges.into_iter().map(|(unit_index, header)| (Includer::Source(unit_index), header));
    Ok(header_edges.chain(source_edges).collect())
}
