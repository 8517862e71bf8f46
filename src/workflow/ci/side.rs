//! One side of `ci bench`: its build directory, and the layout of its traces.

use crate::build::{self, Rebuild, Request};
use crate::build_system::cmake::CmakeCache;
use crate::config::{Budgets, BuildSettings, KeepTraces, Setting};
use crate::document::to_file_stem;
use crate::events::{RepoRoot, find_compiler_traces, make_no_traces_error, resolve_path};
use crate::system::error::UsageError;
use crate::system::files::create_parent_directory;
use crate::system::files::remove_path;
use crate::system::interrupt;
use crate::system::output::trace_copies::BASELINE_TRACE_DIRECTORY;
use crate::workflow::checkout::ScratchCheckout;
use crate::workflow::experiment::Variant;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

pub struct BenchSide {
    settings: BuildSettings,
    pub(super) build_directory: PathBuf,
    /// The default build directory, relative to the source directory.
    default_directory: PathBuf,
    /// Set for the baseline, whose build directory is removed on drop.
    baseline: Option<(ScratchCheckout, interrupt::InterruptGuard)>,
}

impl BenchSide {
    /// Creates the side of the user's checkout, and removes its previous summary so that `ci comment` cannot use it.
    pub fn new(mut settings: BuildSettings) -> Result<Self> {
        let ci = &settings.project.settings.ci;
        let infix = ci.build_infix_variable.as_ref().and_then(std::env::var_os).unwrap_or_default();
        let preset = settings.cmake_preset.as_ref().map_or("default", |preset| &preset.value);
        let default_directory = Path::new("build").join(sanitize_path(infix)).join(sanitize_path(preset));
        settings.keep_traces = Setting::from_default(KeepTraces::Raw);
        settings.project.settings.budgets = Budgets::default();
        let build_directory =
            resolve_path(settings.build_dir.get_or_insert_with(|| settings.source_dir.join(&default_directory)))?;
        let side = Self { settings, build_directory, default_directory, baseline: None };
        side.remove_result("event_reports/summary.json")?;
        Ok(side)
    }

    /// Returns a side that builds `commit` in a scratch checkout, with this side's settings.
    pub(super) fn create_baseline(&self, commit: &str) -> Result<Self> {
        let project = &self.settings.project;
        let relative_directory = self.build_directory.strip_prefix(&project.root).ok();
        // One checkout per build directory, so that concurrent runs do not share one.
        let job =
            format!("ci-{}", to_file_stem(&relative_directory.unwrap_or(&self.build_directory).to_string_lossy()));
        let checkout = ScratchCheckout::open(project, &job, commit)?;
        let source_directory = checkout.get_source_directory();
        for path in &project.settings.ci.baseline_links {
            copy_into_baseline(&project.root, &source_directory, Path::new(path))?;
        }
        let mut settings = checkout.derive_settings(&self.settings)?;
        let build_directory = match settings.container {
            // At the same relative path, so that relative include paths reach the baseline's own sources.
            None => source_directory.join(relative_directory.unwrap_or(&self.default_directory)),
            // A container may have only an uploaded copy of the checkout, from which traces are not copied back.
            Some(_) => project.create_work_subdirectory(&job)?.join("build"),
        };
        settings.build_dir = Some(build_directory.clone());
        let default_directory = self.default_directory.clone();
        Ok(Self {
            settings,
            build_directory,
            default_directory,
            baseline: Some((checkout, interrupt::defer_interrupts())),
        })
    }

    /// Returns `explicit_root`, or else the source directory as the build saw it, which may be a container path.
    pub(super) fn get_repo_root(&self, explicit_root: Option<&Path>) -> Result<RepoRoot> {
        let cache = CmakeCache::read(&self.build_directory);
        let root = RepoRoot::new(explicit_root.or(cache.get_source_root()).or(Some(&self.settings.source_dir)))?;
        Ok(root.with_build_directory(cache.get_build_root().unwrap_or(&self.build_directory), &self.default_directory))
    }

    /// Removes the result `name`, unless this program did not create the build directory. The build rejects such a
    /// directory later.
    fn remove_result(&self, name: &str) -> Result<()> {
        if crate::build::managed_directory::is_managed_directory(&self.build_directory) {
            remove_path(&self.get_result_path(name))
        } else {
            Ok(())
        }
    }

