//! Dependencies that Ninja discovers during the build (dyndep), such as the imports of C++20 modules.

use super::{Dependencies, Edge, EdgeId, Graph};
use anyhow::Result;
use foldhash::HashMap;
use std::collections::BTreeSet;

impl Graph {
    pub fn list_dyndep_files(&self, edges: &Dependencies) -> BTreeSet<&str> {
        edges.keys().filter_map(|&id| self.get_summary(id).dyndep.as_deref()).collect()
    }

    /// Adds to `edges` the dependencies that the existing dyndep files declare for them.
    pub(super) fn add_discovered_dependencies(&self, edges: &mut Dependencies) {
        let mut discovered_edges: Vec<(EdgeId, Edge)> = Vec::new();
        for file in self.list_dyndep_files(edges) {
            let text = std::fs::read_to_string(self.directory.join(file)).unwrap_or_default();
            let parsed_edges = text
                .lines()
                .filter_map(|line| Edge::parse(line.strip_prefix("build ")?, usize::MAX, &mut |_| String::new()));
            discovered_edges
                .extend(parsed_edges.filter_map(|edge| Some((self.find_producer(edge.get_first_output())?, edge))));
        }
        discovered_edges.retain(|(id, _)| edges.contains_key(id));
        let implicit_producers: HashMap<&String, EdgeId> = discovered_edges
            .iter()
            .flat_map(|(id, edge)| edge.implicit_outputs.iter().map(|output| (output, *id)))
            .collect();
        for (id, edge) in &discovered_edges {
            let producers = edge
                .iter_all_inputs()
                .filter_map(|input| implicit_producers.get(input).copied().or(self.find_producer(input)));
            let producers: Vec<EdgeId> = producers.filter(|producer| edges.contains_key(producer)).collect();
            edges.entry(*id).or_default().extend(producers);
        }
    }

    /// Returns the edges among `candidates` that Ninja builds for `goals`, according to the dyndep files that exist.
    pub fn find_reachable_edges(&self, goals: &[EdgeId], candidates: &Dependencies) -> BTreeSet<EdgeId> {
        let mut dependencies = candidates.clone();
        self.add_discovered_dependencies(&mut dependencies);
        super::find_reachable_nodes(&dependencies, goals.iter().copied())
    }

    /// Returns `dependencies` plus every edge that uses a dyndep file that `dependencies` produces. A dyndep file for
    /// C++20 modules lists all object files of its target, and Ninja rejects the file if one of them has no edge.
    pub fn add_dyndep_users(&self, mut dependencies: Dependencies) -> Result<Dependencies> {
        loop {
            let is_produced =
                |file: &String| self.find_producer(file).is_some_and(|producer| dependencies.contains_key(&producer));
            let users = self.iter_summaries().filter(|(id, summary)| {
                summary.dyndep.as_ref().is_some_and(is_produced) && !dependencies.contains_key(id)
            });
            let additional_edges = self.collect_dependencies(users.map(|(id, _)| id))?;
            if additional_edges.is_empty() {
                return Ok(dependencies);
            }
            dependencies.extend(additional_edges);
        }
    }
}
