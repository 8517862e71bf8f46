//! Builds two variants of a project alternately, and repeats the inconclusive units and steps until the comparison has
//! a verdict.

use super::shared_core;
use crate::build::managed_directory::ManagedBuildDirectory;
use crate::build::{self, BuildOutcome, PreparedBuild, Rebuild, Request};
use crate::compare::{self, Comparison, Options, Sides, UnitChange, Verdict};
use crate::config::{BuildSettings, Setting};
use crate::document::{format_duration, format_quantity};
use crate::workflow::checkout::ScratchCheckout;
use anyhow::{Context, Result};
use ck_build_profile::profile::{Profile, UnitState};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The repeat limit if only one variant can be built. More runs do not reduce the error of the other's stored runs.
const MAX_ONE_SIDED_REPEATS: u32 = 5;
/// A round on a shared core is sized so that this many rounds fit into the default time limit.
const SHARED_CORE_ROUND_COUNT: u32 = 6;

/// One side of an experiment, with the profiles measured so far.
pub struct Variant {
    pub label: String,
    /// One profile per build. The profile of a repeat of inconclusive units holds only those units.
    pub runs: Vec<Profile>,
    /// `None` if the variant consists of stored profiles and cannot be built.
    settings: Option<BuildSettings>,
    /// The scratch checkout that `settings` builds. `None` for the user's checkout.
    checkout: Option<ScratchCheckout>,
    /// Set by the first build, after which CMake's cache belongs to this variant.
    build_directory: Option<PathBuf>,
}

/// The build ran, but its profile is incomplete. That profile is the last of [`Variant::runs`].
#[derive(Debug, thiserror::Error)]
pub enum BuildFailure {
    #[error("{0} does not compile")]
    Unit(String),
    #[error("the build failed, or wrote a malformed trace")]
    Other,
}

impl Variant {
    /// The variants of an experiment must differ in `source_dir` or `build_dir`.
    pub fn new(label: impl Into<String>, settings: BuildSettings) -> Self {
        Self { settings: Some(settings), ..Self::from_runs(label, Vec::new()) }
    }

    /// Creates a variant that builds `checkout`, with `user_settings` redirected from the user's checkout.
    pub fn from_checkout(
        label: impl Into<String>,
        checkout: &ScratchCheckout,
        user_settings: &BuildSettings,
    ) -> Result<Self> {
        Ok(Self::new(label, checkout.derive_settings(user_settings)?).with_checkout(checkout))
    }

    /// Marks the variant as a build of `checkout`. The first build then fails if it reads the user's checkout.
    pub fn with_checkout(self, checkout: &ScratchCheckout) -> Self {
        Self { checkout: Some(checkout.clone()), ..self }
    }

    /// Creates a variant that consists of the stored profiles `runs`, and is never built.
    pub fn from_runs(label: impl Into<String>, runs: Vec<Profile>) -> Self {
        Self { label: label.into(), runs, settings: None, checkout: None, build_directory: None }
    }

    /// Builds `request` once, and appends the profile to `runs`.
    pub fn run_build(&mut self, request: &Request) -> Result<BuildOutcome> {
        let request = self.adapt_request(request);
        let result = self.get_settings().and_then(|settings| build::profile_build(settings, &request));
        self.record_build(result)
    }

    fn get_settings(&self) -> Result<&BuildSettings> {
        self.settings.as_ref().context("only stored profiles are available, and no build settings")
    }

    /// Returns `request`, with a clean configuration only for the first build.
    fn adapt_request(&self, request: &Request) -> Request {
        Request {
            configure_from_scratch: request.configure_from_scratch && self.build_directory.is_none(),
            ..request.clone()
        }
    }

    fn record_build(&mut self, result: Result<BuildOutcome>) -> Result<BuildOutcome> {
        let describe_failure = || format!("cannot build {}", self.label);
        let outcome = result.with_context(describe_failure)?;
        if let Some(checkout) = self.checkout.as_ref().filter(|_| self.build_directory.is_none()) {
            checkout.ensure_isolated(self.get_settings()?, &outcome)?;
        }
        self.runs.push(outcome.profile.clone());
        self.build_directory = Some(outcome.build_directory.clone());
        if compare::is_incomplete(&outcome.profile) {
            let failed_unit = outcome.profile.units.iter().find(|unit| unit.state == UnitState::Failed);
            let failure = failed_unit.map_or(BuildFailure::Other, |unit| BuildFailure::Unit(unit.name.clone()));
            return Err(failure).with_context(describe_failure);
        }
        Ok(outcome)
    }

