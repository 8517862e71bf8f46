//! The connection to a proxy: the supervisor process that waits in place of an intercepted program.

use crate::runner::{Command, Message, Mount, Runner};
use anyhow::{Result, bail};
use ck_build_profile::profile::ResourceUsage;
use ck_build_supervisor::protocol::{Instruction, Process, Report};
use std::cell::RefCell;
use std::ffi::OsString;
use std::io::BufReader;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, channel};

/// As a `Runner`, it runs commands with the intercepted program's environment and working directory. The build
/// continues when this value is dropped. If nothing was launched by then, the program runs unchanged.
pub(super) struct Connection<'a> {
    stream: RefCell<BufReader<UnixStream>>,
    mounts: Option<&'a [Mount]>,
}

impl<'a> Connection<'a> {
    pub fn new(stream: UnixStream, mounts: Option<&'a [Mount]>) -> Self {
        Self { stream: RefCell::new(BufReader::new(stream)), mounts }
    }

    pub fn read_report(&self) -> std::io::Result<Report> {
        Report::read_from(&mut *self.stream.borrow_mut())
    }

    fn send_instruction(&self, instruction: &Instruction) -> std::io::Result<Report> {
        instruction.write_to(self.stream.borrow().get_ref())?;
        self.read_report()
    }

    /// Runs `process` in place of the intercepted program. Returns `None` if it fails, or if the proxy is killed.
    pub fn launch_process(&self, process: Process) -> Option<ResourceUsage> {
        match self.send_instruction(&Instruction::Launch(process)) {
            Ok(Report::Exit { exit_code: 0, cpu_us, peak_memory_bytes }) => {
                Some(ResourceUsage { cpu_us, peak_memory_bytes })
            }
            _ => None,
        }
    }

    /// Reads a file that may exist only in the container, or only until the program ends.
    pub fn read_file(&self, path: &str) -> Option<String> {
        let output = self.capture_output(&Command::new(["cat", "--", path])).ok()?;
        (output.exit_code == 0).then_some(output.stdout)
    }
}

impl Runner for Connection<'_> {
    fn start_command(&self, command: &Command) -> Result<Receiver<Message>> {
        let process = Process {
            arguments: command.arguments.iter().map(OsString::from).collect(),
            environment: command.environment.iter().map(|(name, value)| format!("{name}={value}").into()).collect(),
            directory: command.working_directory.clone().unwrap_or_default().into(),
        };
        let Report::Output { exit_code, stdout, stderr } = self.send_instruction(&Instruction::Capture(process))?
        else {
            bail!("the supervisor sent an unexpected message")
        };
        let (sender, receiver) = channel();
        for message in
            [Message::Stdout(stdout.into_vec()), Message::Stderr(stderr.into_vec()), Message::Exit(Ok(exit_code))]
        {
            sender.send(message).ok();
        }
        Ok(receiver)
    }

    fn mounts(&self) -> Option<&[Mount]> {
        self.mounts
    }

    fn describe_location(&self) -> String {
        "in the recorded command".into()
    }
}
