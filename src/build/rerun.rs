//! Makes links and custom steps run again, so that they are measured.

use super::plan::Plan;
use super::session::Session;
use anyhow::Result;
use ck_build_profile::profile::StepKind;
use std::path::{Component, Path};

/// Returns true if `output`, a path in the build graph, may be removed to run its step again. A custom command can
/// write into the checkout, and removing the stamp file of an external project would download that project again.
pub fn can_rerun_step(output: &str) -> bool {
    let is_inside = Path::new(output).components().all(|component| matches!(component, Component::Normal(_)));
    is_inside && !output.contains("-stamp/")
}

/// Removes `output` from `build_directory`, unless it is a directory, which can hold the outputs of other steps.
pub fn remove_output(build_directory: &Path, output: &str) -> Result<()> {
    let path = build_directory.join(output);
    if path.is_dir() { Ok(()) } else { crate::system::files::remove_path(&path) }
}

/// Links need no removal, because they run whenever one of their units is compiled.
pub(super) fn remove_custom_outputs(session: &Session, plan: &Plan) -> Result<()> {
    let summaries = plan.dependencies.keys().map(|&edge| session.graph.get_summary(edge));
    summaries
        .filter(|summary| {
            summary.get_kind() == StepKind::Custom && !summary.is_phony() && can_rerun_step(&summary.output)
        })
        .try_for_each(|summary| remove_output(&session.build_directory.path, &summary.output))
}