    /// Returns the request that measures the outputs `units` and `steps` again. If `steps` is empty, nothing is linked.
    fn prepare_repeat(&self, request: &Request, units: &[&str], steps: &[&str]) -> Result<Request> {
        let request = Request { quiet: true, ..self.adapt_request(request) };
        match &self.build_directory {
            _ if steps.is_empty() => {
                let only = units.iter().map(|key| globset::escape(key)).collect();
                Ok(Request { rebuild: Rebuild::All, only_globs: only, ..request })
            }
            Some(build_directory) => {
                let directory = ManagedBuildDirectory::lock(build_directory)?;
                units.iter().chain(steps).try_for_each(|output| build::remove_output(&directory.path, output))?;
                Ok(Request { rebuild: Rebuild::OutOfDate, ..request })
            }
            None => Ok(Request { rebuild: Rebuild::All, ..request }),
        }
    }
}

/// The limits at which an experiment stops repeating, even without a verdict.
#[derive(Debug, Clone, Copy)]
pub struct RepeatLimit {
    /// The maximum number of builds of each variant, including the first.
    pub max_repeats: u32,
    /// No repeat starts after this time. `None` is [`Self::TIME_FACTOR`] times the duration of the first builds,
    /// and at least [`Self::MIN_TIME`]. Repeats that only refine a verdict get 1 / [`Self::TIME_FACTOR`] of the time.
    pub max_time: Option<Duration>,
}

impl RepeatLimit {
    const TIME_FACTOR: u32 = 4;
    const MIN_TIME: Duration = Duration::from_mins(4);

    /// Creates a limit of `max_repeats` builds of each variant, with no time limit.
    pub fn from_repeat_count(max_repeats: u32) -> Self {
        Self { max_repeats, max_time: Some(Duration::MAX) }
    }
}

impl Default for RepeatLimit {
    fn default() -> Self {
        Self { max_repeats: 30, max_time: None }
    }
}

pub struct Experiment<'a> {
    /// The targets and units to build. `request.rebuild` is ignored, because a reused unit is not a new measurement.
    pub request: Request,
    /// The number of whole builds of each variant.
    pub min_repeats: u32,
    pub limit: RepeatLimit,
    pub options: Options<'a>,
}

/// The units and steps that one round builds again.
struct Round<'c> {
    units: Vec<&'c UnitChange>,
    steps: Vec<&'c UnitChange>,
    shares_core: bool,
}

impl<'a> Experiment<'a> {
    pub fn new(request: Request, options: Options<'a>) -> Self {
        Self { request, min_repeats: 1, limit: RepeatLimit::default(), options }
    }

    /// Builds the variants alternately, until each variant that can be built has `min_repeats` runs.
    pub fn measure_variants(&self, Sides { baseline, current }: Sides<&mut Variant>) -> Result<()> {
        let request = Request { rebuild: Rebuild::All, rerun_custom_steps: true, ..self.request.clone() };
        for repeat in 0..self.min_repeats {
            for variant in order_for_repeat(Sides { baseline: &mut *baseline, current: &mut *current }, repeat) {
                if variant.settings.is_some() && variant.runs.len() <= repeat as usize {
                    match self.min_repeats {
                        1 => log_info!("Building {}", variant.label),
                        repeat_count => log_info!("Building {}, run {} of {repeat_count}", variant.label, repeat + 1),
                    }
                    variant.run_build(&request)?;
                }
            }
        }
        Ok(())
    }

    /// Calls [`Self::measure_variants`], then rebuilds the inconclusive units and steps until none is left or `limit`
    /// is reached.
    pub fn run_comparison(&self, Sides { baseline, current }: Sides<&mut Variant>) -> Result<Comparison> {
        self.measure_variants(Sides { baseline, current })?;
        let variants = Sides { baseline: &*baseline, current: &*current };
        let timelines = variants.iter().filter_map(|variant| variant.runs.first()?.timeline.as_ref());
        let first_builds_time = Duration::from_micros(timelines.map(|timeline| timeline.compute_wall_us()).sum());
        let default_time = (first_builds_time * RepeatLimit::TIME_FACTOR).max(RepeatLimit::MIN_TIME);
        let max_time = self.limit.max_time.unwrap_or(default_time);
        let shared_core_time = can_share_core(variants).then_some(default_time / SHARED_CORE_ROUND_COUNT);
        let buildable_count = variants.iter().filter(|variant| variant.settings.is_some()).count();
        let max_repeats = self.limit.max_repeats.min([0, MAX_ONE_SIDED_REPEATS, u32::MAX][buildable_count]);

        let (start, mut repeat) = (Instant::now(), self.min_repeats);
        loop {
            let comparison = compare::compare_profiles(&baseline.runs, &current.runs, &self.options)?;
            let has_verdict = comparison.verdict != Verdict::Inconclusive;
            let round = Round::new(&comparison, shared_core_time);
            if round.is_empty() || (has_verdict && buildable_count < 2) {
                return Ok(comparison);
            }
            if repeat >= max_repeats
                || start.elapsed() >= max_time / if has_verdict { RepeatLimit::TIME_FACTOR } else { 1 }
            {
                let elapsed = format_duration(start.elapsed().as_micros() as u64);
                log_info!(
                    "Stopping at the repeat limit, after {} and {elapsed} of repeats",
                    format_quantity(repeat as usize, "run")
                );
                return Ok(comparison);
            }
            log_info!("Run {}: measuring {} again", repeat + 1, round.describe_outputs());
            self.run_round(Sides { baseline, current }, &round, repeat)?;
            repeat += 1;
        }
    }

