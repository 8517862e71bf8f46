//! Locates the development build directory, and checks that it is safe to remove.

use crate::build_system::cmake::CmakeCache;
use crate::config::{Project, read_environment_setting};
use crate::runner::container::WORKSPACE;
use crate::system::files::is_same_file;
use anyhow::{Result, bail, ensure};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Returns `flag_value` (`--build-dir`), else `CK_BUILD_DIR`, else `build` in the project root.
pub fn resolve_build_directory(project: &Project, flag_value: Option<&Path>) -> Result<PathBuf> {
    // Scripts written for the container use paths under `WORKSPACE`, where the project root is mounted.
    let to_host_path =
        |path: &Path| project.root.join(path.strip_prefix(WORKSPACE).ok().filter(|_| !path.exists()).unwrap_or(path));
    let path = match (flag_value, read_environment_setting("CK_BUILD_DIR")) {
        (Some(path), _) => to_host_path(&std::path::absolute(path)?),
        (None, Some(variable)) => to_host_path(Path::new(&variable.value)),
        (None, None) => project.root.join("build"),
    };
    // If `path` is a symlink, `canonicalize` fails after `container clean --all` has removed its target.
    let resolve_dangling_link = || Some(path.parent()?.join(path.read_link().ok()?));
    Ok(path.canonicalize().ok().or_else(resolve_dangling_link).unwrap_or(path))
}

/// Fails unless `build_directory` belongs to the current user, and is empty or a CMake build of `project`.
pub fn require_removable(project: &Project, build_directory: &Path) -> Result<()> {
    let display_path = build_directory.display();
    ensure!(
        !project.root.starts_with(build_directory) && !build_directory.join("CMakeLists.txt").exists(),
        "refusing to remove {display_path}: it contains source files; check --build-dir and CK_BUILD_DIR"
    );
    ensure!(
        fs_err::metadata(build_directory)?.uid() == rustix::process::getuid().as_raw(),
        "refusing to remove {display_path}: it belongs to another user; change its owner, or choose another --build-dir"
    );
    if fs_err::read_dir(build_directory)?.next().is_none() {
        return Ok(());
    }
    let cache = CmakeCache::read(build_directory);
    let (Some(source_root), Some(build_root)) = (cache.get_source_root(), cache.get_build_root()) else {
        bail!("refusing to remove {display_path}: it has no CMakeCache.txt; check --build-dir and CK_BUILD_DIR");
    };
    // A cache written in a container has other absolute paths, but the same relative path between the two roots.
    let is_container_build = build_root
        .strip_prefix(source_root)
        .is_ok_and(|relative_path| project.root.join(relative_path) == build_directory);
    ensure!(
        is_same_file(source_root, &project.root) || is_container_build,
        "refusing to remove {display_path}: it is the build directory of another project, {}; check --build-dir and \
         CK_BUILD_DIR",
        source_root.display()
    );
    Ok(())
}
