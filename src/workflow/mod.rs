//! Commands that orchestrate builds.

mod affected;
pub mod baseline;
pub mod bisect;
pub mod checkout;
pub mod ci;
pub mod dev_build;
pub mod dev_container;
pub mod doctor;
pub mod dry_run;
pub mod edit_loop;
pub mod experiment;
pub mod impact;
pub mod nightly;
pub mod optimize;
pub mod repeats;
pub mod schedule;
mod shared_core;
pub mod source_lines;
