//! Splits an nvcc trace into a host pass and one pass for each GPU architecture.

use super::cost_accumulator::intern_key;
use super::format::{ImportedPass, ParsedTrace, TraceFormat};
use super::label::LabeledTrace;
use super::pass::{PassInput, analyze_pass};
use crate::profile::{HOST, NameId, PassMetrics, Tool};
use crate::trace::{ThreadSpans, TraceError};
use std::collections::BTreeMap;

/// Bounds the analysis time, which for each pass is proportional to the whole trace. nvcc supports about 30
/// architectures.
const MAX_ARCHITECTURES: usize = 256;

pub(super) struct Nvcc;

impl TraceFormat for Nvcc {
    fn import_passes(&self, trace: &mut ParsedTrace, _arch: &str) -> Result<Vec<ImportedPass>, TraceError> {
        match &*trace {
            ParsedTrace::Events(trace) if trace.spans.nvcc.is_some() => {
                split_passes(trace)?.into_iter().map(|pass| analyze_pass(trace, pass)).collect()
            }
            _ => Ok(Vec::new()),
        }
    }
}

/// One run of one tool, which is one thread of the trace.
struct ToolRun<'t> {
    thread: &'t ThreadSpans,
    tool: NameId,
    start: i64,
    end: i64,
}

pub(super) fn split_passes(trace: &LabeledTrace) -> Result<Vec<PassInput<'_>>, TraceError> {
    let mut runs_by_arch: BTreeMap<Option<String>, Vec<ToolRun>> = BTreeMap::new();
    for (thread, &tool) in trace.spans.threads.iter().zip(&trace.tools) {
        let (start, end) = thread.compute_extent();
        runs_by_arch.entry(parse_architecture(thread)).or_default().push(ToolRun { thread, tool, start, end });
    }
    if runs_by_arch.len() > MAX_ARCHITECTURES + 1 {
        return Err(TraceError::TooManyPasses(MAX_ARCHITECTURES));
    }
    let iter_runs = || runs_by_arch.values().flatten();
    let (Some(trace_start), Some(end)) = (iter_runs().map(|run| run.start).min(), iter_runs().map(|run| run.end).max())
    else {
        return Ok(Vec::new());
    };
    // The driver's own time, between tool runs, is attributed to the first pass.
    let mut gaps_us = end.abs_diff(trace_start) - compute_active_us(iter_runs());
    let mut earlier_runs: Vec<&ToolRun> = Vec::new();
    let mut passes = Vec::new();
    for (arch, runs) in &runs_by_arch {
        let earlier_us = compute_active_us(earlier_runs.iter().copied());
        earlier_runs.extend(runs);
        let pass_us = compute_active_us(runs.iter());
        let metrics = PassMetrics {
            compile_us: pass_us + std::mem::take(&mut gaps_us),
            overlap_us: earlier_us + pass_us - compute_active_us(earlier_runs.iter().copied()),
            is_trace_shared: !passes.is_empty(),
            ..PassMetrics::default()
        };
        let arch = arch.clone().unwrap_or_else(|| HOST.to_owned());
        passes.push(PassInput {
            arch,
            threads: runs.iter().map(|run| run.thread).collect(),
            trace_start,
            metrics,
            tools: sum_tool_times(runs),
        });
    }
    Ok(passes)
}

/// Returns the GPU architecture of `thread`, or `None` for a host tool. nvcc names a thread
/// `k.cu [compute_90]` or `k.cu [sm_90]`. A host tool's thread is named after the last architecture compiled.
fn parse_architecture(thread: &ThreadSpans) -> Option<String> {
    let is_host_tool = thread.process_name == "cudafe++" || thread.process_name.ends_with("(compiling)");
    let (_, name) = thread.thread_name.strip_suffix(']')?.rsplit_once(" [")?;
    let version = ["compute_", "sm_", "lto_"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    (!is_host_tool).then(|| format!("sm_{version}"))
}

fn compute_active_us<'a>(runs: impl Iterator<Item = &'a ToolRun<'a>>) -> u64 {
    crate::profile::compute_covered_us(runs.map(|run| (run.start, run.end)))
}

fn sum_tool_times(runs: &[ToolRun]) -> Vec<Tool> {
    let mut tools: Vec<Tool> = Vec::new();
    let mut tool_indexes = foldhash::HashMap::default();
    for run in runs {
        let index = intern_key(&mut tool_indexes, run.tool);
        if index == tools.len() {
            tools.push(Tool { name: run.tool, total_us: 0 });
        }
        tools[index].total_us += run.end.abs_diff(run.start);
    }
    tools
}
