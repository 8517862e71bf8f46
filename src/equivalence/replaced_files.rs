//! Replaces the content of files while a side is summarized.

use super::code::SOURCE_EXTENSIONS;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const COMPRESSION_LEVEL: i32 = 1;

/// Restores the content and the modification time of each replaced file on drop, so that nothing is rebuilt.
#[derive(Default)]
pub struct ReplacedFiles(Vec<(PathBuf, Vec<u8>, SystemTime)>);

impl ReplacedFiles {
    /// `create_content` receives the current content of `path`. A missing file stays missing.
    pub fn replace_file(&mut self, path: &Path, create_content: impl FnOnce(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        if path.is_file() {
            let current_content = fs_err::read(path)?;
            let content = create_content(&current_content)?;
            if content != current_content {
                self.0.push((path.to_owned(), current_content, fs_err::metadata(path)?.modified()?));
                fs_err::write(path, content)?;
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Drop for ReplacedFiles {
    fn drop(&mut self) {
        for (path, content, modification_time) in self.0.iter().rev() {
            // A file whose time cannot be restored only makes the build system compile its units again.
            let restore_time = |()| std::fs::File::open(path)?.set_modified(*modification_time);
            std::fs::write(path, content).and_then(restore_time).ok();
        }
    }
}

/// Compressed copies of the sources and headers in a build directory.
#[derive(Default)]
pub struct GeneratedFiles(Vec<(PathBuf, Vec<u8>)>);

impl GeneratedFiles {
    pub fn read(build_directory: &Path) -> Result<Self> {
        let is_source = |entry: &walkdir::DirEntry| {
            let has_extension = |name: &&str| entry.path().extension() == Some(name.as_ref());
            entry.file_type().is_file() && SOURCE_EXTENSIONS.iter().any(has_extension)
        };
        let entries = walkdir::WalkDir::new(build_directory).into_iter().flatten().filter(is_source);
        let copy_file = |entry: walkdir::DirEntry| {
            let content = zstd::bulk::compress(&fs_err::read(entry.path())?, COMPRESSION_LEVEL)?;
            Ok((entry.into_path(), content))
        };
        entries.map(copy_file).collect::<Result<_>>().map(Self)
    }

    pub fn restore(&self, replaced_files: &mut ReplacedFiles) -> Result<()> {
        let restore_file = |(path, content): &(PathBuf, Vec<u8>)| {
            replaced_files.replace_file(path, |_| Ok(zstd::decode_all(&content[..])?))
        };
        self.0.iter().try_for_each(restore_file)
    }
}
