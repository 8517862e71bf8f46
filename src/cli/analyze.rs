//! `analyze`: reports on traces, a build directory or a saved profile.

use super::exit::Exit;
use super::load::LoadFlags;
use super::project::ProjectFlag;
use super::report::ReportFlags;
use crate::input::{self, InputOptions};
use anyhow::Result;
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Trace files (.json, .json.gz, .json.zst), directories of traces, a build directory, a .ninja_log or profiles
    /// [default: the project's latest profile]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportFlags,
    /// Also save the profile to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Read only this configuration of a Ninja Multi-Config build directory [default: all that were built]
    #[arg(long, value_name = "NAME")]
    config: Option<String>,
    /// Predict the wall time and peak memory of the build at N parallel jobs, and show where more jobs stop helping
    #[arg(short, long, value_name = "N", conflicts_with = "arch")]
    jobs: Option<NonZeroU32>,
    #[command(flatten)]
    input: LoadFlags,
    #[command(flatten)]
    project: ProjectFlag,
}

pub fn run_analyze(args: Args) -> Result<Exit> {
    let project = args.project.locate_profiled_project()?;
    let profile = input::load_profile(
        &project,
        &args.paths,
        &InputOptions { configuration: args.config, ..args.input.to_options() },
    )?;
    if let Some(path) = &args.save {
        crate::system::output::save_requested_profile(&profile, path)?;
    }
    args.report.write_report_with_prediction(
        &profile,
        &project.with_profile_settings(&profile.provenance),
        args.jobs,
    )?;
    // Freeing the command lines of thousands of units takes a twentieth of the time, and the process exits next.
    std::mem::forget(profile);
    Ok(Exit::Done)
}
