//! Runs a command under a seccomp filter that reports every `execve` of its process tree to this process.
//!
//! No process stays traced, so debuggers and LeakSanitizer work. A filter cannot be removed, and `execve` fails without
//! a listener. The listener is therefore a background process that lives as long as any daemon that the build started.

use crate::linux::{self, ARCHITECTURE, Architecture, PollDescriptor, add_context, retry_call};
use crate::redirect::Redirector;
use std::ffi::{OsString, c_int, c_ulong};
use std::io::{Error, PipeWriter, Read, Result, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

const PR_SET_CHILD_SUBREAPER: c_int = 36;
const PR_SET_NO_NEW_PRIVS: c_int = 38;
const SECCOMP_IOCTL_NOTIF_RECV: c_ulong = 0xc050_2100;
const SECCOMP_IOCTL_NOTIF_SEND: c_ulong = 0xc018_2101;
const SECCOMP_USER_NOTIF_FLAG_CONTINUE: u32 = 1;
const POLLIN: i16 = 1;
const WNOHANG: c_int = 1;
const ENOENT: i32 = 2;
const SIG_IGN: usize = 1;
const SIGCHLD: c_int = 17;
/// SIGHUP, SIGINT, SIGQUIT and SIGTERM. The build's handlers for these still run programs.
const TERMINATION_SIGNALS: [c_int; 4] = [1, 2, 3, 15];

/// The signal handler writes to this descriptor, which ends the listener's `poll`.
static WAKEUP_DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);

/// `struct sock_filter`: the operation, the jumps if true and if false, and the operand.
#[repr(C)]
struct FilterInstruction(u16, u8, u8, u32);

/// `struct sock_fprog`.
#[repr(C)]
struct FilterProgram(u16, *const FilterInstruction);

/// `struct seccomp_notif`.
#[repr(C)]
#[derive(Default)]
struct Notification {
    id: u64,
    thread_id: c_int,
    other_fields: [u32; 5],
    arguments: [u64; 6],
}

/// `struct seccomp_notif_resp`: the notification's id, a return value, an error number and flags.
#[repr(C)]
struct Response(u64, i64, i32, u32);

/// Returns the exit code of `command`. `directory` contains this executable.
pub fn run_command(directory: &Path, command: &[OsString]) -> Result<i32> {
    let architecture = ARCHITECTURE.ok_or_else(|| Error::other("the filter supports only x86-64 and AArch64"))?;
    let (mut status_reader, status_writer) = std::io::pipe()?;
    // SAFETY: this process has one thread.
    if retry_call(|| unsafe { linux::fork() })? == 0 {
        return serve_notifications(directory, command, architecture, status_writer).map(|()| 0);
    }
    drop(status_writer);
    let mut exit_code = [0];
    match status_reader.read_exact(&mut exit_code) {
        Ok(()) => Ok(exit_code[0].into()),
        Err(_) => Ok(linux::to_exit_code(linux::wait_for_child(-1, 0)?.1).max(1)),
    }
}

/// Installs the filter for the calling thread and its future children. Returns the listener's descriptor, and whether
/// setuid programs are disabled, which the kernel requires of a process without `CAP_SYS_ADMIN`.
fn install_filter(
    &Architecture { audit_id, execve_number, seccomp_number, .. }: &Architecture,
) -> Result<(c_int, bool)> {
    let (load_word, jump_if_equal, return_value) = (0x20, 0x15, 0x06);
    let (notify_listener, allow_call) = (0x7fc0_0000, 0x7fff_0000);
    let instructions = [
        FilterInstruction(load_word, 0, 0, 4),
        FilterInstruction(jump_if_equal, 0, 3, audit_id),
        FilterInstruction(load_word, 0, 0, 0),
        FilterInstruction(jump_if_equal, 0, 1, execve_number),
        FilterInstruction(return_value, 0, 0, notify_listener),
        FilterInstruction(return_value, 0, 0, allow_call),
    ];
    let program = FilterProgram(instructions.len() as u16, instructions.as_ptr());
    // Without SECCOMP_FILTER_FLAG_SPEC_ALLOW, older kernels disable speculative store bypass, which slows the compiler.
    let (set_mode_filter, new_listener, spec_allow): (usize, usize, usize) = (1, 8, 4);
    // SAFETY: `program` and its instructions outlive the call.
    let install = || unsafe { linux::syscall(seccomp_number, set_mode_filter, new_listener | spec_allow, &program) };
    if let Ok(listener) = retry_call(install) {
        return Ok((listener as c_int, false));
    }
    // SAFETY: the arguments are integers.
    retry_call(|| unsafe { linux::prctl(PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) })?;
    Ok((retry_call(install)? as c_int, true))
}

