//! Builds with the Ninja Multi-Config generator and `--config`.

use super::*;
use serde_json::json;

/// The target `app` instantiates `Count` 30 times in Release and 10 times in Debug. The preset `multi` inherits its
/// generator.
fn create_project(cache_variables: Value) -> Option<Sandbox> {
    let project = create_sample_project()?;
    let cmake_code = "add_library(empty empty.cpp)\nadd_executable(app main.cpp)\ntarget_link_libraries(app empty)\n\
                 enable_testing()\nadd_test(NAME app COMMAND app)";
    let presets = json!({"version": 3, "configurePresets": [
        {"name": "base", "hidden": true, "generator": "Ninja Multi-Config"},
        {"name": "multi", "inherits": "base", "cacheVariables": cache_variables}]});
    project
        .write_file("CMakeLists.txt", generate_cmake_lists(cmake_code))
        .write_file("CMakePresets.json", presets.to_string())
        .write_file("empty.cpp", "int empty;")
        .write_file(
            "main.cpp",
            format!(
                "#ifdef NDEBUG\n{}#else\n{}#endif\n",
                generate_counting_source("main", 30),
                generate_counting_source("main", 10)
            ),
        );
    Some(project)
}

#[test]
fn selects_a_configuration_without_reconfiguring() {
    let Some(project) = create_project(json!({})) else { return };
    let run = |flags: &[&str]| {
        let output = project.run_cli(&[&["app", "--preset", "multi", "--json", "-"], flags].concat()).assert_success();
        (output.stderr.contains("Configuring"), get_family_count(&output.parse_json(), "Count"))
    };
    assert_eq!(
        [run(&[]), run(&["--config", "release"]), run(&["--no-reconfigure"])],
        [(true, 10), (false, 30), (false, 30)]
    );
    project
        .run_cli(&["app", "--preset", "multi", "--config", "Fast"])
        .assert_exit_code(2)
        .assert_stderr_contains("Debug, RelWithDebInfo, Release");
    project
        .run_cli(&["app:Release", "--preset", "multi", "--config", "Release"])
        .assert_success()
        .assert_stderr_contains("Built 1 unit");
}

#[test]
fn builds_the_default_build_type_without_cross_config_units() {
    let variables = json!({"CMAKE_DEFAULT_BUILD_TYPE": "Release", "CMAKE_CROSS_CONFIGS": "all"});
    let Some(project) = create_project(variables) else { return };
    for (target, unit_count) in [("app", 2), ("main.cpp", 1)] {
        assert_eq!(get_family_count(&run_json_report(&project, &[target, "--preset", "multi"]), "Count"), 30);
        assert_eq!(open_last_profile(&project).units.len(), unit_count);
    }
}

#[test]
fn uses_config_as_the_build_type_of_a_single_config_generator() {
    let Some(project) = create_project(json!({})) else { return };
    project
        .write_file("ck-build-analysis.toml", project.read_file("ck-build-analysis.toml") + "config = \"Release\"\n");
    let count_instantiations =
        |flags: &[&str]| get_family_count(&run_json_report(&project, &[&["main.cpp"], flags].concat()), "Count");
    assert_eq!(
        [
            count_instantiations(&[]),
            count_instantiations(&["-DCMAKE_BUILD_TYPE=Debug"]),
            count_instantiations(&["--config", "MinSizeRel"])
        ],
        [30, 10, 30]
    );
}

#[test]
fn keeps_the_generator_of_a_development_build() {
    let Some(project) = create_project(json!({})) else { return };
    project.run_cli(&["container", "configure", "--preset", "multi"]).assert_success();
    project.run_cli(&["container", "build", "app", "--config", "Release", "-DMORE=1"]).assert_success();
    assert!(project.get_path("build/Release/app").exists() && !project.get_path("build/Debug/app").exists());
    project.run_cli(&["container", "test", "--all"]).assert_success().assert_stdout_contains("out of 1");
    assert!(project.get_path("build/Debug/app").exists());
}
