//! `nightly`: profiles targets on a schedule and stores the results.

use super::compare::GateFlags;
use super::exit::Exit;
use super::history::HistoryFlag;
use super::project::ProjectFlag;
use crate::compare::Options;
use crate::config::{BuildFlags, BuildSettings, Project};
use crate::system::error::UsageError;
use crate::system::output;
use crate::workflow::nightly::{self, Plan, Status};
use crate::workflow::schedule::{Job, Scheduler};
use anyhow::Result;
use clap::Parser;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Fetch a git ref, profile each target, compare it with recent runs, and store the results
    Run(Box<RunArgs>),
    /// Print or install a schedule for `nightly run`
    Schedule(ScheduleArgs),
}

// `args_override_self` lets the user's arguments repeat the flags that a schedule adds.
#[derive(clap::Parser)]
#[command(name = "ck-build-analysis nightly run", args_override_self = true)]
struct RunArgs {
    /// CMake targets to profile [default: `targets` in [nightly]]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Git ref to fetch and build [default: `ref` in [nightly], else origin's default branch, else HEAD]
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Build each target this many times [default: `repeat` in [nightly], else 1]
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroU32>,
    /// Also write the Markdown report to this file; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    history: HistoryFlag,
    #[command(flatten)]
    project: ProjectFlag,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(clap::Args)]
struct ScheduleArgs {
    /// The scheduler to generate a configuration for
    #[arg(value_enum, default_value = "systemd")]
    scheduler: Scheduler,
    /// Start time, in the local time zone, or in UTC for GitHub
    #[arg(long, value_name = "HH:MM", default_value = "02:00", value_parser = parse_time)]
    at: jiff::civil::Time,
    /// Install the systemd timer or crontab entry for the current user
    #[arg(long)]
    install: bool,
    #[command(flatten)]
    history: HistoryFlag,
    #[command(flatten)]
    project: ProjectFlag,
    /// Additional arguments for the scheduled command
    #[arg(last = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
}

fn parse_time(text: &str) -> Result<jiff::civil::Time, &'static str> {
    jiff::civil::Time::strptime("%H:%M", text.trim()).map_err(|_| "expected a time on the 24-hour clock, such as 02:30")
}

pub fn run_nightly(args: Args) -> Result<Exit> {
    match args.action {
        Action::Run(args) => profile_targets(*args),
        Action::Schedule(args) => create_schedule(args),
    }
}

fn profile_targets(args: RunArgs) -> Result<Exit> {
    let settings = BuildSettings::resolve_for_nightly(args.project.locate_project()?, &args.build)?;
    let (project, section) = (&settings.project, &settings.project.settings.nightly);
    let status = nightly::run_nightly(&Plan {
        settings: &settings,
        options: Options::new(project, args.gate.threshold),
        reference: args.reference.as_deref().or(section.reference.as_deref()).map(str::trim),
        targets: &section.select_targets(&args.targets)?,
        repeat_count: args.repeat.or(section.repeat).map_or(1, u32::from),
        history_directory: &args.history.resolve_directory(project)?,
        fail_on_regression: args.gate.fail_on_regression,
        output_path: args.output.as_deref(),
    })?;
    Ok(match status {
        Status::Passed => Exit::Done,
        Status::Regressed => Exit::Regression,
        Status::Failed => Exit::Failed,
    })
}

/// Fails if the scheduled command would reject `arguments`. Adds the default target for a pull-request workflow.
fn validate_scheduled_arguments(
    arguments: &mut Vec<String>,
    scheduler: Scheduler,
    project: &Project,
) -> Result<(), UsageError> {
    let to_usage_error = |error: clap::Error| {
        let cause = error.to_string().lines().next().unwrap_or_default().replacen("error: ", "", 1);
        UsageError(format!("the scheduled command would fail: {cause}"))
    };
    let (section, user_arguments) = (&project.settings.nightly, arguments.iter().map(String::as_str));
    if scheduler != Scheduler::PullRequest {
        let run_args = RunArgs::try_parse_from([""].into_iter().chain(user_arguments)).map_err(to_usage_error)?;
        return section.select_targets(&run_args.targets).map(drop);
    }
    let run_command = <super::run::Args as clap::Args>::augment_args(clap::Command::new("run"));
    match run_command.try_get_matches_from(["run", "--baseline-ref=HEAD"].into_iter().chain(user_arguments)) {
        Err(error) if error.kind() == clap::error::ErrorKind::MissingRequiredArgument => {
            let [target] = <[String; 1]>::try_from(section.select_targets(&[])?).map_err(|_| {
                UsageError(
                    "the pull-request workflow builds one target, but [nightly] lists several; name one after `--`"
                        .into(),
                )
            })?;
            arguments.insert(0, target);
            Ok(())
        }
        result => result.map(drop).map_err(to_usage_error),
    }
}

fn create_schedule(args: ScheduleArgs) -> Result<Exit> {
    let project = args.project.locate_project()?;
    let mut arguments = args.arguments;
    validate_scheduled_arguments(&mut arguments, args.scheduler, &project)?;
    if let Some(preset) = args.project.project {
        let preset_path = Path::new(&preset).canonicalize().ok().filter(|path| path.is_file());
        arguments.extend(["--project".into(), preset_path.map_or(preset, |path| path.to_string_lossy().into_owned())]);
    }
    let job = Job::new(&project.root, &args.history.resolve_directory(&project)?, arguments, args.at)?;
    output::write_stdout(&if args.install {
        job.install_schedule(args.scheduler)?
    } else {
        job.render_schedule(args.scheduler)
    })?;
    Ok(Exit::Done)
}
