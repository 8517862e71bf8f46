//! Reads the traces of lld and of nvcc's device link.

use super::format::{ImportedPass, ParsedTrace, TraceFormat};
use super::label::{LabeledTrace, MODULE_EVENT, TraceLabeler};
use super::nvcc;
use super::options::TraceOptions;
use super::pass::{PassInput, analyze_pass};
use crate::profile::{HOST, LinkJob, NamedTime, PassMetrics};
use crate::trace::{EventKind, Span, ThreadSpans, TraceError, read_spans, truncate_name};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::path::Path;

const LINKER_EVENT: &str = "ExecuteLinker";
/// These spans only enclose lld's phases.
const ENCLOSING_EVENTS: [&str; 2] = [LINKER_EVENT, "Link"];
/// The name of the module into which full LTO merges all inputs.
const MERGED_MODULE: &str = "ld-temp.o";
/// Limits on each list of a job, which is stored in the profile's index.
const MAX_ITEM_COUNT: usize = 20;
const MAX_NAME_BYTES: usize = 64 << 10;

/// An lld that generates the device code of one unit. A host link is no part of a unit, and has no pass.
pub(super) struct OffloadLinker;

impl TraceFormat for OffloadLinker {
    fn import_passes(&self, trace: &mut ParsedTrace, arch: &str) -> Result<Vec<ImportedPass>, TraceError> {
        let ParsedTrace::Events(trace) = &*trace else { return Ok(Vec::new()) };
        let Some((thread_index, span)) = find_linker_span(trace).filter(|_| arch != HOST) else {
            return Ok(Vec::new());
        };
        Ok(vec![analyze_pass(trace, create_pass(trace, arch, span, vec![&trace.spans.threads[thread_index]]))?])
    }
}

/// Returns the jobs in the trace at `path`. `arch` is the architecture of an lld trace; nvcc names its own.
pub fn analyze_link_trace(path: &Path, arch: &str) -> Result<Vec<LinkJob>, TraceError> {
    let options = TraceOptions::default();
    let labeler = TraceLabeler::new(&options);
    let trace = LabeledTrace::new(read_spans(path, &labeler, 1)?, labeler)?;
    match trace.spans.nvcc {
        Some(_) => Ok(nvcc::split_passes(&trace)?.into_iter().map(|pass| convert_nvcc_pass(&trace, pass)).collect()),
        None => Ok(vec![analyze_lld_trace(trace, arch)?]),
    }
}

/// nvlink records no phases, so all of its time counts as back end.
fn convert_nvcc_pass(trace: &LabeledTrace, pass: PassInput) -> LinkJob {
    let tools = pass.tools.iter().map(|tool| (trace.names.get(tool.name).to_owned(), tool.total_us));
    let phases = select_longest(tools);
    let backend_us = phases.iter().filter(|tool| tool.name == "nvlink").map(|tool| tool.us).sum();
    LinkJob { arch: pass.arch, traced_us: pass.metrics.compile_us, backend_us, phases, ..LinkJob::default() }
}

fn analyze_lld_trace(mut trace: LabeledTrace, arch: &str) -> Result<LinkJob, TraceError> {
    let (main_index, linker_span) = find_linker_span(&trace).ok_or(TraceError::NotATrace)?;
    let phase_spans = list_phase_spans(&trace, &trace.spans.threads[main_index]);
    let backend_spans: Vec<Span> =
        phase_spans.iter().copied().filter(|span| trace.get_kind(span) == EventKind::Backend).collect();
    let get_phase = |span: &Span| (trace.spans.get_name(span).text.clone(), span.compute_duration_us());
    let phases = select_longest(phase_spans.iter().map(get_phase));
    let mut modules = Vec::new();
    for thread in &trace.spans.threads {
        modules.extend(list_modules(&trace, thread)?);
    }
    // All work of the other threads is back-end work, but no span of theirs says so.
    for (index, thread) in trace.spans.threads.iter_mut().enumerate() {
        if let Some(&backend_span) = backend_spans.first().filter(|_| index != main_index) {
            let (start, end) = thread.compute_extent();
            thread.spans.insert(0, Span { start, end, ..backend_span });
        }
    }
    let pass = create_pass(&trace, arch, linker_span, trace.spans.threads.iter().collect());
    let (arch, metrics, tables) = analyze_pass(&trace, pass)?;
    let functions = tables.functions.iter().map(|row| (tables.long_names[row.symbol as usize].0.clone(), row.total_us));
    // lld has an LTO span even if no input is bitcode.
    let has_bitcode = metrics.function_count > 0 || !modules.is_empty();
    Ok(LinkJob {
        arch,
        traced_us: metrics.compile_us,
        backend_us: backend_spans.iter().filter(|_| has_bitcode).map(Span::compute_duration_us).sum(),
        phases,
        modules: select_longest(modules),
        functions: select_longest(functions),
    })
}

