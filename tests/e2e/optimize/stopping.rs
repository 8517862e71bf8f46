//! The test command, bisection, and runs that end early.

use super::*;
use crate::run::signals::{is_compiling, send_signal_and_wait, wait_until};
use rustix::process::Signal;
use std::process::{Child, Stdio};

const ARGUMENTS: [&str; 2] = ["all", "--kind=unity-build"];

/// Returns a project with one fix for each of two targets. Its tests fail if both have a unity build. If one
/// fix has passed by then, they first run `second_command`, in which `PROJECT_ROOT` is the user's checkout.
fn create_two_target_project(second_command: &str) -> Option<Sandbox> {
    let project = create_slow_project()?;
    write_slow_sources(&project, "", &["e", "f"]);
    project.write_file(
        "CMakeLists.txt",
        generate_cmake_lists("add_library(x a.cpp b.cpp c.cpp d.cpp)\nadd_library(y e.cpp f.cpp)"),
    );
    let second_command = second_command.replace("PROJECT_ROOT", project.root.to_str().unwrap());
    let script = format!(
        "[ $(grep -c 'unity_.*o:' build.ninja) -lt 2 ] && touch -a $(grep -q unity_ build.ninja && echo passed || echo base) && exit\n\
         [ -e passed ] && {{ rm passed; {second_command}; }}\necho 'error: both targets'; exit 1"
    );
    set_test_command(&project, &script);
    Some(project)
}

/// Starts a run that blocks in its tests after it has verified one fix.
fn start_blocked_run() -> Option<(Sandbox, Child)> {
    let project = create_two_target_project("flock 'PROJECT_ROOT/hang' sleep 300")?;
    project.write_file("hang", "");
    let mut command = project.create_command(crate::support::PROGRAM);
    command.args(["optimize", "-j1", "--time-limit=1h", "--apply", "--json=outcome.json"]).args(ARGUMENTS);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the tests block", || {
        assert_eq!(child.try_wait().unwrap(), None);
        is_compiling(&project)
    });
    Some((project, child))
}

#[test]
fn batch_that_fails_the_tests_is_bisected() {
    let Some(project) = create_two_target_project("true") else { return };
    let outcome =
        run_optimize(&project, &ARGUMENTS).assert_success().assert_stderr_contains("Splitting the batch").parse_json();
    assert_eq!(list_accepted_kinds(&outcome), ["unity-build"], "{outcome}");
    assert_eq!(outcome["fixes"][1]["reason"], "the tests fail: error: both targets");
}

#[test]
fn tests_that_fail_without_a_fix_are_an_error() {
    let Some(project) = create_slow_project() else { return };
    set_test_command(&project, "echo no GPU; false");
    run_optimize(&project, &ARGUMENTS).assert_exit_code(1).assert_stderr_contains("fails before any change:\nno GPU");
}

#[test]
fn interrupt_keeps_the_verified_fix_and_applies_nothing() {
    let Some((project, child)) = start_blocked_run() else { return };
    assert_eq!(send_signal_and_wait(child, Signal::INT), Some(130));
    assert!(!is_compiling(&project));
    let outcome = project.read_json("outcome.json");
    assert_eq!((list_accepted_kinds(&outcome), &outcome["stopped_by"]), (vec!["unity-build"], &"interrupt".into()));
    assert!(!project.read_file("CMakeLists.txt").contains("UNITY"));
    project.run_tool("git", &["apply", ".ck-build-analysis/optimize.patch"]);
}

#[test]
fn run_after_a_kill_stops_the_orphans_and_starts_from_the_unedited_files() {
    let Some((project, child)) = start_blocked_run() else { return };
    send_signal_and_wait(child, Signal::KILL);
    assert!(is_compiling(&project) && !project.read_file("CMakeLists.txt").contains("UNITY"));
    set_test_command(&project, "true");
    let outcome = run_optimize(&project, &ARGUMENTS).assert_success().parse_json();
    assert_eq!(list_accepted_kinds(&outcome), ["unity-build"; 2], "{outcome}");
    assert!(!is_compiling(&project));
}

#[test]
fn time_limit_stops_a_running_step() {
    let Some(project) = create_slow_project() else { return };
    project.write_file("CMakeLists.txt", generate_cmake_lists("execute_process(COMMAND sleep 300)"));
    let outcome = run_optimize(&project, &["all", "--time-limit=1s"]).assert_success().parse_json();
    assert_eq!((&outcome["stopped_by"], &outcome["patch"]), (&"time-limit".into(), &Value::Null));
}
