//! Nightly runs, their history, and the bisection of a regression, on real builds.

use super::history::{add_settings, read_trends};
use crate::support::{Sandbox, create_slot_project, set_slot_count};
use serde_json::Value;

#[test]
fn a_slow_commit_is_detected_and_bisected() {
    let Some(upstream) = create_slot_project() else { return };
    let hook = r#"echo "$CK_BUILD_ANALYSIS_TARGETS" >>alerted-targets; test -f "$CK_BUILD_ANALYSIS_REPORT""#;
    add_settings(&upstream, &format!("[nightly]\nref = 'origin/main'\ntargets = ['app']\non_regression = '{hook}'\n"));
    let good = upstream.commit_all("Profile each night");
    let clone = Sandbox::new();
    clone.run_tool("git", &["clone", "-q", upstream.root.to_str().unwrap(), "."]);
    clone.run_cli(&["history"]).assert_exit_code(1).assert_stderr_contains("no history yet");
    clone.run_cli(&["nightly", "run"]).assert_success().assert_stdout_contains("no earlier nightly run");

    upstream.write_file("notes", "1").commit_all("Take notes");
    set_slot_count(&upstream, 2010);
    let slow_commit = upstream.commit_all("Add slots");
    let slow_source = upstream.read_file("grid.cpp");
    upstream.write_file("grid.cpp", "does not compile").commit_all("Break the build");
    upstream.write_file("grid.cpp", slow_source).commit_all("Fix the build");
    // The broken commit must be the only middle one: git breaks a tie by hashes, which differ from run to run.
    upstream.write_file("notes", "2").commit_all("Take more notes");
    let bad = upstream.write_file("notes", "3").commit_all("Take the last notes");
    clone
        .run_cli(&["nightly", "run", "--fail-on-regression"])
        .assert_exit_code(3)
        .assert_stdout_contains("app: Slower by")
        .assert_stdout_contains("`grid.cpp`");
    assert_eq!(clone.read_file("alerted-targets"), "app\n");
    assert_eq!(clone.run_tool("git", &["rev-parse", "HEAD", "origin/main"]), format!("{good}\n{good}\n"));
    assert_eq!(clone.get_path(".ck-build-analysis/history/reports").read_dir().unwrap().count(), 2);

    let step = read_trends(&clone)["findings"][0].clone();
    assert_eq!([&step["kind"], &step["from_commit"], &step["to_commit"]], ["step", &good, &bad]);
    clone.run_cli(&["history"]).assert_success().assert_stdout_contains(&format!("bisect {good:.10} {bad:.10} app"));
    clone.run_cli(&["history", "apq"]).assert_exit_code(2).assert_stderr_contains("did you mean `app`");

    let output = clone
        .run_cli(&["bisect", &good, &bad, "app", "--json", "-"])
        .assert_success()
        .assert_stderr_contains("skipped: it does not build");
    let result = output.parse_json();
    assert_eq!([&result["commit"], &result["subject"]], [&slow_commit, "Add slots"], "{}", output.stderr);
    assert_eq!(result["comparison"]["current"]["units"], 1);
    clone.run_cli(&["bisect", &bad, &good, "app"]).assert_exit_code(2).assert_stderr_contains("is not an ancestor of");
}

#[test]
fn failures_and_new_settings_are_recorded_and_are_not_attributed_to_a_commit() {
    let Some(sandbox) = create_slot_project() else { return };
    add_settings(&sandbox, "[nightly]\ntargets = ['missing', 'app']\nkeep_profiles = 1\n");
    sandbox
        .run_cli(&["nightly", "run"])
        .assert_exit_code(1)
        .assert_stdout_contains("missing: Failed")
        .assert_stdout_contains("no earlier nightly run");
    sandbox.write_file(".ck-build-analysis/history/profiles/unlisted.ckprofile", "");
    set_slot_count(&sandbox, 2010);
    sandbox.commit_all("Add slots");
    sandbox
        .run_cli(&["nightly", "run", "app", "--granularity", "10"])
        .assert_success()
        .assert_stdout_contains("Not compared, since the granularity changed");

    let trends = read_trends(&sandbox);
    assert_eq!(trends["marks"][0]["night"], 1);
    assert_eq!(trends["findings"][0], Value::Null);
    assert!(sandbox.get_path(".ck-build-analysis/history/profiles/unlisted.ckprofile").exists());
    assert_eq!(sandbox.get_path(".ck-build-analysis/history/profiles").read_dir().unwrap().count(), 2);
}

#[test]
fn a_concurrent_run_fails_without_changing_the_history() {
    let sandbox = Sandbox::new();
    sandbox.run_cli(&["nightly", "run"]).assert_exit_code(2).assert_stderr_contains("[nightly]");
    sandbox.commit_all("Start");
    sandbox.write_file(".ck-build-analysis/nightly/lock", "");
    let lock_file = std::fs::File::open(sandbox.get_path(".ck-build-analysis/nightly/lock")).unwrap();
    lock_file.lock().unwrap();
    sandbox.run_cli(&["nightly", "run", "app"]).assert_exit_code(1).assert_stderr_contains("another nightly run");
    assert!(!sandbox.get_path(".ck-build-analysis/history").exists());
}

