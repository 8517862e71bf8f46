//! `advise --verify`: measures each item that needs no source edit, alone, against one baseline.

use super::batch::NO_EFFECT_REASON;
use super::measured_build::MeasuredBuild;
use super::objection::Rejected;
use super::run::open_workspace;
use super::search::{Goal, Search};
use super::verifier::Verifier;
use crate::advice::{Advice, BuildTiming, Fix, Metric, RevisionContext, VerificationResult};
use crate::build::Request;
use crate::compare::{Sides, are_compilers_compatible};
use crate::config::{BuildSettings, Origin, Setting};
use anyhow::{Context, Result};
use ck_build_profile::profile::{Profile, UnitState};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// Bounds only the repeated measurements, because every item is tried.
const TIME_LIMIT: Duration = Duration::from_mins(10);

/// Sets the `verification` of each verifiable item of `advice`. `profile`, the source of the advice, cannot be the
/// baseline, because it may come from another machine.
pub fn verify_advice(advice: &mut [Advice], profile: &Profile, settings: &BuildSettings) -> Result<()> {
    let mut items: Vec<_> = advice.iter_mut().filter(|item| item.is_verifiable()).collect();
    let targets: BTreeSet<String> = items.iter().flat_map(|item| list_targets(item, profile)).collect();
    let request = Request { targets: targets.into_iter().collect(), quiet: true, ..Request::default() };
    let mut verifier = open_workspace(settings, &request, Instant::now(), Some(TIME_LIMIT))
        .and_then(|(workspace, timing)| Verifier::measure_baseline(settings, workspace, timing))
        .context(
            "the project does not build without the change; pass the project's build flags, such as -D, to `advise`",
        )?;
    let compilers = [&verifier.baseline.build.profile.provenance.compilers, &profile.provenance.compilers];
    if !are_compilers_compatible(compilers.into_iter()) {
        log_warning!(
            "the profile was recorded with different compilers, so the measured saving may differ from the estimate"
        );
    }
    let cpu_profile = profile.to_cpu_time();
    for item in &mut items {
        item.verification = Some(match &item.fix {
            Some(fix) => {
                verify_fix(&mut verifier, fix, RevisionContext { profile: &cpu_profile, project: &settings.project })?
            }
            None => verify_gpu(&mut verifier, &item.subject)?,
        });
    }
    Ok(())
}

/// Returns the targets of `profile` that `item` changes, or all of them if it names none.
fn list_targets(item: &Advice, profile: &Profile) -> Vec<String> {
    let built_units = profile.units.iter().filter(|unit| unit.state == UnitState::Built);
    let built_targets: BTreeSet<_> = built_units.filter_map(|unit| unit.target.clone()).collect();
    let own_targets = item.fix.iter().flat_map(|fix| &fix.targets).filter(|target| built_targets.contains(*target));
    let choices = [own_targets.cloned().collect(), Vec::from_iter(built_targets.clone())];
    choices.into_iter().find(|targets| !targets.is_empty()).unwrap_or_else(|| vec!["all".into()])
}

fn verify_fix(verifier: &mut Verifier, fix: &Fix, context: RevisionContext) -> Result<VerificationResult> {
    let mut search = Search::new(vec![fix.clone()], &verifier.baseline, context);
    search.try_batch(verifier, vec![0], Goal::Measurement)?;
    let report = &search.attempts[0].report;
    let builds = [&verifier.baseline.build, &search.accepted.build];
    let [mut before, mut after] = builds.map(|build| compute_timing(build, &fix.targets, verifier.job_count));
    if fix.metric == Metric::Rebuild {
        (before.wall_us, after.wall_us) = report.rebuild_before_us.zip(report.rebuild_after_us).unwrap_or_default();
    }
    Ok(match &report.reason {
        None => VerificationResult::Measured { before, after },
        Some(reason) if reason.as_str() == NO_EFFECT_REASON => VerificationResult::Overridden,
        Some(reason) => VerificationResult::Failed { reason: reason.to_string() },
    })
}

/// Measures the build for only the architecture `gpu`.
fn verify_gpu(verifier: &mut Verifier, gpu: &str) -> Result<VerificationResult> {
    log_info!("Building only for {gpu}");
    let baseline = verifier.baseline.clone();
    let user_gpu =
        verifier.workspace.settings.gpu.replace(Setting { value: gpu.to_owned(), origin: Origin::Flag("--verify") });
    let result = verifier.run_trial(&[], &[], &baseline).and_then(|mut trial| {
        let keys = Sides { baseline: &baseline.build, current: &trial.build }.list_changed_keys();
        if keys.current.is_empty() {
            return Ok(VerificationResult::Overridden);
        }
        verifier.measure_cpu_saving(&baseline.build, &mut trial.build, keys.as_ref().map(Vec::as_slice), true)?;
        let [before, after] =
            [&baseline.build, &trial.build].map(|build| compute_timing(build, &[], verifier.job_count));
        Ok(VerificationResult::Measured { before, after })
    });
    verifier.workspace.settings.gpu = user_gpu;
    result.or_else(|error| Ok(VerificationResult::Failed { reason: error.downcast::<Rejected>()?.to_string() }))
}

/// Returns the times of the units of `targets`, or of all units if `targets` is empty.
fn compute_timing(build: &MeasuredBuild, targets: &[String], job_count: u32) -> BuildTiming {
    let units = build.units.iter().map(|unit| &unit.unit);
    let units =
        units.filter(|unit| targets.is_empty() || unit.target.as_ref().is_some_and(|name| targets.contains(name)));
    let keys: Vec<String> = units.map(|unit| unit.key.clone()).collect();
    BuildTiming {
        unit_count: keys.len(),
        compile_us: build.sum_cpu_us(&keys),
        wall_us: build.simulate_steps_us(&keys.iter().map(String::as_str).collect(), job_count),
    }
}
