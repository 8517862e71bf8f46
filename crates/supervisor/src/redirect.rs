//! Replaces the program of a pending `execve` with this executable, if the program is a compiler or a linker.
//!
//! A seccomp listener cannot change a call's arguments. The thread is therefore traced for the time that it takes to
//! interrupt the call and change one register. The kernel then restarts the call with the same `argv` and environment.

use crate::linux::{self, Architecture, add_context, read_status_field, retry_call};
use crate::programs::{ProgramKind, classify_program};
use crate::protocol::Notice;
use crate::proxy;
use std::collections::BTreeSet;
use std::ffi::{OsStr, c_int};
use std::fs::{self, File};
use std::io::{Error, Result};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// A program that does not exist, and succeeds if it is redirected.
pub const TEST_PROGRAM: &str = "/ck-build-supervisor-test";

const PTRACE_DETACH: c_int = 17;
const PTRACE_GETREGSET: c_int = 0x4204;
const PTRACE_SETREGSET: c_int = 0x4205;
const PTRACE_SEIZE: c_int = 0x4206;
const PTRACE_INTERRUPT: c_int = 0x4207;
const NT_PRSTATUS: usize = 1;
const P_PID: c_int = 1;
/// `WSTOPPED | WEXITED | WNOWAIT | __WALL`. An exit status stays available to the listener's loop.
const WAIT_OPTIONS: c_int = 2 | 4 | 0x0100_0000 | 0x4000_0000;
/// The distance below the stack pointer at which the new path is written, past the 128-byte red zone of x86-64.
const PATH_STACK_OFFSET: u64 = 160;
const SETUID_AND_SETGID_BITS: u32 = 0o6000;

pub struct Redirector<'a> {
    directory: &'a Path,
    architecture: Architecture,
    disables_setuid: bool,
    /// `/proc/PID/exe`, which is short enough for any stack.
    proxy_path: String,
    executable_id: (u64, u64),
    own_context: ProcessContext,
    sent_notices: BTreeSet<PathBuf>,
}

/// A process can reach the proxy and the recorder's files if these equal the listener's.
#[derive(PartialEq)]
struct ProcessContext {
    user_ids: String,
    root_and_namespace_ids: Vec<Option<(u64, u64)>>,
}

impl ProcessContext {
    fn from_pid(pid: c_int) -> Result<Self> {
        let ids = ["root", "ns/mnt", "ns/pid", "ns/user"].map(|name| read_file_id(&format!("/proc/{pid}/{name}")).ok());
        Ok(Self { user_ids: read_status_field(pid, "Uid:")?, root_and_namespace_ids: ids.into() })
    }
}

fn read_file_id(path: &str) -> Result<(u64, u64)> {
    fs::metadata(path).map(|metadata| (metadata.dev(), metadata.ino()))
}

fn get_program_file(directory: &Path, pid: impl std::fmt::Display) -> PathBuf {
    directory.join(format!("program-{pid}"))
}

/// Returns the program that this process was about to run when it was redirected.
pub fn take_original_program(directory: &Path) -> Result<PathBuf> {
    let path = get_program_file(directory, std::process::id());
    let program = fs::read_link(&path).map_err(|error| add_context(path.display(), error))?;
    fs::remove_file(path).map(|()| program)
}

impl<'a> Redirector<'a> {
    pub fn new(directory: &'a Path, architecture: Architecture, disables_setuid: bool) -> Result<Self> {
        let pid = std::process::id() as c_int;
        let proxy_path = format!("/proc/{pid}/exe");
        Ok(Self {
            directory,
            architecture,
            disables_setuid,
            executable_id: read_file_id(&proxy_path)?,
            proxy_path,
            own_context: ProcessContext::from_pid(pid)?,
            sent_notices: BTreeSet::new(),
        })
    }

