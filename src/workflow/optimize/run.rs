//! The steps of one `optimize` run: profile, baseline, search and totals.

use super::measured_build::MeasuredBuild;
use super::outcome::{Outcome, StopReason, VerifiedConfiguration};
use super::ranking::OUT_OF_TIME_REASON;
use super::search::Search;
use super::verifier::{Timing, Verifier};
use super::workspace::Workspace;
use crate::advice::{Fix, Metric, RevisionContext, generate_fixes};
use crate::build::{PreparedBuild, Rebuild, Request};
use crate::config::{BuildSettings, BuildSystemKind, KeepTraces, Project, Setting};
use crate::fix::{FileChange, FixKind};
use crate::system::interrupt::{self, StopCause};
use anyhow::{Result, ensure};
use ck_build_profile::profile::Profile;
use std::time::{Duration, Instant};

pub struct Options {
    /// The target, and the `--only` globs.
    pub request: Request,
    /// Empty selects all kinds.
    pub kinds: Vec<FixKind>,
    pub time_limit: Option<Duration>,
    /// A title and the changes to check instead of generated fixes.
    pub candidate: Option<(String, Vec<FileChange>)>,
    /// Whether to profile the target even for a candidate, which needs no detector.
    pub requires_profile: bool,
}

/// What a run has established. It is valid wherever the run stopped.
#[derive(Default)]
pub struct Run {
    pub outcome: Outcome,
    /// The traced build of the unchanged target.
    pub profile: Option<Profile>,
    /// The error that ended the run early.
    pub error: Option<anyhow::Error>,
}

pub fn optimize_target(settings: &BuildSettings, options: &Options) -> Run {
    let start_time = Instant::now();
    let mut run = Run::default();
    run.outcome.target = options.request.targets.join(" ");
    let deadline = options.time_limit.and_then(|limit| start_time.checked_add(limit));
    let (result, cause) = interrupt::run_until(deadline, || run_steps(settings, options, start_time, &mut run));
    run.outcome.stopped_by = match (result, cause) {
        (_, Some(StopCause::Signal)) => Some(StopReason::Interrupt),
        (Err(_), Some(StopCause::Deadline)) => Some(StopReason::TimeLimit),
        (Err(error), None) => {
            run.error = Some(error);
            Some(StopReason::Error)
        }
        (Ok(()), _) => run.outcome.stopped_by,
    };
    let pending_fixes = run.outcome.fixes.iter_mut().filter(|fix| !fix.is_accepted && fix.reason.is_none());
    pending_fixes.for_each(|fix| fix.reason = Some("the run stopped before it was verified".into()));
    run.outcome
        .fixes
        .sort_by_key(|fix| (!fix.is_accepted, std::cmp::Reverse((fix.saving_us, fix.estimated_saving_us))));
    run
}

/// Copies the working tree and configures the copy.
pub(super) fn open_workspace(
    settings: &BuildSettings,
    request: &Request,
    start_time: Instant,
    time_limit: Option<Duration>,
) -> Result<(Workspace, Timing)> {
    log_info!("Copying the working tree");
    let mut workspace = Workspace::open(settings, request, "optimize")?;
    workspace.settings.build_dir.clone_from(&settings.build_dir);
    // Later builds replace the objects, so the traces would describe none of them.
    workspace.settings.keep_traces = Setting::from_default(KeepTraces::None);
    let configure_start_time = Instant::now();
    PreparedBuild::new(&workspace.settings, request)?;
    Ok((workspace, Timing { start_time, time_limit, configure_time: configure_start_time.elapsed() }))
}

fn run_steps(settings: &BuildSettings, options: &Options, start_time: Instant, run: &mut Run) -> Result<()> {
    let (mut workspace, timing) = open_workspace(settings, &options.request, start_time, options.time_limit)?;
    if options.candidate.is_none() || options.requires_profile {
        log_info!("Profiling the target");
        let outcome = workspace.run_build(&Request { rebuild: Rebuild::All, ..options.request.clone() })?;
        ensure!(!outcome.profile.provenance.build_failed, "the target does not build before any change");
        run.profile = Some(outcome.profile);
    }
    let mut verifier = Verifier::measure_baseline(settings, workspace, timing)?;
    let outcome = &mut run.outcome;
    outcome.configuration = Some(describe_configuration(&verifier));
    set_totals(outcome, &verifier, &verifier.baseline.build);
    if let Some((title, changes)) = &options.candidate {
        let build = verifier.check_candidate(title, changes, outcome)?;
        build.iter().for_each(|build| set_totals(outcome, &verifier, build));
        return Ok(());
    }

    let Some(profile) = &run.profile else { return Ok(()) };
    let mut project = settings.project.clone();
    project.root.clone_from(&verifier.workspace.settings.source_dir);
    let fixes = select_fixes(profile, &project, options, &verifier)?;
    let cpu_profile = profile.to_cpu_time();
    let mut search =
        Search::new(fixes, &verifier.baseline, RevisionContext { profile: &cpu_profile, project: &project });
    let result = search.try_all_fixes(&mut verifier);
    outcome.fixes = search.attempts.into_iter().map(|attempt| attempt.report).collect();
    let is_out_of_time = outcome.fixes.iter().any(|fix| fix.reason == Some(OUT_OF_TIME_REASON.into()));
    outcome.stopped_by = is_out_of_time.then_some(StopReason::TimeLimit);
    let accepted = search.accepted.build;
    outcome.changes.clone_from(&accepted.changes);
    set_totals(outcome, &verifier, &accepted);
    result?;
    measure_clean_wall_time(outcome, &mut verifier, &accepted)?;
    if options.kinds.is_empty() {
        verifier.measure_tradeoffs(profile, &accepted, &mut outcome.tradeoffs)?;
    }
    Ok(())
}

