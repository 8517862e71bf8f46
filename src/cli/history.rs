//! `history`: shows trends, step changes and drift in the nightly history.

use super::exit::Exit;
use super::project::ProjectFlag;
use super::report::{MARKDOWN_ROW_COUNT, ReportFlags};
use crate::config::{Project, Threshold};
use crate::history::{self, History, ProjectSettings, TrendQuery};
use crate::system::error::UsageError;
use anyhow::Result;
use globset::Glob;
use jiff::{SignedDuration, Timestamp};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Show only this target [default: all]
    target: Option<String>,
    /// Show only the translation units whose name matches
    #[arg(long, value_name = "GLOB")]
    unit: Option<Glob>,
    /// Show only the templates whose name, without template arguments, matches
    #[arg(long, value_name = "GLOB")]
    family: Option<Glob>,
    /// Show only the last N days
    #[arg(long, value_name = "N")]
    days: Option<std::num::NonZeroU32>,
    /// Smallest step change to report [default: 2%]
    #[arg(long, value_name = "PERCENT")]
    threshold: Option<Threshold>,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    history: HistoryFlag,
    #[command(flatten)]
    project: ProjectFlag,
}

#[derive(clap::Args)]
pub struct HistoryFlag {
    /// History directory [default: `history` in [nightly], else .ck-build-analysis/history]
    #[arg(long, value_name = "DIR")]
    history: Option<PathBuf>,
}

impl HistoryFlag {
    pub fn resolve_directory(&self, project: &Project) -> Result<PathBuf> {
        Ok(self.history.as_ref().map_or_else(|| Ok(project.resolve_history_directory()), std::path::absolute)?)
    }
}

pub fn run_history(args: Args) -> Result<Exit> {
    let project = args.project.locate_project()?;
    let history = History::open(&args.history.resolve_directory(&project)?)?;
    let settings = history.load_project_settings()?.unwrap_or_else(|| ProjectSettings::from_project(&project));
    let max_age = args.days.map(|days| SignedDuration::from_hours(24 * i64::from(days.get())));
    let query = TrendQuery {
        target: args.target,
        units: args.unit.as_ref().map(Glob::compile_matcher),
        families: args.family.as_ref().map(Glob::compile_matcher),
        since: max_age.and_then(|max_age| Timestamp::now().checked_sub(max_age).ok()).unwrap_or(Timestamp::MIN),
        max_series_count: args.report.top.map_or(MARKDOWN_ROW_COUNT, usize::from),
        threshold: args.threshold.unwrap_or(settings.threshold),
    };
    let trends = history::compute_trends(&history, &query)?;
    let is_empty = trends.targets.iter().all(|target| target.units.is_empty() && target.families.is_empty());
    if let Some(glob) = args.unit.or(args.family).filter(|_| is_empty) {
        return Err(UsageError(format!("nothing in the history matches `{glob}`; try `*{glob}*`")).into());
    }
    let hidden_prefix = &settings.hidden_prefix;
    if let Some(path) = &args.report.html {
        crate::system::output::write_text(path, &crate::report::html::render_trends(&trends, hidden_prefix)?)?;
    }
    args.report.write_model(
        &trends,
        |row_limit| trends.render_terminal(row_limit, hidden_prefix),
        |row_limit| trends.render_markdown(row_limit, hidden_prefix),
    )?;
    Ok(Exit::Done)
}
