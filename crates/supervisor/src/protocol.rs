//! The messages between the supervisor's processes and the recorder, which is `ck-build-analysis` itself.
//!
//! Each intercepted program opens one connection and sends [`Report::Exec`]. The recorder then sends any number of
//! [`Instruction::Capture`], and one [`Instruction::Launch`]. After [`Report::Exit`] it can capture further
//! processes. It then closes the connection, which lets the build continue.
//!
//! A message is a list of lists of byte strings, each with a 32-bit length. Its first list holds its name and scalars.

use std::ffi::{OsStr, OsString};
use std::io::{Error, ErrorKind, Read, Result, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// The supervisor's file name. The other files are in the same directory.
pub const EXECUTABLE_NAME: &str = "ck-build-supervisor";
pub const SOCKET_NAME: &str = "socket";
/// Holds links to the supervisor that have the names of GCC's jobs, for `COMPILER_PATH`.
pub const JOB_WRAPPERS_DIRECTORY: &str = "job-wrappers";
/// Selects the wrappers that contact the recorder: `all`, or `jobs` for GCC's jobs. The others only run their program.
pub const WRAPPERS_VARIABLE: &str = "CK_BUILD_ANALYSIS_WRAPPERS";

/// A program that the build is about to run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Invocation {
    pub directory: OsString,
    pub program: OsString,
    /// Starts with `argv[0]`.
    pub arguments: Vec<OsString>,
    /// Each element is `NAME=VALUE`.
    pub environment: Vec<OsString>,
    /// The command line of the driver, if `program` is one of GCC's jobs.
    pub driver_arguments: Vec<OsString>,
    /// The first two arguments of each ancestor process, which name its program or script.
    pub ancestors: Vec<OsString>,
}

/// A command that runs with the invocation's working directory and environment, plus `environment`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Process {
    /// Empty for the intercepted program with its own arguments.
    pub arguments: Vec<OsString>,
    pub environment: Vec<OsString>,
    /// Empty for the invocation's directory.
    pub directory: OsString,
}

/// A fact that can make a recording incomplete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notice {
    /// The build runs with wrappers. The subject is the reason.
    Wrappers,
    /// The subject is a setuid or setgid program, which gains no privileges under a seccomp filter.
    Privileged,
    /// The subject is a compiler that ran in a sandbox, as another user, or under a debugger.
    Unreachable,
    /// The subject is a program that can run compilers elsewhere.
    RemoteExecutor,
}

const NOTICES: [Notice; 4] = [Notice::Wrappers, Notice::Privileged, Notice::Unreachable, Notice::RemoteExecutor];

#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Notice(Notice, OsString),
    Exec(Invocation),
    Output { exit_code: i32, stdout: OsString, stderr: OsString },
    Exit { exit_code: i32, cpu_us: u64, peak_memory_bytes: u64 },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Instruction {
    /// Runs the process without stdin, and answers with [`Report::Output`].
    Capture(Process),
    /// Runs the process on the invocation's streams, in place of the program, and answers with [`Report::Exit`].
    Launch(Process),
}

impl Report {
    pub fn write_to(&self, writer: impl Write) -> Result<()> {
        match self {
            Self::Notice(notice, subject) => {
                write_message(writer, &[&["notice".into(), format_number(*notice as u8), subject.clone()]])
            }
            Self::Exec(Invocation { directory, program, arguments, environment, driver_arguments, ancestors }) => {
                let header = ["exec".into(), directory.clone(), program.clone()];
                write_message(writer, &[&header, arguments, environment, driver_arguments, ancestors])
            }
            Self::Output { exit_code, stdout, stderr } => {
                write_message(writer, &[&["output".into(), format_number(exit_code), stdout.clone(), stderr.clone()]])
            }
            Self::Exit { exit_code, cpu_us, peak_memory_bytes } => {
                let usage = [format_number(exit_code), format_number(cpu_us), format_number(peak_memory_bytes)];
                write_message(writer, &[&["exit".into()], &usage])
            }
        }
    }

