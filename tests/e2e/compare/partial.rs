//! Sides that contain only some units or architectures of the build, and renamed units.

use super::synthetic::{BASELINE_TRACE, SyntheticTrace, create_sides};
use crate::support::{
    Sandbox, create_sample_project, create_slot_project, generate_cmake_lists, run_json_report, set_slot_count,
};

#[track_caller]
fn assert_partial(sandbox: &Sandbox, complete_path: &str, partial_path: &str) {
    sandbox
        .run_cli(&["compare", complete_path, partial_path, "--fail-on-regression"])
        .assert_exit_code(1)
        .assert_stderr_contains("current side is partial");
}

#[test]
fn unselected_units_make_a_side_partial() {
    let Some(project) = create_sample_project() else { return };
    project.run_cli(&["app", "--save", "whole"]).assert_success();
    project.run_cli(&["app", "--only", "a.cpp", "--save", "only"]).assert_success();
    project.run_cli(&["app", "--shard", "1/2", "--build-dir", "shard-build", "--save", "shard"]).assert_success();
    project.run_cli(&["other", "--save", "other"]).assert_success();
    project
        .run_cli(&["merge", "shard", "other", "--save", "mixed"])
        .assert_success()
        .assert_stderr_contains("1 of 2 shards");
    project.run_cli(&["merge", "whole", "other", "--save", "both"]).assert_success();
    for (complete_path, partial_path) in
        [("whole", "only"), ("whole", "shard-build"), ("whole", "shard"), ("both", "mixed")]
    {
        assert_partial(&project, complete_path, partial_path);
    }
}

#[test]
fn selecting_one_architecture_makes_a_side_partial() {
    let sandbox = create_sides(|_| BASELINE_TRACE);
    sandbox.run_cli(&["analyze", "new", "--arch", "host", "--save", "host"]).assert_success();
    assert_partial(&sandbox, "old", "host");
}

#[test]
fn a_selection_is_compared_with_the_last_run_of_that_selection() {
    let Some(project) = create_slot_project() else { return };
    project.run_cli(&["app", "--only", "grid.cpp"]).assert_success().assert_stdout_contains("no earlier run");
    set_slot_count(&project, 2010);
    project.run_cli(&["app", "--only", "grid.cpp"]).assert_success().assert_stdout_contains("+2,000 instantiations");
}

#[test]
fn a_renamed_unit_is_the_same_unit() {
    let sandbox = create_sides(|_| SyntheticTrace { scale: 1.2, ..BASELINE_TRACE });
    sandbox.run_tool("mv", &["new/c.cpp.json", "new/z.cpp.json"]);
    for (old, new, unit_count) in [("old", "new", 3), ("old/b.cpp.json", "new/z.cpp.json", 1)] {
        let comparison =
            sandbox.run_cli(&["compare", old, new, "--granularity=1", "--json", "-"]).assert_success().parse_json();
        assert_eq!(
            (comparison["verdict"].as_str(), comparison["units"].as_array().unwrap().len()),
            (Some("no-change"), unit_count)
        );
    }
}

#[test]
fn shards_share_their_generated_headers() {
    let Some(project) = create_sample_project() else { return };
    let cmake_body = "configure_file(other.cpp generated.h COPYONLY)\nadd_library(parts src/a.cpp src/b.cpp)\n\
                 target_include_directories(parts PRIVATE ${CMAKE_BINARY_DIR})";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_body));
    project.write_file("src/a.cpp", "#include <generated.h>").write_file("src/b.cpp", "#include <generated.h>");
    for shard in ["1", "2"] {
        project.run_cli(&["parts", "--shard", &format!("{shard}/2"), "--save", shard]).assert_success();
    }
    let headers = run_json_report(&project, &["analyze", "1", "2"])["headers"].clone();
    assert_eq!((headers.as_array().unwrap().len(), headers[0]["count"].as_u64()), (1, Some(2)));
}
