//! The scratch copy, the patch and `--apply`.

use super::*;

#[test]
fn patch_of_a_monorepo_project_with_uncommitted_files_applies_with_git() {
    let Some(clang) = find_clang() else { return };
    let (repository, library) = (Sandbox::with_name("my repository"), Sandbox::new());
    library.write_file("library.h", "#define LIBRARY 1\n").commit_all("Start");
    repository.write_file("app/CMakeLists.txt", "").write_file(".gitignore", "ignored.h\n").commit_all("Start");
    let library_path = library.root.to_str().unwrap();
    repository.run_tool("git", &["-c", "protocol.file.allow=always", "submodule", "add", library_path, "vendor"]);
    repository.commit_all("Add a submodule");
    write_slow_sources(&repository, "app/", &["a", "b", "c", "d"]);
    let cmake_body = "execute_process(COMMAND git rev-parse HEAD WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)\n\
                      add_library(parts a.cpp b.cpp c.cpp d.cpp)";
    let cmake_lists = generate_cmake_lists(cmake_body).replace('\n', "\r\n");
    let includes = "#include \"../vendor/library.h\"\n#include \"ignored.h\"\n";
    repository
        .write_file("app/CMakeLists.txt", &cmake_lists)
        .write_file("app/ignored.h", "")
        .write_file("app/slow.h", repository.read_file("app/slow.h") + includes);
    let status_before = repository.run_tool("git", &["status", "--porcelain"]);

    let mut command = repository.create_command(crate::support::PROGRAM);
    command.current_dir(repository.get_path("app")).env("CXX", clang);
    command.args(["optimize", "parts", "-j1", "--kind=unity-build", "--json=../../outcome.json"]);
    CommandOutput::from_command(&mut command)
        .assert_success()
        .assert_stdout_contains("git apply .ck-build-analysis/optimize.patch");
    let outcome = repository.read_json("../outcome.json");
    let fix = &outcome["fixes"][0];
    assert_eq!(list_accepted_kinds(&outcome), ["unity-build"], "{outcome}");
    assert_eq!((&fix["equivalence"], &fix["files"][0]), (&"equivalent".into(), &"CMakeLists.txt".into()));
    let get_time = |key: &str| outcome[key].as_i64().unwrap();
    assert_eq!(get_time("baseline_cpu_us") - get_time("optimized_cpu_us"), fix["saving_us"].as_i64().unwrap());
    assert!(get_time("baseline_wall_us") > 0 && fix["rebuild_after_us"].as_u64() > Some(0), "{outcome}");
    assert_eq!(repository.run_tool("git", &["status", "--porcelain"]), status_before);
    assert_eq!(repository.read_file("app/CMakeLists.txt"), cmake_lists);

    repository.run_tool("git", &["-C", "app", "apply", ".ck-build-analysis/optimize.patch"]);
    let patched = repository.read_file("app/CMakeLists.txt");
    assert!(patched.contains("UNITY_BUILD") && !patched.replace("\r\n", "").contains('\n'), "{patched:?}");
}

#[test]
fn apply_edits_a_project_outside_git_and_leaves_nothing_to_gain() {
    let Some(project) = create_slow_project() else { return };
    let outcome = run_optimize(&project, &["parts", "--kind=unity-build", "--apply"]).assert_success().parse_json();
    assert_eq!(outcome["is_applied"], true, "{outcome}");
    assert!(project.read_file("CMakeLists.txt").contains("UNITY_BUILD"));
    project.run_tool("git", &["apply", "--check", "--reverse", ".ck-build-analysis/optimize.patch"]);

    project
        .run_cli(&["optimize", "parts", "-j1", "--kind=unity-build"])
        .assert_success()
        .assert_stdout_contains("Nothing to gain");
    assert!(!project.get_path(".ck-build-analysis/optimize.patch").exists());
}

#[test]
fn apply_refuses_a_file_that_changed_during_the_run() {
    let Some(project) = create_slow_project() else { return };
    let expected = project.read_file("CMakeLists.txt") + "#edited\n";
    set_test_command(&project, &format!("echo '#edited' >>'{}'", project.get_path("CMakeLists.txt").display()));
    run_optimize(&project, &["parts", "--kind=unity-build", "--apply", "--patch=kept.patch"])
        .assert_exit_code(1)
        .assert_stderr_contains("CMakeLists.txt has changed since it was read");
    assert_eq!(project.read_file("CMakeLists.txt"), expected);
    assert!(project.read_file("kept.patch").contains("UNITY_BUILD"));
}

#[test]
fn patch_flag_does_not_replace_another_file() {
    let project = Sandbox::new();
    project.write_file("mine.patch", "--- a/x\n+++ b/x\n");
    project
        .run_cli(&["optimize", "parts", "--patch=mine.patch"])
        .assert_exit_code(2)
        .assert_stderr_contains("is not a patch from");
}

#[test]
fn command_that_shadows_a_target_prints_a_hint() {
    let project = Sandbox::new();
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_executable(optimize main.cpp)"));
    project.run_cli(&["optimize"]).assert_exit_code(2).assert_stderr_contains("use `run optimize`");
}
