//! Finds the one pass in a clang trace.

use super::format::{ImportedPass, ParsedTrace, TraceFormat};
use super::label::LabeledTrace;
use super::pass::{PassInput, analyze_pass};
use crate::profile::PassMetrics;
use crate::trace::{EventKind, TraceError};

pub(super) struct Clang;

impl TraceFormat for Clang {
    fn import_passes(&self, trace: &mut ParsedTrace, arch: &str) -> Result<Vec<ImportedPass>, TraceError> {
        let ParsedTrace::Events(trace) = &*trace else { return Ok(Vec::new()) };
        find_pass(trace, arch).into_iter().map(|pass| analyze_pass(trace, pass)).collect()
    }
}

/// Returns `None` if `trace` has no `ExecuteCompiler` span, which means that another program, such as a linker, wrote
/// it.
pub(super) fn find_pass<'t>(trace: &'t LabeledTrace, arch: &str) -> Option<PassInput<'t>> {
    let spans = trace.spans.threads.iter().flat_map(|thread| &thread.spans);
    let intervals = spans.filter(|span| trace.get_kind(span) == EventKind::Compiler).map(|span| (span.start, span.end));
    let (start, end) = intervals.reduce(|left, right| (left.0.min(right.0), left.1.max(right.1)))?;
    Some(PassInput {
        arch: arch.to_owned(),
        threads: trace.spans.threads.iter().collect(),
        trace_start: start,
        metrics: PassMetrics {
            compile_us: end.abs_diff(start),
            start_epoch_us: trace.spans.start_time_us.map(|epoch_us| epoch_us.saturating_add_signed(start)),
            ..Default::default()
        },
        tools: Vec::new(),
    })
}
