//! Selects the top rows of a slice and formats their cells.

use super::aggregate::{EventRow, EventTable};
use super::identity::{EventLocation, Identity};
use super::key_buffer::compute_prefix_limit;
use super::keys::KeyStore;
use super::manifest::ChangeRow;
use super::scan::ScanResult;
use super::slice::{Slice, Sort, Timing};
use crate::compare::Sides;
use crate::warning::{Side, Warning};
use anyhow::Result;
use serde_json::Value;

/// The limit on the keys of one CSV file, whose rows are all in memory at once.
const MAX_TABLE_KEY_BYTES: usize = 512 << 20;

pub(super) const REPORT_COLUMNS: &str = "rank,event_name,event_key,selected_total_s,selected_avg_per_event_s,\
    selected_avg_per_root_tu_s,selected_max_s,total_inclusive_s,avg_inclusive_per_event_s,\
    avg_inclusive_per_root_tu_s,max_inclusive_s,total_exclusive_s,avg_exclusive_per_event_s,\
    avg_exclusive_per_root_tu_s,max_exclusive_s,event_count,trace_count,root_tu_count";
/// The fields of [`ChangeRow`], in CSV order.
pub(super) const CHANGE_COLUMNS: &str = "rank,event_name,event_key,baseline_impact_s,current_impact_s,impact_delta_s,\
    impact_magnitude_s,baseline_selected_s,current_selected_s,selected_delta_s,selected_magnitude_s,\
    baseline_total_inclusive_s,current_total_inclusive_s,baseline_total_exclusive_s,current_total_exclusive_s,\
    baseline_event_count,current_event_count,matched_trace_count";

struct ScoredRow<'t> {
    score: f64,
    row: &'t EventRow,
    /// The baseline's row with the same identity, in a ranking of changes.
    baseline_row: Option<&'t EventRow>,
}

/// The rows with the highest scores. All rows that tie for the last rank are kept until their keys are read.
pub(super) struct Ranking<'t> {
    entries: Vec<ScoredRow<'t>>,
    slice: &'t Slice,
}

impl<'t> Ranking<'t> {
    fn new(slice: &'t Slice, entries: impl Iterator<Item = ScoredRow<'t>>) -> Self {
        let mut entries: Vec<_> = entries.collect();
        if entries.len() > slice.top {
            let min_score = entries.select_nth_unstable_by(slice.top - 1, |a, b| b.score.total_cmp(&a.score)).1.score;
            entries.retain(|entry| entry.score >= min_score);
            entries.shrink_to_fit();
        }
        Self { entries, slice }
    }

