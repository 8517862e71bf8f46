//! Finds the units, targets and tests that an edit of some files affects, without building.

mod ctest;
mod files;
mod propagation;

pub use files::{list_changed_files, resolve_file_arguments};

use crate::includes::rebuild::{AffectedUnit, Impact, IndexSet, RebuildAnalysis, RebuildReport};
use crate::warning::Warning;
use anyhow::Result;
use propagation::AffectedOutputs;
use std::cmp::Reverse;

/// Each of `files` is absolute or relative to the project root. With `ranks_edges`, the report lists every file, and
/// the includes that spread their cost. Otherwise it lists only the files that a unit reads.
pub fn report_impact(analysis: &RebuildAnalysis, files: Vec<String>, ranks_edges: bool) -> Result<RebuildReport> {
    let unit_sets = analysis.find_units(&files);
    let mut headers = analysis.compute_costs(&files.iter().map(String::as_str).zip(&unit_sets).collect::<Vec<_>>());
    headers.retain(|header| ranks_edges || header.time.unit_count > 0);
    let edges = if ranks_edges { analysis.rank_edges(&files)? } else { Default::default() };
    let mut report = RebuildReport::new(analysis, headers, edges);

    let mut units = IndexSet::default();
    unit_sets.iter().for_each(|file_units| units.insert_all(file_units));
    let outputs = AffectedOutputs::new(analysis, &files, units)?;
    let build_files: Vec<String> = files.iter().filter(|path| files::is_build_file(path)).cloned().collect();
    report.warnings.extend((!build_files.is_empty()).then_some(Warning::BuildFilesChanged { files: build_files }));
    let tests = ctest::list_affected_tests(analysis, &outputs).unwrap_or_else(|error| {
        report.warnings.push(Warning::TestsUnknown { reason: format!("{error:#}") });
        Vec::new()
    });
    let describe_unit = |unit_index: usize| {
        let unit = &analysis.profile.units[unit_index];
        let cpu_us = analysis.model.get_cpu_us(unit_index);
        AffectedUnit { name: unit.name.clone(), target: unit.target.clone(), cpu_us }
    };
    let mut units: Vec<_> = outputs.units.iter().map(describe_unit).collect();
    units.sort_by_key(|unit| Reverse(unit.cpu_us));
    let (time, targets) = (analysis.model.predict_time(&outputs.units), Vec::from_iter(outputs.targets));
    Ok(RebuildReport { impact: Some(Impact { files, time, units, targets, tests }), ..report })
}
