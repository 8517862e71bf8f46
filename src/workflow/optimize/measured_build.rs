//! The times of all steps of a build with some changes. An incremental build adds its steps to those of earlier
//! builds, so the result always describes a clean build.

use super::build_unit::BuildUnit;
use super::dependents::{FileSet, IncludeIndex};
use crate::advice::simulate_wall_us;
use crate::build::BuildOutcome;
use crate::build_system::ninja::DependencyLog;
use crate::compare::Sides;
use crate::equivalence::Link;
use crate::fix::FileChange;
use crate::toolchain::compiler::CompileCommand;
use ck_build_profile::profile::{Profile, Step, StepKind, Timeline};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A smaller change in the CPU time of all links and custom steps is treated as noise.
const LINK_NOISE_FRACTION: f64 = 0.25;
const LINK_NOISE_US: f64 = 100_000.0;

#[derive(Clone)]
pub(super) struct MeasuredStep {
    pub kind: StepKind,
    pub cpu_us: u64,
    /// The wall time on an idle machine.
    wall_us: u64,
    /// The outputs of the steps that this step waits for.
    dependencies: BTreeSet<String>,
    /// For a compile, a hash of its command and its inputs.
    pub fingerprint: u64,
}

#[derive(Clone)]
pub(super) struct MeasuredBuild {
    pub changes: Vec<FileChange>,
    pub profile: Profile,
    pub build_directory: PathBuf,
    pub units: Vec<BuildUnit>,
    /// The configured units that the target does not need.
    pub other_units: Vec<BuildUnit>,
    pub links: Vec<Link>,
    /// Keyed by output. The output of a compile is its unit's key.
    pub steps: BTreeMap<String, MeasuredStep>,
    /// The output of each failed step, with the keys of `steps`.
    pub diagnostics: BTreeMap<String, String>,
    /// The measured wall time, if every step ran in one build.
    pub clean_wall_us: Option<u64>,
    /// The files that each unit read. Empty if Ninja did not run the build.
    pub dependency_log: Arc<DependencyLog>,
}

/// Whether the build system can miss an input of `unit`. The dependency file of a HIP or CUDA unit lists only the
/// headers of its host pass.
pub(super) fn has_unrecorded_inputs(unit: &BuildUnit) -> bool {
    unit.unit.input_digest.is_none() || CompileCommand::from(&unit.unit).has_device_code()
}

impl MeasuredBuild {
    /// `previous` is the last build in the same build directory.
    pub fn new(
        outcome: &BuildOutcome,
        changes: &[FileChange],
        source_directory: &Path,
        index: &IncludeIndex,
        previous: Option<&Self>,
    ) -> Self {
        let profile = &outcome.profile;
        let create_unit = |unit| BuildUnit::new(unit, outcome, source_directory);
        let units: Vec<_> = profile.units.iter().map(create_unit).collect();
        let mut steps = previous.map(|previous| previous.steps.clone()).unwrap_or_default();
        steps.retain(|output, step| step.kind == StepKind::Custom || outcome.steps.contains_key(output));
        let recorded_steps = profile.timeline.as_ref().map_or(&[][..], |timeline| &timeline.steps);
        for recorded in recorded_steps {
            let step = steps.entry(recorded.output.clone()).or_insert_with(|| MeasuredStep::new(recorded.kind));
            step.set_times(recorded.cpu_us.unwrap_or(0), recorded.compute_duration_us());
            let get_output = |&index: &u32| Some(recorded_steps.get(index as usize)?.output.clone());
            step.dependencies.extend(recorded.dependencies.iter().filter_map(get_output));
        }
        let hasher = foldhash::quality::FixedState::default();
        let describe_change = |change: &FileChange| {
            (index.find_dependents([source_directory.join(&change.path)]), hasher.hash_one(&change.after))
        };
        let change_hashes: Vec<(FileSet, u64)> = changes.iter().map(describe_change).collect();
        for build_unit @ BuildUnit { unit, input_names, .. } in &units {
            let step = steps.entry(unit.key.clone()).or_insert_with(|| MeasuredStep::new(StepKind::Compile));
            step.set_times(unit.compute_duration_us(), unit.wall_us.unwrap_or(u64::MAX));
            let checked_changes = if has_unrecorded_inputs(build_unit) { &change_hashes[..] } else { &[] };
            let read_changes = checked_changes.iter().filter(|(dependents, _)| dependents.matches_any(input_names));
            let hashes: Vec<u64> = read_changes.map(|&(_, hash)| hash).collect();
            step.fingerprint = hasher.hash_one((&unit.command, &unit.input_digest, input_names, hashes));
        }
        let links = outcome.steps.values().filter(|step| step.kind == StepKind::Link).map(|step| Link {
            output: step.output.clone(),
            directory: step.directory.clone(),
            arguments: step.arguments.clone(),
        });
        let is_clean = recorded_steps.len() >= steps.len();
        Self {
            changes: changes.to_vec(),
            profile: profile.clone(),
            build_directory: outcome.build_directory.clone(),
            other_units: outcome.other_units.iter().map(create_unit).collect(),
            links: links.collect(),
            diagnostics: outcome.diagnostics.clone(),
            clean_wall_us: profile.timeline.as_ref().filter(|_| is_clean).map(Timeline::compute_wall_us),
            dependency_log: DependencyLog::read(&outcome.build_directory).unwrap_or_default().into(),
            units,
            steps,
        }
    }

