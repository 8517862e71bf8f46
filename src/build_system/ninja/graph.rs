//! A Ninja manifest, whose edges are parsed on demand.

use super::edge::{Edge, EdgeSummary, ORDER_DEPENDS_PREFIX};
use super::scope::{Bindings, END_OF_MANIFEST, ScopeId, Scopes};
use super::syntax::{canonicalize_path, decode_line, expand_variables, parse_binding, quote_shell_argument, read_line};
use anyhow::{Context, Result};
use ck_build_profile::profile::StepKind;
use foldhash::HashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Limits the expansion of rule variables that refer to themselves.
const MAX_EXPANSION_DEPTH: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EdgeId(pub(super) usize);

/// For each edge, the edges that produce its inputs.
pub type Dependencies = BTreeMap<EdgeId, Vec<EdgeId>>;

#[derive(Default)]
pub struct Graph {
    /// Ninja's working directory.
    pub(super) directory: PathBuf,
    pub(super) files: Vec<ManifestFile>,
    pub(super) summaries: Vec<EdgeSummary>,
    pub(super) producers: HashMap<String, EdgeId>,
    pub(super) scopes: Scopes,
    /// Each pool's depth.
    pub(super) pools: BTreeMap<String, String>,
    /// The manifest's configuration, under Ninja Multi-Config. Set by `cmake::open_graph`.
    pub config: Option<String>,
    /// CMake's compiler for each language. Set by `cmake::open_graph`.
    pub compiler_paths: BTreeMap<String, String>,
}

pub(super) struct ManifestFile {
    pub path: PathBuf,
    /// If `None`, each read opens `path`.
    pub handle: Option<File>,
}

impl Graph {
    pub(super) fn expand_in_scope(&self, text: &str, scope: ScopeId, edge_index: usize) -> String {
        expand_variables(text, &[], &mut |name| {
            self.scopes.get_variable(scope, name, edge_index).unwrap_or_default().to_owned()
        })
        .0
    }

    /// Returns the directory of `.ninja_log` and `.ninja_deps`.
    pub fn get_log_directory(&self) -> PathBuf {
        let builddir = self.scopes.get_variable(ScopeId::default(), "builddir", END_OF_MANIFEST);
        builddir.map_or_else(|| self.directory.clone(), |builddir| self.directory.join(builddir))
    }

    pub fn iter_summaries(&self) -> impl Iterator<Item = (EdgeId, &EdgeSummary)> {
        self.summaries.iter().enumerate().map(|(index, summary)| (EdgeId(index), summary))
    }

    /// Iterates over the compile edges, except those of other configurations that `CMAKE_CROSS_CONFIGS` adds.
    pub fn iter_compile_summaries(&self) -> impl Iterator<Item = (EdgeId, &EdgeSummary)> {
        let rule_suffix = self.config.as_ref().map(|config| format!("_{config}")).unwrap_or_default();
        self.iter_summaries()
            .filter(move |(_, summary)| summary.get_kind() == StepKind::Compile && summary.rule.ends_with(&rule_suffix))
    }

    pub fn get_summary(&self, id: EdgeId) -> &EdgeSummary {
        &self.summaries[id.0]
    }

    /// Returns the sorted names of the targets that a user would build.
    pub fn list_target_names(&self) -> Vec<&str> {
        let is_target = |name: &&str| !name.contains('/') && !name.starts_with(ORDER_DEPENDS_PREFIX);
        let mut names: Vec<&str> = self.summaries.iter().map(|summary| &*summary.output).filter(is_target).collect();
        names.sort_unstable();
        names
    }

    /// Returns CMake's compiler for the language of a compile edge.
    pub fn get_compiler(&self, edge: &Edge) -> Option<&str> {
        self.compiler_paths.get(edge.rule.split_once("_COMPILER__")?.0).map(String::as_str)
    }

    /// Returns how many edges of the pool of `edge` may run at once. `None` means unlimited, which Ninja spells as
    /// depth 0.
    pub fn get_pool_depth(&self, edge: &Edge) -> Option<u32> {
        match &*self.evaluate_variable(edge, "pool") {
            "console" => Some(1),
            pool => self.pools.get(pool)?.trim().parse().ok().filter(|&depth| depth > 0),
        }
    }

    pub fn find_producer(&self, path: &str) -> Option<EdgeId> {
        self.producers.get(path).or_else(|| self.producers.get(&*canonicalize_path(path))).copied()
    }

