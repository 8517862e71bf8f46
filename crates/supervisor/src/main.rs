//! The supervisor of build steps: a static program without dependencies, which therefore runs in any image.
//!
//! | Invoked as | Job |
//! |---|---|
//! | `ck-build-supervisor auto COMMAND...` | Runs COMMAND under a seccomp filter, or with wrappers if that is denied |
//! | `ck-build-supervisor wrappers COMMAND...` | Runs COMMAND with wrappers in `PATH` and `COMPILER_PATH` |
//! | `ck-build-supervisor check` | Prints why the filter cannot be used, and fails, or else succeeds |
//! | `ck-build-supervisor measure FILE COMMAND` | Runs the shell command COMMAND, and writes its resource usage to FILE |
//! | `/proc/PID/exe`, or through a wrapper | Runs in place of a compiler, as the recorder instructs |

mod filter;
mod linux;
mod meter;
mod programs;
#[allow(dead_code, reason = "the recorder uses the other half")]
mod protocol;
mod proxy;
mod redirect;
mod wrappers;

use protocol::{EXECUTABLE_NAME, Notice};
use std::ffi::OsString;
use std::io::{Error, ErrorKind, Result};
use std::path::Path;
use std::process::{Command, Stdio};

fn main() {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    std::process::exit(dispatch_invocation(&arguments).unwrap_or_else(|error| {
        eprintln!("ck-build-analysis: {error}");
        // The exit codes of a shell.
        if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
    }))
}

fn dispatch_invocation(arguments: &[OsString]) -> Result<i32> {
    let invoked_path = linux::get_invoked_path();
    if let [_, mode, usage_path, command] = arguments
        && mode == "measure"
        && invoked_path.ends_with(EXECUTABLE_NAME)
    {
        return meter::run_command(usage_path, command);
    }
    let executable = std::env::current_exe()?;
    let directory = executable.parent().unwrap_or(Path::new("/"));
    if invoked_path.starts_with("/proc") && invoked_path.ends_with("exe") {
        let program = redirect::take_original_program(directory)?;
        return match program.ends_with(redirect::TEST_PROGRAM) {
            true => Ok(0),
            false => proxy::run_program(directory, proxy::describe_invocation(program, arguments)),
        };
    }
    if !invoked_path.ends_with(EXECUTABLE_NAME) {
        return wrappers::run_wrapped_program(directory, &invoked_path, arguments);
    }
    match (arguments.get(1).and_then(|mode| mode.to_str()), arguments.get(2..).unwrap_or_default()) {
        (Some("filter"), command @ [_, ..]) => filter::run_command(directory, command),
        (Some("check"), []) => test_filter(&executable).map(|()| 0),
        (Some(mode @ ("auto" | "wrappers")), command @ [_, ..]) => {
            proxy::connect_to_recorder(directory).map_err(|error| {
                Error::other(format!("cannot connect to the socket in {}: {error}", directory.display()))
            })?;
            let reason = match mode {
                "auto" => test_filter(&executable).err().map(|error| error.to_string()),
                _ => Some("--wrappers was given".to_owned()),
            };
            let Some(reason) = reason else { return filter::run_command(directory, command) };
            proxy::send_notice(directory, Notice::Wrappers, reason.as_ref());
            wrappers::run_command(directory, command)
        }
        _ => Err(Error::other("expected `auto COMMAND...`, `wrappers COMMAND...`, `measure FILE COMMAND` or `check`")),
    }
}

/// Redirects one program under the filter. The kernel, the container's seccomp profile and Yama can each deny that.
fn test_filter(executable: &Path) -> Result<()> {
    let mut command = Command::new(executable);
    let output = command.args(["filter", redirect::TEST_PROGRAM]).stdin(Stdio::null()).output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    match stderr.lines().next().map(|line| line.trim_start_matches("ck-build-analysis: ")) {
        _ if output.status.success() => Ok(()),
        Some(message) => Err(Error::other(message)),
        None => Err(Error::other(format!("the test of the seccomp filter ended with {}", output.status))),
    }
}
