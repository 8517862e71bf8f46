//! Checks the value of `--granularity` against a clang trace.
//!
//! clang records a span only if it lasts at least the granularity, but its `Total NAME` events sum all spans.

use super::event_sum::EventSum;
use super::label::LabeledTrace;
use crate::trace::TraceError;

/// Allows for clang's rounding of start and end times.
const ROUNDING_US: u64 = 2;

/// Fails if the trace cannot have been written at `granularity_us`. A trace without `Total` events is accepted.
pub(super) fn check_granularity(trace: &LabeledTrace, granularity_us: u32) -> Result<(), TraceError> {
    let granularity_us = u64::from(granularity_us);
    let is_omitted = |sum: &&EventSum| trace.spans.names.iter().all(|name| name.text != sum.name);
    let longest_omitted = trace.sums.iter().filter(is_omitted).max_by_key(|sum| sum.mean_us);
    if let Some(EventSum { name, mean_us }) = longest_omitted.filter(|sum| sum.mean_us >= granularity_us + ROUNDING_US)
    {
        return Err(TraceError::GranularityMismatch(format!("omits {name} events of {mean_us} µs")));
    }
    let spans = trace.spans.threads.iter().flat_map(|thread| &thread.spans);
    match spans.map(|span| span.compute_duration_us()).min() {
        Some(min_us) if !trace.sums.is_empty() && min_us + ROUNDING_US <= granularity_us => {
            Err(TraceError::GranularityMismatch(format!("has an event of only {min_us} µs")))
        }
        _ => Ok(()),
    }
}
