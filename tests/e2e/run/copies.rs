//! A project directory that is copied or moved after a run.

use super::*;

fn run_in_directory(project: &Sandbox, directory: &str, arguments: &[&str]) -> CommandOutput {
    CommandOutput::from_command(
        project.create_command(PROGRAM).current_dir(project.get_path(directory)).args(arguments),
    )
}

#[test]
fn builds_and_reports_the_sources_of_a_copied_project() {
    let Some(project) = create_sample_project() else { return };
    // FetchContent's sub-build has a cache of its own, which CMake rejects at another path.
    let cmake_code = "include(FetchContent)\nFetchContent_Declare(dependency URL ${CMAKE_SOURCE_DIR}/src)\n\
                 FetchContent_MakeAvailable(dependency)\nadd_library(app OBJECT app.cpp)";
    project
        .write_file("CMakeLists.txt", generate_cmake_lists(cmake_code))
        .write_file("app.cpp", "#include <count.hpp>")
        .write_file("include/count.hpp", generate_counting_source("app", 10));
    project
        .run_cli(&["app", &format!("-DCMAKE_CXX_FLAGS=-I{}", project.get_path("include").display())])
        .assert_success();
    project.run_tool("cp", &["-a", ".", "../copy"]);
    project.write_file("../copy/include/count.hpp", generate_counting_source("app", 25));

    run_in_directory(&project, "../copy", &["analyze"]).assert_exit_code(1).assert_stderr_contains("is a copy of");
    let output = run_in_directory(&project, "../copy", &["app", "--no-reconfigure", "--json", "-"])
        .assert_success()
        .assert_stderr_contains("no earlier run");
    assert_eq!(get_family_count(&output.parse_json(), "Count"), 25);
    assert!(!output.stdout.contains(project.root.to_str().unwrap()), "{}", output.stdout);
    assert_eq!(
        get_family_count(
            &run_in_directory(&project, "../copy", &["analyze", "--json", "-"]).assert_success().parse_json(),
            "Count"
        ),
        25
    );
    assert_eq!(get_family_count(&run_json_report(&project, &["analyze"]), "Count"), 10);
}

#[test]
fn keeps_the_profile_and_settings_of_a_moved_project() {
    let Some(project) = create_sample_project() else { return };
    project.write_file("ck-build-analysis.toml", "");
    project.run_cli(&["src/a.cpp", &format!("-DCMAKE_CXX_COMPILER={}", find_clang().unwrap())]).assert_success();
    std::fs::rename(&project.root, project.root.with_file_name("moved")).unwrap();
    std::fs::create_dir(&project.root).unwrap();
    let count_instantiations = |arguments: &[&str]| {
        get_family_count(
            &run_in_directory(&project, "../moved", &[arguments, &["--json", "-"]].concat())
                .assert_success()
                .parse_json(),
            "Count",
        )
    };
    assert_eq!(count_instantiations(&["analyze"]), 20);
    project.write_file("../moved/src/a.cpp", generate_counting_source("a", 25));
    assert_eq!(count_instantiations(&["src/a.cpp", "--no-reconfigure"]), 25);
}

#[test]
fn refuses_to_build_the_original_build_directory_from_a_copy() {
    let Some(project) = create_sample_project() else { return };
    for directory in ["build", "../shared-build"] {
        project.run_cli(&["container", "configure", "--build-dir", directory]).assert_success();
    }
    project.run_tool("cp", &["-a", ".", "../copy"]);
    for directory in ["build", "../shared-build"] {
        run_in_directory(&project, "../copy", &["container", "build", "--build-dir", directory])
            .assert_exit_code(1)
            .assert_stderr_contains("copied or moved");
    }
    run_in_directory(&project, "../copy", &["container", "configure", "--clean"]).assert_success();
    run_in_directory(&project, "../copy", &["container", "build", "other"]).assert_success();
    assert!(project.get_path("../copy/build/libother.a").exists() && !project.get_path("build/libother.a").exists());
}
