//! Selects the longest spans of a pass, which the build timeline draws inside the unit.

use super::label::{Label, LabeledTrace};
use crate::profile::{OutlineSpan, Subject, Tables};
use crate::trace::Span;
use std::cmp::Reverse;

/// The outline has the longest `MAX_SPANS` spans that last at least `compile_us / MIN_DURATION_DIVISOR`.
const MIN_DURATION_DIVISOR: u64 = 100;
const MAX_SPANS: usize = 100;

pub(super) struct Outline {
    min_duration_us: u64,
    spans: Vec<Span>,
}

impl Outline {
    pub fn new(compile_us: u64) -> Self {
        Self { min_duration_us: (compile_us / MIN_DURATION_DIVISOR).max(1), spans: Vec::new() }
    }

    #[inline]
    pub fn add_span_if_above_threshold(&mut self, span: &Span) {
        if span.compute_duration_us() >= self.min_duration_us {
            self.spans.push(*span);
        }
    }

    /// `tables.functions` must already be filled.
    pub fn fill_tables(mut self, trace: &LabeledTrace, trace_start: i64, tables: &mut Tables) {
        self.spans.sort_by_key(|span| Reverse(span.compute_duration_us()));
        self.spans.truncate(MAX_SPANS);
        self.spans.sort_by_key(|span| span.start);
        let find_symbol =
            |hash| tables.functions.iter().find(|function| function.hash == hash).map(|function| function.symbol);
        let create_row = |span: &Span| OutlineSpan {
            start_us: span.start.max(trace_start).abs_diff(trace_start),
            duration_us: span.compute_duration_us(),
            event: trace.get_event_name(span),
            subject: match *trace.get_label(span) {
                Label::None | Label::Evaluation { .. } => Subject::None,
                Label::Instantiation(label) => Subject::Family(label.family),
                Label::Header(path) => Subject::Header(path),
                Label::BackendPass(name) => Subject::BackendPass(name),
                Label::Function { hash, .. } => find_symbol(hash).map_or(Subject::None, Subject::Function),
            },
        };
        tables.outline = self.spans.iter().map(create_row).collect();
    }
}
