//! `/proc`, and the system calls that the standard library lacks. The program cannot depend on the `libc` crate,
//! because `build.rs` compiles it without Cargo.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int, c_long, c_ulong, c_void};
use std::io::{Error, ErrorKind, Result};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

/// The constants that differ between processor architectures.
#[derive(Clone, Copy)]
pub struct Architecture {
    pub audit_id: u32,
    pub execve_number: u32,
    pub seccomp_number: c_long,
    /// Indexes into the general-purpose registers that `PTRACE_GETREGSET` returns.
    pub first_argument_register: usize,
    pub stack_register: usize,
}

pub const ARCHITECTURE: Option<Architecture> = if cfg!(all(target_arch = "x86_64", target_pointer_width = "64")) {
    Some(Architecture {
        audit_id: 0xc000_003e,
        execve_number: 59,
        seccomp_number: 317,
        first_argument_register: 14,
        stack_register: 19,
    })
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(Architecture {
        audit_id: 0xc000_00b7,
        execve_number: 221,
        seccomp_number: 277,
        first_argument_register: 0,
        stack_register: 31,
    })
} else {
    None
};

/// `struct rusage`.
#[repr(C)]
#[derive(Default)]
pub struct ResourceUsage {
    user_time: [c_long; 2],
    system_time: [c_long; 2],
    peak_kib: c_long,
    other_fields: [c_long; 29],
}

impl ResourceUsage {
    pub fn compute_cpu_us(&self) -> u64 {
        [self.user_time, self.system_time].iter().map(|&[seconds, us]| seconds as u64 * 1_000_000 + us as u64).sum()
    }

    pub fn compute_peak_bytes(&self) -> u64 {
        (self.peak_kib as u64) << 10
    }
}

#[repr(C)]
pub struct PollDescriptor {
    pub descriptor: c_int,
    pub events: i16,
    pub returned_events: i16,
}

unsafe extern "C" {
    pub safe fn getppid() -> c_int;
    pub safe fn raise(signal: c_int) -> c_int;
    safe fn getauxval(key: c_ulong) -> c_ulong;
    pub fn fork() -> c_int;
    pub fn dup2(old_descriptor: c_int, new_descriptor: c_int) -> c_int;
    pub fn write(descriptor: c_int, bytes: *const c_void, length: usize) -> isize;
    pub fn signal(signal: c_int, handler: usize) -> usize;
    pub fn poll(descriptors: *mut PollDescriptor, count: c_ulong, timeout_ms: c_int) -> c_int;
    pub fn waitid(id_type: c_int, id: c_int, information: *mut [c_int; 32], options: c_int) -> c_int;
    fn wait4(pid: c_int, status: *mut c_int, options: c_int, usage: *mut ResourceUsage) -> c_int;
    pub fn syscall(number: c_long, ...) -> c_long;
    pub fn prctl(option: c_int, ...) -> c_int;
    pub fn ptrace(request: c_int, ...) -> c_long;
    pub fn ioctl(descriptor: c_int, request: c_ulong, ...) -> c_int;
}

/// Calls `call` until no signal interrupts it, and converts a negative result to the error in `errno`.
pub fn retry_call<T: Copy + Into<i64>>(mut call: impl FnMut() -> T) -> Result<T> {
    loop {
        let (result, error) = (call(), Error::last_os_error());
        match result.into() {
            0.. => return Ok(result),
            _ if error.kind() == ErrorKind::Interrupted => {}
            _ => return Err(error),
        }
    }
}

/// Waits for the child `pid`, or for any child if it is -1. The returned id is 0 if `WNOHANG` found none.
pub fn wait_for_child(pid: c_int, options: c_int) -> Result<(c_int, ExitStatus, ResourceUsage)> {
    let (mut status, mut usage) = (0, ResourceUsage::default());
    // SAFETY: both pointers are valid, and `ResourceUsage` is at least as large as `struct rusage`.
    let pid = retry_call(|| unsafe { wait4(pid, &mut status, options, &mut usage) })?;
    Ok((pid, ExitStatus::from_raw(status), usage))
}

/// Returns the exit code as a shell reports it: 128 plus the number of a fatal signal.
pub fn to_exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// Returns the path that was passed to `execve`, which `argv[0]` need not be.
pub fn get_invoked_path() -> PathBuf {
    const AT_EXECFN: c_ulong = 31;
    match getauxval(AT_EXECFN) {
        0 => std::env::args_os().next().unwrap_or_default().into(),
        // SAFETY: the kernel stores this C string on the initial stack.
        address => OsStr::from_bytes(unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes()).into(),
    }
}

/// Adds `subject` to the message of `error`.
pub fn add_context(subject: impl std::fmt::Display, error: Error) -> Error {
    Error::new(error.kind(), format!("{subject}: {error}"))
}

pub fn read_status_field(pid: c_int, name: &str) -> Result<String> {
    let status = std::fs::read(format!("/proc/{pid}/status"))?;
    let value = String::from_utf8_lossy(&status).lines().find_map(|line| Some(line.strip_prefix(name)?.trim().into()));
    value.ok_or_else(|| Error::other(format!("/proc/{pid}/status has no {name}")))
}

/// Iterates over the ancestors of `pid`, its parent first.
pub fn iter_ancestors(pid: c_int) -> impl Iterator<Item = c_int> {
    let read_parent = |&pid: &c_int| read_status_field(pid, "PPid:").ok()?.parse().ok().filter(|&parent| parent > 0);
    std::iter::successors(Some(pid), read_parent).skip(1)
}

pub fn read_arguments(pid: c_int) -> Vec<OsString> {
    let command_line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let arguments = command_line.strip_suffix(&[0]).unwrap_or_default().split(|&byte| byte == 0);
    arguments.map(|argument| OsStr::from_bytes(argument).into()).collect()
}
