//! The state that the threads of a recording share, and the processes that they launch through a proxy.

use super::classify::InterceptedCommand;
use super::connection::Connection;
use super::step::RecordedStep;
use crate::build::instrumentation::Instrumenter;
use crate::build::link_selection::redirect_linker_selection;
use crate::build::managed_directory::STATE_DIRECTORY;
use crate::build::outcome::StepCommand;
use crate::build::progress::Progress;
use crate::build::session::Session;
use crate::build_system::compile_database::KeyAllocator;
use crate::build_system::ninja::quote_shell_argument;
use crate::runner::Mount;
use anyhow::Result;
use ck_build_profile::profile::ResourceUsage;
use ck_build_supervisor::protocol::{Notice, Process};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub(super) struct Interceptor<'a> {
    pub build_directory: &'a Path,
    pub runner_build_path: &'a str,
    pub mounts: Option<&'a [Mount]>,
    pub granularity_us: u32,
    pub is_untraced: bool,
    pub captures_diagnostics: bool,
    pub start_time: Instant,
    pub instrumenter: Mutex<Instrumenter>,
    pub state: Mutex<Recording>,
}

pub(super) struct Recording {
    pub keys: KeyAllocator,
    pub progress: Progress,
    /// In order of completion.
    pub steps: Vec<RecordedStep>,
    pub notices: BTreeSet<(Notice, String)>,
    /// Why programs ran without being recorded.
    pub errors: Vec<String>,
    pub started_count: usize,
}

/// The result of one launched process.
pub(super) struct Execution {
    start_us: u64,
    end_us: u64,
    pub usage: Option<ResourceUsage>,
    diagnostics: Option<String>,
}

impl<'a> Interceptor<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self {
            build_directory: &session.build_directory.path,
            runner_build_path: &session.runner_build_path,
            mounts: session.get_runner().mounts(),
            granularity_us: session.settings.granularity_us.value,
            is_untraced: session.request.is_untraced,
            captures_diagnostics: session.request.keep_going,
            start_time: Instant::now(),
            instrumenter: Mutex::new(Instrumenter::new(session)),
            state: Mutex::new(Recording {
                keys: KeyAllocator::new(&session.configuration.source),
                progress: Progress::without_bar(session.request.quiet),
                steps: Vec::new(),
                notices: BTreeSet::new(),
                errors: Vec::new(),
                started_count: 0,
            }),
        }
    }

    pub fn lock_state(&self) -> MutexGuard<'_, Recording> {
        self.state.lock().expect("no update panics")
    }

    /// Calls `run_build`, and meanwhile prints the compiles that have run for a long time.
    pub fn list_slow_compiles_during<T>(&self, run_build: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let (_stop_on_drop, receiver) = channel::<()>();
            scope.spawn(move || {
                while receiver.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                    self.lock_state().progress.refresh_display();
                }
            });
            run_build()
        })
    }

    /// Writes `command` with `flags` to a file in the directory `work`, and returns the shell command that runs it. A
    /// file can hold bytes that are not UTF-8, and more than the 128 KiB of one argument.
    pub fn write_command_file(&self, work: &str, command: &InterceptedCommand, flags: &[String]) -> Result<String> {
        let arguments = command.arguments.iter().map(|argument| argument.as_bytes());
        let mut script = b"exec".to_vec();
        for argument in arguments.chain(flags.iter().map(String::as_bytes)) {
            let parts: Vec<&[u8]> = argument.split(|&byte| byte == b'\'').collect();
            script.extend([b" '", &parts.join(&br"'\''"[..])[..], b"'"].concat());
        }
        // clang hashes its arguments into the symbols of HIP and CUDA sources.
        if let Some(text) = str::from_utf8(&script).ok().filter(|_| command.compiles.is_empty() && !self.is_untraced) {
            script = redirect_linker_selection(text).into_bytes();
        }
        let get_quoted_path =
            |name| quote_shell_argument(&format!("{}/{work}/{name}", self.runner_build_path)).into_owned();
        if self.captures_diagnostics {
            script.extend(format!(" 2>{}", get_quoted_path("diagnostics")).bytes());
        }
        fs_err::create_dir_all(self.build_directory.join(work))?;
        fs_err::write(self.build_directory.join(work).join("command"), script)?;
        Ok(format!(". {}", get_quoted_path("command")))
    }

    pub fn create_process(&self, script_name: &str, arguments: [&str; 3]) -> Process {
        let script = format!("{}/{STATE_DIRECTORY}/{script_name}", self.runner_build_path);
        Process {
            arguments: ["/bin/sh", &script].iter().chain(&arguments).map(OsString::from).collect(),
            ..Process::default()
        }
    }

    pub fn execute_process(&self, connection: &Connection, process: Process, work: &str, name: &str) -> Execution {
        let get_time_us = || self.start_time.elapsed().as_micros() as u64;
        let index = {
            let mut state = self.lock_state();
            state.started_count += 1;
            let index = state.started_count;
            state.progress.mark_started(index, name);
            index
        };
        let (start_us, usage, end_us) = (get_time_us(), connection.launch_process(process), get_time_us());
        {
            let mut state = self.lock_state();
            let finished_count = state.started_count - state.progress.count_running() + 1;
            state.progress.mark_finished(Some(index), name, finished_count as u64, None);
        }
        let diagnostics_path: PathBuf = self.build_directory.join(work).join("diagnostics");
        let diagnostics = usage.is_none().then(|| std::fs::read(diagnostics_path).ok()).flatten();
        Execution {
            start_us,
            end_us,
            usage,
            diagnostics: diagnostics.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        }
    }
}

impl Execution {
    pub fn to_step(&self, key: String, command: StepCommand, link_key: Option<String>) -> RecordedStep {
        let Self { start_us, end_us, usage, ref diagnostics } = *self;
        RecordedStep { key, command, start_us, end_us, usage, link_key, diagnostics: diagnostics.clone() }
    }
}
