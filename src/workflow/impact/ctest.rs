//! Selects the CTest tests that an edit affects.

use super::propagation::AffectedOutputs;
use crate::build_system::cmake::ctest::{TEST_FILE, list_tests};
use crate::config::{BuildFlags, BuildSettings};
use crate::includes::rebuild::RebuildAnalysis;
use crate::runner::Command;
use crate::runner::container::BuildEnvironment;
use anyhow::{Context, Result};
use ck_build_profile::symbol::normalize_path;
use std::collections::BTreeSet;

/// Returns the sorted names of the tests whose command names an affected file.
pub(super) fn list_affected_tests(analysis: &RebuildAnalysis, affected: &AffectedOutputs) -> Result<Vec<String>> {
    if !analysis.project.root.join("CMakeLists.txt").exists() && analysis.build_directory.is_none() {
        return Ok(Vec::new());
    }
    let provenance = &analysis.profile.provenance;
    let directory =
        analysis.build_directory.as_ref().context("the profile has no Ninja build directory on this machine")?;
    if affected.paths.is_empty() || !directory.join(TEST_FILE).exists() {
        return Ok(Vec::new());
    }
    let settings = BuildSettings::resolve_for_profile(analysis.project.clone(), &BuildFlags::default(), provenance)?;
    let environment = BuildEnvironment::open(&settings)?;
    let runner = environment.as_runner();
    // CTest writes a log into its working directory, and the build directory may be the user's.
    let query_directory = analysis.project.create_work_subdirectory("test-query")?;
    let test_file = format!("subdirs([==[{}]==])\n", runner.to_runner_path(directory)?);
    fs_err::write(query_directory.join(TEST_FILE), test_file)?;
    let config = provenance.build_options.as_ref().and_then(|options| options.config.as_deref());
    let command = Command::new(["ctest"])
        .with_arguments(config.into_iter().flat_map(|config| ["-C", config]))
        .with_working_directory(&runner.to_runner_path(&query_directory)?);
    let names_affected_file = |argument: &String| {
        let mut paths = [&**argument].into_iter().chain(argument.split_once('=').map(|(_, value)| value));
        paths.any(|path| affected.paths.contains(&*normalize_path(path)))
    };
    let mut tests = list_tests(runner, command)?;
    tests.retain(|test| match &test.command[..] {
        // CTest omits the command of an executable that is not built, and a test usually has the name of its target.
        [] => affected.targets.contains(test.name.split("_NOT_BUILT").next().unwrap_or_default()),
        command => command.iter().any(names_affected_file),
    });
    Ok(Vec::from_iter(tests.into_iter().map(|test| test.name).collect::<BTreeSet<_>>()))
}
