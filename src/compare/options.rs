//! The settings of a comparison.

use crate::config::{Project, Threshold};

/// A smaller change is never reported, even if it exceeds the threshold of a short unit.
const MIN_CHANGE_US: f64 = 3000.0;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub project: &'a Project,
    pub threshold: Threshold,
    /// With `--affected`: the number of units that are in neither profile because their inputs are equal.
    pub unaffected_unit_count: Option<usize>,
}

impl<'a> Options<'a> {
    /// `threshold` overrides the threshold in the `[budgets]` of `project`.
    pub fn new(project: &'a Project, threshold: Option<Threshold>) -> Self {
        let threshold = threshold.or(project.settings.budgets.threshold).unwrap_or_default();
        Self { project, threshold, unaffected_unit_count: None }
    }

    /// Returns the smallest reported change of a unit, step or build whose baseline time is `baseline_us`.
    pub(super) fn compute_threshold_us(&self, baseline_us: f64) -> f64 {
        (self.threshold.0 * baseline_us).max(MIN_CHANGE_US)
    }
}
