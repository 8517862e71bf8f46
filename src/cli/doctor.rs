//! `doctor`: prints the resolved settings and checks the build environment.

use super::exit::Exit;
use super::project::ProjectFlag;
use crate::config::{BuildFlags, BuildSettings};
use crate::system::output;
use crate::workflow::doctor::{self, CheckStatus};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run_doctor(args: Args) -> Result<Exit> {
    let settings = BuildSettings::resolve(args.project.locate_project()?, &args.build)?;
    output::write_stdout(&doctor::format_settings(&settings))?;
    let checks = doctor::check_environment(&settings)?;
    output::write_stdout(&doctor::format_checks(&checks))?;
    Ok(if checks.iter().any(|check| check.status == CheckStatus::Problem) { Exit::Failed } else { Exit::Done })
}
