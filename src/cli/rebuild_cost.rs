//! `rebuild-cost`: shows what an edit of a file recompiles, and how long that takes.

use super::exit::Exit;
use super::project::ProjectFlag;
use super::report::PageFlags;
use crate::includes::rebuild::{RebuildAnalysis, RebuildReport};
use crate::input::{self, InputOptions};
use crate::report;
use crate::system::error::UsageError;
use crate::system::output;
use crate::workflow::impact::{list_changed_files, report_impact, resolve_file_arguments};
use anyhow::{Result, bail};
use ck_build_profile::profile::{EXTENSION, is_profile};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Headers or sources, by path or by the end of a path [default: every header of the project]. A profile or a build
    /// directory among them replaces the project's latest profile
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// List the units, targets and CTest tests that the changes since this git ref affect
    #[arg(long, value_name = "REF")]
    diff: Option<String>,
    /// Predict wall times for N parallel jobs [default: as in the profiled build]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    #[command(flatten)]
    page: PageFlags,
    /// Write the result as a self-contained HTML page to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Rows in each table; JSON lists every header and unit
    #[arg(long, value_name = "N", default_value = "10")]
    top: NonZeroUsize,
    #[command(flatten)]
    project: ProjectFlag,
}

fn is_input_path(path: &Path) -> bool {
    path.is_dir() || is_profile(path) || path.extension().is_some_and(|extension| extension == EXTENSION)
}

pub fn run_rebuild_cost(args: Args) -> Result<Exit> {
    let (inputs, files): (Vec<_>, Vec<_>) = args.paths.into_iter().partition(|path| is_input_path(path));
    if let (Some(_), Some(file)) = (&args.diff, files.first()) {
        bail!(UsageError(format!("--diff selects the files itself; remove either --diff or {}", file.display())));
    }
    let project = args.project.locate_profiled_project()?;
    let profile = input::load_profile(&project, &inputs, &InputOptions::default())?;
    let project = project.with_profile_settings(&profile.provenance);
    let analysis = RebuildAnalysis::new(&profile, &project, args.jobs)?;
    let mut result = match &args.diff {
        Some(reference) => report_impact(&analysis, list_changed_files(&project.root, reference)?, false)?,
        None if files.is_empty() => RebuildReport::from_all_headers(&analysis)?,
        None => report_impact(&analysis, resolve_file_arguments(&analysis, &files)?, true)?,
    };
    result.warnings.splice(..0, report::detect_scope_warnings(&profile));
    if let Some(path) = &args.html {
        output::write_text(path, &report::html::render_rebuild_cost(&result, &profile.provenance.target)?)?;
    }
    let page = args.page.with_other_output(args.html.as_deref());
    page.write_with_warnings(result.to_document(args.top.get()), &result, &result.warnings)?;
    Ok(Exit::Done)
}
