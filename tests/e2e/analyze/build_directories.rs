//! `analyze` counts each current unit of a build directory once.

use super::{analyze_path, create_sample_trace};
use crate::support::{Sandbox, find_clang, require_tools};
use serde_json::{Value, json};
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

const TRACE_FLAGS: &str = "-ftime-trace -ftime-trace-granularity=0";

/// Creates a project whose CMakeLists.txt ends in `targets`. Each of its sources instantiates one class.
fn create_project(targets: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    write_targets(&sandbox, targets);
    sandbox.write_file("include/box.h", "#pragma once\ntemplate <class T> struct Box { T value; };\n");
    for name in ["a", "b", "sub/c"] {
        sandbox.write_file(&format!("{name}.cpp"), "#include <box.h>\nBox<int> box;\n");
    }
    sandbox
}

fn write_targets(sandbox: &Sandbox, targets: &str) {
    let preamble = "cmake_minimum_required(VERSION 3.20)\nset(CMAKE_CXX_COMPILER_WORKS ON)\nproject(p CXX)";
    sandbox.write_file("CMakeLists.txt", format!("{preamble}\ninclude_directories(AFTER SYSTEM include)\n{targets}\n"));
}

fn configure_project(sandbox: &Sandbox, generator: &str, compiler: &str, flags: &str) {
    let (compiler, flags) = (format!("-DCMAKE_CXX_COMPILER={compiler}"), format!("-DCMAKE_CXX_FLAGS={flags}"));
    sandbox.run_tool("cmake", &["-G", generator, "-B", "build", &compiler, &flags]);
}

fn build_project(sandbox: &Sandbox) {
    sandbox.run_tool("cmake", &["--build", "build"]);
}

/// Returns the sorted values of `field` in the rows of `table`.
fn get_column<'a>(report: &'a Value, table: &str, field: &str) -> Vec<&'a str> {
    let mut values: Vec<&str> =
        report[table].as_array().unwrap().iter().filter_map(|row| row[field].as_str()).collect();
    values.sort_unstable();
    values
}

fn get_header_rows(report: &Value, file_name: &str) -> Vec<Value> {
    let rows = report["headers"].as_array().unwrap().iter();
    rows.filter(|row| row["path"].as_str().unwrap().ends_with(file_name))
        .map(|row| json!([row["path"], row["count"]]))
        .collect()
}

fn set_modified(sandbox: &Sandbox, path: &str, time: SystemTime) {
    std::fs::File::open(sandbox.get_path(path)).unwrap().set_modified(time).unwrap();
}

#[test]
fn links_and_configure_time_traces_are_not_counted() {
    let sandbox = Sandbox::new();
    for path in
        ["t/b.json", "t/CMakeFiles/4.1.0/CompilerIdCXX/id.json", "t/meson-private/sanity.json", "t/conftest.json"]
    {
        sandbox.write_file(path, create_sample_trace());
    }
    symlink("b.json", sandbox.get_path("t/a.json")).unwrap();
    std::fs::hard_link(sandbox.get_path("t/b.json"), sandbox.get_path("t/c.json")).unwrap();
    assert_eq!(get_column(&analyze_path(&sandbox, "t"), "units", "name"), ["b"]);
    sandbox.run_cli(&["summarize", "t", "-f", "all"]).assert_success().assert_stdout_contains(": 1 trace(s)");
}

#[test]
fn makefile_build_has_only_its_current_units() {
    let Some(compiler) = find_clang().filter(|_| require_tools(&["make"])) else { return };
    let sandbox = create_project("add_library(one OBJECT a.cpp b.cpp)\nadd_subdirectory(sub)");
    sandbox.write_file(
        "sub/CMakeLists.txt",
        "add_library(two OBJECT c.cpp)\ntarget_compile_options(two PRIVATE -I../../include/.)",
    );
    configure_project(&sandbox, "Unix Makefiles", compiler, TRACE_FLAGS);
    build_project(&sandbox);
    write_targets(&sandbox, "add_library(one OBJECT a.cpp)\nadd_subdirectory(sub)");
    build_project(&sandbox);
    sandbox.write_file("build/settings.json", "");
    for path in ["build", "."] {
        let report = analyze_path(&sandbox, path);
        assert_eq!(get_column(&report, "units", "name"), ["a.cpp", "sub/c.cpp"], "{path}");
        assert_eq!((&report["totals"]["instantiations"], &report["warnings"]), (&json!(2), &json!([])), "{path}");
        assert_eq!(get_header_rows(&report, "box.h"), [json!([sandbox.get_path("include/box.h"), 2])]);
    }
    assert_eq!(get_column(&analyze_path(&sandbox, "build/CMakeFiles/one.dir"), "units", "name"), ["a.cpp"]);

    configure_project(&sandbox, "Unix Makefiles", compiler, "-O1");
    build_project(&sandbox);
    assert_eq!(get_column(&analyze_path(&sandbox, "build"), "warnings", "cause"), ["stale-trace"]);
}

