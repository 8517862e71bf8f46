//! The checks of the development build commands that the host and the container tests share.

use super::{CommandOutput, Sandbox, generate_cmake_lists, list_files_with_suffix};

/// Configures, builds, tests and cleans `project`. `run_subcommand` takes the arguments after `container`.
pub fn check_dev_build_commands(project: &Sandbox, run_subcommand: &dyn Fn(&[&str]) -> CommandOutput) {
    let cmake_body = "enable_testing()\nset(CMAKE_RUNTIME_OUTPUT_DIRECTORY bin)\nadd_library(other other.cpp)\n\
                 foreach(name test_echo test_slow)\nadd_executable(${name} EXCLUDE_FROM_ALL echo.cpp)\n\
                 add_test(NAME ${name} COMMAND ${name})\nendforeach()\nset_tests_properties(test_echo PROPERTIES LABELS SMOKE_TEST)";
    let echo_source = "extern \"C\" int printf(const char*, ...), atoi(const char*);\n\
                int main(int count, char** arguments) { for (int i = 1; i < count; i++) printf(\"<%s>\", arguments[i]); return count == 2 ? atoi(arguments[1]) : 0; }";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_body)).write_file("echo.cpp", echo_source);
    project.write_file(
        "CMakePresets.json",
        r#"{"version": 3, "configurePresets": [{"name": "dev", "cacheVariables": {"GPU_TARGETS": "gfx908"}}]}"#,
    );
    run_subcommand(&["configure", "--list-presets"]).assert_success().assert_stdout_contains("\"dev\"");
    run_subcommand(&[
        "configure",
        "--preset",
        "dev",
        "--gpu",
        "gfx942",
        "--dtypes",
        "fp16,fp32",
        "--build-type",
        "Debug",
    ])
    .assert_success();
    let cmake_settings = project.run_cli(&["container", "logs", "--cmake"]).assert_success();
    cmake_settings
        .assert_stdout_contains("GPU_TARGETS=gfx942")
        .assert_stdout_contains("DTYPES=fp16;fp32")
        .assert_stdout_contains("CMAKE_BUILD_TYPE=Debug");
    run_subcommand(&["build", "--list"]).assert_success().assert_stdout_contains("test_echo\n");
    assert!(
        !run_subcommand(&["build", "other", "-j", "1", "-v"])
            .assert_success()
            .assert_stdout_contains("-c ")
            .stdout
            .contains("time-trace")
    );
    project.run_cli(&["container", "logs", "--build", "-n", "1"]).assert_success().assert_stdout_contains("libother.a");
    run_subcommand(&["build", "nothing"]).assert_exit_code(1);

    run_subcommand(&["test", "test_echo", "--no-build"]).assert_exit_code(1).assert_stderr_contains("build it first");
    run_subcommand(&["test", "test_echo", "--gtest_repeat=2", "--filter", "A.*", "--", "a b", "-i"])
        .assert_success()
        .assert_stdout_contains("<--gtest_repeat=2><a b><-i><--gtest_filter=A.*>");
    run_subcommand(&["test", "test_echo", "--no-build", "--", "5"]).assert_exit_code(5);
    run_subcommand(&["test", "test_echo", "--no-build", "--", "77"]).assert_success().assert_stderr_contains("skipped");
    run_subcommand(&["test", "test_ecoh"]).assert_exit_code(1).assert_stderr_contains("did you mean `test_echo`");
    assert_eq!(run_subcommand(&["test", "--list"]).assert_success().stdout, "test_echo\ntest_slow\n");
    run_subcommand(&["test", "--smoke"]).assert_success().assert_stdout_contains("out of 1");
    project.write_file("labels.toml", "[workspace]\nregression_label = 'SMOKE_TEST'\n");
    run_subcommand(&["test", "--regression", "--project", "labels.toml"])
        .assert_success()
        .assert_stdout_contains("out of 1");
    run_subcommand(&["test", "--all"]).assert_success().assert_stdout_contains("out of 2");
    run_subcommand(&["test", "--regression"]).assert_exit_code(1).assert_stderr_contains("no matching tests");

    run_subcommand(&["clean"]).assert_success();
    assert_eq!(list_files_with_suffix(project, "build", ".cpp.o"), [""; 0]);
    run_subcommand(&["clean", "--all"]).assert_exit_code(1).assert_stderr_contains("nothing was removed");
    run_subcommand(&["clean", "--all", "-f", "--build-dir", "src"])
        .assert_exit_code(1)
        .assert_stderr_contains("refusing to remove");
    run_subcommand(&["clean", "--all", "-f", "--build-dir", "."])
        .assert_exit_code(1)
        .assert_stderr_contains("contains source files");
    assert!(project.get_path("build/build.ninja").exists() && project.get_path("src/a.cpp").exists());
    run_subcommand(&["clean", "--all", "-f"]).assert_success();
    assert!(!project.get_path("build").exists());
    run_subcommand(&["build"]).assert_success();
}
