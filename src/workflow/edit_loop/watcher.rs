//! Waits until a file that a build read is saved.

use crate::build_system::cmake::file_api;
use crate::toolchain::compiler::is_source;
use anyhow::Result;
use ck_build_profile::profile::{Profile, Root, Unit};
use notify::{RecursiveMode, Watcher};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Editors save a file in several steps, and several files at once.
const DEBOUNCE_DELAY: Duration = Duration::from_millis(100);
/// Network file systems send no notifications, so the files are also checked at this interval.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct FileWatcher {
    root: PathBuf,
    /// Relative to `root`.
    paths: BTreeSet<PathBuf>,
    /// The content hash of each file when it last counted as changed, or `None` if it was missing. A build that writes
    /// the same content into the source directory each time must not start the next build.
    content_hashes: BTreeMap<PathBuf, Option<u64>>,
}

impl FileWatcher {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), paths: BTreeSet::new(), content_hashes: BTreeMap::new() }
    }

    pub fn count_files(&self) -> usize {
        self.paths.len()
    }

    /// Also watches the project's sources and headers that the units of `profile` read.
    pub fn add_compile_inputs(&mut self, profile: &Profile) -> Result<()> {
        let header_paths = profile.names().iter().filter_map(|(_, name)| to_project_path(profile, name));
        let paths = header_paths.chain(profile.units.iter().filter_map(|unit| unit.source.as_ref().map(PathBuf::from)));
        self.paths.extend(paths.filter(|path| self.root.join(path).is_file()));
        // A compile that failed has no list of headers.
        if profile.provenance.build_failed {
            let is_visible = |entry: &walkdir::DirEntry| {
                entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
            };
            for entry in walkdir::WalkDir::new(&self.root).into_iter().filter_entry(is_visible).flatten() {
                if is_source(&entry.file_name().to_string_lossy()) {
                    self.paths.insert(entry.path().strip_prefix(&self.root)?.to_owned());
                }
            }
        }
        Ok(())
    }

    /// Also watches the project's files that CMake or Meson read to configure `build_directory`.
    pub fn add_configure_inputs(&mut self, profile: &Profile, build_directory: &Path) {
        let inputs = file_api::read_inputs(build_directory).into_iter().flatten();
        let cmake_paths: Vec<_> = inputs.filter_map(|input| to_project_path(profile, input.path.to_str()?)).collect();
        let directories: BTreeSet<&Path> = self.paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let meson_paths: Vec<_> = directories.into_iter().map(|directory| directory.join("meson.build")).collect();
        self.paths.extend(cmake_paths.into_iter().chain(meson_paths).filter(|path| self.root.join(path).is_file()));
    }

    /// Blocks until a file has changed since `start_time`, and returns the changed paths relative to the project root.
    pub fn wait_for_changes(&mut self, start_time: SystemTime) -> Vec<PathBuf> {
        let (sender, receiver) = std::sync::mpsc::channel();
        let mut watcher = notify::recommended_watcher(sender.clone()).ok();
        // An editor can replace a file, so its directory is watched. Polling covers a directory that cannot be watched.
        let directories: BTreeSet<&Path> = self.paths.iter().filter_map(|path| path.parent()).collect();
        for directory in directories {
            watcher
                .as_mut()
                .and_then(|watcher| watcher.watch(&self.root.join(directory), RecursiveMode::NonRecursive).ok());
        }
        let mut start_time = start_time;
        loop {
            let scan_time = SystemTime::now() - DEBOUNCE_DELAY;
            let changed_paths = self.find_changed_paths(start_time);
            if !changed_paths.is_empty() {
                return changed_paths;
            }
            // Reading an unchanged file again would cause another notification.
            start_time = start_time.max(scan_time);
            receiver.recv_timeout(POLL_INTERVAL).ok();
            std::thread::sleep(DEBOUNCE_DELAY);
            receiver.try_iter().for_each(drop);
        }
    }

    fn find_changed_paths(&mut self, start_time: SystemTime) -> Vec<PathBuf> {
        let is_changed = |path: &&PathBuf| {
            let absolute_path = self.root.join(path);
            // Unlike the modification time, the change time also advances when an older copy replaces the file.
            let is_old = absolute_path.metadata().is_ok_and(|metadata| {
                let change_time = Duration::new(metadata.ctime().unsigned_abs(), metadata.ctime_nsec() as u32);
                SystemTime::UNIX_EPOCH + change_time < start_time
            });
            !is_old && {
                let hash = std::fs::read(&absolute_path).ok().map(|content| xxhash_rust::xxh3::xxh3_64(&content));
                self.content_hashes.insert(path.to_path_buf(), hash) != Some(hash)
            }
        };
        self.paths.iter().filter(is_changed).cloned().collect()
    }
}

/// Returns the project's files that `unit` read, relative to the project root.
pub(super) fn list_unit_files(profile: &Profile, unit: &Unit) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::from_iter(unit.source.as_ref().map(PathBuf::from));
    for pass in &unit.passes {
        let edges = profile.load_include_edges(pass)?;
        paths.extend(edges.iter().filter_map(|edge| to_project_path(profile, profile.get_name(edge.header))));
    }
    Ok(paths)
}

/// Returns `None` for a generated file, and for a path outside the source directory.
fn to_project_path(profile: &Profile, path: &str) -> Option<PathBuf> {
    let (root, relative_path) = profile.get_path_mapper().split_root(path)?;
    (root == Root::Source).then(|| relative_path.into())
}
