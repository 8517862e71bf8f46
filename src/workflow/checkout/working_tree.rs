//! Mirrors the user's working tree, with its uncommitted, untracked and ignored files, into a scratch directory.

use super::repository;
use crate::system::files::remove_path;
use crate::system::git::run_git;
use crate::system::interrupt::check_interrupt;
use anyhow::Result;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// An ignored file or directory above this size, such as an SDK or a data set, is linked instead of copied.
const MAX_IGNORED_BYTES: u64 = 512 << 20;
/// An untracked directory with one of these entries holds build outputs or a cache.
const OUTPUT_MARKERS: [&str; 4] = ["CMakeCache.txt", "meson-private", "CACHEDIR.TAG", ".ck-build-analysis-tree"];

struct Mirror<'a> {
    source_root: &'a Path,
    destination_root: &'a Path,
    /// The absolute paths that the repositories visited so far ignore.
    ignored_paths: BTreeSet<PathBuf>,
    is_file_list_changed: bool,
}

/// Makes `destination` equal to `source`, and returns whether that added or removed a file. A file with equal content
/// keeps its modification time.
pub(super) fn mirror_directory(source: &Path, destination: &Path) -> Result<bool> {
    let mut mirror = Mirror {
        source_root: source,
        destination_root: destination,
        ignored_paths: BTreeSet::new(),
        is_file_list_changed: false,
    };
    mirror.copy_directory(source, destination)?;
    Ok(mirror.is_file_list_changed)
}

impl Mirror<'_> {
    fn copy_directory(&mut self, source: &Path, destination: &Path) -> Result<()> {
        check_interrupt()?;
        if destination.is_symlink() || !destination.is_dir() {
            remove_path(destination)?;
            fs_err::create_dir_all(destination)?;
        }
        let mut kept_names = BTreeSet::new();
        if source.join(".git").exists() {
            let arguments = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
            let ignored = run_git(source, arguments).unwrap_or_default();
            self.ignored_paths.extend(ignored.split_terminator('\0').map(|path| source.join(path)));
            // A repository without a commit has nothing for `git describe` to read.
            kept_names.extend(repository::link_head(source, destination).ok().map(|()| OsString::from(".git")));
        }
        // The build cannot read a directory that the user cannot read either.
        for entry in source.read_dir().into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name();
            if name != ".git" && name != ".ck-build-analysis" && self.copy_entry(&entry, &destination.join(&name))? {
                kept_names.insert(name);
            }
        }
        for entry in fs_err::read_dir(destination)? {
            let entry = entry?;
            if !kept_names.contains(&entry.file_name()) {
                remove_path(&entry.path())?;
                self.is_file_list_changed = true;
            }
        }
        Ok(())
    }

    /// Returns false if `entry` is not part of the copy.
    fn copy_entry(&mut self, entry: &std::fs::DirEntry, destination: &Path) -> Result<bool> {
        let (source, file_type) = (entry.path(), entry.file_type()?);
        let is_output = || is_output_directory(&source) || self.destination_root.starts_with(&source);
        let is_copied = match file_type.is_dir() {
            true => !is_output(),
            false => file_type.is_symlink() || (file_type.is_file() && std::fs::File::open(&source).is_ok()),
        };
        if !is_copied {
            return Ok(false);
        }
        self.is_file_list_changed |= destination.symlink_metadata().is_err();
        if file_type.is_symlink() {
            write_link(&self.redirect_link(&source)?, destination)?;
        } else if self.ignored_paths.contains(&source) && exceeds_size(&source, MAX_IGNORED_BYTES) {
            write_link(&source, destination)?;
        } else if file_type.is_dir() {
            self.copy_directory(&source, destination)?;
        } else {
            copy_file(&source, destination)?;
        }
        Ok(true)
    }

    /// Returns the target for the copy of the symbolic link `link`. A link into the working tree leads into the copy.
    fn redirect_link(&self, link: &Path) -> Result<PathBuf> {
        let Ok(target) = link.canonicalize() else { return Ok(fs_err::read_link(link)?) };
        let Ok(relative_target) = target.strip_prefix(self.source_root) else { return Ok(target) };
        let parents = link.strip_prefix(self.source_root)?.components().skip(1).map(|_| Path::new(".."));
        Ok([Path::new(".")].into_iter().chain(parents).chain([relative_target]).collect())
    }
}

/// An in-source build directory is also a source directory.
fn is_output_directory(directory: &Path) -> bool {
    OUTPUT_MARKERS.iter().any(|marker| directory.join(marker).exists()) && !directory.join("CMakeLists.txt").exists()
}

fn exceeds_size(path: &Path, max_bytes: u64) -> bool {
    let mut total_bytes = 0;
    walkdir::WalkDir::new(path).into_iter().flatten().any(|entry| {
        total_bytes += entry.metadata().map_or(0, |metadata| metadata.len());
        total_bytes > max_bytes
    })
}

fn write_link(target: &Path, destination: &Path) -> Result<()> {
    if !destination.read_link().is_ok_and(|current| current == target) {
        remove_path(destination)?;
        fs_err::os::unix::fs::symlink(target, destination)?;
    }
    Ok(())
}

fn copy_file(source: &Path, destination: &Path) -> Result<()> {
    let metadata = fs_err::metadata(source)?;
    let permissions = std::fs::Permissions::from_mode(metadata.permissions().mode() | 0o600);
    let is_similar = destination.symlink_metadata().is_ok_and(|copy| {
        copy.is_file() && copy.len() == metadata.len() && copy.permissions().mode() == permissions.mode()
    });
    if !(is_similar && fs_err::read(source)? == fs_err::read(destination)?) {
        remove_path(destination)?;
        fs_err::copy(source, destination)?;
        fs_err::set_permissions(destination, permissions)?;
    }
    Ok(())
}
