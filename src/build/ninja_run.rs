//! Runs Ninja on the traced manifest, and follows its output.

use super::background::Priority;
use super::failure::FailureIndicators;
use super::launcher::{self, Launcher, get_work_directory};
use super::managed_directory::hash_key;
use super::plan::Plan;
use super::plan_collector::Task;
use super::progress::Progress;
use super::session::Session;
use crate::build_system::ninja::Graph;
use crate::runner::{Command, Resources, Runner, read_lines};
use anyhow::Result;
use foldhash::HashMap;
use fs_err::File;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::path::Path;

/// Prefixes each of Ninja's status lines, so that compiler output is never mistaken for one.
const STATUS_PREFIX: &str = "\u{1}ck-build-analysis ";

/// The result of a Ninja run.
#[derive(Default)]
pub(super) struct NinjaResult {
    pub succeeded: bool,
    /// The runner failed while Ninja ran, for example because the container stopped.
    runner_error: Option<anyhow::Error>,
    pub failed_units: BTreeSet<usize>,
    /// The output of each failed step, by its first output file.
    pub diagnostics: BTreeMap<String, String>,
    failure_indicators: FailureIndicators,
}

/// Returns the plan indexes of the compiles that Ninja would run, or `None` if its dry run fails.
pub(super) fn list_dirty_compiles(session: &Session) -> Result<Option<BTreeSet<usize>>> {
    let output = session.create_build_runner().capture_output(&create_ninja_command(session).with_arguments(["-n"]))?;
    let indexes =
        output.stdout.lines().filter_map(|line| line.strip_prefix(STATUS_PREFIX)?.rsplit_once(" #")?.1.parse().ok());
    Ok((output.exit_code == 0).then(|| indexes.collect()))
}

/// Writes the traced manifest and calls `list_dirty_compiles`, without building or removing any output.
pub(super) fn predict_dirty_compiles(session: &Session, plan: &Plan) -> Result<Option<BTreeSet<usize>>> {
    Launcher::new(session, plan)?.install_files(session, plan)?;
    list_dirty_compiles(session)
}

/// Describes why the build failed. If the runner no longer starts commands, the runner's error is the cause, whatever
/// Ninja printed.
pub(super) fn describe_failure(session: &Session, ninja_result: &NinjaResult, jobs: u32) -> String {
    match (&Resources::from_runner(session.get_runner()), &ninja_result.runner_error) {
        (Err(error), _) | (_, Some(error)) => format!("{error:#}"),
        (Ok(resources), None) => ninja_result
            .failure_indicators
            .describe_cause(jobs, &session.resources, resources)
            .unwrap_or_else(|| "the build failed".into()),
    }
}

fn create_ninja_command(session: &Session) -> Command {
    Command::new([session.resources.get_ninja_program(), "-f", &launcher::get_manifest_path()])
        .with_working_directory(&session.runner_build_path)
        .with_variable("NINJA_STATUS", format!("{STATUS_PREFIX}%f %t "))
}

pub(super) fn run_ninja(
    session: &Session,
    plan: &Plan,
    jobs: u32,
    submit: &dyn Fn(Task, Priority),
) -> Result<NinjaResult> {
    // Without a goal Ninja would build everything. A shard of a small target can be empty.
    if plan.goals.is_empty() {
        return Ok(NinjaResult { succeeded: true, ..NinjaResult::default() });
    }
    for (index, _) in plan.units.iter().enumerate().filter(|(_, planned)| !planned.is_forced) {
        submit(Task::LoadCached(index), Priority::Low);
    }
    let journal = session.build_directory.get_state_path("work/journal");
    let mut watcher = NinjaWatcher {
        build_directory: &session.build_directory.path,
        plan,
        graph: &session.graph,
        submit,
        indexes_by_id: plan
            .iter_compiles()
            .enumerate()
            .map(|(index, planned)| (hash_key(&planned.unit.key), index))
            .collect(),
        journal: BufReader::new(File::options().create(true).append(true).read(true).open(journal)?),
        progress: Progress::new(session.request.quiet),
        remaining_forced_count: plan.units.iter().filter(|planned| planned.is_forced).count(),
        failed_index: None,
        failed_output: None,
        prints_output: !session.request.keep_going,
        ninja_result: NinjaResult::default(),
    };
    let command = create_ninja_command(session).with_arguments(["-j", &jobs.to_string()]);
    let command = command.with_arguments(session.request.keep_going.then_some("-k0"));
    let result = session.run_supervised(command, |command| {
        read_lines(&session.create_build_runner().start_command(command)?, |line| {
            watcher.process_line(line);
            Ok(())
        })
    });
    crate::system::interrupt::check_interrupt()?;
    Ok(NinjaResult { succeeded: matches!(result, Ok(0)), runner_error: result.err(), ..watcher.ninja_result })
}

