//! Generates and installs schedules for `nightly run`. A scheduler starts its jobs with almost no environment, so each
//! schedule contains absolute paths and the environment variables that the build needs.

mod install;
mod job;
mod render;
mod variables;

pub use job::{Job, Scheduler};
