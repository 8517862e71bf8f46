//! The operating system: files, atomic writes, git, signals and logging.

#[macro_use]
mod logging;

pub mod cache;
pub mod error;
pub mod files;
pub mod fixable_error;
pub mod git;
pub mod interrupt;
pub mod output;
pub mod secrets;
pub mod spelling;
pub mod text;
