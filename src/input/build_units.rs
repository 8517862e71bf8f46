//! Matches trace files to the compile commands of a build directory, and removes the traces that match none.

use super::build_directory::{BuildDirectory, Relation};
use super::candidate::{Candidate, Candidates};
use super::manifest::CompileStep;
use super::stale;
use crate::build::managed_directory::{UnitRecord, is_managed_directory};
use crate::build_system::ninja::{self, Log};
use crate::system::files::read_modification_time;
use crate::toolchain::compiler::{get_trace_stem, parse_cmake_target, parse_meson_target, read_module_trace_stem};
use anyhow::Result;
use ck_build_profile::profile::{HOST, InputWarning, PathMapper, Provenance, Recorder, StepKind, Unit, UntracedReason};
use ck_build_profile::symbol::normalize_path;
use ck_build_profile::trace::find_traces;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

impl BuildDirectory {
    /// Replaces the `candidates` of this directory's traces by its units, including units without a trace. Returns
    /// false, and changes nothing, if the directory was not named and has no trace among `candidates`.
    pub fn add_units(
        &mut self,
        directory_index: usize,
        candidates: &mut Candidates,
        recorder: &Recorder,
    ) -> Result<bool> {
        let is_used = match is_managed_directory(&self.path) {
            true => self.add_recorded_units(directory_index, candidates, recorder).map(|()| true)?,
            false => self.add_compiled_units(directory_index, candidates)?,
        };
        let units = candidates.values().filter(|candidate| candidate.directory_index == Some(directory_index));
        let configurations: BTreeSet<&str> =
            units.filter_map(|candidate| self.manifest.get_configuration(&candidate.unit.key)).collect();
        if configurations.len() > 1 {
            let configurations = configurations.into_iter().map(str::to_owned).collect();
            self.warnings.push(InputWarning::SeveralConfigurations { configurations });
        }
        self.warnings.extend(self.check_log());
        Ok(is_used)
    }

