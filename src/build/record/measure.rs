//! Analyzes the traces of one recorded command, which can have several sources.

use super::step::{CompileTask, PendingUnit};
use crate::build::collect::{CollectedUnit, Collector, FinishedCompile};
use crate::build::instrumentation::Instrumentation;
use crate::build::job_traces::{self, RecordedJob};
use crate::system::files::remove_path;
use crate::toolchain::compiler::CompileCommand;
use anyhow::Result;
use ck_build_profile::profile::{Recorder, ResourceUsage, SkippedTrace, Unit, UntracedReason};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Returns one result for each of the task's units.
pub(super) fn measure_units(
    collector: &Collector,
    task: &CompileTask,
    core_count: usize,
    recorder: &Recorder,
) -> Result<Vec<CollectedUnit>> {
    let mut jobs_by_unit: Vec<Vec<RecordedJob>> = task.units.iter().map(|_| Vec::new()).collect();
    for job in job_traces::read_jobs(&task.work_directory) {
        if let Some(index) = find_unit_index(&task.units, &job) {
            jobs_by_unit[index].push(job);
        }
    }
    let has_jobs = jobs_by_unit.iter().any(|jobs| !jobs.is_empty());
    let mut results = Vec::new();
    for (PendingUnit { unit, trace_object, .. }, jobs) in task.units.iter().zip(jobs_by_unit) {
        if !has_jobs && !results.is_empty() {
            let untraced_reason = Some(UntracedReason::SharedCommand);
            let unit = Unit { usage: Some(ResourceUsage::default()), untraced_reason, ..unit.clone() };
            results.push(CollectedUnit { unit, skipped: Vec::new(), traces: Vec::new() });
            continue;
        }
        let job_usage = sum_job_usage(&jobs);
        let command = CompileCommand { arguments: unit.command.clone(), ..task.instrumentation.command.clone() };
        let instrumentation = &Instrumentation { command, ..task.instrumentation.clone() };
        let work_directory = task.work_directory.clone();
        let compile = FinishedCompile { unit, instrumentation, work_directory, object_path: trace_object, jobs };
        let mut result = collector.measure_unit(&compile, core_count, recorder)?;
        (collector.to_host_path)(trace_object).map(|object_copy| remove_path(&object_copy)).transpose()?;
        if has_jobs && (task.has_link || task.units.len() > 1) {
            result.unit.usage = job_usage;
            result.unit.wall_us = Some(result.unit.compute_traced_us().max(job_usage.map_or(0, |usage| usage.cpu_us)));
        }
        results.push(result);
    }
    remove_path(&task.work_directory)?;
    Ok(results)
}

/// Returns the index of the unit that `job` belongs to. With `-save-temps`, only `-main-file-name` names the source.
fn find_unit_index(units: &[PendingUnit], job: &RecordedJob) -> Option<usize> {
    if let [_] = units {
        return Some(0);
    }
    let arguments = std::fs::read(job.trace_path.with_extension("arguments")).ok()?;
    let arguments = String::from_utf8_lossy(&arguments);
    let input = arguments.lines().rfind(|argument| units.iter().any(|unit| unit.source_argument == *argument));
    let main_file_name = arguments.lines().skip_while(|argument| *argument != "-main-file-name").nth(1)?;
    let has_name = |unit: &PendingUnit| Path::new(&unit.source_argument).ends_with(main_file_name);
    let exact_index = units.iter().position(|unit| input == Some(&unit.source_argument) && has_name(unit));
    exact_index.or_else(|| units.iter().position(has_name))
}

fn sum_job_usage(jobs: &[RecordedJob]) -> Option<ResourceUsage> {
    jobs.iter().filter_map(|job| job.usage).reduce(|total, usage| ResourceUsage {
        cpu_us: total.cpu_us + usage.cpu_us,
        peak_memory_bytes: total.peak_memory_bytes.max(usage.peak_memory_bytes),
    })
}

/// The results of all of a recording's tasks.
pub(super) struct MeasuredUnits {
    /// By key.
    pub units: BTreeMap<String, Unit>,
    pub skipped: Vec<SkippedTrace>,
    pub traces: Vec<(String, Vec<PathBuf>)>,
    pub compilers: BTreeSet<String>,
}

impl MeasuredUnits {
    /// A task that failed leaves its units without measurements.
    pub fn from_results(results: Vec<(CompileTask, Result<Vec<CollectedUnit>>)>) -> Self {
        let (mut units, mut skipped, mut traces, mut compilers) =
            (BTreeMap::new(), Vec::new(), Vec::new(), BTreeSet::new());
        for (task, result) in results {
            compilers.insert(task.instrumentation.compiler.name);
            match result {
                Ok(results) => results.into_iter().for_each(|collected| {
                    skipped.extend(collected.skipped);
                    traces.push((collected.unit.key.clone(), collected.traces));
                    units.insert(collected.unit.key.clone(), collected.unit);
                }),
                Err(error) => task.units.into_iter().for_each(|pending| {
                    skipped.push(SkippedTrace {
                        path: pending.unit.key.clone(),
                        reason: format!("could not be measured: {error:#}"),
                    });
                    units.insert(pending.unit.key.clone(), pending.unit);
                }),
            }
        }
        Self { units, skipped, traces, compilers }
    }
}