    fn run_round(&self, variants: Sides<&mut Variant>, round: &Round, repeat: u32) -> Result<()> {
        let outputs = list_outputs(&round.units).zip(list_outputs(&round.steps));
        if !round.shares_core {
            for (variant, (units, steps)) in order_for_repeat(variants.zip(outputs), repeat) {
                if variant.settings.is_some() {
                    variant.run_build(&variant.prepare_repeat(&self.request, &units, &steps)?)?;
                }
            }
            return Ok(());
        }
        let plan_build = |variant: &Variant, (units, steps): &(Vec<&str>, Vec<&str>)| {
            let jobs = Some(Setting::from_default(NonZeroU32::MIN));
            let settings = BuildSettings { jobs, ..variant.get_settings()?.clone() };
            anyhow::Ok((settings, variant.prepare_repeat(&self.request, units, steps)?))
        };
        let builds = Sides {
            baseline: plan_build(variants.baseline, &outputs.baseline)?,
            current: plan_build(variants.current, &outputs.current)?,
        };
        let results = shared_core::run_pair(
            builds.as_ref(),
            |(settings, request)| PreparedBuild::new(settings, request),
            PreparedBuild::run_build,
        );
        let pair_id = jiff::Timestamp::now().as_microsecond().cast_unsigned();
        for (variant, mut result) in variants.zip(results).into_array() {
            if let Ok(outcome) = &mut result {
                outcome.profile.provenance.pair_id = Some(pair_id);
            }
            variant.record_build(result)?;
        }
        Ok(())
    }
}

impl<'c> Round<'c> {
    /// Selects the units and steps of `comparison` that need a repeat. `shared_core_time` is the maximum duration of a
    /// round on a shared core, or `None` if the variants cannot share a core.
    fn new(comparison: &'c Comparison, shared_core_time: Option<Duration>) -> Self {
        let needs_repeat = |change: &&UnitChange| change.confidence.needs_repeat;
        let mut units: Vec<_> = comparison.units.iter().filter(needs_repeat).collect();
        let can_rerun = |step: &&UnitChange| step.keys.iter().all(|output| build::can_rerun_step(output));
        let steps: Vec<_> = comparison.steps.iter().filter(needs_repeat).filter(can_rerun).collect();
        let Some(max_us) = shared_core_time.map(|time| time.as_micros() as u64) else {
            return Self { units, steps, shares_core: false };
        };
        if !steps.is_empty() {
            // A step that runs again can make any other part of the build run again.
            let steps_us: u64 = comparison.steps.iter().map(|step| step.baseline_us + step.current_us).sum();
            let shares_core = comparison.baseline.compile_us + comparison.current.compile_us + steps_us <= max_us;
            return Self { units, steps, shares_core };
        }
        // The largest changes come first. The other units wait for a later round.
        let mut planned_us = 0;
        units.retain(|unit| {
            let has_time = planned_us < max_us;
            planned_us += unit.baseline_us + unit.current_us;
            has_time
        });
        Self { units, steps, shares_core: true }
    }

    fn is_empty(&self) -> bool {
        self.units.is_empty() && self.steps.is_empty()
    }

    fn describe_outputs(&self) -> String {
        let counts = [(self.units.len(), "translation unit"), (self.steps.len(), "build step")];
        let parts =
            counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| format_quantity(count, noun));
        parts.collect::<Vec<_>>().join(" and ")
    }
}

fn list_outputs<'c>(changes: &[&'c UnitChange]) -> Sides<Vec<&'c str>> {
    let keys = changes.iter().map(|change| (&*change.keys.baseline, &*change.keys.current));
    let (baseline, current) = keys.unzip();
    Sides { baseline, current }
}

/// Whether `variants` can be built at the same time on one core. Processes in a container do not inherit the CPU
/// affinity of this process, and the largest units of both sides must fit into memory together.
fn can_share_core(variants: Sides<&Variant>) -> bool {
    let is_on_host =
        |variant: &&Variant| variant.settings.as_ref().is_some_and(|settings| settings.container.is_none());
    let first_runs: Vec<_> = variants.iter().filter_map(|variant| variant.runs.first()).collect();
    variants.iter().all(is_on_host) && shared_core::has_enough_memory(&first_runs) && shared_core::is_available()
}

/// Returns the sides in the build order of repeat `repeat_index`. The order alternates, so that a trend in the
/// machine's speed favors neither side. Repeat 0 starts with the current side, which is more likely to fail.
fn order_for_repeat<T>(Sides { baseline, current }: Sides<T>, repeat_index: u32) -> [T; 2] {
    if repeat_index.is_multiple_of(2) { [current, baseline] } else { [baseline, current] }
}
