//! Loads the repeated runs of one side of a comparison.

use crate::config::Project;
use crate::document::format_list;
use crate::input::{self, InputOptions};
use anyhow::Result;
use ck_build_profile::profile::{EXTENSION, Profile};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Returns one profile for each of `paths`, or several for a directory of profiles.
pub fn load_repeats(project: &Project, paths: &[PathBuf], flags: &InputOptions) -> Result<Vec<Profile>> {
    let run_paths: Vec<PathBuf> = paths.iter().flat_map(|path| list_repeat_paths(path)).collect();
    let runs: Vec<Profile> =
        run_paths.into_par_iter().map(|path| input::load_profile(project, &[path], flags)).collect::<Result<_>>()?;
    let commits: BTreeSet<_> = runs.iter().filter_map(|run| run.provenance.commit.as_ref()).collect();
    if commits.len() > 1 {
        let commits = format_list(commits.iter().map(|commit| format!("{commit:.10}")), 3);
        log_warning!("profiles of different commits ({commits}) are treated as repeated runs of one build");
    }
    Ok(runs)
}

/// Returns the profiles in `path` if it is a directory with profiles and no traces. Otherwise returns `path`.
fn list_repeat_paths(path: &Path) -> Vec<PathBuf> {
    let entries = path.read_dir().into_iter().flatten().flatten();
    let visible_entries = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let (mut profile_paths, other_paths): (Vec<_>, Vec<_>) = visible_entries
        .map(|entry| entry.path())
        .partition(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    // An experiment numbers its repeats, so numeric file stems sort by value.
    profile_paths
        .sort_by_key(|path| (path.file_stem().and_then(|stem| stem.to_str()?.parse::<u32>().ok()), path.clone()));
    let may_hold_traces = |path: &PathBuf| {
        path.is_dir() || ck_build_profile::trace::strip_trace_extension(&path.to_string_lossy()).is_some()
    };
    if profile_paths.is_empty() || other_paths.iter().any(may_hold_traces) {
        vec![path.to_owned()]
    } else {
        profile_paths
    }
}
