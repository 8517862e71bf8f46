//! Measures `history` on a year of nightly runs of a large project.

use anyhow::{Result, ensure};
use ck_build_analysis::testing::{History, Metric, NightlyRun, RunMetrics};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const RUN_COUNT: u64 = 365;
const UNIT_COUNT: u64 = 4500;

/// The metrics are synthetic: 3% noise, a machine speed that varies by 20%, one step change and one drift.
pub fn measure_history(directory: &Path) -> Result<()> {
    if History::open(directory).is_err() {
        let mut history = History::create(directory)?;
        for run_index in 0..RUN_COUNT {
            let get_random =
                |id: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&id.to_le_bytes(), run_index) as f64 / u64::MAX as f64;
            let create_metric = |id: u64| {
                let injected_factor = match id {
                    7 if run_index >= 200 => 1.15,
                    8 => 1.0 + 0.2 * run_index as f64 / RUN_COUNT as f64,
                    _ => 1.0,
                };
                let factor = injected_factor * (0.9 + 0.2 * get_random(u64::MAX)) * (0.95 + 0.1 * get_random(id));
                Metric { time_us: ((1 + id % 90) as f64 * 1e6 * factor) as u64, count: 50_000 }
            };
            let create_named_metrics =
                |ids: std::ops::Range<u64>| ids.map(|id| (format!("name{id}"), create_metric(id))).collect();
            let create_unit = |id| (format!("unit{id}.o"), (format!("unit{id}.cpp"), create_metric(id)));
            let (families, headers) = (create_named_metrics(5000..6000), create_named_metrics(6000..6300));
            let metrics = RunMetrics {
                units: (0..UNIT_COUNT).map(create_unit).collect(),
                families,
                headers,
                changes: Vec::new(),
            };
            let started = jiff::Timestamp::from_second(1_750_000_000 + run_index as i64 * 86_400)?;
            history.insert_run(
                "all",
                &NightlyRun { started, commit: format!("{run_index:08}"), ..NightlyRun::default() },
                &metrics,
                &[],
                "report",
            )?;
        }
    }
    let mut min_seconds = f64::INFINITY;
    for _ in 0..3 {
        let start = Instant::now();
        let output = Command::new(env!("CARGO_BIN_EXE_ck-build-analysis"))
            .args(["history", "--json=-", "--history"])
            .arg(directory)
            .output()?;
        min_seconds = min_seconds.min(start.elapsed().as_secs_f64());
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let trends: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        let findings = trends["targets"][0]["findings"].as_array().into_iter().flatten();
        let actual: Vec<_> =
            findings.map(|finding| format!("{} {} {}", finding["kind"], finding["name"], finding["to"])).collect();
        ensure!(actual == [r#""creep" "unit8.cpp" 364"#, r#""step" "unit7.cpp" 200"#], "`history` found {actual:?}");
    }
    println!(
        "`history` over {RUN_COUNT} nightly runs of {UNIT_COUNT} units: {min_seconds:.2} s, with both injected changes and no other"
    );
    Ok(())
}
