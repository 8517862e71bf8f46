//! Each failure produces one clear message, and keeps the results that exist.

use super::*;

#[test]
fn rejects_invalid_arguments_before_configuring() {
    let empty = Sandbox::new();
    empty.run_cli(&["app"]).assert_exit_code(1).assert_stderr_contains("no CMakeLists.txt");
    let Some(project) = create_sample_project() else { return };
    for granularity in ["-1", "fine", "1.5", "99999999999"] {
        project
            .run_cli(&["app", "--granularity", granularity])
            .assert_exit_code(2)
            .assert_stderr_contains("whole number of microseconds");
    }
    CommandOutput::from_command(project.create_command(PROGRAM).arg("app").env("CK_BUILD_ANALYSIS_GRANULARITY", "x"))
        .assert_exit_code(2)
        .assert_stderr_contains("invalid value `x` for CK_BUILD_ANALYSIS_GRANULARITY");
    project
        .run_cli(&["app", "--output", "missing/report.md"])
        .assert_exit_code(1)
        .assert_stderr_contains("does not exist");
    project.run_cli(&["app", "--output", "src"]).assert_exit_code(1).assert_stderr_contains("is a directory");
    project.run_cli(&["app", "--build-dir", "src"]).assert_exit_code(1).assert_stderr_contains("was not created by");
    assert_eq!(list_files_with_suffix(&project, "", "CMakeCache.txt"), [""; 0]);
    assert_eq!(std::fs::read_dir(project.get_path("src")).unwrap().count(), 2);
}

#[test]
fn reports_a_missing_tool() {
    let Some(project) = create_sample_project() else { return };
    std::fs::create_dir(project.get_path("bin")).unwrap();
    for tool in ["sh", "cmake"] {
        std::os::unix::fs::symlink(which::which(tool).unwrap(), project.get_path("bin").join(tool)).unwrap();
    }
    CommandOutput::from_command(project.create_command(PROGRAM).arg("app").env("PATH", project.get_path("bin")))
        .assert_exit_code(1)
        .assert_stderr_contains("ninja is not installed");
    project
        .run_cli(&["app", "-DCMAKE_CXX_COMPILER=no-such-compiler"])
        .assert_exit_code(1)
        .assert_stderr_contains("no-such-compiler")
        .assert_stderr_contains("-D CMAKE_CXX_COMPILER");
}

#[test]
fn falls_back_to_the_host_without_a_daemon_only_if_it_has_the_compiler() {
    let Some(project) = create_sample_project() else { return };
    let socket = format!("unix://{}", project.get_path("no.sock").display());
    let run = |flags: &[&str]| {
        CommandOutput::from_command(
            project
                .create_command(PROGRAM)
                .env("DOCKER_HOST", &socket)
                .env("CK_DOCKER_IMAGE", "local")
                .arg("other")
                .args(flags),
        )
    };
    run(&["--name", "dev"])
        .assert_exit_code(1)
        .assert_stderr_contains("cannot connect to a Docker daemon")
        .assert_stderr_contains("--host");
    run(&["-DCMAKE_CXX_COMPILER=/opt/none/clang++"])
        .assert_exit_code(1)
        .assert_stderr_contains("cannot connect to a Docker daemon");
    run(&[]).assert_success().assert_stderr_contains("the build runs on this machine");
}

#[test]
fn prints_the_cmake_error_and_recovers_on_the_next_run() {
    let Some(project) = create_sample_project() else { return };
    let status_messages = "foreach(n RANGE 50)\nmessage(STATUS step)\nendforeach()";
    let cmake_code = format!(
        "if(NOT READY)\nmessage(SEND_ERROR \"the frobnicator is missing\")\nendif()\n{status_messages}\nadd_library(other other.cpp)"
    );
    project.write_file("CMakeLists.txt", generate_cmake_lists(&cmake_code));
    project
        .run_cli(&["other"])
        .assert_exit_code(1)
        .assert_stderr_contains("CMake failed")
        .assert_stderr_contains("the frobnicator is missing");
    project.run_cli(&["other", "-D", "READY=1"]).assert_success();
}

