//! The supervisor of `record` as an embedded executable, and the protocol that it speaks.

pub mod programs;
pub mod protocol;

/// The static executable that `src/main.rs` compiles to.
pub const EXECUTABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/supervisor"));
