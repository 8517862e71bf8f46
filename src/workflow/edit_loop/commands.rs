//! Finds the compile commands of a target, if possible without CMake and without reading the Ninja manifest.

use crate::build::profile_store::ProfileStore;
use crate::build::{PreparedBuild, Request};
use crate::config::BuildSettings;
use crate::system::error::UsageError;
use crate::system::output;
use anyhow::Result;
use ck_build_profile::profile::{BuildOptions, EXTENSION, Profile};
use std::path::{Path, PathBuf};

/// A profile whose units have the commands to replay. It need not have measurements.
pub(super) struct CommandSource {
    pub profile: Profile,
    pub path: PathBuf,
}

/// Returns the newest stored profile of the target that has every unit of `request`. Without one, plans the build and
/// saves its commands in `directory`.
pub(super) fn find_commands(settings: &BuildSettings, request: &Request, directory: &Path) -> Result<CommandSource> {
    if let Some(source) = find_stored_profile(settings, request) {
        check_options(settings, &source.profile)?;
        return Ok(source);
    }
    let request = Request { skip_configure: true, ..request.clone() };
    let profile = PreparedBuild::new(settings, &request)?.describe_compiles()?;
    let path = directory.join("commands").with_extension(EXTENSION);
    output::save_profile(&profile, &path)?;
    Ok(CommandSource { profile, path })
}

fn find_stored_profile(settings: &BuildSettings, request: &Request) -> Option<CommandSource> {
    let target = request.targets.first().filter(|_| settings.compile_commands.is_none())?;
    // The profile of a source file is named by the file's path in the project.
    let canonical_path = std::fs::canonicalize(target).ok().filter(|path| path.is_file());
    let source_name =
        canonical_path.as_deref().and_then(|path| path.strip_prefix(&settings.project.root).ok()?.to_str());
    let paths = ProfileStore::new(&settings.project).get_profile_paths(source_name.unwrap_or(target))?;
    let sources =
        paths.into_iter().filter_map(|path| Some(CommandSource { profile: Profile::open(&path).ok()?, path }));
    let is_usable = |CommandSource { profile, .. }: &CommandSource| {
        let provenance = &profile.provenance;
        let has_all_units = profile.excluded_unit_keys.is_empty()
            || (!request.only_globs.is_empty() && provenance.only_globs == request.only_globs);
        // The paths of a project that was moved are no longer valid.
        let is_in_place =
            provenance.image.is_some() || provenance.build_root.as_ref().is_some_and(|root| Path::new(root).exists());
        has_all_units && is_in_place
    };
    sources.filter(is_usable).max_by_key(|source| source.profile.provenance.created)
}

/// Fails if `settings` explicitly ask for other compile commands than those of `profile`.
fn check_options(settings: &BuildSettings, profile: &Profile) -> Result<()> {
    let Some(stored) = &profile.provenance.build_options else { return Ok(()) };
    let BuildOptions { defines, cmake_preset, config, gpu, .. } = settings.record_options(false);
    let values = [
        ("--preset", cmake_preset, &stored.cmake_preset),
        ("--config", config, &stored.config),
        ("--gpu", gpu, &stored.gpu),
    ];
    let changed_flag = values.into_iter().find(|(_, requested, stored)| requested.is_some() && requested != *stored);
    let changed_define =
        defines.iter().find(|define| !stored.defines.contains(define)).map(|(name, _)| format!("-D {name}"));
    match changed_flag.map(|(flag, ..)| flag.to_owned()).or(changed_define) {
        None => Ok(()),
        Some(flag) => Err(UsageError(format!(
            "{flag} differs from the last full run, whose commands --frontend-only and --only-pass reuse; run once \
             without those flags, or omit {flag}"
        ))
        .into()),
    }
}
