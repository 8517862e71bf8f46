//! Analyzes arbitrary bytes as a trace. The result must not depend on the chunk count, and its metrics must be
//! consistent.
#![no_main]

use ck_build_profile::importer::analyze_trace;
use ck_build_profile::profile::{Provenance, Recorder, Tables, Unit};
use std::path::Path;

fn summarize_trace(path: &Path, chunk_count: usize) -> String {
    let recorder = Recorder::new().unwrap();
    let passes = match analyze_trace(path, "host", chunk_count, &recorder, &Default::default()).unwrap() {
        Ok(passes) => passes,
        Err(error) => return error.to_string(),
    };
    let profile = recorder.finish(Provenance::default(), vec![Unit { passes, ..Unit::default() }], None, Vec::new());
    for (_, pass) in profile.iter_passes() {
        Tables::load(&profile, pass).expect("recorded tables are valid");
    }
    let families: Vec<_> = profile.sum_family_costs().unwrap().iter().map(|row| (row.name, row.cost)).collect();
    assert!(families.iter().all(|(_, cost)| cost.self_us <= cost.total_us));
    assert!(families.iter().map(|(_, cost)| cost.self_us).sum::<u64>() <= profile.compute_totals().template_us);
    format!("{:?} {families:?}", profile.compute_totals())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    assert_eq!(summarize_trace(file.path(), 1), summarize_trace(file.path(), 3));
});
