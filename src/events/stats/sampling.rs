//! Converts the spans of one trace into samples by domain and key.

use super::domain::{Domain, DomainRule};
use super::key_labeler::{Key, TraceKeys};
use super::samples::Samples;
use crate::events::key_buffer::KeyLocation;
use ck_build_profile::profile::{UNATTRIBUTED, compute_covered_us};
use ck_build_profile::trace::{ClosedSpan, EventKind, Nesting, OverlapPolicy, Span, Trace};

/// nvcc's tools use separate clocks, so a tool can appear to start this long before the previous tool ends.
const MAX_CLOCK_SKEW_US: i64 = 10_000;

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub domain: Domain,
    pub key: KeyLocation,
    /// The low bits of the key's hash, which order keys that are too long to compare.
    pub key_hash_bits: u16,
    pub samples: Samples,
}

struct OpenEvent<'t> {
    span: &'t Span,
    domain: Domain,
    child_domain: Option<Domain>,
}

/// Returns the rows of `trace`, each with the hash of its key. Several rows can have the same domain and key. A span's
/// sample is its self time if `uses_self_times`, or else its duration.
pub(super) fn sample_trace(trace: Trace<Option<Key>>, keys: &mut TraceKeys, uses_self_times: bool) -> Vec<(u64, Row)> {
    let is_nvcc = trace.nvcc.is_some();
    let rules: Vec<_> = trace.names.iter().map(|name| DomainRule::from_event_name(&name.text, is_nvcc)).collect();
    let is_header = |span: &Span| trace.get_name(span).kind == EventKind::Header;
    let detail_count = trace.get_detail_count();
    let mut rows: Vec<(u64, Row)> = Vec::with_capacity(detail_count + trace.names.len());
    // The index in `rows` for each domain: first of each detail, then of each name's events without a detail.
    let mut row_indexes = vec![[u32::MAX; Domain::ALL.len()]; detail_count + trace.names.len()];
    let create_row = |domain, key: Key, samples| {
        (key.hash, Row { domain, key: key.location, key_hash_bits: key.hash as u16, samples })
    };
    let mut add_event = |ClosedSpan { item: OpenEvent { span, domain, .. }, self_us, .. }| {
        let detail = span.detail.expect("every event is labeled");
        let key = *trace.get_label(detail);
        let samples = Samples::from_duration(if uses_self_times { self_us } else { span.compute_duration_us() });
        let key_index = if key.is_some() { detail.index() } else { detail_count + span.name.index() };
        let row_index = &mut row_indexes[key_index][domain as usize];
        if let Some((_, row)) = rows.get_mut(*row_index as usize) {
            row.samples += samples;
        } else {
            *row_index = rows.len() as u32;
            rows.push(create_row(domain, key.unwrap_or_else(|| keys.store_key(&trace.get_name(span).text)), samples));
        }
    };
    let mut threads: Vec<_> = trace.threads.iter().collect();
    threads.sort_by_key(|thread| thread.spans[0].start);
    let mut nesting = Nesting::new(OverlapPolicy::KeepChildEnd);
    // Together, these intervals cover all spans.
    let mut outer_intervals = Vec::new();
    let mut max_end = i64::MIN;
    for thread in threads {
        // If nvcc ran this tool after the previous one, their apparent overlap counts only for the previous tool.
        let is_sequential = is_nvcc && max_end < thread.spans[0].start + MAX_CLOCK_SKEW_US;
        let previous_tool_end = if is_sequential { max_end } else { i64::MIN };
        for span in &thread.spans {
            nesting.close_until(span.start, &mut add_event);
            max_end = max_end.max(span.end);
            let parent = nesting.get_innermost();
            let (domain, child_domain) =
                rules[span.name.index()].resolve_domains(parent.and_then(|parent| parent.child_domain));
            // clang's header spans can start inside the preceding declaration, so they neither clip nor are clipped.
            let is_clipped = parent.is_some_and(|parent| !is_header(parent.span) && !is_header(span));
            let clipped_end = nesting.clip_end(span);
            let end = if is_clipped { clipped_end } else { span.end };
            if parent.is_none() || clipped_end < end {
                outer_intervals.push((span.start, end));
            }
            nesting.open_interval(span.start, end, true, OpenEvent { span, domain, child_domain });
            nesting.exclude_time_before(previous_tool_end);
        }
        nesting.close_until(i64::MAX, &mut add_event);
    }
    // nvcc's compile time includes the time of the driver between its tools.
    let (start, end) = outer_intervals.iter().copied().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let gaps_us = end.abs_diff(start) - compute_covered_us(outer_intervals.into_iter());
    if uses_self_times && is_nvcc && gaps_us > 0 {
        let key = Key { hash: 0, ..keys.store_key(UNATTRIBUTED) };
        rows.push(create_row(Domain::Other, key, Samples::from_duration(gaps_us)));
    }
    rows
}
