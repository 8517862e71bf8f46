//! A scratch copy of the working tree with its build directory, in which changes are built without traces.

use super::overlay::Overlay;
use crate::advice::Fix;
use crate::build::{self, BuildOutcome, Rebuild, Request};
use crate::config::{Budgets, BuildSettings};
use crate::fix::{FileChange, compose_edits};
use crate::runner::container::BuildEnvironment;
use crate::runner::{Command, ProcessTag, Runner, WithEnvironment};
use crate::system::interrupt;
use crate::workflow::checkout::ScratchCheckout;
use anyhow::Result;
use std::path::PathBuf;

pub(super) struct Workspace {
    pub checkout: ScratchCheckout,
    /// The user's settings, redirected to `checkout`.
    pub settings: BuildSettings,
    /// The user's targets and `--only` globs.
    request: Request,
    overlay: Overlay,
    /// The variables that the build adds to the environment, such as those of a CMake preset.
    environment: Vec<(String, String)>,
}

impl Workspace {
    /// Copies the working tree into the scratch checkout of `job`.
    pub fn open(user_settings: &BuildSettings, request: &Request, job: &str) -> Result<Self> {
        let checkout = ScratchCheckout::copy_working_tree(&user_settings.project, job)?;
        let mut settings = checkout.derive_settings(user_settings)?;
        settings.project.settings.budgets = Budgets::default();
        let overlay = Overlay::new(settings.source_dir.clone());
        let workspace = Self { checkout, settings, request: request.clone(), overlay, environment: Vec::new() };
        workspace.stop_processes()?;
        Ok(workspace)
    }

    /// Returns the changes that `fixes` make together. Leaves the files unedited.
    pub fn compose_fixes<'f>(&mut self, fixes: impl IntoIterator<Item = &'f Fix>) -> Result<Vec<FileChange>> {
        self.set_changes(&[])?;
        compose_edits(&self.settings.source_dir, fixes.into_iter().flat_map(|fix| &fix.edits))
    }

    pub fn set_changes(&mut self, changes: &[FileChange]) -> Result<()> {
        self.overlay.set_changes(changes)
    }

    /// Applies `changes` for the next build. Returns the absolute paths of the files that differ from the last build's.
    pub fn prepare_build(&mut self, changes: &[FileChange]) -> Result<Vec<PathBuf>> {
        self.set_changes(changes)?;
        if self.overlay.is_file_list_changed() {
            self.checkout.invalidate_configuration()?;
        }
        Ok(self.overlay.mark_built())
    }

    /// Returns the request for an untraced build of the user's targets that continues after a failure.
    pub fn create_request(&self, rebuild: Rebuild) -> Request {
        let rerun_custom_steps = rebuild == Rebuild::All;
        Request {
            rebuild,
            rerun_custom_steps,
            is_untraced: true,
            keep_going: true,
            quiet: true,
            ..self.request.clone()
        }
    }

    pub fn run_build(&mut self, request: &Request) -> Result<BuildOutcome> {
        let outcome = build::profile_build(&self.settings, request)?;
        self.environment.clone_from(&outcome.environment);
        Ok(outcome)
    }

    /// Calls `work` with a runner that has the build's environment and sees the current files. If `work` fails, as it
    /// does on an interrupt, the processes that it started are killed. After a `kill -9`, the next run kills them.
    pub fn run_with_runner<T>(&self, work: impl FnOnce(&dyn Runner) -> Result<T>) -> Result<T> {
        let (environment, tag) = (BuildEnvironment::open(&self.settings)?, self.create_process_tag());
        let variables = [self.environment.clone(), tag.tag_command(Command::default()).environment].concat();
        let _deferred_interrupt = interrupt::defer_interrupts();
        let result = work(&WithEnvironment(environment.as_runner(), &variables));
        if result.is_err() {
            tag.stop_processes(environment.as_runner())?;
        }
        result
    }

    /// Kills the processes that [`Self::run_with_runner`] started.
    pub fn stop_processes(&self) -> Result<()> {
        self.create_process_tag().stop_processes(BuildEnvironment::open(&self.settings)?.as_runner()).map(drop)
    }

    fn create_process_tag(&self) -> ProcessTag {
        ProcessTag::from_key(&self.checkout.get_root_directory().to_string_lossy())
    }
}
