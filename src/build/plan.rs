//! Resolves the requested targets to the edges to build and the translation units to measure.

use super::managed_directory::{UnitRecord, hash_key};
use super::request::Rebuild;
use super::session::Session;
use crate::build_system::ninja::{self, Dependencies, EdgeId, Graph};
use crate::config::BuildSystemKind;
use crate::system::error::UsageError;
use crate::system::spelling::format_suggestions;
use crate::toolchain::compiler::CompileCommand;
use anyhow::{Result, bail};
use ck_build_profile::profile::{StepKind, Unit};
use globset::{Glob, GlobSetBuilder};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub(super) struct PlannedCompile {
    pub edge: EdgeId,
    pub command: CompileCommand,
    pub unit: Unit,
    /// The object file is removed before the build, so the unit is compiled even if it is up to date.
    pub is_forced: bool,
    /// Ninja builds the unit only if a C++20 module import needs it, which is known after the build.
    pub is_on_demand: bool,
    /// The limit of the edge's Ninja job pool, if it has one.
    pub pool_depth: Option<u32>,
}

impl PlannedCompile {
    pub fn get_display_name(&self) -> &str {
        self.unit.source.as_deref().unwrap_or(&self.unit.key)
    }
}

pub(super) struct Plan {
    /// The profile's name: the requested targets, with source files relative to the project root.
    pub title: String,
    pub goals: Vec<EdgeId>,
    pub dependencies: Dependencies,
    /// The units that the profile will contain.
    pub units: Vec<PlannedCompile>,
    /// Compiles that `units` depend on but that the profile excludes, such as those of another shard.
    pub unmeasured_compiles: Vec<PlannedCompile>,
    /// The keys of the units that `--only` or `--shard` exclude, each with its CMake target.
    pub excluded_units: BTreeMap<String, Option<String>>,
    /// A hash that is equal for all shards of one build.
    pub shard_plan: Option<String>,
}

impl Plan {
    pub fn new(session: &Session) -> Result<Self> {
        let (graph, request) = (&session.graph, session.request);
        let (mut goals, mut names) = (Vec::new(), Vec::new());
        let mut own_compiles = BTreeSet::new();
        for target in &request.targets {
            let (name, edges) = resolve_target(session, target)?;
            names.push(name);
            own_compiles.extend(find_own_compiles(session, target, &edges)?);
            goals.extend(edges);
        }
        let title = match (&session.settings.compile_commands, &session.settings.replay_compiler) {
            (None, _) => names.join(" "),
            (Some(_), None) => format!("{} (replayed)", names.join(" ")),
            (Some(_), Some(compiler)) => format!("{} (replayed with {compiler})", names.join(" ")),
        };
        let mut dependencies = graph.collect_dependencies(goals.iter().copied())?;
        let mut units = plan_compiles(session, dependencies.keys().copied())?;
        let mut excluded_units: BTreeMap<_, _> =
            units.iter().map(|PlannedCompile { unit, .. }| (unit.key.clone(), unit.target.clone())).collect();
        if !request.only_globs.is_empty() {
            retain_matching_units(&mut units, &request.only_globs, &title)?;
            own_compiles = units.iter().map(|planned| planned.edge).collect();
        }
        if let Some(keys) = &request.selected_keys {
            units.retain(|planned| keys.contains(&planned.unit.key));
        }
        let mut shard_plan = None;
        if let Some(shard) = &request.shard {
            let keys: Vec<&str> = units.iter().map(|planned| &*planned.unit.key).collect();
            let shard_numbers = shard.assign_units(&keys);
            let assignments: BTreeSet<_> = keys.iter().zip(&shard_numbers).collect();
            let shard_settings: Vec<_> = session.configuration.iter_shard_settings().collect();
            shard_plan = Some(hash_key(&format!("{} {assignments:?} {shard_settings:?}", shard.count)));
            let mut shard_numbers = shard_numbers.into_iter();
            units.retain(|_| shard_numbers.next() == Some(shard.number));
        }
        if !request.only_globs.is_empty() || request.selected_keys.is_some() || request.shard.is_some() {
            goals = units.iter().map(|planned| planned.edge).collect();
            dependencies = graph.collect_dependencies(goals.iter().copied())?;
        }
        for planned in &units {
            excluded_units.remove(&planned.unit.key);
        }
        let static_edges: BTreeSet<EdgeId> = dependencies.keys().copied().collect();
        let dependencies = graph.add_dyndep_users(dependencies)?;
        if goals.iter().any(|&goal| graph.get_summary(goal).get_kind() != StepKind::Compile) {
            // CMake compiles a module interface again for importers with other flags, and no static edge needs that.
            let on_demand =
                plan_compiles(session, dependencies.keys().copied().filter(|edge| !static_edges.contains(edge)))?;
            units.extend(on_demand.into_iter().map(|planned| PlannedCompile { is_on_demand: true, ..planned }));
        }
        let build_directory = &session.build_directory.path;
        units.par_iter_mut().for_each(|planned| {
            // An interrupted run can leave an object file without a record. Such a unit is measured again.
            let record = UnitRecord::new(build_directory, &planned.unit.key);
            planned.is_forced = request.rebuild == Rebuild::All
                || (request.rebuild == Rebuild::Own && own_compiles.contains(&planned.edge))
                || !(record.is_current() && record.load_profile().is_ok());
        });
        let measured_edges: BTreeSet<EdgeId> = units.iter().map(|planned| planned.edge).collect();
        let unmeasured_compiles =
            plan_compiles(session, dependencies.keys().copied().filter(|edge| !measured_edges.contains(edge)))?;
        Ok(Self { title, goals, dependencies, units, unmeasured_compiles, excluded_units, shard_plan })
    }

