//! `export`: converts traces and profiles to other tools' formats.

use super::exit::Exit;
use super::load::LoadFlags;
use super::project::ProjectFlag;
use super::report::{log_warnings, log_written_paths, print_summary};
use crate::events::RepoRoot;
use crate::export::perfetto::PerfettoExporter;
use crate::export::tables::{self, Format};
use crate::export::{folded, timeline};
use crate::input;
use crate::system::error::UsageError;
use crate::system::output;
use anyhow::Result;
use ck_build_profile::profile::Profile;
use clap::builder::PossibleValuesParser;
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    format: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy traces for ui.perfetto.dev, adding each event's header or template to its name
    Perfetto(PerfettoArgs),
    /// Write one trace of the whole build, with a track for each parallel job
    Timeline {
        #[command(flatten)]
        source: ProfileSource,
        /// Output file; `-` is standard output
        #[arg(short, long, value_name = "FILE", default_value = "-")]
        output: PathBuf,
    },
    /// Write compile time as folded stacks, for flame graph tools
    Folded {
        #[command(flatten)]
        source: ProfileSource,
        /// Output file; `-` is standard output
        #[arg(short, long, value_name = "FILE", default_value = "-")]
        output: PathBuf,
        /// Start each stack with its translation unit
        #[arg(long)]
        by_unit: bool,
    },
    /// Write the profile's tables as CSV files
    Csv(TableArgs),
    /// Write the profile's tables as Parquet files, for DuckDB, Spark or ClickHouse
    Parquet(TableArgs),
}

#[derive(clap::Args)]
struct PerfettoArgs {
    /// A trace file or a directory of traces
    #[arg(long, value_name = "PATH")]
    input: PathBuf,
    /// Output directory, or a file name with an extension if --input is one trace
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Show paths relative to this directory [default: the enclosing git checkout, else the current directory]
    #[arg(long, value_name = "DIR")]
    repo_root: Option<PathBuf>,
    /// Truncate the header or template in each event name to N characters; 0 means no limit
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_detail_len: usize,
    #[command(flatten)]
    project: ProjectFlag,
}

#[derive(clap::Args)]
struct TableArgs {
    #[command(flatten)]
    source: ProfileSource,
    /// Output directory; `-` writes one --table to standard output
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Write only these tables [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(tables::list_table_names()))]
    table: Vec<String>,
}

#[derive(clap::Args)]
struct ProfileSource {
    /// Trace files (.json, .json.gz, .json.zst), directories of traces, a build directory or profiles [default: the
    /// project's latest profile]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    input: LoadFlags,
    #[command(flatten)]
    project: ProjectFlag,
}

impl ProfileSource {
    fn load_profile(&self) -> Result<Profile> {
        let profile =
            input::load_profile(&self.project.locate_profiled_project()?, &self.paths, &self.input.to_options())?;
        log_warnings(&crate::report::detect_warnings(&profile));
        Ok(profile)
    }

    fn export_profile(&self, path: &Path, write: impl FnOnce(&Profile, &mut dyn Write) -> Result<()>) -> Result<Exit> {
        let profile = self.load_profile()?;
        output::write_file(path, |writer| write(&profile, writer))?;
        log_written_paths(&[path.to_owned()])
    }
}

pub fn run_export(args: Args) -> Result<Exit> {
    match args.format {
        Command::Perfetto(args) => {
            let project = args.project.locate_profiled_project()?;
            let root = RepoRoot::new(args.repo_root.as_deref())?;
            let shorten_paths = &project.settings.ci.shorten_paths;
            let renaming = PerfettoExporter { repo_root: &root, shorten_paths, max_detail_len: args.max_detail_len };
            print_summary(&renaming.export_traces(&args.input, &args.output)?, Some(&args.output))
        }
        Command::Timeline { source, output } => source.export_profile(&output, timeline::write_timeline),
        Command::Folded { source, output, by_unit } => {
            source.export_profile(&output, |profile, writer| folded::write_folded_stacks(profile, by_unit, writer))
        }
        Command::Csv(args) => export_tables(&args, Format::Csv),
        Command::Parquet(args) => export_tables(&args, Format::Parquet),
    }
}

fn export_tables(args: &TableArgs, format: Format) -> Result<Exit> {
    if output::is_stdout(&args.output) && args.table.len() != 1 {
        return Err(UsageError(
            "`--output -` writes only one table; select one with --table, or pass a directory to --output".into(),
        )
        .into());
    }
    log_written_paths(&tables::write_tables(&args.source.load_profile()?, format, &args.output, &args.table)?)
}
