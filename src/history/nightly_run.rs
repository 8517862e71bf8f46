//! The record of one target in one nightly run.

use super::alert::{Alert, AlertChannel};
use super::environment::Environment;
use crate::compare::Verdict;
use serde::Serialize;

/// One target in one nightly run.
#[derive(Debug, Clone, Default, Serialize)]
pub struct NightlyRun {
    pub started: jiff::Timestamp,
    pub commit: String,
    /// `None` for a run stored under schema 1.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub ref_name: Option<String>,
    pub environment: Environment,
    /// The error message, if the run failed and therefore has no metrics.
    pub failure: Option<String>,
    /// The verdict of the comparison with the baseline.
    pub verdict: Option<Verdict>,
    /// The comparison's threshold, as a fraction.
    #[serde(skip)]
    pub threshold: Option<f64>,
    /// The database id of the baseline run.
    #[serde(skip)]
    pub baseline_id: Option<i64>,
    /// True for a run stored under schema 1, which recorded traced wall time instead of CPU time.
    #[serde(skip)]
    pub is_wall_time: bool,
    /// The alert channels that were configured for the run.
    #[serde(skip)]
    pub alert_channels: Vec<AlertChannel>,
    /// The alerts to queue when the run is stored. `History::list_pending_alerts` reads them back.
    #[serde(skip)]
    pub alerts: Vec<Alert>,
}

/// A nightly run with its database row id.
pub struct StoredRun {
    pub id: i64,
    pub run: NightlyRun,
}
