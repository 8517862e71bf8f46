//! The include edges that clang and nvcc's host compiler write into a unit's work directory.

use super::gcc_tracer;
use anyhow::Result;
use ck_build_profile::importer::{TraceOptions, parse_clang_includes};
use ck_build_profile::profile::{HOST, Pass, Recorder};
use std::path::Path;

/// The file stem of the outputs of a command that runs one clang job.
pub(super) const SINGLE_JOB_STEM: &str = "includes";

/// Returns the cc1 flags that write `STEM.dot` and `STEM.headers`. `job_traces.sh` uses the same flags.
pub(super) fn list_clang_flags(stem: &str, lists_system_headers: bool) -> Vec<String> {
    let flags = ["-dependency-dot", &format!("{stem}.dot"), "-header-include-file", &format!("{stem}.headers")];
    flags.into_iter().chain(lists_system_headers.then_some("-sys-header-deps")).map(str::to_owned).collect()
}

/// Adds to `pass` the edges that a clang job wrote at `stem`, if it wrote any.
pub(super) fn record_clang_edges(
    recorder: &Recorder,
    pass: &mut Pass,
    stem: &Path,
    source_path: &str,
    options: &TraceOptions,
) -> Result<()> {
    let read_output = |extension: &str| {
        String::from_utf8_lossy_owned(std::fs::read(stem.with_added_extension(extension)).unwrap_or_default())
    };
    match parse_clang_includes(&read_output("dot"), &read_output("headers"), source_path, options) {
        Some(includes) => recorder.record_include_edges(pass, &includes.edges, &includes.names),
        None => Ok(()),
    }
}

/// nvcc runs the host compiler's preprocessor on the source once for each of `passes`.
pub(super) fn record_nvcc_edges(
    recorder: &Recorder,
    passes: &mut [Pass],
    work_directory: &Path,
    source_path: &str,
    options: &TraceOptions,
) -> Result<()> {
    let traces = gcc_tracer::read_traces(work_directory, options);
    for trace in traces.filter(|trace| Path::new(&trace.source_path).file_name() == Path::new(source_path).file_name())
    {
        let arch = trace.cuda_arch.map_or(HOST.to_owned(), |version| format!("sm_{}", version / 10));
        // `sm_90` and `sm_90a` have the same `__CUDA_ARCH__`.
        let has_arch = |pass: &&mut Pass| pass.arch == arch || pass.arch.trim_end_matches(['a', 'f']) == arch;
        for pass in passes.iter_mut().filter(has_arch) {
            recorder.record_include_edges(pass, &trace.includes.edges, &trace.includes.names)?;
        }
    }
    Ok(())
}
