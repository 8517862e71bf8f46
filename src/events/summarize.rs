//! Runs `summarize`: aggregates the traces, ranks the rows of each slice and writes the outputs.

use super::filter::{Filter, NAMED_FILTERS, Selection, WHOLE_TRACE_EVENT};
use super::identity::SelectionMask;
use super::keys::KeyStore;
use super::manifest::{Manifest, Mode, SCHEMA_VERSION, SliceManifest};
use super::paths::RepoRoot;
use super::rank::SliceResult;
use super::scan::{ScanResult, scan_traces};
use super::slice::Slice;
use super::trace_set::TraceSet;
use super::traces::{find_compiler_traces, make_no_traces_error};
use super::writer::SliceWriter;
use crate::compare::Sides;
use crate::document::replace_control_characters;
use crate::system::error::UsageError;
use crate::system::output::{self, OutputKind};
use crate::system::spelling::format_suggestions;
use anyhow::{Result, bail};
use std::path::{Path, PathBuf};

/// The resolved options of `summarize`. All paths are absolute.
pub struct SummarizeRequest {
    pub trace_dir: PathBuf,
    pub repo_root: RepoRoot,
    pub baseline_dir: Option<PathBuf>,
    pub baseline_repo_root: RepoRoot,
    pub output_dir: PathBuf,
    pub output_csv: Option<PathBuf>,
    pub slices: Vec<Slice>,
    /// If true, each slice gets its own subdirectory, and a slice without rows is not an error.
    pub has_slices_file: bool,
}

impl SummarizeRequest {
    /// Writes all outputs. Returns the text for the user, which lists the written files and the warnings.
    pub fn write_reports(&self) -> Result<String> {
        let slices = Slice::flatten_tree(&self.slices);
        let (selections, selection_indexes) = deduplicate_selections(&slices)?;
        let trace_sets = self.find_trace_sets(&selections)?;
        let scan = scan_traces(&trace_sets, &selections)?;
        self.check_scan(&scan)?;
        let results: Vec<_> = (slices.iter().zip(selection_indexes))
            .map(|(slice, selection_index)| SliceResult::new(slice, &scan, selection_index, self.has_baseline()))
            .collect();
        let mut writer = SliceWriter {
            output_csv: self.output_csv.as_deref(),
            uses_subdirectories: self.has_slices_file,
            scan: &scan,
            keys: load_keys(&trace_sets, &scan, &results)?,
            results: results.iter(),
            messages: Vec::new(),
        };
        let slices = writer.write_slices(&self.slices, &self.output_dir)?;
        let path = self.output_dir.join("summary.json");
        let json = self.create_manifest(&scan, slices).to_sorted_json()?;
        output::write_result(&path, OutputKind::SummaryManifest, |output| Ok(writeln!(output, "{json:#}")?))?;
        writer.messages.push(format!("wrote {}", path.display()));
        Ok(writer.messages.iter().map(|line| replace_control_characters(line) + "\n").collect())
    }

    fn has_baseline(&self) -> bool {
        self.baseline_dir.is_some()
    }

    /// Without a baseline directory, the baseline set is empty.
    fn find_trace_sets<'a>(&'a self, selections: &'a [Selection]) -> Result<Sides<TraceSet<'a>>> {
        // In a comparison, any child that both traces contain is subtracted from its parent, even if it is not
        // selected.
        let labels_all_events =
            self.has_baseline() && selections.iter().any(|selection| !selection.subtracts_only_selected);
        let find_files = |directory: &Path, other_directory: Option<&Path>| -> Result<_> {
            let mut files = find_compiler_traces(directory)?;
            if let Some(nested) = other_directory.filter(|other| *other != directory && other.starts_with(directory)) {
                files.retain(|file| !file.path.starts_with(nested));
            }
            Ok(files)
        };
        let baseline_directory = self.baseline_dir.as_deref();
        let current = find_files(&self.trace_dir, baseline_directory)?;
        let baseline = baseline_directory.map(|directory| find_files(directory, Some(&self.trace_dir))).transpose()?;
        Ok(Sides {
            baseline: TraceSet::new(
                baseline.unwrap_or_default(),
                &self.baseline_repo_root,
                selections,
                labels_all_events,
            ),
            current: TraceSet::new(current, &self.repo_root, selections, labels_all_events),
        })
    }

