//! Sums span costs by key, counting the total time of recursive spans once.

use crate::profile::Cost;
use crate::trace::ClosedSpan;

/// The cost of each key, in order of first occurrence. A key id is a small integer, such as a name's index.
pub(super) struct CostAccumulator<T> {
    /// For each key id, its index in `rows`, or `NO_ROW`.
    row_indexes: Vec<u32>,
    pub rows: Vec<CostRow<T>>,
}

pub(super) struct CostRow<T> {
    pub data: T,
    pub cost: Cost,
    pub max_depth: u32,
    depth: u32,
}

const NO_ROW: u32 = u32::MAX;

impl<T> Default for CostAccumulator<T> {
    fn default() -> Self {
        Self { row_indexes: Vec::new(), rows: Vec::new() }
    }
}

impl<T> CostAccumulator<T> {
    pub fn with_capacity(key_count: usize) -> Self {
        Self { row_indexes: vec![NO_ROW; key_count], rows: Vec::with_capacity(key_count) }
    }

    /// Counts the start of a span, and returns the index in `rows` for `key_id`. Calls `create_data` only for a new
    /// key.
    #[inline]
    pub fn open_span(&mut self, key_id: usize, create_data: impl FnOnce() -> T) -> u32 {
        if key_id >= self.row_indexes.len() {
            self.row_indexes.resize(key_id + 1, NO_ROW);
        }
        if self.row_indexes[key_id] == NO_ROW {
            self.row_indexes[key_id] = self.rows.len() as u32;
            self.rows.push(CostRow { data: create_data(), cost: Cost::default(), max_depth: 0, depth: 0 });
        }
        let row = &mut self.rows[self.row_indexes[key_id] as usize];
        row.cost.count += 1;
        row.depth += 1;
        row.max_depth = row.max_depth.max(row.depth);
        self.row_indexes[key_id]
    }

    #[inline]
    pub fn close_span<S>(&mut self, row_index: u32, span: &ClosedSpan<S>) {
        let row = &mut self.rows[row_index as usize];
        row.cost.self_us += span.self_us;
        row.depth -= 1;
        if row.depth == 0 {
            row.cost.total_us += span.total_us;
        }
    }
}

/// Returns the id of `key`. Ids are consecutive in order of first occurrence.
pub(super) fn intern_key<K: std::hash::Hash + Eq>(key_ids: &mut foldhash::HashMap<K, usize>, key: K) -> usize {
    let next_id = key_ids.len();
    *key_ids.entry(key).or_insert(next_id)
}

/// Retains the `count` smallest elements of `items`, in unspecified order.
pub(super) fn retain_smallest<T: Ord>(items: &mut Vec<T>, count: usize) {
    if items.len() > count {
        items.select_nth_unstable(count);
        items.truncate(count);
    }
}
