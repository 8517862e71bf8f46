//! Per-project directories in the user's cache. They hold the files that must stay outside a project, where a
//! recursive glob would find them: copies of its sources, and some build directories.

use anyhow::{Context, Result, ensure};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// The subdirectory that holds one scratch checkout per job.
pub const CHECKOUTS_DIRECTORY: &str = "checkouts";
/// Holds the host name, a newline and the project root. Hosts can share a cache directory without sharing projects.
const OWNER_FILE: &str = "owner";

/// Returns the cache directory of the project at `project_root`. Creating one deletes the directories of this host's
/// projects that no longer exist.
pub fn open_project_directory(project_root: &Path) -> Result<PathBuf> {
    let cache_root = open_cache_root(project_root).context("cannot create a cache directory; set XDG_CACHE_HOME")?;
    let host_prefix = [rustix::system::uname().nodename().to_bytes(), b"\n"].concat();
    let owner = [&host_prefix, project_root.as_os_str().as_bytes()].concat();
    let directory = cache_root.join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&owner)));
    if !directory.join(OWNER_FILE).exists() {
        remove_orphaned_directories(&cache_root, &host_prefix);
        fs_err::create_dir_all(&directory)?;
        crate::system::output::write_file(&directory.join(OWNER_FILE), |file| Ok(file.write_all(&owner)?))?;
    }
    Ok(directory)
}

/// Uses the temporary directory if the user's cache is inside `project_root` or is read-only, as in many CI jobs.
fn open_cache_root(project_root: &Path) -> Result<PathBuf> {
    let create_private_directory = |directory: PathBuf| {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        let is_owned = fs_err::symlink_metadata(&directory)?.uid() == rustix::process::geteuid().as_raw();
        ensure!(is_owned, "{} belongs to another user", directory.display());
        Ok(fs_err::canonicalize(directory)?)
    };
    let user_cache = dirs::cache_dir().filter(|directory| !directory.starts_with(project_root));
    user_cache.and_then(|directory| create_private_directory(directory.join("ck-build-analysis")).ok()).map_or_else(
        || {
            let name = format!("ck-build-analysis-{}", rustix::process::geteuid().as_raw());
            create_private_directory(std::env::temp_dir().join(name))
        },
        Ok,
    )
}

/// A directory that cannot be removed costs only disk space, so errors are ignored.
fn remove_orphaned_directories(cache_root: &Path, host_prefix: &[u8]) {
    for entry in cache_root.read_dir().into_iter().flatten().flatten() {
        let owner = std::fs::read(entry.path().join(OWNER_FILE)).unwrap_or_default();
        let project_root = owner.strip_prefix(host_prefix).map(|root| Path::new(OsStr::from_bytes(root)));
        if project_root.is_some_and(|root| root.try_exists().is_ok_and(|exists| !exists)) {
            std::fs::remove_dir_all(entry.path()).ok();
        }
    }
}