    pub fn read_from(reader: impl Read) -> Result<Self> {
        let (header, mut lists) = read_message(reader)?;
        Ok(match (&header[..], &mut lists[..]) {
            ([name, index, subject], []) if name == "notice" => {
                let notice = NOTICES.get(parse_number::<usize>(index)?).ok_or_else(make_malformed_error)?;
                Self::Notice(*notice, subject.clone())
            }
            ([name, directory, program], [arguments, environment, driver_arguments, ancestors])
                if name == "exec" && !arguments.is_empty() =>
            {
                Self::Exec(Invocation {
                    directory: directory.clone(),
                    program: program.clone(),
                    arguments: std::mem::take(arguments),
                    environment: std::mem::take(environment),
                    driver_arguments: std::mem::take(driver_arguments),
                    ancestors: std::mem::take(ancestors),
                })
            }
            ([name, exit_code, stdout, stderr], []) if name == "output" => {
                Self::Output { exit_code: parse_number(exit_code)?, stdout: stdout.clone(), stderr: stderr.clone() }
            }
            ([name], [usage]) if name == "exit" && usage.len() == 3 => Self::Exit {
                exit_code: parse_number(&usage[0])?,
                cpu_us: parse_number(&usage[1])?,
                peak_memory_bytes: parse_number(&usage[2])?,
            },
            _ => return Err(make_malformed_error()),
        })
    }
}

impl Instruction {
    pub fn write_to(&self, writer: impl Write) -> Result<()> {
        let (name, process) = match self {
            Self::Capture(process) => ("capture", process),
            Self::Launch(process) => ("launch", process),
        };
        write_message(writer, &[&[name.into(), process.directory.clone()], &process.arguments, &process.environment])
    }

    pub fn read_from(reader: impl Read) -> Result<Self> {
        let (header, lists) = read_message(reader)?;
        let (Ok([name, directory]), Ok([arguments, environment])) =
            (<[OsString; 2]>::try_from(header), <[Vec<OsString>; 2]>::try_from(lists))
        else {
            return Err(make_malformed_error());
        };
        match name.to_str() {
            Some("capture") => Ok(Self::Capture(Process { arguments, environment, directory })),
            Some("launch") => Ok(Self::Launch(Process { arguments, environment, directory })),
            _ => Err(make_malformed_error()),
        }
    }
}

/// Calls `use_path` with a short path of the socket in `directory`, because a socket's address holds only 108 bytes.
pub fn with_socket_path<T>(directory: &Path, use_path: impl FnOnce(PathBuf) -> Result<T>) -> Result<T> {
    let handle = std::fs::File::open(directory)?;
    use_path(format!("/proc/self/fd/{}/{SOCKET_NAME}", handle.as_raw_fd()).into())
}

fn make_malformed_error() -> Error {
    Error::new(ErrorKind::InvalidData, "malformed message")
}

fn format_number(number: impl ToString) -> OsString {
    number.to_string().into()
}

fn parse_number<T: FromStr>(text: &OsStr) -> Result<T> {
    text.to_str().and_then(|text| text.parse().ok()).ok_or_else(make_malformed_error)
}

fn write_message(mut writer: impl Write, lists: &[&[OsString]]) -> Result<()> {
    let encode_length = |length: usize| u32::try_from(length).map(u32::to_le_bytes).map_err(Error::other);
    let mut bytes = encode_length(lists.len())?.to_vec();
    for list in lists {
        bytes.extend(encode_length(list.len())?);
        for field in *list {
            bytes.extend(encode_length(field.len())?);
            bytes.extend(field.as_bytes());
        }
    }
    writer.write_all(&bytes)
}

/// Returns the first list and the other lists. Memory grows with the bytes received, whatever the lengths claim.
fn read_message(mut reader: impl Read) -> Result<(Vec<OsString>, Vec<Vec<OsString>>)> {
    fn read_length(reader: &mut impl Read) -> Result<u32> {
        let mut bytes = [0; 4];
        reader.read_exact(&mut bytes).map(|()| u32::from_le_bytes(bytes))
    }
    let mut lists = Vec::new();
    for _ in 0..read_length(&mut reader)? {
        let mut list = Vec::new();
        for _ in 0..read_length(&mut reader)? {
            let (length, mut field) = (read_length(&mut reader)?, Vec::new());
            if reader.by_ref().take(length.into()).read_to_end(&mut field)? < length as usize {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            list.push(OsString::from_vec(field));
        }
        lists.push(list);
    }
    let mut lists = lists.into_iter();
    Ok((lists.next().ok_or_else(make_malformed_error)?, lists.collect()))
}
