//! The database of nightly runs, and the trends in it.

mod alert;
mod alert_queue;
mod calibration;
mod change_points;
mod environment;
mod lineage;
mod metrics;
mod model;
mod nightly_run;
mod render;
mod retention;
mod schema;
mod store;
mod trends;

pub use alert::{Alert, AlertChannel, PendingAlert};
pub use environment::Environment;
pub use lineage::{find_baseline_index, select_baseline};
pub use metrics::{Metric, RunMetrics};
pub use model::Trends;
pub use nightly_run::{NightlyRun, StoredRun};
pub use store::{History, ProjectSettings};
pub use trends::{TrendQuery, compute_trends};
