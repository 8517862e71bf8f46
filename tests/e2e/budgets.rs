//! Budgets that match nothing, cannot be measured, or are outside a run's selection.

use crate::support::{CommandOutput, Sandbox, create_cmake_4_command, create_slot_project, require_tools};

/// Adds the target `tool` with a generated source, and the disabled target `optional`, to the slot project.
fn create_project(budgets: &str) -> Option<Sandbox> {
    let sandbox = create_slot_project()?;
    let targets = "file(WRITE ${CMAKE_BINARY_DIR}/generated.cpp \"int value;\")\nset(name tool)\n\
                   add_library(${name} OBJECT ${CMAKE_BINARY_DIR}/generated.cpp)\n\
                   if(OFF)\nadd_library(optional OBJECT optional.cpp)\nendif()\n";
    sandbox.write_file("CMakeLists.txt", sandbox.read_file("CMakeLists.txt") + targets).write_file("optional.cpp", "");
    sandbox.write_file("ck-build-analysis.toml", sandbox.read_file("ck-build-analysis.toml") + "[budgets]\n" + budgets);
    Some(sandbox)
}

#[test]
fn a_pattern_that_matches_nothing_is_an_error() {
    let Some(sandbox) = create_project("units.'source/*.cpp'.time = '1h'\ntargets.apq.time = '1h'\n") else { return };
    let output = sandbox.run_cli(&["app", "--host"]).assert_exit_code(2);
    output
        .assert_stderr_contains(r#"[budgets.units."source/*.cpp"]"#)
        .assert_stderr_contains(r#"[budgets.targets."apq"]"#);
    sandbox
        .run_cli(&["nightly", "run", "app", "--host"])
        .assert_exit_code(1)
        .assert_stdout_contains("no earlier nightly run")
        .assert_stdout_contains("apq");
}

#[test]
fn a_budget_outside_the_selection_is_skipped() {
    let tables = ["units.'generated.cpp'", "units.'optional.cpp'", "units.'grid.cpp'"];
    let tables = tables.into_iter().chain(["targets.tool", "targets.optional", "targets.app"]);
    let budgets: String = tables.map(|table| format!("{table}.time = '1us'\n")).collect();
    let Some(sandbox) = create_project(&budgets) else { return };
    sandbox.run_cli(&["app", "--host", "--only", "other.cpp"]).assert_success();
    sandbox
        .run_cli(&["tool", "--host"])
        .assert_exit_code(3)
        .assert_stdout_contains("The translation unit `generated.cpp`")
        .assert_stdout_contains("The target `tool`");
}

#[test]
fn an_unmeasurable_budget_is_an_error() {
    let Some(sandbox) = create_project("targets.app.instantiations = 100\n").filter(|_| require_tools(&["g++"])) else {
        return;
    };
    sandbox.run_cli(&["app", "--host"]).assert_success();
    sandbox
        .run_cli(&["app", "--host", "--granularity=50000"])
        .assert_exit_code(2)
        .assert_stderr_contains("`instantiations` budget")
        .assert_stderr_contains("50000");
    sandbox
        .run_cli(&["app", "--host", "-DCMAKE_CXX_COMPILER=g++"])
        .assert_exit_code(2)
        .assert_stderr_contains("lacks a time trace");
}

#[test]
fn a_time_budget_uses_cpu_time() {
    let Some(sandbox) = create_project("unit.time = '1us'\n") else { return };
    sandbox.run_cli(&["tool", "--host", "--save", "tool.ckprofile"]).assert_exit_code(3);
    let profile = ck_build_profile::profile::Profile::open(&sandbox.get_path("tool.ckprofile")).unwrap();
    let comparison =
        sandbox.run_cli(&["compare", "tool.ckprofile", "tool.ckprofile", "--json=-"]).assert_exit_code(3).parse_json();
    assert_eq!(comparison["over_budget"][0]["value"], profile.units[0].usage.unwrap().cpu_us);
}

#[test]
fn a_partly_built_target_is_skipped_with_hashed_object_paths() {
    let Some(sandbox) = create_project("targets.app.time = '1us'\n").filter(|_| require_tools(&["cmake-4"])) else {
        return;
    };
    let run_with_selection = |glob| {
        let arguments = ["all", "--host", "-DCMAKE_INTERMEDIATE_DIR_STRATEGY=SHORT", "--only", glob];
        CommandOutput::from_command(create_cmake_4_command(&sandbox).args(arguments))
    };
    run_with_selection("other.cpp").assert_success();
    run_with_selection("{grid,other}.cpp").assert_exit_code(3).assert_stdout_contains("The target `app`");
}