    pub fn get_result_path(&self, name: &str) -> PathBuf {
        self.build_directory.join("compile_time").join(name)
    }

    pub fn get_trace_directory(&self) -> PathBuf {
        self.get_result_path("raw_traces")
    }

    pub(super) fn configure_build(&self) -> Result<()> {
        build::configure_project(&self.settings).map(drop)
    }

    /// Recompiles every unit, so that the trace directory holds this run's traces and no others.
    pub(super) fn build_targets(&self, targets: &[String], skip_configure: bool) -> Result<()> {
        let request =
            Request { targets: targets.to_vec(), rebuild: Rebuild::All, skip_configure, ..Request::default() };
        ["event_reports", BASELINE_TRACE_DIRECTORY, "tu_summary.csv"]
            .into_iter()
            .try_for_each(|name| self.remove_result(name))?;
        let mut variant = match &self.baseline {
            Some((checkout, _)) => Variant::new("the baseline", self.settings.clone()).with_checkout(checkout),
            None => Variant::new("the checkout", self.settings.clone()),
        };
        let outcome = variant.run_build(&request)?;
        let directory = resolve_path(&self.get_trace_directory())?;
        let mut new_paths = BTreeSet::new();
        for (key, traces) in &outcome.traces {
            for trace in traces {
                let mut path = resolve_path(trace)?;
                if !path.starts_with(&directory) {
                    path = directory.join(sanitize_path(key)).with_file_name(trace.file_name().unwrap_or_default());
                    move_file(trace, &path)?;
                }
                new_paths.insert(path);
            }
        }
        ensure!(
            !new_paths.is_empty(),
            "{}: only clang and nvcc 12.8 or later write time traces",
            make_no_traces_error(&directory)
        );
        let files = find_compiler_traces(&directory)?;
        files.iter().filter(|file| !new_paths.contains(&file.path)).try_for_each(|file| remove_path(&file.path))
    }

    /// Replaces the contents of `destination` with this side's traces.
    pub(super) fn move_traces(&self, destination: &Path) -> Result<()> {
        remove_path(destination)?;
        let files = find_compiler_traces(&self.get_trace_directory())?;
        files.iter().try_for_each(|file| move_file(&file.path, &destination.join(&file.relative_path)))
    }
}

impl Drop for BenchSide {
    fn drop(&mut self) {
        if self.baseline.is_some()
            && crate::build::managed_directory::is_managed_directory(&self.build_directory)
            && let Err(error) = remove_path(&self.build_directory)
        {
            log_warning!("{error:#}");
        }
    }
}

/// Returns `path` without root, `.` and `..` components, so that it stays inside a directory that it is joined to.
fn sanitize_path(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().components().filter(|component| matches!(component, Component::Normal(_))).collect()
}

/// Replaces `relative_path` in `baseline_root` with a copy from `project_root`. A symlink would not resolve in
/// a container, and would let the baseline's relative paths reach the user's checkout.
fn copy_into_baseline(project_root: &Path, baseline_root: &Path, relative_path: &Path) -> Result<()> {
    let (source, destination) = (project_root.join(relative_path), baseline_root.join(relative_path));
    let parent = resolve_path(destination.parent().unwrap_or(&destination))?;
    if relative_path.file_name().is_none() || !parent.starts_with(baseline_root) {
        let path = relative_path.display();
        return Err(UsageError(format!("[ci] baseline_links: `{path}` must name a path inside the project")).into());
    }
    if !source.exists() {
        return Ok(());
    }
    remove_path(&destination)?;
    for entry in walkdir::WalkDir::new(&source).follow_links(true).into_iter().flatten() {
        if entry.file_type().is_file() {
            let path = baseline_root.join(entry.path().strip_prefix(project_root)?);
            create_parent_directory(&path)?;
            fs_err::copy(entry.path(), path)?;
        }
    }
    Ok(())
}

fn move_file(source: &Path, destination: &Path) -> Result<()> {
    create_parent_directory(destination)?;
    // `source` and `destination` may be on different file systems.
    Ok(fs_err::rename(source, destination).or_else(|_| fs_err::copy(source, destination).map(drop))?)
}
