//! Switches a scratch copy between sets of changes, so that the build system rebuilds exactly what differs.

use crate::fix::FileChange;
use crate::system::files;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A file that some change has touched. A content of `None` means that the file does not exist.
struct TrackedFile {
    original: Option<Vec<u8>>,
    current: Option<Vec<u8>>,
    /// The content that the last build read.
    built: Option<Vec<u8>>,
    /// The modification time of `built`. It is restored with that content, so a temporary switch rebuilds nothing.
    built_time: Option<SystemTime>,
}

pub(super) struct Overlay {
    root: PathBuf,
    files: BTreeMap<PathBuf, TrackedFile>,
}

impl Overlay {
    pub fn new(root: PathBuf) -> Self {
        Self { root, files: BTreeMap::new() }
    }

    /// Makes the directory equal to the original files with `changes` applied.
    pub fn set_changes(&mut self, changes: &[FileChange]) -> Result<()> {
        for FileChange { path, before, .. } in changes {
            let [original, current, built] = [(); 3].map(|()| before.clone());
            let built_time = files::read_modification_time(&self.root.join(path));
            self.files.entry(path.clone()).or_insert(TrackedFile { original, current, built, built_time });
        }
        let contents: BTreeMap<_, _> = changes.iter().map(|change| (&change.path, &change.after)).collect();
        for (path, file) in &mut self.files {
            let content = contents.get(path).copied().unwrap_or(&file.original);
            if *content != file.current {
                let time = file.built_time.filter(|_| *content == file.built).unwrap_or_else(SystemTime::now);
                write_content(&self.root, path, content.as_deref(), time)?;
                file.current = content.clone();
            }
        }
        Ok(())
    }

    /// Whether a file was created or deleted since the last call of [`Self::mark_built`].
    pub fn is_file_list_changed(&self) -> bool {
        self.files.values().any(|file| file.current.is_some() != file.built.is_some())
    }

    /// Records that a build is about to read the files. Returns the absolute paths of those that changed since the
    /// last call.
    pub fn mark_built(&mut self) -> Vec<PathBuf> {
        let mut changed_paths = Vec::new();
        for (path, file) in &mut self.files {
            changed_paths.extend((file.built != file.current).then(|| self.root.join(path)));
            file.built.clone_from(&file.current);
            file.built_time = files::read_modification_time(&self.root.join(path));
        }
        changed_paths
    }
}

fn write_content(root: &Path, relative_path: &Path, content: Option<&[u8]>, time: SystemTime) -> Result<()> {
    let path = root.join(relative_path);
    let is_inside =
        path.ancestors().find_map(|path| path.canonicalize().ok()).is_some_and(|path| path.starts_with(root));
    ensure!(is_inside, "{} is a link to a file outside the scratch copy", relative_path.display());
    let Some(content) = content else { return files::remove_path(&path) };
    files::create_parent_directory(&path)?;
    fs_err::write(&path, content)?;
    files::set_modification_time(&path, time)
}
