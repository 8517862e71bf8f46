//! Builds a timeline by joining the log rows of one Ninja run with the graph.

use super::{Dependencies, EdgeId, Graph, LogRow, classify_output};
use anyhow::Result;
use ck_build_profile::profile::{Step, Timeline, TimelineWarning};
use foldhash::{HashMap, HashSet};
use std::rc::Rc;

pub fn build_timeline(mut rows: Vec<&LogRow>, graph: Option<&Graph>) -> Result<Timeline> {
    // An edge writes one row per output, and CMake lists many outputs twice, the second time absolute.
    rows.sort_by_key(|row| (row.start_ms, row.end_ms, &row.command_hash, row.output.starts_with('/'), &row.output));
    let find_edge = |row: &LogRow| graph?.find_producer(&row.output);
    let mut seen_commands = HashSet::default();
    // Distinct edges can run the same command at the same time.
    rows.retain(|row| seen_commands.insert((row.start_ms, row.end_ms, &row.command_hash, find_edge(row))));
    let edges: Vec<Option<EdgeId>> = rows.iter().map(|row| find_edge(row)).collect();
    let mut dependencies =
        graph.map(|graph| graph.collect_dependencies(edges.iter().flatten().copied())).transpose()?.unwrap_or_default();
    if let Some(graph) = graph {
        graph.add_discovered_dependencies(&mut dependencies);
    }
    let mut resolver = StepDependencyResolver { dependencies: &dependencies, nearest_steps: HashMap::default() };
    for (index, edge) in edges.iter().enumerate() {
        resolver.nearest_steps.extend(edge.map(|edge| (edge, Rc::from([index as u32]))));
    }
    let create_step = |(row, edge): (&&LogRow, &Option<EdgeId>)| {
        let summary = graph.zip(*edge).map(|(graph, edge)| graph.get_summary(edge));
        Step {
            cpu_us: None,
            output: summary.map_or(&row.output, |summary| &summary.output).clone(),
            kind: summary.map_or_else(|| classify_output(&row.output), |summary| summary.get_kind()),
            start_us: u64::from(row.start_ms) * 1000,
            end_us: u64::from(row.end_ms) * 1000,
            dependencies: edge.map(|edge| resolver.resolve_dependencies(edge)).unwrap_or_default(),
        }
    };
    let steps = rows.iter().zip(&edges).map(create_step).collect();
    Ok(Timeline {
        steps,
        job_count: None,
        warnings: graph.is_none().then_some(TimelineWarning::NoGraph).into_iter().collect(),
    })
}

struct StepDependencyResolver<'d> {
    dependencies: &'d Dependencies,
    /// For an edge that ran, the index of its own step. For any other edge, the nearest steps among its dependencies.
    nearest_steps: HashMap<EdgeId, Rc<[u32]>>,
}

impl StepDependencyResolver<'_> {
    /// Returns the sorted indexes of the steps that `edge` waited for.
    fn resolve_dependencies(&mut self, edge: EdgeId) -> Vec<u32> {
        let mut steps = Vec::new();
        for &dependency in &self.dependencies[&edge] {
            if !self.nearest_steps.contains_key(&dependency) {
                // The placeholder ends the recursion if the graph has a cycle.
                self.nearest_steps.insert(dependency, Rc::default());
                let dependency_steps = self.resolve_dependencies(dependency).into();
                self.nearest_steps.insert(dependency, dependency_steps);
            }
            steps.extend_from_slice(&self.nearest_steps[&dependency]);
        }
        steps.sort_unstable();
        steps.dedup();
        steps
    }
}
