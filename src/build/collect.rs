//! Analyzes the traces of one finished compile.

use super::include_edges::{record_clang_edges, record_nvcc_edges};
use super::instrumentation::{Instrumentation, TraceMethod};
use super::job_traces::RecordedJob;
use super::resource_usage;
use super::traces::{self, WrittenTrace};
use crate::system::files::remove_path;
use crate::toolchain::compiler::{TraceSupport, get_trace_stem};
use anyhow::Result;
use ck_build_profile::device_code::read_kernels;
use ck_build_profile::importer::{TraceOptions, analyze_trace};
use ck_build_profile::profile::{HOST, Pass, Provenance, Recorder, SkippedTrace, Unit, UntracedReason};
use ck_build_profile::trace::{TraceError, compute_part_count};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

/// A compile that succeeded under `launch.sh`.
pub(super) struct FinishedCompile<'a> {
    pub unit: &'a Unit,
    pub instrumentation: &'a Instrumentation,
    /// On this host.
    pub work_directory: PathBuf,
    /// The path that the traces are named after, on the runner. It is absolute, or relative to `build_root`.
    pub object_path: &'a str,
    /// The cc1 jobs of `unit`, if the method is per job.
    pub jobs: Vec<RecordedJob>,
}

pub(super) struct CollectedUnit {
    pub unit: Unit,
    pub skipped: Vec<SkippedTrace>,
    pub traces: Vec<PathBuf>,
}

pub(super) struct Collector<'a> {
    pub build_directory: &'a Path,
    pub provenance: &'a Provenance,
    pub to_host_path: &'a (dyn Fn(&str) -> Option<PathBuf> + Sync),
    /// Receives each trace after its analysis, unless the project's own flags requested the trace.
    pub analyzed_traces: Sender<PathBuf>,
}

impl Collector<'_> {
    fn find_traces(&self, compile: &FinishedCompile) -> Result<Vec<WrittenTrace>> {
        let FinishedCompile { unit, instrumentation, work_directory, object_path, jobs } = compile;
        let method = &instrumentation.method;
        let stem = match method {
            TraceMethod::None(_) => return Ok(Vec::new()),
            TraceMethod::PerJob(_) => {
                return traces::move_job_traces(&(self.to_host_path)(object_path).unwrap_or_default(), jobs);
            }
            TraceMethod::ClangFlags(_) => PathBuf::from(get_trace_stem(object_path)),
            TraceMethod::NvccFlag => PathBuf::from(object_path),
            TraceMethod::ProjectFlag(stem) => Path::new(unit.get_directory(self.provenance)).join(stem),
            TraceMethod::GccTracer => return Ok(traces::find_gcc_traces(work_directory)),
        };
        let Some(path) = (self.to_host_path)(&format!("{}.json", stem.display())) else { return Ok(Vec::new()) };
        if !matches!(method, TraceMethod::ProjectFlag(_)) {
            remove_path(&path.with_extension("json.zst"))?;
        }
        Ok(traces::find_single_trace(path, work_directory)?.into_iter().collect())
    }

    pub fn measure_unit(
        &self,
        compile: &FinishedCompile,
        core_count: usize,
        recorder: &Recorder,
    ) -> Result<CollectedUnit> {
        let FinishedCompile { instrumentation, work_directory, jobs, .. } = compile;
        let written_traces = self.find_traces(compile)?;
        let usage = resource_usage::read_usage(&work_directory.join("usage"));
        let mut unit = Unit { usage, command: instrumentation.command.arguments.clone(), ..compile.unit.clone() };
        let object = (self.to_host_path)(compile.object_path);
        let (kernels, device_code) = object.map(|object| read_kernels(&object)).unwrap_or_default();
        unit.device_code = device_code;
        let mut skipped = Vec::new();
        let working_directory = Some(compile.unit.get_directory(self.provenance));
        let options = TraceOptions {
            working_directory,
            locate_source: Some(self.to_host_path),
            kernels: &kernels,
            ..Default::default()
        };
        let source_path = compile.unit.source.as_ref().unwrap_or(&compile.unit.key);
        for trace in &written_traces {
            let part_count = compute_part_count(trace.path.metadata()?.len(), core_count);
            match analyze_trace(&trace.path, &trace.arch, part_count, recorder, &options)? {
                Ok(mut passes) => {
                    passes.iter_mut().for_each(|pass| pass.usage = trace.usage);
                    match (&instrumentation.compiler.trace_support, &mut passes[..], &trace.includes_stem) {
                        (TraceSupport::Nvcc { .. }, passes, _) => {
                            record_nvcc_edges(recorder, passes, work_directory, source_path, &options)?;
                        }
                        (_, [pass], Some(stem)) => record_clang_edges(recorder, pass, stem, source_path, &options)?,
                        _ => {}
                    }
                    unit.passes.extend(passes);
                }
                Err(TraceError::NotATrace) => {}
                Err(error) => {
                    let path = trace
                        .path
                        .strip_prefix(self.build_directory)
                        .unwrap_or(&trace.path)
                        .to_string_lossy()
                        .into_owned();
                    skipped.push(SkippedTrace { path, reason: error.to_string() });
                    continue;
                }
            }
            if !matches!(instrumentation.method, TraceMethod::ProjectFlag(_) | TraceMethod::GccTracer) {
                self.analyzed_traces.send(trace.path.clone()).ok();
            }
        }
        if let [pass] = &mut unit.passes[..] {
            pass.usage = pass.usage.or(usage);
        }
        if let Some(usage) = &mut unit.usage {
            usage.peak_memory_bytes = compute_peak_memory(
                usage.peak_memory_bytes,
                &unit.passes,
                instrumentation.command.get_nvcc_thread_count(),
            );
        }
        unit.untraced_reason = match skipped.is_empty() {
            true => find_untraced_cause(instrumentation, jobs, written_traces.len()),
            false => Some(UntracedReason::MalformedTrace),
        };
        let traces = written_traces.into_iter().map(|trace| trace.path);
        Ok(CollectedUnit { unit, skipped, traces: traces.filter(|path| !path.starts_with(work_directory)).collect() })
    }
}

