//! The edited files: those that differ from a git ref, or those that the user names.

use crate::build_system::ninja::MANIFEST;
use crate::includes::rebuild::RebuildAnalysis;
use crate::system::error::UsageError;
use crate::system::git::{self, run_git};
use crate::system::spelling::format_suggestions;
use anyhow::{Result, bail};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const MAX_LISTED_MATCHES: usize = 5;

/// Returns the files of the working tree that differ from `reference`, including untracked files. The paths are
/// relative to `project_root`, and start with `../` for another project of the same repository.
pub fn list_changed_files(project_root: &Path, reference: &str) -> Result<Vec<String>> {
    let commit = git::resolve_commit(project_root, reference)?;
    let prefix = run_git(project_root, ["rev-parse", "--show-prefix"])?;
    let diff_arguments = ["--no-optional-locks", "diff", "--name-only", "--no-renames", "--no-relative", "-z"];
    let changed = run_git(project_root, diff_arguments.into_iter().chain([&*commit, "--"]))?;
    let untracked = run_git(project_root, ["ls-files", "--others", "--exclude-standard", "--full-name", "-z"])?;
    let to_project_relative = |path: &str| {
        path.strip_prefix(&prefix).map_or_else(|| "../".repeat(prefix.matches('/').count()) + path, str::to_owned)
    };
    // A build directory that git does not ignore holds no edits.
    let build_directories: Vec<&str> = (untracked.split('\0'))
        .filter_map(|path| {
            path.strip_suffix(MANIFEST).filter(|directory| directory.ends_with('/') && *directory != prefix)
        })
        .collect();
    let is_edit = |path: &&str| !build_directories.iter().any(|directory| path.starts_with(directory));
    let paths = changed.split_terminator('\0').chain(untracked.split_terminator('\0').filter(is_edit));
    Ok(Vec::from_iter(paths.map(to_project_relative).collect::<BTreeSet<_>>()))
}

/// Converts each argument to a path that is absolute or relative to the project root. An argument is a file, relative to
/// the current directory or to the project root, or the last components of one path in the profile.
pub fn resolve_file_arguments(analysis: &RebuildAnalysis, arguments: &[PathBuf]) -> Result<Vec<String>> {
    let root = &analysis.project.root;
    let resolve_argument = |argument: &PathBuf| {
        if let Ok(path) = argument.canonicalize().or_else(|_| root.join(argument).canonicalize()) {
            return Ok(path.strip_prefix(root).unwrap_or(&path).to_string_lossy().into_owned());
        }
        let matches: BTreeSet<&str> =
            analysis.iter_paths().filter(|path| Path::new(path).ends_with(argument)).collect();
        let name = argument.to_string_lossy();
        match matches.first() {
            Some(path) if matches.len() == 1 || matches.contains(&*name) => {
                Ok(matches.get(&*name).unwrap_or(path).to_string())
            }
            Some(_) => bail!(UsageError(format!(
                "{name} matches several files: {}; pass a longer path",
                crate::document::format_list(matches.iter().map(|path| path.to_string()), MAX_LISTED_MATCHES)
            ))),
            None => {
                let file_names = analysis.iter_paths().map(crate::includes::get_file_name);
                let hint = format_suggestions(
                    crate::includes::get_file_name(&name),
                    Vec::from_iter(BTreeSet::from_iter(file_names)),
                );
                bail!("{name} does not exist, and the profile has no file of that name{hint}")
            }
        }
    };
    Ok(Vec::from_iter(arguments.iter().map(resolve_argument).collect::<Result<BTreeSet<_>>>()?))
}

/// Whether an edit of `path` can change compile commands, or the headers that the configure step writes.
pub(super) fn is_build_file(path: &str) -> bool {
    let names = ["CMakeLists.txt", "CMakePresets.json", "meson.build", "Makefile", "configure.ac"];
    names.contains(&crate::includes::get_file_name(path))
        || [".cmake", ".in", ".mk", ".am"].iter().any(|extension| path.ends_with(extension))
}
