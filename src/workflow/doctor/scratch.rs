//! The directory in which checks write their temporary files.

use crate::config::Project;
use crate::runner::Runner;
use anyhow::Result;
use std::path::PathBuf;

/// Returns the project's cache directory, or its work directory if `runner` does not see the cache.
pub(super) fn create_scratch_directory(project: &Project, runner: &dyn Runner) -> Result<PathBuf> {
    let cache_directory = project.create_cache_subdirectory("").ok();
    match cache_directory.filter(|directory| runner.to_runner_path(directory).is_ok()) {
        Some(directory) => Ok(directory),
        None => project.create_work_subdirectory(""),
    }
}
