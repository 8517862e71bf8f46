//! Sums inclusive and exclusive time by identity, first within one trace and then over all traces.

use super::filter::Selection;
use super::identity::{EventLocation, Identity, SelectionMask};
use super::indexed_trace::{EventClass, IndexedSpan, IndexedTrace};
use super::slice::{Sort, Timing};
use ck_build_profile::trace::{ClosedSpan, Nesting, OverlapPolicy};
use foldhash::{HashMap, HashSet};

#[derive(Debug, Clone, Copy, Default)]
struct Durations {
    sum_us: u64,
    max_us: u64,
}

impl Durations {
    fn add_durations(&mut self, sum_us: u64, max_us: u64) {
        self.sum_us = self.sum_us.saturating_add(sum_us);
        self.max_us = self.max_us.max(max_us);
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct EventTotals {
    pub event_count: u64,
    inclusive: Durations,
    exclusive: Durations,
}

#[derive(Clone, Copy, Default)]
struct IdentityState {
    totals: EventTotals,
    /// The thread number and the end of the identity's last outermost event.
    outermost_end: (usize, i64),
}

/// How one selection treats the events of a class.
#[derive(Clone, Copy)]
struct ClassRole {
    has_row: bool,
    is_subtracted_from_parent: bool,
    /// Whether the events are neither parents nor children.
    is_ignored: bool,
}

/// Aggregates one trace for one selection at a time, and reuses its buffers between selections.
pub(super) struct TraceAggregator<'t> {
    trace: &'t IndexedTrace,
    /// Indexed like `trace.identities`.
    states: Vec<IdentityState>,
    /// The indexes of the `states` that have events.
    used_indexes: Vec<u32>,
}

impl<'t> TraceAggregator<'t> {
    pub fn new(trace: &'t IndexedTrace) -> Self {
        Self { trace, states: vec![IdentityState::default(); trace.identities.len()], used_indexes: Vec::new() }
    }

    /// Sums the events that match `selection`. With `other_masks`, an event whose identity is missing from the other
    /// trace of the pair gets no row, and its time stays in its parent.
    pub fn aggregate_selection(
        &mut self,
        selection: &Selection,
        selection_bit: SelectionMask,
        other_masks: Option<&[Option<SelectionMask>]>,
    ) {
        let roles = self.assign_roles(selection, selection_bit, other_masks);
        // The item is the identity index of a span that has a row.
        let mut nesting = Nesting::<Option<u32>>::new(OverlapPolicy::CloseParent);
        for (thread_number, spans) in (1..).zip(&self.trace.threads) {
            for span in spans {
                let role = roles[span.class_index as usize];
                if role.is_ignored {
                    continue;
                }
                nesting.close_non_ancestors(span.start, span.end, |closed| self.add_exclusive_time(closed));
                // A span without a row matters only inside a span that has one.
                if role.has_row || nesting.get_depth() > 0 {
                    let identity_index = role.has_row.then(|| self.add_inclusive_time(thread_number, span));
                    nesting.open_interval(span.start, span.end, role.is_subtracted_from_parent, identity_index);
                }
            }
            nesting.close_until(i64::MAX, |closed| self.add_exclusive_time(closed));
        }
    }

    /// Returns the role of each of `trace.classes`.
    fn assign_roles(
        &self,
        selection: &Selection,
        selection_bit: SelectionMask,
        other_masks: Option<&[Option<SelectionMask>]>,
    ) -> Vec<ClassRole> {
        let is_header_filter = selection.filter.is_header_filter();
        // clang often starts a header while the declaration before the `#include` is still open. With that declaration
        // as its parent, the header's time would also stay in the including header.
        let nests_only_headers = is_header_filter && selection.subtracts_only_selected && self.trace.has_clang_headers;
        let assign_role = |class: &EventClass| {
            let other_mask = other_masks.map_or(Some(SelectionMask::MAX), |masks| masks[class.identity_index as usize]);
            let is_selected = class.selection_mask & other_mask.unwrap_or(0) & selection_bit != 0;
            ClassRole {
                has_row: is_selected && (class.is_project_file || !is_header_filter),
                is_subtracted_from_parent: is_selected || (!selection.subtracts_only_selected && other_mask.is_some()),
                is_ignored: nests_only_headers && class.selection_mask & selection_bit == 0,
            }
        };
        self.trace.classes.iter().map(assign_role).collect()
    }

