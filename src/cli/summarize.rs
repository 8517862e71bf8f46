//! `summarize`: ranks trace events in CSV files, optionally against a baseline.

use super::exit::Exit;
use super::project::ProjectFlag;
use crate::config::Project;
use crate::events::{
    ExclusiveScope, Filter, NAMED_FILTERS, RepoRoot, Slice, Sort, SummarizeRequest, Timing, read_slices, resolve_path,
    slugify,
};
use crate::system::error::UsageError;
use crate::system::output;
use anyhow::Result;
use std::path::{Path, PathBuf};

const DEFAULT_FILTER: &str = "file-processing";
const DEFAULT_ROW_COUNT: usize = 15;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// A directory of nvcc or clang traces (.json, .json.gz, .json.zst)
    #[arg(required_unless_present = "list_filters")]
    trace_dir: Option<PathBuf>,
    /// List the names that --filter accepts
    #[arg(long)]
    list_filters: bool,
    #[command(flatten)]
    flags: SummaryFlags,
    #[command(flatten)]
    project: ProjectFlag,
}

/// The flags that `ci bench` also accepts after `--`.
#[derive(clap::Args)]
pub(super) struct SummaryFlags {
    /// Events to rank: a name from --list-filters, or a case-insensitive regex for an event's name or detail
    #[arg(short, long, value_name = "NAME|REGEX", default_value = DEFAULT_FILTER)]
    filter: String,
    /// Rank by inclusive time, which includes nested events [default]
    #[arg(short, long, conflicts_with = "exclusive")]
    inclusive: bool,
    /// Rank by exclusive time, which excludes nested events
    #[arg(short, long)]
    exclusive: bool,
    /// Rows in each CSV file
    #[arg(short = 'n', long, value_name = "N", default_value_t = DEFAULT_ROW_COUNT, value_parser = parse_row_count)]
    #[arg(allow_negative_numbers = true)]
    top: usize,
    /// Sort key: the sum, the average per event, the average per translation unit, or the maximum
    #[arg(long, value_name = "HOW", default_value = "total")]
    sort: Sort,
    /// Which nested events --exclusive subtracts; auto means same-filter for file-processing, else all
    #[arg(long, value_name = "WHICH", default_value = "auto")]
    exclusive_scope: ExclusiveScope,
    /// Rank only the templates and functions whose qualified name matches; '' selects all [default: `scope_filter` in
    /// [ci]]
    #[arg(long, value_name = "REGEX")]
    scope_filter: Option<String>,
    /// Suffix for the output file names
    #[arg(long, value_name = "TEXT")]
    tag: Option<String>,
    /// A JSON file that defines several reports, all computed in one read of the traces
    #[arg(long, value_name = "FILE")]
    slices: Option<PathBuf>,
    /// Output directory [default: TRACE_DIR/event_reports]
    #[arg(short, long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// Write the CSV to this file; summary.json is still written to --output-dir
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline_dir", "slices"])]
    pub output_csv: Option<PathBuf>,
    /// Show paths relative to this directory [default: the enclosing git checkout, else the current directory]
    #[arg(long, value_name = "DIR")]
    pub repo_root: Option<PathBuf>,
    /// A directory of baseline traces, matched to the current traces by relative path
    #[arg(long, value_name = "DIR")]
    pub baseline_dir: Option<PathBuf>,
    /// The checkout that the baseline was built from [default: --repo-root]
    #[arg(long, value_name = "DIR")]
    pub baseline_repo_root: Option<PathBuf>,
    /// List only changes larger than this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 0.0, value_parser = parse_threshold)]
    #[arg(allow_negative_numbers = true)]
    threshold: f64,
}

pub(super) fn parse_row_count(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().ok().filter(|&top| top > 0).ok_or("the value must be a positive integer")
}

fn parse_threshold(text: &str) -> Result<f64, &'static str> {
    let seconds = text.trim().parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0);
    seconds.ok_or("the value must be a non-negative number of seconds, such as 0.25")
}

