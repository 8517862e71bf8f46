//! The report on one profile. [`Report`] holds every metric, and the renderers only lay the metrics out.

mod findings;
pub mod html;
mod links;
mod markdown;
mod missing_time;
mod model;
mod prediction;
mod tables;
mod terminal;
mod view;
mod warning_detection;

pub use markdown::render_markdown;
pub use model::{Report, RowLimits};
pub use terminal::render_terminal;
pub use view::{ComparisonView, KernelsView, ReportView};
pub use warning_detection::{detect_scope_warnings, detect_warnings};

use crate::config::Project;
use anyhow::Result;
use ck_build_profile::profile::Profile;

impl<'p> Report<'p> {
    pub fn new(profile: &'p Profile, project: &'p Project, row_limits: RowLimits) -> Result<Self> {
        let mut report = Self::compute_metrics(profile, project, row_limits)?;
        report.findings = findings::collect_findings(&report);
        Ok(report)
    }
}