    /// Adds the units of a managed directory from their records, which hold the analyzed traces and the peak memory.
    fn add_recorded_units(
        &self,
        directory_index: usize,
        candidates: &mut Candidates,
        recorder: &Recorder,
    ) -> Result<()> {
        let rows = self.log.as_ref().map(Log::index_latest_rows).unwrap_or_default();
        candidates.retain(|stem, _| !stem.starts_with(&self.path));
        let copy_units = |(record, _): &(UnitRecord, Provenance)| {
            let profile = record.load_profile()?;
            let units = profile.units.iter().filter(|unit| self.is_in_configuration(&unit.key));
            units.map(|unit| recorder.copy_unit(&profile, unit)).collect::<Result<Vec<_>>>()
        };
        for unit in self.records.par_iter().map(copy_units).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let unit = Unit { wall_us: rows.get(&*unit.key).map(|row| row.compute_duration_us()), ..unit };
            candidates.insert(self.path.join(&unit.key), self.create_candidate(directory_index, unit));
        }
        Ok(())
    }

    fn create_candidate(&self, directory_index: usize, unit: Unit) -> Candidate {
        let current_directory = std::env::current_dir().unwrap_or_default();
        let qualified_key = self.path.strip_prefix(current_directory).unwrap_or(&self.path).join(&unit.key);
        let qualified_key = qualified_key.to_string_lossy().into_owned();
        Candidate { unit, qualified_key, directory_index: Some(directory_index), ..Candidate::default() }
    }

    fn add_compiled_units(&mut self, directory_index: usize, candidates: &mut Candidates) -> Result<bool> {
        let has_trace = |object: &str| candidates.contains_key(&self.to_host_path(get_trace_stem(object)));
        let is_enclosing = matches!(self.relation, Relation::Enclosing(_));
        let rows = self.log.as_ref().map(Log::index_latest_rows).unwrap_or_default();
        let is_selected = |object: &str| {
            let path = self.to_host_path(object);
            (!is_enclosing || self.is_in_scope(&path)) && (has_trace(object) || path.exists())
        };
        let mut compiles = self.manifest.list_compiles(is_selected, |path| self.to_host_path(path))?;
        if compiles.is_empty() && self.relation == Relation::Named {
            // An archived build directory can have its manifest and its log, but no objects.
            compiles =
                self.manifest.list_compiles(|object| rows.contains_key(object), |path| self.to_host_path(path))?;
        }
        let is_traced = |compile: &CompileStep| {
            has_trace(compile.edge.get_first_output())
                || (!is_enclosing && self.locate_trace_stem(compile).is_some_and(|stem| candidates.contains_key(&stem)))
        };
        let is_log_only = self.manifest.is_empty() && !is_enclosing;
        if self.relation != Relation::Named && !is_log_only && !compiles.iter().any(is_traced) {
            return Ok(false);
        }
        if self.source_root.is_none() {
            self.source_root = infer_source_root(&self.build_root, &compiles);
        }
        if is_log_only {
            self.add_logged_units(directory_index, candidates);
        }
        // Of the commands that write to one trace path, the last to finish owns the trace.
        compiles.sort_by_cached_key(|compile| {
            let log_and_row = self.log.as_ref().zip(rows.get(compile.edge.get_first_output()));
            Reverse(
                log_and_row
                    .map(|(log, row)| log.get_end_time(row))
                    .or_else(|| read_modification_time(&self.to_host_path(compile.edge.get_first_output()))),
            )
        });
        let source_root = self.source_root.as_deref().and_then(Path::to_str);
        let path_mapper = PathMapper::new(source_root, self.build_root.to_str());
        let mut written_stems = BTreeSet::new();
        let link_outputs = if self.is_cmake { Default::default() } else { self.manifest.map_link_inputs()? };
        for compile in compiles {
            let CompileStep { edge, command, working_directory } = &compile;
            let (object, row) = (self.to_host_path(edge.get_first_output()), rows.get(edge.get_first_output()));
            let written_stem = self.locate_trace_stem(&compile);
            let is_overwritten = written_stem.clone().is_some_and(|stem| !written_stems.insert(stem));
            let mut unit = ninja::create_unit(edge, command, path_mapper);
            unit.wall_us = row.map(|row| row.compute_duration_us());
            unit.target = unit.target.or_else(|| link_outputs.get(&unit.key).map(|&output| output.to_owned()));
            let mut candidate = self.create_candidate(directory_index, unit);
            let stem =
                written_stem.clone().unwrap_or_else(|| self.to_host_path(get_trace_stem(edge.get_first_output())));
            for stem in [stem].into_iter().chain(read_module_trace_stem(&self.path, edge.get_first_output())) {
                candidate.files.extend(candidates.remove(&stem).into_iter().flat_map(|unmatched| unmatched.files));
            }
            if !self.is_in_configuration(edge.get_first_output()) {
                continue;
            }
            // `-ftime-trace=PATH` can lead outside the directories that were searched.
            let expected_trace = written_stem.as_ref().map(|stem| stem.with_added_extension("json"));
            if let Some(path) =
                expected_trace.filter(|path| candidate.files.is_empty() && !is_overwritten && path.is_file())
            {
                candidate.files.extend(find_traces(&path)?.into_iter().map(|file| (HOST.to_owned(), file)));
            }
            let had_files = !candidate.files.is_empty();
            candidate.object = Some(object.clone());
            candidate.lacks_trace_flag = written_stem.is_none();
            candidate.working_directory = Some(self.build_root.join(working_directory).to_string_lossy().into_owned());
            stale::remove_files_of_other_architectures(&mut candidate);
            if let Some((log, row)) = self.log.as_ref().zip(row) {
                stale::remove_files_before_command(&mut candidate, &object, log, row);
            }
            candidate.unit.untraced_reason = match () {
                () if !candidate.files.is_empty() => None,
                () if is_overwritten => Some(UntracedReason::OverwrittenTrace),
                () if written_stem.is_some() && command.iter_caches().next().is_some() => {
                    Some(UntracedReason::CacheHit)
                }
                () if had_files => Some(UntracedReason::StaleTrace),
                () if command.is_gcc() => Some(UntracedReason::CompilerCannotTrace),
                () => written_stem.is_none().then_some(UntracedReason::NoTraceFlag),
            };
            candidates.insert(object, candidate);
        }
        Ok(true)
    }

    /// Gives each compile in the log its wall time, and adds those without a trace as units.
    fn add_logged_units(&self, directory_index: usize, candidates: &mut Candidates) {
        for (output, row) in self.log.iter().flat_map(Log::index_latest_rows) {
            if ninja::classify_output(output) != StepKind::Compile {
                continue;
            }
            let wall_us = Some(row.compute_duration_us());
            let target = parse_cmake_target(output).or_else(|| parse_meson_target(output)).map(str::to_owned);
            match candidates.get_mut(&self.to_host_path(get_trace_stem(output))) {
                Some(Candidate { unit, .. }) => (unit.wall_us, unit.target) = (wall_us, target),
                None if self.relation == Relation::Named => {
                    let unit = Unit { key: output.to_owned(), wall_us, target, ..Unit::default() };
                    candidates.insert(self.to_host_path(output), self.create_candidate(directory_index, unit));
                }
                None => {}
            }
        }
    }

    /// Returns the host path, without `.json`, to which the flags of `compile` write its trace.
    fn locate_trace_stem(&self, compile: &CompileStep) -> Option<PathBuf> {
        let object = self.build_root.join(compile.edge.get_first_output());
        let stem = compile.command.get_requested_trace_stem(&object.to_string_lossy())?;
        Some(self.to_host_path(compile.working_directory.join(stem)))
    }

    /// Removes the `candidates` in this directory that belong to no current step: traces of sources that were removed
    /// from the build, and empty JSON files that are not traces. Call it after `add_units` of every build directory.
    pub fn remove_orphans(&self, candidates: &mut Candidates) {
        let rows = self.log.as_ref().map(Log::index_latest_rows).unwrap_or_default();
        let is_meson = self.path.join("meson-private").is_dir();
        let is_object_directory =
            |name: &str| name == "CMakeFiles" || name == ".o" || (is_meson && name.ends_with(".p"));
        candidates.retain(|stem, candidate| {
            let is_unmatched = candidate.directory_index.is_none() && self.is_in_scope(stem);
            let Some(relative_stem) = stem.strip_prefix(&self.path).ok().filter(|_| is_unmatched) else { return true };
            let relative_stem = relative_stem.to_string_lossy();
            let objects = [".o", ".obj"].map(|extension| format!("{relative_stem}{extension}"));
            if objects.iter().any(|object| self.manifest.has_output(object)) {
                // Ninja runs every command in the top build directory.
                candidate.working_directory = self.log.as_ref().map(|_| self.build_root.to_string_lossy().into_owned());
                return true;
            }
            let was_logged = objects.iter().any(|object| rows.contains_key(&**object));
            let is_removed =
                !self.manifest.is_empty() && (was_logged || relative_stem.split('/').any(is_object_directory));
            let is_empty = candidate.files.iter().all(|(_, file)| file.estimated_bytes == 0 && file.path.is_file());
            let has_object = || was_logged || candidate.object.as_ref().is_some_and(|object| object.exists());
            !is_removed && (!is_empty || has_object())
        });
    }
}

/// Meson and GN name sources relative to `build_root`, as in `../src/a.cpp`, and a compilation database gives
/// absolute paths. Returns the closest directory above `build_root` that contains all sources, unless that is `/`.
fn infer_source_root(build_root: &Path, compiles: &[CompileStep]) -> Option<PathBuf> {
    let sources = compiles.iter().filter_map(|compile| compile.edge.inputs.first());
    let find_depth = |source: &String| {
        let path = normalize_path(&build_root.join(source).to_string_lossy()).into_owned();
        build_root.ancestors().position(|root| root.parent().is_some() && Path::new(&path).starts_with(root))
    };
    let depth = sources.filter_map(find_depth).max()?;
    build_root.ancestors().nth(depth).filter(|_| depth > 0).map(Path::to_owned)
}
