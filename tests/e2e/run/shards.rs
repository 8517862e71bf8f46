//! Splits a build with `--shard`, and combines the profiles with `merge`.

use super::*;

#[test]
fn assigns_each_unit_to_one_shard_and_merges_the_shards() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "add_executable(tool main.cpp)\n\
                 add_custom_command(OUTPUT made.cpp DEPENDS tool COMMAND cp ${CMAKE_SOURCE_DIR}/other.cpp made.cpp)\n\
                 add_library(parts src/a.cpp src/b.cpp made.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    let complete_report = run_json_report(&project, &["parts", "--save", "whole.ckprofile"]);
    let mut covered = Vec::new();
    for shard in ["1", "2", "3"] {
        let flags = ["parts", "--shard", &format!("{shard}/3"), "--balance", "whole.ckprofile", "--save", shard];
        covered.extend(list_passes(&run_json_report(&project, &flags)));
    }
    covered.sort();
    assert_eq!(covered, ["made.cpp host", "main.cpp host", "src/a.cpp host", "src/b.cpp host"]);
    project.run_cli(&["merge", "1", "2", "--save", "some"]).assert_success().assert_stderr_contains("2 of 3 shards");
    let output = project.run_cli(&["merge", "some", "3", "1", "--save", "all"]).assert_success();
    assert!(!output.stderr.contains("shards"), "{}", output.stderr);
    let merged = run_json_report(&project, &["analyze", "all"]);
    assert_eq!((list_passes(&merged), get_family_count(&merged, "Count")), (list_passes(&complete_report), 460));

    project
        .run_cli(&["merge", "1", "whole.ckprofile", "--save", "no"])
        .assert_exit_code(1)
        .assert_stderr_contains("two different measurements");
    project.run_cli(&["parts", "--shard", "9/9", "--granularity", "10", "--save", "empty"]).assert_success();
    project
        .run_cli(&["merge", "1", "empty", "--save", "no"])
        .assert_exit_code(1)
        .assert_stderr_contains("different granularities");
    project.run_cli(&["parts", "--shard", "0/3"]).assert_exit_code(2).assert_stderr_contains("K from 1 to N");
    assert!(!project.get_path("no").exists());
}

#[test]
fn refuses_to_merge_profiles_of_different_compilers() {
    let Some(project) = create_sample_project().filter(|_| crate::support::require_tools(&["g++"])) else { return };
    project.run_cli(&["parts", "--save", "clang"]).assert_success();
    project.run_cli(&["other", "--save", "gcc", "-DCMAKE_CXX_COMPILER=g++"]).assert_success();
    project
        .run_cli(&["merge", "clang", "gcc", "--save", "no"])
        .assert_exit_code(1)
        .assert_stderr_contains("different compilers")
        .assert_stderr_contains("GCC");
}

#[test]
fn merges_to_the_same_result_as_one_analysis() {
    use crate::support::{create_clang_trace, create_span};
    let project = Sandbox::new();
    let create_trace = |duration_us: u64| {
        create_clang_trace(
            duration_us * 10,
            [
                create_span("InstantiateClass", "Box<int>", 1, duration_us),
                create_span("Source", "a.h", 0, duration_us + 2),
            ],
        )
    };
    project
        .write_file("one/a.json", create_trace(100))
        .write_file("two/a-hip-amdgcn-amd-amdhsa-gfx942.json", create_trace(70));
    project
        .write_file("one/b.json", create_trace(30))
        .write_file("two/b.json", create_trace(30))
        .write_file("two/c.json", create_trace(5));
    for directory in ["one", "two"] {
        project.run_cli(&["analyze", directory, "--save", &format!("{directory}.ckprofile")]).assert_success();
    }
    project.run_cli(&["merge", "one.ckprofile", "two.ckprofile", "--save", "both.ckprofile"]).assert_success();
    let (merged, single_analysis) = (
        run_json_report(&project, &["analyze", "both.ckprofile"]),
        run_json_report(&project, &["analyze", "one", "two"]),
    );
    assert_eq!(merged["totals"]["template_us"], 205);
    for field in ["totals", "passes", "families", "headers"] {
        assert_eq!(merged[field], single_analysis[field], "{field}");
    }
}

#[test]
fn merges_shards_of_different_languages_but_not_different_settings() {
    let Some(project) = create_sample_project().filter(|_| crate::support::require_tools(&["gcc"])) else { return };
    project
        .write_file("CMakeLists.txt", generate_cmake_lists("enable_language(C)\nadd_library(parts src/a.cpp plain.c)"))
        .write_file("plain.c", "int plain;");
    for (shard, name, define) in
        [("1/2", "1", "X=1"), ("2/2", "2", "X=1"), ("2/2", "other", "X=2"), ("2/3", "third", "X=1")]
    {
        project
            .run_cli(&["parts", "--shard", shard, "--save", name, "-DCMAKE_C_COMPILER=gcc", "-D", define])
            .assert_success();
    }
    project.run_cli(&["merge", "1", "2", "--save", "both"]).assert_success().assert_stderr_contains("2 units");
    for incompatible_shard in ["other", "third"] {
        project
            .run_cli(&["merge", "1", incompatible_shard, "--save", "no"])
            .assert_exit_code(1)
            .assert_stderr_contains("belong to different builds");
    }
}

#[test]
fn counts_a_trace_once_when_two_profiles_name_it_differently() {
    let project = Sandbox::new();
    project
        .write_file("all/x/k.json", crate::support::create_clang_trace(100, []))
        .write_file("all/y/k.json", crate::support::create_clang_trace(20, []));
    project.run_cli(&["analyze", "all", "--save", "outer"]).assert_success();
    project.run_cli(&["analyze", "all/x", "--save", "inner"]).assert_success();
    assert_eq!(run_json_report(&project, &["analyze", "outer", "inner"])["totals"]["compile_us"], 120);
}
