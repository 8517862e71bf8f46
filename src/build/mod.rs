//! A traced build: runs Ninja or records a command, and analyzes each translation unit when its compile ends.

mod background;
mod cmake_output;
mod collect;
mod compress;
pub mod configuration;
mod dependency_scan;
mod digest;
mod directory_selection;
mod dry_run;
mod execute;
mod failure;
mod gcc_tracer;
mod include_edges;
mod instrumentation;
mod job_traces;
pub mod jobs;
mod launcher;
mod link_selection;
mod link_steps;
mod link_traces;
pub mod managed_directory;
mod ninja_run;
mod outcome;
mod plan;
mod plan_collector;
mod prepared;
pub mod profile_store;
mod progress;
mod reconfigure;
mod record;
mod relocation;
mod request;
mod rerun;
pub mod resource_usage;
mod session;
mod session_setup;
mod shard;
mod step_commands;
mod supervisor;
mod systems;
mod traces;

pub use compress::compress_trace;
pub use dry_run::Prediction;
pub use gcc_tracer::can_trace_gcc;
pub use link_steps::load_link_record;
pub use outcome::BuildOutcome;
pub use prepared::PreparedBuild;
pub use record::{classify_invocation, find_filter_denial};
pub use request::{Rebuild, Request};
pub use rerun::{can_rerun_step, remove_output};
pub use shard::Shard;
pub use systems::list_required_tools;

use crate::build_system::ninja::quote_shell_argument;
use crate::config::BuildSettings;
use crate::runner::Command;
use crate::system::secrets::contains_secret;
use anyhow::Result;
use std::path::PathBuf;

/// Configures the build directory, and returns its path.
pub fn configure_project(settings: &BuildSettings) -> Result<PathBuf> {
    Ok(systems::open_session(settings, &Request::default())?.0.build_directory.path.clone())
}

/// Configures, builds and profiles the targets of `request`, and logs the profile's warnings.
pub fn profile_build(settings: &BuildSettings, request: &Request) -> Result<BuildOutcome> {
    let outcome = PreparedBuild::new(settings, request)?.run_build()?;
    if !request.is_untraced {
        prepared::log_warnings(&outcome.profile.input_warnings);
    }
    Ok(outcome)
}

#[derive(Debug, Clone, Copy)]
pub struct RecordOptions {
    /// Intercept compilers through `PATH`, even if a seccomp filter is permitted.
    pub uses_wrappers: bool,
    /// Give the command this process's standard streams. Otherwise its output goes to stderr.
    pub is_foreground: bool,
}

/// Runs the command `arguments` in the current directory, and returns its profile and its exit code.
pub fn record_arguments(
    settings: &BuildSettings,
    arguments: &[String],
    options: RecordOptions,
) -> Result<(BuildOutcome, i32)> {
    let request = Request::default();
    let mut session = session::Session::open(settings, &request, &[], Some("record"))?;
    session.use_plain_configuration()?;
    let mut command = Command::new(arguments);
    // On the host the command inherits the directory, and with it the spelling in `PWD`, which debug info records.
    if session.environment.as_container().is_some() {
        command = command.with_working_directory(&session.get_runner().to_runner_path(&std::env::current_dir()?)?);
    }
    let title = match arguments.iter().any(|argument| contains_secret(argument)) {
        true => arguments[0].rsplit('/').next().unwrap_or_default().to_owned(),
        false => arguments.iter().map(|argument| quote_shell_argument(argument)).collect::<Vec<_>>().join(" "),
    };
    let RecordOptions { uses_wrappers, is_foreground } = options;
    record::record_command(session, &record::RecordedCommand { command, title, uses_wrappers, is_foreground })
}
