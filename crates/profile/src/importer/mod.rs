//! Converts one trace into the metrics and tables of its passes.

mod clang;
mod clang_includes;
mod cost_accumulator;
mod directives;
mod evaluations;
mod event_sum;
mod format;
mod functions;
mod gcc;
mod gcc_report;
mod gcc_trace;
mod granularity;
mod header_repair;
mod headers;
mod instantiations;
mod kernel_symbols;
mod kernels;
mod label;
mod linker;
mod long_names;
mod nvcc;
mod options;
mod outline;
mod pass;
mod pass_includes;
mod phases;
#[cfg(test)]
mod tests;

pub use clang_includes::parse_clang_includes;
pub use gcc_trace::{GCC_TRACE_EXTENSION, GccTrace};
pub use linker::analyze_link_trace;
pub use options::{LocateSource, TraceOptions};
pub use pass_includes::PassIncludes;

use crate::profile::{Pass, Recorder};
use crate::trace::{TraceError, read_spans};
use format::{ImportedPass, ParsedTrace, TraceFormat};
use label::{LabeledTrace, TraceLabeler};
use std::path::Path;

/// The first format that finds a pass in a trace imports it.
const FORMATS: &[&dyn TraceFormat] = &[&nvcc::Nvcc, &clang::Clang, &gcc::Gcc, &linker::OffloadLinker];

/// Analyzes the trace at `path` in `chunk_count` parallel chunks, and stores its tables in `recorder`. `arch` is the
/// architecture of a clang or GCC trace; an nvcc trace names its own architectures.
///
/// The outer error is a failure of `recorder`. The inner error concerns only this trace.
pub fn analyze_trace(
    path: &Path,
    arch: &str,
    chunk_count: usize,
    recorder: &Recorder,
    options: &TraceOptions,
) -> anyhow::Result<Result<Vec<Pass>, TraceError>> {
    let result = parse_trace(path, arch, chunk_count, options)
        .and_then(|mut trace| Ok((import_passes(&mut trace, arch)?, trace)));
    let (passes, trace) = match result {
        Ok(imported) => imported,
        Err(error) => return Ok(Err(error)),
    };
    let mut recorded_passes = Vec::with_capacity(passes.len());
    for (arch, metrics, tables) in passes {
        let mut pass = recorder.record_pass(arch, metrics, tables, trace.get_names())?;
        if let Some(includes) = trace.get_includes() {
            recorder.record_include_edges(&mut pass, &includes.edges, &includes.names)?;
        }
        recorded_passes.push(pass);
    }
    Ok(Ok(recorded_passes))
}

fn parse_trace(path: &Path, arch: &str, chunk_count: usize, options: &TraceOptions) -> Result<ParsedTrace, TraceError> {
    if path.extension().is_some_and(|extension| extension == GCC_TRACE_EXTENSION) {
        return Ok(ParsedTrace::Gcc(GccTrace::read(path, options)?));
    }
    let labeler = TraceLabeler::new(options);
    let mut trace = LabeledTrace::new(read_spans(path, &labeler, chunk_count)?, labeler)?;
    if let Some(granularity_us) = options.claimed_granularity_us.filter(|_| clang::find_pass(&trace, arch).is_some()) {
        granularity::check_granularity(&trace, granularity_us)?;
    }
    header_repair::repair_header_spans(&mut trace, path, options);
    Ok(ParsedTrace::Events(Box::new(trace)))
}

fn import_passes(trace: &mut ParsedTrace, arch: &str) -> Result<Vec<ImportedPass>, TraceError> {
    let mut results = FORMATS.iter().map(|format| format.import_passes(trace, arch));
    results.find(|result| !result.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Err(TraceError::NotATrace))
}
