//! `container configure`, `build`, `test` and `clean` on the host.

use crate::support::{CommandOutput, PROGRAM, check_dev_build_commands, create_sample_project, generate_cmake_lists};

#[test]
fn commands_work_on_the_host() {
    let Some(project) = create_sample_project() else { return };
    check_dev_build_commands(&project, &|args| {
        project.run_cli(&[&["container", args[0], "--host"], &args[1..]].concat())
    });
    CommandOutput::from_command(
        project.create_command(PROGRAM).args(["container", "configure", "--host"]).env("CK_BUILD_DIR", "out"),
    )
    .assert_success();
    assert!(project.get_path("out/build.ninja").exists());
}

#[test]
fn refuses_to_remove_the_build_directory_of_another_project() {
    let (Some(project), Some(other_project)) = (create_sample_project(), create_sample_project()) else { return };
    other_project.run_cli(&["container", "configure", "--host"]).assert_success();
    let build_directory = other_project.get_path("build").to_string_lossy().into_owned();
    project
        .run_cli(&["container", "clean", "--host", "--all", "-f", "--build-dir", &build_directory])
        .assert_exit_code(1)
        .assert_stderr_contains("build directory of another project");
    project
        .run_cli(&["container", "configure", "--host", "--clean", "--build-dir", &build_directory])
        .assert_exit_code(1)
        .assert_stderr_contains("refusing to remove");
    assert!(other_project.get_path("build/build.ninja").exists());
}

#[test]
fn preset_defaults_do_not_override_cached_settings() {
    let Some(project) = create_sample_project() else { return };
    project.write_file(".ck-project-root", "");
    project.run_cli(&["container", "configure", "--host", "--gpu", "gfx90a", "--build-type", "Debug"]).assert_success();
    project
        .run_cli(&["container", "build", "other", "--host", "-D", "MORE=1"])
        .assert_success()
        .assert_stderr_contains("gfx90a (from the build directory's CMake cache)");
    project
        .run_cli(&["container", "logs", "--cmake"])
        .assert_success()
        .assert_stdout_contains("GPU_TARGETS=gfx90a")
        .assert_stdout_contains("CMAKE_BUILD_TYPE=Debug");
}

#[test]
fn an_invalid_setting_preserves_the_build_directory() {
    let Some(project) = create_sample_project() else { return };
    project.run_cli(&["container", "configure", "--host"]).assert_success();
    project.run_cli(&["container", "configure", "--host", "--clean", "--gpu", "mi300"]).assert_exit_code(2);
    assert!(project.get_path("build/build.ninja").exists());
}

#[test]
fn discovers_googletest_tests_in_a_new_build_directory() {
    let Some(project) = create_sample_project() else { return };
    let cmake_body = "enable_testing()\ninclude(GoogleTest)\nadd_executable(checks main.cpp)\n\
                 gtest_discover_tests(checks PROPERTIES LABELS SMOKE_TEST)";
    let test_source = "extern \"C\" int puts(const char*);\nint main() { puts(\"Suite.\\n  Case\"); }";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_body)).write_file("main.cpp", test_source);
    project.run_cli(&["container", "test", "--host", "--smoke"]).assert_success().assert_stdout_contains("Suite.Case");
}
