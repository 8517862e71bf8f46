//! `advise`: recommends changes and estimates their savings.

use super::exit::Exit;
use super::project::ProjectFlag;
use super::report::PageFlags;
use crate::advice::{Advice, AdviceKind, VerificationResult};
use crate::config::{BuildFlags, BuildSettings};
use crate::input::{self, InputOptions};
use anyhow::Result;
use serde::Serialize;
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "Wall times are predicted for -j, or else for the job count of the profiled build. \
                        The other build flags apply to --verify, and override the flags recorded in the profile.")]
pub struct Args {
    /// Trace files (.json, .json.gz, .json.zst), directories of traces, a build directory or profiles [default: the
    /// project's latest profile]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Apply each change that needs no source edit to a scratch copy, and measure its saving
    #[arg(long)]
    verify: bool,
    /// Show only this kind of advice; may be repeated
    #[arg(long, value_name = "KIND")]
    kind: Vec<AdviceKind>,
    #[command(flatten)]
    page: PageFlags,
    /// Maximum number of recommendations [default: all]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Use only the compiler passes for this architecture, such as gfx942 or host
    #[arg(long, value_name = "NAME", conflicts_with = "verify")]
    arch: Option<String>,
    #[command(flatten)]
    project: ProjectFlag,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(Serialize)]
struct AdviceOutput<'a> {
    advice: &'a [Advice],
}

pub fn run_advise(args: Args) -> Result<Exit> {
    let project = args.project.locate_profiled_project()?;
    let profile = input::load_profile(
        &project,
        &args.paths,
        &InputOptions { arch: args.arch, granularity_us: args.build.granularity, configuration: None },
    )?;
    let project = project.with_profile_settings(&profile.provenance);
    let mut advice = crate::advice::generate_advice_for_jobs(&profile, &project, args.build.jobs)?;
    let filtered_count = advice.extract_if(.., |item| !args.kind.is_empty() && !args.kind.contains(&item.kind)).count();
    advice.truncate(args.top.map_or(usize::MAX, NonZeroUsize::get));
    if args.verify && advice.iter().any(Advice::is_verifiable) {
        let settings = BuildSettings::resolve_for_profile(project, &args.build, &profile.provenance)?;
        crate::workflow::optimize::verify_advice(&mut advice, &profile, &settings)?;
    } else if args.verify {
        log_warning!(
            "nothing to verify: --verify needs the profile of a CMake target, and advice that requires no source edit"
        );
    }
    args.page.write_outputs(
        crate::advice::render_advice(&advice, filtered_count, &profile),
        &AdviceOutput { advice: &advice },
        &profile,
    )?;
    let has_failure = advice.iter().any(|item| matches!(item.verification, Some(VerificationResult::Failed { .. })));
    Ok(if has_failure { Exit::Failed } else { Exit::Done })
}
