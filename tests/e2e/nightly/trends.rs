//! The values that `history` reports, and histories that were created with schema 1.

use super::history::{add_settings, read_trends};
use crate::support::{Sandbox, create_slot_project, set_slot_count};
use ck_build_analysis::testing::{History, Metric, NightlyRun, RunMetrics};
use ck_build_profile::profile::Profile;
use jiff::Timestamp;
use serde_json::json;

fn copy_schema_1_history(sandbox: &Sandbox) {
    sandbox.run_tool("cp", &["-r", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/history-schema-1"), "history"]);
}

#[test]
fn history_and_the_comparison_report_the_same_change_from_any_directory() {
    let Some(sandbox) = create_slot_project() else { return };
    add_settings(&sandbox, "[budgets]\nthreshold = '30%'\n[code]\nhidden_prefix = 'Sl'\n");
    sandbox.run_cli(&["nightly", "run", "app", "--host"]).assert_success();
    set_slot_count(&sandbox, 2010);
    sandbox.commit_all("Add slots");
    let summary = sandbox.run_cli(&["nightly", "run", "app", "--host"]).assert_success().stdout;
    let percentage = summary.split_once('(').unwrap().1.split_once(' ').unwrap().0;
    let project_output = sandbox.run_cli(&["history"]).assert_success().assert_stdout_contains(percentage).stdout;

    let directory = sandbox.get_path(".ck-build-analysis/history");
    assert_eq!(
        Sandbox::new().run_cli(&["history", "--history", directory.to_str().unwrap()]).assert_success().stdout,
        project_output
    );
    let sum_cpu_us = |entry: std::fs::DirEntry| -> u64 {
        Profile::open(&entry.path()).unwrap().units.iter().map(|unit| unit.usage.unwrap().cpu_us).sum()
    };
    let mut expected: Vec<_> = directory.join("profiles").read_dir().unwrap().flatten().map(sum_cpu_us).collect();
    expected.sort_unstable();
    let trends = read_trends(&sandbox);
    // The series starts at the measured CPU time, and rises by the change that the comparison reported for the units.
    let unit_findings = trends["findings"].as_array().unwrap().iter().filter(|finding| finding["scope"] == "unit");
    expected[1] = expected[0] + unit_findings.map(|finding| finding["change_us"].as_u64().unwrap()).sum::<u64>();
    assert_eq!(trends["total"]["us"], json!(expected));
}

#[test]
fn schema_1_is_migrated_and_the_switch_to_cpu_time_is_not_a_step() {
    let sandbox = Sandbox::new();
    copy_schema_1_history(&sandbox);
    let read_fixture_trends = || {
        sandbox.run_cli(&["history", "--history=history", "--json=-"]).assert_success().parse_json()["targets"][0]
            .clone()
    };
    let read_database = || std::fs::read(sandbox.get_path("history/history.sqlite")).unwrap();
    let (original_bytes, before) = (read_database(), read_fixture_trends());
    assert!(read_database() == original_bytes, "reading the history changed its file");
    let mut database = History::create(&sandbox.get_path("history")).unwrap();
    assert_eq!(read_fixture_trends(), before);

    // The CPU time is a tenth of the last wall time, as after nightly runs under heavy load.
    for day in 1..=6 {
        let last = database.list_runs("tiles", Timestamp::MIN).unwrap().pop().unwrap();
        let nightly_run = NightlyRun {
            started: last.run.started + jiff::SignedDuration::from_hours(24),
            commit: format!("commit{day}"),
            ref_name: Some("refs/heads/main".into()),
            environment: last.run.environment,
            baseline_id: Some(last.id),
            ..NightlyRun::default()
        };
        let mut figures = RunMetrics::default();
        figures.units.insert("all.o".into(), ("all.cpp".into(), Metric { time_us: 55_000, count: 420 }));
        database.insert_run("tiles", &nightly_run, &figures, &[], "report.md").unwrap();
    }
    let after = read_fixture_trends();
    assert_eq!((&after["findings"], &after["marks"]), (&before["findings"], &json!([])));
    assert_eq!(after["total"]["us"].as_array().unwrap()[5..], [55_000; 7]);
}

#[test]
fn only_a_new_compiler_build_is_a_compiler_change() {
    let (Some(sandbox), Some(clang)) = (create_slot_project(), crate::support::find_clang()) else { return };
    let write_compiler = |build: &str| {
        let rewrite = format!("s/clang version \\([0-9.]*\\).*/clang version \\1 (roc-{build})/");
        let probe = format!("{clang} \"$@\" 2>&1 | sed '{rewrite}' >&2");
        let script = format!("case \"$*\" in *-###*|*--version*) {probe};; *) exec {clang} \"$@\";; esac");
        crate::support::write_script(&sandbox, "../bin/clang++", &script);
    };
    let compiler = format!("-DCMAKE_CXX_COMPILER={}", sandbox.get_path("../bin/clang++").display());
    let run_nightly =
        || sandbox.run_cli(&["nightly", "run", "app", "--host", "--history=../history", &compiler]).assert_success();
    write_compiler("7.0.1");
    run_nightly();

    // Replaces that nightly run with its schema 1 form: no ref, and the compiler's short name.
    let directory = sandbox.get_path("../history");
    let mut nightly_run = History::open(&directory).unwrap().list_runs("app", Timestamp::MIN).unwrap().remove(0).run;
    let profile_path = directory.join("profiles").read_dir().unwrap().next().unwrap().unwrap().path();
    let mut profile = Profile::open(&profile_path).unwrap();
    let version = sandbox.run_tool(clang, &["-dumpversion"]);
    profile.provenance.compilers = vec![format!("clang {}", version.trim())];
    crate::support::save_profile(&profile, &directory.join("old.ckprofile"));
    nightly_run.environment.compilers.clone_from(&profile.provenance.compilers);
    (nightly_run.ref_name, nightly_run.threshold, nightly_run.environment.variables, nightly_run.is_wall_time) =
        (None, None, None, true);
    std::fs::remove_file(directory.join("history.sqlite")).unwrap();
    let figures = RunMetrics::from_profiles(&[profile], None).unwrap();
    History::create(&directory)
        .unwrap()
        .insert_run("app", &nightly_run, &figures, &["old.ckprofile".into()], "old.md")
        .unwrap();

    run_nightly().assert_stdout_contains("app: No change");
    write_compiler("7.1.1");
    set_slot_count(&sandbox, 2010);
    sandbox.commit_all("Add slots");
    run_nightly().assert_stdout_contains("Not compared, since the compiler changed");
}