    /// Fails if a directory has no trace, or if the only report is empty. Logs the number of unpaired traces.
    fn check_scan(&self, scan: &ScanResult) -> Result<()> {
        let trace_counts = scan.count_traces();
        if trace_counts.current == 0 {
            return Err(make_no_traces_error(&self.trace_dir));
        }
        match &self.baseline_dir {
            Some(directory) if trace_counts.baseline == 0 => return Err(make_no_traces_error(directory)),
            Some(_) if trace_counts.iter().any(|&count| count > scan.pair_count) => log_info!(
                "note: {} baseline trace(s) and {} current trace(s) are unpaired and are not compared",
                trace_counts.baseline - scan.pair_count,
                trace_counts.current - scan.pair_count
            ),
            None if !self.has_slices_file && scan.sides.current.tables[0].all.rows.is_empty() => {
                let slice = &self.slices[0];
                let hint = self.explain_empty_report(slice);
                bail!("no events matched filter '{}' in {} trace(s){hint}", slice.filter_text, trace_counts.current)
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns a message suffix with the most likely reason that `slice` has no rows.
    fn explain_empty_report(&self, slice: &Slice) -> String {
        match (&slice.filter, &slice.scope) {
            (Filter::Regex(_), _) => {
                format_suggestions(&slice.filter_text, NAMED_FILTERS.iter().map(|filter| filter.name))
            }
            (filter, _) if filter.is_header_filter() => {
                format!(
                    "; this filter lists only headers under {}, so check --repo-root",
                    self.repo_root.path().display()
                )
            }
            (_, Some(scope)) => {
                format!("; the scope filter is `{}`; pass --scope-filter '' to disable it", scope.text())
            }
            _ => String::new(),
        }
    }

    fn create_manifest(&self, scan: &ScanResult, slices: Vec<SliceManifest>) -> Manifest {
        let format_path = |path: &Path| path.to_string_lossy().into_owned();
        let Sides { baseline, current } = scan.sides.as_ref().map(|side| &side.read_status.skipped[..]);
        Manifest {
            schema_version: SCHEMA_VERSION,
            mode: if self.has_baseline() { Mode::Comparison } else { Mode::Single },
            trace_dir: format_path(&self.trace_dir),
            baseline_dir: self.baseline_dir.as_deref().map(format_path),
            repo_root: format_path(self.repo_root.path()),
            baseline_repo_root: format_path(self.baseline_repo_root.path()),
            slices,
            skipped: current.iter().chain(baseline).map(Into::into).collect(),
        }
    }
}

/// Reads the event names and keys of all rows that `results` can print.
fn load_keys(trace_sets: &Sides<TraceSet>, scan: &ScanResult, results: &[SliceResult]) -> Result<KeyStore> {
    let mut keys = KeyStore::default();
    for root_tu in scan.sides.iter().flat_map(|side| &side.root_tus) {
        keys.insert_key(WHOLE_TRACE_EVENT, root_tu)?;
    }
    let rankings: Vec<_> = results.iter().map(SliceResult::list_rankings).collect();
    let current_rankings = rankings.iter().flat_map(|rankings| &rankings.current);
    keys.fetch_keys(&trace_sets.current, current_rankings.flat_map(|ranking| ranking.iter_locations()))?;
    let baseline_rankings = rankings.iter().flat_map(|rankings| &rankings.baseline);
    keys.fetch_keys(&trace_sets.baseline, baseline_rankings.flat_map(|ranking| ranking.iter_locations()))?;
    Ok(keys)
}

/// Returns the distinct selections of `slices`, and for each slice the index of its selection.
fn deduplicate_selections(slices: &[&Slice]) -> Result<(Vec<Selection>, Vec<usize>), UsageError> {
    let (mut selections, mut indexes) = (Vec::new(), Vec::new());
    for selection in slices.iter().map(|slice| slice.to_selection()) {
        indexes.push(selections.iter().position(|existing| *existing == selection).unwrap_or_else(|| {
            selections.push(selection);
            selections.len() - 1
        }));
        if selections.len() > SelectionMask::BITS as usize {
            return Err(UsageError(format!(
                "the slices use more than {} combinations of filter and scope; split the --slices file",
                SelectionMask::BITS
            )));
        }
    }
    Ok((selections, indexes))
}
