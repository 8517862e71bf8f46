//! `ci bench`: builds the checkout and an optional baseline, and writes the event reports for CI to upload.

pub mod comment;
pub mod matrix;
mod settings;
mod side;

pub use settings::BenchOverrides;
pub use side::BenchSide;

use crate::config::Project;
use crate::events::{SummarizeRequest, tus};
use crate::export::perfetto::PerfettoExporter;
use crate::system::error::UsageError;
use crate::system::files::remove_path;
use crate::system::output::trace_copies::is_perfetto_export;
use crate::system::{git, interrupt, output};
use anyhow::{Context, Result, ensure};
use std::path::Path;

const CTADVISOR: &str = "ctadvisor";

/// The resolved flags of `ci bench`.
pub struct BenchPlan<'a> {
    pub project: &'a Project,
    pub targets: &'a [String],
    pub baseline_ref: Option<&'a str>,
    pub configure_only: bool,
    pub skip_configure: bool,
    pub skip_build: bool,
    /// The `--repo-root` of `summarize`.
    pub repo_root: Option<&'a Path>,
    pub prepare_perfetto: bool,
    pub perfetto_directory: Option<&'a Path>,
    pub max_detail_len: usize,
    pub tu_csv_path: Option<&'a Path>,
    pub skip_tu_csv: bool,
    pub cloc_process_count: usize,
    pub run_advisor: bool,
}

/// Builds `current` and any baseline, runs `summary` on their traces, and writes the other results of `plan`.
pub fn run_bench(plan: &BenchPlan, current: &BenchSide, mut summary: SummarizeRequest) -> Result<()> {
    let commit = plan.baseline_ref.map(|name| git::resolve_commit(&plan.project.root, name)).transpose()?;
    if plan.targets.is_empty() && !plan.skip_build && !plan.configure_only {
        return Err(UsageError(
            "no build target was given; pass --target, or set `targets` in the [ci] table of ck-build-analysis.toml"
                .into(),
        )
        .into());
    }
    if plan.run_advisor {
        which::which(CTADVISOR).with_context(|| {
            format!("--ctadvisor needs {CTADVISOR} on the PATH; add the CUDA toolkit's bin directory")
        })?;
    }
    if plan.configure_only {
        return current.configure_build();
    }
    if !plan.skip_build {
        current.build_targets(plan.targets, plan.skip_configure)?;
    } else if !plan.skip_configure {
        current.configure_build()?;
    }
    summary.repo_root = current.get_repo_root(plan.repo_root)?;
    let baseline = commit.map(|commit| current.create_baseline(&commit)).transpose()?;
    if let (Some(baseline), Some(trace_directory)) = (&baseline, &summary.baseline_dir) {
        log_info!("Building the baseline, {}", plan.baseline_ref.unwrap_or_default());
        baseline.build_targets(plan.targets, false)?;
        baseline.move_traces(trace_directory)?;
        summary.baseline_repo_root = baseline.get_repo_root(None)?;
    }
    output::write_stdout(&summary.write_reports()?)?;
    if plan.prepare_perfetto {
        write_perfetto_copies(plan, current, &summary)?;
    }
    // The steps above resolve paths in the baseline's checkout and build directory, which this drop removes.
    drop(baseline);
    interrupt::check_interrupt()?;
    write_tu_csv(plan, current)?;
    if plan.run_advisor { run_ctadvisor(&summary.trace_dir) } else { Ok(()) }
}

fn write_perfetto_copies(plan: &BenchPlan, current: &BenchSide, summary: &SummarizeRequest) -> Result<()> {
    let directory = plan.perfetto_directory.map_or_else(|| current.get_result_path("perfetto_traces"), Path::to_owned);
    if plan.perfetto_directory.is_none() {
        remove_path(&directory)?;
    } else if directory.is_dir() {
        // In a directory that the user chose, remove only earlier exports.
        let files = ck_build_profile::trace::find_traces(&directory)?;
        files.iter().filter(|file| is_perfetto_export(file)).try_for_each(|file| remove_path(&file.path))?;
    }
    let export_traces = |traces: &Path, root, directory: &Path| {
        interrupt::check_interrupt()?;
        let shorten_paths = &plan.project.settings.ci.shorten_paths;
        let message = PerfettoExporter { repo_root: root, shorten_paths, max_detail_len: plan.max_detail_len }
            .export_traces(traces, directory)?;
        output::write_stdout(&format!("{}: {message}", directory.display()))
    };
    match &summary.baseline_dir {
        None => export_traces(&summary.trace_dir, &summary.repo_root, &directory),
        Some(baseline_dir) => {
            export_traces(&summary.trace_dir, &summary.repo_root, &directory.join("current"))?;
            export_traces(baseline_dir, &summary.baseline_repo_root, &directory.join("baseline"))
        }
    }
}

fn write_tu_csv(plan: &BenchPlan, current: &BenchSide) -> Result<()> {
    let path = match plan.tu_csv_path {
        Some(path) => path.to_owned(),
        // Without an explicit path, skip the file if there are no preprocessed units, as in most projects.
        None if plan.skip_tu_csv
            || plan.baseline_ref.is_some()
            || tus::find_preprocessed_files(&current.build_directory)?.is_empty() =>
        {
            return Ok(());
        }
        None => current.get_result_path("tu_summary.csv"),
    };
    output::write_stdout(&tus::write_line_counts(&current.build_directory, &path, plan.cloc_process_count)?)
}

fn run_ctadvisor(trace_directory: &Path) -> Result<()> {
    let thread_count = rayon::current_num_threads().to_string();
    let status = (std::process::Command::new(CTADVISOR).arg("--trace-file-path").arg(trace_directory))
        .args(["--header-advisor-entries", "20", "--thread-number", &thread_count])
        .status()
        .with_context(|| format!("cannot run {CTADVISOR}"))?;
    ensure!(status.success(), "{CTADVISOR} failed ({status}); the other reports were written");
    Ok(())
}
