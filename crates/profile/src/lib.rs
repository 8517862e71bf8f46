//! Reads compiler time traces into profiles, and stores and loads profiles. It runs no program and prints nothing.

#![deny(clippy::print_stderr, clippy::print_stdout)]

pub mod device_code;
pub mod importer;
pub mod profile;
mod simd;
pub mod symbol;
pub mod trace;
