//! The options of one build.

use super::shard::Shard;
use ck_build_profile::profile::CompilePart;

/// Selects what to build, and how.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// CMake targets or source files.
    pub targets: Vec<String>,
    pub rebuild: Rebuild,
    /// Run custom steps even if they are up to date.
    pub rerun_custom_steps: bool,
    /// Globs. If any are given, only units whose source or key matches are built, and nothing is linked.
    pub only_globs: Vec<String>,
    /// If set, only the units with these keys are built, and nothing is linked. A key need not exist.
    pub selected_keys: Option<std::collections::BTreeSet<String>>,
    /// Compile only this part of each unit. It needs `BuildSettings::compile_commands`.
    pub part: Option<CompilePart>,
    /// Build only this shard's units, and link nothing.
    pub shard: Option<Shard>,
    /// Keep the settings of an already configured build directory.
    pub skip_configure: bool,
    /// Configure as in a fresh checkout, for commands that switch between commits. A CMake cache keeps an option's old
    /// default, and CMake does not notice that a glob matches different files.
    pub configure_from_scratch: bool,
    /// Print only warnings and errors, for commands that build many times.
    pub quiet: bool,
    /// Only time the steps, and add no flag to any command. `__DATE__` is the same in all such builds.
    pub is_untraced: bool,
    /// Continue after a failed step. Failures are only returned in `BuildOutcome::diagnostics`, and not printed.
    pub keep_going: bool,
    /// Fill in `BuildOutcome::other_units`.
    pub lists_other_units: bool,
}

impl Request {
    pub(super) fn log_progress(&self, line: &str) {
        if !self.quiet {
            log_info!("{line}");
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Rebuild {
    /// The targets' own units. For a target without units, those of its dependencies.
    #[default]
    Own,
    All,
    OutOfDate,
}