    /// Returns the keys of the on-demand units that nothing imports, according to the last scan of the sources.
    pub fn list_unimported_keys(&self, graph: &Graph) -> BTreeSet<&str> {
        let reachable = std::cell::LazyCell::new(|| graph.find_reachable_edges(&self.goals, &self.dependencies));
        let unimported = self.units.iter().filter(|planned| planned.is_on_demand && !reachable.contains(&planned.edge));
        unimported.map(|planned| &*planned.unit.key).collect()
    }

    /// Iterates over `units`, then `unmeasured_compiles`. A compile's position here is its plan index.
    pub fn iter_compiles(&self) -> impl Iterator<Item = &PlannedCompile> {
        self.units.iter().chain(&self.unmeasured_compiles)
    }

    /// Returns the compile at `index` in [`Self::iter_compiles`].
    pub fn get_compile(&self, index: usize) -> &PlannedCompile {
        self.units.get(index).unwrap_or_else(|| &self.unmeasured_compiles[index - self.units.len()])
    }
}

pub(super) fn plan_compiles(session: &Session, edges: impl Iterator<Item = EdgeId>) -> Result<Vec<PlannedCompile>> {
    let graph = &session.graph;
    let path_mapper = session.get_path_mapper();
    let plan_compile = |id: EdgeId| {
        let edge = graph.parse_edge(id)?;
        let command =
            ninja::parse_compile_command(graph, &edge, &|file| session.to_host_path(file).unwrap_or_default());
        Ok(PlannedCompile {
            edge: id,
            unit: ninja::create_unit(&edge, &command, path_mapper),
            command,
            is_forced: false,
            is_on_demand: false,
            pool_depth: graph.get_pool_depth(&edge),
        })
    };
    edges.filter(|&id| graph.get_summary(id).get_kind() == StepKind::Compile).map(plan_compile).collect()
}

/// Returns the display name and the edges of `target`. A source file resolves to every compile of that file, and any
/// other name to a Ninja target.
fn resolve_target(session: &Session, target: &str) -> Result<(String, Vec<EdgeId>)> {
    let (graph, settings) = (&session.graph, session.settings);
    let canonical_path = std::fs::canonicalize(target).ok();
    let path_in_project = canonical_path.as_deref().and_then(|path| path.strip_prefix(&settings.project.root).ok());
    let relative_path = path_in_project.unwrap_or(Path::new(target));
    let file = settings.source_dir.join(relative_path);
    if file.is_file() {
        let is_target_file = |input: &String| {
            let find_canonical_path = || session.to_host_path(input).and_then(|path| path.canonicalize().ok());
            Path::new(input).file_name() == file.file_name() && find_canonical_path() == file.canonicalize().ok()
        };
        let compile_summaries = graph.iter_compile_summaries();
        let edges: Vec<EdgeId> = compile_summaries
            .filter(|(_, summary)| summary.first_input.as_ref().is_some_and(is_target_file))
            .map(|(id, _)| id)
            .collect();
        if !edges.is_empty() {
            return Ok((relative_path.to_string_lossy().into_owned(), edges));
        }
        if graph.find_producer(target).is_none() {
            bail!(
                "no translation unit is compiled from {target}: the file is a header, part of a unity build, or not in this configuration; pass its CMake target instead"
            );
        }
    }
    if let Some(edge) = graph.find_producer(target) {
        return Ok((target.to_owned(), vec![edge]));
    }
    let aliased_outputs = session.target_aliases.get(target).into_iter().flatten();
    let aliased_edges: Vec<EdgeId> = aliased_outputs.filter_map(|output| graph.find_producer(output)).collect();
    if !aliased_edges.is_empty() {
        return Ok((target.to_owned(), aliased_edges));
    }
    let aliases = session.target_aliases.keys().map(String::as_str);
    match format_suggestions(target, graph.list_target_names().into_iter().chain(aliases)) {
        hint if hint.is_empty() => {
            bail!(
                "the project has no target `{target}`; `run all --dry-run` lists every translation unit with its target"
            )
        }
        hint => bail!("the project has no target `{target}`{hint}"),
    }
}

