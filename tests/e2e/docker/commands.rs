//! The `container` subcommands.

use super::*;
use crate::run::signals::{is_compiling, send_signal_and_wait, wait_until};
use std::process::Stdio;

#[test]
fn start_status_logs_and_stop() {
    let Some(fixture) = DockerFixture::new() else { return };
    let container = |args: &[&str]| fixture.run_cli(&[&["container"], args].concat());
    let name = fixture.get_container_name("unknown");
    container(&["status"]).assert_success().assert_stdout_contains(&format!("{name}: absent"));
    fixture.run_cli(&["doctor"]).assert_success().assert_stdout_contains("clang 19");
    assert_eq!(fixture.list_containers(), [""; 0], "doctor leaves no container");
    container(&["start"]).assert_success().assert_stderr_contains("Creating");
    assert!(!container(&["start"]).assert_success().assert_stdout_contains("is running").stderr.contains("Creating"));
    container(&["status", "-v"])
        .assert_success()
        .assert_stdout_contains(": running")
        .assert_stdout_contains("at /workspace")
        .assert_stdout_contains("not configured");
    container(&["shell", "-c", "printf 'one\\ntwo\\n' >/proc/1/fd/1"]).assert_success();
    wait_until("the engine has the output", || container(&["logs", "-n", "1"]).assert_success().stdout == "two\n");
    fixture.run_docker(&["stop", &name]);
    container(&["status"]).assert_success().assert_stdout_contains(": stopped");
    container(&["stop"]).assert_exit_code(1).assert_stderr_contains("nothing was removed");
    assert_eq!(fixture.list_containers(), [name]);
    fixture.project.write_file("yes", "y\n");
    CommandOutput::from_command(
        fixture
            .create_command()
            .args(["container", "stop"])
            .stdin(std::fs::File::open(fixture.project.get_path("yes")).unwrap()),
    )
    .assert_success();
    assert_eq!(fixture.list_containers(), [""; 0]);
}

#[test]
fn stop_all_skips_other_users_and_checkouts() {
    let (Some(fixture), other_checkout) = (DockerFixture::new(), Sandbox::new()) else { return };
    fixture.run_cli(&["container", "start", &fixture.get_container_name("a")]).assert_success();
    fixture.create_external_container(&fixture.get_container_name("by_script"), &fixture.project.root, &[]);
    fixture.create_external_container(&fixture.get_container_name("elsewhere"), &other_checkout.root, &[]);
    CommandOutput::from_command(
        fixture.create_command().env("USER", format!("{}_2", fixture.user)).args(["container", "start"]),
    )
    .assert_success();
    assert_eq!(
        fixture.run_cli(&["container", "status", "--all"]).assert_success().stdout.matches(": running").count(),
        2
    );
    fixture.run_cli(&["container", "stop", "--all", "--force"]).assert_success();
    assert_eq!(
        fixture.list_containers(),
        [fixture.get_container_name("2_unknown"), fixture.get_container_name("elsewhere")]
    );
}

#[test]
fn exec_passes_arguments_streams_and_codes_unchanged() {
    let Some(fixture) = DockerFixture::new() else { return };
    let exec = |args: &[&str]| fixture.run_cli(&[&["container", "exec"], args].concat());
    assert_eq!(
        exec(&["printf", "<%s>", "-i", "-w", "--", "a b", "$HOME", "", "--help"]).assert_success().stdout,
        "<-i><-w><--><a b><$HOME><><--help>"
    );
    assert_eq!(exec(&["-w", "src", "pwd"]).assert_success().stdout, "/workspace/src\n");
    let output = exec(&["sh", "-c", "echo out; echo err >&2; exit 42"]).assert_exit_code(42);
    assert_eq!((&*output.stdout, &*output.stderr), ("out\n", "err\n"));
    exec(&["no-such-program"]).assert_exit_code(127).assert_stderr_contains("not found");
    crate::support::write_script(&fixture.project, "tool.py", "echo \"$PYTHONUNBUFFERED\"");
    assert_eq!(exec(&["./tool.py"]).assert_success().stdout, "1\n");
    let input = "line\n".repeat(100_000);
    fixture.project.write_file("input", &input);
    let piped = CommandOutput::from_command(
        fixture
            .create_command()
            .args(["container", "exec", "-i", "cat"])
            .stdin(std::fs::File::open(fixture.project.get_path("input")).unwrap()),
    );
    assert!(piped.assert_success().stdout == input);

    fixture.project.write_file("hang", "");
    let child = fixture
        .create_command()
        .args(["container", "exec", "flock", "hang", "sleep", "300"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the command starts", || is_compiling(&fixture.project));
    assert_eq!(send_signal_and_wait(child, rustix::process::Signal::INT), Some(130));
    assert!(!is_compiling(&fixture.project));
}

#[test]
fn configure_build_test_and_clean() {
    let Some(fixture) = DockerFixture::new() else { return };
    crate::support::check_dev_build_commands(&fixture.project, &|args| {
        fixture.run_cli(&[&["container"], args].concat())
    });
    if crate::support::require_tools(&["cmake", "ninja"]) {
        fixture
            .run_cli(&["container", "build", "--host"])
            .assert_exit_code(1)
            .assert_stderr_contains("was configured as /workspace/build");
    }
}

#[test]
fn git_works_in_a_worktree_with_a_submodule() {
    let (Some(main), library) = (DockerFixture::new(), Sandbox::new()) else { return };
    let git = |args: &[&str]| main.project.run_tool("git", &[&["-c", "protocol.file.allow=always"], args].concat());
    let library_commit = library.write_file("library.hpp", "").commit_all("library");
    main.project.commit_all("first");
    git(&["submodule", "add", "-q", &library.root.to_string_lossy(), "library"]);
    let commit = main.project.commit_all("second");
    git(&["worktree", "add", "-q", "../linked"]);
    git(&["-C", "../linked", "submodule", "update", "-q", "--init"]);
    let script =
        "git rev-parse HEAD && git -C library rev-parse HEAD && git status --short && git -C library status --short";
    let output =
        CommandOutput::from_command(main.create_command().current_dir(main.project.get_path("../linked")).args([
            "container",
            "shell",
            "-c",
            script,
        ]));
    assert_eq!(output.assert_success().stdout, format!("{commit}\n{library_commit}\n"));
}

#[test]
fn a_baseline_ref_builds_in_the_container() {
    let Some(fixture) = DockerFixture::new() else { return };
    fixture.project.commit_all("first");
    fixture.project.write_file("other.cpp", fixture.project.read_file("other.cpp") + "#include <regex>\n");
    fixture
        .run_cli(&["other", "--baseline-ref", "HEAD"])
        .assert_success()
        .assert_stdout_contains("Slower")
        .assert_stdout_contains("regex");
    assert_eq!(fixture.project.run_tool("git", &["worktree", "list"]).lines().count(), 1);
}
