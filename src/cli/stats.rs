//! `stats`: prints statistics of trace events, with rocprofv3's flags.

use super::exit::Exit;
use crate::events::stats::{Statistics, TextLayout, TimeUnit};
use crate::events::{Pattern, RepoRoot};
use crate::system::output;
use anyhow::Result;
use std::path::{Path, PathBuf};

const STDERR_PATH: &str = "/dev/stderr";

#[derive(clap::Args)]
pub struct Args {
    /// Trace files (.json, .json.gz, .json.zst), or directories of traces such as a build directory
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Print one table of all domains (event categories) [default, unless another table or --csv is requested]
    #[arg(short = 'S', long)]
    summary: bool,
    /// Print one table per domain
    #[arg(short = 'D', long)]
    summary_per_domain: bool,
    /// Print one table per regex, of the domains whose full name matches; PATH must come before this flag
    #[arg(long, value_name = "REGEX", num_args = 1.., value_parser = Pattern::new_anchored)]
    summary_groups: Vec<Pattern>,
    /// Time unit of the tables
    #[arg(short = 'u', long, value_name = "UNIT", default_value = "nsec")]
    summary_units: TimeUnit,
    /// Destination of the tables: a file, stdout or stderr
    #[arg(long, value_name = "FILE", default_value = "stdout")]
    summary_output_file: PathBuf,
    /// Write DOMAIN_stats.csv for each domain, and domain_stats.csv, into this directory
    #[arg(short = 'd', long, value_name = "DIR", visible_alias = "output-directory")]
    csv: Option<PathBuf>,
    /// Report self times, which exclude nested events and add up to the compile time
    #[arg(long = "self")]
    self_times: bool,
    /// Rows in each table [default: all]
    #[arg(short = 'n', long, value_name = "N", value_parser = super::summarize::parse_row_count)]
    top: Option<usize>,
    /// Show paths relative to this directory [default: the enclosing git checkout, else the current directory]
    #[arg(long, value_name = "DIR")]
    repo_root: Option<PathBuf>,
}

/// Maps rocprofv3's values `stdout` and `stderr` of --summary-output-file to paths.
pub(super) fn resolve_stream_name(path: &Path) -> &Path {
    match path.to_str() {
        Some("stdout") => Path::new("-"),
        Some("stderr") => Path::new(STDERR_PATH),
        _ => path,
    }
}

pub fn run_stats(args: Args) -> Result<Exit> {
    let destination = resolve_stream_name(&args.summary_output_file);
    let is_file = !output::is_stdout(destination) && destination != Path::new(STDERR_PATH);
    let has_other_tables = args.summary_per_domain || !args.summary_groups.is_empty();
    let layout = TextLayout {
        has_overall_table: args.summary || (!has_other_tables && (args.csv.is_none() || is_file)),
        has_domain_tables: args.summary_per_domain,
        groups: args.summary_groups,
        unit: args.summary_units,
        indent: if is_file { "" } else { "    " },
    };
    let statistics =
        Statistics::from_traces(&args.paths, &RepoRoot::new(args.repo_root.as_deref())?, args.self_times, args.top)?;
    let csv_paths = args.csv.map_or(Ok(Vec::new()), |directory| statistics.write_csv(&directory))?;
    output::write_file(destination, |writer| statistics.write_text(&layout, writer))?;
    super::report::log_written_paths(&csv_paths)
}
