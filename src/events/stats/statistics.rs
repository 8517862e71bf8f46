//! Collects the rows of all traces, and orders those that can be displayed.

use super::domain::Domain;
use super::key_labeler::read_trace_and_keys;
use super::samples::Samples;
use super::sampling::{Row, sample_trace};
use crate::events::key_buffer::{KeyBuffer, MAX_MEMORY_BYTES, compute_prefix_limit};
use crate::events::paths::{RepoRoot, resolve_path};
use crate::events::traces::{ReadStatus, find_compiler_traces, make_no_traces_error};
use anyhow::Result;
use ck_build_profile::profile::SkippedTrace;
use ck_build_profile::trace::{TraceFile, map_largest_first};
use foldhash::HashMap;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::Mutex;

/// If all rows are displayed, each adds this much to the limit on the keys in memory. A key in the temporary file costs
/// two system calls.
const KEY_MEMORY_BYTES_PER_ROW: usize = 96;
/// Only the used part is resident, and the allocator grows a buffer of this size without copying it.
const INITIAL_ROW_CAPACITY: usize = 1 << 20;
/// Groups of rows whose keys exceed this size are sorted one at a time, which bounds the keys that are read at once.
const MAX_CONCURRENT_SORT_BYTES: usize = 8 << 20;

pub struct Statistics {
    /// At least the first `row_limit` rows of each domain, by descending total time, then by key and domain.
    pub(super) rows: Vec<Row>,
    /// The sum over all rows of each domain, including those that `rows` lacks.
    pub(super) domain_totals: [Samples; Domain::ALL.len()],
    pub(super) keys: KeyBuffer,
    pub(super) uses_self_times: bool,
    pub(super) row_limit: usize,
    pub(super) skipped: Vec<SkippedTrace>,
}

#[derive(Default)]
struct MergedRows {
    rows: Vec<Row>,
    /// By the sum of the key's hash and the domain's index.
    indexes: HashMap<u64, u32>,
    keys: KeyBuffer,
    key_memory_bytes_per_row: usize,
}

impl MergedRows {
    /// Adds the result of [`sample_trace`], whose keys are in `trace_keys`.
    fn add_rows(&mut self, rows: Vec<(u64, Row)>, trace_keys: &KeyBuffer) -> Result<()> {
        for (key_hash, row) in rows {
            match self.indexes.entry(key_hash.wrapping_add(row.domain as u64)) {
                Entry::Occupied(occupied) => self.rows[*occupied.get() as usize].samples += row.samples,
                Entry::Vacant(vacant) => {
                    let max_memory_bytes = MAX_MEMORY_BYTES + self.rows.len() * self.key_memory_bytes_per_row;
                    let key = self.keys.append_bytes(&trace_keys.read_key(row.key)?, max_memory_bytes)?;
                    vacant.insert(self.rows.len() as u32);
                    self.rows.push(Row { key, ..row });
                }
            }
        }
        Ok(())
    }
}

impl Statistics {
    /// Reads the traces under `paths`. `row_limit` limits the displayed rows of each table, and does not affect any
    /// value.
    pub fn from_traces(
        paths: &[PathBuf],
        root: &RepoRoot,
        uses_self_times: bool,
        row_limit: Option<usize>,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            files.extend(find_compiler_traces(&resolve_path(path)?)?);
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        ck_build_profile::trace::remove_linked_duplicates(&mut files);
        let key_memory_bytes_per_row = if row_limit.is_none() { KEY_MEMORY_BYTES_PER_ROW } else { 0 };
        let rows = Vec::with_capacity(INITIAL_ROW_CAPACITY);
        let merged = Mutex::new(MergedRows { rows, key_memory_bytes_per_row, ..MergedRows::default() });
        // The outer error affects only `file`. The inner error is a failure of the temporary file.
        let sample_file = |file: &TraceFile, part_count| {
            let (trace, mut keys) = read_trace_and_keys(&file.path, root, part_count)?;
            let rows = sample_trace(trace, &mut keys, uses_self_times);
            let add_rows = || merged.lock().expect("the lock is not poisoned").add_rows(rows, &keys.buffer);
            Ok(keys.error.map_or_else(add_rows, Err))
        };
        let results = map_largest_first(&files, |file| file.estimated_bytes, sample_file);
        let mut read_status = ReadStatus::default();
        for (file, result) in files.iter().zip(results) {
            read_status.record_result(file, result).transpose()?;
        }
        if read_status.trace_count == 0 {
            return Err(make_no_traces_error(&paths[0]));
        }
        let MergedRows { mut rows, keys, indexes, .. } = merged.into_inner().expect("the lock is not poisoned");
        drop(indexes);
        let mut domain_totals = Domain::ALL.map(|_| Samples::default());
        rows.iter().for_each(|row| domain_totals[row.domain as usize] += row.samples);
        rows.par_sort_unstable_by_key(|row| Reverse(row.samples.sum_us));
        let row_limit = row_limit.unwrap_or(usize::MAX);
        retain_top_rows(&mut rows, row_limit);
        sort_ties(&mut rows, &keys)?;
        Ok(Self { rows, domain_totals, keys, uses_self_times, row_limit, skipped: read_status.skipped })
    }
}

/// Keeps the first `row_limit` of the sorted `rows` of each domain, and all that tie for the last rank. The top rows of
/// any table are among them.
fn retain_top_rows(rows: &mut Vec<Row>, row_limit: usize) {
    let mut kept = Domain::ALL.map(|_| (0, 0));
    rows.retain(|row| {
        let (row_count, last_sum_us) = &mut kept[row.domain as usize];
        let is_kept = *row_count < row_limit || row.samples.sum_us == *last_sum_us;
        if is_kept {
            (*row_count, *last_sum_us) = (*row_count + 1, row.samples.sum_us);
        }
        is_kept
    });
}

/// Sorts each group of consecutive `rows` with equal total times by key and domain.
fn sort_ties(rows: &mut [Row], keys: &KeyBuffer) -> Result<()> {
    let sort_group = |group: &mut [Row]| {
        let prefix_limit = compute_prefix_limit(group.iter().map(|row| row.key.get_byte_count()));
        let mut keyed_rows = Vec::with_capacity(group.len());
        for row in group.iter() {
            keyed_rows.push((keys.read_prefix(row.key, prefix_limit)?, *row));
        }
        keyed_rows.sort_unstable_by(|(left_key, left), (right_key, right)| {
            let get_tie_breaker = |row: &Row| (row.domain.as_str(), row.key_hash_bits);
            left_key.cmp(right_key).then_with(|| get_tie_breaker(left).cmp(&get_tie_breaker(right)))
        });
        group.iter_mut().zip(keyed_rows).for_each(|(row, (_, sorted_row))| *row = sorted_row);
        Ok(())
    };
    let groups = rows.chunk_by_mut(|left, right| left.samples.sum_us == right.samples.sum_us);
    let (small_groups, large_groups): (Vec<_>, Vec<_>) = groups.filter(|group| group.len() > 1).partition(|group| {
        group.iter().map(|row| row.key.get_byte_count()).sum::<usize>() <= MAX_CONCURRENT_SORT_BYTES
    });
    small_groups.into_par_iter().try_for_each(sort_group)?;
    large_groups.into_iter().try_for_each(sort_group)
}
