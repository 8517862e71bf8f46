//! Interrupted runs, manual runs and failing hooks lose neither an alert nor a baseline.

use super::history::{add_settings, read_trends};
use crate::support::{CommandOutput, PROGRAM, Sandbox, create_slot_project, set_slot_count};
use ck_build_analysis::testing::{History, NightlyRun, RunMetrics};
use rustix::process::{Pid, Signal, kill_process};
use std::process::Stdio;

const HOOK: &str = "on_regression = 'test ! -e ../offline && echo \"$CK_BUILD_ANALYSIS_SUMMARY\" >>../alerts'\n";

fn run_nightly(sandbox: &Sandbox, arguments: &[&str]) -> CommandOutput {
    sandbox.run_cli(&[&["nightly", "run", "--host"], arguments].concat())
}

fn commit_regression(sandbox: &Sandbox) -> String {
    set_slot_count(sandbox, 2010);
    sandbox.commit_all("Add slots")
}

fn count_alerts(sandbox: &Sandbox) -> usize {
    std::fs::read_to_string(sandbox.get_path("../alerts")).unwrap_or_default().matches("app: Slower by").count()
}

#[test]
fn the_next_run_delivers_the_alert_of_a_killed_run() {
    for signal in [Signal::TERM, Signal::KILL] {
        let Some(sandbox) = create_slot_project() else { return };
        let (pause, started) = (sandbox.get_path("../pause"), sandbox.get_path("../started"));
        sandbox.write_file("wait.sh", format!("while [ -e {pause:?} ]; do touch {started:?}; sleep 0.1; done"));
        let targets = "add_custom_target(wait COMMAND sh ${CMAKE_SOURCE_DIR}/wait.sh)\n\
                       add_library(second OBJECT other.cpp)\nadd_dependencies(second wait)\n";
        sandbox.write_file("CMakeLists.txt", sandbox.read_file("CMakeLists.txt") + targets);
        add_settings(&sandbox, &format!("[nightly]\ntargets = ['app', 'second']\n{HOOK}"));
        sandbox.commit_all("Add a second target");
        run_nightly(&sandbox, &["app"]).assert_success();

        commit_regression(&sandbox);
        std::fs::write(&pause, "").unwrap();
        let mut command = sandbox.create_command(PROGRAM);
        command.args(["nightly", "run", "--host", "--fail-on-regression"]).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        while !started.exists() {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        child.wait().unwrap();
        std::fs::remove_file(&pause).unwrap();
        assert_eq!(count_alerts(&sandbox), 0);

        run_nightly(&sandbox, &["--fail-on-regression", "--output=-"])
            .assert_exit_code(3)
            .assert_stdout_contains("Undelivered alerts");
        run_nightly(&sandbox, &["app", "--fail-on-regression"]).assert_success();
        assert_eq!(count_alerts(&sandbox), 1);
    }
}

#[test]
fn a_failed_hook_is_retried() {
    let Some(sandbox) = create_slot_project() else { return };
    add_settings(&sandbox, &format!("[nightly]\ntargets = ['app']\n{HOOK}"));
    run_nightly(&sandbox, &[]).assert_success();
    commit_regression(sandbox.write_file("../offline", ""));
    run_nightly(&sandbox, &[]).assert_exit_code(1).assert_stderr_contains("the next run retries");
    std::fs::remove_file(sandbox.get_path("../offline")).unwrap();
    run_nightly(&sandbox, &[]).assert_success();
    assert_eq!(count_alerts(&sandbox), 1);
}

#[test]
fn manual_runs_do_not_replace_the_baseline() {
    let Some(sandbox) = create_slot_project() else { return };
    // Each manual run evicts the baseline's profile, so its commit has to be rebuilt.
    add_settings(&sandbox, "[nightly]\ntargets = ['app']\nkeep_profiles = 1\n");
    let good = sandbox.commit_all("Profile each night");
    run_nightly(&sandbox, &[]).assert_success();
    let bad = commit_regression(&sandbox);
    sandbox.run_tool("git", &["branch", "feature"]);
    run_nightly(&sandbox, &["--granularity", "10"]).assert_success().assert_stdout_contains("Not compared");
    run_nightly(&sandbox, &["--ref", "feature"]).assert_success().assert_stdout_contains("Slower by");
    run_nightly(&sandbox, &["--threshold", "100000%"]).assert_success().assert_stdout_contains("No change");
    run_nightly(&sandbox, &["--fail-on-regression"])
        .assert_exit_code(3)
        .assert_stdout_contains(&format!("{good:.10}..{bad:.10}"));

    let trends = read_trends(&sandbox);
    let findings = trends["findings"].as_array().unwrap();
    assert!(findings.iter().any(|finding| finding["from"] == 0 && finding["to"] == 4), "{trends}");
    assert_eq!(trends["marks"].as_array().unwrap().len(), 1);
}

#[test]
fn a_manual_run_leaves_the_exit_code_to_the_scheduled_run() {
    let Some(sandbox) = create_slot_project() else { return };
    run_nightly(&sandbox, &["app", "--fail-on-regression"]).assert_success();
    commit_regression(&sandbox);
    run_nightly(&sandbox, &["app"]).assert_success().assert_stdout_contains("Slower by");
    run_nightly(&sandbox, &["app", "--fail-on-regression"]).assert_exit_code(3).assert_stdout_contains("Slower by");
}

#[test]
fn a_copied_project_builds_its_own_commits() {
    let Some(original) = create_slot_project() else { return };
    run_nightly(&original, &["app"]).assert_success();
    let copy = Sandbox::new();
    copy.run_tool("cp", &["-aT", original.root.to_str().unwrap(), "."]);
    let commit = commit_regression(&copy);
    run_nightly(&copy, &["app"]).assert_success().assert_stdout_contains("Slower by");
    run_nightly(&original, &["app", "--fail-on-regression"]).assert_success();
    assert_eq!(read_trends(&copy)["nights"][1]["commit"], commit);
    assert_eq!(read_trends(&original)["findings"], serde_json::json!([]));
}

#[test]
fn a_regression_in_an_inconclusive_run_is_reported_by_the_next_run() {
    let Some(sandbox) = create_slot_project() else { return };
    run_nightly(&sandbox, &["app"]).assert_success();
    let bad = commit_regression(&sandbox);
    // Records the nightly run of `bad` as if its comparison had stopped at the repeat limit.
    let mut history = History::create(&sandbox.get_path(".ck-build-analysis/history")).unwrap();
    let baseline = history.list_runs("app", jiff::Timestamp::MIN).unwrap().remove(0);
    let expected_range = format!("{:.10}..{bad:.10}", baseline.run.commit);
    let verdict = serde_json::from_value("cannot-tell".into()).unwrap();
    let nightly_run = NightlyRun { commit: bad, verdict, baseline_id: Some(baseline.id), ..baseline.run };
    history.insert_run("app", &nightly_run, &RunMetrics::default(), &[], "reports/inconclusive.md").unwrap();

    run_nightly(&sandbox, &["app", "--fail-on-regression"]).assert_exit_code(3).assert_stdout_contains(&expected_range);
    run_nightly(&sandbox, &["app", "--fail-on-regression"]).assert_success();
}
