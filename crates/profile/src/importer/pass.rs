//! Computes the metrics and tables of one pass from three span trees: headers, instantiations and phases.

use super::evaluations::EvaluationCosts;
use super::headers::HeaderCosts;
use super::instantiations::InstantiationCosts;
use super::kernels;
use super::label::LabeledTrace;
use super::outline::Outline;
use super::phases::PhaseCosts;
use crate::profile::{PassMetrics, Tables, Tool};
use crate::trace::{EventKind, IntervalUnion, MAX_DEPTH, ThreadSpans, TraceError};

/// During a build the thread pool is asleep, and waking it costs more than walking fewer spans.
const MIN_PARALLEL_SPAN_COUNT: usize = 20_000;

pub(super) struct PassInput<'t> {
    pub arch: String,
    pub threads: Vec<&'t ThreadSpans>,
    /// The start time of the trace's first span.
    pub trace_start: i64,
    /// Has only `compile_us` and the fields that relate this pass to other passes.
    pub metrics: PassMetrics,
    pub tools: Vec<Tool>,
}

pub(super) fn analyze_pass(trace: &LabeledTrace, pass: PassInput) -> Result<(String, PassMetrics, Tables), TraceError> {
    let PassInput { arch, threads, trace_start, metrics, tools } = pass;
    let walks = (|| walk_templates(trace, &threads), || walk_phases(trace, &threads, metrics));
    let is_large = threads.iter().map(|thread| thread.spans.len()).sum::<usize>() >= MIN_PARALLEL_SPAN_COUNT;
    let (template_result, phase_result) = if is_large { rayon::join(walks.0, walks.1) } else { (walks.0(), walks.1()) };
    let ((headers, instantiations, evaluations), (phases, outline, mut metrics)) = (template_result?, phase_result?);
    let mut tables = Tables { tools, ..Tables::default() };
    headers.fill_tables(&mut tables);
    instantiations.fill_tables(trace, &metrics, &mut tables)?;
    evaluations.fill_tables(trace, &mut tables);
    let functions = phases.fill_tables(trace, metrics.compile_us, &mut tables);
    metrics.function_count = functions.len() as u64;
    metrics.function_us = functions.sum_total_us();
    kernels::fill_tables(trace, (&arch, &threads, &metrics), &functions, &mut tables)?;
    functions.fill_tables(trace, metrics.backend_us, &mut tables)?;
    outline.fill_tables(trace, trace_start, &mut tables);
    Ok((arch, metrics, tables))
}

fn walk_templates(
    trace: &LabeledTrace,
    threads: &[&ThreadSpans],
) -> Result<(HeaderCosts, InstantiationCosts, EvaluationCosts), TraceError> {
    let mut evaluations = EvaluationCosts::default();
    let (mut headers, mut instantiations) = (HeaderCosts::from_trace(trace), InstantiationCosts::from_trace(trace));
    for thread in threads {
        for span in &thread.spans {
            match trace.get_kind(span) {
                EventKind::Header => check_depth(headers.enter_span(trace, span))?,
                EventKind::SourceWork => evaluations.enter_span(trace, span),
                kind if kind.is_instantiation() => {
                    instantiations.enter_span(trace, span, || headers.advance_to(span.start))
                }
                _ => {}
            }
        }
        headers.advance_to(i64::MAX);
        instantiations.advance_to(i64::MAX);
        evaluations.advance_to(i64::MAX);
    }
    Ok((headers, instantiations, evaluations))
}

fn walk_phases<'t>(
    trace: &LabeledTrace,
    threads: &[&'t ThreadSpans],
    mut metrics: PassMetrics,
) -> Result<(PhaseCosts<'t>, Outline, PassMetrics), TraceError> {
    let (mut phases, mut outline) = (PhaseCosts::default(), Outline::new(metrics.compile_us));
    for thread in threads {
        let [mut frontend, mut backend, mut templates, mut in_headers] = <[IntervalUnion; 4]>::default();
        for (span_index, span) in thread.spans.iter().enumerate() {
            outline.add_span_if_above_threshold(span);
            match trace.get_kind(span) {
                EventKind::Header => {
                    metrics.header_count += 1;
                    in_headers.add_interval(span.start, span.end);
                    continue;
                }
                EventKind::ClassInstantiation | EventKind::FunctionInstantiation => {
                    metrics.instantiation_count += 1;
                    templates.add_interval(span.start, span.end);
                }
                EventKind::Frontend => frontend.add_interval(span.start, span.end),
                EventKind::Backend => backend.add_interval(span.start, span.end),
                _ => {}
            }
            check_depth(phases.enter_span(trace, &thread.spans[span_index..]))?;
        }
        phases.advance_to(i64::MAX);
        metrics.span_count += thread.spans.len() as u64;
        metrics.frontend_us += frontend.length;
        metrics.backend_us += backend.length;
        metrics.template_us += templates.length;
        metrics.header_us += in_headers.length;
    }
    Ok((phases, outline, metrics))
}

fn check_depth(depth: usize) -> Result<(), TraceError> {
    if depth > MAX_DEPTH { Err(TraceError::TooDeep) } else { Ok(()) }
}
