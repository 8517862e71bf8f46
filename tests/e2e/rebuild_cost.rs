//! `rebuild-cost`, `--affected`, and the comparison of rebuild costs. Ninja is the oracle for the affected units.

use crate::support::{
    Sandbox, find_clang, generate_cmake_lists, list_files_with_suffix, require_tools, run_json_report, use_compiler,
};
use serde_json::{Value, json};

const CMAKE_CODE: &str = r#"
enable_testing()
configure_file(version.h.in version.h)
add_custom_command(OUTPUT table.h DEPENDS table.txt COMMAND cp ${CMAKE_SOURCE_DIR}/table.txt table.h)
add_library(core a.cpp b.cpp)
add_executable(core_test core_test.cpp)
target_link_libraries(core_test core)
add_executable(tool tool.cpp table.h)
add_library(fast fast.cpp)
target_precompile_headers(fast PRIVATE common.h)
include_directories(${CMAKE_BINARY_DIR})
add_test(NAME core-works COMMAND core_test)
add_test(NAME tool-works COMMAND tool --check)
"#;

/// `common.h` includes `detail.h` and `shared.h`. Only `b.cpp` also includes `shared.h` itself.
pub fn create_project(compiler: &str) -> Sandbox {
    let project = Sandbox::with_name("my project");
    use_compiler(&project, compiler);
    for (path, content) in [
        ("CMakeLists.txt", &*generate_cmake_lists(CMAKE_CODE)),
        (".gitignore", "*.md\n*.html\n"),
        ("common.h", "#pragma once\n#include \"detail.h\"\n#include \"shared.h\"\n"),
        ("detail.h", "#pragma once\nint get_detail();\n"),
        ("shared.h", "#pragma once\nint get_shared();\n"),
        ("version.h.in", "#define VERSION 1\n"),
        ("table.txt", "int get_table();\n"),
        ("a.cpp", "#include \"common.h\"\n#include \"version.h\"\n"),
        ("b.cpp", "#include \"common.h\"\n#include \"shared.h\"\n"),
        ("core_test.cpp", "int main() {}\n"),
        ("tool.cpp", "#include \"table.h\"\nint main() {}\n"),
        ("fast.cpp", "int fast;\n"),
    ] {
        project.write_file(path, content);
    }
    project.commit_all("Add the project");
    project
}

/// Returns the field `key` of each element of `rows`, sorted.
fn list_values<'r>(rows: &'r Value, key: &str) -> Vec<&'r str> {
    let mut values: Vec<_> = rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect();
    values.sort();
    values
}

fn find_header<'r>(report: &'r Value, path: &str) -> &'r Value {
    let header = report["headers"].as_array().unwrap().iter().find(|header| header["path"] == path);
    header.unwrap_or_else(|| panic!("{path} is not in {report}"))
}

#[test]
fn counts_the_units_that_ninja_rebuilds() {
    let Some(clang) = find_clang().filter(|_| require_tools(&["g++"])) else { return };
    for compiler in [clang, "g++"] {
        let project = create_project(compiler);
        project.run_cli(&["all", "--granularity=500"]).assert_success();
        project.run_tool("cmake", &["-GNinja", "-B", "plain", &format!("-DCMAKE_CXX_COMPILER={compiler}")]);
        project.run_tool("ninja", &["-C", "plain"]);
        // The second report has no include edges, and reads Ninja's dependency log.
        let reports = [&["rebuild-cost"][..], &["rebuild-cost", "plain"]].map(|flags| run_json_report(&project, flags));
        for header in ["common.h", "detail.h", "shared.h"] {
            project.run_tool("touch", &[header]);
            let expected_count = project.run_tool("ninja", &["-C", "plain", "-n"]).matches("Building CXX").count();
            project.run_tool("touch", &["-r", "CMakeLists.txt", header]);
            for report in &reports {
                assert_eq!(find_header(report, header)["unit_count"], expected_count, "{header} with {compiler}");
            }
        }
    }
}

