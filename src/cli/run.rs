//! `run`: builds a target with time traces and reports on the profile.

use super::baseline::{self, BaselineFlags};
use super::build_report::BuildReportFlags;
use super::edit_loop::EditLoopFlags;
use super::exit::Exit;
use super::project::ProjectFlag;
use super::record::report_empty_recording;
use crate::build::{PreparedBuild, Rebuild, Request, Shard};
use crate::config::{BuildFlags, BuildSettings, BuildSystemKind};
use crate::system::error::UsageError;
use crate::workflow::checkout::ScratchCheckout;
use crate::workflow::dry_run::print_planned_compiles;
use anyhow::Result;
use ck_build_profile::profile::Profile;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "The Markdown report goes to build_time_analysis_report.md in the project root, unless --output is given."
)]
pub struct Args {
    /// A CMake or Meson target, or a source file [default with --compile-commands: all]
    #[arg(required_unless_present = "compile_commands")]
    target: Option<String>,
    #[command(flatten)]
    report: BuildReportFlags,
    #[command(flatten)]
    project: ProjectFlag,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    edit_loop: EditLoopFlags,
    #[command(flatten)]
    baseline: BaselineFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What to compile")]
struct ScopeFlags {
    /// Replay the commands of a compile_commands.json or a profile, without changing the build that they come from
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline_ref", "no_reconfigure", "gpu", "preset", "config", "defines"])]
    compile_commands: Option<PathBuf>,
    /// Replay GCC's commands with this clang, to see the time of each template
    #[arg(long, value_name = "COMPILER", requires = "compile_commands")]
    replay_with: Option<String>,
    /// Skip CMake, and compile only the translation units that are out of date
    #[arg(long)]
    no_reconfigure: bool,
    /// Also recompile dependencies that are up to date
    #[arg(long)]
    rebuild_all: bool,
    /// Compile only the source files that match, and skip linking; may be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Split the translation units into N shards, compile shard K, and skip linking; `merge` combines the profiles
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Balance the shards by the compile times in this profile; pass the same profile to every shard
    #[arg(long, value_name = "PROFILE", requires = "shard")]
    balance: Option<PathBuf>,
    /// List the translation units that would be compiled, without compiling them
    #[arg(long)]
    dry_run: bool,
}

impl ScopeFlags {
    fn to_request(&self, target: &str) -> Result<Request> {
        let rebuild = match (self.rebuild_all, self.no_reconfigure) {
            (true, _) => Rebuild::All,
            (false, true) => Rebuild::OutOfDate,
            (false, false) => Rebuild::Own,
        };
        let shard = match (self.shard.clone(), &self.balance) {
            (Some(shard), Some(profile_path)) => Some(shard.with_durations_from(&Profile::open(profile_path)?)),
            (shard, _) => shard,
        };
        let (targets, only) = (vec![target.to_owned()], self.only.clone());
        Ok(Request {
            targets,
            rebuild,
            only_globs: only,
            shard,
            skip_configure: self.no_reconfigure,
            ..Request::default()
        })
    }
}

pub fn profile_target(args: Args) -> Result<Exit> {
    let settings = BuildSettings {
        compile_commands: args.scope.compile_commands.as_deref().map(std::path::absolute).transpose()?,
        replay_compiler: args.scope.replay_with.clone(),
        ..BuildSettings::resolve(args.project.locate_project()?, &args.build)?
    };
    let request = args.scope.to_request(args.target.as_deref().unwrap_or("all"))?;
    let is_command = settings.get_build_system() == BuildSystemKind::Command;
    if is_command && (!request.only_globs.is_empty() || request.shard.is_some() || args.scope.dry_run) {
        let message = "--only, --shard and --dry-run need the compile commands, which `command` in [build] does not \
                       list. Run without them once, then use them with --compile-commands PROFILE";
        return Err(UsageError(message.into()).into());
    }
    if args.edit_loop.is_set() {
        return args.edit_loop.run_measurements(&settings, &args.build, &request, &args.report);
    }
    if args.baseline.is_set() {
        let report = args.report.resolve_report_flags(&settings.project);
        return baseline::run_baseline_comparison(&args.baseline, &settings, &request, &report);
    }
    let (settings, _scratch_copy) = ScratchCheckout::isolate_build_command(settings)?;
    let prepared = PreparedBuild::new(&settings, &request)?;
    if args.scope.dry_run {
        return print_planned_compiles(&prepared).map(|()| Exit::Done);
    }
    let outcome = prepared.run_build()?;
    if is_command && outcome.profile.units.is_empty() {
        report_empty_recording(&outcome.profile);
        return Ok(Exit::Failed);
    }
    args.report.report_build(outcome, &settings)
}
