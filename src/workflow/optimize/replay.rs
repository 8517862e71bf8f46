//! Runs compile commands outside the build system, without touching the build's own outputs.

use super::build_unit::BuildUnit;
use super::verifier::{Verifier, ensure_disk_space};
use crate::fix::FileChange;
use crate::runner::{Command, Message, Runner};
use crate::system::interrupt::check_interrupt;
use crate::toolchain::compiler::{CompileCommand, remove_flags};
use anyhow::Result;
use ck_build_profile::profile::count_output_values;
use std::path::Path;
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// Holds the objects of replayed compiles, in the build directory.
const OUTPUT_DIRECTORY: &str = "ck-build-analysis-objects";

#[derive(Clone, PartialEq)]
pub(super) enum CompileResult {
    Passed,
    Failed(String),
    /// The time ended before the compile finished.
    Skipped,
}

#[derive(Clone)]
pub(super) struct CommandResult {
    pub exit_code: i32,
    /// Both stdout and stderr.
    pub output: String,
    pub wall_time: Duration,
}

impl Verifier {
    /// Returns `unit` with a command that writes its object to a scratch path. With `is_syntax_only`, the command
    /// generates no code if the compiler can skip that.
    pub fn redirect_unit(&self, unit: &BuildUnit, is_syntax_only: bool) -> BuildUnit {
        let mut unit = unit.clone();
        let mut arguments = self.redirect_output(&unit.compile.arguments, &unit.unit.key);
        unit.compile.object.clone_from(&arguments[arguments.len() - 1]);
        let command = CompileCommand::from(&unit.unit);
        if is_syntax_only && !command.get_compiler().contains("nvcc") {
            // Under -Werror, clang rejects the options of the phases that do not run.
            arguments.extend(["-fsyntax-only", "-Wno-unused-command-line-argument"].map(str::to_owned));
        }
        unit.compile.arguments = arguments;
        unit
    }

    /// Returns the compile or link `command` of the step `key`, ending with a scratch path as its output.
    pub fn redirect_output(&self, command: &[String], key: &str) -> Vec<String> {
        let build_root = self.baseline.build.profile.provenance.build_root.as_deref().unwrap_or_default();
        let name = crate::build::managed_directory::hash_key(key);
        [remove_outputs(command), vec!["-o".to_owned(), format!("{build_root}/{OUTPUT_DIRECTORY}/{name}.o")]].concat()
    }

    /// Applies `changes`, and creates the directory of the scratch outputs.
    pub fn prepare_replay(&mut self, changes: &[FileChange]) -> Result<()> {
        self.workspace.set_changes(changes)?;
        Ok(fs_err::create_dir_all(self.baseline.build.build_directory.join(Path::new(OUTPUT_DIRECTORY)))?)
    }

    /// Compiles `units`, from [`Self::redirect_unit`], with `changes`. No compile starts after `end_time`, and
    /// a running compile is stopped when the allowed time has passed twice.
    pub fn replay_compiles(
        &mut self,
        units: &[BuildUnit],
        changes: &[FileChange],
        end_time: Option<Instant>,
    ) -> Result<Vec<CompileResult>> {
        self.prepare_replay(changes)?;
        let create_command = |BuildUnit { compile, .. }: &BuildUnit| {
            Command::new(&compile.arguments)
                .with_working_directory(&compile.directory)
                .with_variable("SOURCE_DATE_EPOCH", "0")
        };
        let commands: Vec<_> = units.iter().map(create_command).collect();
        let stop_time = end_time.map(|time| time + time.saturating_duration_since(Instant::now()));
        let results = self.workspace.run_with_runner(|runner| {
            let results = run_commands(runner, &commands, self.job_count as usize, end_time, stop_time)?;
            if results.iter().any(Option::is_none) {
                self.workspace.stop_processes()?;
            }
            Ok(results)
        })?;
        let to_compile_result = |result: Option<CommandResult>| match result {
            Some(CommandResult { exit_code: 0, .. }) => CompileResult::Passed,
            Some(result) => CompileResult::Failed(result.output),
            None => CompileResult::Skipped,
        };
        Ok(results.into_iter().map(to_compile_result).collect())
    }
}

/// Removes the options that name an output. Also removes clang's precompiled header, which may not be built; CMake
/// passes its source with `-include` as well.
fn remove_outputs(command: &[String]) -> Vec<String> {
    let has_cmake_header =
        command.array_windows().any(|[first, second]| first == "-Xclang" && second == "-include-pch");
    let kept_arguments = remove_flags(command, |flag| match flag {
        "-include-pch" if has_cmake_header => Some(1),
        "-Winvalid-pch" => Some(0),
        _ => count_output_values(flag),
    });
    kept_arguments.into_iter().map(str::to_owned).collect()
}

/// Runs up to `job_count` of `commands` at a time. A command that has not started by `end_time` gives `None`.
/// So does one that still runs at `stop_time`, which the caller must then stop.
pub(super) fn run_commands(
    runner: &dyn Runner,
    commands: &[Command],
    job_count: usize,
    end_time: Option<Instant>,
    stop_time: Option<Instant>,
) -> Result<Vec<Option<CommandResult>>> {
    let mut results = vec![None; commands.len()];
    let mut pending =
        commands.iter().enumerate().take_while(|_| end_time.is_none_or(|time| Instant::now() < time)).fuse();
    let mut running = Vec::new();
    loop {
        check_interrupt()?;
        for (index, command) in pending.by_ref().take(job_count - running.len()) {
            running.push((index, runner.start_command(command)?, Vec::new(), Instant::now()));
        }
        if running.is_empty() || stop_time.is_some_and(|time| Instant::now() >= time) {
            return Ok(results);
        }
        std::thread::sleep(POLL_INTERVAL);
        for (index, messages, output, start_time) in &mut running {
            for message in messages.try_iter() {
                match message {
                    Message::Stdout(bytes) | Message::Stderr(bytes) => output.extend(bytes),
                    Message::Exit(exit_code) => {
                        let output = String::from_utf8_lossy(output).into_owned();
                        ensure_disk_space(&output)?;
                        results[*index] =
                            Some(CommandResult { exit_code: exit_code?, output, wall_time: start_time.elapsed() });
                    }
                }
            }
        }
        running.retain(|(index, ..)| results[*index].is_none());
    }
}
