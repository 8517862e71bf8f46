//! The result of one build.

use super::compress::TraceCleanup;
use ck_build_profile::profile::{Profile, StepKind, Unit};
use std::collections::BTreeMap;
use std::path::PathBuf;

pub struct BuildOutcome {
    /// After a failed compile, the profile is partial and `provenance.build_failed` is set.
    pub profile: Profile,
    /// The last profile of these units from before this build.
    pub previous_profile: Option<Profile>,
    pub build_directory: PathBuf,
    /// The trace paths of each unit that this build compiled, by unit key. The files remain only with
    /// `KeepTraces::Raw`.
    pub traces: Vec<(String, Vec<PathBuf>)>,
    /// The command of each compile and link, by unit key or link output.
    pub steps: BTreeMap<String, StepCommand>,
    /// The output of each failed step, by unit key or step output.
    pub diagnostics: BTreeMap<String, String>,
    /// With `Request::lists_other_units`: the project's compiles that are not in `profile`.
    pub other_units: Vec<Unit>,
    /// The variables that the build added to the runner's environment.
    pub environment: Vec<(String, String)>,
    /// Dropping this value waits until the traces are compressed, then unlocks the build directory.
    pub trace_cleanup: TraceCleanup,
}

/// A compile or a link. All paths are absolute, as the runner sees them.
#[derive(Debug, Clone)]
pub struct StepCommand {
    pub kind: StepKind,
    /// The compiler, linker or archiver and its arguments, with response files expanded.
    pub arguments: Vec<String>,
    pub directory: String,
    pub output: String,
    /// A compile's source, or a link's objects and libraries.
    pub inputs: Vec<String>,
}