    /// Takes the times of the steps that did not change from `reference`, so that their noise cancels out.
    pub fn inherit_times(&mut self, reference: &Self) {
        let [before_us, after_us] = [reference, &*self].map(Self::compute_link_cpu_us);
        let is_link_noise =
            before_us.abs_diff(after_us) as f64 <= before_us as f64 * LINK_NOISE_FRACTION + LINK_NOISE_US;
        for (output, step) in &mut self.steps {
            if let Some(earlier) = reference.steps.get(output)
                && earlier.fingerprint == step.fingerprint
                && (step.kind == StepKind::Compile || is_link_noise)
            {
                (step.cpu_us, step.wall_us) = (earlier.cpu_us, earlier.wall_us);
            }
        }
    }

    /// Returns the units that `other` lacks or compiles differently.
    pub fn list_changed_units(&self, other: &Self) -> Vec<&BuildUnit> {
        let get_fingerprint = |build: &Self, key: &str| build.steps.get(key).map(|step| step.fingerprint);
        let is_changed =
            |unit: &&BuildUnit| get_fingerprint(self, &unit.unit.key) != get_fingerprint(other, &unit.unit.key);
        self.units.iter().filter(is_changed).collect()
    }

    pub fn compute_cpu_us(&self) -> u64 {
        self.steps.values().map(|step| step.cpu_us).sum()
    }

    /// Returns the CPU time of the steps that are not compiles.
    pub fn compute_link_cpu_us(&self) -> u64 {
        self.steps.values().filter(|step| step.kind != StepKind::Compile).map(|step| step.cpu_us).sum()
    }

    pub fn sum_cpu_us(&self, keys: &[String]) -> u64 {
        keys.iter().filter_map(|key| self.steps.get(key)).map(|step| step.cpu_us).sum()
    }

    pub fn scale_times(&mut self, keys: &[String], factor: f64) {
        for key in keys {
            if let Some(step) = self.steps.get_mut(key) {
                step.set_times((step.cpu_us as f64 * factor) as u64, (step.wall_us as f64 * factor) as u64);
            }
        }
    }

    /// Simulates a clean build with `job_count` jobs on an idle machine.
    pub fn simulate_clean_us(&self, job_count: u32) -> u64 {
        self.simulate_steps_us(&self.steps.keys().map(String::as_str).collect(), job_count)
    }

    /// Simulates the build after the units `keys` have become out of date.
    pub fn simulate_rebuild_us<'k>(&'k self, keys: impl Iterator<Item = &'k str>, job_count: u32) -> u64 {
        let mut dependents: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (output, step) in &self.steps {
            step.dependencies.iter().for_each(|dependency| dependents.entry(dependency).or_default().push(output));
        }
        let (mut outputs, mut pending) = (BTreeSet::new(), Vec::from_iter(keys));
        while let Some(output) = pending.pop() {
            if self.steps.contains_key(output) && outputs.insert(output) {
                pending.extend(dependents.get(output).into_iter().flatten());
            }
        }
        self.simulate_steps_us(&outputs, job_count)
    }

    pub fn simulate_steps_us(&self, outputs: &BTreeSet<&str>, job_count: u32) -> u64 {
        let indexes: BTreeMap<&str, u32> = outputs.iter().copied().zip(0..).collect();
        let create_step = |&output: &&str| {
            let MeasuredStep { kind, wall_us, dependencies, .. } = &self.steps[output];
            let dependencies = dependencies.iter().filter_map(|output| indexes.get(&**output).copied()).collect();
            Step { output: output.to_owned(), kind: *kind, start_us: 0, end_us: *wall_us, dependencies, cpu_us: None }
        };
        let steps = outputs.iter().map(create_step).collect();
        simulate_wall_us(&Timeline { steps, job_count: Some(job_count), ..Timeline::default() })
    }
}

impl Sides<&MeasuredBuild> {
    /// Returns the keys of each side's units that the other side lacks or compiles differently.
    pub(super) fn list_changed_keys(self) -> Sides<Vec<String>> {
        let others = Sides { baseline: self.current, current: self.baseline };
        self.zip(others)
            .map(|(build, other)| build.list_changed_units(other).iter().map(|unit| unit.unit.key.clone()).collect())
    }
}

impl MeasuredStep {
    fn new(kind: StepKind) -> Self {
        Self { kind, cpu_us: 0, wall_us: 0, dependencies: BTreeSet::new(), fingerprint: 0 }
    }

    /// The part of `wall_us` above `cpu_us` is the time that the step waited for a core.
    fn set_times(&mut self, cpu_us: u64, wall_us: u64) {
        (self.cpu_us, self.wall_us) = (cpu_us, wall_us.min(cpu_us));
    }
}
