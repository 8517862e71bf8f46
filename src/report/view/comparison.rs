//! The view model of a comparison's HTML page.

use super::flame::{Frame, build_cpu_time_frames};
use crate::compare::{Comparison, select_full_target_runs};
use crate::document::RichText;
use anyhow::Result;
use ck_build_profile::profile::Profile;
use serde::Serialize;

#[derive(Serialize)]
pub struct ComparisonView<'a> {
    comparison: &'a Comparison,
    hidden_prefix: &'a str,
    warnings: Vec<RichText>,
    /// The frames of the baseline and of the current side, or `None` if the two are not comparable.
    flames: Option<[Vec<Frame<'a>>; 2]>,
}

impl<'a> ComparisonView<'a> {
    /// `baseline` and `current` are the repeated runs of each side.
    pub fn new(
        comparison: &'a Comparison,
        baseline: &'a [Profile],
        current: &'a [Profile],
        hidden_prefix: &'a str,
    ) -> Result<Self> {
        let violations = comparison.budget_violations.iter().map(|violation| violation.format_message());
        let warnings = violations.chain(comparison.warnings.iter().map(|warning| warning.format_message())).collect();
        // Missing units, or mismatched granularities or compilers, would colour frames that did not change.
        let is_comparable = !comparison.is_partial() && comparison.current.instantiations.is_some();
        let flames =
            if is_comparable { Some([build_fastest_frames(baseline)?, build_fastest_frames(current)?]) } else { None };
        Ok(Self { comparison, hidden_prefix, warnings, flames })
    }
}

/// Returns the frames of the fastest of `runs` in CPU time, so that load on one side is not drawn as a change.
fn build_fastest_frames(runs: &[Profile]) -> Result<Vec<Frame<'_>>> {
    let Some(fastest) = select_full_target_runs(runs).iter().min_by_key(|run| run.compute_duration_us()) else {
        return Ok(Vec::new());
    };
    build_cpu_time_frames(fastest)
}