#[test]
fn rejects_unknown_and_empty_targets() {
    let Some(project) = create_sample_project() else { return };
    project.write_file(
        "CMakeLists.txt",
        project.read_file("CMakeLists.txt") + "add_custom_target(license COMMAND touch ran)\n",
    );
    project.run_cli(&["prats"]).assert_exit_code(1).assert_stderr_contains("did you mean `parts`");
    project.run_cli(&["license"]).assert_exit_code(1).assert_stderr_contains("nothing to compile");
    assert_eq!(list_files_with_suffix(&project, "", "ran"), [""; 0]);
}

#[test]
fn reports_the_finished_units_after_a_failed_compile() {
    let Some(project) = create_sample_project() else { return };
    project.run_cli(&["app"]).assert_success();
    let good_report = project.read_file("build_time_analysis_report.md");
    project.write_file("main.cpp", "int main() { return missing; }");
    project
        .run_cli(&["app"])
        .assert_exit_code(1)
        .assert_stderr_contains("undeclared identifier 'missing'")
        .assert_stderr_contains("no report");
    assert_eq!(project.read_file("build_time_analysis_report.md"), good_report);
    let output = project
        .run_cli(&["app", "--rebuild-all", "-j3", "--json", "-"])
        .assert_exit_code(1)
        .assert_stderr_contains("undeclared identifier");
    assert!(!output.stderr.contains("launch.sh"), "{}", output.stderr);
    assert_eq!(list_passes(&output.parse_json()), ["src/a.cpp host", "src/b.cpp host"]);
    assert!(project.read_file("build_time_analysis_report.md").to_lowercase().contains("partial"));
    let complete_report = run_json_report(&project, &["analyze", ".ck-build-analysis/profiles/app.ckprofile"]);
    assert_eq!(list_passes(&complete_report).len(), 3, "a partial profile must not replace a complete one");
}

#[test]
fn writes_a_partial_report_when_the_runner_stops() {
    let Some(project) = create_sample_project() else { return };
    // Like a stopped container, these programs start nothing once the file `stopped` exists.
    let stopped = project.get_path("stopped").display().to_string();
    for program in ["sh", "ninja"] {
        let real_path = which::which(program).unwrap();
        let script = format!("[ -e '{stopped}' ] && exit 126\nexec '{}' \"$@\"", real_path.display());
        write_script(&project, &format!("bin/{program}"), &script);
    }
    let cmake_code = format!(
        "add_library(parts src/a.cpp)\nadd_custom_target(stop COMMAND touch {stopped} COMMAND false)\n\
         add_dependencies(stop parts)\nadd_executable(app main.cpp)\nadd_dependencies(app stop)"
    );
    project.write_file("CMakeLists.txt", generate_cmake_lists(&cmake_code));
    let path = format!("{}:{}", project.get_path("bin").display(), std::env::var("PATH").unwrap());
    let output =
        CommandOutput::from_command(project.create_command(PROGRAM).env("PATH", path).args(["app", "--json", "-"]))
            .assert_exit_code(1);
    assert!(!output.stderr.contains("step.sh"), "{}", output.stderr);
    assert_eq!(list_passes(&output.parse_json()), ["src/a.cpp host"]);
    assert_eq!(output.parse_json()["partial"], true);
}

#[test]
fn reports_a_full_disk() {
    let Some(project) = create_sample_project() else { return };
    let launcher = write_script(&project, "launcher", "echo x | cat >/dev/full");
    project
        .run_cli(&["other", &format!("-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}")])
        .assert_exit_code(1)
        .assert_stderr_contains("the disk is full");
    project
        .run_cli(&["other", "--save", "/dev/full"])
        .assert_exit_code(1)
        .assert_stderr_contains("No space left on device");
}
