//! The compile commands of a build directory, for any supported generator.

use super::database::Database;
use super::makefile::{self, ObjectRule};
use crate::build_system::ninja::{self, Edge, Graph};
use crate::build_system::{cmake, compile_database};
use crate::toolchain::compiler::CompileCommand;
use anyhow::Result;
use ck_build_profile::profile::{InputWarning, StepKind};
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct Manifest {
    /// One graph, or for Ninja Multi-Config one for each entry of `configurations`.
    pub graphs: Vec<Graph>,
    pub configurations: Vec<String>,
    /// For each object, an index into `configurations`.
    configuration_indexes: HashMap<String, usize>,
    object_rules: Vec<ObjectRule>,
    pub database: Database,
}

pub(super) struct CompileStep {
    /// Has the object as its output and the source as its first input.
    pub edge: Edge,
    pub command: CompileCommand,
    /// Relative to the top build directory, or absolute as the build saw it.
    pub working_directory: PathBuf,
}

impl Manifest {
    /// A file that cannot be read is ignored and adds to `warnings`. `cmake_build_root` is the build directory
    /// according to CMake's cache, if there is one.
    pub fn read(build_directory: &Path, cmake_build_root: Option<&Path>, warnings: &mut Vec<InputWarning>) -> Self {
        let mut manifest = Self::default();
        let mut add_warning =
            |error: anyhow::Error| warnings.push(InputWarning::UnreadableBuildFile { error: format!("{error:#}") });
        let configurations = cmake::list_configs(build_directory);
        if !configurations.is_empty() {
            for name in configurations {
                let Ok(graph) = cmake::open_graph(build_directory, Some(&name)).map_err(&mut add_warning) else {
                    continue;
                };
                let index = manifest.configurations.len();
                manifest
                    .configuration_indexes
                    .extend(graph.iter_compile_summaries().map(|(_, head)| (head.output.clone(), index)));
                manifest.graphs.push(graph);
                manifest.configurations.push(name);
            }
        } else if build_directory.join(ninja::MANIFEST).is_file() {
            manifest.graphs.extend(cmake::open_graph(build_directory, None).map_err(&mut add_warning));
        } else if build_directory.join(makefile::TARGET_LIST).is_file() {
            manifest.object_rules =
                makefile::read_object_rules(build_directory).map_err(&mut add_warning).unwrap_or_default();
        }
        // CMake's manifests describe every compile, and its database can be as large as they are.
        let is_complete = cmake_build_root.is_some() && !manifest.is_empty();
        if !is_complete && build_directory.join(compile_database::FILE_NAME).is_file() {
            let mut database =
                Database::read(build_directory, cmake_build_root).map_err(add_warning).unwrap_or_default();
            let known_objects = manifest.list_outputs(StepKind::Compile);
            // An entry for which an existing manifest has no edge is left from an earlier configuration.
            let is_current = |object: &str| manifest.is_empty() || manifest.has_output(object);
            database.entries.retain(|object, _| !known_objects.contains(&**object) && is_current(object));
            manifest.database = database;
        }
        manifest
    }

    pub fn is_empty(&self) -> bool {
        self.graphs.is_empty() && self.object_rules.is_empty() && self.database.entries.is_empty()
    }

    /// Returns the outputs of all steps of `kind`, including unbuilt ones. For Makefiles, only compile steps are known.
    pub fn list_outputs(&self, kind: StepKind) -> BTreeSet<&str> {
        let heads = self.graphs.iter().flat_map(Graph::iter_summaries).filter(|(_, head)| head.get_kind() == kind);
        let rules = self.object_rules.iter().filter(|rule| kind == StepKind::Compile && rule.command.is_some());
        let database_objects = self.database.entries.keys().filter(|_| kind == StepKind::Compile);
        let outputs = heads.map(|(_, head)| &head.output).chain(rules.map(|rule| &rule.object));
        outputs.chain(database_objects).map(String::as_str).collect()
    }

    pub fn has_output(&self, path: &str) -> bool {
        self.graphs.iter().any(|graph| graph.find_producer(path).is_some())
            || self.object_rules.iter().any(|rule| rule.object == path)
            || self.database.entries.contains_key(path)
    }

    /// Maps each input of a link to that link's output. Of several links, the first in the manifest counts.
    pub fn map_link_inputs(&self) -> Result<HashMap<String, &str>> {
        let mut outputs = HashMap::default();
        for graph in &self.graphs {
            for (id, summary) in graph.iter_summaries().filter(|(_, summary)| summary.get_kind() == StepKind::Link) {
                for input in graph.parse_edge(id)?.inputs {
                    outputs.entry(input).or_insert(&*summary.output);
                }
            }
        }
        Ok(outputs)
    }

    pub fn get_configuration(&self, object: &str) -> Option<&str> {
        self.configuration_indexes.get(object).map(|&index| &*self.configurations[index])
    }

    /// Returns one step for each object that `is_selected` accepts. `to_host_path` maps a path of the build to this
    /// host.
    pub fn list_compiles(
        &self,
        is_selected: impl Fn(&str) -> bool,
        to_host_path: impl Fn(&Path) -> PathBuf,
    ) -> Result<Vec<CompileStep>> {
        let (mut compiles, mut objects) = (Vec::new(), BTreeSet::new());
        for graph in &self.graphs {
            for (id, head) in graph.iter_summaries() {
                if head.get_kind() == StepKind::Compile && is_selected(&head.output) && objects.insert(&head.output) {
                    let edge = graph.parse_edge(id)?;
                    let command = crate::build_system::ninja::parse_compile_command(graph, &edge, &|file| {
                        to_host_path(Path::new(file))
                    });
                    compiles.push(CompileStep { edge, command, working_directory: PathBuf::new() });
                }
            }
        }
        for rule in self.object_rules.iter().filter(|rule| is_selected(&rule.object)) {
            let Some(command) = &rule.command else { continue };
            let working_directory = PathBuf::from(rule.working_directory.as_deref().unwrap_or_default());
            let read_response_file =
                |file: &str| std::fs::read_to_string(to_host_path(&working_directory.join(file))).ok();
            let command = CompileCommand::parse(command, &read_response_file);
            let inputs = rule.source.iter().cloned().collect();
            let edge = Edge { outputs: vec![rule.object.clone()], inputs, ..Edge::default() };
            compiles.push(CompileStep { edge, command, working_directory });
        }
        for (object, entry) in self.database.entries.iter().filter(|(object, _)| is_selected(object)) {
            let inputs = vec![entry.file.to_string_lossy().into_owned()];
            let edge = Edge { outputs: vec![object.clone()], inputs, ..Edge::default() };
            let (command, working_directory) = (entry.parse_command(&to_host_path), entry.directory.clone());
            compiles.push(CompileStep { edge, command, working_directory });
        }
        Ok(compiles)
    }
}