pub fn run_summarize(args: Args) -> Result<Exit> {
    let (false, Some(trace_dir)) = (args.list_filters, &args.trace_dir) else {
        let lines = NAMED_FILTERS.iter().map(|filter| format!("{:32} {}\n", filter.name, filter.description));
        return output::write_stdout(&lines.collect::<String>()).map(|()| Exit::Done);
    };
    let request = args.flags.to_request(trace_dir, &args.project.locate_project()?)?;
    super::report::print_summary(&request.write_reports()?, request.output_csv.as_deref())
}

impl SummaryFlags {
    /// Validates the flags without reading any trace.
    pub fn to_request(&self, trace_dir: &Path, project: &Project) -> Result<SummarizeRequest> {
        let slices = self.resolve_slices(&project.settings.ci.scope_filter)?;
        if self.threshold != 0.0 && self.baseline_dir.is_none() {
            return Err(UsageError("--threshold can only be used together with --baseline-dir".into()).into());
        }
        let trace_dir = resolve_path(trace_dir)?;
        let default_parent = trace_dir.parent().filter(|_| trace_dir.is_file()).unwrap_or(&trace_dir);
        let resolve_csv_path =
            |path: &PathBuf| if output::is_stdout(path) { Ok(path.clone()) } else { std::path::absolute(path) };
        Ok(SummarizeRequest {
            repo_root: RepoRoot::new(self.repo_root.as_deref())?,
            baseline_dir: self.baseline_dir.as_deref().map(resolve_path).transpose()?,
            baseline_repo_root: RepoRoot::new(self.baseline_repo_root.as_deref().or(self.repo_root.as_deref()))?,
            output_dir: resolve_path(&self.output_dir.clone().unwrap_or_else(|| default_parent.join("event_reports")))?,
            output_csv: self.output_csv.as_ref().map(resolve_csv_path).transpose()?,
            trace_dir,
            slices,
            has_slices_file: self.slices.is_some(),
        })
    }

    fn resolve_slices(&self, default_scope: &str) -> Result<Vec<Slice>, UsageError> {
        let scope_text = self.scope_filter.as_deref().unwrap_or(default_scope);
        let scope_origin = if self.scope_filter.is_some() { "--scope-filter" } else { "[ci] scope_filter" };
        let scope =
            Slice::parse_scope(scope_text).map_err(|message| UsageError(format!("{scope_origin}: {message}")))?;
        if let Some(path) = &self.slices {
            let slice_flags = [
                (self.filter != DEFAULT_FILTER, "--filter"),
                (self.exclusive, "--exclusive"),
                (self.top != DEFAULT_ROW_COUNT, "--top"),
                (self.sort != Sort::Total, "--sort"),
                (self.threshold != 0.0, "--threshold"),
                (self.exclusive_scope != ExclusiveScope::Auto, "--exclusive-scope"),
                (scope_text != default_scope, "--scope-filter"),
                (self.tag.is_some(), "--tag"),
            ];
            let names: Vec<_> = slice_flags.iter().filter(|(is_set, _)| *is_set).map(|(_, name)| *name).collect();
            if !names.is_empty() {
                let names = names.join(", ");
                return Err(UsageError(format!(
                    "--slices cannot be combined with {names}; set them for each slice in the JSON file"
                )));
            }
            return read_slices(path, scope.as_ref());
        }
        let filter = Filter::parse(&self.filter).map_err(|message| UsageError(format!("--filter: {message}")))?;
        let tag = self.tag.clone().filter(|tag| !tag.is_empty());
        Ok(vec![Slice {
            id: slugify(tag.as_ref().unwrap_or(&self.filter)),
            title: tag.clone().unwrap_or_else(|| filter.format_description()),
            filter_text: self.filter.clone(),
            filter,
            scope,
            exclusive_scope: self.exclusive_scope,
            timing: if self.exclusive { Timing::Exclusive } else { Timing::Inclusive },
            sort: self.sort,
            top: self.top,
            threshold_s: self.threshold,
            tag,
            children: Vec::new(),
        }])
    }
}