/// Returns the index of lld's main thread, and the span of the whole link.
fn find_linker_span(trace: &LabeledTrace) -> Option<(usize, Span)> {
    let first_spans = trace.spans.threads.iter().map(|thread| thread.spans[0]);
    first_spans.enumerate().find(|(_, span)| trace.spans.get_name(span).text == LINKER_EVENT)
}

fn create_pass<'t>(trace: &LabeledTrace, arch: &str, span: Span, threads: Vec<&'t ThreadSpans>) -> PassInput<'t> {
    let metrics = PassMetrics {
        compile_us: span.compute_duration_us(),
        start_epoch_us: trace.spans.start_time_us.map(|epoch_us| epoch_us.saturating_add_signed(span.start)),
        ..PassMetrics::default()
    };
    PassInput { arch: arch.to_owned(), threads, trace_start: span.start, metrics, tools: Vec::new() }
}

fn list_phase_spans(trace: &LabeledTrace, thread: &ThreadSpans) -> Vec<Span> {
    let mut phases: Vec<Span> = Vec::new();
    for span in &thread.spans {
        let is_enclosing = ENCLOSING_EVENTS.contains(&&*trace.spans.get_name(span).text);
        if !is_enclosing && phases.last().is_none_or(|phase| span.start >= phase.end) {
            phases.push(*span);
        }
    }
    phases
}

/// Returns the name and the time of each ThinLTO module of `thread`. Up to lld 19, only a module's code generation
/// names the module, so the optimization that precedes it on the same thread is added to it.
fn list_modules(trace: &LabeledTrace, thread: &ThreadSpans) -> Result<Vec<(String, u64)>, TraceError> {
    let (mut modules, mut module_start, mut previous_end) = (Vec::new(), None, i64::MIN);
    for span in &thread.spans {
        if span.start < previous_end {
            continue;
        }
        let start = *module_start.get_or_insert(span.start);
        if let Some(detail) = span.detail.filter(|_| trace.spans.get_name(span).text == MODULE_EVENT) {
            modules.push((trace.spans.read_detail(detail)?, span.end.abs_diff(start)));
            (module_start, previous_end) = (None, span.end);
        }
    }
    modules.retain(|(name, _)| name != MERGED_MODULE);
    Ok(modules)
}

/// Sums `times` by name, and returns the largest sums in descending order.
fn select_longest(times: impl IntoIterator<Item = (String, u64)>) -> Vec<NamedTime> {
    let mut totals_us: HashMap<String, u64> = HashMap::default();
    times.into_iter().for_each(|(name, us)| *totals_us.entry(name).or_default() += us);
    let mut ranking: Vec<_> =
        totals_us.into_iter().filter(|(_, us)| *us > 0).map(|(name, us)| (Reverse(us), name)).collect();
    ranking.sort_unstable();
    let items = ranking.into_iter().take(MAX_ITEM_COUNT);
    items.map(|(Reverse(us), name)| NamedTime { name: truncate_name(&name, MAX_NAME_BYTES).into_owned(), us }).collect()
}
