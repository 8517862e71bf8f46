//! Compares the user's checkout with a baseline: another commit for `--baseline-ref`, or else the previous run.

use super::affected::find_affected_units;
use super::checkout::ScratchCheckout;
use super::experiment::{Experiment, Variant};
use crate::build::profile_store::ProfileStore;
use crate::compare::{self, BudgetViolation, Comparison, Options, Sides};
use crate::config::{BuildSettings, Project};
use crate::document::format_quantity;
use crate::system::{git, output};
use anyhow::Result;
use ck_build_profile::profile::{EXTENSION, Profile};
use std::path::Path;

/// Names the scratch checkout, and the work directory that holds the profiles.
const JOB_NAME: &str = "comparison";
const MAX_LISTED_VIOLATIONS: usize = 20;

pub struct RefComparison {
    pub comparison: Comparison,
    pub runs: Sides<Vec<Profile>>,
}

/// Runs `experiment` on the user's checkout and on a scratch checkout of the git ref `reference`, and saves the
/// profiles of both sides. With `compiles_only_affected`, units with equal inputs on both sides count as unchanged.
pub fn compare_with_ref(
    settings: &BuildSettings,
    reference: &str,
    mut experiment: Experiment,
    compiles_only_affected: bool,
) -> Result<RefComparison> {
    let project = &settings.project;
    let checkout = ScratchCheckout::open(project, JOB_NAME, &git::resolve_commit(&project.root, reference)?)?;
    let mut baseline = Variant::from_checkout(format!("the baseline {reference}"), &checkout, settings)?;
    let (current_settings, _scratch_copy) = ScratchCheckout::isolate_build_command(settings.clone())?;
    let mut current = Variant::new("the checkout", current_settings);
    experiment.request.configure_from_scratch = true;
    if compiles_only_affected {
        let sides = Sides { baseline: &checkout.derive_settings(settings)?, current: settings };
        let affected = find_affected_units(sides, &experiment.request)?;
        experiment.request.selected_keys = Some(affected.keys);
        experiment.request.configure_from_scratch = false;
        experiment.options.unaffected_unit_count = Some(affected.unaffected_count);
    }
    let result = experiment.run_comparison(Sides { baseline: &mut baseline, current: &mut current });
    // The checkout's profile is stored even if a later build failed, so that `analyze` can read it.
    if let Some(profile) = current.runs.first().filter(|_| !compiles_only_affected) {
        ProfileStore::new(project).save_profile(profile)?;
    }
    let comparison = result?;
    let profile_directory = project.create_work_subdirectory(JOB_NAME)?;
    let runs = Sides { baseline: baseline.runs, current: current.runs };
    for (side, runs) in runs.iter_with_side() {
        save_runs(&profile_directory.join(side.to_string()), runs)?;
    }
    log_info!("The profiles are in {0}/baseline and {0}/current", profile_directory.display());
    Ok(RefComparison { comparison, runs })
}

/// Saves `runs` in `directory` as numbered profiles that `compare` can read, and removes those of earlier comparisons.
fn save_runs(directory: &Path, runs: &[Profile]) -> Result<()> {
    fs_err::create_dir_all(directory)?;
    let format_path = |index: usize| directory.join(format!("{}.{EXTENSION}", index + 1));
    runs.iter().enumerate().try_for_each(|(index, profile)| output::save_profile(profile, &format_path(index)))?;
    Ok((runs.len()..).map(format_path).take_while(|path| path.exists()).try_for_each(fs_err::remove_file)?)
}

/// Returns one line for each of the first `violations`, and a line with their total if some are omitted.
pub fn describe_budget_violations(violations: &[BudgetViolation]) -> String {
    let mut text: String =
        violations.iter().take(MAX_LISTED_VIOLATIONS).map(|violation| format!("{violation}\n")).collect();
    if violations.len() > MAX_LISTED_VIOLATIONS {
        text += &format!("In total, {} are exceeded.\n", format_quantity(violations.len(), "budget"));
    }
    text
}

/// Returns one line that says what changed from `previous`, the last run of the same target, to `current`.
pub fn describe_change_since(previous: Option<Profile>, current: &Profile, project: &Project) -> Result<String> {
    let Some(mut previous) = previous else {
        return Ok("There is no earlier run of this target to compare with.\n".into());
    };
    if !current.excluded_unit_keys.is_empty() {
        // With `--only` or `--shard`, only the selected units are compared.
        previous.units.retain(|unit| current.has_unit(&unit.key));
    }
    let comparison =
        compare::compare_profiles(&[previous], std::slice::from_ref(current), &Options::new(project, None))?;
    let summary = compare::format_one_line_summary(&comparison, &project.settings.code.hidden_prefix);
    Ok(format!("Since the last run: {summary}\n"))
}
