//! Converts file changes to and from a unified diff.

use super::change::{FileChange, read_optional, resolve_in_root};
use anyhow::{Context, Result, bail, ensure};
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Returns `changes` as a patch for `git apply` and `patch -p1`, with paths relative to the project root.
///
/// The patch has no `diff --git` lines. With them, `git apply` in a subdirectory of a repository takes the paths as
/// relative to the repository's root, and silently skips them.
pub fn format_patch(changes: &[FileChange]) -> Vec<u8> {
    let mut patch = Vec::new();
    for FileChange { path, before, after } in changes {
        for (marker, prefix, content) in [("---", "a", before), ("+++", "b", after)] {
            let name = content.as_ref().map_or("/dev/null".into(), |_| quote_path(&Path::new(prefix).join(path)));
            patch.extend(format!("{marker} {name}\n").bytes());
        }
        let [before, after] = [before, after].map(|content| content.as_deref().unwrap_or_default());
        let (mut text, formatter) = (Vec::new(), diffy::PatchFormatter::new().suppress_blank_empty(false));
        let file_patch = diffy::create_patch_bytes(before, after);
        formatter.write_patch_into(&file_patch, &mut text).expect("writing to a Vec does not fail");
        patch.extend(text.split_inclusive(|&byte| byte == b'\n').skip(2).flatten());
    }
    patch
}

/// Quotes `path` as git does, if it has a space or a byte that is not printable ASCII.
fn quote_path(path: &Path) -> String {
    let escape_byte = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let escaped: String = path.as_os_str().as_bytes().iter().map(escape_byte).collect();
    if escaped.contains([' ', '\\']) { format!("\"{escaped}\"") } else { escaped }
}

/// Applies `patch`, the output of `git diff` or `diff -u`, in memory to the files below `root`. `repository_prefix`
/// is the path of `root` in its repository, with which `git diff` starts each path.
pub fn parse_patch(patch: &[u8], root: &Path, repository_prefix: &Path) -> Result<Vec<FileChange>> {
    // An editor can drop the last line feed. A file without one has a marker line instead.
    let patch = &[patch, if patch.ends_with(b"\n") { b"" } else { b"\n" }].concat();
    let is_git_diff = patch.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"diff --git "));
    let options = if is_git_diff { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let mut changes: BTreeMap<PathBuf, FileChange> = BTreeMap::new();
    for file_patch in PatchSet::parse_bytes(patch, options) {
        let file_patch = file_patch.context("expected a unified diff, such as the output of `git diff`")?;
        let resolve = |name: &[u8]| resolve_patch_path(Path::new(OsStr::from_bytes(name)), root, repository_prefix);
        let (source, destination) = match file_patch.operation() {
            FileOperation::Create(name) => (None, Some(resolve(name)?)),
            FileOperation::Delete(name) => (Some(resolve(name)?), None),
            // `diff -u` names a backup or a copy on one side.
            FileOperation::Modify { original, modified } => {
                let path = resolve(modified).ok().filter(|path| root.join(path).exists() || changes.contains_key(path));
                let path = path.map_or_else(|| resolve(original), Ok)?;
                (Some(path.clone()), Some(path))
            }
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                (Some(resolve(from)?), Some(resolve(to)?))
            }
        };
        for path in source.iter().chain(&destination) {
            let before = read_optional(&root.join(path))?;
            changes.entry(path.clone()).or_insert(FileChange { path: path.clone(), after: before.clone(), before });
        }
        let name = source.as_ref().or(destination.as_ref()).expect("a patch names a file").display();
        let Some(hunks) = file_patch.patch().as_text() else { bail!("the patch of {name} is binary") };
        let content = match &source {
            Some(path) => changes[path].after.clone().with_context(|| format!("{name} does not exist"))?,
            None => Vec::new(),
        };
        let content = diffy::apply_bytes(&content, hunks).with_context(|| {
            format!("the patch does not apply to {name}; check that both have the same line endings, and if the checkout already has the edit, revert it there")
        })?;
        if let Some(change) = source.as_ref().and_then(|path| changes.get_mut(path)) {
            change.after.take_if(|_| !file_patch.operation().is_copy());
        }
        if let Some(change) = destination.as_ref().and_then(|path| changes.get_mut(path)) {
            ensure!(change.after.is_none(), "the patch creates {}, which already exists", change.path.display());
            change.after = Some(content);
        }
    }
    let changes: Vec<_> = changes.into_values().filter(|change| change.before != change.after).collect();
    ensure!(!changes.is_empty(), "the patch changes no file");
    Ok(changes)
}

/// Returns the path relative to `root` that `name`, from a patch's header, refers to.
fn resolve_patch_path(name: &Path, root: &Path, repository_prefix: &Path) -> Result<PathBuf> {
    let without_side: PathBuf = name.components().skip(1).collect();
    let has_side = ["a", "b"].iter().any(|side| name.starts_with(side));
    let spellings = if has_side { [&without_side, name] } else { [name, &without_side] };
    let paths = spellings.map(|path| path.strip_prefix(repository_prefix).unwrap_or(path));
    resolve_in_root(root, paths.into_iter().find(|path| root.join(path).is_file()).unwrap_or(paths[0]))
}
