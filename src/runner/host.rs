//! Runs programs on this machine.

use super::{COMMAND_NOT_FOUND, Command, Message, Runner};
use anyhow::{Context, Result};
use std::io::{ErrorKind, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};

pub struct Host;

impl Host {
    /// Runs `command` on this process's standard streams. An interrupt sends it SIGTERM, so that Ninja stops its
    /// compilers.
    pub fn run_in_foreground(command: &Command) -> Result<i32> {
        let _guard = crate::system::interrupt::defer_interrupts();
        let mut child =
            Self::create_process(command)?.spawn().with_context(|| format!("cannot run {}", command.arguments[0]))?;
        while crate::system::interrupt::check_interrupt().is_ok() {
            match child.try_wait()? {
                Some(status) => return Ok(Self::to_exit_code(status)),
                None => std::thread::sleep(super::stream::POLL_INTERVAL / 10),
            }
        }
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::TERM)?;
        child.wait()?;
        Err(crate::system::error::Interrupted.into())
    }

    fn create_process(command: &Command) -> Result<std::process::Command> {
        let (program, arguments) = command.arguments.split_first().context("there is no command to run")?;
        let mut process = std::process::Command::new(program);
        process.args(arguments).envs(command.environment.iter().cloned());
        if let Some(directory) = &command.working_directory {
            // CMake spells paths as `PWD` does, and an inherited `PWD` may contain a symbolic link.
            process.current_dir(directory).env("PWD", directory);
        }
        Ok(process)
    }

    /// Returns the exit code as a shell reports it: 128 plus the number of a fatal signal.
    fn to_exit_code(status: ExitStatus) -> i32 {
        status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
    }
}

impl Runner for Host {
    fn start_command(&self, command: &Command) -> Result<Receiver<Message>> {
        let (sender, receiver) = channel();
        let mut process = Self::create_process(command)?;
        let mut child =
            match process.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn() {
                // A container reports a missing program in the same way.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    sender.send(Message::Stderr(format!("{}: not found\n", command.arguments[0]).into())).ok();
                    sender.send(Message::Exit(Ok(COMMAND_NOT_FOUND))).ok();
                    return Ok(receiver);
                }
                result => result.with_context(|| format!("cannot run {}", command.arguments[0]))?,
            };
        std::thread::spawn(move || {
            let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
            std::thread::scope(|scope| {
                scope.spawn(|| forward_pipe(stderr, &sender, Message::Stderr));
                forward_pipe(stdout, &sender, Message::Stdout);
            });
            sender.send(Message::Exit(child.wait().map(Self::to_exit_code).map_err(Into::into))).ok();
        });
        Ok(receiver)
    }

    fn mounts(&self) -> Option<&[super::Mount]> {
        None
    }

    fn describe_location(&self) -> String {
        "on this machine".into()
    }
}

fn forward_pipe(pipe: Option<impl Read>, sender: &Sender<Message>, create_message: fn(Vec<u8>) -> Message) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = [0; 16 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer) {
        sender.send(create_message(buffer[..length].to_vec())).ok();
    }
}
