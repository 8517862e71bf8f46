//! `compare`: reports the changes between two builds that are larger than the noise.

use super::exit::Exit;
use super::load::LoadFlags;
use super::project::ProjectFlag;
use super::report::ReportFlags;
use crate::compare::{self, Comparison, Options, Sides, Verdict};
use crate::config::{Project, Threshold};
use crate::system::error::UsageError;
use crate::system::output;
use crate::workflow::repeats::load_repeats;
use anyhow::{Context, Result};
use ck_build_profile::profile::Profile;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(override_usage = "ck-build-analysis compare [OPTIONS] <BASELINE> <CURRENT>\n       \
    ck-build-analysis compare [OPTIONS] --baseline <PATH>... --current <PATH>...")]
pub struct Args {
    /// The baseline, then the current build. Each is a profile, traces, a build directory, or a directory of profiles
    /// from repeated runs
    #[arg(value_name = "PATH", conflicts_with_all = ["baseline", "current"])]
    sides: Vec<PathBuf>,
    /// Repeated runs of the baseline
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "current")]
    baseline: Vec<PathBuf>,
    /// Repeated runs of the current build
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "baseline")]
    current: Vec<PathBuf>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    input: LoadFlags,
    #[command(flatten)]
    project: ProjectFlag,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct GateFlags {
    /// Exit with 3 if the verdict is "slower", and with 1 if either profile is partial
    #[arg(long)]
    pub fail_on_regression: bool,
    /// Smallest change to report, as a percentage of a translation unit's compile time [default: 2%]
    #[arg(long, value_name = "PERCENT")]
    pub threshold: Option<Threshold>,
}

pub fn run_compare(args: Args) -> Result<Exit> {
    let (baseline, current) = match args.sides.len() {
        2 => args.sides.split_at(1),
        0 if !args.baseline.is_empty() => (&*args.baseline, &*args.current),
        _ => {
            let message = "expected two builds, as in `compare BASELINE CURRENT`; for repeated runs, use `compare --baseline A1 A2 --current B1 B2`";
            return Err(UsageError(message.into()).into());
        }
    };
    let project = args.project.locate_profiled_project()?;
    let load_side = |paths| load_repeats(&project, paths, &args.input.to_options());
    let (baseline, current) = rayon::join(|| load_side(baseline), || load_side(current));
    let (baseline, current) =
        (baseline.context("cannot read the baseline")?, current.context("cannot read the current build")?);
    for table in compare::find_unmatched_budgets(&current, &project) {
        log_warning!("the budget {table} matches nothing in the profiles or in the project's files");
    }
    let project = project.with_profile_settings(&current[0].provenance);
    let comparison = compare::compare_profiles(&baseline, &current, &Options::new(&project, args.gate.threshold))?;
    report_comparison(&comparison, Sides { baseline: &baseline, current: &current }, &project, &args.gate, &args.report)
}

/// Writes `comparison` in each format that `report` requests, and returns the exit status that `gate` selects.
pub(super) fn report_comparison(
    comparison: &Comparison,
    runs: Sides<&[Profile]>,
    project: &Project,
    gate: &GateFlags,
    report: &ReportFlags,
) -> Result<Exit> {
    let hidden_prefix = &project.settings.code.hidden_prefix;
    if let Some(path) = &report.html {
        let view = crate::report::ComparisonView::new(comparison, runs.baseline, runs.current, hidden_prefix)?;
        output::write_text(path, &crate::report::html::render_comparison(&view)?)?;
    }
    report.write_model(
        comparison,
        |top| comparison.render_terminal(top, hidden_prefix),
        |top| comparison.render_markdown(top, hidden_prefix),
    )?;
    for warning in &comparison.warnings {
        log_warning!("{}", warning.format_message());
    }
    compare::check_budgets_measurable(compare::select_full_target_runs(runs.current), &project.settings.budgets)?;
    Ok(select_exit(comparison, gate.fail_on_regression))
}

fn select_exit(comparison: &Comparison, fail_on_regression: bool) -> Exit {
    if !comparison.budget_violations.is_empty() || (fail_on_regression && comparison.verdict == Verdict::Slower) {
        Exit::Regression
    } else if fail_on_regression && comparison.is_partial() {
        log_info!(
            "error: --fail-on-regression needs complete profiles, but one is partial; profile the whole target again"
        );
        Exit::Failed
    } else {
        Exit::Done
    }
}
