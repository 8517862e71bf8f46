//! No compiler process survives the run that started it.

use super::*;
use rustix::process::{Pid, Signal, kill_process};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

pub fn wait_until(description: &str, mut is_done: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !is_done() {
        assert!(start_time.elapsed() < Duration::from_secs(120), "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Starts a run whose compile blocks while the file `hang` exists. The compile holds a lock on that file, so a test
/// outside the container can tell whether the compile is still running.
pub fn start_blocked_run(project: &Sandbox, flags: &[&str]) -> Child {
    write_script(project, "launcher", "hang=${0%/*}/hang\n[ -e \"$hang\" ] && flock \"$hang\" sleep 300\nexec \"$@\"");
    let cmake_code = "set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_SOURCE_DIR}/launcher)\nadd_library(other other.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code)).write_file("hang", "");
    let mut command = project.create_command(PROGRAM);
    // SAFETY: the closure makes one system call. Under `nohup`, the child would inherit an ignored SIGHUP.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    };
    let child = command.arg("other").args(flags).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the compile starts", || is_compiling(project));
    child
}

pub fn is_compiling(project: &Sandbox) -> bool {
    std::fs::File::open(project.get_path("hang")).unwrap().try_lock().is_err()
}

pub fn send_signal_and_wait(mut child: Child, signal: Signal) -> Option<i32> {
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait().unwrap().code()
}

pub fn assert_signals_stop_compilers(project: &Sandbox, flags: &[&str]) {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        assert_eq!(send_signal_and_wait(start_blocked_run(project, flags), signal), Some(130));
        assert!(!is_compiling(project), "{signal:?}");
    }
    let run = start_blocked_run(project, flags);
    project.run_cli(&[&["other"], flags].concat()).assert_exit_code(1).assert_stderr_contains("another run is using");
    send_signal_and_wait(run, Signal::KILL);
    assert!(is_compiling(project));
    project
        .run_cli(&[&["other", "--dry-run"], flags].concat())
        .assert_success()
        .assert_stderr_contains("Stopped a build");
    assert!(!is_compiling(project));
    std::fs::remove_file(project.get_path("hang")).unwrap();
    assert_eq!(get_family_count(&run_json_report(project, &[&["other"], flags].concat()), "Count"), 400);
}

#[test]
fn kills_compilers_on_a_signal_and_orphans_on_the_next_run() {
    let Some(project) = create_sample_project() else { return };
    assert_signals_stop_compilers(&project, &[]);
}
