//! Ninja's manifest rules, checked against Ninja itself, and targets and compilers in CMake's manifests.

use super::*;
use crate::support::{create_cmake_4_command, require_tools};
use ck_build_analysis::testing::Graph;

/// Returns `target source` for each unit of the last profile, sorted.
fn list_targets_and_sources(project: &Sandbox) -> Vec<String> {
    let units = open_last_profile(project).units.into_iter();
    let mut rows: Vec<_> = units.map(|unit| format!("{} {}", unit.target.unwrap(), unit.source.unwrap())).collect();
    rows.sort();
    rows
}

#[test]
fn evaluates_scopes_paths_and_builddir_as_ninja_does() {
    if !require_tools(&["ninja"]) {
        return;
    }
    let project = Sandbox::new();
    let mut manifest = "builddir = logs\nlate = first\nearly = first\n\
        rule emit\n  command = : top $in $out $late $own\n\
        build ./a//x/../one: emit\n  own = $early\n\
        early = second\nsubninja child.ninja\ninclude shared.ninja\n\
        build $name/two: emit a/one/ sub/../../project/build.ninja\n  name = bound\n  own = $early $child\n\
        late = last\n"
        .to_owned();
    for index in 0..40 {
        project.write_file(&format!("{index}.ninja"), format!("own = {index}\nbuild out{index}: emit bound/./two\n"));
        manifest += &format!("subninja {index}.ninja\n");
    }
    project
        .write_file("build.ninja", manifest + "build all: emit three four out0 out39\n")
        .write_file(
            "child.ninja",
            "child = set\nearly = third\nrule emit\n  command = : child $out $early $late\nbuild three: emit\n",
        )
        .write_file("shared.ninja", "build four: emit x/../three\n  own = $early\n");
    let graph = Graph::open(&project.root).unwrap();
    let dependencies = graph.collect_dependencies(graph.find_producer("./all")).unwrap();
    let mut commands: Vec<_> =
        dependencies.keys().map(|&id| graph.evaluate_variable(&graph.parse_edge(id).unwrap(), "command")).collect();
    let ninja_output = project.run_tool("ninja", &["-t", "commands", "all"]);
    let mut expected: Vec<_> = ninja_output.lines().collect();
    commands.sort();
    expected.sort_unstable();
    assert_eq!(expected.len(), 7);
    assert_eq!(commands, expected);
    project.run_tool("ninja", &["all"]);
    assert!(graph.get_log_directory().join(".ninja_log").is_file());
}

#[test]
fn builds_a_link_input_with_a_non_canonical_path() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "add_custom_command(OUTPUT libext.a COMMAND mkdir -p sub COMMAND ar rc libext.a)\n\
                 add_executable(app main.cpp)\ntarget_link_libraries(app ${CMAKE_BINARY_DIR}/sub/../libext.a)\n\
                 add_custom_target(ext DEPENDS libext.a)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    assert_eq!(get_family_count(&run_json_report(&project, &["app", "--build-dir", "output"]), "Count"), 10);
    assert!(project.read_file("output/build.ninja").contains("sub/../libext.a"));
}

#[test]
fn treats_a_pool_of_depth_zero_as_unlimited() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code =
        "set_property(GLOBAL PROPERTY JOB_POOLS wide=0)\nset(CMAKE_JOB_POOL_COMPILE wide)\nadd_library(app main.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    assert!(!project.run_cli(&["app", "-j3"]).assert_success().stderr.contains("job pool"));
    assert_eq!(open_last_profile(&project).timeline.unwrap().job_count, Some(3));
}

#[test]
fn finds_the_compiler_after_a_ctest_launcher() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "set(CTEST_USE_LAUNCHERS ON)\ninclude(CTestUseLaunchers)\nadd_library(app main.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    assert_eq!(get_family_count(&run_json_report(&project, &["app", "--build-dir", "build-clang"]), "Count"), 10);
    assert!(project.read_file("build-clang/.ck-build-analysis-tree/traced.ninja").contains("--launch"));
    assert!(open_last_profile(&project).units[0].command[0].ends_with(find_clang().unwrap()));
}