#[test]
fn weights_headers_and_ranks_includes_by_commits() {
    let Some(project) = find_clang().map(create_project) else { return };
    for edit_index in 0..3 {
        project.write_file("detail.h", format!("int get_detail_{edit_index}();\n")).commit_all("Edit a header");
    }
    let units = run_json_report(&project, &["core"])["units"].clone();
    let report = run_json_report(&project, &["rebuild-cost"]);
    let header = &report["headers"][0];
    assert_eq!(
        [&header["path"], &header["unit_count"], &header["commit_count"]],
        [&json!("detail.h"), &json!(2), &json!(4)]
    );
    let rebuild_us = header["rebuild_us"].as_u64().unwrap();
    let traced_cpu_us: u64 = units.as_array().unwrap().iter().map(|unit| unit["cpu_us"].as_u64().unwrap()).sum();
    assert!((traced_cpu_us / 2..=traced_cpu_us).contains(&rebuild_us), "{rebuild_us} of {traced_cpu_us}");
    assert_eq!(header["weighted_us"], 4 * rebuild_us);

    // `b.cpp` would still read `shared.h`, through an include that `#pragma once` skips.
    let edges: Vec<_> = report["edges"]
        .as_array()
        .unwrap()
        .iter()
        .map(|edge| json!([edge["includer"], edge["header"], edge["unit_count"]]))
        .collect();
    assert_eq!(edges, [json!(["common.h", "detail.h", 2]), json!(["common.h", "shared.h", 1])]);
    assert_eq!(report["edges"][0]["saving_us"], 4 * rebuild_us);

    let serial = run_json_report(&project, &["rebuild-cost", "detail.h", "-j1"]);
    let parallel = run_json_report(&project, &["rebuild-cost", "detail.h", "-j8"]);
    assert_eq!(list_values(&serial["units"], "name"), ["a.cpp", "b.cpp"]);
    assert!(parallel["wall_us"].as_u64() < serial["wall_us"].as_u64());
    project.run_cli(&["rebuild-cost", "detial.h"]).assert_exit_code(1).assert_stderr_contains("detail.h");
    for _ in 0..2 {
        project.run_cli(&["rebuild-cost", "-o", "cost.md"]).assert_success().assert_stdout_contains("Weighted");
    }
    project
        .run_cli(&["export", "csv", "--table=rebuild_costs", "-o", "-"])
        .assert_stdout_contains(&format!("/detail.h,2,{rebuild_us},"));
}

#[test]
fn diff_lists_the_affected_units_targets_and_tests() {
    let Some(project) = find_clang().map(create_project) else { return };
    project.run_cli(&["all"]).assert_success();
    let assert_impact = |path: &str, units: &[&str], targets: &[&str], tests: &[&str]| {
        project.write_file(path, project.read_file(path) + "\n");
        let report = run_json_report(&project, &["rebuild-cost", "--diff", "HEAD"]);
        assert_eq!(list_values(&report["units"], "name"), units, "{path}");
        assert_eq!([&report["targets"], &report["tests"]], [&json!(targets), &json!(tests)], "{path}");
        assert_eq!(report["wall_us"].as_u64().unwrap() > 0, !units.is_empty());
        project.run_tool("git", &["checkout", "--", path]);
        report
    };
    assert_impact("b.cpp", &["b.cpp"], &["core", "core_test"], &["core-works"]);
    assert_impact("table.txt", &["tool.cpp"], &["tool"], &["tool-works"]);
    let users = ["CMakeFiles/fast.dir/cmake_pch.hxx.cxx", "a.cpp", "b.cpp", "fast.cpp"];
    assert_impact("detail.h", &users, &["core", "core_test", "fast"], &["core-works"]);
    project.write_file("other/build.ninja", "").write_file("other/cmake_install.cmake", "");
    assert_eq!(assert_impact(".gitignore", &[], &[], &[])["files"], json!([".gitignore"]));
    assert_eq!(assert_impact("CMakeLists.txt", &[], &[], &[])["warnings"][0]["kind"], "build-files-changed");
    project
        .run_cli(&["rebuild-cost", "--diff", "no-such-ref"])
        .assert_exit_code(1)
        .assert_stderr_contains("no-such-ref");
}

