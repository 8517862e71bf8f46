//! Maps a command's result to the process exit code.

use crate::system::error::{BrokenPipe, Interrupted, UsageError};
use crate::system::interrupt;

/// The result of a command that has no error left to print.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Done,
    /// The command has already printed the cause.
    Failed,
    Regression,
    /// The exit code of a child process, which the command passes on.
    Child(u8),
}

impl Exit {
    pub fn to_code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Regression => 3,
            Self::Child(code) => code,
        }
    }
}

/// Prints `error` to stderr and returns its exit code.
pub fn report_error(error: &anyhow::Error) -> u8 {
    let (code, message) = if error.is::<Interrupted>() || interrupt::check_interrupt().is_err() {
        (interrupt::EXIT_CODE, "interrupted".to_owned())
    } else if error.is::<BrokenPipe>() {
        return 0;
    } else {
        (if error.is::<UsageError>() { 2 } else { 1 }, format!("error: {error:#}"))
    };
    log_info!("{message}");
    code
}