/// Returns the compile edges of `target` itself, or those of all its dependencies if it has none.
fn find_own_compiles(session: &Session, target: &str, edges: &[EdgeId]) -> Result<Vec<EdgeId>> {
    let graph = &session.graph;
    let is_compile = |id: &EdgeId| graph.get_summary(*id).get_kind() == StepKind::Compile;
    if edges.iter().all(is_compile) {
        return Ok(edges.to_vec());
    }
    let dependencies = graph.add_dyndep_users(graph.collect_dependencies(edges.iter().copied())?)?;
    let all_compiles: Vec<EdgeId> = dependencies.into_keys().filter(is_compile).collect();
    if all_compiles.is_empty() {
        bail!(
            "the target `{target}` has nothing to compile. Its sources may depend on a CMake option (pass -D VAR=VALUE), \
             or on the GPU target (pass --gpu); otherwise choose another target"
        );
    }
    // Ninja Multi-Config also accepts `TARGET:CONFIG`.
    let name = graph.config.as_ref().and_then(|config| target.strip_suffix(&format!(":{config}"))).unwrap_or(target);
    // A target named by its file, such as `libkernels.a`, is a link edge or an alias of one.
    let goal = graph.get_summary(edges[0]);
    let aliased_output = goal.first_input.as_ref().filter(|input| goal.is_phony() && Path::new(input).ends_with(name));
    let link_edge = aliased_output.and_then(|input| graph.find_producer(input)).unwrap_or(edges[0]);
    let object_directory = graph.evaluate_variable(&graph.parse_edge(link_edge)?, "OBJECT_DIR");
    // Meson has no such variable.
    let object_directory =
        if object_directory.is_empty() && session.settings.get_build_system() == BuildSystemKind::Meson {
            format!("{}.p", graph.get_summary(link_edge).output)
        } else {
            object_directory
        };
    let mut own_compiles = Vec::new();
    for &id in &all_compiles {
        let edge = graph.parse_edge(id)?;
        let is_in_directory =
            !object_directory.is_empty() && Path::new(edge.get_first_output()).starts_with(&object_directory);
        own_compiles.extend((is_in_directory || edge.get_target() == Some(name)).then_some(id));
    }
    Ok(if own_compiles.is_empty() { all_compiles } else { own_compiles })
}

fn retain_matching_units(units: &mut Vec<PlannedCompile>, globs: &[String], title: &str) -> Result<()> {
    let mut glob_set = GlobSetBuilder::new();
    for glob in globs {
        glob_set.add(Glob::new(glob).map_err(|error| UsageError(format!("--only: {error}")))?);
    }
    let (glob_set, unit_count) = (glob_set.build()?, units.len());
    let example = units.first().and_then(|planned| planned.unit.source.clone()).unwrap_or_default();
    units.retain(|PlannedCompile { unit, .. }| {
        let source = Path::new(unit.source.as_deref().unwrap_or_default());
        glob_set.is_match(&unit.key)
            || glob_set.is_match(source)
            || source.file_name().is_some_and(|name| glob_set.is_match(name))
    });
    if units.is_empty() {
        bail!(
            "--only {} matches none of the {unit_count} translation units of {title}; an example of their source paths is {example}",
            globs.join(", ")
        );
    }
    Ok(())
}
