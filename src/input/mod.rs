//! Loads a profile from the paths on the command line: traces, build directories or saved profiles.

mod build_directory;
mod build_provenance;
mod build_units;
mod candidate;
mod database;
mod discover;
mod granularity;
mod links;
mod makefile;
mod manifest;
mod merge;
mod options;
mod records;
mod stale;
mod traces;

pub use merge::merge_profiles;
pub use options::InputOptions;

use crate::build::profile_store::ProfileStore;
use crate::config::Project;
use crate::system::error::UsageError;
use anyhow::{Result, bail};
use ck_build_profile::profile::{Origin, Profile, is_profile};
use std::path::PathBuf;

/// Loads all `paths` as one profile. If `paths` is empty, loads the project's last profile.
pub fn load_profile(project: &Project, paths: &[PathBuf], options: &InputOptions) -> Result<Profile> {
    let mut profile = load_all_architectures(project, paths, options)?;
    if paths.iter().all(|path| is_profile(path)) {
        profile.origin = Some(Origin::Derived);
    }
    if let Some(arch) = &options.arch {
        profile.restrict_to_architecture(arch)?;
    }
    Ok(profile)
}

fn load_all_architectures(project: &Project, paths: &[PathBuf], options: &InputOptions) -> Result<Profile> {
    if options.configuration.is_some() && !paths.iter().any(|path| path.is_dir()) {
        bail!(UsageError(options::NO_CONFIGURATIONS_MESSAGE.into()));
    }
    if paths.is_empty() {
        let mut profile = Profile::open(&ProfileStore::new(project).find_last_profile()?)?;
        log_info!(
            "Reading the last profile, of `{}`",
            crate::document::replace_control_characters(&profile.provenance.target)
        );
        // The profile belongs to this project, so edits to its `[code]` settings apply without a rebuild.
        if profile.provenance.project.as_ref() == Some(&project.settings.name) {
            profile.provenance.code = Some(project.settings.code.clone());
        }
        return Ok(profile);
    }
    if let Some(missing_path) = paths.iter().find(|path| !path.exists()) {
        bail!(
            "{} does not exist; name a trace file, a directory of traces, a build directory, a Ninja log or a profile",
            missing_path.display()
        );
    }
    let (profile_paths, trace_paths): (Vec<_>, Vec<_>) =
        paths.iter().map(PathBuf::as_path).partition(|path| is_profile(path));
    let mut profiles = profile_paths.into_iter().map(Profile::open).collect::<Result<Vec<_>>>()?;
    if !trace_paths.is_empty() {
        let mut profile = traces::analyze_paths(&trace_paths, options)?;
        if profile.provenance.project.is_none() {
            profile.provenance.project = Some(project.settings.name.clone());
            profile.provenance.code = Some(project.settings.code.clone());
        }
        profiles.push(profile);
    }
    if profiles.len() == 1 { Ok(profiles.remove(0)) } else { merge_profiles(&profiles) }
}
