//! Finds the traces that one compile wrote, and moves per-job traces beside the object file.

use super::gcc_tracer;
use super::include_edges::SINGLE_JOB_STEM;
use super::job_traces::RecordedJob;
use crate::system::files::{read_modification_time, remove_path};
use crate::toolchain::compiler::get_trace_stem;
use anyhow::Result;
use ck_build_profile::profile::{HOST, ResourceUsage};
use ck_build_profile::trace::{split_device_suffix, strip_trace_extension};
use fs_err as fs;
use std::path::{Path, PathBuf};

const STEP_INFIX: &str = "-step";

pub(super) struct WrittenTrace {
    pub arch: String,
    pub path: PathBuf,
    /// The resource usage of the job that wrote the trace.
    pub usage: Option<ResourceUsage>,
    /// The path, without an extension, at which clang may have written the include edges of the pass.
    pub includes_stem: Option<PathBuf>,
}

/// Returns the trace at `path` unless it predates the compile that ran in `work_directory`.
pub(super) fn find_single_trace(path: PathBuf, work_directory: &Path) -> Result<Option<WrittenTrace>> {
    let start_time = fs::metadata(work_directory.join("started"))?.modified()?;
    Ok((read_modification_time(&path) >= Some(start_time)).then(|| WrittenTrace {
        arch: HOST.into(),
        path,
        usage: None,
        includes_stem: Some(work_directory.join(SINGLE_JOB_STEM)),
    }))
}

/// Returns the traces of the cc1 and cc1plus processes that ran for `work_directory`.
pub(super) fn find_gcc_traces(work_directory: &Path) -> Vec<WrittenTrace> {
    let paths = gcc_tracer::list_traces(work_directory).into_iter();
    paths.map(|path| WrittenTrace { arch: HOST.into(), path, usage: None, includes_stem: None }).collect()
}

/// Replaces the earlier traces of `object_path` with the traces of `jobs`.
pub(super) fn move_job_traces(object_path: &Path, jobs: &[RecordedJob]) -> Result<Vec<WrittenTrace>> {
    let object_path = object_path.to_string_lossy();
    let stem = get_trace_stem(&object_path);
    remove_earlier_traces(stem)?;
    let mut traces: Vec<WrittenTrace> = Vec::new();
    for RecordedJob { job, trace_path, includes_stem, usage } in jobs.iter().filter(|job| job.trace_path.exists()) {
        // -save-temps, modules and OpenMP run several jobs for one architecture.
        let step = match traces.iter().filter(|trace| trace.arch == job.arch).count() {
            0 => String::new(),
            earlier_count => format!("{STEP_INFIX}{}", earlier_count + 1),
        };
        let path = PathBuf::from(format!("{stem}{step}{}.json", job.trace_suffix));
        fs::rename(trace_path, &path)?;
        traces.push(WrittenTrace { arch: job.arch.clone(), path, usage: *usage, includes_stem: includes_stem.clone() });
    }
    Ok(traces)
}

fn remove_earlier_traces(stem: &str) -> Result<()> {
    let (directory, stem) = stem.rsplit_once('/').unwrap_or((".", stem));
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some(name) = strip_trace_extension(&name) else { continue };
        let Some(step) = split_device_suffix(name).map_or(name, |(unit, _)| unit).strip_prefix(stem) else { continue };
        if step.is_empty() || step.strip_prefix(STEP_INFIX).is_some_and(|number| number.parse::<u32>().is_ok()) {
            remove_path(&entry.path())?;
        }
    }
    Ok(())
}
