//! Measures a unit of a Ninja build and stores its record, or loads the record of a unit that is up to date.

use super::collect::{CollectedUnit, Collector, FinishedCompile};
use super::job_traces;
use super::launcher::{Launcher, get_work_directory};
use super::managed_directory::UnitRecord;
use super::plan::Plan;
use crate::system::files::remove_path;
use anyhow::Result;
use ck_build_profile::profile::{Provenance, Recorder, UnitState};
use rustix::fs::{MemfdFlags, memfd_create};

/// Each variant holds the unit's plan index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Task {
    /// The unit's compile succeeded, so its traces are analyzed.
    Measure(usize),
    /// The unit may be up to date. Its record is loaded early, so that the report does not wait for it.
    LoadCached(usize),
}

pub(super) struct PlanCollector<'a> {
    pub collector: Collector<'a>,
    pub plan: &'a Plan,
    pub launcher: &'a Launcher,
    pub recorder: &'a Recorder,
}

impl PlanCollector<'_> {
    pub fn run_task(&self, task: Task, core_count: usize) -> Result<CollectedUnit> {
        let (Task::Measure(index) | Task::LoadCached(index)) = task;
        let (planned, build_directory) = (self.plan.get_compile(index), self.collector.build_directory);
        let record = UnitRecord::new(build_directory, &planned.unit.key);
        let (profile, traces) = match task {
            Task::LoadCached(_) => (record.load_profile()?, Vec::new()),
            Task::Measure(_) => {
                let work_directory = build_directory.join(get_work_directory(&planned.unit.key));
                let compile = FinishedCompile {
                    unit: &planned.unit,
                    instrumentation: self.launcher.get_instrumentation(planned),
                    jobs: job_traces::read_jobs(&work_directory),
                    work_directory,
                    object_path: &planned.unit.key,
                };
                // The tables of one unit are small, and a file on disk would cost more than analyzing a trivial unit.
                let recorder = Recorder::from_file(memfd_create("unit", MemfdFlags::CLOEXEC)?.into());
                let CollectedUnit { unit, skipped, traces } =
                    self.collector.measure_unit(&compile, core_count, &recorder)?;
                remove_path(&compile.work_directory)?;
                let provenance = Provenance {
                    compilers: vec![self.launcher.get_compiler(planned).name.clone()],
                    ..self.collector.provenance.clone()
                };
                let profile = recorder.finish(provenance, vec![unit], None, skipped);
                // Without a record, the next run measures a unit with a damaged trace again.
                if profile.skipped_traces.is_empty() {
                    record.save_profile(&profile)?;
                }
                (profile, traces)
            }
        };
        let mut unit =
            profile.units.first().map_or(Ok(planned.unit.clone()), |unit| self.recorder.copy_unit(&profile, unit))?;
        unit.state = if task == Task::LoadCached(index) { UnitState::Reused } else { UnitState::Built };
        Ok(CollectedUnit { unit, skipped: profile.skipped_traces, traces })
    }
}