    fn from_table(slice: &'t Slice, table: &'t EventTable) -> Self {
        let score_row = |row: &'t EventRow| ScoredRow {
            score: row.compute_metric_us(slice.timing, slice.sort),
            row,
            baseline_row: None,
        };
        Self::new(slice, table.rows.iter().map(score_row))
    }

    /// Ranks regressions if `sign` is 1, and improvements if `sign` is -1.
    fn from_changes(slice: &'t Slice, tables: Sides<&'t EventTable>, sign: f64) -> Self {
        let compute_total_us = |row: &EventRow| row.compute_metric_us(slice.timing, Sort::Total);
        let score_row = |row: &'t EventRow| {
            let baseline_row = tables.baseline.find_row(row.identity)?;
            let score = sign * (compute_total_us(row) - compute_total_us(baseline_row));
            // Dividing the score gives the float that its decimal form parses to. Multiplying the threshold does not.
            (score / 1e6 > slice.threshold_s).then_some(ScoredRow { score, row, baseline_row: Some(baseline_row) })
        };
        Self::new(slice, tables.current.rows.iter().filter_map(score_row))
    }

    /// Iterates over the events whose keys the `format_*` methods need.
    pub fn iter_locations(&self) -> impl Iterator<Item = (Identity, EventLocation)> {
        self.entries.iter().map(|entry| (entry.row.identity, entry.row.location))
    }

    /// Returns at most `slice.top` entries, ordered by descending score, then by event name and key.
    fn sort_entries<'a>(&'a self, keys: &KeyStore) -> Result<Vec<&'a ScoredRow<'t>>> {
        let prefix_limit =
            compute_prefix_limit(self.entries.iter().map(|entry| keys.get_byte_count(entry.row.identity)));
        let add_sort_key = |entry: &'a ScoredRow<'t>| {
            Ok((entry, (keys.read_key_prefix(entry.row.identity, prefix_limit)?, entry.row.identity)))
        };
        let mut sorted = self.entries.iter().map(add_sort_key).collect::<Result<Vec<_>>>()?;
        sorted.sort_unstable_by(|(a, a_key), (b, b_key)| b.score.total_cmp(&a.score).then_with(|| a_key.cmp(b_key)));
        let entries: Vec<_> = sorted.into_iter().take(self.slice.top).map(|(entry, _)| entry).collect();
        anyhow::ensure!(
            entries.iter().map(|entry| keys.get_byte_count(entry.row.identity)).sum::<usize>() <= MAX_TABLE_KEY_BYTES,
            "the names in the {} rows of slice '{}' exceed the limit of {} MiB; lower --top",
            entries.len(),
            self.slice.id,
            MAX_TABLE_KEY_BYTES >> 20
        );
        Ok(entries)
    }

    /// Returns the cells of each row, in the order of [`REPORT_COLUMNS`].
    pub fn format_report_rows(&self, keys: &KeyStore) -> Result<Vec<Vec<Value>>> {
        let format_row = |(rank, &ScoredRow { row, .. }): (u64, &ScoredRow)| {
            let (name, key) = keys.read_key(row.identity)?;
            let sorts = [Sort::Total, Sort::Avg, Sort::AvgRootTu, Sort::Max];
            let times = [self.slice.timing, Timing::Inclusive, Timing::Exclusive]
                .into_iter()
                .flat_map(|timing| sorts.map(|sort| format_seconds(row.compute_metric_us(timing, sort)).into()));
            let counts = [row.totals.event_count.into(), row.trace_count.into(), row.root_tu_count.into()];
            Ok([rank.into(), name.into(), key.into()].into_iter().chain(times).chain(counts).collect())
        };
        (1..).zip(self.sort_entries(keys)?).map(format_row).collect()
    }

    pub fn format_change_rows(&self, keys: &KeyStore) -> Result<Vec<ChangeRow>> {
        let format_row = |(rank, entry): (u64, &ScoredRow)| {
            let (name, event_key) = keys.read_key(entry.row.identity)?;
            let rows = Sides { baseline: entry.baseline_row.expect("a change has a baseline row"), current: entry.row };
            let compute_metrics = |timing, sort| rows.map(|row| row.compute_metric_us(timing, sort));
            let impact = compute_metrics(self.slice.timing, Sort::Total);
            let selected = compute_metrics(self.slice.timing, self.slice.sort);
            let inclusive = compute_metrics(Timing::Inclusive, Sort::Total);
            let exclusive = compute_metrics(Timing::Exclusive, Sort::Total);
            Ok(ChangeRow {
                rank: Some(rank),
                event_name: name.to_owned(),
                event_key,
                baseline_impact_s: format_seconds(impact.baseline),
                current_impact_s: format_seconds(impact.current),
                impact_delta_s: format_seconds(impact.current - impact.baseline),
                impact_magnitude_s: format_seconds((impact.current - impact.baseline).abs()),
                baseline_selected_s: format_seconds(selected.baseline),
                current_selected_s: format_seconds(selected.current),
                selected_delta_s: format_seconds(selected.current - selected.baseline),
                selected_magnitude_s: format_seconds((selected.current - selected.baseline).abs()),
                baseline_total_inclusive_s: format_seconds(inclusive.baseline),
                current_total_inclusive_s: format_seconds(inclusive.current),
                baseline_total_exclusive_s: format_seconds(exclusive.baseline),
                current_total_exclusive_s: format_seconds(exclusive.current),
                baseline_event_count: rows.baseline.totals.event_count,
                current_event_count: rows.current.totals.event_count,
                matched_trace_count: Some(rows.current.trace_count),
            })
        };
        (1..).zip(self.sort_entries(keys)?).map(format_row).collect()
    }
}

fn format_seconds(time_us: f64) -> String {
    format!("{:.6}", time_us / 1e6)
}

/// The rankings and warnings of one slice.
pub(super) struct SliceResult<'t> {
    pub current: Ranking<'t>,
    pub comparison: Option<SliceComparison<'t>>,
    pub warnings: Vec<Warning>,
}

pub(super) struct SliceComparison<'t> {
    pub baseline: Ranking<'t>,
    pub worse: Ranking<'t>,
    pub better: Ranking<'t>,
    /// The number of identities on each side that no pair of traces shares.
    pub unmatched_key_counts: Sides<usize>,
}

impl<'t> SliceResult<'t> {
    pub fn new(slice: &'t Slice, scan: &'t ScanResult, selection_index: usize, has_baseline: bool) -> Self {
        let tables = scan.sides.as_ref().map(|side| &side.tables[selection_index]);
        let comparison = has_baseline.then(|| SliceComparison {
            baseline: Ranking::from_table(slice, &tables.baseline.all),
            worse: Ranking::from_changes(slice, tables.map(|tables| &tables.paired), 1.0),
            better: Ranking::from_changes(slice, tables.map(|tables| &tables.paired), -1.0),
            unmatched_key_counts: tables.map(|tables| tables.all.rows.len() - tables.paired.rows.len()),
        });
        let create_empty_warning = |side| Warning::NoMatchingEvents { side, filter: slice.filter_text.clone() };
        let mut warnings = Vec::new();
        if has_baseline && tables.baseline.all.rows.is_empty() {
            warnings.push(create_empty_warning(Some(Side::Baseline)));
        }
        if tables.current.all.rows.is_empty() {
            warnings.push(create_empty_warning(has_baseline.then_some(Side::Current)));
        }
        if has_baseline && scan.pair_count == 0 {
            warnings.push(Warning::NoMatchingTraceFiles);
        } else if has_baseline && tables.current.paired.rows.is_empty() {
            warnings.push(Warning::NoComparableEvents);
        }
        Self { current: Ranking::from_table(slice, &tables.current.all), comparison, warnings }
    }

    /// Returns the rankings, grouped by the trace set that their event locations refer to.
    pub fn list_rankings(&self) -> Sides<Vec<&Ranking<'t>>> {
        match &self.comparison {
            Some(SliceComparison { baseline, worse, better, .. }) => {
                Sides { baseline: vec![baseline], current: vec![worse, better, &self.current] }
            }
            None => Sides { baseline: Vec::new(), current: vec![&self.current] },
        }
    }
}