#[test]
fn trace_without_a_log_is_stale_once_its_object_is_rebuilt() {
    let Some(compiler) = find_clang() else { return };
    let sandbox = create_project("");
    sandbox.run_tool(compiler, &["-Iinclude", "-ftime-trace", "-c", "a.cpp", "b.cpp"]);
    let later = SystemTime::now() + Duration::from_secs(600);
    set_modified(&sandbox, "b.o", later);
    let stale = analyze_path(&sandbox, ".");
    assert_eq!((&stale["totals"]["traces"], get_column(&stale, "warnings", "cause")), (&json!(1), vec!["stale-trace"]));
    // Copying also changes the trace's modification time, which disables the staleness check.
    set_modified(&sandbox, "b.json", later - Duration::from_secs(60));
    assert_eq!(analyze_path(&sandbox, ".")["totals"]["traces"], 2);
}

#[test]
fn a_shared_trace_path_belongs_to_the_last_unit() {
    let Some(compiler) = find_clang() else { return };
    let sandbox = create_project("add_library(one OBJECT a.cpp)\nadd_library(two OBJECT b.cpp)");
    configure_project(&sandbox, "Ninja", compiler, "-ftime-trace=../shared.json");
    for target in ["two", "one"] {
        sandbox.run_tool("ninja", &["-C", "build", target]);
    }
    let report = analyze_path(&sandbox, "build");
    let warning = report["warnings"].as_array().unwrap().iter().find(|warning| warning["cause"] == "overwritten-trace");
    assert_eq!((&report["totals"]["traces"], &warning.unwrap()["units"]), (&json!(1), &json!(["b.cpp"])));
}

#[test]
fn every_built_configuration_is_counted() {
    let Some(compiler) = find_clang() else { return };
    let sandbox = create_project("add_library(one OBJECT a.cpp)");
    configure_project(&sandbox, "Ninja Multi-Config", compiler, TRACE_FLAGS);
    sandbox.run_tool("cmake", &["--build", "build", "--config", "Release"]);
    let release = analyze_path(&sandbox, "build");
    assert_eq!((get_column(&release, "units", "name"), &release["warnings"]), (vec!["a.cpp"], &json!([])));
    assert!(release["build"].is_object());

    sandbox.run_tool("cmake", &["--build", "build", "--config", "Debug"]);
    let both = analyze_path(&sandbox, "build");
    assert_eq!(both["totals"]["traces"], 2);
    assert!(get_column(&both, "warnings", "kind").contains(&"several-configurations"));
    let selected =
        sandbox.run_cli(&["analyze", "build", "--config", "Release", "--json", "-"]).assert_success().parse_json();
    assert_eq!(selected["totals"]["compile_us"], release["totals"]["compile_us"]);
    sandbox.run_cli(&["analyze", "build", "--config", "Fast"]).assert_exit_code(2).assert_stderr_contains("Release");
    sandbox
        .run_cli(&["analyze", "include", "--config", "Debug"])
        .assert_exit_code(2)
        .assert_stderr_contains("Ninja Multi-Config");
}

#[test]
fn a_header_has_one_row_for_all_spellings() {
    let Some(compiler) = find_clang() else { return };
    let sandbox = create_project("");
    let targets = "cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\nadd_library(one OBJECT a.cpp b.cpp sub/c.cpp)
        file(RELATIVE_PATH relative ${CMAKE_BINARY_DIR} ${CMAKE_SOURCE_DIR}/include)
        set_source_files_properties(a.cpp PROPERTIES COMPILE_OPTIONS -I${relative})
        set_source_files_properties(b.cpp PROPERTIES COMPILE_OPTIONS -I${CMAKE_SOURCE_DIR}/include)
        set_source_files_properties(sub/c.cpp PROPERTIES COMPILE_OPTIONS -I${CMAKE_SOURCE_DIR}/alias)";
    symlink("include", sandbox.write_file("CMakeLists.txt", targets).get_path("alias")).unwrap();
    configure_project(&sandbox, "Ninja", compiler, TRACE_FLAGS);
    build_project(&sandbox);
    let compiler = format!("-DCMAKE_CXX_COMPILER={compiler}");
    let profiled = sandbox
        .run_cli(&["run", "one", "--host", &compiler, "--granularity=0", "--json", "-"])
        .assert_success()
        .parse_json();
    for report in [analyze_path(&sandbox, "build"), profiled] {
        assert_eq!(get_header_rows(&report, "box.h"), [json!([sandbox.get_path("include/box.h"), 3])]);
    }
}

/// Creates a build directory whose log, in `builddir`, has two custom steps that run one command from 0 to 500 ms, then
/// `a.o`.
fn create_logged_build_directory() -> Sandbox {
    let sandbox = Sandbox::new();
    let manifest = "builddir = logs\nrule custom\n  command = true\nrule CXX_COMPILER\n  command = clang++ -ftime-trace -c $in\n\
        build first: custom\nbuild second: custom\nbuild a.o: CXX_COMPILER a.cpp || first second\n";
    let log = "# ninja log v5\n0\t500\t0\tfirst\taa\n0\t500\t0\tsecond\taa\n500\t520\t0\ta.o\tbb\n";
    sandbox
        .write_file("build.ninja", manifest)
        .write_file("logs/.ninja_log", log)
        .write_file("a.o", "")
        .write_file("a.json", create_sample_trace());
    sandbox
}

