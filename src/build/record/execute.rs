//! Runs a command under the supervisor, and assembles the profile.

use super::interceptor::{Interceptor, Recording};
use super::launch::TRACES_DIRECTORY;
use super::measure::MeasuredUnits;
use super::step::CompileTask;
use super::{measure, supervisor, timeline};
use crate::build::background::{Priority, run_tasks_during_build};
use crate::build::collect::Collector;
use crate::build::compress::TraceCleanup;
use crate::build::managed_directory::STATE_DIRECTORY;
use crate::build::outcome::BuildOutcome;
use crate::build::profile_store::ProfileStore;
use crate::build::session::Session;
use crate::build::{execute, launcher, link_steps};
use crate::build_system::compile_database::{self, Entry};
use crate::document::{format_duration, format_quantity};
use crate::runner::{Command, read_lines};
use crate::system::files::remove_path;
use anyhow::Result;
use ck_build_profile::profile::{HOST, InputWarning, PathMapper, Provenance, Recorder, StepKind, Unit};
use ck_build_supervisor::protocol::{EXECUTABLE_NAME, Notice};
use std::collections::{BTreeSet, VecDeque};
use std::path::Path;
use std::sync::mpsc::channel;

/// The number of output lines that a quiet build prints if it fails.
const FAILURE_LINE_COUNT: usize = 40;

pub struct RecordedCommand {
    pub command: Command,
    /// The profile's name.
    pub title: String,
    pub uses_wrappers: bool,
    /// The command gets this process's standard streams. Otherwise its output goes to stderr, unless the build is quiet.
    pub is_foreground: bool,
}

/// Returns the outcome and the command's exit code. A failed command still gives a profile, which is marked as partial.
pub fn record_command(session: Session, recorded: &RecordedCommand) -> Result<(BuildOutcome, i32)> {
    let (build_directory, state_directory) =
        (session.build_directory.path.clone(), session.build_directory.get_state_path(""));
    supervisor::install_supervisor(&state_directory)?;
    launcher::install_scripts(&session)?;
    remove_path(&build_directory.join(TRACES_DIRECTORY))?;
    let (project_root, mounts) = (&*session.configuration.source, session.get_runner().mounts());
    let interceptor = Interceptor::new(&session);
    let provenance = Provenance {
        build_root: Some(project_root.to_owned()),
        ..execute::describe_session(&session, &recorded.title)
    };
    let (recorder, core_count) = (Recorder::new()?, session.resources.machine.core_count);
    let (analyzed_traces, trace_receiver) = channel();
    let mut trace_cleanup = TraceCleanup::start(session.settings.keep_traces.value, trace_receiver, core_count);
    let to_host_path = |path: &str| crate::runner::to_host_path(mounts, &Path::new(project_root).join(path));
    let (exit_code, results) = {
        let collector = Collector {
            build_directory: &build_directory,
            provenance: &provenance,
            to_host_path: &to_host_path,
            analyzed_traces,
        };
        let run_task = |task: &CompileTask, core_count| measure::measure_units(&collector, task, core_count, &recorder);
        run_tasks_during_build(core_count, run_task, |submit| {
            let handle_connection =
                |stream| interceptor.handle_connection(stream).into_iter().for_each(|task| submit(task, Priority::Low));
            supervisor::serve_connections(&state_directory, handle_connection, || {
                interceptor.list_slow_compiles_during(|| run_supervisor(&session, recorded))
            })
        })?
    };
    let Recording { mut steps, notices, errors, .. } = interceptor.state.into_inner().expect("no update panics");
    let MeasuredUnits { mut units, skipped, traces, compilers } = MeasuredUnits::from_results(results);
    // A step that fails in a successful build is a feature test.
    steps.retain(|step| step.usage.is_some() || exit_code != 0);
    let failed_compiles = steps.iter().filter(|step| step.usage.is_none() && step.command.kind == StepKind::Compile);
    units.extend(failed_compiles.map(|step| (step.key.clone(), step.create_failed_unit())));
    // Each `-l` has a candidate path in each `-L` directory.
    let outputs: foldhash::HashSet<String> = steps.iter().map(|step| step.command.output.clone()).collect();
    for step in steps.iter_mut().filter(|step| step.command.kind == StepKind::Link) {
        step.command
            .inputs
            .retain(|input| outputs.contains(input) || to_host_path(input).is_some_and(|path| path.exists()));
    }
    timeline::separate_shared_commands(&mut steps, &mut units);
    let timeline = Some(timeline::build_timeline(&mut steps, &mut units)).filter(|timeline| !timeline.steps.is_empty());
    let entries: Vec<Entry> = units.values().filter_map(|unit| Entry::from_unit(unit, &provenance)).collect();
    compile_database::write_entries(&build_directory.join(compile_database::FILE_NAME), &entries)?;

    let source_root =
        timeline::select_source_root(project_root, units.values().filter_map(|unit| unit.source.as_deref())).to_owned();
    let path_mapper = PathMapper::new(Some(&source_root), Some(project_root));
    let resolve_source =
        |unit: Unit| Unit { source: unit.source.as_ref().map(|path| path_mapper.resolve_source(path)), ..unit };
    let units: Vec<Unit> = units.into_values().map(resolve_source).collect();
    if let Some(timeline) = timeline.as_ref().filter(|_| exit_code == 0 && !units.is_empty()) {
        let (count, duration) = (format_quantity(units.len(), "unit"), format_duration(timeline.compute_wall_us()));
        session.request.log_progress(&format!("Recorded {count} in {duration}"));
    }
    let architectures: BTreeSet<&str> =
        units.iter().flat_map(|unit| &unit.passes).map(|pass| &*pass.arch).filter(|&arch| arch != HOST).collect();
    let gpu_targets = Some(Vec::from_iter(architectures).join(", ")).filter(|names| !names.is_empty());
    let provenance = Provenance {
        build_failed: exit_code != 0,
        compilers: compilers.into_iter().collect(),
        gpu: gpu_targets.as_ref().map(|names| format!("{names} ({})", session.configuration.gpu)),
        gpu_targets,
        source_root: Some(source_root.clone()),
        ..provenance
    };
    let mut profile = recorder.finish(provenance, units, timeline, skipped);
    profile.input_warnings = list_warnings(&notices, errors);
    link_steps::collect_steps(&build_directory, &mut profile)?;
    timeline::correct_link_usage(&mut profile, &steps);
    let profile = profile.merge_path_aliases(&to_host_path)?;
    let keys: Vec<&str> = profile.units.iter().map(|unit| &*unit.key).collect();
    let previous_profile = ProfileStore::new(&session.settings.project).load_previous_profile(&recorded.title, &keys);
    trace_cleanup.build_directory = Some(session.build_directory);
    let outcome = BuildOutcome {
        profile,
        previous_profile,
        build_directory,
        traces,
        diagnostics: steps.iter().filter_map(|step| Some((step.key.clone(), step.diagnostics.clone()?))).collect(),
        steps: steps.into_iter().map(|step| (step.key, step.command)).collect(),
        other_units: Vec::new(),
        environment: session.configuration.build_environment,
        trace_cleanup,
    };
    Ok((outcome, exit_code))
}

