//! Follows an edit through Ninja's graph, to the links and the generated files that depend on it.

use crate::build_system::cmake;
use crate::build_system::ninja::{Edge, Graph};
use crate::includes::rebuild::{IndexSet, RebuildAnalysis};
use crate::toolchain::compiler::parse_cmake_target;
use anyhow::Result;
use ck_build_profile::profile::StepKind;
use ck_build_profile::symbol::normalize_path;
use foldhash::{HashMap, HashSet};
use std::collections::BTreeSet;
use std::path::Path;

pub(super) struct AffectedOutputs {
    /// Includes the units that read a regenerated file.
    pub units: IndexSet,
    pub targets: BTreeSet<String>,
    /// The edited files and the outputs that are built again, as absolute paths on the runner.
    pub paths: HashSet<String>,
}

/// A link, a custom step or an alias.
struct Step {
    outputs: Vec<String>,
    target: Option<String>,
}

impl AffectedOutputs {
    /// `units` are those that read one of `files`. Without the build directory, only their own targets are known.
    pub fn new(analysis: &RebuildAnalysis, files: &[String], units: IndexSet) -> Result<Self> {
        let (profile, provenance) = (analysis.profile, &analysis.profile.provenance);
        let build_root = Path::new(provenance.build_root.as_deref().unwrap_or_default());
        let to_absolute = |path: &str| normalize_path(&build_root.join(path).to_string_lossy()).into_owned();
        let (mut steps, mut steps_by_input) = (Vec::new(), HashMap::<String, Vec<usize>>::default());
        if let Some(directory) = &analysis.build_directory {
            let config = provenance.build_options.as_ref().and_then(|options| options.config.as_deref());
            let graph = cmake::open_graph(directory, config.filter(|_| !cmake::list_configs(directory).is_empty()))?;
            for (id, summary) in graph.iter_summaries().filter(|(_, summary)| summary.get_kind() != StepKind::Compile) {
                let edge = graph.parse_edge(id)?;
                // An order-only input does not make a step run again.
                for input in edge.inputs.iter().chain(&edge.implicit_inputs) {
                    steps_by_input.entry(to_absolute(input)).or_default().push(steps.len());
                }
                let outputs = edge.outputs.iter().chain(&edge.implicit_outputs).map(|output| to_absolute(output));
                let target = (summary.get_kind() == StepKind::Link).then(|| get_link_target(&graph, &edge));
                steps.push(Step { outputs: outputs.collect(), target });
            }
        }
        let mut affected = Self { units, targets: BTreeSet::new(), paths: HashSet::default() };
        let mut pending: Vec<String> = files.iter().map(|path| analysis.to_profile_path(path)).collect();
        let mut units_by_generated_source = HashMap::<String, IndexSet>::default();
        for (unit_index, unit) in profile.units.iter().enumerate() {
            let source = to_absolute(unit.source.as_ref().unwrap_or(&unit.key));
            units_by_generated_source.entry(source).or_default().insert(unit_index);
        }
        loop {
            analysis.index.add_dependent_units(&mut affected.units);
            let objects = affected.units.iter().map(|unit_index| to_absolute(&profile.units[unit_index].key));
            pending.extend(objects.filter(|object| !affected.paths.contains(object)));
            if pending.is_empty() {
                break;
            }
            while let Some(path) = pending.pop() {
                for step_index in steps_by_input.remove(&path).unwrap_or_default() {
                    pending.append(&mut steps[step_index].outputs);
                    affected.targets.extend(steps[step_index].target.take());
                }
                if let Some(units) = analysis.index.find_header(&path) {
                    affected.units.insert_all(units);
                }
                if let Some(units) = units_by_generated_source.get(&path) {
                    affected.units.insert_all(units);
                }
                affected.paths.insert(path);
            }
        }
        affected
            .targets
            .extend(affected.units.iter().filter_map(|unit_index| profile.units[unit_index].target.clone()));
        Ok(affected)
    }
}

/// Returns the CMake target that `edge` links, or else the file name of its output.
fn get_link_target(graph: &Graph, edge: &Edge) -> String {
    let object_directory = graph.evaluate_variable(edge, "OBJECT_DIR") + "/";
    let output = edge.get_first_output();
    parse_cmake_target(&object_directory).unwrap_or(crate::includes::get_file_name(output)).to_owned()
}
