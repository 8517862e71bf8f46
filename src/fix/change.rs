//! Whole-file changes: composes them from the edits of several fixes, and applies them to a directory.

use super::edit::{FileEdit, Replacement, hash_content};
use crate::system::{files, interrupt};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

/// The content of a file before and after a change. `None` means that the file does not exist.
#[derive(Debug, Clone, PartialEq)]
pub struct FileChange {
    /// Relative to the project root.
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

#[derive(Debug, thiserror::Error)]
pub enum EditConflict {
    #[error("two edits change the same lines of {}", .0.display())]
    Overlap(PathBuf),
    #[error("{} differs from the file that the edit was written for", .0.display())]
    Stale(PathBuf),
    #[error("{} is outside the project", .0.display())]
    OutsideRoot(PathBuf),
}

/// Returns the content of `path`, or `None` if it does not exist.
pub(super) fn read_optional(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs_err::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => Ok(Some(result?)),
    }
}

/// Resolves the symbolic links in `path`, which is relative to `root` and need not exist. A patch cannot edit a file
/// through a link.
pub(super) fn resolve_in_root(root: &Path, path: &Path) -> Result<PathBuf> {
    let root = fs_err::canonicalize(root)?;
    let resolve_ancestor = |ancestor: &Path| {
        let resolved = root.join(ancestor).canonicalize().ok()?.join(path.strip_prefix(ancestor).ok()?);
        Some(resolved.components().collect::<PathBuf>())
    };
    let resolved = path.ancestors().find_map(resolve_ancestor).unwrap_or_default();
    let is_plain = |component: Component| matches!(component, Component::Normal(name) if name != ".git");
    let relative_path = resolved.strip_prefix(&root).ok().filter(|path| path.components().all(is_plain));
    Ok(relative_path.ok_or_else(|| EditConflict::OutsideRoot(path.to_owned()))?.to_owned())
}

/// Applies `edits` in memory to the files below `root`, and returns the changes sorted by path. A replacement that
/// several edits share is made once. Fails with an [`EditConflict`] if the edits cannot be combined.
pub fn compose_edits<'e>(root: &Path, edits: impl IntoIterator<Item = &'e FileEdit>) -> Result<Vec<FileChange>> {
    let mut edits_by_path: BTreeMap<PathBuf, Vec<&FileEdit>> = BTreeMap::new();
    for edit in edits {
        edits_by_path.entry(resolve_in_root(root, &edit.path)?).or_default().push(edit);
    }
    let mut changes = Vec::new();
    for (path, edits) in edits_by_path {
        let before = read_optional(&root.join(&path))?;
        let content_hash = before.as_deref().map(hash_content);
        ensure!(edits.iter().all(|edit| edit.content_hash == content_hash), EditConflict::Stale(path));
        let mut replacements: Vec<&Replacement> = Vec::new();
        for edit in edits {
            let earlier_count = replacements.len();
            for replacement in &edit.replacements {
                if !replacements[..earlier_count].contains(&replacement) {
                    replacements.push(replacement);
                }
            }
        }
        ensure!(before.is_some() || replacements.len() == 1, EditConflict::Overlap(path));
        let after = replace_ranges(before.as_deref().unwrap_or_default(), replacements);
        let after = Some(after.ok_or_else(|| EditConflict::Overlap(path.clone()))?);
        changes.extend((after != before).then_some(FileChange { path, before, after }));
    }
    Ok(changes)
}

/// Returns `None` if two of `replacements` overlap.
fn replace_ranges(content: &[u8], mut replacements: Vec<&Replacement>) -> Option<Vec<u8>> {
    replacements.sort_by_key(|replacement| (replacement.range.start, replacement.range.end));
    let (mut result, mut offset) = (Vec::new(), 0);
    for Replacement { range, text } in replacements {
        result.extend(content.get(offset..range.start)?);
        result.extend(text);
        offset = range.end;
    }
    result.extend(content.get(offset..)?);
    Some(result)
}

/// Makes all of `changes` below `root`, or none. Fails if a file's content is not its change's `before`.
///
/// Every new content is written to a temporary file before the first rename, so a full disk changes nothing.
pub fn apply_changes(root: &Path, changes: &[FileChange]) -> Result<()> {
    let _deferred_interrupt = interrupt::defer_interrupts();
    let mut staged = Vec::new();
    for change in changes {
        let path = root.join(&change.path);
        let stage = |content: &Option<Vec<u8>>| content.as_ref().map(|bytes| stage_file(&path, bytes)).transpose();
        staged.push((stage(&change.after)?, stage(&change.before)?, path));
    }
    for change in changes {
        let is_unchanged = read_optional(&root.join(&change.path))? == change.before;
        ensure!(is_unchanged, "{} has changed since it was read", change.path.display());
    }
    let replace_file = |path: &Path, file: Option<tempfile::TempPath>| match file {
        Some(file) => file.persist(path).with_context(|| format!("cannot replace {}", path.display())),
        None => files::remove_path(path),
    };
    let mut backups: Vec<(PathBuf, _)> = Vec::new();
    for (after, before, path) in staged {
        if let Err(error) = replace_file(&path, after) {
            backups.into_iter().try_for_each(|(path, before)| replace_file(&path, before))?;
            return Err(error);
        }
        backups.push((path, before));
    }
    Ok(())
}

/// Writes `content` to a temporary file beside `path`, with the permissions of `path`.
fn stage_file(path: &Path, content: &[u8]) -> Result<tempfile::TempPath> {
    files::create_parent_directory(path)?;
    let write_file = || {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".ck-build-analysis-").permissions(PermissionsExt::from_mode(0o666));
        let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
        file.write_all(content)?;
        if let Ok(metadata) = path.metadata() {
            file.as_file().set_permissions(metadata.permissions())?;
        }
        file.as_file().sync_all()?;
        std::io::Result::Ok(file.into_temp_path())
    };
    write_file().with_context(|| format!("cannot write {}", path.display()))
}