    /// Handles the `execve` of the thread `pid`, whose path is at `path_address`.
    pub fn inspect_exec(&mut self, pid: c_int, path_address: u64) {
        // The read stops at the end of the mapping. It fails for a process that is not dumpable.
        let mut buffer = [0; 4096];
        let Ok(memory) = File::options().read(true).write(true).open(format!("/proc/{pid}/mem")) else { return };
        let length = memory.read_at(&mut buffer, path_address).unwrap_or(0);
        let Some(end) = buffer[..length].iter().position(|&byte| byte == 0) else { return };
        let program = Path::new(OsStr::from_bytes(&buffer[..end]));
        if program == Path::new(TEST_PROGRAM) {
            if let Err(error) = self.redirect_exec(pid, &memory, path_address, program) {
                eprintln!("ptrace is denied: {error}");
            }
            return;
        }
        let kind = classify_program(&program.to_string_lossy()).filter(|&kind| kind != ProgramKind::GccJob);
        if kind.is_none() && !self.disables_setuid {
            return;
        }
        // A search of PATH calls `execve` for each directory, and those calls must fail as they did.
        let base = if program.is_absolute() { "root" } else { "cwd" };
        let file = Path::new(&format!("/proc/{pid}/{base}")).join(program.strip_prefix("/").unwrap_or(program));
        let Some(metadata) = file.metadata().ok().filter(|file| file.is_file() && file.mode() & 0o111 != 0) else {
            return;
        };
        let notice = match kind {
            _ if self.disables_setuid && metadata.mode() & SETUID_AND_SETGID_BITS != 0 => Notice::Privileged,
            None => return,
            Some(_) if self.is_below_proxy(pid) => return,
            Some(ProgramKind::RemoteExecutor) => Notice::RemoteExecutor,
            Some(_) if self.redirect_exec(pid, &memory, path_address, program).is_ok() => return,
            Some(_) => Notice::Unreachable,
        };
        if self.sent_notices.insert(program.to_owned()) {
            proxy::send_notice(self.directory, notice, program.as_os_str());
        }
    }

    /// Returns true if `pid` belongs to a step that is already recorded, like the `clang` that `hipcc` runs.
    fn is_below_proxy(&self, pid: c_int) -> bool {
        // The listener runs the same executable as a proxy.
        let mut ancestors = linux::iter_ancestors(pid).take_while(|&ancestor| ancestor != std::process::id() as c_int);
        ancestors
            .any(|ancestor| read_file_id(&format!("/proc/{ancestor}/exe")).is_ok_and(|id| id == self.executable_id))
    }

    fn redirect_exec(&self, pid: c_int, memory: &File, path_address: u64, program: &Path) -> Result<()> {
        if ProcessContext::from_pid(pid)? != self.own_context {
            return Err(Error::other("the process has another user, root directory or namespace"));
        }
        // After `execve`, a thread has the id of its process.
        let program_file = get_program_file(self.directory, read_status_field(pid, "Tgid:")?);
        fs::remove_file(&program_file).ok();
        std::os::unix::fs::symlink(program, &program_file)?;
        let mut information = [0; 32];
        // SAFETY: these requests take no pointers, and `information` has the size of `siginfo_t`.
        unsafe {
            retry_call(|| linux::ptrace(PTRACE_SEIZE, pid, 0usize, 0usize))?;
            retry_call(|| linux::ptrace(PTRACE_INTERRUPT, pid, 0usize, 0usize))?;
            retry_call(|| linux::waitid(P_PID, pid, &mut information, WAIT_OPTIONS))?;
        }
        let result = self.replace_path_argument(pid, memory, path_address);
        // `si_status` is a plain signal number if the thread stopped for a signal, which must then be delivered.
        let signal = if information[6] >> 8 == 0 { information[6] as usize } else { 0 };
        // SAFETY: the request takes no pointers.
        retry_call(|| unsafe { linux::ptrace(PTRACE_DETACH, pid, 0usize, signal) })?;
        result
    }

    fn replace_path_argument(&self, pid: c_int, memory: &File, path_address: u64) -> Result<()> {
        let Architecture { first_argument_register, stack_register, .. } = self.architecture;
        let mut registers = [0u64; 64];
        let transfer_registers = |request, registers: &mut [u64; 64], length: usize| {
            let mut vector = [registers.as_mut_ptr() as usize, length];
            // SAFETY: `vector` is a `struct iovec` that describes at most `registers`.
            retry_call(|| unsafe { linux::ptrace(request, pid, NT_PRSTATUS, vector.as_mut_ptr()) }).map(|_| vector[1])
        };
        let length = transfer_registers(PTRACE_GETREGSET, &mut registers, size_of::<[u64; 64]>())?;
        if registers[first_argument_register] != path_address {
            return Err(Error::other("the thread has left execve"));
        }
        registers[first_argument_register] = registers[stack_register] - PATH_STACK_OFFSET;
        memory.write_all_at(format!("{}\0", self.proxy_path).as_bytes(), registers[first_argument_register])?;
        transfer_registers(PTRACE_SETREGSET, &mut registers, length).map(drop)
    }
}
