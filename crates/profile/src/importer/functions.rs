//! Sums back-end time by function, and for the slowest functions by LLVM pass.

use super::cost_accumulator::retain_smallest;
use super::label::{LabeledTrace, parse_function_symbol};
use super::long_names::store_long_name;
use crate::profile::{Function, FunctionSet, NameId, Tables};
use crate::trace::{ClosedSpan, EventKind, Nesting, Span};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::io;

/// A pass stores its slowest `MIN_STORED_FUNCTIONS` functions, and each function that takes at least `backend_us /
/// STORED_FUNCTION_DIVISOR`.
const MIN_STORED_FUNCTIONS: usize = 20;
const STORED_FUNCTION_DIVISOR: u64 = 100;
const MAX_FUNCTION_SETS: usize = 100;
const MAX_PASSES_PER_FUNCTION: usize = 5;

/// A contiguous interval of back-end work on one function.
#[derive(Clone, Copy)]
pub(super) struct FunctionInterval<'t> {
    /// The thread's spans, starting with the function's outermost span.
    pub spans: &'t [Span],
    pub end: i64,
}

impl FunctionInterval<'_> {
    pub fn compute_duration_us(&self) -> u64 {
        self.end.abs_diff(self.spans[0].start)
    }

    pub fn read_symbol(&self, trace: &LabeledTrace) -> io::Result<String> {
        let detail = self.spans[0].detail.map_or(Ok(String::new()), |detail| trace.spans.read_detail(detail))?;
        Ok(parse_function_symbol(&detail).unwrap_or_default().to_owned())
    }
}

#[derive(Default)]
pub(super) struct FunctionCosts<'t> {
    /// Keyed by the hash of the function's symbol.
    total_us_by_hash: HashMap<u64, u64>,
    intervals: Vec<(u64, FunctionInterval<'t>)>,
    /// The family of each function that has one, and the index of the function's first element of `intervals`.
    template_functions: Vec<(NameId, usize)>,
}

impl<'t> FunctionCosts<'t> {
    pub fn add_interval(&mut self, hash: u64, family: Option<NameId>, interval: FunctionInterval<'t>) {
        let total_us = self.total_us_by_hash.entry(hash).or_insert_with(|| {
            self.template_functions.extend(family.map(|family| (family, self.intervals.len())));
            0
        });
        *total_us += interval.compute_duration_us();
        self.intervals.push((hash, interval));
    }

    /// Iterates in trace order over each interval with the hash of its function.
    pub fn iter_intervals(&self) -> impl Iterator<Item = (u64, FunctionInterval<'t>)> {
        self.intervals.iter().copied()
    }

    /// Iterates over the family, the total time and the first interval of each function that has a family.
    pub fn iter_template_functions(&self) -> impl Iterator<Item = (NameId, u64, FunctionInterval<'t>)> {
        self.template_functions.iter().map(|&(family, index)| {
            let (hash, interval) = self.intervals[index];
            (family, self.total_us_by_hash[&hash], interval)
        })
    }

    fn sum_function_sets(&self, trace: &LabeledTrace) -> Vec<FunctionSet> {
        let mut sets: HashMap<NameId, FunctionSet> = HashMap::default();
        for (family, total_us, _) in self.iter_template_functions() {
            let set = sets.entry(family).or_insert(FunctionSet { family, function_count: 0, total_us: 0 });
            set.function_count += 1;
            set.total_us += total_us;
        }
        let mut sets: Vec<_> = sets.into_values().collect();
        sets.sort_unstable_by_key(|set| (Reverse(set.total_us), trace.names.get(set.family)));
        sets.truncate(MAX_FUNCTION_SETS);
        sets
    }

    pub fn len(&self) -> usize {
        self.total_us_by_hash.len()
    }

    pub fn sum_total_us(&self) -> u64 {
        self.total_us_by_hash.values().sum()
    }

    pub fn fill_tables(self, trace: &LabeledTrace, backend_us: u64, tables: &mut Tables) -> io::Result<()> {
        tables.function_sets = self.sum_function_sets(trace);
        let mut ranking: Vec<(Reverse<u64>, u64)> =
            self.total_us_by_hash.iter().map(|(&hash, &duration_us)| (Reverse(duration_us), hash)).collect();
        let significant_count = self
            .total_us_by_hash
            .values()
            .filter(|&duration_us| duration_us * STORED_FUNCTION_DIVISOR >= backend_us.max(1))
            .count();
        retain_smallest(&mut ranking, significant_count.max(MIN_STORED_FUNCTIONS));
        ranking.sort_unstable();
        let mut intervals: HashMap<u64, Vec<FunctionInterval>> =
            ranking.iter().map(|&(_, hash)| (hash, Vec::new())).collect();
        for (hash, interval) in self.intervals {
            if let Some(function_intervals) = intervals.get_mut(&hash) {
                function_intervals.push(interval);
            }
        }
        for (Reverse(total_us), hash) in ranking {
            let intervals = &intervals[&hash];
            let symbol = store_long_name(tables, &intervals[0].read_symbol(trace)?);
            tables.functions.push(Function {
                symbol,
                hash,
                total_us,
                slowest_passes: find_slowest_passes(trace, intervals),
            });
        }
        Ok(())
    }
}

/// Returns the LLVM passes with the most self time in `intervals`. This second walk is faster than summing by function
/// and LLVM pass for every span.
pub(super) fn find_slowest_passes(trace: &LabeledTrace, intervals: &[FunctionInterval]) -> Vec<(NameId, u64)> {
    let mut self_times: HashMap<NameId, u64> = HashMap::default();
    let mut add_self_time = |closed: ClosedSpan<NameId>| *self_times.entry(closed.item).or_default() += closed.self_us;
    let mut nesting = Nesting::default();
    for &FunctionInterval { spans, end } in intervals {
        let spans_in_interval = spans.iter().take_while(|span| span.start < end);
        for span in spans_in_interval.filter(|span| trace.get_kind(span) != EventKind::Header) {
            nesting.close_until(span.start, &mut add_self_time);
            nesting.open_span(&Span { end: span.end.min(end), ..*span }, trace.get_backend_pass(span));
        }
        nesting.close_until(i64::MAX, &mut add_self_time);
    }
    let mut passes: Vec<_> = self_times.into_iter().collect();
    passes.sort_unstable_by_key(|&(name, duration_us)| (Reverse(duration_us), trace.names.get(name)));
    passes.truncate(MAX_PASSES_PER_FUNCTION);
    passes
}