fn run_supervisor(session: &Session, recorded: &RecordedCommand) -> Result<i32> {
    let program = format!("{}/{STATE_DIRECTORY}/{EXECUTABLE_NAME}", session.runner_build_path);
    let mut command = recorded.command.clone();
    command.arguments.splice(..0, [program, if recorded.uses_wrappers { "wrappers" } else { "auto" }.into()]);
    command.environment.splice(..0, session.configuration.build_environment.iter().cloned());
    if recorded.is_foreground {
        return session.run_supervised(command, |command| session.environment.run_in_foreground(command.clone()));
    }
    let mut last_lines = VecDeque::new();
    let exit_code = session.run_supervised(command, |command| {
        read_lines(&session.get_runner().start_command(command)?, |line| {
            match line {
                Some(line) if session.request.quiet => {
                    last_lines.push_back(line.to_owned());
                    last_lines.drain(..last_lines.len().saturating_sub(FAILURE_LINE_COUNT));
                }
                Some(line) => log_info!("{line}"),
                None => {}
            }
            Ok(())
        })
    })?;
    if exit_code != 0 && !session.request.keep_going {
        last_lines.iter().for_each(|line| log_info!("{line}"));
        log_info!("error: the build command failed with exit code {exit_code}");
    }
    Ok(exit_code)
}

fn list_warnings(notices: &BTreeSet<(Notice, String)>, errors: Vec<String>) -> Vec<InputWarning> {
    let notices: Vec<_> = notices.iter().collect();
    let create_warning = |group: &[&(Notice, String)]| {
        let programs: Vec<String> = group.iter().map(|(_, subject)| subject.clone()).collect();
        match group[0].0 {
            Notice::Wrappers => InputWarning::RecordedWithWrappers { reason: programs.join("; ") },
            Notice::Privileged => InputWarning::SetuidDisabled { programs },
            Notice::Unreachable => InputWarning::CompilersUnreachable { programs },
            Notice::RemoteExecutor => InputWarning::RemoteExecutors { programs },
        }
    };
    let unrecorded =
        errors.first().map(|error| InputWarning::StepsNotRecorded { step_count: errors.len(), error: error.clone() });
    notices.chunk_by(|left, right| left.0 == right.0).map(create_warning).chain(unrecorded).collect()
}
