//! Loads the last measurement of each unit in a build directory that `run` manages.

use crate::build::managed_directory::UnitRecord;
use ck_build_profile::profile::{InputWarning, Provenance};
use rayon::prelude::*;
use std::path::Path;

/// Loads the records of the units with `keys`. One profile has one granularity, so clang's records are
/// limited to the granularity of the newest.
pub(super) fn load_records(
    build_directory: &Path,
    keys: impl Iterator<Item = String>,
    warnings: &mut Vec<InputWarning>,
) -> Vec<(UnitRecord, Provenance)> {
    let mut existing: Vec<UnitRecord> =
        keys.map(|key| UnitRecord::new(build_directory, &key)).filter(UnitRecord::exists).collect();
    // In a copied build directory no record matches its object's modification time, and none of them is stale.
    if existing.iter().any(UnitRecord::is_current) {
        existing.retain(UnitRecord::is_current);
    }
    let load_record = |record: UnitRecord| record.load_profile().map(|profile| (record, profile.provenance));
    let mut records = Vec::new();
    for result in existing.into_par_iter().map(load_record).collect::<Vec<_>>() {
        match result {
            Ok(record) => records.push(record),
            Err(error) => warnings.push(InputWarning::UnreadableBuildFile { error: format!("{error:#}") }),
        }
    }
    let is_clang = |provenance: &Provenance| provenance.compilers.iter().any(|name| name.contains("clang"));
    let newest = records
        .iter()
        .map(|(_, provenance)| provenance)
        .max_by_key(|provenance| (is_clang(provenance), provenance.created));
    let (granularity_us, loaded_count) = (newest.and_then(|newest| newest.granularity_us), records.len());
    records.retain(|(_, provenance)| !is_clang(provenance) || provenance.granularity_us == granularity_us);
    records.iter_mut().for_each(|(_, provenance)| provenance.granularity_us = granularity_us);
    if records.len() < loaded_count {
        warnings.push(InputWarning::UnitsOfOtherGranularity { unit_count: loaded_count - records.len() });
    }
    records
}