fn compare_affected_units(project: &Sandbox) -> Value {
    run_json_report(project, &["all", "--baseline-ref", "HEAD", "--affected", "--max-repeat=1"])
}

#[test]
fn affected_compiles_only_the_units_whose_inputs_differ() {
    let Some(project) = find_clang().map(create_project) else { return };
    let comparison = compare_affected_units(&project);
    assert_eq!([&comparison["verdict"], &comparison["unaffected_units"]], [&json!("no-change"), &json!(6)]);

    // A configured header, a generated header, a changed command and a new unit.
    let cmake_code =
        "set_source_files_properties(b.cpp PROPERTIES COMPILE_DEFINITIONS B)\ntarget_sources(core PRIVATE new.cpp)";
    project
        .write_file("version.h.in", "#define VERSION 2\n")
        .write_file("table.txt", "int get_other_table();\n")
        .write_file("CMakeLists.txt", project.read_file("CMakeLists.txt") + cmake_code)
        .write_file("new.cpp", "int added;\n");
    let comparison = compare_affected_units(&project);
    assert_eq!(list_values(&comparison["units"], "unit"), ["a.cpp", "b.cpp", "tool.cpp"]);
    assert_eq!(comparison["added_units"].as_array().unwrap().len(), 1);
    assert_eq!(comparison["unaffected_units"], 3);
    let mut objects = list_files_with_suffix(&project, ".ck-build-analysis", ".cpp.o");
    objects.dedup();
    assert_eq!(objects, ["a.cpp.o", "b.cpp.o", "new.cpp.o", "tool.cpp.o"]);
}

#[test]
fn affected_includes_a_header_of_only_the_device_pass() {
    if !require_tools(&["clang++-19", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    use_compiler(&project, "clang++-19");
    crate::run::device::write_hip_project(&project, crate::run::device::HIP_FLAGS);
    project.write_file("a.cpp", "#ifdef __gfx908__\n#include \"device.h\"\n#endif\n").write_file("device.h", "");
    project.commit_all("Add the project");
    project.write_file("device.h", "// An edit.\n");
    assert_eq!(list_values(&compare_affected_units(&project)["units"], "unit"), ["a.cpp"]);
}

#[test]
fn the_comment_names_a_header_that_more_units_include() {
    let Some(project) = find_clang().filter(|_| require_tools(&["g++"])).map(|_| create_project("g++")) else { return };
    project.write_file("core_test.cpp", "#include \"detail.h\"\nint main() {}\n");
    let flags = ["core_test", "--baseline-ref", "HEAD", "--affected", "--max-repeat=1", "-o", "-"];
    let output = project.run_cli(&flags).assert_stdout_contains("An edit of `detail.h` now recompiles 1 more unit");
    assert!(!output.stdout.contains("shared.h"), "{}", output.stdout);
}

#[test]
fn optimize_removes_a_cheap_include_of_a_frequently_edited_header() {
    let Some(project) = find_clang().map(create_project) else { return };
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_library(core b.cpp)"));
    project.write_file("b.cpp", "#include \"common.h\"\nint get_value() { return get_shared(); }\n");
    project.write_file("detail.h", "int get_other_detail();\n").commit_all("Edit a header");
    let result = run_json_report(&project, &["optimize", "core", "--kind=remove-include", "--apply"]);
    assert_eq!(result["fixes"][0]["metric"], "weighted-rebuild", "{result}");
    assert!(!project.read_file("common.h").contains("detail.h"), "{result}");
}
