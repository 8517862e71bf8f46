//! `--baseline-ref` with default flags, on real builds.

use crate::support::{CommandOutput, Sandbox, create_slot_project, require_tools, set_slot_count};
use ck_build_profile::profile::Profile;

fn compare_with_head(sandbox: &Sandbox, arguments: &[&str]) -> CommandOutput {
    sandbox
        .run_cli(&[&["app", "--host", "--baseline-ref=HEAD", "--fail-on-regression", "--json=-"], arguments].concat())
}

fn create_gcc_project() -> Option<Sandbox> {
    let sandbox = create_slot_project().filter(|_| require_tools(&["g++"]))?;
    sandbox.write_file("ck-build-analysis.toml", "[build]\ncompiler = 'g++'\n");
    sandbox
        .write_file("other.hpp", "int other();\n")
        .write_file("other.cpp", "#include \"other.hpp\"\n#include <vector>\n");
    sandbox.commit_all("Use GCC");
    Some(sandbox)
}

#[test]
fn identical_sources_need_one_run() {
    for sandbox in [create_slot_project(), create_gcc_project()].into_iter().flatten() {
        let comparison = compare_with_head(&sandbox, &[])
            .assert_success()
            .assert_stdout_contains("reads the same files")
            .parse_json();
        assert_eq!(comparison["verdict"], "no-change");
        assert_eq!([&comparison["baseline"]["runs"], &comparison["current"]["runs"]], [1, 1]);
    }
}

#[test]
fn inputs_include_precompiled_headers_and_files_named_by_flags() {
    let Some(sandbox) = create_gcc_project() else { return };
    let rules = "target_precompile_headers(app PRIVATE common.hpp)\n\
                 set_source_files_properties(grid.cpp PROPERTIES COMPILE_OPTIONS @${CMAKE_SOURCE_DIR}/flags.txt)\n";
    sandbox.write_file("CMakeLists.txt", sandbox.read_file("CMakeLists.txt") + rules);
    sandbox
        .write_file("common.hpp", "#include \"nested.hpp\"\n")
        .write_file("nested.hpp", "int f();\n")
        .write_file("flags.txt", "-Wall");
    sandbox.commit_all("Precompile a header");
    let has_identical_inputs =
        || compare_with_head(&sandbox, &["--max-repeat=1"]).stdout.contains("reads the same files");
    assert!(has_identical_inputs());
    sandbox.write_file("flags.txt", "-Wextra");
    assert!(!has_identical_inputs());

    let load_digests = || {
        let profile = Profile::open(&sandbox.get_path(".ck-build-analysis/last.ckprofile")).unwrap();
        profile.units.into_iter().map(|unit| unit.input_digest.unwrap()).collect::<Vec<_>>()
    };
    let digests = load_digests();
    sandbox.write_file("nested.hpp", "int g();\n").run_cli(&["app", "--host"]).assert_success();
    assert!(load_digests().iter().all(|digest| !digests.contains(digest)));
}

#[test]
fn a_regression_with_gcc_fails_the_gate_and_names_the_header() {
    let Some(sandbox) = create_gcc_project() else { return };
    sandbox.write_file("other.hpp", "#include <regex>\n");
    let comparison = compare_with_head(&sandbox, &[]).assert_exit_code(3).parse_json();
    let unit = &comparison["units"][0];
    assert_eq!([&unit["unit"], &comparison["units"][1]["verdict"]], ["other.cpp", "no-change"]);
    assert!(comparison["causes"][0]["name"].as_str().unwrap().ends_with("/regex"), "{comparison}");
    let measured_us = unit["current_us"].as_i64().unwrap() - unit["baseline_us"].as_i64().unwrap();
    assert!((comparison["change_us"].as_i64().unwrap() - measured_us).abs() <= 1, "{comparison}");
}

#[test]
fn repeats_compile_only_inconclusive_units_and_never_configure() {
    let Some(sandbox) = create_gcc_project() else { return };
    let log = Sandbox::new();
    let append_line = format!("file(APPEND \"{}\" \"configured\\n\")\n", log.get_path("cmake.log").display());
    sandbox.write_file("CMakeLists.txt", sandbox.read_file("CMakeLists.txt") + &append_line);
    sandbox.commit_all("Log each configure");
    sandbox.write_file("other.hpp", "// One run cannot exclude a change of 5%.\n");

    let comparison = compare_with_head(&sandbox, &["--max-repeat=2"])
        .assert_success()
        .assert_stderr_contains("Run 2: measuring 1 translation unit again")
        .parse_json();
    assert_eq!(comparison["current"]["runs"], 2);
    assert_eq!(log.read_file("cmake.log").lines().count(), 2);
    let repeat = sandbox
        .run_cli(&["analyze", ".ck-build-analysis/comparison/current/2.ckprofile", "--output=-"])
        .assert_success();
    assert!(repeat.stdout.contains("other.cpp") && !repeat.stdout.contains("grid.cpp"), "{}", repeat.stdout);
}

#[test]
fn a_slower_custom_step_is_named() {
    let Some(sandbox) = create_slot_project() else { return };
    let rules = "add_custom_command(OUTPUT table.txt COMMAND sh ${CMAKE_SOURCE_DIR}/generate.sh VERBATIM)\n\
                 add_custom_target(table DEPENDS table.txt)\nadd_dependencies(app table)\n";
    let write_generator = |iteration_count: u32| {
        let script = format!("i=0; while [ $i -lt {iteration_count} ]; do i=$((i + 1)); done; : > table.txt\n");
        sandbox.write_file("generate.sh", script);
    };
    sandbox.write_file("CMakeLists.txt", sandbox.read_file("CMakeLists.txt") + rules);
    write_generator(10_000);
    sandbox.commit_all("Generate a table");
    write_generator(300_000);
    // This leaves the step up to date in the checkout's build directory.
    sandbox.run_cli(&["app", "--host"]).assert_success();

    let comparison = compare_with_head(&sandbox, &[]).assert_exit_code(3).parse_json();
    assert_eq!([&comparison["steps"][0]["unit"], &comparison["steps"][0]["verdict"]], ["table.txt", "slower"]);
}

#[test]
fn a_checkout_that_does_not_compile_is_named() {
    let Some(sandbox) = create_slot_project() else { return };
    set_slot_count(&sandbox, 1);
    sandbox.write_file("other.cpp", "#error unfinished\n");
    compare_with_head(&sandbox, &[])
        .assert_exit_code(1)
        .assert_stderr_contains("cannot build the checkout: other.cpp does not compile");
}
