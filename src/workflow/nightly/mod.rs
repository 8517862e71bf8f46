//! Nightly runs: profiles of a git ref that are compared with earlier runs and stored in the history.

mod baseline;
mod delivery;
mod environment;
mod fetch;
mod plan;
mod report;
mod run;

pub use plan::{Plan, Status};
pub use run::run_nightly;