    /// Counts `span` and returns its identity index.
    #[inline]
    fn add_inclusive_time(&mut self, thread_number: usize, span: &IndexedSpan) -> u32 {
        let identity_index = self.trace.classes[span.class_index as usize].identity_index;
        let IdentityState { totals, outermost_end } = &mut self.states[identity_index as usize];
        if totals.event_count == 0 {
            self.used_indexes.push(identity_index);
        }
        totals.event_count += 1;
        // An event nested in an event of the same identity adds no inclusive time.
        if (thread_number, span.end) > *outermost_end {
            *outermost_end = (thread_number, span.end);
            let duration_us = span.end.abs_diff(span.start);
            totals.inclusive.add_durations(duration_us, duration_us);
        }
        identity_index
    }

    #[inline]
    fn add_exclusive_time(&mut self, span: ClosedSpan<Option<u32>>) {
        if let Some(identity_index) = span.item {
            self.states[identity_index as usize].totals.exclusive.add_durations(span.self_us, span.self_us);
        }
    }

    /// Adds the totals to `table`, and resets them.
    pub fn drain_into(&mut self, table: &mut EventTable) {
        let EventTable { rows, row_indexes, row_indexes_by_root_tu } = table;
        let mut root_tu_rows = (!self.trace.has_unique_root_tu)
            .then(|| row_indexes_by_root_tu.entry(self.trace.root_tu.clone()).or_default());
        let counted_rows: HashSet<u32> = root_tu_rows.iter().flat_map(|indexes| indexes.iter().copied()).collect();
        for identity_index in self.used_indexes.drain(..) {
            let totals = std::mem::take(&mut self.states[identity_index as usize]).totals;
            let entry = &self.trace.identities[identity_index as usize];
            let row_index = *row_indexes.entry(entry.identity).or_insert_with(|| {
                let (identity, location) = (entry.identity, entry.location);
                rows.push(EventRow {
                    identity,
                    location,
                    totals: Default::default(),
                    trace_count: 0,
                    root_tu_count: 0,
                });
                rows.len() as u32 - 1
            });
            let row = &mut rows[row_index as usize];
            row.totals.event_count += totals.event_count;
            row.totals.inclusive.add_durations(totals.inclusive.sum_us, totals.inclusive.max_us);
            row.totals.exclusive.add_durations(totals.exclusive.sum_us, totals.exclusive.max_us);
            row.trace_count += 1;
            if !counted_rows.contains(&row_index) {
                row.root_tu_count += 1;
                root_tu_rows.iter_mut().for_each(|indexes| indexes.push(row_index));
            }
        }
    }
}

pub(super) struct EventRow {
    pub identity: Identity,
    pub location: EventLocation,
    pub totals: EventTotals,
    pub trace_count: u32,
    pub root_tu_count: u32,
}

impl EventRow {
    pub fn compute_metric_us(&self, timing: Timing, sort: Sort) -> f64 {
        let Durations { sum_us, max_us } = match timing {
            Timing::Inclusive => self.totals.inclusive,
            Timing::Exclusive => self.totals.exclusive,
        };
        match sort {
            Sort::Total => sum_us as f64,
            Sort::Avg => sum_us as f64 / self.totals.event_count as f64,
            Sort::AvgRootTu => sum_us as f64 / f64::from(self.root_tu_count),
            Sort::Max => max_us as f64,
        }
    }
}

/// The rows of one selection, unordered.
#[derive(Default)]
pub(super) struct EventTable {
    pub rows: Vec<EventRow>,
    row_indexes: HashMap<Identity, u32>,
    row_indexes_by_root_tu: HashMap<String, Vec<u32>>,
}

impl EventTable {
    pub fn find_row(&self, identity: Identity) -> Option<&EventRow> {
        self.row_indexes.get(&identity).map(|&index| &self.rows[index as usize])
    }
}
