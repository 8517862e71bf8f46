//! The flags of `run` that select a baseline, and their dispatch.

use super::Exit;
use super::compare::{GateFlags, report_comparison};
use super::report::ReportFlags;
use crate::build::Request;
use crate::compare::{self, Options};
use crate::config::{BuildSettings, Project};
use crate::system::output;
use crate::workflow::baseline::{RefComparison, compare_with_ref, describe_budget_violations, describe_change_since};
use crate::workflow::experiment::{Experiment, RepeatLimit};
use anyhow::{Context, Result};
use ck_build_profile::profile::Profile;
use std::num::NonZeroU32;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Comparison")]
#[command(group = clap::ArgGroup::new("needs_baseline")
    .args(["affected", "repeat", "max_repeat", "fail_on_regression", "threshold"]).multiple(true).requires("baseline_ref"))]
pub struct BaselineFlags {
    /// Also build this git ref, and compare the checkout with it
    #[arg(long, value_name = "REF", conflicts_with_all = ["dry_run", "save", "arch", "shard", "no_reconfigure"])]
    baseline_ref: Option<String>,
    /// Compile only the translation units whose command or inputs differ from the baseline's, and skip linking
    #[arg(long)]
    affected: bool,
    /// Build the baseline and the checkout at least N times each, alternately [default: 1]
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroU32>,
    /// Recompile inconclusive translation units up to N runs per side, with no time limit [default: 30, with a time limit]
    #[arg(long, value_name = "N")]
    max_repeat: Option<NonZeroU32>,
    #[command(flatten)]
    gate: GateFlags,
}

impl BaselineFlags {
    pub fn is_set(&self) -> bool {
        self.baseline_ref.is_some()
    }
}

/// Compares the checkout with `--baseline-ref`, and writes the formats that `report` requests.
pub fn run_baseline_comparison(
    flags: &BaselineFlags,
    settings: &BuildSettings,
    request: &Request,
    report: &ReportFlags,
) -> Result<Exit> {
    let reference = flags.baseline_ref.as_deref().context("a comparison needs --baseline-ref")?;
    let experiment = Experiment {
        request: request.clone(),
        min_repeats: flags.repeat.map_or(1, u32::from),
        limit: flags.max_repeat.map_or_else(RepeatLimit::default, |count| RepeatLimit::from_repeat_count(count.get())),
        options: Options::new(&settings.project, flags.gate.threshold),
    };
    let RefComparison { comparison, runs } = compare_with_ref(settings, reference, experiment, flags.affected)?;
    report_comparison(&comparison, runs.as_ref().map(Vec::as_slice), &settings.project, &flags.gate, report)
}

/// Prints the budgets that `current` exceeds, and the change since `previous`. Returns whether a budget is exceeded.
pub fn report_budgets_and_change(
    previous: Option<Profile>,
    current: &Profile,
    project: &Project,
    report: &ReportFlags,
) -> Result<bool> {
    let (runs, budgets) = (std::slice::from_ref(current), &project.settings.budgets);
    let violations = compare::find_budget_violations(runs, budgets);
    let text = describe_budget_violations(&violations) + &describe_change_since(previous, current, project)?;
    if report.writes_to_stdout() {
        output::write_stderr(&text);
    } else {
        output::write_stdout(&text)?;
    }
    compare::check_budgets_measurable(runs, budgets)?;
    Ok(!violations.is_empty())
}
