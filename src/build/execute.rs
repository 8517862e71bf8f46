//! Builds a plan and assembles the profile.

use super::background::run_tasks_during_build;
use super::collect::{CollectedUnit, Collector};
use super::compress::TraceCleanup;
use super::configuration::GPU_SET_BY_PROJECT;
use super::launcher::Launcher;
use super::ninja_run::{describe_failure, list_dirty_compiles, run_ninja};
use super::outcome::BuildOutcome;
use super::plan::{Plan, PlannedCompile};
use super::plan_collector::{PlanCollector, Task};
use super::profile_store::ProfileStore;
use super::session::Session;
use super::{jobs, link_steps, step_commands};
use crate::build_system::ninja::{self, Log};
use crate::document::{format_duration, format_quantity};
use crate::system::files::remove_path;
use crate::system::git::run_git;
use anyhow::Result;
use ck_build_profile::profile::{
    HOST, InputWarning, Profile, Provenance, Recorder, SkippedTrace, StepKind, Unit, UnitState, UntracedReason,
};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::mpsc::channel;

/// Runs Ninja on `plan`. A failed build still returns a profile, which is marked as partial.
pub(super) fn execute_plan(session: Session, plan: &Plan) -> Result<BuildOutcome> {
    let build_directory = session.build_directory.path.clone();
    let launcher = Launcher::new(&session, plan)?;
    let keys: Vec<&str> = plan.units.iter().map(|planned| &*planned.unit.key).collect();
    let previous_profile = ProfileStore::new(&session.settings.project).load_previous_profile(&plan.title, &keys);
    let jobs = select_job_count(&session, plan, previous_profile.as_ref());
    launcher.install_files(&session, plan)?;
    for planned in plan.units.iter().filter(|planned| planned.is_forced) {
        remove_path(&build_directory.join(&planned.unit.key))?;
    }
    if session.request.rerun_custom_steps {
        super::rerun::remove_custom_outputs(&session, plan)?;
    }
    if plan.goals.iter().all(|&goal| session.graph.get_summary(goal).get_kind() == StepKind::Compile) {
        // Ninja learns which edge produces an imported module only from a dyndep file that it has just built.
        session
            .graph
            .list_dyndep_files(&plan.dependencies)
            .into_iter()
            .try_for_each(|file| remove_path(&build_directory.join(file)))?;
    }
    // Ninja discards a log of another version, so an unreadable log counts as empty.
    let log_before = Log::read(&build_directory).unwrap_or_default();
    let (recorder, provenance) = (Recorder::new()?, create_provenance(&session, plan, &launcher));
    let (analyzed_traces, trace_receiver) = channel();
    let mut trace_cleanup = TraceCleanup::start(session.settings.keep_traces.value, trace_receiver, jobs);
    let (mount, runner_build_path) = (session.get_runner().mounts(), Path::new(&session.runner_build_path));
    let to_host_path = |path: &str| crate::runner::to_host_path(mount, &runner_build_path.join(path));
    let (ninja_result, collected) = {
        let collector = Collector {
            build_directory: &build_directory,
            provenance: &provenance,
            to_host_path: &to_host_path,
            analyzed_traces,
        };
        let collector = PlanCollector { collector, plan, launcher: &launcher, recorder: &recorder };
        let run_task = |task: &Task, core_count| collector.run_task(*task, core_count);
        run_tasks_during_build(jobs, run_task, |submit| run_ninja(&session, plan, jobs, submit))?
    };
    let mut collected = BTreeMap::from_iter(collected);
    if !ninja_result.succeeded && !session.request.keep_going {
        log_info!("error: {}", describe_failure(&session, &ninja_result, jobs));
    }

    let log = Log::read(&build_directory)?;
    let latest_rows = log.index_latest_rows();
    let dirty_indexes = match ninja_result.succeeded {
        true => BTreeSet::new(),
        // If the runner no longer works, no earlier measurement is known to be current.
        false => list_dirty_compiles(&session).ok().flatten().unwrap_or_else(|| (0..plan.units.len()).collect()),
    };
    crate::system::interrupt::check_interrupt()?;
    let (mut units, mut skipped, mut traces) = (Vec::new(), Vec::new(), Vec::new());
    for (index, planned) in plan.units.iter().enumerate() {
        let result = collected
            .remove(&Task::Measure(index))
            .or_else(|| collected.remove(&Task::LoadCached(index)).filter(|_| !dirty_indexes.contains(&index)));
        let Some(CollectedUnit { unit, skipped: unit_skipped, traces: paths }) =
            result.map(|result| result.unwrap_or_else(|error| create_failed_result(planned, &error)))
        else {
            let state =
                if ninja_result.failed_units.contains(&index) { UnitState::Failed } else { UnitState::NotBuilt };
            units.push(Unit { state, ..planned.unit.clone() });
            continue;
        };
        skipped.extend(unit_skipped);
        traces.extend((unit.state == UnitState::Built).then(|| (unit.key.clone(), paths)));
        units.push(Unit { wall_us: latest_rows.get(&*unit.key).map(|row| row.compute_duration_us()), ..unit });
    }
    let mut timeline = ninja::build_timeline(log.list_rows_since(&log_before), Some(&session.graph))?;
    // The timeline must not count the job slots that a pool leaves empty as idle.
    let pool_limit =
        plan.units.iter().map(|planned| planned.pool_depth.unwrap_or(jobs)).max().filter(|&depth| depth < jobs);
    let mut warnings = session.warnings.clone();
    warnings.extend(pool_limit.map(|pool_depth| InputWarning::JobPoolLimit { pool_depth, jobs }));
    timeline.job_count = Some(pool_limit.unwrap_or(jobs));
    if ninja_result.succeeded {
        session.request.log_progress(&format!(
            "Built {} in {}",
            format_quantity(traces.len(), "unit"),
            format_duration(timeline.compute_wall_us())
        ));
    }
    let (gpu, gpu_targets) = provenance
        .gpu
        .map(|description| describe_built_gpus(description, &session.configuration.gpu_targets, &units, &mut warnings))
        .unzip();
    let provenance = Provenance { build_failed: !ninja_result.succeeded, gpu, gpu_targets, ..provenance };
    let mut profile =
        recorder.finish(provenance, units, Some(timeline).filter(|timeline| !timeline.steps.is_empty()), skipped);
    profile.excluded_unit_keys = plan.excluded_units.keys().cloned().collect();
    profile.excluded_unit_targets =
        plan.excluded_units.iter().filter_map(|(key, target)| Some((key.clone(), target.clone()?))).collect();
    profile.input_warnings = warnings;
    link_steps::collect_steps(&build_directory, &mut profile)?;
    super::digest::add_input_digests(&session, plan, &mut profile)?;
    let profile = profile.merge_path_aliases(&to_host_path)?;
    let steps = step_commands::list_step_commands(&session, plan)?;
    let other_units = step_commands::list_other_units(&session, &profile)?;
    trace_cleanup.build_directory = Some(session.build_directory);
    Ok(BuildOutcome {
        profile,
        previous_profile,
        build_directory,
        traces,
        steps,
        diagnostics: ninja_result.diagnostics,
        other_units,
        environment: session.configuration.build_environment,
        trace_cleanup,
    })
}

