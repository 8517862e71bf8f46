//! Runs in place of an intercepted program, with its streams, environment and working directory, and follows the
//! recorder's instructions. Without a recorder, for example after it was killed, the program runs unchanged.

use crate::linux::{self, add_context};
use crate::protocol::{self, Instruction, Invocation, Notice, Process, Report, WRAPPERS_VARIABLE};
use std::ffi::{OsStr, OsString};
use std::io::{BufReader, Result};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Reaches a `configure` script through its subshells and a compiler wrapper.
const MAX_ANCESTOR_COUNT: usize = 4;

pub fn connect_to_recorder(directory: &Path) -> Result<UnixStream> {
    protocol::with_socket_path(directory, UnixStream::connect)
}

pub fn send_notice(directory: &Path, notice: Notice, subject: &OsStr) {
    connect_to_recorder(directory).and_then(|stream| Report::Notice(notice, subject.into()).write_to(stream)).ok();
}

pub fn describe_invocation(program: PathBuf, arguments: &[OsString]) -> Invocation {
    let format_variable = |(name, value): (OsString, OsString)| OsString::from_iter([name, "=".into(), value]);
    let ancestors = linux::iter_ancestors(std::process::id() as i32).take(MAX_ANCESTOR_COUNT);
    Invocation {
        directory: std::env::current_dir().unwrap_or_default().into(),
        // `execve` takes a path without a slash as relative, where `Command` would search PATH.
        program: if program.as_os_str().as_bytes().contains(&b'/') { program } else { Path::new(".").join(program) }
            .into(),
        arguments: arguments.to_vec(),
        environment: std::env::vars_os().map(format_variable).collect(),
        driver_arguments: Vec::new(),
        ancestors: ancestors.flat_map(|pid| linux::read_arguments(pid).into_iter().take(2)).collect(),
    }
}

/// Returns the exit code of the invocation's program. `directory` contains the recorder's socket.
pub fn run_program(directory: &Path, invocation: Invocation) -> Result<i32> {
    let (recorder, process) = match request_launch(directory, &invocation) {
        Ok((stream, process)) => (Some(stream), process),
        Err(_) => (None, Process::default()),
    };
    // This process stays the parent, so that the listener does not intercept the programs that the compiler runs.
    let child = create_command(&invocation, &process).spawn();
    let child_id = child.map_err(|error| add_context(invocation.program.display(), error))?.id();
    let (_, status, usage) = linux::wait_for_child(child_id as i32, 0)?;
    let (exit_code, cpu_us, peak_memory_bytes) =
        (linux::to_exit_code(status), usage.compute_cpu_us(), usage.compute_peak_bytes());
    if let Some(stream) = recorder {
        Report::Exit { exit_code, cpu_us, peak_memory_bytes }.write_to(&stream).ok();
        // This fails when the recorder closes the connection.
        answer_captures(stream, &invocation).ok();
    }
    if let Some(signal) = status.signal() {
        linux::raise(signal);
    }
    Ok(exit_code)
}

/// Reports `invocation`, and answers the recorder until it names the process to launch.
fn request_launch(directory: &Path, invocation: &Invocation) -> Result<(UnixStream, Process)> {
    let stream = connect_to_recorder(directory)?;
    Report::Exec(invocation.clone()).write_to(&stream)?;
    answer_captures(stream, invocation)
}

/// Runs each process that the recorder captures, and returns the first one that it launches.
fn answer_captures(stream: UnixStream, invocation: &Invocation) -> Result<(UnixStream, Process)> {
    let mut reader = BufReader::new(stream);
    loop {
        let process = match Instruction::read_from(&mut reader)? {
            Instruction::Launch(process) => return Ok((reader.into_inner(), process)),
            Instruction::Capture(process) => process,
        };
        let (exit_code, stdout, stderr) = match create_command(invocation, &process).stdin(Stdio::null()).output() {
            Ok(output) => (linux::to_exit_code(output.status), output.stdout, output.stderr),
            Err(error) => (127, Vec::new(), error.to_string().into_bytes()),
        };
        let (stdout, stderr) = (OsString::from_vec(stdout), OsString::from_vec(stderr));
        Report::Output { exit_code, stdout, stderr }.write_to(reader.get_ref())?;
    }
}

pub fn create_command(invocation: &Invocation, process: &Process) -> Command {
    let (program, arguments) = match process.arguments.first() {
        Some(program) => (program, &process.arguments),
        None => (&invocation.program, &invocation.arguments),
    };
    let mut command = Command::new(program);
    command.arg0(arguments.first().unwrap_or(program)).args(arguments.iter().skip(1)).env_remove(WRAPPERS_VARIABLE);
    for variable in process.environment.iter().map(|variable| variable.as_bytes()) {
        let mut parts = variable.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        command.envs(parts.next().zip(parts.next()));
    }
    if !process.directory.is_empty() {
        command.current_dir(&process.directory);
    }
    command
}
