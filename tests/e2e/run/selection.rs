//! Which translation units a run compiles, and which it reuses.

use super::*;
use ck_build_profile::profile::UnitState;

fn list_compiled_units(project: &Sandbox, arguments: &[&str]) -> Vec<String> {
    project.run_cli(arguments).assert_success();
    let units = open_last_profile(project).units.into_iter().filter(|unit| unit.state == UnitState::Built);
    let mut names: Vec<_> = units.map(|unit| unit.name).collect();
    names.sort();
    names
}

#[test]
fn recompiles_the_targets_own_units_and_reuses_the_others() {
    let Some(project) = create_sample_project() else { return };
    assert_eq!(list_compiled_units(&project, &["all"]).len(), 4);
    assert_eq!(list_compiled_units(&project, &["app"]), ["main.cpp"]);
    assert_eq!(
        get_family_count(&run_json_report(&project, &["analyze"]), "Count"),
        60,
        "reused units count, another target's do not"
    );
    assert_eq!(list_compiled_units(&project, &["app", "--rebuild-all"]).len(), 3);
    assert_eq!(list_compiled_units(&project, &["app", "--no-reconfigure"]), [""; 0]);
    project.write_file("src/a.cpp", generate_counting_source("a", 25));
    assert_eq!(list_compiled_units(&project, &["app", "--no-reconfigure"]), ["src/a.cpp"]);
    assert_eq!(get_family_count(&run_json_report(&project, &["analyze"]), "Count"), 65);
    assert_eq!(list_compiled_units(&project, &["libparts.a"]), ["src/a.cpp", "src/b.cpp"]);
    assert_eq!(list_compiled_units(&project, &["other", "--no-reconfigure"]), [""; 0]);
}

#[test]
fn builds_a_source_or_a_glob_without_linking() {
    let Some(project) = create_sample_project() else { return };
    assert_eq!(list_compiled_units(&project, &["src/b.cpp"]), ["src/b.cpp"]);
    assert_eq!(list_compiled_units(&project, &["app", "--only", "src/*"]), ["src/a.cpp", "src/b.cpp"]);
    assert_eq!(list_files_with_suffix(&project, ".ck-build-analysis", "libparts.a"), [""; 0]);
    project
        .run_cli(&["app", "--only", "*.cu"])
        .assert_exit_code(1)
        .assert_stderr_contains("matches none of the 3 translation units");
}

#[test]
fn lists_units_without_compiling_in_a_dry_run() {
    let Some(project) = create_sample_project() else { return };
    let output = project.run_cli(&["app", "--dry-run"]).assert_success().assert_stderr_contains("3 units to compile");
    assert!(output.stdout.contains("src/b.cpp") && !output.stdout.contains("other.cpp"));
    assert_eq!(list_files_with_suffix(&project, "", ".cpp.o"), [""; 0]);
}

#[test]
fn runs_cmake_only_when_its_inputs_change() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)\nif(MORE)\nlist(APPEND sources other.cpp)\nendif()\nadd_library(parts ${sources})";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    let run = |flags: &[&str]| {
        let output = project.run_cli(&[&["parts"], flags].concat()).assert_success();
        (output.stderr.contains("Configuring"), open_last_profile(&project).units.len())
    };
    assert_eq!(
        [run(&[]), run(&[]), run(&["-DMORE=ON"]), run(&["--no-reconfigure"]), run(&[])],
        [(true, 2), (false, 2), (true, 3), (false, 3), (true, 2)]
    );
    project.write_file("src/c.cpp", generate_counting_source("c", 1));
    assert_eq!([run(&[]), run(&[])], [(true, 3), (false, 3)]);
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_library(parts main.cpp)"));
    assert_eq!(run(&["--no-reconfigure"]), (true, 1));
    project.run_cli(&["parts", "-DMOER=ON"]).assert_success().assert_stderr_contains("does not use -D MOER");
}

#[test]
fn finds_the_critical_path_through_generated_sources() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "add_executable(tool main.cpp)\n\
                 add_custom_command(OUTPUT made.cpp DEPENDS tool COMMAND tool COMMAND sleep 1 COMMAND touch made.cpp)\n\
                 add_library(late made.cpp)\nadd_library(beside src/a.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    project.run_cli(&["all", "-j2"]).assert_success();
    let timeline = open_last_profile(&project).timeline.unwrap();
    let path: Vec<_> = timeline.find_critical_path().into_iter().map(|step| &*timeline.steps[step].output).collect();
    assert_eq!(
        path,
        ["CMakeFiles/tool.dir/main.cpp.o", "tool", "made.cpp", "CMakeFiles/late.dir/made.cpp.o", "liblate.a"]
    );
}

#[test]
fn predicts_the_compiled_units_in_a_dry_run() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "add_executable(tool main.cpp)\n\
                 add_custom_command(OUTPUT made.cpp DEPENDS tool COMMAND touch made.cpp)\n\
                 add_library(parts src/a.cpp src/b.cpp made.cpp)";
    project
        .write_file("CMakeLists.txt", generate_cmake_lists(cmake_code))
        .write_file("src/a.cpp", "#include \"a.hpp\"")
        .write_file("src/a.hpp", "");
    project.run_cli(&["parts"]).assert_success();
    let list_sources = |flags: &[&str]| {
        let table = project.run_cli(&[&["parts", "--dry-run"], flags].concat()).assert_success().stdout;
        let mut sources: Vec<_> = table.split_whitespace().filter(|cell| cell.ends_with(".cpp")).collect();
        sources.sort_unstable();
        sources.join(" ")
    };
    assert_eq!(list_sources(&["--no-reconfigure"]), "");
    project.write_file("src/a.hpp", "int edited;");
    assert_eq!(list_sources(&["--no-reconfigure"]), "src/a.cpp");
    // Removing this object file relinks the tool, which regenerates `made.cpp`.
    std::fs::remove_file(
        walkdir::WalkDir::new(&project.root)
            .into_iter()
            .flatten()
            .find(|entry| entry.file_name() == "main.cpp.o")
            .unwrap()
            .path(),
    )
    .unwrap();
    assert_eq!(list_sources(&["--no-reconfigure"]), "made.cpp main.cpp src/a.cpp");
    assert_eq!(list_compiled_units(&project, &["parts", "--no-reconfigure"]), ["made.cpp", "main.cpp", "src/a.cpp"]);
}

#[test]
fn warns_when_no_reconfigure_ignores_new_settings() {
    let Some(project) = create_sample_project() else { return };
    project.run_cli(&["src/a.cpp", "--host", "--dry-run"]).assert_success();
    let arguments = ["src/a.cpp", "--host", "--no-reconfigure", "-DCMAKE_BUILD_TYPE=Debug"];
    project
        .run_cli(&[&arguments[..], &["--dry-run"]].concat())
        .assert_success()
        .assert_stderr_contains("earlier settings");
    find_warning(&run_json_report(&project, &arguments), "earlier-settings-kept");
}
