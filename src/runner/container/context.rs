//! The build context: the archive of files that an image is built from.

use super::dockerignore::IgnoreRules;
use anyhow::{Context, Result};
use std::fs::File;
use std::io::Seek;
use std::path::Path;

/// The Dockerfile's name in every archive, so that `.dockerignore` cannot leave it out.
pub(super) const DOCKERFILE: &str = ".ck-build-analysis.Dockerfile";

/// Returns a tar file with `dockerfile` and the files of `directory` that `.dockerignore` allows.
pub(super) fn create_archive(dockerfile: &str, directory: Option<&Path>) -> Result<File> {
    let mut archive = tar::Builder::new(tempfile::tempfile()?);
    archive.follow_symlinks(false);
    let mut header = tar::Header::new_gnu();
    header.set_size(dockerfile.len() as u64);
    header.set_mode(0o644);
    archive.append_data(&mut header, DOCKERFILE, dockerfile.as_bytes())?;
    if let Some(directory) = directory {
        let rules_path = directory.join(".dockerignore");
        let rules = IgnoreRules::parse(&if rules_path.exists() {
            crate::system::text::read_text(&rules_path)?
        } else {
            String::new()
        })?;
        let has_exceptions = rules.has_exceptions();
        let is_ignored =
            |entry: &walkdir::DirEntry| entry.path().strip_prefix(directory).is_ok_and(|path| rules.is_ignored(path));
        let should_visit = |entry: &walkdir::DirEntry| {
            entry.file_name() != crate::config::WORK_DIRECTORY_NAME && (has_exceptions || !is_ignored(entry))
        };
        for entry in
            walkdir::WalkDir::new(directory).min_depth(1).sort_by_file_name().into_iter().filter_entry(should_visit)
        {
            let entry = entry?;
            let file_type = entry.file_type();
            if !is_ignored(&entry) && (file_type.is_file() || file_type.is_dir() || file_type.is_symlink()) {
                let result = archive.append_path_with_name(entry.path(), entry.path().strip_prefix(directory)?);
                result.with_context(|| format!("cannot send {} to the engine", entry.path().display()))?;
            }
        }
    }
    let mut file = archive.into_inner()?;
    file.rewind()?;
    Ok(file)
}
