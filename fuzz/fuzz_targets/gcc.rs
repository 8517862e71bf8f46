//! Analyzes arbitrary bytes as a GCC trace, which ends with a time report. Its metrics must be consistent.
#![no_main]

use ck_build_profile::importer::{GCC_TRACE_EXTENSION, analyze_trace};
use ck_build_profile::profile::{Provenance, Recorder, Tables, Unit};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::with_suffix(format!(".{GCC_TRACE_EXTENSION}")).unwrap();
    std::fs::write(&file, bytes).unwrap();
    let recorder = Recorder::new().unwrap();
    let Ok(passes) = analyze_trace(file.path(), "host", 1, &recorder, &Default::default()).unwrap() else { return };
    let profile = recorder.finish(Provenance::default(), vec![Unit { passes, ..Unit::default() }], None, Vec::new());
    for (_, pass) in profile.iter_passes() {
        let tables = Tables::load(&profile, pass).expect("recorded tables are valid");
        assert_eq!(tables.phases.iter().map(|row| row.cost.self_us).sum::<u64>(), pass.metrics.compile_us);
        assert_eq!(tables.headers.iter().map(|row| row.cost.self_us).sum::<u64>(), pass.metrics.header_us);
        assert!(pass.metrics.frontend_us + pass.metrics.backend_us <= pass.metrics.compile_us);
        assert!(profile.load_include_edges(pass).unwrap().len() >= tables.includes.len());
    }
});
