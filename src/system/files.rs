//! File system helpers: modification times, removal, free space and directory locks.

use anyhow::{Context, Result};
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

pub fn read_modification_time(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

pub fn set_modification_time(path: &Path, time: SystemTime) -> Result<()> {
    File::open(path)
        .and_then(|file| file.set_modified(time))
        .with_context(|| format!("cannot touch {}", path.display()))
}

/// Returns whether both paths resolve to the same existing file or directory.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    first.canonicalize().is_ok_and(|first| second.canonicalize().is_ok_and(|second| first == second))
}

/// Removes the file or directory at `path`. A missing `path` is not an error.
pub fn remove_path(path: &Path) -> Result<()> {
    let result = if path.is_dir() && !path.is_symlink() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match result {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

/// Fails with the system's error if `directory` has no space or quota left for a small build's files.
pub fn ensure_free_space(directory: &Path) -> Result<()> {
    const MIN_FREE_BYTES: usize = 1 << 20;
    tempfile::tempfile_in(directory)
        .and_then(|mut file| file.write_all(&vec![0; MIN_FREE_BYTES]))
        .with_context(|| format!("cannot write in {}", directory.display()))
}

/// An exclusive lock on a directory. The kernel releases it on drop, and when the process is killed.
pub struct DirectoryLock {
    _file: File,
}

impl DirectoryLock {
    /// Returns `None` if another process holds the lock on `directory`.
    pub fn try_acquire(directory: &Path) -> Result<Option<Self>> {
        let display_path = directory.display();
        let file = File::create(directory.join("lock")).with_context(|| format!("cannot write in {display_path}"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {display_path}")),
        }
    }
}

pub fn create_parent_directory(path: &Path) -> Result<()> {
    Ok(fs_err::create_dir_all(path.parent().unwrap_or(path))?)
}