extern "C" fn wake_listener(_signal: c_int) {
    // SAFETY: `write` is async-signal-safe, and the descriptor stays open and does not block.
    unsafe { linux::write(WAKEUP_DESCRIPTOR.load(Ordering::Relaxed), c"".as_ptr().cast(), 1) };
}

/// Returns a socket that becomes readable on each signal. Unlike a signal mask, handlers are not inherited by the
/// command.
fn install_signal_handlers() -> Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    writer.set_nonblocking(true)?;
    WAKEUP_DESCRIPTOR.store(writer.into_raw_fd(), Ordering::Relaxed);
    for signal in TERMINATION_SIGNALS.into_iter().chain([SIGCHLD]) {
        // SAFETY: the handler is async-signal-safe.
        unsafe {
            // The command inherits an ignored signal, as under `nohup`.
            if linux::signal(signal, wake_listener as *const () as usize) == SIG_IGN && signal != SIGCHLD {
                linux::signal(signal, SIG_IGN);
            }
        }
    }
    Ok(reader)
}

/// Starts `command`, writes its exit code to `status_writer`, and returns when it has no descendant left.
fn serve_notifications(
    directory: &Path,
    command: &[OsString],
    architecture: Architecture,
    mut status_writer: PipeWriter,
) -> Result<()> {
    // Yama permits only an ancestor to trace a process, so orphans must stay below this one.
    // SAFETY: the arguments are integers.
    retry_call(|| unsafe { linux::prctl(PR_SET_CHILD_SUBREAPER, 1usize, 0usize, 0usize, 0usize) })?;
    let mut signals = install_signal_handlers()?;
    let (sender, receiver) = std::sync::mpsc::channel();
    let command = command.to_vec();
    // The filter applies to one thread, whose `spawn` blocks until the loop below answers.
    let mut spawner = Some(std::thread::spawn(move || {
        let installed = install_filter(&architecture);
        let is_installed = installed.is_ok();
        sender.send(installed).ok();
        let spawn_command = || Command::new(&command[0]).args(&command[1..]).spawn().map(|child| child.id() as c_int);
        is_installed.then(spawn_command).transpose().map_err(|error| add_context(command[0].display(), error))
    }));
    let (listener, disables_setuid) = receiver
        .recv()
        .map_err(Error::other)?
        .map_err(|error| add_context("cannot install a seccomp filter", error))?;
    let mut redirector = Some(Redirector::new(directory, architecture, disables_setuid)?);
    let mut command_pid = None;
    let create_descriptor = |descriptor| PollDescriptor { descriptor, events: POLLIN, returned_events: 0 };
    let mut descriptors = [listener, signals.as_raw_fd()].map(create_descriptor);
    loop {
        // SAFETY: the array has two elements.
        retry_call(|| unsafe { linux::poll(descriptors.as_mut_ptr(), 2, -1) })?;
        if descriptors[0].returned_events & POLLIN != 0 {
            answer_notification(listener, redirector.as_mut())?;
        }
        if descriptors[1].returned_events == 0 {
            continue;
        }
        _ = signals.read(&mut [0; 256])?;
        loop {
            let child = linux::wait_for_child(-1, WNOHANG).ok();
            if matches!(child, Some((0, ..))) {
                break;
            }
            if let Some(spawner) = spawner.take() {
                command_pid = spawner.join().expect("the program aborts on a panic")?;
            }
            let Some((pid, status, _)) = child else { return Ok(()) };
            if command_pid == Some(pid) && redirector.take().is_some() {
                release_streams()?;
                status_writer.write_all(&[linux::to_exit_code(status) as u8]).ok();
            }
        }
    }
}

fn answer_notification(listener: c_int, redirector: Option<&mut Redirector>) -> Result<()> {
    let mut notification = Notification::default();
    // SAFETY: `Notification` has the size that the request encodes.
    if retry_call(|| unsafe { linux::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &mut notification) }).is_err() {
        return Ok(());
    }
    if let Some(redirector) = redirector {
        redirector.inspect_exec(notification.thread_id, notification.arguments[0]);
    }
    let response = Response(notification.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
    // SAFETY: `Response` has the size that the request encodes.
    match retry_call(|| unsafe { linux::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) }) {
        // ENOENT means that the call was interrupted. A redirected call restarts, with a new notification.
        Err(error) if error.raw_os_error() != Some(ENOENT) => {
            Err(add_context("the seccomp filter needs Linux 5.5 or later", error))
        }
        _ => Ok(()),
    }
}

/// Replaces the standard streams, so that a reader of the build's output does not wait for this process.
fn release_streams() -> Result<()> {
    let null_device = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    // SAFETY: the standard descriptors stay open.
    (0..3)
        .try_for_each(|descriptor| retry_call(|| unsafe { linux::dup2(null_device.as_raw_fd(), descriptor) }).map(drop))
}
