//! The state that all checks share: the scratch copy, the measured baseline and the time budget.

use super::budget::Budget;
use super::dependents::IncludeIndex;
use super::measured_build::{MeasuredBuild, has_unrecorded_inputs};
use super::objection::{Objection, ensure_no_objections, find_first_error};
use super::scope::{Scope, find_owner};
use super::workspace::Workspace;
use crate::advice::Rejection;
use crate::build::{self, Rebuild, Request};
use crate::config::{BuildSettings, Setting};
use crate::document::{format_duration, format_quantity};
use crate::equivalence::Snapshot;
use crate::fix::FileChange;
use anyhow::{Result, bail, ensure};
use foldhash::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

/// A successful build, with the hashes of its objects.
#[derive(Clone)]
pub(super) struct Trial {
    pub build: MeasuredBuild,
    pub snapshot: Snapshot,
}

pub(super) struct Verifier {
    pub user_settings: BuildSettings,
    pub workspace: Workspace,
    /// A second scratch copy, which exists once two sides had to be built at the same time or alternately.
    pub reference_workspace: Option<Workspace>,
    pub index: IncludeIndex,
    pub budget: Budget,
    pub job_count: u32,
    pub configure_time: Duration,
    pub baseline: Trial,
    /// The last build in `workspace`, which may have failed.
    last_build: MeasuredBuild,
    /// The last snapshot with summaries, which the next one reuses.
    pub summarized_snapshot: Option<Snapshot>,
    /// The result of each paired measurement, by the fingerprints of its units.
    pub paired_ratios: HashMap<Vec<u64>, f64>,
    pub have_tests_passed: bool,
}

/// When a run started, and how long it may take.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub start_time: Instant,
    pub time_limit: Option<Duration>,
    pub configure_time: Duration,
}

impl Verifier {
    /// Builds the unchanged target in `workspace` from clean.
    pub fn measure_baseline(user_settings: &BuildSettings, mut workspace: Workspace, timing: Timing) -> Result<Self> {
        log_info!("Building the baseline without traces");
        workspace.prepare_build(&[])?;
        let request = Request { lists_other_units: true, ..workspace.create_request(Rebuild::All) };
        let outcome = workspace.run_build(&request)?;
        if outcome.profile.provenance.build_failed {
            let output = outcome.diagnostics.values().next().map_or("", |output| output.trim());
            bail!("the target does not build before any change:\n{output}");
        }
        let index =
            IncludeIndex::scan_directories(&[workspace.checkout.get_root_directory(), &outcome.build_directory]);
        let build = MeasuredBuild::new(&outcome, &[], &workspace.settings.source_dir, &index, None);
        let timeline = outcome.profile.timeline.as_ref();
        let job_count = timeline.map_or(1, |timeline| timeline.count_job_slots());
        // The default job count depends on the free memory, which must not vary between the two sides.
        workspace.settings.jobs =
            workspace.settings.jobs.take().or(NonZeroU32::new(job_count).map(Setting::from_default));
        let wall_us = timeline.map_or(0, |timeline| timeline.compute_wall_us());
        log_info!(
            "Baseline: {}, {} of CPU time, {} of wall time at -j {job_count}",
            format_quantity(build.units.len(), "unit"),
            format_duration(build.compute_cpu_us()),
            format_duration(wall_us)
        );
        let build = MeasuredBuild { clean_wall_us: Some(wall_us), ..build };
        let mut baseline = capture_trial(&workspace, build.clone())?;
        baseline.snapshot.keep_generated_files(&outcome.build_directory)?;
        Ok(Self {
            user_settings: user_settings.clone(),
            reference_workspace: None,
            budget: Budget::new(timing.start_time, timing.time_limit, Duration::from_micros(wall_us)),
            configure_time: timing.configure_time,
            last_build: build,
            baseline,
            summarized_snapshot: None,
            paired_ratios: HashMap::default(),
            have_tests_passed: false,
            workspace,
            index,
            job_count,
        })
    }

