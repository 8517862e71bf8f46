//! `bisect`: finds the commit that made a target slower to build.

use super::exit::Exit;
use super::project::ProjectFlag;
use crate::compare::Options;
use crate::config::{BuildFlags, BuildSettings, Threshold};
use crate::document::replace_control_characters;
use crate::system::output;
use crate::workflow::bisect::find_first_slow_commit;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A commit before the slowdown
    good: String,
    /// A later commit that has the slowdown
    bad: String,
    /// The CMake target to build
    target: String,
    /// Smallest change to report, as a percentage of a translation unit's compile time [default: 2%]
    #[arg(long, value_name = "PERCENT")]
    threshold: Option<Threshold>,
    /// Write the result as JSON to this file; `-` is standard output
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run_bisect(args: Args) -> Result<Exit> {
    // The nightly settings reproduce the regressions that `history` reports.
    let settings = BuildSettings::resolve_for_nightly(args.project.locate_project()?, &args.build)?;
    let options = Options::new(&settings.project, args.threshold);
    let result = find_first_slow_commit(&settings, &options, [&args.good, &args.bad], &args.target)?;
    if let Some(path) = &args.json {
        output::write_json(path, &result)?;
    }
    if !args.json.as_deref().is_some_and(output::is_stdout) {
        let mut text =
            format!("{} is the first slow commit: {}\n", result.commit, replace_control_characters(&result.subject));
        if !result.skipped_commits.is_empty() {
            text += &format!(
                "The cause may also be in one of these earlier commits, which were skipped: {}\n",
                result.skipped_commits.join(" ")
            );
        }
        text.extend(result.comparison.explanation.iter().map(|line| format!("  {line}\n")));
        output::write_stdout(&text)?;
    }
    Ok(Exit::Done)
}
