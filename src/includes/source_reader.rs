//! Reads the source files that a profile names from this host's filesystem.

use ck_build_profile::profile::{Profile, Root, Unit, strip_root};
use ck_build_profile::symbol::normalize_path;
use std::path::{Path, PathBuf};

/// A larger file is assumed to be generated data, and is treated as unreadable.
const MAX_FILE_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy)]
pub struct SourceReader<'p> {
    profile: &'p Profile,
    project_root: &'p Path,
}

impl<'p> SourceReader<'p> {
    /// `project_root` is the directory on this host that corresponds to the source root of `profile`.
    pub fn new(profile: &'p Profile, project_root: &'p Path) -> Self {
        Self { profile, project_root }
    }

    /// Returns the path that the compiler saw for the source file of `unit`, or `None` if the file is not readable on
    /// this host. The path of a generated source is relative to the build directory.
    pub fn find_source_path(&self, unit: &Unit) -> Option<String> {
        self.resolve_source_path(unit.source.as_ref()?)
    }

    /// Like [`Self::find_source_path`], for a value of `Unit::source`.
    pub fn resolve_source_path(&self, source: &str) -> Option<String> {
        let provenance = &self.profile.provenance;
        let join_root = |root: &String| normalize_path(&Path::new(root).join(source).to_string_lossy()).into_owned();
        provenance.source_root.iter().chain(&provenance.build_root).map(join_root).find(|path| self.is_readable(path))
    }

    /// Returns `path` relative to the project, or `None` for a file that is generated or outside the project.
    pub fn to_project_relative(self, path: &str) -> Option<&str> {
        let mapper = self.profile.get_path_mapper();
        let is_in_source_build = mapper.get_directory(Root::Source) == mapper.get_directory(Root::Build);
        match mapper.split_root(path) {
            Some((root, relative_path)) => (root == Root::Source || is_in_source_build).then_some(relative_path),
            None => strip_root(path, self.project_root.to_str()?),
        }
    }

    /// Yields the directories on this host in which the project's files can be.
    pub fn iter_source_roots(&self) -> impl Iterator<Item = &'p Path> {
        self.profile.provenance.source_root.iter().map(Path::new).chain([self.project_root])
    }

    /// Returns `None` if `path` is not readable on this host.
    pub fn read_file(&self, path: &str) -> Option<Vec<u8>> {
        std::fs::read(self.find_host_path(path)?).ok()
    }

    pub fn is_readable(&self, path: &str) -> bool {
        self.find_host_path(path).is_some()
    }

    /// Tries `path` as the compiler saw it, then under `project_root`, because a container mounts the project
    /// elsewhere.
    fn find_host_path(&self, path: &str) -> Option<PathBuf> {
        let original_path = Path::new(self.profile.provenance.build_root.as_deref().unwrap_or_default()).join(path);
        let project_path = self.project_root.join(self.profile.get_path_mapper().to_source_relative(path));
        let is_source_file = |path: &PathBuf| {
            path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)
        };
        [original_path, project_path].into_iter().find(is_source_file)
    }
}
