//! Installs the embedded supervisor, and accepts the connections of its processes.

use crate::build::supervisor::install_executable;
use crate::runner::{Command, Runner};
use crate::system::files;
use anyhow::{Context, Result};
use ck_build_supervisor::programs::GCC_JOBS;
use ck_build_supervisor::protocol::{EXECUTABLE_NAME, JOB_WRAPPERS_DIRECTORY, SOCKET_NAME, with_socket_path};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Writes the supervisor and the wrappers of GCC's jobs into `directory`.
pub(super) fn install_supervisor(directory: &Path) -> Result<()> {
    let wrappers = directory.join(JOB_WRAPPERS_DIRECTORY);
    fs_err::create_dir_all(&wrappers)?;
    install_executable(directory)?;
    for link in GCC_JOBS.map(|name| wrappers.join(name)).into_iter().filter(|link| !link.is_symlink()) {
        fs_err::os::unix::fs::symlink(Path::new("..").join(EXECUTABLE_NAME), link)?;
    }
    Ok(())
}

/// Returns the reason why `runner` denies the seccomp filter, or `None` if it permits the filter. `parent_directory`
/// must be visible to `runner`.
pub fn find_filter_denial(runner: &dyn Runner, parent_directory: &Path) -> Result<Option<String>> {
    let directory = tempfile::tempdir_in(parent_directory)?;
    install_supervisor(directory.path())?;
    let program = runner.to_runner_path(&directory.path().join(EXECUTABLE_NAME))?;
    let output = runner.capture_output(&Command::new([&*program, "check"]))?;
    Ok((output.exit_code != 0).then(|| output.stderr.trim().trim_start_matches("ck-build-analysis: ").to_owned()))
}

/// Calls `run_build`, and meanwhile `handle_connection` on a new thread for each connection to the socket in
/// `directory`. Returns when every intercepted program has ended.
pub(super) fn serve_connections<T>(
    directory: &Path,
    handle_connection: impl Fn(UnixStream) + Sync,
    run_build: impl FnOnce() -> Result<T>,
) -> Result<T> {
    files::remove_path(&directory.join(SOCKET_NAME))?;
    let listener = with_socket_path(directory, UnixListener::bind).with_context(|| {
        format!("cannot create a socket in {}; pass a --build-dir on a local file system", directory.display())
    })?;
    // A connection receives a command to run, and costs this process a thread, so only this user may connect.
    fs_err::set_permissions(directory.join(SOCKET_NAME), std::fs::Permissions::from_mode(0o600))?;
    let (is_finished, handle_connection) = (AtomicBool::new(false), &handle_connection);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            loop {
                match listener.accept() {
                    Ok((stream, _)) => drop(scope.spawn(move || handle_connection(stream))),
                    Err(_) if is_finished.load(SeqCst) => return,
                    // The process is out of descriptors until a compile ends.
                    Err(_) => std::thread::sleep(std::time::Duration::from_millis(10)),
                }
            }
        });
        let result = run_build();
        is_finished.store(true, SeqCst);
        // This makes `accept` fail once no connection is pending, even if the build has deleted the socket's file.
        // SAFETY: `listener` owns the descriptor.
        unsafe { libc::shutdown(std::os::fd::AsRawFd::as_raw_fd(&listener), libc::SHUT_RDWR) };
        result
    })
}
