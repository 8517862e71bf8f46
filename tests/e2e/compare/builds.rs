//! The comparisons that `run` makes between real builds.

use crate::support::{create_slot_project, set_slot_count};

#[test]
fn a_run_ends_with_the_change_since_the_previous_run() {
    let Some(sandbox) = create_slot_project() else { return };
    let get_last_line =
        |arguments: &[&str]| sandbox.run_cli(arguments).assert_success().stdout.lines().last().unwrap().to_owned();
    assert!(get_last_line(&["app"]).contains("no earlier run"));
    set_slot_count(&sandbox, 2010);
    let line = get_last_line(&["app"]);
    assert!(line.starts_with("Since the last run: slower by") && line.contains("+2,000 instantiations"), "{line}");
    let line = get_last_line(&["app", "--no-reconfigure"]);
    assert!(line.contains("inconclusive") && line.contains("reused"), "{line}");
    assert!(!get_last_line(&["app", "--only", "other.cpp"]).contains("removed"));
    sandbox.write_file(
        "ck-build-analysis.toml",
        sandbox.read_file("ck-build-analysis.toml") + "[budgets]\nunit.memory = '1 MiB'\n",
    );
    sandbox
        .run_cli(&["app", "--only", "other.cpp"])
        .assert_exit_code(3)
        .assert_stdout_contains("over its budget of 1 MiB");
}

#[test]
fn a_baseline_ref_is_built_alternately_with_the_checkout() {
    let Some(sandbox) = create_slot_project() else { return };
    set_slot_count(&sandbox, 2010);
    sandbox.write_file(
        "CMakeLists.txt",
        sandbox.read_file("CMakeLists.txt")
            + "set_source_files_properties(other.cpp PROPERTIES COMPILE_OPTIONS -DNEW)\n",
    );
    let arguments = ["app", "--baseline-ref", "HEAD", "--repeat", "2", "--fail-on-regression", "--json", "-"];
    let comparison = sandbox.run_cli(&arguments).assert_exit_code(3).parse_json();
    assert_eq!([&comparison["baseline"]["runs"], &comparison["current"]["runs"]], [2, 2]);
    assert_eq!(comparison["units"][0]["unit"], "grid.cpp");
    assert_eq!(comparison["units"][0]["instantiation_change"], 2000);
    let expected_warnings =
        serde_json::json!([{"kind": "unlike-flags", "units": 1, "removed": [], "added": ["-DNEW"]}]);
    assert_eq!(comparison["warnings"], expected_warnings);
    assert_eq!(sandbox.run_tool("git", &["worktree", "list"]).lines().count(), 1);
    let saved_directories = [".ck-build-analysis/comparison/baseline", ".ck-build-analysis/comparison/current"];
    assert_eq!(
        sandbox
            .run_cli(&["compare", saved_directories[0], saved_directories[1], "--json", "-"])
            .assert_success()
            .parse_json()["change_us"],
        comparison["change_us"]
    );
    sandbox
        .run_cli(&["app", "--baseline-ref", "nowhere"])
        .assert_exit_code(1)
        .assert_stderr_contains("`nowhere` is not a commit");
    sandbox.run_cli(&["app", "--repeat", "3"]).assert_exit_code(2).assert_stderr_contains("--baseline-ref");
}
