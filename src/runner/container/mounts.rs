//! The directories that a new container mounts.

use crate::config::Project;
use crate::runner::Mount;
use crate::system::git::{self, find_monorepo_root};
use anyhow::Result;
use std::path::{Path, PathBuf};

pub const WORKSPACE: &str = "/workspace";
/// The repository, if the project is a subdirectory of it.
const REPOSITORY: &str = "/repository";
const CACHE: &str = "/ck-build-analysis-cache";
/// A mount on one of these directories would hide the image's own files.
const SYSTEM_DIRECTORIES: [&str; 16] = [
    "/", "/bin", "/dev", "/etc", "/home", "/lib", "/lib64", "/opt", "/proc", "/root", "/run", "/sbin", "/sys", "/tmp",
    "/usr", "/var",
];

pub(super) fn list_mounts(project: &Project) -> Result<Vec<Mount>> {
    let monorepo_root = find_monorepo_root(&project.root);
    let repository_root = monorepo_root.as_deref().unwrap_or(&project.root);
    let mut mounts = vec![create_mount(&project.root, WORKSPACE)];
    mounts.extend(monorepo_root.as_deref().map(|root| create_mount(root, REPOSITORY)));
    mounts.push(create_mount(&project.create_cache_subdirectory("")?, CACHE));
    if repository_root.join(".git").exists()
        && let Ok(git_directory) = git::find_common_directory(repository_root)
    {
        mounts.extend(list_git_mounts(repository_root, &git_directory));
    }
    Ok(remove_conflicts(mounts))
}

fn create_mount(source: &Path, target: impl Into<PathBuf>) -> Mount {
    Mount { source: source.to_owned(), target: target.into() }
}

/// Worktrees, submodules and scratch checkouts refer to their `git_directory`, and it to them, by absolute and by
/// relative paths. Both directories are therefore also mounted where each kind of path leads.
fn list_git_mounts(repository_root: &Path, git_directory: &Path) -> Vec<Mount> {
    let mut mounts = vec![create_mount(repository_root, repository_root)];
    if !git_directory.starts_with(repository_root) {
        let common_ancestor =
            repository_root.ancestors().find(|ancestor| git_directory.starts_with(ancestor)).unwrap_or(repository_root);
        let mount_relative =
            |path: &Path| create_mount(path, Path::new("/").join(path.strip_prefix(common_ancestor).unwrap_or(path)));
        mounts.push(create_mount(git_directory, git_directory));
        mounts.extend([git_directory, repository_root].map(mount_relative));
    }
    mounts
}

/// Drops a mount that would hide a system directory, or whose target is inside an earlier mount: the engine would
/// create that target as an empty directory in the user's checkout.
fn remove_conflicts(mounts: Vec<Mount>) -> Vec<Mount> {
    let mut accepted: Vec<Mount> = Vec::new();
    for mount in mounts {
        let is_nested = accepted.iter().any(|earlier| mount.target.starts_with(&earlier.target));
        if !is_nested && !SYSTEM_DIRECTORIES.iter().any(|directory| mount.target == Path::new(directory)) {
            accepted.push(mount);
        }
    }
    accepted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_targets(root: &str, git_directory: &str) -> Vec<String> {
        let mut mounts = vec![create_mount(root.as_ref(), WORKSPACE)];
        mounts.extend(list_git_mounts(root.as_ref(), git_directory.as_ref()));
        remove_conflicts(mounts).iter().map(|mount| mount.target.display().to_string()).collect()
    }

    #[test]
    fn a_worktree_also_mounts_its_repository() {
        assert_eq!(
            list_targets("/src/fix", "/src/main/.git"),
            ["/workspace", "/src/fix", "/src/main/.git", "/main/.git", "/fix"]
        );
    }

    #[test]
    fn no_mount_shadows_an_image_directory_or_the_workspace() {
        assert_eq!(list_targets("/workspace", "/workspace/.git"), ["/workspace"]);
        assert!(!list_targets("/src/app/lib", "/src/app/.git/modules/lib").contains(&"/lib".to_owned()));
    }
}
