//! The input and the exit status of a nightly run.

use crate::compare::Options;
use crate::config::BuildSettings;
use std::path::Path;

pub struct Plan<'a> {
    pub settings: &'a BuildSettings,
    pub options: Options<'a>,
    /// The git ref to build. `None` selects origin's default branch, or `HEAD` if there is no origin.
    pub reference: Option<&'a str>,
    pub targets: &'a [String],
    pub repeat_count: u32,
    pub history_directory: &'a Path,
    pub fail_on_regression: bool,
    /// An additional destination of the Markdown report.
    pub output_path: Option<&'a Path>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    Passed,
    /// A target exceeds its budget, or is slower and `fail_on_regression` is set.
    Regressed,
    /// A target did not build, or one of its budgets cannot be checked.
    Failed,
}
