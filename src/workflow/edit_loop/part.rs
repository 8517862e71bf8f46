//! Measures one part of a target's compiles by replaying their commands in a separate build directory.

use super::commands::{CommandSource, find_commands};
use super::measurement::{Measurement, compare_built_units, has_built_unit};
use super::watcher::list_unit_files;
use crate::build::profile_store::ProfileStore;
use crate::build::{PreparedBuild, Request};
use crate::config::{BuildFlags, BuildSettings, KeepTraces};
use crate::document::to_file_stem;
use crate::system::output;
use anyhow::Result;
use ck_build_profile::profile::{CompilePart, EXTENSION, Profile, Provenance, Unit, UnitState, is_same_architecture};
use std::collections::BTreeSet;
use std::path::PathBuf;

const PARTS_DIRECTORY: &str = "parts";

pub struct PartRunner {
    part: CompilePart,
    /// The settings of the replay.
    settings: BuildSettings,
    commands: Profile,
    only_globs: Vec<String>,
    /// Holds the last measurement of `part` for each unit of the target.
    stored_path: PathBuf,
    /// The units that the first measurement selected, and those that failed in the last one.
    selected_keys: BTreeSet<String>,
    unfinished_keys: BTreeSet<String>,
}

impl PartRunner {
    pub fn new(settings: &BuildSettings, flags: &BuildFlags, request: &Request, part: CompilePart) -> Result<Self> {
        let directory = settings.project.create_work_subdirectory(PARTS_DIRECTORY)?;
        let CommandSource { profile, path } = find_commands(settings, request, &directory)?;
        let mut replay_settings = BuildSettings {
            compile_commands: Some(path),
            build_dir: Some(directory.join("build")),
            ..BuildSettings::resolve_for_profile(settings.project.clone(), flags, &profile.provenance)?
        };
        // Budgets limit whole compiles.
        replay_settings.project.settings.budgets = Default::default();
        // Compressing the traces would take longer than analyzing them.
        if !replay_settings.keep_traces.origin.is_explicit() {
            replay_settings.keep_traces.value = KeepTraces::None;
        }
        let file_stem = to_file_stem(&format!("{} {part}", profile.provenance.target));
        Ok(Self {
            stored_path: directory.join(format!("{file_stem}.{EXTENSION}")),
            part,
            settings: replay_settings,
            commands: profile,
            only_globs: request.only_globs.clone(),
            selected_keys: BTreeSet::new(),
            unfinished_keys: BTreeSet::new(),
        })
    }

    /// Measures the units that read one of `changed_paths`, which are relative to the project root, and the units that
    /// failed last time. Measures all selected units if that gives none.
    pub fn measure_units(&mut self, changed_paths: &[PathBuf]) -> Result<Measurement> {
        let previous = Profile::open_verified(&self.stored_path).ok().filter(|previous| self.is_current(previous));
        let mut keys = self.unfinished_keys.clone();
        for (profile, unit) in previous.iter().flat_map(|profile| profile.units.iter().map(move |unit| (profile, unit)))
        {
            if self.selected_keys.contains(&unit.key)
                && list_unit_files(profile, unit)?.iter().any(|path| changed_paths.contains(path))
            {
                keys.insert(unit.key.clone());
            }
        }
        let only_globs = if keys.is_empty() {
            self.only_globs.clone()
        } else {
            keys.iter().map(|key| globset::escape(key)).collect()
        };
        let profile = self.replay_commands(only_globs)?;
        self.selected_keys.extend(profile.units.iter().map(|unit| unit.key.clone()));
        let unfinished_units = profile.units.iter().filter(|unit| unit.state != UnitState::Built);
        self.unfinished_keys = unfinished_units.map(|unit| unit.key.clone()).collect();
        if !has_built_unit(&profile) {
            return Ok(Measurement { profile, stored_path: None, comparison: None });
        }
        let save_profile =
            || match previous.as_ref().filter(|previous| !previous.units.iter().all(|unit| is_built(&profile, unit))) {
                Some(previous) => output::save_profile(&profile.add_missing_units(previous)?, &self.stored_path),
                None => output::save_profile(&profile, &self.stored_path),
            };
        let compare_with_baseline = || match self.extract_baseline(previous.as_ref(), &profile)? {
            Some(baseline) => {
                let current = profile.extract_part(&self.part, |unit| unit.state == UnitState::Built)?;
                compare_built_units(baseline, &current, &self.settings.project)
            }
            None => Ok(None),
        };
        let (save_result, comparison) = rayon::join(save_profile, compare_with_baseline);
        save_result?;
        Ok(Measurement { comparison: comparison?, profile, stored_path: Some(self.stored_path.clone()) })
    }

    /// A full run makes earlier measurements of a part obsolete.
    fn is_current(&self, previous: &Profile) -> bool {
        let is_measured = self.commands.iter_passes().next().is_some();
        previous.provenance.build_root == self.commands.provenance.build_root
            && !(is_measured && previous.provenance.created < self.commands.provenance.created)
    }

    /// Returns a profile that has the roots and the unit names of the full build.
    fn replay_commands(&self, only_globs: Vec<String>) -> Result<Profile> {
        let request =
            Request { targets: vec!["all".into()], only_globs, part: Some(self.part.clone()), ..Request::default() };
        let mut profile = PreparedBuild::new(&self.settings, &request)?.run_build()?.profile;
        for unit in &mut profile.units {
            if let Ok(index) = self.commands.units.binary_search_by(|original| original.key.cmp(&unit.key)) {
                let Unit { name, source, target, .. } = self.commands.units[index].clone();
                (unit.name, unit.source, unit.target) = (name, source, target);
            }
            // nvcc preprocesses for the host even without a host pass.
            unit.passes
                .retain(|pass| self.part.arch.as_ref().is_none_or(|arch| is_same_architecture(&pass.arch, arch)));
        }
        let Provenance { target, source_root, build_root, .. } = self.commands.provenance.clone();
        let target = format!("{target} ({})", self.part);
        profile.provenance = Provenance { target, source_root, build_root, ..profile.provenance };
        Ok(profile)
    }

    /// Returns the part for each unit of `current`: from `previous` if that has the unit, or else from a full profile.
    fn extract_baseline(&self, previous: Option<&Profile>, current: &Profile) -> Result<Option<Profile>> {
        let is_selected = |unit: &Unit| is_built(current, unit);
        let previous = previous.map(|previous| previous.extract_part(&self.part, is_selected)).transpose()?;
        let is_missing = |unit: &&Unit| previous.as_ref().is_none_or(|previous| !previous.has_unit(&unit.key));
        let missing_keys: Vec<&str> = current.units.iter().filter(is_missing).map(|unit| &*unit.key).collect();
        if missing_keys.is_empty() {
            return Ok(previous);
        }
        let store = ProfileStore::new(&self.settings.project);
        let Some(full_profile) = store.load_previous_profile(&self.commands.provenance.target, &missing_keys) else {
            return Ok(previous);
        };
        let baseline = full_profile.extract_part(&self.part, is_selected)?;
        Ok(Some(previous.map(|previous| previous.add_missing_units(&baseline)).transpose()?.unwrap_or(baseline)))
    }
}

/// Returns true if `profile` compiled the unit with the key of `unit`.
fn is_built(profile: &Profile, unit: &Unit) -> bool {
    let index = profile.units.binary_search_by(|other| other.key.cmp(&unit.key));
    index.is_ok_and(|index| profile.units[index].state == UnitState::Built)
}
