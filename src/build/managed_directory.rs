//! A build directory that ck-build-analysis created and manages: its marker, its lock and its per-unit records.

use crate::system::files::{DirectoryLock, read_modification_time, remove_path};
use anyhow::{Context, Result, bail};
use ck_build_profile::profile::{EXTENSION, Profile};
use std::fs;
use std::path::{Path, PathBuf};

/// The state directory, whose presence marks a build directory as managed. Commands refer to it by a relative path, so
/// they contain no path that needs quoting.
pub const STATE_DIRECTORY: &str = ".ck-build-analysis-tree";
const RECORDS_DIRECTORY: &str = "records";

pub struct ManagedBuildDirectory {
    pub path: PathBuf,
    lock: Option<DirectoryLock>,
    /// Runs when this value is dropped, after the lock is released.
    pub on_release: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl Drop for ManagedBuildDirectory {
    fn drop(&mut self) {
        self.lock = None;
        if let Some(callback) = self.on_release.take() {
            callback();
        }
    }
}

impl ManagedBuildDirectory {
    /// Locks the build directory at `path`, which must be new, empty or already managed.
    pub fn lock(path: &Path) -> Result<Self> {
        let display_path = path.display();
        if !is_managed_directory(path) && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
            bail!(
                "{display_path} is not empty and was not created by ck-build-analysis; choose a new --build-dir, or read the existing build with `analyze`"
            );
        }
        fs::create_dir_all(path.join(STATE_DIRECTORY).join(RECORDS_DIRECTORY))
            .with_context(|| format!("cannot create the build directory {display_path}"))?;
        let lock = DirectoryLock::try_acquire(&path.join(STATE_DIRECTORY))?.with_context(|| {
            format!("another run is using {display_path}; wait for that run to end, or pass another --build-dir")
        })?;
        Ok(Self { path: path.canonicalize()?, lock: Some(lock), on_release: None })
    }

    pub fn get_state_path(&self, name: &str) -> PathBuf {
        self.path.join(STATE_DIRECTORY).join(name)
    }

    /// Removes the files that depend on the paths of the last configure: the records, Ninja's logs, and the state of
    /// CMake and of its sub-builds (`FetchContent`, `ExternalProject`). Other files may be the user's.
    pub fn remove_path_dependent_files(&self) -> Result<()> {
        let entries = walkdir::WalkDir::new(&self.path).into_iter().flatten();
        let caches: Vec<_> = entries.filter(|entry| entry.file_name() == "CMakeCache.txt").collect();
        let sub_builds = caches.iter().filter(|cache| cache.depth() > 1).filter_map(|cache| cache.path().parent());
        remove_path(&self.get_state_path(RECORDS_DIRECTORY))?;
        fs_err::create_dir(self.get_state_path(RECORDS_DIRECTORY))?;
        // The top-level cache is removed last, so that the next run repeats an interrupted removal.
        for directory in sub_builds.chain([&*self.path]) {
            for name in [".ninja_log", ".ninja_deps", ".cmake/api/v1/reply", "CMakeFiles", "CMakeCache.txt"] {
                remove_path(&directory.join(name))?;
            }
        }
        Ok(())
    }
}

/// Removes the managed build directory at `path`, unless a run is using it. Does nothing for any other path.
pub fn remove_directory_if_unused(path: &Path) -> Result<()> {
    if is_managed_directory(path)
        && let Some(_lock) = DirectoryLock::try_acquire(&path.join(STATE_DIRECTORY))?
    {
        remove_path(path)?;
    }
    Ok(())
}

pub fn is_managed_directory(path: &Path) -> bool {
    path.join(STATE_DIRECTORY).is_dir()
}

/// Returns a hash of `key` that is safe to use as a file name.
pub fn hash_key(key: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(key.as_bytes()))
}

/// The last measurement of a unit, for later runs that find its object file up to date. The record is a profile of that
/// one unit. Its modification time is set to the object file's, to identify the object file that it describes.
pub struct UnitRecord {
    path: PathBuf,
    object_path: PathBuf,
}

impl UnitRecord {
    pub fn new(build_directory: &Path, key: &str) -> Self {
        Self {
            path: build_directory
                .join(STATE_DIRECTORY)
                .join(RECORDS_DIRECTORY)
                .join(hash_key(key))
                .with_extension(EXTENSION),
            object_path: build_directory.join(key),
        }
    }

    pub fn is_current(&self) -> bool {
        read_modification_time(&self.path).is_some_and(|time| read_modification_time(&self.object_path) == Some(time))
    }

    pub fn exists(&self) -> bool {
        self.path.exists() && self.object_path.exists()
    }

    pub fn load_profile(&self) -> Result<Profile> {
        Profile::open_verified(&self.path)
    }

    pub fn save_profile(&self, profile: &Profile) -> Result<()> {
        crate::system::output::save_profile(profile, &self.path)?;
        let object_metadata = fs::metadata(&self.object_path)
            .with_context(|| format!("the compiler did not write {}", self.object_path.display()))?;
        Ok(fs::File::options().write(true).open(&self.path)?.set_modified(object_metadata.modified()?)?)
    }
}
