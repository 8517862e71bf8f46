//! Reads and writes the files of the supported build systems.

pub mod cmake;
pub mod compile_database;
pub mod ninja;
