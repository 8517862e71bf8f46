//! `optimize`: writes a verified patch that makes a target build faster, or checks the user's own patch.

use super::exit::Exit;
use super::project::ProjectFlag;
use super::report::ReportFlags;
use crate::build::Request;
use crate::config::{BuildFlags, BuildSettings, Project, parse_duration};
use crate::document::quote_code;
use crate::fix::{FileChange, FixKind, apply_changes, format_patch, parse_patch};
use crate::report::{Report, RowLimits};
use crate::system::error::{Interrupted, UsageError};
use crate::system::output::{self, OutputKind};
use crate::workflow::optimize::{CandidateVerdict, Options, Outcome, Run, StopReason, optimize_target, render_outcome};
use anyhow::{Context, Result};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// In the project's work directory.
const DEFAULT_PATCH_NAME: &str = "optimize.patch";

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Every fix is tried in a scratch copy of the working tree; only --apply edits the checkout. \
                  --html and --save write the profile of the unchanged target.\n\n\
                  With --candidate, the exit code is 3 if the patch changes the program or slows the build."
)]
pub struct Args {
    /// A build target or a source file
    target: String,
    /// Try only this kind of fix; may be repeated
    #[arg(long, value_name = "KIND")]
    kind: Vec<FixKind>,
    /// Stop after this time, such as 90s or 2h, and keep the fixes verified so far [default: about 6 times the
    /// target's build time, or up to 14 times for a short build]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time_limit: Option<Duration>,
    /// Write the patch to this file; `-` is standard output [default: .ck-build-analysis/optimize.patch]
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Apply the verified fixes to the checkout
    #[arg(long)]
    apply: bool,
    /// Verify and measure this patch instead of generating fixes; `-` is standard input
    #[arg(long, value_name = "PATCH", conflicts_with = "kind")]
    candidate: Option<PathBuf>,
    /// Compile only the source files that match, and skip linking; may be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    #[command(flatten)]
    report: ReportFlags,
    /// Save the profile of the unchanged target to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlag,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(serde::Serialize)]
struct VersionedOutcome<'a> {
    schema_version: u32,
    #[serde(flatten)]
    outcome: &'a Outcome,
}

pub fn run_optimize(args: Args) -> Result<Exit> {
    let settings = BuildSettings::resolve(args.project.locate_project()?, &args.build)?;
    let project = &settings.project;
    let candidate = args.candidate.as_deref().map(|path| read_candidate(path, project)).transpose()?;
    let options = Options {
        request: Request { targets: vec![args.target.clone()], only_globs: args.only.clone(), ..Request::default() },
        kinds: args.kind.clone(),
        time_limit: args.time_limit,
        requires_profile: args.save.is_some() || args.report.html.is_some(),
        candidate,
    };
    let Run { mut outcome, profile, mut error } = optimize_target(&settings, &options);
    if outcome.changes.is_empty()
        && let Some(error) = error
    {
        return Err(error);
    }
    if args.candidate.is_none() || args.patch.is_some() {
        outcome.patch = write_patch(&outcome.changes, args.patch.as_deref(), project)?;
    }
    let is_complete = matches!(outcome.stopped_by, None | Some(StopReason::TimeLimit));
    if args.apply && is_complete && !outcome.changes.is_empty() {
        error = apply_changes(&project.root, &outcome.changes).context("the patch was not applied").err();
        outcome.is_applied = error.is_none();
    }
    let apply_command = outcome.patch.as_deref().map(|path| format_apply_command(path, project)).transpose()?;
    let render = |row_limit| render_outcome(&outcome, row_limit, apply_command.as_deref());
    let is_patch_on_stdout = args.patch.as_deref().is_some_and(output::is_stdout);
    args.report.write_model(
        &VersionedOutcome { schema_version: 1, outcome: &outcome },
        |row_limit| if is_patch_on_stdout { String::new() } else { render(row_limit).render_terminal() },
        |row_limit| render(row_limit).render_markdown(),
    )?;
    if let Some(profile) = &profile {
        args.save.iter().try_for_each(|path| output::save_profile(profile, path))?;
        if args.report.html.is_some() {
            let row_limits = RowLimits::select_for_files(args.report.top.map(usize::from));
            args.report.write_html(&Report::new(profile, project, row_limits)?, profile, project)?;
        }
    }
    error.map_or(Ok(()), Err)?;
    Ok(match (outcome.stopped_by, outcome.verdict) {
        (Some(StopReason::Interrupt), _) => return Err(Interrupted.into()),
        (Some(_), _) if args.candidate.is_some() => Exit::Failed,
        (_, Some(CandidateVerdict::Different | CandidateVerdict::Slower)) => Exit::Regression,
        (_, Some(CandidateVerdict::Failed)) => Exit::Failed,
        _ => Exit::Done,
    })
}

/// Returns the title and the changes of the patch at `path`.
fn read_candidate(path: &Path, project: &Project) -> Result<(String, Vec<FileChange>)> {
    let mut patch = Vec::new();
    match output::is_stdout(path) {
        true => std::io::stdin().read_to_end(&mut patch),
        false => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut patch)),
    }
    .with_context(|| format!("cannot read --candidate {}", path.display()))?;
    let repository_root = crate::system::git::find_repository_root(&project.root).unwrap_or_default();
    let prefix = project.root.strip_prefix(repository_root).unwrap_or(Path::new(""));
    let changes = parse_patch(&patch, &project.root, prefix)
        .map_err(|error| UsageError(format!("--candidate {}: {error:#}", path.display())))?;
    Ok((format!("Candidate {}", quote_code(&path.to_string_lossy())), changes))
}

/// Returns the path of the file that holds the patch. Without `changes`, the patch of an earlier run is removed, so
/// that nobody applies it by mistake.
fn write_patch(changes: &[FileChange], path: Option<&Path>, project: &Project) -> Result<Option<PathBuf>> {
    let default_path = project.create_work_subdirectory("")?.join(DEFAULT_PATCH_NAME);
    let path = path.unwrap_or(&default_path);
    if changes.is_empty() {
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) && !output::is_stdout(path) {
            fs_err::remove_file(path)?;
        }
        return Ok(None);
    }
    output::write_result(path, OutputKind::Patch, |writer| {
        writer.write_all(output::PATCH_HEADER.as_bytes())?;
        Ok(writer.write_all(&format_patch(changes))?)
    })?;
    Ok((!output::is_stdout(path)).then(|| path.to_owned()))
}

/// The patch's paths are relative to the project root, so `git apply` must run there.
fn format_apply_command(patch_path: &Path, project: &Project) -> Result<String> {
    let (patch_path, current_directory) = (std::path::absolute(patch_path)?, std::env::current_dir()?);
    let (root, path) = (project.root.to_string_lossy(), patch_path.strip_prefix(&project.root).unwrap_or(&patch_path));
    let directory_arguments = if current_directory == project.root { vec![] } else { vec!["-C", &root] };
    Ok(shlex::try_join([&["git"], &directory_arguments[..], &["apply", &path.to_string_lossy()]].concat())?)
}