    /// Builds the target with `changes`. A failed step is an objection to the one of `scopes` that contains it.
    pub fn build_changes(
        &mut self,
        changes: &[FileChange],
        scopes: &[Scope],
        rebuild: Rebuild,
    ) -> Result<MeasuredBuild> {
        let edited_files = self.index.find_dependents(self.workspace.prepare_build(changes)?);
        for unit in self.last_build.units.iter().filter(|unit| has_unrecorded_inputs(unit)) {
            if edited_files.matches_any(&unit.input_names) {
                build::remove_output(&self.last_build.build_directory, &unit.unit.key)?;
            }
        }
        let request = Request { lists_other_units: true, ..self.workspace.create_request(rebuild) };
        let reject_build = |stderr: String| Objection::from_rejection(None, Rejection::LinkError { stderr });
        let outcome = self.workspace.run_build(&request);
        if let Some(message) = outcome.as_ref().err().map(|error| format!("{error:#}")) {
            ensure_disk_space(&message)?;
            ensure_no_objections(message.contains("CMake Error").then(|| reject_build(message)))?;
        }
        let outcome = outcome?;
        let source_directory = &self.workspace.settings.source_dir;
        let build = MeasuredBuild::new(&outcome, changes, source_directory, &self.index, Some(&self.last_build));
        self.last_build = build.clone();
        let mut objections = Vec::new();
        for (output, stderr) in &build.diagnostics {
            ensure_disk_space(stderr)?;
            objections.push(match build.units.iter().find(|unit| unit.unit.key == *output) {
                Some(unit) => {
                    Objection::from_rejection(find_owner(scopes, unit), unit.create_compile_error(stderr.clone()))
                }
                None => reject_build(stderr.clone()),
            });
        }
        ensure_no_objections(objections)?;
        ensure!(!outcome.profile.provenance.build_failed, "the build in the scratch copy failed without a failed step");
        self.workspace.checkout.ensure_isolated(&self.workspace.settings, &outcome)?;
        Ok(build)
    }

    /// Builds what `changes` put out of date. The steps that are the same in `reference` keep its times.
    pub fn run_trial(&mut self, changes: &[FileChange], scopes: &[Scope], reference: &Trial) -> Result<Trial> {
        let mut build = self.build_changes(changes, scopes, Rebuild::OutOfDate)?;
        build.inherit_times(&reference.build);
        capture_trial(&self.workspace, build)
    }

    /// Returns the reference workspace and the main workspace.
    pub fn open_both_workspaces(&mut self) -> Result<[&mut Workspace; 2]> {
        let reference = match self.reference_workspace.take() {
            Some(workspace) => workspace,
            None => {
                let settings =
                    BuildSettings { jobs: self.workspace.settings.jobs.clone(), ..self.user_settings.clone() };
                Workspace::open(&settings, &self.workspace.create_request(Rebuild::All), "optimize-reference")?
            }
        };
        Ok([self.reference_workspace.insert(reference), &mut self.workspace])
    }

    /// Predicts the time that compiling the units `keys` of `build` takes on this machine, at its current load.
    pub fn predict_build_time(&self, build: &MeasuredBuild, keys: &[String]) -> Duration {
        let simulated_us = build.simulate_rebuild_us(keys.iter().map(String::as_str), self.job_count);
        let baseline_us = self.baseline.build.simulate_clean_us(self.job_count);
        self.budget.build_time.mul_f64(simulated_us as f64 / baseline_us.max(1) as f64)
    }
}

fn capture_trial(workspace: &Workspace, build: MeasuredBuild) -> Result<Trial> {
    let compiles = build.units.iter().map(|unit| unit.compile.clone()).collect();
    let snapshot = workspace.run_with_runner(|runner| Snapshot::capture(runner, compiles, &build.links))?;
    Ok(Trial { build, snapshot })
}

/// A full disk must not count as a fault of the change that was being built.
pub(super) fn ensure_disk_space(output: &str) -> Result<()> {
    let is_disk_error = |line: &&str| line.contains("No space left on device") || line.contains("Disk quota exceeded");
    match output.lines().find(is_disk_error) {
        Some(line) => bail!("the disk is full: {}", find_first_error(line)),
        None => Ok(()),
    }
}
