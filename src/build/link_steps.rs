//! Instruments the link steps of a traced manifest, and collects their measurements.

use super::link_traces;
use super::managed_directory::{STATE_DIRECTORY, hash_key};
use crate::system::files::{create_parent_directory, remove_path};
use anyhow::Result;
use ck_build_profile::profile::{Link, Profile, StepKind};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// Runs a link or a custom step. `$1` is the step's work directory, `$2` the command, and `$3` the function of
/// `link_traces.sh` that a link needs. A nested Ninja, such as that of an external project, must not inherit
/// NINJA_STATUS.
pub(super) const STEP_SCRIPT: &str =
    "unset NINJA_STATUS\nmkdir -p \"$1\"\n${3:-:} \"$1\"\nrun_metered \"$1/usage\" \"$2\"\n";

/// Returns the work directory of the link or custom step that builds `output`, relative to the build directory.
pub(super) fn get_step_directory(output: &str) -> String {
    format!("{STATE_DIRECTORY}/work/{}.step", hash_key(output))
}

/// Returns the shell function that enables the traces of the link `command`. `nvcc_paths` are the nvcc executables that
/// accept `--fdevice-time-trace`.
pub(super) fn select_trace_function<'p>(command: &str, mut nvcc_paths: impl Iterator<Item = &'p str>) -> &'static str {
    let is_device_link = command.contains(" -dlink ") && !command.contains("device-time-trace");
    match is_device_link && nvcc_paths.any(|path| command.contains(path)) {
        true => "enable_nvcc_link_traces",
        false => "enable_link_traces",
    }
}

/// Sets the CPU time of each link and custom step of `profile`, and replaces `profile.links` by complete measurements.
pub(super) fn collect_steps(build_directory: &Path, profile: &mut Profile) -> Result<()> {
    let steps = profile.timeline.iter_mut().flat_map(|timeline| &mut timeline.steps);
    let steps: Vec<_> = steps.filter(|step| step.kind != StepKind::Compile).collect();
    let results = steps.into_par_iter().map(|step| {
        let (directory, mut skipped) = (build_directory.join(get_step_directory(&step.output)), Vec::new());
        let link = link_traces::read_link(&directory, &step.output, step.compute_duration_us(), &mut skipped);
        step.cpu_us = link.usage.map(|usage| usage.cpu_us);
        remove_path(&directory)?;
        if step.kind != StepKind::Link {
            return Ok(None);
        }
        let record_path = get_record_path(build_directory, &link.output);
        create_parent_directory(&record_path)?;
        crate::system::output::write_text(&record_path, &serde_json::to_string(&link)?)?;
        Ok(Some((link, skipped)))
    });
    let (links, skipped): (_, Vec<_>) = results.collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip();
    profile.links = links;
    profile.skipped_traces.extend(skipped.into_iter().flatten());
    Ok(())
}

/// Returns the last measurement of the link of `output` in the managed `build_directory`.
pub fn load_link_record(build_directory: &Path, output: &str) -> Option<Link> {
    serde_json::from_slice(&std::fs::read(get_record_path(build_directory, output)).ok()?).ok()
}

fn get_record_path(build_directory: &Path, output: &str) -> PathBuf {
    build_directory.join(STATE_DIRECTORY).join("links").join(hash_key(output))
}
