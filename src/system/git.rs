//! Runs git.

use anyhow::{Context, Result, ensure};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Runs git in `directory` and returns its stdout without the final newline.
pub fn run_git(directory: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
    let mut command = create_command(directory);
    command.args(arguments);
    run_command(command)
}

pub fn create_command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(directory).stdin(Stdio::null());
    // Inside a git hook these variables name the hook's repository.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    command
}

/// Runs a command from `create_command` and returns its stdout without the final newline.
pub fn run_command(mut command: Command) -> Result<String> {
    let output = command.output().context("cannot run git; install it")?;
    let arguments: Vec<_> = command.get_args().skip(2).map(OsStr::to_string_lossy).collect();
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`git {}` failed: {}", arguments.join(" "), stderr.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}

/// Returns the top-level directory of the checkout that contains `directory`.
pub fn find_repository_root(directory: &Path) -> Result<PathBuf> {
    Ok(run_git(directory, ["rev-parse", "--show-toplevel"])?.into())
}

/// Returns the top-level directory of the repository that tracks `project_root` as a subdirectory. A repository that
/// only surrounds the project, such as a home directory under git, does not count.
pub fn find_monorepo_root(project_root: &Path) -> Option<PathBuf> {
    let is_tracked = !project_root.join(".git").exists()
        && run_git(project_root, ["ls-files", "--error-unmatch", "CMakeLists.txt"]).is_ok();
    is_tracked.then(|| find_repository_root(project_root).ok()).flatten()
}

/// Returns the `.git` directory that holds the objects of the checkout around `directory`. Worktrees share it.
pub fn find_common_directory(directory: &Path) -> Result<PathBuf> {
    Ok(fs_err::canonicalize(directory.join(run_git(directory, ["rev-parse", "--git-common-dir"])?))?)
}

/// Returns the full hash of the commit that `reference` names in the repository around `directory`.
pub fn resolve_commit(directory: &Path, reference: &str) -> Result<String> {
    run_git(directory, ["rev-parse", "--git-dir"])
        .with_context(|| format!("{} is not in a git checkout", directory.display()))?;
    run_git(directory, ["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{reference}^{{commit}}")])
        .map_err(|_| anyhow::anyhow!("`{reference}` is not a commit in this repository; check the name, or fetch it"))
}

/// Returns the number of commits that changed each file, by path relative to `directory`. `limits` are options of
/// `git log` that select the commits. The result is empty if `directory` is not in a git checkout.
pub fn count_commits_by_file(directory: &Path, limits: &[&str]) -> foldhash::HashMap<String, usize> {
    let mut command = create_command(directory);
    command.arg("log").args(limits).args(["--format=", "--name-only", "-z", "--no-show-signature"]);
    command.args(["--no-renames", "--no-merges", "--relative", "--", "."]).env("GIT_NO_LAZY_FETCH", "1");
    let mut commit_counts = foldhash::HashMap::default();
    for path in run_command(command).unwrap_or_default().split_terminator('\0') {
        *commit_counts.entry(path.to_owned()).or_default() += 1;
    }
    commit_counts
}
