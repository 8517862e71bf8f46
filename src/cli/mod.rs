//! The command line. Each command's file defines its flags and calls the lower layers.

mod advise;
mod analyze;
mod baseline;
mod bisect;
mod build_report;
mod ci;
mod compare;
mod completions;
mod container;
mod doctor;
mod edit_loop;
mod exit;
mod export;
mod help;
mod history;
mod kernel_cost;
mod load;
mod merge;
mod nightly;
mod optimize;
mod outputs;
mod project;
mod rebuild_cost;
mod record;
mod report;
mod run;
mod shadowing;
mod stats;
mod summarize;
mod summarize_tus;
mod why;

use crate::system::error::UsageError;
use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use exit::Exit;
use std::ffi::OsString;
use std::process::ExitCode;

/// A build-time profiler for C++, HIP and CUDA projects.
#[derive(Parser)]
#[command(
    name = "ck-build-analysis",
    version = env!("FULL_VERSION"), max_term_width = 110,
    override_usage = "ck-build-analysis <TARGET> [OPTIONS]\n       ck-build-analysis <COMMAND> ...",
    after_help = "Start with `ck-build-analysis TARGET` inside a CMake or Meson project, or else with\n\
                  `ck-build-analysis record -- COMMAND`.\n\
                  `ck-build-analysis help COMMAND` lists the options of a command.\n\n\
                  Exit codes: 0 success, 1 failure, 2 invalid usage, 3 regression, 130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build a target with time traces and report (default command)
    Run(Box<run::Args>),
    /// Profile any build command, such as make or pip install
    Record(Box<record::Args>),
    /// Report on existing traces, a build directory or a profile
    Analyze(Box<analyze::Args>),
    /// Explain the cost of a template, header, kernel, function or unit
    Why(Box<why::Args>),
    /// List the compile time, code size and registers of each GPU kernel
    KernelCost(Box<kernel_cost::Args>),
    /// Recommend changes and estimate the time that each saves
    Advise(Box<advise::Args>),
    /// Write a verified patch that makes a target build faster
    Optimize(Box<optimize::Args>),
    /// Show what an edit of each header recompiles, or what a diff affects
    RebuildCost(Box<rebuild_cost::Args>),
    /// Compare two builds and report changes larger than the noise
    Compare(Box<compare::Args>),
    /// Merge profiles, such as the shards of one build
    Merge(Box<merge::Args>),
    /// Write Perfetto traces, folded stacks, CSV or Parquet
    Export(Box<export::Args>),
    /// Rank trace events in CSV files, in CCCL's format
    Summarize(Box<summarize::Args>),
    /// List the preprocessed size of each translation unit
    SummarizeTus(Box<summarize_tus::Args>),
    /// Print trace event statistics, in rocprofv3's format
    Stats(Box<stats::Args>),
    /// Run the steps of a pull-request compile-time benchmark
    Ci(Box<ci::Args>),
    /// Profile targets on a schedule and store the results
    Nightly(Box<nightly::Args>),
    /// Show trends and regressions in the nightly results
    History(Box<history::Args>),
    /// Find the commit that made a target slower to build
    Bisect(Box<bisect::Args>),
    /// Manage the development container; build and test in it
    Container(Box<container::Args>),
    /// Check the tools, and show each setting with its origin
    Doctor(Box<doctor::Args>),
    /// Print a shell completion script
    Completions(completions::Args),
    /// Write the man pages into a directory
    #[command(hide = true)]
    ManPages(completions::ManPagesArgs),
}

pub fn main() -> ExitCode {
    let args: Vec<OsString> = ci::expand_single_dash_flags(std::env::args_os().collect());
    ExitCode::from(dispatch_command(args).map_or_else(|error| exit::report_error(&error), Exit::to_code))
}

fn dispatch_command(args: Vec<OsString>) -> Result<Exit> {
    let args = insert_default_command(container::move_gtest_flags_last(args))?;
    shadowing::log_hint_if_shadowed(&args);
    let matches = help::group_subcommands(Cli::command()).get_matches_from(args);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    crate::system::interrupt::install_signal_handlers()?;
    outputs::validate_outputs(&matches)?;
    match cli.command {
        Command::Run(args) => run::profile_target(*args),
        Command::Record(args) => record::run_record(*args),
        Command::Analyze(args) => analyze::run_analyze(*args),
        Command::Why(args) => why::run_why(*args),
        Command::KernelCost(args) => kernel_cost::run_kernel_cost(*args),
        Command::Advise(args) => advise::run_advise(*args),
        Command::Optimize(args) => optimize::run_optimize(*args),
        Command::RebuildCost(args) => rebuild_cost::run_rebuild_cost(*args),
        Command::Compare(args) => compare::run_compare(*args),
        Command::Merge(args) => merge::run_merge(*args),
        Command::Export(args) => export::run_export(*args),
        Command::Summarize(args) => summarize::run_summarize(*args),
        Command::SummarizeTus(args) => summarize_tus::run_summarize_tus(*args),
        Command::Stats(args) => stats::run_stats(*args),
        Command::Ci(args) => ci::run_ci(*args),
        Command::Nightly(args) => nightly::run_nightly(*args),
        Command::History(args) => history::run_history(*args),
        Command::Bisect(args) => bisect::run_bisect(*args),
        Command::Container(args) => container::run_container(*args),
        Command::Doctor(args) => doctor::run_doctor(*args),
        Command::Completions(args) => completions::print_completions(args, Cli::command()),
        Command::ManPages(args) => completions::write_man_pages(args, Cli::command()),
    }
}

/// Inserts `run` unless `args[1]` is a command. Fails if the only argument is a misspelled command name.
fn insert_default_command(mut args: Vec<OsString>) -> Result<Vec<OsString>, UsageError> {
    let Some(first_argument) = args.get(1).map(|first_argument| first_argument.to_string_lossy().into_owned()) else {
        return Ok(args);
    };
    if Command::has_subcommand(&first_argument)
        || matches!(&*first_argument, "help" | "-h" | "--help" | "-V" | "--version")
    {
        return Ok(args);
    }
    if args.len() == 2
        && let Some(command) = Cli::command()
            .get_subcommands()
            .find(|command| strsim::osa_distance(command.get_name(), &first_argument) == 1)
    {
        let name = command.get_name();
        return Err(UsageError(format!(
            "did you mean the command `{name}`? For a target named {first_argument}, use `run {first_argument}`"
        )));
    }
    args.insert(1, "run".into());
    Ok(args)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_lists_every_visible_command_once() {
        let help = help::group_subcommands(Cli::command()).render_help().to_string();
        for command in Cli::command().get_subcommands() {
            let line_count = help.matches(&format!("\n  {} ", command.get_name())).count();
            assert_eq!(line_count, usize::from(!command.is_hide_set()), "{}:\n{help}", command.get_name());
        }
    }

    #[test]
    fn every_argument_has_help_text() {
        Cli::command().debug_assert();
        let mut pending_commands = vec![Cli::command()];
        while let Some(command) = pending_commands.pop() {
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{} {}", command.get_name(), argument.get_id());
            }
            pending_commands.extend(command.get_subcommands().cloned());
        }
    }
}
