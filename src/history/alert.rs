//! The alerts that a nightly run raises, and the channels that deliver them.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AlertChannel {
    /// The summary on stdout and the Markdown report.
    Output,
    /// The `on_regression` command.
    Hook,
    /// Exit code 3 under `--fail-on-regression`.
    ExitCode,
}

#[derive(Debug, Clone)]
pub struct Alert {
    pub channel: AlertChannel,
    /// One finding per line.
    pub summary: String,
}

pub struct PendingAlert {
    pub run_id: i64,
    pub target: String,
    pub commit: String,
    pub ref_name: String,
    pub alert: Alert,
}
