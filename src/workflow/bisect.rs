//! Finds the commit that made a target slower.

use super::experiment::{BuildFailure, Experiment, Variant};
use crate::build::{Rebuild, Request};
use crate::compare::{
    self, CauseKind, Comparison, MainCause, Options, Sides, UnmatchedUnit, Verdict, format_signed_duration,
};
use crate::config::BuildSettings;
use crate::document::format_quantity;
use crate::system::error::UsageError;
use crate::system::git::{self, run_git};
use crate::system::interrupt;
use crate::workflow::checkout::ScratchCheckout;
use anyhow::{Context, Result, ensure};
use ck_build_profile::profile::Profile;
use serde::Serialize;

const SCHEMA_VERSION: u32 = 1;
/// This many units, those with the largest slowdowns, are compiled at each commit in place of the whole target.
const MAX_SELECTED_UNITS: usize = 3;

#[derive(Serialize)]
pub struct BisectResult {
    pub schema_version: u32,
    /// The first commit known to be slow.
    pub commit: String,
    pub subject: String,
    /// Earlier commits that were skipped, any of which may be the cause instead.
    #[serde(rename = "untested")]
    pub skipped_commits: Vec<String>,
    /// The comparison of the selected units in `commit` with those in the good commit.
    pub comparison: Comparison,
}

struct Bisector<'a> {
    settings: &'a BuildSettings,
    experiment: Experiment<'a>,
    /// Holds the commit under test. The good commit has a separate checkout, so that no repeat switches commits.
    checkout: ScratchCheckout,
    good: Variant,
}

/// Returns the first commit from `good` to `bad` that has at least half of the slowdown of `target`.
pub fn find_first_slow_commit(
    settings: &BuildSettings,
    options: &Options,
    [good, bad]: [&str; 2],
    target: &str,
) -> Result<BisectResult> {
    let (project, root) = (&settings.project, &settings.project.root);
    let (good_commit, mut slow_commit) = (git::resolve_commit(root, good)?, git::resolve_commit(root, bad)?);
    if good_commit == slow_commit || run_git(root, ["merge-base", "--is-ancestor", &good_commit, &slow_commit]).is_err()
    {
        let advice = "pass the earlier, fast commit first and the later, slow commit second";
        return Err(UsageError(format!("{good} is not an ancestor of {bad}; {advice}")).into());
    }
    let checkout = ScratchCheckout::open(project, "bisect", &good_commit)?;
    let good_checkout = ScratchCheckout::open(project, "bisect-baseline", &good_commit)?;
    let request =
        Request { targets: vec![target.to_owned()], configure_from_scratch: true, quiet: true, ..Request::default() };
    let mut bisector = Bisector {
        settings,
        experiment: Experiment::new(request, *options),
        checkout,
        good: Variant::from_checkout(format!("{good_commit:.10}"), &good_checkout, settings)?,
    };
    let mut comparison = bisector.compare_endpoints(&good_commit, &slow_commit)?;
    let total_change_us = comparison.change_us;
    // Instantiation counts are deterministic, and times are not.
    let uses_counts = count_added_instantiations(&comparison) > 0
        && matches!(comparison.find_main_cause(), Some(MainCause::Cause(cause)) if cause.kind == CauseKind::Template);
    let get_size =
        |result: &Comparison| if uses_counts { count_added_instantiations(result) } else { result.change_us };
    let total_size = get_size(&comparison);

    let (mut exclusions, mut skipped) = (vec![format!("^{good_commit}")], Vec::new());
    loop {
        // The commits that halve the range best come first.
        let arguments = ["rev-list", "--bisect-all", &slow_commit].into_iter();
        let listing = run_git(root, arguments.chain(exclusions.iter().map(String::as_str)))?;
        let hashes = listing.lines().filter_map(|line| line.split(' ').next());
        let candidates: Vec<_> = hashes.filter(|&hash| hash != slow_commit).map(str::to_owned).collect();
        let Some(commit) = candidates.iter().find(|&hash| !skipped.contains(hash)).cloned() else {
            return Ok(BisectResult {
                schema_version: SCHEMA_VERSION,
                subject: run_git(root, ["log", "-1", "--no-show-signature", "--format=%s", &slow_commit])?,
                commit: slow_commit,
                skipped_commits: candidates,
                comparison,
            });
        };
        log_info!("Testing {commit:.10} ({} left)", format_quantity(candidates.len(), "commit"));
        let sum_inconclusive_us = |result: &Comparison| {
            let changes = result.iter_units_and_steps();
            changes.filter(|change| change.verdict == Verdict::Inconclusive).map(|change| change.change_us).sum::<i64>()
        };
        match bisector.check_out_variant(&commit).and_then(|variant| bisector.compare_with_good_commit(variant)) {
            // A commit is slow if it has at least half of the regression.
            Ok(result) if result.verdict == Verdict::Slower && get_size(&result) * 2 >= total_size => {
                log_info!("  slow: {}", format_signed_duration(result.change_us));
                (slow_commit, comparison) = (commit, result);
            }
            Ok(result) if sum_inconclusive_us(&result) * 2 >= total_change_us => {
                log_info!("  skipped: the comparison is inconclusive");
                skipped.push(commit);
            }
            Ok(_) => {
                log_info!("  good");
                exclusions.push(format!("^{commit}"));
            }
            Err(error) => {
                interrupt::check_interrupt()?;
                let reason = if error.is::<BuildFailure>() { "it does not build".into() } else { format!("{error:#}") };
                log_info!("  skipped: {}", reason.lines().next().unwrap_or_default());
                skipped.push(commit);
            }
        }
    }
}

