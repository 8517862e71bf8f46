//! `record`: profiles the compiles and links of any command.

use super::build_report::BuildReportFlags;
use super::exit::Exit;
use super::project::ProjectFlag;
use crate::build::{self, RecordOptions};
use crate::config::{BuildFlags, BuildSettings, ContainerFlags, KeepTraces, parse_granularity};
use crate::document::format_list;
use crate::warning::Warning;
use anyhow::Result;
use ck_build_profile::profile::{InputWarning, Profile};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Example: ck-build-analysis record -- make -j8\n\n\
                  The command runs in the current directory, and only what it compiles is measured, so clean first.\n\
                  The Markdown report goes to build_time_analysis_report.md in the project root, unless --output is given."
)]
pub struct Args {
    /// The build command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    report: BuildReportFlags,
    #[command(flatten)]
    project: ProjectFlag,
    /// Minimum duration of the events that clang records, in µs [env: CK_BUILD_ANALYSIS_GRANULARITY] [default: 1]
    #[arg(long, value_name = "N", value_parser = parse_granularity, allow_negative_numbers = true, help_heading = "Build")]
    granularity: Option<u32>,
    /// Run the command on this machine instead of in a container
    #[arg(long, conflicts_with_all = ["name", "image"], help_heading = "Build")]
    host: bool,
    #[command(flatten, next_help_heading = "Build")]
    container: ContainerFlags,
    /// Directory for the traces; must be new, empty or created by ck-build-analysis [default: in the cache directory]
    #[arg(long, value_name = "DIR")]
    build_dir: Option<PathBuf>,
    /// How to store each trace file after it is analyzed [default: zstd]
    #[arg(long, value_name = "HOW")]
    keep_traces: Option<KeepTraces>,
    /// Intercept compilers with wrappers in PATH instead of a seccomp filter, which disables sudo
    #[arg(long)]
    wrappers: bool,
}

pub fn run_record(args: Args) -> Result<Exit> {
    let Args { granularity, host, container, build_dir, keep_traces, .. } = args;
    let flags = BuildFlags { granularity, host, container, build_dir, keep_traces, ..BuildFlags::default() };
    let settings = BuildSettings::resolve(args.project.locate_project()?, &flags)?;
    let options = RecordOptions { uses_wrappers: args.wrappers, is_foreground: !args.report.writes_to_stdout() };
    let (outcome, exit_code) = build::record_arguments(&settings, &args.command, options)?;
    let failure = (exit_code != 0).then_some(Exit::Child(exit_code as u8));
    if outcome.profile.units.is_empty() {
        report_empty_recording(&outcome.profile);
        return Ok(failure.unwrap_or(Exit::Failed));
    }
    let exit = args.report.report_build(outcome, &settings)?;
    Ok(failure.unwrap_or(exit))
}

/// Explains why `profile`, of a recorded command, has no unit.
pub(super) fn report_empty_recording(profile: &Profile) {
    for warning in &profile.input_warnings {
        log_warning!("{}", Warning::from(warning.clone()).format_message());
    }
    let is_hidden = |warning: &InputWarning| !matches!(warning, InputWarning::SetuidDisabled { .. });
    let links = format_list(profile.links.iter().map(|link| link.output.clone()), 3);
    let next_step = match () {
        () if profile.provenance.build_failed => return log_info!("The command failed before it compiled anything."),
        () if profile.input_warnings.iter().any(is_hidden) => {
            "See the warning above. If the build was up to date, clean it first"
        }
        () => {
            "If the build is up to date, clean it first, for example with `make clean`, `ninja -t clean`, or for pip `rm -rf build` and `--no-cache-dir --no-binary :all:`"
        }
    };
    let activity = if links.is_empty() { String::new() } else { format!(", and only linked {links}") };
    log_info!("error: the command compiled no C, C++, HIP or CUDA source{activity}. {next_step}.");
}
