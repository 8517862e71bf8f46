//! `[build] command`: a shell command that is recorded.

use super::replay::{self, ReplayInput};
use super::system::{BuildSystem, Preparation};
use crate::build::jobs::select_job_count;
use crate::build::record::RecordedCommand;
use crate::build::session::Session;
use crate::build_system::compile_database::{FILE_NAME, read_entries};
use crate::build_system::ninja::quote_shell_argument;
use crate::runner::Command;
use crate::system::files::{remove_path, set_modification_time};
use crate::toolchain::compiler::is_source;
use anyhow::{Result, ensure};
use std::path::Path;

/// In the state directory: the id of the process that made the last recording.
const OWNER_FILE: &str = "recorded-by";

pub(super) struct BuildCommand;

impl BuildSystem for BuildCommand {
    fn list_required_tools(&self) -> &'static [&'static str] {
        &[]
    }

    fn prepare_build<'a>(&self, mut session: Session<'a>) -> Result<(Session<'a>, Preparation)> {
        session.use_plain_configuration()?;
        let (settings, request) = (session.settings, session.request);
        let database_path = session.build_directory.path.join(FILE_NAME);
        // A command cannot be told to compile single units, so their recorded commands run again. The recording of
        // another process can be from other sources.
        let (owner_path, pid) = (session.build_directory.get_state_path(OWNER_FILE), std::process::id().to_string());
        let can_replay = !request.configure_from_scratch
            && std::fs::read_to_string(&owner_path).is_ok_and(|owner| owner == pid)
            && database_path.exists()
            && session.resources.has_tool(session.resources.get_ninja_program());
        if !request.only_globs.is_empty() && can_replay {
            let (entries, key_root) = (read_entries(&database_path)?, session.configuration.source.clone());
            let input = ReplayInput { entries, key_root };
            if replay::has_all_sources(&session, &input) {
                replay::open_replay_graph(&mut session, input)?;
                return Ok((session, Preparation::Graph));
            }
        }
        remove_path(&database_path)?;
        crate::system::output::write_text(&owner_path, &pid)?;
        if settings.source_dir != settings.project.root {
            invalidate_outputs(&settings.source_dir)?;
        }
        let default_jobs = || select_job_count(&session.resources, None, false).0;
        let jobs = settings.jobs.as_ref().map_or_else(default_jobs, |jobs| jobs.value.get());
        let template = settings.project.settings.build.command.as_deref().unwrap_or_default();
        ensure!(!template.trim().is_empty(), "`command` in [build] is empty");
        let script = expand_placeholders(template, &request.targets, jobs);
        let mut command = Command::new(["sh", "-ec", &script]).with_working_directory(&session.configuration.source);
        if request.keep_going {
            command = command.with_variable("GNUMAKEFLAGS", "--keep-going");
        }
        let recorded =
            RecordedCommand { command, title: request.targets.join(" "), uses_wrappers: false, is_foreground: false };
        Ok((session, Preparation::Command(recorded)))
    }
}

/// Replaces `{target}` and `{jobs}`, but not the shell's `${target}`.
fn expand_placeholders(template: &str, targets: &[String], jobs: u32) -> String {
    let placeholder = regex::Regex::new(r"\$?\{(target|jobs)\}").expect("a valid pattern");
    let expand_placeholder = |captures: &regex::Captures| match &captures[0] {
        "{target}" => targets.iter().map(|target| quote_shell_argument(target)).collect::<Vec<_>>().join(" "),
        "{jobs}" => jobs.to_string(),
        variable => variable.to_owned(),
    };
    placeholder.replace_all(template, expand_placeholder).into_owned()
}

/// Makes every source in the scratch checkout `directory` newer than its object file, so that all of them compile.
fn invalidate_outputs(directory: &Path) -> Result<()> {
    let now = std::time::SystemTime::now();
    let contains_objects = |path: &Path| {
        let mut entries = walkdir::WalkDir::new(path).into_iter().flatten();
        entries.any(|entry| entry.path().extension().is_some_and(|extension| extension == "o"))
    };
    for entry in walkdir::WalkDir::new(directory).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type().is_file() && is_source(&path.to_string_lossy()) {
            set_modification_time(path, now)?;
        } else if entry.path_is_symlink() && path.read_link()?.is_absolute() && path.is_dir() && contains_objects(path)
        {
            // A large ignored directory is linked instead of copied. The command must not write into the user's.
            remove_path(path)?;
        }
    }
    Ok(())
}