#[test]
fn finds_the_compiler_and_skips_cmake_with_cmake_instrumentation() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["cmake-4"])) else { return };
    let cmake_code = "cmake_instrumentation(API_VERSION 1 DATA_VERSION 1)\nadd_library(app main.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    let run = || {
        let output = CommandOutput::from_command(create_cmake_4_command(&project).args([
            "app",
            "--build-dir",
            "clang",
            "--json",
            "-",
        ]))
        .assert_success();
        (output.stderr.contains("Configuring"), get_family_count(&output.parse_json(), "Count"))
    };
    assert_eq!([run(), run()], [(true, 10), (false, 10)]);
    project.write_file("CMakeLists.txt", generate_cmake_lists(&cmake_code.replace("main.cpp", "src/a.cpp")));
    assert_eq!(run(), (true, 20));
}

#[test]
fn reruns_cmake_for_a_declared_input_without_a_regeneration_rule() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "set(CMAKE_SUPPRESS_REGENERATION ON)\nset_property(DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS sources.txt)\n\
                 file(STRINGS sources.txt sources)\nadd_library(app ${sources})";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code)).write_file("sources.txt", "main.cpp");
    let is_configuring = || project.run_cli(&["app", "--dry-run"]).assert_success().stderr.contains("Configuring");
    assert_eq!([is_configuring(), is_configuring()], [true, false]);
    project.write_file("sources.txt", "other.cpp");
    project.run_cli(&["app", "--dry-run"]).assert_success().assert_stdout_contains("other.cpp");
}

#[test]
fn finds_the_targets_of_units_with_hashed_object_paths() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["cmake-4"])) else { return };
    let cmake_code = "add_library(app.c++_scanned src/a.cpp)\nadd_executable(app main.cpp)\ntarget_link_libraries(app app.c++_scanned)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    let run = |target| {
        CommandOutput::from_command(
            create_cmake_4_command(&project).args([target, "-DCMAKE_INTERMEDIATE_DIR_STRATEGY=SHORT"]),
        )
    };
    run("app").assert_success();
    assert!(open_last_profile(&project).units.iter().all(|unit| !unit.key.contains("CMakeFiles")));
    assert_eq!(list_targets_and_sources(&project), ["app main.cpp", "app.c++_scanned src/a.cpp"]);
    run("app").assert_success().assert_stderr_contains("Built 1 unit");
}

#[test]
fn measures_a_module_interface_recompiled_for_its_importer() {
    let Some(project) =
        create_sample_project().filter(|_| require_tools(&["clang++-19", "clang-scan-deps-19", "cmake-4"]))
    else {
        return;
    };
    let cmake_code = "cmake_minimum_required(VERSION 3.28)\nproject(sample CXX)\nadd_library(m)\n\
                 target_sources(m PUBLIC FILE_SET CXX_MODULES FILES used.cppm unused.cppm)\n\
                 target_compile_features(m PUBLIC cxx_std_20)\nadd_executable(app main.cpp)\n\
                 target_compile_features(app PRIVATE cxx_std_23)\ntarget_link_libraries(app m)\n";
    project
        .write_file("CMakeLists.txt", cmake_code)
        .write_file("used.cppm", format!("export module used;\n{}", generate_counting_source("used", 20)))
        .write_file("unused.cppm", "export module unused;")
        .write_file("main.cpp", "import used;\nint main() {}");
    // The second run reuses the library's units.
    for _ in 0..2 {
        let report = CommandOutput::from_command(create_cmake_4_command(&project).args(["app", "--json", "-"]))
            .assert_success()
            .parse_json();
        let expected = ["app main.cpp", "m unused.cppm", "m used.cppm", "m@synth_0 used.cppm"];
        assert_eq!(list_targets_and_sources(&project), expected);
        assert_eq!(get_family_count(&report, "Count"), 40);
    }
}
