//! Connects this process's standard streams to a command in the container.

use super::Container;
use super::exec::ExecSession;
use crate::runner::{Command, ProcessTag, relay_output};
use crate::system::interrupt;
use anyhow::Result;
use bollard::query_parameters::ResizeExecOptionsBuilder;
use rustix::termios::{self, OptionalActions, Termios};
use std::io::{IsTerminal, Read};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};

/// Puts the terminal in raw mode until dropped, so that keys such as Ctrl-C reach the command's terminal.
struct RawMode(Termios);

impl RawMode {
    fn enable() -> Result<Self> {
        let saved = termios::tcgetattr(std::io::stdin())?;
        let mut raw = saved.clone();
        raw.make_raw();
        termios::tcsetattr(std::io::stdin(), OptionalActions::Drain, &raw)?;
        Ok(Self(saved))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        termios::tcsetattr(std::io::stdin(), OptionalActions::Drain, &self.0).ok();
    }
}

impl Container {
    /// Runs `command` in the foreground and returns its exit code. With `has_input` it reads stdin, and gets a terminal
    /// if this process has one. An interrupt stops it.
    pub fn run_in_foreground(&self, command: Command, has_input: bool) -> Result<i32> {
        let _guard = interrupt::defer_interrupts();
        let is_terminal = has_input && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        let tag = ProcessTag::from_key(&format!("{} {}", std::process::id(), jiff::Timestamp::now()));
        let mut command = tag.tag_command(command);
        if is_terminal {
            command = command.with_variable("TERM", std::env::var("TERM").unwrap_or_else(|_| "xterm".into()));
            // Engines before API 1.42 cannot be told the size until the command has started.
            if let Ok(size) = termios::tcgetwinsize(std::io::stdout()) {
                let resize_script =
                    Command::from_script("stty rows \"$1\" cols \"$2\" 2>/dev/null; shift 2; exec \"$@\"");
                command.arguments = resize_script
                    .with_arguments([size.ws_row.to_string(), size.ws_col.to_string()])
                    .with_arguments(command.arguments)
                    .arguments;
            }
        }
        let raw_mode = is_terminal.then(RawMode::enable).transpose()?;
        let ExecSession { id, mut input, messages } = self.start_exec(&command, has_input, is_terminal)?;
        if is_terminal {
            self.forward_window_size(id);
        }
        if has_input {
            let runtime = self.engine.runtime.handle().clone();
            // This is a thread and not a task, because a read from the terminal cannot be cancelled.
            std::thread::spawn(move || {
                let mut buffer = [0; 16 << 10];
                while let Ok(length @ 1..) = std::io::stdin().read(&mut buffer) {
                    if runtime.block_on(input.write_all(&buffer[..length])).is_err() {
                        return;
                    }
                }
                runtime.block_on(input.shutdown()).ok();
            });
        }
        let code = relay_output(&messages);
        drop(raw_mode);
        if code.is_err() {
            tag.stop_processes(self)?;
        }
        code
    }

    fn forward_window_size(&self, exec_id: String) {
        let docker = self.engine.docker.clone();
        self.engine.runtime.spawn(async move {
            let Ok(mut changes) = signal(SignalKind::window_change()) else { return };
            while let (Some(()), Ok(size)) = (changes.recv().await, termios::tcgetwinsize(std::io::stdout())) {
                let options = ResizeExecOptionsBuilder::new().h(size.ws_row.into()).w(size.ws_col.into());
                docker.resize_exec(&exec_id, options.build()).await.ok();
            }
        });
    }
}