/// Compares the `trace_count` traces of a unit with the jobs that its driver ran.
fn find_untraced_cause(
    Instrumentation { command, method, .. }: &Instrumentation,
    jobs: &[RecordedJob],
    trace_count: usize,
) -> Option<UntracedReason> {
    let has_other_launcher = command.launchers.len() > usize::from(command.get_direct_cache().is_some());
    let lacks_job = matches!(method, TraceMethod::PerJob(_)) && command.has_multiple_passes() && jobs.len() < 2;
    let last_job_by_arch: BTreeMap<_, _> = jobs.iter().map(|recorded| (&recorded.job.arch, &recorded.job)).collect();
    match method {
        TraceMethod::None(cause) => Some(*cause),
        _ if trace_count == 0 && has_other_launcher => Some(UntracedReason::LauncherReturnedNoTrace),
        _ if trace_count == 0 => Some(UntracedReason::NotWritten),
        _ if trace_count < jobs.len() || lacks_job => Some(UntracedReason::JobTraceMissing),
        _ => last_job_by_arch
            .values()
            .any(|job| job.defers_backend_to_linker)
            .then_some(UntracedReason::DeviceBackendInLinker),
    }
}

/// The kernel reports only the peak of the largest process, `largest_bytes`, but passes can run in
/// parallel. A pass without a measurement of its own counts as `largest_bytes`.
fn compute_peak_memory(largest_bytes: u64, passes: &[Pass], nvcc_thread_count: usize) -> u64 {
    let sum_running_passes = |time_us: u64| {
        let is_running = |pass: &&Pass| {
            pass.metrics
                .start_epoch_us
                .is_some_and(|start_us| (start_us..start_us + pass.metrics.compile_us).contains(&time_us))
        };
        let get_peak = |pass: &Pass| pass.usage.map_or(largest_bytes, |usage| usage.peak_memory_bytes);
        passes.iter().filter(is_running).map(get_peak).sum::<u64>()
    };
    let clang_bytes =
        passes.iter().filter_map(|pass| pass.metrics.start_epoch_us).map(sum_running_passes).max().unwrap_or(0);
    let concurrent_count = nvcc_thread_count.min(passes.iter().filter(|pass| pass.arch != HOST).count()).max(1);
    clang_bytes.max(largest_bytes * concurrent_count as u64)
}