fn select_fixes(profile: &Profile, project: &Project, options: &Options, verifier: &Verifier) -> Result<Vec<Fix>> {
    let mut fixes = generate_fixes(profile, project, std::num::NonZeroU32::new(verifier.job_count))?;
    // With `--only` or a source file as the target, the rest of a build target is neither built nor linked.
    let partial_targets = verifier.baseline.build.other_units.iter().filter_map(|unit| unit.unit.target.as_ref());
    let partial_targets: std::collections::BTreeSet<_> = partial_targets.collect();
    let is_selection = !options.request.only_globs.is_empty();
    fixes.retain(|fix| {
        let changes_units = !fix.kind.edits_sources() && fix.kind != FixKind::BuildSetting;
        (options.kinds.is_empty() || options.kinds.contains(&fix.kind))
            && (fix.kind.edits_sources() || verifier.user_settings.get_build_system() == BuildSystemKind::Cmake)
            && !(changes_units && (is_selection || fix.targets.iter().any(|target| partial_targets.contains(target))))
    });
    Ok(fixes)
}

fn set_totals(outcome: &mut Outcome, verifier: &Verifier, build: &MeasuredBuild) {
    let baseline = &verifier.baseline.build;
    (outcome.baseline_cpu_us, outcome.optimized_cpu_us) = (baseline.compute_cpu_us(), build.compute_cpu_us());
    outcome.baseline_wall_us = baseline.clean_wall_us.unwrap_or(0);
    let [before_us, after_us] = [baseline, build].map(|build| build.simulate_clean_us(verifier.job_count));
    let simulated_us = crate::attribution::scale_by_ratio(outcome.baseline_wall_us, after_us, before_us);
    outcome.optimized_wall_us = build.clean_wall_us.unwrap_or(simulated_us);
    outcome.is_wall_simulated = build.clean_wall_us.is_none();
}

/// Replaces a simulated wall time with that of a clean build of `accepted`, if the time allows one.
fn measure_clean_wall_time(outcome: &mut Outcome, verifier: &mut Verifier, accepted: &MeasuredBuild) -> Result<()> {
    // A fix of the rebuild time adds a cache, which the trials have filled.
    let has_cache = outcome.fixes.iter().any(|fix| fix.is_accepted && fix.metric == Metric::Rebuild);
    let has_time = Duration::from_micros(outcome.optimized_wall_us) < verifier.budget.get_search_time();
    if outcome.is_wall_simulated && has_time && !has_cache {
        log_info!("Building the patched target from clean");
        if let Some(wall_us) = verifier.build_changes(&accepted.changes, &[], Rebuild::All)?.clean_wall_us {
            (outcome.optimized_wall_us, outcome.is_wall_simulated) = (wall_us, false);
        }
    }
    Ok(())
}

fn describe_configuration(verifier: &Verifier) -> VerifiedConfiguration {
    let (settings, provenance) = (&verifier.user_settings, &verifier.baseline.build.profile.provenance);
    let cache = crate::build_system::cmake::CmakeCache::read(&verifier.baseline.build.build_directory);
    let config = settings.get_config().or(cache.get(crate::config::BUILD_TYPE_VARIABLE));
    VerifiedConfiguration {
        compilers: provenance.compilers.clone(),
        config: config.filter(|config| !config.is_empty()).map(str::to_owned),
        preset: settings.cmake_preset.as_ref().map(|preset| preset.value.clone()),
        gpu: provenance.gpu_targets.clone().filter(|targets| targets.contains(char::is_numeric)),
        image: provenance.image.clone(),
        // The recorded options have no credentials.
        defines: settings
            .record_options(settings.container.is_none())
            .defines
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect(),
        jobs: verifier.job_count,
        unit_count: verifier.baseline.build.units.len(),
        test_command: settings.project.settings.optimize.test_command.clone(),
    }
}