/// Returns the description and the names of the GPU targets that `units` were built for. A project can ignore
/// `requested_targets`, which adds a warning to `warnings`.
fn describe_built_gpus(
    description: String,
    requested_targets: &str,
    units: &[Unit],
    warnings: &mut Vec<InputWarning>,
) -> (String, String) {
    let architectures = units.iter().flat_map(|unit| &unit.passes).map(|pass| &*pass.arch);
    let built_targets: Vec<&str> =
        architectures.filter(|&arch| arch != HOST).collect::<BTreeSet<_>>().into_iter().collect();
    let is_requested =
        |arch: &&str| requested_targets.contains(arch.trim_start_matches("sm_").split(':').next().unwrap_or(arch));
    if description == GPU_SET_BY_PROJECT {
        let built_targets = built_targets.join(", ");
        return (format!("{built_targets} ({description})"), built_targets);
    }
    if !requested_targets.contains(char::is_numeric) || built_targets.iter().all(is_requested) {
        return (description, requested_targets.to_owned());
    }
    let built_targets = built_targets.join(", ");
    warnings.push(InputWarning::GpuTargetOverridden {
        requested: requested_targets.to_owned(),
        built: built_targets.clone(),
    });
    (format!("{built_targets} ({GPU_SET_BY_PROJECT})"), built_targets)
}

/// Returns the result for a unit whose measurement failed, so that the other units still produce a profile.
fn create_failed_result(planned: &PlannedCompile, error: &anyhow::Error) -> CollectedUnit {
    let skipped =
        vec![SkippedTrace { path: planned.unit.key.clone(), reason: format!("could not be measured: {error:#}") }];
    CollectedUnit {
        unit: Unit { untraced_reason: Some(UntracedReason::MalformedTrace), ..planned.unit.clone() },
        skipped,
        traces: Vec::new(),
    }
}

fn select_job_count(session: &Session, plan: &Plan, previous_profile: Option<&Profile>) -> u32 {
    let (jobs, reason) = match &session.settings.jobs {
        Some(jobs) => (jobs.value.get(), format!("from {}", jobs.origin)),
        None => {
            let has_device_code = plan.units.iter().any(|planned| planned.command.has_device_code());
            jobs::select_job_count(&session.resources, previous_profile, has_device_code)
        }
    };
    session.request.log_progress(&format!(
        "Building with -j {jobs} ({reason}), granularity {} µs",
        session.settings.granularity_us.value
    ));
    jobs
}

pub(super) fn create_provenance(session: &Session, plan: &Plan, launcher: &Launcher) -> Provenance {
    let compilers: BTreeSet<_> = plan.units.iter().map(|planned| launcher.get_compiler(planned).name.clone()).collect();
    let has_device_code = plan.units.iter().any(|planned| planned.command.has_device_code());
    Provenance {
        compilers: compilers.into_iter().collect(),
        gpu: has_device_code.then(|| session.configuration.gpu.clone()),
        only_globs: session.request.only_globs.clone(),
        shard_plan: plan.shard_plan.clone(),
        ..describe_session(session, &plan.title)
    }
}

/// Returns the provenance that does not depend on what is compiled.
pub(super) fn describe_session(session: &Session, title: &str) -> Provenance {
    let (settings, source) = (session.settings, &session.settings.source_dir);
    let commit = run_git(source, ["rev-parse", "HEAD"]).ok();
    let read_git_status =
        || run_git(source, ["--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "."]);
    Provenance {
        created: jiff::Timestamp::now(),
        project: Some(settings.project.settings.name.clone()),
        code: Some(settings.project.settings.code.clone()),
        target: title.to_owned(),
        is_dirty: commit.is_some() && read_git_status().is_ok_and(|changes| !changes.is_empty()),
        commit,
        source_root: Some(session.configuration.source.clone()),
        build_root: Some(session.runner_build_path.clone()),
        granularity_us: Some(settings.granularity_us.value),
        image: session.environment.as_container().map(|container| container.describe_image()),
        build_options: Some(settings.record_options(session.environment.as_container().is_none())),
        machine: Some(session.resources.machine.clone()),
        shards: session.request.shard.iter().map(|shard| (shard.number, shard.count)).collect(),
        ..Provenance::default()
    }
}