fn count_added_instantiations(comparison: &Comparison) -> i64 {
    comparison.iter_changed_units().filter_map(|unit| unit.instantiation_change).sum()
}

impl Bisector<'_> {
    fn check_out_variant(&mut self, commit: &str) -> Result<Variant> {
        self.checkout.switch_commit(commit)?;
        Variant::from_checkout(format!("{commit:.10}"), &self.checkout, self.settings)
    }

    fn compare_with_good_commit(&mut self, mut variant: Variant) -> Result<Comparison> {
        let good_run_count = self.good.runs.len();
        let result = self.experiment.run_comparison(Sides { baseline: &mut self.good, current: &mut variant });
        // A failed run of the good commit would make every later comparison partial.
        if result.is_err() {
            self.good.runs.truncate(good_run_count);
        }
        result
    }

    /// Builds the commits `good` and `bad`, restricts the experiment to the units that slowed most, and compares those.
    fn compare_endpoints(&mut self, good: &str, bad: &str) -> Result<Comparison> {
        let request = self.experiment.request.clone();
        log_info!("Building the good commit {good:.10}");
        let outcome = self.check_out_variant(good)?.run_build(&Request { rebuild: Rebuild::All, ..request.clone() });
        let mut good_profile = outcome.context("the good commit does not build; choose another commit")?.profile;
        log_info!("Building what changed in the bad commit {bad:.10}");
        let mut variant = self.check_out_variant(bad)?;
        let outcome = variant.run_build(&Request { rebuild: Rebuild::OutOfDate, ..request });
        let mut bad_profile = outcome.context("the bad commit does not build; choose another commit")?.profile;

        let [baseline, current] = [&good_profile, &bad_profile].map(std::slice::from_ref);
        let initial = compare::compare_profiles(baseline, current, &self.experiment.options)?;
        let selected_keys = select_slowest_keys(&initial, &good_profile, &bad_profile).with_context(|| {
            format!(
                "nothing in {} is slower in {bad:.10}, so there is nothing to bisect",
                bad_profile.provenance.target
            )
        })?;
        variant.runs.clear();
        if !selected_keys.is_empty() {
            self.experiment.request.only_globs = selected_keys.iter().map(|key| globset::escape(key)).collect();
            for profile in [&mut good_profile, &mut bad_profile] {
                profile.units.retain(|unit| selected_keys.contains(&unit.key));
                profile.timeline = None;
            }
            variant.runs.push(bad_profile);
        }
        self.good.runs.push(good_profile);
        let comparison = self.compare_with_good_commit(variant)?;
        ensure!(
            comparison.verdict == Verdict::Slower,
            "{bad:.10} is not slower beyond noise, so there is nothing to bisect. {}",
            comparison.headline
        );
        log_info!(
            "Bisecting with {}: {}",
            format_quantity(comparison.current.unit_count, "translation unit"),
            format_signed_duration(comparison.change_us)
        );
        Ok(comparison)
    }
}

/// Returns the keys of the units to build from now on, or `None` if nothing is slower. An empty list selects the
/// whole target, which a slower link or custom step needs.
fn select_slowest_keys(comparison: &Comparison, good_profile: &Profile, bad_profile: &Profile) -> Option<Vec<String>> {
    let units = comparison.iter_changed_units().chain(comparison.units.iter().filter(|unit| unit.is_inconclusive()));
    let mut slower: Vec<_> = units
        .map(|unit| (unit.verdict == Verdict::Slower, unit.change_us, unit.keys.iter().cloned().collect::<Vec<_>>()))
        .collect();
    let steps = comparison.steps.iter();
    slower.extend(steps.map(|step| (step.verdict == Verdict::Slower, step.change_us, Vec::new())));
    // Only the net time of added units counts, bad_profile subtracting the units that they replace.
    let net_us = UnmatchedUnit::sum_compile_us(&comparison.added_units) as i64
        - UnmatchedUnit::sum_compile_us(&comparison.removed_units) as i64;
    if comparison.verdict != Verdict::Faster && net_us > 0 {
        let find_keys = |profile: &Profile, unmatched: &UnmatchedUnit| -> Vec<String> {
            profile.units.iter().filter(|unit| unit.name == unmatched.name).map(|unit| unit.key.clone()).collect()
        };
        let removed: Vec<_> = comparison.removed_units.iter().flat_map(|unit| find_keys(good_profile, unit)).collect();
        let is_certain = comparison.verdict == Verdict::Slower;
        let added = comparison
            .added_units
            .iter()
            .map(|unit| (is_certain, unit.compile_us as i64, find_keys(bad_profile, unit)));
        match removed.is_empty() {
            true => slower.extend(added),
            false => slower.push((is_certain, net_us, added.flat_map(|(.., keys)| keys).chain(removed).collect())),
        }
    }
    slower.retain(|&(_, change_us, _)| change_us > 0);
    slower.sort_by_key(|&(is_certain, change_us, _)| std::cmp::Reverse((is_certain, change_us)));
    if slower.first()?.2.is_empty() {
        return Some(Vec::new());
    }
    let mut keys: Vec<_> = slower.into_iter().take(MAX_SELECTED_UNITS).flat_map(|(.., keys)| keys).collect();
    if !good_profile.units.iter().any(|unit| keys.contains(&unit.key)) {
        // Only added units are selected, and a build of the good commit needs at least one unit.
        keys.extend(
            good_profile.units.iter().min_by_key(|unit| unit.compute_duration_us()).map(|unit| unit.key.clone()),
        );
    }
    Some(keys)
}