/// Follows Ninja's output, which reports when a step ends, and the journal, in which `launch.sh` records when a compile
/// starts.
struct NinjaWatcher<'a> {
    build_directory: &'a Path,
    plan: &'a Plan,
    submit: &'a dyn Fn(Task, Priority),
    indexes_by_id: HashMap<String, usize>,
    journal: BufReader<File>,
    progress: Progress,
    remaining_forced_count: usize,
    /// The plan index of the failed unit whose output Ninja is printing.
    failed_index: Option<usize>,
    /// The first output file of the failed step whose output Ninja is printing.
    failed_output: Option<String>,
    prints_output: bool,
    graph: &'a Graph,
    ninja_result: NinjaResult,
}

impl NinjaWatcher<'_> {
    fn process_line(&mut self, line: Option<&str>) {
        for id in (&mut self.journal).lines().map_while(Result::ok) {
            if let Some(&index) = self.indexes_by_id.get(&id) {
                self.progress.mark_started(index, self.plan.get_compile(index).get_display_name());
            }
        }
        match (line, line.and_then(|line| line.split_once(STATUS_PREFIX))) {
            (_, Some((_, status))) => self.process_status_line(status),
            (Some(line), None) => self.process_output_line(line),
            (None, None) => {}
        }
        self.progress.refresh_display();
    }

    fn process_status_line(&mut self, status: &str) {
        let mut fields = status.splitn(3, ' ');
        let mut parse_number = || fields.next().and_then(|field| field.parse().ok()).unwrap_or(0);
        let (finished_count, total_count) = (parse_number(), parse_number());
        let description = fields.next().unwrap_or_default();
        let index = description
            .strip_prefix('#')
            .and_then(|index| index.parse::<usize>().ok())
            .filter(|&index| index < self.indexes_by_id.len());
        (self.failed_index, self.failed_output) = (None, None);
        let Some((index, planned)) = index.map(|index| (index, self.plan.get_compile(index))) else {
            self.progress.mark_finished(None, description, finished_count, Some(total_count));
            return;
        };
        let status =
            std::fs::read_to_string(self.build_directory.join(get_work_directory(&planned.unit.key)).join("status"))
                .unwrap_or_default();
        if status.trim() == "0" {
            self.remaining_forced_count -= usize::from(planned.is_forced);
            let is_last = self.remaining_forced_count == 0 && self.progress.count_running() <= 1;
            (self.submit)(Task::Measure(index), if is_last { Priority::High } else { Priority::Low });
        } else {
            self.failed_index = Some(index);
            self.ninja_result.failed_units.insert(index);
            self.ninja_result.failure_indicators.record_failed_unit(
                planned.get_display_name(),
                status.trim(),
                self.progress.count_running(),
            );
        }
        self.progress.mark_finished(Some(index), planned.get_display_name(), finished_count, Some(total_count));
    }

    /// Collects the lines between `FAILED: OUTPUTS` and the next status line. Ninja 1.13 adds `[code=N]` to that line.
    fn record_diagnostic(&mut self, line: &str) {
        match (&self.failed_output, line.strip_prefix("FAILED: ")) {
            (None, Some(outputs)) => {
                let outputs = outputs
                    .strip_prefix("[code=")
                    .and_then(|rest| rest.split_once("] "))
                    .map_or(outputs, |(_, rest)| rest);
                // Ninja does not quote the spaces in a path.
                let mut prefixes = outputs.match_indices(' ').map(|(end, _)| &outputs[..end]);
                let output = prefixes.find(|path| self.graph.find_producer(path).is_some()).unwrap_or(outputs.trim());
                self.ninja_result.diagnostics.entry(output.to_owned()).or_default();
                self.failed_output = Some(output.to_owned());
            }
            (Some(output), _) if !line.starts_with("set -- ") && !line.starts_with("ninja: build stopped") => {
                self.ninja_result.diagnostics.entry(output.clone()).or_default().extend([line, "\n"]);
            }
            _ => {}
        }
    }

    fn process_output_line(&mut self, line: &str) {
        self.ninja_result.failure_indicators.record_line(line);
        self.record_diagnostic(line);
        if !self.prints_output {
            return;
        }
        match self.failed_index.map(|index| self.plan.get_compile(index)) {
            // Print the project's original command, which the user can run again by hand.
            Some(planned) if line.starts_with("set -- ") => {
                self.progress.print_line(
                    &shlex::try_join(planned.command.arguments.iter().map(String::as_str)).unwrap_or_default(),
                );
            }
            _ if line == "ninja: no work to do." || line.starts_with("ninja: build stopped: subcommand") => {}
            _ => self.progress.print_line(launcher::unwrap_command(line).as_deref().unwrap_or(line)),
        }
    }
}
