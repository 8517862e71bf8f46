//! A compile or a link that a recorded command ran.

use crate::build::instrumentation::Instrumentation;
use crate::build::outcome::StepCommand;
use ck_build_profile::profile::{ResourceUsage, Unit, UnitState};
use std::path::PathBuf;

pub(super) struct RecordedStep {
    /// The unit's key, or the link's output.
    pub key: String,
    pub command: StepCommand,
    /// Relative to the start of the recording.
    pub start_us: u64,
    pub end_us: u64,
    /// Includes the launcher's scripts, and for a link the compiles of the same command. `None` if the step failed.
    pub usage: Option<ResourceUsage>,
    /// For a compile whose command also links: the key of that link.
    pub link_key: Option<String>,
    /// With `Request::keep_going`: what a failed step wrote to stderr.
    pub diagnostics: Option<String>,
}

impl RecordedStep {
    pub fn create_failed_unit(&self) -> Unit {
        Unit {
            key: self.key.clone(),
            source: self.command.inputs.first().cloned(),
            directory: Some(self.command.directory.clone()),
            command: self.command.arguments[..].into(),
            state: UnitState::Failed,
            ..Unit::default()
        }
    }
}

/// The compiles of one command, which wait for the analysis of their traces.
pub(super) struct CompileTask {
    pub instrumentation: Instrumentation,
    pub work_directory: PathBuf,
    pub units: Vec<PendingUnit>,
    /// The command also linked.
    pub has_link: bool,
}

pub(super) struct PendingUnit {
    pub unit: Unit,
    pub source_argument: String,
    /// The path that the traces are named after, on the runner.
    pub trace_object: String,
}
