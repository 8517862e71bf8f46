//! The command to schedule, with its directories, environment and time of day.

use super::variables::{Variables, select_variables};
use crate::system::error::UsageError;
use crate::system::git::{self, run_git};
use crate::system::secrets::contains_secret;
use anyhow::{Context, Result, bail};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Scheduler {
    /// A user timer and its service
    Systemd,
    /// A crontab line
    Cron,
    /// A GitHub Actions workflow
    Github,
    /// A Jenkins pipeline with one stage
    Jenkins,
    /// A GitHub Actions workflow that gates pull requests
    PullRequest,
}

/// No field contains a control character, so every field can be quoted for each scheduler.
pub struct Job {
    pub(super) project_root: String,
    /// The project root, relative to the root of its git repository.
    pub(super) project_prefix: String,
    pub(super) program_path: String,
    pub(super) history_directory: String,
    /// The arguments of `nightly run`, or of `run` for [`Scheduler::PullRequest`].
    pub(super) arguments: Vec<String>,
    pub(super) variables: BTreeMap<String, String>,
    pub(super) time: jiff::civil::Time,
}

impl Job {
    /// Fails if `project_root` is not in a git repository, or if one of `arguments` contains a credential.
    pub fn new(
        project_root: &Path,
        history_directory: &Path,
        arguments: Vec<String>,
        time: jiff::civil::Time,
    ) -> Result<Self> {
        let convert_path = |path: &Path| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("cannot schedule the path {}: it is not valid UTF-8", path.display()))
        };
        git::resolve_commit(project_root, "HEAD")?;
        if let Some(index) = arguments.iter().position(|argument| contains_secret(argument)) {
            let number = index + 1;
            let advice = "other users can read a schedule, so make the build read the credential from a file";
            return Err(UsageError(format!(
                "argument {number} of the scheduled command contains a credential; {advice}"
            ))
            .into());
        }
        let Variables { values, secret_names } = select_variables(project_root);
        for name in secret_names {
            log_warning!("{name} contains a credential and is omitted from the schedule; set it in the scheduler");
        }
        let job = Self {
            project_root: convert_path(project_root)?,
            project_prefix: run_git(project_root, ["rev-parse", "--show-prefix"])?,
            program_path: convert_path(&std::env::current_exe().context("cannot find the path of this program")?)?,
            history_directory: convert_path(history_directory)?,
            arguments,
            variables: values,
            time,
        };
        let paths = [&job.project_root, &job.program_path, &job.history_directory];
        let has_control_character = |text: &&String| text.contains(char::is_control);
        if let Some(text) =
            paths.into_iter().chain(&job.arguments).chain(job.variables.values()).find(has_control_character)
        {
            bail!("cannot schedule {text:?}: it contains a line break or control character; remove that character");
        }
        Ok(job)
    }

    /// Returns a name that is unique to the project root, so that a new installation replaces only this project's
    /// schedule.
    pub(super) fn compute_name(&self) -> String {
        format!("ck-build-analysis-{:08x}", xxhash_rust::xxh3::xxh3_64(self.project_root.as_bytes()) as u32)
    }
}
