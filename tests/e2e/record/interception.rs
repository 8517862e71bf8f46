//! The seccomp filter, the wrappers, and recovery from a killed or failed recording.

use super::*;
use crate::support::{CommandOutput, PROGRAM};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn wrappers_see_compilers_in_path_and_gcc_by_its_path() {
    let Some((project, clang)) = create_make_project("g++").zip(find_clang()) else { return };
    project.write_file("named.cpp", "int named;\n").write_file("missed.cpp", "int missed;\n");
    let clang_path = which::which(clang).unwrap();
    let script =
        format!("make; {clang} -c named.cpp; {} -c missed.cpp; command -v {clang} >wrapper", clang_path.display());
    let output = project.run_cli(&["record", "--wrappers", "--", "sh", "-ec", &script]).assert_success();
    output.assert_stderr_contains("They miss a clang");
    assert_eq!(list_unit_names(&project), ["main.cpp", "named.cpp", "src/a.cpp", "src/b.cpp"]);
    assert!(open_last_profile(&project).units.iter().all(|unit| unit.passes.len() == 1));
    // A build system can store the wrapper's path.
    project.run_tool(project.read_file("wrapper").trim(), &["main.cpp", "-o", "later"]);
    project.run_tool("./later", &[]);
}

#[test]
fn falls_back_to_wrappers_if_ptrace_is_denied() {
    let Some(project) = create_make_project("g++").filter(|_| require_tools(&["strace"])) else { return };
    // A process can have only one tracer.
    let mut command = project.create_command("strace");
    command.args(["-fo/dev/null", "--seccomp-bpf", "-etrace=acct", PROGRAM, "record", "g++", "-c", "main.cpp"]);
    CommandOutput::from_command(&mut command).assert_success().assert_stderr_contains("ptrace is denied");
    assert_eq!(list_unit_names(&project), ["main.cpp"]);
}

#[test]
fn leak_sanitizer_and_a_surviving_daemon_keep_working() {
    let Some(project) = create_make_project("g++") else { return };
    project.write_file("leak.cpp", "int main() { new int[7]; }\n");
    // LeakSanitizer attaches to its own process with ptrace, which fails if the process already has a tracer.
    let script = "g++ -fsanitize=leak leak.cpp -o leak; ./leak; mkfifo start result
                  (read line <start; g++ -dumpversion >result) >/dev/null 2>&1 &";
    project.run_cli(&["record", "--", "sh", "-c", script]).assert_success().assert_stderr_contains("28 byte(s) leaked");
    project.write_file("start", "\n");
    assert_eq!(project.read_file("result"), project.run_tool("g++", &["-dumpversion"]));
}

#[test]
fn warns_about_a_setuid_program_and_a_traced_compiler() {
    let Some(project) = create_make_project("g++").filter(|_| require_tools(&["setpriv", "strace"])) else { return };
    project.run_tool("install", &["-m4755", "/bin/true", "privileged"]);
    // With CAP_SYS_ADMIN, the filter leaves setuid programs working.
    let is_root = rustix::process::geteuid().is_root();
    let mut command = project.create_command("setpriv");
    command.args(is_root.then_some("--bounding-set=-sys_admin")).args([PROGRAM, "record", "--", "sh", "-ec"]);
    CommandOutput::from_command(command.arg("./privileged; strace -fo /dev/null g++ -c src/a.cpp; g++ -c main.cpp"))
        .assert_success()
        .assert_stderr_contains("`./privileged` ran without setuid")
        .assert_stderr_contains("under a debugger");
    assert!(project.get_path("a.o").exists());
    assert_eq!(list_unit_names(&project), ["main.cpp"]);
}

#[test]
fn the_build_and_the_next_recording_survive_a_killed_recorder() {
    let Some(project) = create_clang_make_project() else { return };
    let mut command = project.create_command(PROGRAM);
    command.args([
        "record",
        "--",
        "sh",
        "-c",
        "make -s main.o; echo started; read line; make -s src/a.o; echo $?; exec sleep 600",
    ]);
    let mut recorder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(recorder.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "started");
    let stdin = recorder.stdin.take();
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    drop(stdin);
    assert_eq!(lines.next().unwrap(), "0");
    project
        .run_cli(&["record", "make"])
        .assert_success()
        .assert_stderr_contains("Stopped a build that an earlier run left");
    assert_eq!((lines.next(), list_unit_names(&project)), (None, vec!["src/b.cpp".to_owned()]));
}

#[test]
fn a_compile_runs_unmeasured_if_its_work_directory_cannot_be_written() {
    let Some(project) = create_clang_make_project() else { return };
    // A file in place of the directory fails each write, as a full disk does.
    let script = "make main.o; rm -r own/traces/*; rmdir own/traces; touch own/traces; make";
    let output = project.run_cli(&["record", "--build-dir=own", "--", "sh", "-c", script]).assert_success();
    output.assert_stderr_contains("2 steps that ran without being measured");
    project.run_tool("./app", &[]);
    project.run_cli(&["record", "--build-dir=own", "--", "make", "-B"]).assert_success();
    assert_eq!(list_unit_names(&project), SAMPLE_UNITS);
}

#[test]
fn doctor_checks_the_filter_and_needs_no_cmake_project() {
    let Some(project) = create_clang_make_project() else { return };
    let output = project.run_cli(&["doctor"]).assert_success().assert_stdout_contains("record -- COMMAND");
    assert!(!output.assert_stdout_contains("ok record a seccomp filter").stdout.contains("ok       CMake"));
}

#[test]
fn doctor_compiles_a_hip_kernel() {
    let Some(project) = crate::support::create_sample_project().filter(|_| require_tools(&["hipcc"])) else { return };
    project.run_cli(&["doctor", "--gpu=gfx90a"]).assert_stdout_contains("hipcc compiles a kernel for gfx90a");
    project.run_cli(&["doctor", "--gpu=gfx999"]).assert_stdout_contains("hipcc cannot compile a kernel for gfx999");
}