#[test]
fn each_commit_is_built_as_a_new_checkout_would_be() {
    let Some(sandbox) = create_slot_project() else { return };
    let generate_lists = |default: &str| {
        let body = "if(NOT BIG)\nlist(FILTER sources EXCLUDE REGEX big)\nendif()\nadd_library(app OBJECT ${sources})";
        crate::support::generate_cmake_lists(&format!("option(BIG \"\" {default})\nfile(GLOB sources *.cpp)\n{body}"))
    };
    let commit_and_count_units = |message: &str| {
        sandbox.commit_all(message);
        sandbox.run_cli(&["nightly", "run", "app"]).assert_success();
        let units = read_trends(&sandbox)["units"].as_array().unwrap().clone();
        units.iter().filter(|unit| unit["us"].as_array().unwrap().last().unwrap().is_u64()).count()
    };
    sandbox.write_file("CMakeLists.txt", generate_lists("OFF")).write_file("big.cpp", "int big;");
    assert_eq!(commit_and_count_units("Offer a big unit"), 2);
    sandbox.write_file("CMakeLists.txt", generate_lists("ON"));
    assert_eq!(commit_and_count_units("Build it by default"), 3);
    sandbox.run_tool("git", &["rm", "other.cpp"]);
    assert_eq!(commit_and_count_units("Drop a unit"), 2);
}

#[test]
fn bisect_does_not_report_a_rename() {
    let Some(sandbox) = create_slot_project() else { return };
    sandbox.write_file(
        "CMakeLists.txt",
        crate::support::generate_cmake_lists("file(GLOB all *.cpp)\nadd_library(app OBJECT ${all})"),
    );
    set_slot_count(&sandbox, 4000);
    let good = sandbox.commit_all("Grow");
    sandbox.run_tool("git", &["mv", "grid.cpp", "mesh.cpp"]);
    sandbox.commit_all("Rename");
    set_slot_count(&sandbox, 2000);
    sandbox.run_tool("mv", &["grid.cpp", "other.cpp"]);
    let slow_commit = sandbox.commit_all("Add slots");
    assert_eq!(
        sandbox.run_cli(&["bisect", &good, "HEAD", "app", "--json", "-"]).assert_success().parse_json()["commit"],
        slow_commit
    );
}

#[test]
fn a_new_language_is_compared_and_new_flags_are_not() {
    let Some(sandbox) = create_slot_project().filter(|_| crate::support::require_tools(&["gcc"])) else { return };
    sandbox.run_cli(&["nightly", "run", "app"]).assert_success();
    let cmake_lists_with_c =
        sandbox.read_file("CMakeLists.txt") + "enable_language(C)\ntarget_sources(app PRIVATE plain.c)\n";
    set_slot_count(sandbox.write_file("CMakeLists.txt", cmake_lists_with_c).write_file("plain.c", "int plain;"), 2010);
    sandbox.commit_all("Add C and slots");
    sandbox.run_cli(&["nightly", "run", "app"]).assert_success().assert_stdout_contains("Slower by");
    let mut command = sandbox.create_command(crate::support::PROGRAM);
    crate::support::CommandOutput::from_command(command.env("CXXFLAGS", "-O1").args(["nightly", "run", "app"]))
        .assert_success()
        .assert_stdout_contains("Not compared");
}

#[test]
fn a_moved_project_builds_without_its_submodule_remote() {
    let Some(sandbox) = create_slot_project() else { return };
    let library = Sandbox::new();
    library.write_file("library.h", "int library;").commit_all("Start");
    let url = format!("file://{}", library.root.display());
    sandbox.run_tool("git", &["-c", "protocol.file.allow=always", "submodule", "add", &url, "lib"]);
    sandbox.write_file("other.cpp", "#include \"lib/library.h\"").commit_all("Use the library");
    drop(library);
    sandbox.run_cli(&["nightly", "run", "app"]).assert_success();
    let moved = Sandbox::new();
    moved.run_tool("mv", &["-T", sandbox.root.to_str().unwrap(), moved.root.to_str().unwrap()]);
    moved.run_cli(&["nightly", "run", "app"]).assert_success();
    assert_eq!(read_trends(&moved)["nights"].as_array().unwrap().len(), 2);
}

#[test]
fn a_slower_custom_step_is_bisected() {
    let Some(sandbox) = create_slot_project() else { return };
    let step = "add_custom_command(OUTPUT table.txt COMMAND sh ${CMAKE_SOURCE_DIR}/generate.sh DEPENDS generate.sh)\n\
                add_custom_target(table DEPENDS table.txt)\nadd_dependencies(app table)\n";
    let commit_generator = |iteration_count: u32| {
        let script = format!("i=0; while [ $i -lt {iteration_count} ]; do i=$((i + 1)); done; touch table.txt");
        sandbox.write_file("generate.sh", script).commit_all("Change the generator")
    };
    sandbox.write_file("CMakeLists.txt", sandbox.read_file("CMakeLists.txt") + step);
    let good = commit_generator(1);
    let slow_commit = commit_generator(300_000);
    sandbox.write_file("notes", "1").commit_all("Take notes");
    assert_eq!(
        sandbox.run_cli(&["bisect", &good, "HEAD", "app", "--host", "--json=-"]).assert_success().parse_json()["commit"],
        slow_commit
    );
}
