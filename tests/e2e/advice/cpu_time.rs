//! Costs and savings on a loaded machine, where trace spans take longer than the CPU time.

use super::{Instantiation, MS, create_instantiation, run_advise, write_instantiations};
use crate::support::Sandbox;
use ck_build_profile::profile::{Profile, ResourceUsage};

const PROFILE: &str = "loaded.ckprofile";

/// Saves a unit of 4,400 ms of wall time and `cpu_ms` of CPU time, whose trace has 4,000 ms of recursion.
fn save_profile(cpu_ms: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    let add_level =
        |inner: Option<Instantiation>, depth| Some(create_instantiation(format!("app::Count<{depth}>"), 200, inner));
    write_instantiations(&sandbox, "traces/a.cpp.json", (0..20).fold(None, add_level).as_slice());
    sandbox.run_cli(&["analyze", "traces", "--granularity=1", "--save", PROFILE]).assert_success();
    let mut profile = Profile::open(&sandbox.get_path(PROFILE)).unwrap();
    profile.units[0].wall_us = Some(4400 * MS);
    profile.units[0].usage = Some(ResourceUsage { cpu_us: cpu_ms * MS, peak_memory_bytes: 1 << 20 });
    crate::support::save_profile(&profile, &sandbox.get_path(PROFILE));
    sandbox
}

#[test]
fn savings_and_their_evidence_are_cpu_time() {
    for (cpu_ms, expected_ms, evidence) in [(4400, 4000, "take 4.00 s"), (1100, 1000, "take 1.00 s")] {
        let item = &run_advise(&save_profile(cpu_ms), "recursive-template", &[PROFILE, "-j1"])[0];
        assert_eq!([&item["saving_us"], &item["wall_saving_us"]], [expected_ms * MS; 2]);
        assert!(item["evidence"][0].as_str().unwrap().contains(evidence), "{item}");
    }
}

#[test]
fn why_reports_cpu_time() {
    let sandbox = save_profile(1100);
    let why = sandbox.run_cli(&["why", "app::Count", PROFILE, "--json=-"]).assert_success().parse_json();
    assert_eq!([&why["total_us"], &why["own_code"][0]["us"], &why["count"]], [1000 * MS, 1000 * MS, 20]);
    assert!(
        sandbox
            .run_cli(&["why", "app::Count", PROFILE])
            .assert_success()
            .stdout
            .contains("1.00 s of CPU time in total")
    );
}

#[test]
fn report_shows_cpu_time_first_and_keeps_unscaled_trace_totals() {
    let sandbox = save_profile(1100);
    let report = sandbox.run_cli(&["analyze", PROFILE, "--json=-"]).assert_success().parse_json();
    assert_eq!([&report["cpu_us"], &report["units"][0]["duration_us"]], [1100 * MS; 2]);
    assert_eq!([&report["totals"]["compile_us"], &report["families"][0]["total_us"]], [4201 * MS, 4000 * MS]);
    let terminal = sandbox.run_cli(&["analyze", PROFILE]).assert_success().stdout;
    let first_row: Vec<&str> = terminal.lines().nth(1).unwrap().split_whitespace().take(5).collect();
    assert_eq!(first_row, ["Compile", "time", "1.10", "s", "CPU"]);
    assert!(
        sandbox.run_cli(&["analyze", PROFILE, "--output=-"]).assert_success().stdout.contains("**CPU Time:** 1.10 s")
    );
}
