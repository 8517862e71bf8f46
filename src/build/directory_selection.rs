//! Chooses the build directory when `--build-dir` is not given.

use super::managed_directory::is_managed_directory;
use super::profile_store::ProfileStore;
use super::request::Request;
use super::{configuration, relocation};
use crate::config::{BuildSettings, BuildSystemKind};
use crate::document::to_file_stem;
use crate::runner::container::BuildEnvironment;
use anyhow::Result;
use ck_build_profile::profile::Profile;
use std::path::{Path, PathBuf};

/// Returns the default build directory for `settings`. With `--no-reconfigure`, if that directory does not exist,
/// returns the last run's directory.
pub(super) fn select_default_directory(
    settings: &BuildSettings,
    request: &Request,
    environment: &BuildEnvironment,
) -> Result<PathBuf> {
    let path = relocation::select_directory_path(
        settings,
        environment.as_runner(),
        &format_directory_name(settings, request, environment),
    )?;
    let find_last_directory = || {
        let last_provenance = Profile::open(&ProfileStore::new(&settings.project).get_last_link()).ok()?.provenance;
        let is_compatible = last_provenance.image
            == environment.as_container().map(|container| container.describe_image())
            && last_provenance.shards.is_empty();
        // Only the directory's name is used, because the parent directory differs if the project was copied or moved.
        let last_path = path.with_file_name(Path::new(&last_provenance.build_root?).file_name()?);
        (is_compatible && is_managed_directory(&last_path)).then_some(last_path)
    };
    let may_substitute = request.skip_configure
        && settings.get_build_system() == BuildSystemKind::Cmake
        && request.shard.is_none()
        && !is_managed_directory(&path);
    Ok(may_substitute.then(find_last_directory).flatten().unwrap_or(path))
}

/// Returns the directory for `name` in the project's cache, or in the project if the container does not mount the cache.
pub(super) fn select_cache_directory(
    settings: &BuildSettings,
    environment: &BuildEnvironment,
    name: &str,
) -> Result<PathBuf> {
    let name = format!("{name}-{}", if environment.as_container().is_some() { "container" } else { "host" });
    let cache_root = settings.project.create_cache_subdirectory("").ok();
    match cache_root.filter(|root| environment.as_runner().to_runner_path(root).is_ok()) {
        Some(root) => Ok(root.join(name)),
        None => settings.project.create_work_subdirectory(name),
    }
}

/// There is one build directory per source directory, build system, runner, image, toolchain and CMake preset. Each
/// shard has its own, because the jobs of a cluster share one file system.
fn format_directory_name(settings: &BuildSettings, request: &Request, environment: &BuildEnvironment) -> String {
    let BuildSettings { source_dir, project, .. } = settings;
    let preset = settings.cmake_preset.as_ref().map(|preset| to_file_stem(&preset.value));
    let image = environment
        .as_container()
        .map(|container| (&container.info.image_id, environment.as_runner().to_runner_path(source_dir).ok()));
    let source = Some(source_dir.strip_prefix(&project.root).unwrap_or(source_dir));
    let identity = format!(
        "{source:?} {image:?} {:?} {preset:?}",
        configuration::list_toolchain_settings(settings, environment.as_runner())
    );
    let runner = if image.is_some() { "container" } else { "host" };
    let shard = request.shard.as_ref().map(|shard| format!("shard-{}", shard.number));
    let hash = format!("{:08x}", xxhash_rust::xxh3::xxh3_64(identity.as_bytes()) as u32);
    let system = match settings.get_build_system() {
        BuildSystemKind::Cmake => None,
        BuildSystemKind::Meson => Some("meson"),
        BuildSystemKind::Command => Some("command"),
        BuildSystemKind::CompileDatabase => Some("replay"),
    };
    [Some(runner.to_owned()), system.map(str::to_owned), preset, shard, Some(hash)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("-")
}
