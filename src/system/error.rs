//! The errors that have an exit code of their own.

/// The command line or a settings file is wrong: exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// The process received SIGINT, SIGTERM or SIGHUP: exit code 130.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The reader of a command's output closed the pipe, as `head` does: exit code 0.
#[derive(Debug, thiserror::Error)]
#[error("the output pipe is closed")]
pub struct BrokenPipe;
