//! Reads each trace once and fills the tables of all selections.

use super::aggregate::{EventTable, TraceAggregator};
use super::filter::Selection;
use super::identity::SelectionMask;
use super::indexed_trace::IndexedTrace;
use super::trace_set::TraceSet;
use super::traces::ReadStatus;
use crate::compare::Sides;
use crate::system::error::UsageError;
use anyhow::Result;
use ck_build_profile::trace::{TraceError, map_largest_first};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

/// The tables of one selection on one side.
#[derive(Default)]
pub(super) struct SelectionTables<T = EventTable> {
    /// The selected events of all traces.
    pub all: T,
    /// Only the events whose identity occurs in both traces of a pair.
    pub paired: T,
}

type SharedTables = SelectionTables<Mutex<EventTable>>;

pub(super) struct SideResult {
    /// Indexed like the selections.
    pub tables: Vec<SelectionTables>,
    pub read_status: ReadStatus,
    pub root_tus: Vec<String>,
}

pub(super) struct ScanResult {
    pub sides: Sides<SideResult>,
    /// The number of relative paths that have a valid trace on both sides.
    pub pair_count: usize,
}

impl ScanResult {
    /// Returns the number of valid traces on each side.
    pub fn count_traces(&self) -> Sides<usize> {
        self.sides.as_ref().map(|side| side.read_status.trace_count)
    }
}

/// The index of the trace with a given relative path in each trace set.
type TracePair = Sides<Option<usize>>;

pub(super) fn scan_traces(trace_sets: &Sides<TraceSet>, selections: &[Selection]) -> Result<ScanResult> {
    let pairs = pair_traces(trace_sets);
    let tables = trace_sets.as_ref().map(|_| selections.iter().map(|_| SharedTables::default()).collect::<Vec<_>>());
    let compute_size = |pair: &TracePair| {
        let files = trace_sets.iter().zip(pair.iter()).filter_map(|(trace_set, &index)| Some(&trace_set.files[index?]));
        files.map(|file| file.estimated_bytes).sum()
    };
    let results = map_largest_first(&pairs, compute_size, |pair, part_count| {
        aggregate_pair(trace_sets, selections, &tables, *pair, part_count)
    });
    if let Some(message) = trace_sets.iter().find_map(|trace_set| trace_set.regex_error.get()) {
        return Err(UsageError(message.clone()).into());
    }
    let mut sides = tables.map(|tables| SideResult {
        tables: tables.into_iter().map(unwrap_tables).collect(),
        read_status: ReadStatus::default(),
        root_tus: Vec::new(),
    });
    let mut pair_count = 0;
    for (pair, results) in pairs.into_iter().zip(results) {
        pair_count += usize::from(results.iter().all(|result| matches!(result, Some(Ok(_)))));
        for (side, trace_set, trace_index, result) in [
            (&mut sides.current, &trace_sets.current, pair.current, results.current),
            (&mut sides.baseline, &trace_sets.baseline, pair.baseline, results.baseline),
        ] {
            if let Some((trace_index, result)) = trace_index.zip(result) {
                side.root_tus.extend(side.read_status.record_result(&trace_set.files[trace_index], result));
            }
        }
    }
    Ok(ScanResult { sides, pair_count })
}

/// Pairs the traces that have the same relative path, in path order.
fn pair_traces(trace_sets: &Sides<TraceSet>) -> Vec<TracePair> {
    let mut pairs: BTreeMap<&Path, TracePair> = BTreeMap::new();
    for (index, file) in trace_sets.baseline.files.iter().enumerate() {
        pairs.entry(Path::new(&file.relative_path)).or_default().baseline = Some(index);
    }
    for (index, file) in trace_sets.current.files.iter().enumerate() {
        pairs.entry(Path::new(&file.relative_path)).or_default().current = Some(index);
    }
    pairs.into_values().collect()
}

fn unwrap_tables(tables: SharedTables) -> SelectionTables {
    let [all, paired] = [tables.all, tables.paired].map(|table| table.into_inner().expect("the lock is not poisoned"));
    SelectionTables { all, paired }
}

/// Reads the traces of `pair`, adds their events to `tables`, and returns the root TU of each trace.
fn aggregate_pair(
    trace_sets: &Sides<TraceSet>,
    selections: &[Selection],
    tables: &Sides<Vec<SharedTables>>,
    pair: TracePair,
    part_count: usize,
) -> Sides<Option<Result<String, TraceError>>> {
    let whole_trace_mask = (selections.iter().enumerate())
        .filter(|(_, selection)| selection.filter.is_whole_trace())
        .map(|(index, _)| (1 as SelectionMask) << index)
        .sum();
    let results = (trace_sets.as_ref().zip(pair))
        .map(|(trace_set, index)| Some(IndexedTrace::read_file(trace_set, index?, part_count, whole_trace_mask)));
    let Sides { baseline, current } = results.as_ref().map(|result| result.as_ref()?.as_ref().ok());
    for (trace, other_trace, tables) in [(current, baseline, &tables.current), (baseline, current, &tables.baseline)] {
        if let Some(trace) = trace {
            aggregate_trace(trace, other_trace, selections, tables);
        }
    }
    results.map(|result| Some(result?.map(|trace| trace.root_tu)))
}

/// Adds the events of `trace` to the `tables` of each selection. `other_trace` is the other trace of its pair.
fn aggregate_trace(
    trace: &IndexedTrace,
    other_trace: Option<&IndexedTrace>,
    selections: &[Selection],
    tables: &[SharedTables],
) {
    let other_masks = other_trace.map(|other_trace| trace.find_masks_in_trace(other_trace));
    let present_mask = trace.identities.iter().fold(0, |mask, entry| mask | entry.selection_mask);
    let mut aggregator = TraceAggregator::new(trace);
    for (index, (selection, tables)) in selections.iter().zip(tables).enumerate() {
        let selection_bit = 1 << index;
        if present_mask & selection_bit == 0 {
            continue;
        }
        aggregator.aggregate_selection(selection, selection_bit, None);
        aggregator.drain_into(&mut tables.all.lock().expect("the lock is not poisoned"));
        if other_masks.is_some() {
            aggregator.aggregate_selection(selection, selection_bit, other_masks.as_deref());
            aggregator.drain_into(&mut tables.paired.lock().expect("the lock is not poisoned"));
        }
    }
}