    pub fn parse_edge(&self, id: EdgeId) -> Result<Edge> {
        let &EdgeSummary { file_index, ref byte_range, scope, .. } = self.get_summary(id);
        let ManifestFile { path, handle } = &self.files[file_index];
        let mut text = vec![0; (byte_range.end - byte_range.start) as usize];
        match handle {
            Some(file) => file.read_exact_at(&mut text, byte_range.start),
            None => File::open(path).and_then(|file| file.read_exact_at(&mut text, byte_range.start)),
        }
        .with_context(|| format!("cannot read {}", path.display()))?;
        let (mut text, mut first_line, mut line) = (&text[..], Vec::new(), Vec::new());
        read_line(&mut text, &mut first_line)?;
        let mut bindings = Bindings::default();
        while read_line(&mut text, &mut line)? > 0 {
            if let Some((name, value)) = parse_binding(&decode_line(&line)) {
                bindings.insert(name.to_owned(), self.expand_in_scope(value, scope, id.0));
            }
        }
        let mut get_variable = |name: &str| {
            let value = bindings.get(name).map(String::as_str).or_else(|| self.scopes.get_variable(scope, name, id.0));
            value.unwrap_or_default().to_owned()
        };
        let edge = decode_line(&first_line)
            .strip_prefix("build")
            .and_then(|line| Edge::parse(line, usize::MAX, &mut get_variable))
            .with_context(|| format!("{} changed while it was read", path.display()))?;
        Ok(Edge { bindings, scope, ..edge })
    }

    /// Returns the expanded value of the variable `name` in the scope of `edge`, such as its whole `command`.
    pub fn evaluate_variable(&self, edge: &Edge, name: &str) -> String {
        self.evaluate_nested_variable(edge, name, MAX_EXPANSION_DEPTH, matches!(name, "command" | "rspfile_content"))
    }

    fn evaluate_nested_variable(&self, edge: &Edge, name: &str, depth: usize, quotes_paths: bool) -> String {
        let join_paths = |paths: &[String], separator| {
            paths
                .iter()
                .map(|path| if quotes_paths { quote_shell_argument(path) } else { path.into() })
                .collect::<Vec<_>>()
                .join(separator)
        };
        let find_rule_binding = || self.scopes.get_rule(edge.scope, &edge.rule)?.get(name).filter(|_| depth > 0);
        match name {
            "in" => join_paths(&edge.inputs, " "),
            "in_newline" => join_paths(&edge.inputs, "\n"),
            "out" => join_paths(&edge.outputs, " "),
            _ => match (edge.bindings.get(name), find_rule_binding()) {
                (Some(value), _) => value.clone(),
                (None, Some(text)) => {
                    expand_variables(text, &[], &mut |inner_name| {
                        self.evaluate_nested_variable(edge, inner_name, depth - 1, quotes_paths)
                    })
                    .0
                }
                (None, None) => {
                    self.scopes.get_variable(edge.scope, name, END_OF_MANIFEST).unwrap_or_default().to_owned()
                }
            },
        }
    }

    /// Returns the dependencies of `roots` and of every edge that `roots` transitively depend on.
    pub fn collect_dependencies(&self, roots: impl IntoIterator<Item = EdgeId>) -> Result<Dependencies> {
        let mut dependencies = Dependencies::new();
        let mut pending: Vec<EdgeId> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !dependencies.contains_key(&id) {
                let mut producers: Vec<EdgeId> =
                    self.parse_edge(id)?.iter_all_inputs().filter_map(|input| self.find_producer(input)).collect();
                producers.sort_unstable();
                producers.dedup();
                pending.extend(producers.iter().filter(|producer| !dependencies.contains_key(producer)));
                dependencies.insert(id, producers);
            }
        }
        Ok(dependencies)
    }
}

/// Returns `roots` and every edge that `adjacency` leads to from them.
pub fn find_reachable_nodes(adjacency: &Dependencies, roots: impl IntoIterator<Item = EdgeId>) -> BTreeSet<EdgeId> {
    let (mut reachable, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
    while let Some(id) = pending.pop() {
        if reachable.insert(id) {
            pending.extend(adjacency.get(&id).into_iter().flatten());
        }
    }
    reachable
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open_graph(text: &str) -> Graph {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(
            directory.path().join("rules.ninja"),
            "rule CXX_COMPILER__a\n  command = $cc $FLAGS -c $in -o ${out}\n",
        )
        .unwrap();
        std::fs::write(directory.path().join("build.ninja"), text).unwrap();
        Graph::open(directory.path()).unwrap()
    }

    #[test]
    fn expands_commands_as_ninja_does() {
        let graph = open_graph(
            "# note $\ncc = c++\ninclude rules.ninja\n\
             build a$ b.o | a.extra: CXX_COMPILER__a it's$:.cpp | pch $\n    || gen\r\n  FLAGS = -DX=$$y $\n   -O2\n\n\
             build gen: phony\nbuild other: phony\n",
        );
        let id = graph.find_producer("a.extra").unwrap();
        let edge = graph.parse_edge(id).unwrap();
        assert_eq!(graph.evaluate_variable(&edge, "command"), r"c++ -DX=$y -O2 -c 'it'\''s:.cpp' -o 'a b.o'");
        assert_eq!((edge.implicit_inputs, edge.order_only_inputs), (vec!["pch".to_owned()], vec!["gen".to_owned()]));
        assert_eq!(graph.get_summary(id).get_kind(), StepKind::Compile);
        let dependencies = graph.collect_dependencies([id]).unwrap();
        assert_eq!(dependencies.keys().map(|&id| &*graph.get_summary(id).output).collect::<Vec<_>>(), ["a b.o", "gen"]);
    }
}
