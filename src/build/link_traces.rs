//! Installs the scripts that trace linkers, and reads what they leave in a work directory.

use super::resource_usage;
use crate::build_system::ninja::quote_shell_argument;
use crate::system::files::read_modification_time;
use crate::toolchain::compiler::parse_linker_architecture;
use anyhow::Result;
use ck_build_profile::importer::analyze_link_trace;
use ck_build_profile::profile::{Link, SkippedTrace};
use fs_err as fs;
use std::ops::RangeInclusive;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The versions N for which `-fuse-ld=lld-N` is traced. lld writes traces from version 11 on.
const LLD_VERSIONS: RangeInclusive<u32> = 11..=40;

/// Returns the names of a host linker for which there is a wrapper.
pub(super) fn list_wrapper_names() -> impl Iterator<Item = String> {
    ["ld.lld".to_owned()].into_iter().chain(LLD_VERSIONS.map(|version| format!("ld.lld-{version}")))
}

/// Writes the lld wrappers into the new `directory`, whose absolute path on the runner is `runner_directory`. Returns
/// the definitions of the shell functions in `link_traces.sh`.
pub(super) fn install_wrappers(directory: &Path, runner_directory: &str, granularity_us: u32) -> Result<String> {
    fs::create_dir_all(directory.join("device"))?;
    let script_path = directory.join("device/lld");
    fs::write(&script_path, format!("#!/bin/sh\ngranularity_us={granularity_us}\n{}", include_str!("lld_wrapper.sh")))?;
    fs::set_permissions(&script_path, std::fs::Permissions::from_mode(0o755))?;
    for name in list_wrapper_names() {
        // `copy` keeps the permissions, and works on file systems without links.
        fs::copy(&script_path, directory.join(name))?;
    }
    Ok(format!("linker_wrappers={}\n{}", quote_shell_argument(runner_directory), include_str!("link_traces.sh")))
}

/// Returns the architecture and the path of each linker trace in `work_directory`, in order of completion.
pub(super) fn list_traces(work_directory: &Path) -> Vec<(String, PathBuf)> {
    let paths = fs::read_dir(work_directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_trace = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("link-") && name.ends_with(".json")
    };
    let mut paths: Vec<PathBuf> = paths.filter(is_trace).collect();
    paths.sort_by_cached_key(|path| read_modification_time(path));
    let add_architecture = |path: PathBuf| {
        let arguments = fs::read(path.with_extension("arguments")).unwrap_or_default();
        (parse_linker_architecture(&String::from_utf8_lossy(&arguments).lines().collect::<Vec<_>>()), path)
    };
    paths.into_iter().map(add_architecture).collect()
}

/// Returns the link of `output` that ran in `work_directory`. A malformed trace adds to `skipped`.
pub(super) fn read_link(work_directory: &Path, output: &str, wall_us: u64, skipped: &mut Vec<SkippedTrace>) -> Link {
    let usage = resource_usage::read_usage(&work_directory.join("usage"));
    let mut link = Link { output: output.to_owned(), wall_us, usage, jobs: Vec::new() };
    for (arch, path) in list_traces(work_directory) {
        match analyze_link_trace(&path, &arch) {
            Ok(jobs) => link.jobs.extend(jobs),
            Err(error) => skipped.push(SkippedTrace { path: format!("{output} (link)"), reason: error.to_string() }),
        }
    }
    link
}
