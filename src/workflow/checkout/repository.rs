//! Writes a commit's files into a directory, and registers nothing in the user's repository.
//!
//! `git worktree add` would write to the user's `.git`, and to its config for a sparse checkout. Instead, `read-tree`
//! runs on the user's repository with a separate index and work tree, so the user's sparse patterns, filters and
//! partial-clone remote apply. The directory is also a small repository that borrows the user's objects, because
//! builds run `git describe`.

use crate::system::files::remove_path;
use crate::system::git::{self, run_git};
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// These settings of the user's would start a daemon, run a hook or write a second file beside the user's index.
const READ_TREE_SETTINGS: [&str; 4] =
    ["core.fsmonitor=false", "core.hooksPath=/dev/null", "core.splitIndex=false", "index.sparse=false"];

/// Makes `destination` a checkout of `commit` from the repository at `source`.
pub(super) fn check_out_commit(source: &Path, destination: &Path, commit: &str) -> Result<()> {
    // A run that was killed can leave a corrupt index or repository.
    let previous_submodules = list_submodules(destination).or_else(|_| {
        remove_path(destination)?;
        fs_err::create_dir_all(destination)?;
        initialize_repository(destination, commit).map(|()| BTreeMap::new())
    })?;
    link_repository(source, destination, commit)?;
    read_tree(source, destination, commit)?;

    let submodules = list_submodules(destination)?;
    for path in previous_submodules.keys().filter(|path| !submodules.contains_key(*path)) {
        if !run_git(destination, ["--literal-pathspecs", "ls-files", "--", path])?.is_empty() {
            // An ordinary directory has replaced the submodule, and still holds the submodule's files.
            remove_path(destination)?;
            return check_out_commit(source, destination, commit);
        }
        remove_path(&destination.join(path))?;
    }
    submodules.iter().try_for_each(|(path, commit)| check_out_submodule(source, destination, path, commit))
}

/// Makes `destination` a repository whose `HEAD` and index are the `HEAD` of `source`. Writes no other file.
pub(super) fn link_head(source: &Path, destination: &Path) -> Result<()> {
    let commit = git::resolve_commit(source, "HEAD")?;
    if list_submodules(destination).is_err() {
        remove_path(&destination.join(".git"))?;
        initialize_repository(destination, &commit)?;
    }
    link_repository(source, destination, &commit)?;
    remove_path(&destination.join(".git/index.lock"))?;
    let settings = READ_TREE_SETTINGS.into_iter().flat_map(|setting| ["-c", setting]);
    run_git(destination, settings.chain(["read-tree", &commit]))?;
    hide_later_edits(source, destination)
}

/// Makes git in `destination` ignore edits to the files that are unmodified in `source`. Otherwise any fix would change
/// a version string from `git describe --dirty`, and be rejected as different.
fn hide_later_edits(source: &Path, destination: &Path) -> Result<()> {
    use std::io::{Seek, Write};
    // This compares contents, and does not write the user's index. Each entry is two status letters, a space and a path.
    let arguments = "--no-optional-locks -c core.fsmonitor=false status --porcelain -z -uno --no-renames".split(' ');
    let entries = run_git(source, arguments).unwrap_or_default();
    let modified: foldhash::HashSet<&str> = entries.split_terminator('\0').filter_map(|entry| entry.get(3..)).collect();
    let tracked = run_git(destination, ["ls-files", "-z"])?;
    // `run_git` replaces the bytes of a name that is not UTF-8.
    let is_unmodified = |path: &&str| !modified.contains(path) && !path.contains(char::REPLACEMENT_CHARACTER);
    let paths: String = tracked.split_terminator('\0').filter(is_unmodified).flat_map(|path| [path, "\0"]).collect();
    let mut input = tempfile::tempfile()?;
    input.write_all(paths.as_bytes())?;
    input.rewind()?;
    let mut command = git::create_command(destination);
    command.args(["update-index", "-z", "--assume-unchanged", "--stdin"]).stdin(input);
    git::run_command(command).map(drop)
}

