//! Writes traces and profiles in other tools' formats.

mod cell;
mod columns;
mod event_json;
pub mod folded;
mod kernels;
mod parquet;
pub mod perfetto;
pub mod tables;
pub mod timeline;
