//! Writes the CSV files of each slice, and creates the slice's entry in `summary.json`.

use super::keys::KeyStore;
use super::manifest::{ComparisonManifest, CsvManifest, DirectionManifest, ReportsManifest, SliceManifest};
use super::rank::{CHANGE_COLUMNS, REPORT_COLUMNS, Ranking, SliceComparison, SliceResult};
use super::scan::ScanResult;
use super::slice::{Slice, Timing};
use super::slug::slugify;
use crate::compare::Sides;
use crate::document::csv::{escape_formula, write_csv};
use crate::document::to_file_stem;
use anyhow::Result;
use serde_json::Value;
use std::path::Path;

/// A file name can have 255 bytes, including `.csv`.
const MAX_STEM_BYTES: usize = 251;

pub(super) struct SliceWriter<'a> {
    pub output_csv: Option<&'a Path>,
    /// Whether each slice is written to a subdirectory named after its id.
    pub uses_subdirectories: bool,
    pub scan: &'a ScanResult,
    pub keys: KeyStore,
    /// The results of the slices that remain to be written, in preorder.
    pub results: std::slice::Iter<'a, SliceResult<'a>>,
    pub messages: Vec<String>,
}

impl SliceWriter<'_> {
    pub fn write_slices(&mut self, slices: &[Slice], parent_directory: &Path) -> Result<Vec<SliceManifest>> {
        let write_slice = |slice: &Slice| match self.uses_subdirectories {
            true => self.write_slice(slice, &parent_directory.join(&slice.id)),
            false => self.write_slice(slice, parent_directory),
        };
        slices.iter().map(write_slice).collect()
    }

    fn write_slice(&mut self, slice: &Slice, directory: &Path) -> Result<SliceManifest> {
        let result = self.results.next().expect("each slice has a result");
        let (id, file_name, trace_counts) = (&slice.id, format_file_name(slice, None), self.scan.count_traces());
        let (reports, comparison) = if let Some(comparison) = &result.comparison {
            self.messages.push(format!(
                "slice '{id}': {} baseline and {} current trace(s), {} paired",
                trace_counts.baseline, trace_counts.current, self.scan.pair_count
            ));
            let reports = ReportsManifest {
                baseline: Some(self.write_report(&directory.join("baseline").join(&file_name), &comparison.baseline)?),
                current: self.write_report(&directory.join("current").join(&file_name), &result.current)?,
            };
            (reports, Some(self.write_comparison(slice, &directory.join("comparison"), comparison)?))
        } else {
            self.messages.push(format!("slice '{id}': {} trace(s)", trace_counts.current));
            let path = self.output_csv.map_or_else(|| directory.join(file_name), Path::to_owned);
            (ReportsManifest { baseline: None, current: self.write_report(&path, &result.current)? }, None)
        };
        let warnings: Vec<_> = result.warnings.iter().map(|warning| warning.format_message().to_string()).collect();
        self.messages.extend(warnings.iter().map(|warning| format!("  warning: {warning}")));
        Ok(SliceManifest {
            id: id.clone(),
            title: Some(slice.title.clone()),
            filter: slice.filter_text.clone(),
            filter_label: slice.filter.format_label(),
            timing: Some(slice.timing),
            exclusive_scope: Some(slice.resolve_exclusive_scope()),
            sort: Some(slice.sort),
            top: slice.top,
            threshold_s: slice.threshold_s,
            output_dir: directory.to_string_lossy().into_owned(),
            reports,
            comparison,
            warnings,
            children: self.write_slices(&slice.children, directory)?,
        })
    }

    fn write_comparison(
        &mut self,
        slice: &Slice,
        directory: &Path,
        comparison: &SliceComparison,
    ) -> Result<ComparisonManifest> {
        let get_path = |direction| directory.join(format_file_name(slice, Some(direction)));
        let manifest = ComparisonManifest {
            matched_trace_count: self.scan.pair_count,
            worse: self.write_changes(&get_path("worse"), &comparison.worse)?,
            better: self.write_changes(&get_path("better"), &comparison.better)?,
        };
        let Sides { baseline, current } = comparison.unmatched_key_counts;
        if baseline + current > 0 {
            log_info!(
                "note: slice '{}': {baseline} baseline key(s) and {current} current key(s) occur on only one side \
                 and are not compared",
                slice.id
            );
        }
        Ok(manifest)
    }

    fn write_report(&mut self, path: &Path, ranking: &Ranking) -> Result<CsvManifest> {
        self.write_rows(path, REPORT_COLUMNS, ranking.format_report_rows(&self.keys)?.into_iter().map(Ok))
    }

    fn write_changes(&mut self, path: &Path, ranking: &Ranking) -> Result<DirectionManifest> {
        let rows = ranking.format_change_rows(&self.keys)?;
        let cells = rows.iter().map(|row| {
            let mut object = serde_json::to_value(row)?;
            Ok(CHANGE_COLUMNS.split(',').map(|column| object[column].take()).collect())
        });
        let CsvManifest { csv, row_count } = self.write_rows(path, CHANGE_COLUMNS, cells)?;
        Ok(DirectionManifest { csv, row_count, rows })
    }

    /// Writes a CSV file. `columns` is the comma-separated header, and each of `rows` has a cell for each column.
    fn write_rows(
        &mut self,
        path: &Path,
        columns: &str,
        mut rows: impl ExactSizeIterator<Item = Result<Vec<Value>>>,
    ) -> Result<CsvManifest> {
        let row_count = rows.len();
        let format_cell = |(column, cell): (&str, &Value)| match cell.as_str() {
            Some(seconds) if column.ends_with("_s") => seconds.to_owned(),
            Some(text) => escape_formula(text).into_owned(),
            None => cell.to_string(),
        };
        write_csv(path, columns.split(','), |csv| {
            rows.try_for_each(|row| Ok(csv.write_record(columns.split(',').zip(&row?).map(format_cell))?))
        })?;
        self.messages.push(format!("  wrote {row_count} row(s) to {}", path.display()));
        Ok(CsvManifest { csv: path.to_string_lossy().into_owned(), row_count })
    }
}

/// Returns `top-N-LABEL-TIMING[-SCOPE]-by-SORT[-DIRECTION][-TAG].csv`.
fn format_file_name(slice: &Slice, direction: Option<&str>) -> String {
    let scope = (slice.timing == Timing::Exclusive).then(|| slice.resolve_exclusive_scope().to_string());
    let leading_parts = [format!("top-{}", slice.top), slice.filter.format_label(), slice.timing.to_string()];
    let parts = leading_parts.into_iter().chain(scope).chain([format!("by-{}", slice.sort)]);
    let parts = parts.chain(direction.map(str::to_owned)).chain(slice.tag.clone());
    let stem = parts.map(|part| slugify(&part)).collect::<Vec<_>>().join("-");
    format!("{}.csv", if stem.len() > MAX_STEM_BYTES { to_file_stem(&stem) } else { stem })
}
