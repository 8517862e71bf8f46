//! Reads the output of a running command.

use anyhow::{Result, bail};
use std::io::Write;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

/// The interval at which a wait checks for an interrupt.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// An event of a running command. A chunk of output can end in the middle of a line.
pub enum Message {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// The last message. The exit code of a process that a signal killed is 128 plus the signal's number.
    Exit(Result<i32>),
}

/// Calls `callback` with each chunk, and with `None` after each `POLL_INTERVAL` without output. Returns the exit code.
pub fn read_chunks(
    messages: &Receiver<Message>,
    mut callback: impl FnMut(Option<Message>) -> Result<()>,
) -> Result<i32> {
    loop {
        match messages.recv_timeout(POLL_INTERVAL) {
            Ok(Message::Exit(code)) => return code,
            Ok(chunk) => callback(Some(chunk))?,
            Err(RecvTimeoutError::Timeout) => callback(None)?,
            Err(RecvTimeoutError::Disconnected) => bail!("the command ended without an exit code"),
        }
    }
}

/// Like `read_chunks`, but with whole lines of both streams. An interrupt is an error, and leaves the command running.
pub fn read_lines(messages: &Receiver<Message>, mut callback: impl FnMut(Option<&str>) -> Result<()>) -> Result<i32> {
    let mut partial_lines = [Vec::new(), Vec::new()];
    let code = read_chunks(messages, |message| {
        crate::system::interrupt::check_interrupt()?;
        let (pending, bytes) = match message {
            Some(Message::Stdout(bytes)) => (&mut partial_lines[0], bytes),
            Some(Message::Stderr(bytes)) => (&mut partial_lines[1], bytes),
            _ => return callback(None),
        };
        let Some(end) = memchr::memrchr(b'\n', &bytes) else {
            pending.extend(bytes);
            return Ok(());
        };
        pending.extend(&bytes[..=end]);
        let complete_lines = std::mem::replace(pending, bytes[end + 1..].to_vec());
        String::from_utf8_lossy(&complete_lines).lines().try_for_each(|line| callback(Some(line)))
    })?;
    for partial_line in partial_lines.iter().filter(|partial_line| !partial_line.is_empty()) {
        callback(Some(&String::from_utf8_lossy(partial_line)))?;
    }
    Ok(code)
}

/// Copies a command's stdout and stderr to this process's. An interrupt is an error, and leaves the command running.
pub fn relay_output(messages: &Receiver<Message>) -> Result<i32> {
    read_chunks(messages, |message| {
        crate::system::interrupt::check_interrupt()?;
        let write_chunk =
            |writer: &mut dyn Write, bytes: &[u8]| match writer.write_all(bytes).and_then(|()| writer.flush()) {
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {
                    Err(crate::system::error::BrokenPipe.into())
                }
                result => Ok(result?),
            };
        match message {
            Some(Message::Stdout(bytes)) => write_chunk(&mut std::io::stdout(), &bytes),
            Some(Message::Stderr(bytes)) => write_chunk(&mut std::io::stderr(), &bytes),
            _ => Ok(()),
        }
    })
}