fn initialize_repository(directory: &Path, commit: &str) -> Result<()> {
    let object_format = (commit.len() > 40).then_some("--object-format=sha256");
    run_git(directory, ["init", "--quiet", "--template="].into_iter().chain(object_format)).map(drop)
}

fn link_repository(source: &Path, destination: &Path, commit: &str) -> Result<()> {
    let common_directory = git::find_common_directory(source)?;
    let git_directory = destination.join(".git");
    fs_err::create_dir_all(git_directory.join("objects/info"))?;
    let references =
        run_git(source, ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", "refs/remotes"])?;
    for (name, text) in [
        ("objects/info/alternates", format!("{}\n", common_directory.join("objects").display())),
        ("packed-refs", references.lines().flat_map(|line| [line, "\n"]).collect()),
        ("shallow", std::fs::read_to_string(common_directory.join("shallow")).unwrap_or_default()),
        ("HEAD", format!("{commit}\n")),
    ] {
        let path = git_directory.join(name);
        if text.is_empty() { remove_path(&path) } else { write_if_changed(&path, &text) }?;
    }
    Ok(())
}

fn read_tree(source: &Path, destination: &Path, commit: &str) -> Result<()> {
    // The caller holds the checkout's lock, so an index lock is stale.
    remove_path(&destination.join(".git/index.lock"))?;
    let mut command = git::create_command(destination);
    command
        .env("GIT_DIR", run_git(source, ["rev-parse", "--absolute-git-dir"])?)
        .env("GIT_WORK_TREE", destination)
        .env("GIT_INDEX_FILE", destination.join(".git/index"))
        .args(READ_TREE_SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .args(["read-tree", "-u", "--reset", "--no-recurse-submodules", commit]);
    git::run_command(command).map(drop)
}

/// Returns the commit of each submodule in the index of `directory`, by path. Paths outside the sparse patterns are
/// omitted. Fails if `directory` is not the top level of a readable repository.
fn list_submodules(directory: &Path) -> Result<BTreeMap<String, String>> {
    let entries = run_git(directory, ["--git-dir=.git", "--work-tree=.", "ls-files", "--stage", "-t", "-z"])?;
    let parse_entry = |entry: &str| {
        let (commit_and_stage, path) = entry.strip_prefix("H 160000 ")?.split_once('\t')?;
        Some((path.to_owned(), commit_and_stage.split(' ').next()?.to_owned()))
    };
    Ok(entries.split('\0').filter_map(parse_entry).collect())
}

fn check_out_submodule(source: &Path, destination: &Path, path: &str, commit: &str) -> Result<()> {
    let user_copy: PathBuf = source.join(path);
    if user_copy.join(".git").exists() {
        if git::resolve_commit(&user_copy, commit).is_err() {
            // Not every server gives a commit by its hash.
            let fetch = |arguments: &[&str]| {
                run_git(&user_copy, ["fetch", "--quiet", "--no-recurse-submodules"].iter().chain(arguments))
            };
            fetch(&["origin", commit]).or_else(|_| fetch(&[]))?;
        }
        return check_out_commit(&user_copy, &destination.join(path), commit);
    }
    let user_entry = run_git(source, ["--literal-pathspecs", "ls-files", "--stage", "--", path])?;
    if user_entry.starts_with("160000 ") {
        // The user has this submodule and chose not to initialize it.
        return Ok(());
    }
    // Only the other commit has this submodule. A relative URL starts from the superproject's remote, or its directory.
    let remote_url = run_git(source, ["config", "remote.origin.url"]).unwrap_or_else(|_| source.display().to_string());
    run_git(destination, ["config", "remote.origin.url", &remote_url])?;
    run_git(destination, ["submodule", "--quiet", "update", "--init", "--recursive", "--force", "--", path]).map(drop)
}

/// Keeps the modification time of an unchanged file, so that CMake need not run again.
pub(super) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if std::fs::read(path).is_ok_and(|content| content == text.as_bytes()) {
        return Ok(());
    }
    Ok(fs_err::write(path, text)?)
}
