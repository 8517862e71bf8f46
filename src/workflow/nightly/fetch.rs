//! Resolves and fetches the ref of a nightly run.

use crate::system::git::{self, run_git};
use anyhow::{Context, Result};
use std::path::Path;

pub(super) struct Revision {
    pub commit: String,
    /// `REMOTE/NAME`, a full local ref name, or `commit` if the reference is not a ref.
    pub ref_name: String,
}

impl Revision {
    pub fn is_detached(&self) -> bool {
        self.ref_name == self.commit
    }
}

/// Fetches `reference` if it is `REMOTE/NAME` or a branch with an upstream, and otherwise resolves it locally.
pub(super) fn fetch_revision(root: &Path, reference: Option<&str>) -> Result<Revision> {
    git::resolve_commit(root, "HEAD")?;
    let remotes = run_git(root, ["remote"])?;
    let has_origin = remotes.lines().any(|remote| remote == "origin");
    let reference = reference.unwrap_or(if has_origin { "origin/HEAD" } else { "HEAD" });
    let read_upstream = |key: &str| run_git(root, ["config", &format!("branch.{reference}.{key}")]).ok();
    let source = (remotes.lines())
        .find_map(|remote| Some((remote.to_owned(), reference.strip_prefix(remote)?.strip_prefix('/')?.to_owned())))
        .or_else(|| read_upstream("remote").zip(read_upstream("merge")))
        .or_else(|| {
            (has_origin && git::resolve_commit(root, reference).is_err()).then(|| ("origin".into(), reference.into()))
        });
    let Some((remote, name)) = source else {
        let commit = git::resolve_commit(root, reference)?;
        let full_name = run_git(root, ["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", reference]);
        let ref_name = full_name.ok().filter(|name| name.starts_with("refs/")).unwrap_or_else(|| commit.clone());
        return Ok(Revision { commit, ref_name });
    };
    let ref_name = format!("{remote}/{}", name.trim_start_matches("refs/heads/"));
    // A private ref leaves the user's branches and `FETCH_HEAD` unchanged. Each remote ref has a separate one,
    // so that concurrent runs in one repository cannot read each other's commit.
    let local_ref = format!("refs/ck-build-analysis/nightly-{:016x}", xxhash_rust::xxh3::xxh3_64(ref_name.as_bytes()));
    let options = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="];
    run_git(root, options.into_iter().chain(["--", &remote, &format!("+{name}:{local_ref}")]))
        .with_context(|| format!("cannot fetch {reference}; check --ref or `ref` in [nightly], and that git can fetch without a password prompt"))?;
    let commit = git::resolve_commit(root, &local_ref)?;
    Ok(Revision { ref_name: if name == commit { name } else { ref_name }, commit })
}

/// Returns `commit` and its ancestors, nearest first.
pub(super) fn list_ancestors(root: &Path, commit: &str) -> Vec<String> {
    run_git(root, ["rev-list", "--date-order", commit]).unwrap_or_default().lines().map(str::to_owned).collect()
}
