//! Intercepts compilers without privileges: by name through `PATH`, and GCC's jobs through `COMPILER_PATH`.
//!
//! A build system can store a wrapper's path. A wrapper therefore stays in place, and works without a recorder.

use crate::linux::{self, add_context};
use crate::programs::{ProgramKind, classify_program};
use crate::protocol::{EXECUTABLE_NAME, JOB_WRAPPERS_DIRECTORY, Process, WRAPPERS_VARIABLE};
use crate::proxy;
use std::ffi::{OsStr, OsString};
use std::io::{Error, ErrorKind, Result};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const PATH_WRAPPERS_DIRECTORY: &str = "wrappers";

fn list_directories(variable: &str) -> Vec<PathBuf> {
    std::env::var_os(variable).map_or_else(Vec::new, |value| std::env::split_paths(&value).collect())
}

/// Replaces this process with `command`, with a wrapper in `directory` for each compiler in `PATH`.
pub fn run_command(directory: &Path, command: &[OsString]) -> Result<i32> {
    let wrappers = directory.join(PATH_WRAPPERS_DIRECTORY);
    std::fs::create_dir_all(&wrappers)?;
    for entry in list_directories("PATH").iter().flat_map(std::fs::read_dir).flatten().flatten() {
        let kind = classify_program(&entry.file_name().to_string_lossy());
        // A wrapper for `ld` would change which linker a driver finds.
        if matches!(kind, Some(ProgramKind::Compiler | ProgramKind::Launcher | ProgramKind::Archiver)) {
            match std::os::unix::fs::symlink(Path::new("..").join(EXECUTABLE_NAME), wrappers.join(entry.file_name())) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
    }
    let mut process = Command::new(&command[0]);
    for (variable, first) in [("PATH", wrappers), ("COMPILER_PATH", directory.join(JOB_WRAPPERS_DIRECTORY))] {
        let directories = [first].into_iter().chain(list_directories(variable));
        process.env(variable, std::env::join_paths(directories).map_err(Error::other)?);
    }
    Err(add_context(command[0].display(), process.args(&command[1..]).env(WRAPPERS_VARIABLE, "all").exec()))
}

/// Runs the program that the wrapper `wrapper_path` stands for, and returns its exit code.
pub fn run_wrapped_program(directory: &Path, wrapper_path: &Path, arguments: &[OsString]) -> Result<i32> {
    // ccache searches PATH for the compiler, and must not find this wrapper again.
    remove_wrappers_from("PATH");
    remove_wrappers_from("COMPILER_PATH");
    let name = wrapper_path.file_name().unwrap_or_default();
    let is_job = classify_program(&name.to_string_lossy()) == Some(ProgramKind::GccJob);
    let program = if is_job { find_gcc_job(name)? } else { find_in_path(name)? };
    let mut invocation = proxy::describe_invocation(program, arguments);
    // A driver finds its installation from `argv[0]`.
    if let Some(first) = invocation.arguments.first_mut().filter(|first| first.as_bytes().contains(&b'/')) {
        first.clone_from(&invocation.program);
    }
    if !std::env::var_os(WRAPPERS_VARIABLE).is_some_and(|scope| is_job || scope == "all") {
        let error = proxy::create_command(&invocation, &Process::default()).exec();
        return Err(add_context(invocation.program.display(), error));
    }
    if is_job {
        invocation.driver_arguments = linux::read_arguments(linux::getppid());
    }
    proxy::run_program(directory, invocation)
}

fn remove_wrappers_from(variable: &str) {
    let mut directories = list_directories(variable);
    directories.retain(|directory| !directory.join("..").join(EXECUTABLE_NAME).exists());
    // SAFETY: this process has one thread.
    unsafe {
        match std::env::join_paths(&directories) {
            Ok(value) if !directories.is_empty() => std::env::set_var(variable, value),
            _ => std::env::remove_var(variable),
        }
    }
}

fn find_in_path(name: &OsStr) -> Result<PathBuf> {
    let is_executable = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    let program = list_directories("PATH").iter().map(|directory| directory.join(name)).find(is_executable);
    program.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{} is not in PATH", name.display())))
}

/// Asks the driver that started this process where its job `name` is.
fn find_gcc_job(name: &OsStr) -> Result<PathBuf> {
    let driver = std::env::var_os("COLLECT_GCC").unwrap_or_else(|| "gcc".into());
    let flag = OsString::from_iter(["-print-prog-name=".as_ref(), name]);
    let output = Command::new(&driver).arg(flag).env_remove(WRAPPERS_VARIABLE).output();
    let stdout = output.map_err(|error| add_context(driver.display(), error))?.stdout;
    let path = Path::new(OsStr::from_bytes(stdout.trim_ascii_end()));
    if path == name { find_in_path(name) } else { Ok(path.to_owned()) }
}