#[test]
fn equal_commands_of_distinct_edges_are_distinct_steps() {
    let report = analyze_path(&create_logged_build_directory(), ".");
    let custom = report["build"]["kinds"].as_array().unwrap().iter().find(|row| row["kind"] == "custom").unwrap();
    assert_eq!((&custom["steps"], &custom["total_us"]), (&json!(2), &json!(1_000_000)));
}

#[test]
fn the_trace_of_a_removed_edge_is_not_counted() {
    let sandbox = create_logged_build_directory();
    let log = sandbox.read_file("logs/.ninja_log") + "520\t530\t0\told.o\tcc\n";
    sandbox
        .write_file("logs/.ninja_log", log)
        .write_file("old.json", create_sample_trace())
        .write_file("settings.json", "");
    let report = analyze_path(&sandbox, ".");
    assert_eq!((get_column(&report, "units", "name"), &report["partial"]), (vec!["a.cpp"], &json!(false)));
}

#[test]
fn a_truncated_log_is_reported_in_every_format() {
    let sandbox = create_logged_build_directory();
    let log = sandbox.read_file("logs/.ninja_log");
    let last_row_start = log.find("500\t520").unwrap();
    for length in [last_row_start, last_row_start + 5, log.len() - 2] {
        sandbox.write_file("logs/.ninja_log", &log[..length]);
        sandbox
            .run_cli(&["analyze", ".", "--save", "saved", "-o", "report.md"])
            .assert_success()
            .assert_stderr_contains("is truncated");
        assert!(sandbox.read_file("report.md").contains("is truncated"));
        assert!(get_column(&analyze_path(&sandbox, "saved"), "warnings", "kind").contains(&"incomplete-ninja-log"));
    }
    sandbox.run_cli(&["export", "csv", "saved", "-o", "tables"]).assert_success();
    assert!(sandbox.read_file("tables/warnings.csv").contains("\nincomplete-ninja-log,"));
    let timeline = sandbox.run_cli(&["export", "timeline", "saved"]).assert_success().parse_json();
    assert!(get_column(&timeline["metadata"], "warnings", "kind").contains(&"incomplete-ninja-log"));
    sandbox.write_file("logs/.ninja_log", "# ninja log v99\n");
    assert!(get_column(&analyze_path(&sandbox, "."), "warnings", "kind").contains(&"unreadable-build-file"));
}

#[test]
fn granularity_that_the_commands_contradict_is_rejected() {
    let sandbox = create_logged_build_directory();
    sandbox.run_cli(&["analyze", "."]).assert_success().assert_stderr_contains("-ftime-trace-granularity=1");
    sandbox
        .run_cli(&["analyze", ".", "--granularity=1"])
        .assert_exit_code(2)
        .assert_stderr_contains("a.o was traced at 500 µs");
    sandbox.run_cli(&["analyze", ".", "--granularity=500"]).assert_success();
}

#[test]
fn granularity_that_a_trace_contradicts_is_rejected() {
    let Some(compiler) = find_clang() else { return };
    let sandbox = create_project("");
    for (actual, claimed, evidence) in [("500", "1", "omits"), ("1", "500", "has an event of only")] {
        let flag = format!("-ftime-trace-granularity={actual}");
        sandbox.run_tool(compiler, &["-Iinclude", "-ftime-trace", &flag, "-c", "a.cpp"]);
        sandbox
            .run_cli(&["analyze", "a.json", "--granularity", claimed])
            .assert_exit_code(2)
            .assert_stderr_contains(evidence);
        sandbox.run_cli(&["analyze", "a.json", "--granularity", actual]).assert_success();
    }
}

#[test]
fn nested_build_directory_keeps_its_units() {
    let sandbox = create_logged_build_directory();
    let nested = "CMakeFiles/external";
    for path in ["build.ninja", "logs/.ninja_log", "a.o"] {
        sandbox.write_file(&format!("{nested}/{path}"), sandbox.read_file(path));
    }
    sandbox.write_file(&format!("{nested}/a.json"), crate::support::create_clang_trace(77, []));
    let report = analyze_path(&sandbox, ".");
    assert_eq!(report["totals"]["compile_us"], 10_077);
    assert_eq!(get_column(&report, "units", "name"), ["CMakeFiles/external/a.o", "a.o"]);
}

#[test]
fn the_trace_of_a_dropped_architecture_is_not_counted() {
    let sandbox = create_logged_build_directory();
    sandbox.write_file(
        "build.ninja",
        sandbox.read_file("build.ninja").replace("-ftime-trace", "-ftime-trace --offload-arch=gfx942"),
    );
    for arch in ["gfx90a", "gfx942"] {
        sandbox.write_file(&format!("a-hip-amdgcn-amd-amdhsa-{arch}.json"), create_sample_trace());
    }
    assert_eq!(get_column(&analyze_path(&sandbox, "."), "passes", "arch"), ["gfx942", "host"]);
}
