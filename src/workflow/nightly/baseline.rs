//! Compares a nightly run with its baseline: stored profiles, and new builds of its commit where needed.

use crate::compare::{self, Comparison, Sides, Verdict};
use crate::config::BuildSettings;
use crate::history::{History, StoredRun, find_baseline_index};
use crate::system::interrupt;
use crate::workflow::checkout::ScratchCheckout;
use crate::workflow::experiment::{Experiment, Variant};
use anyhow::Result;
use ck_build_profile::profile::Profile;

/// Earlier nightly runs are added to the baseline until it has this many runs.
const BASELINE_RUN_COUNT: usize = 3;

pub(super) struct BaselineComparer<'h> {
    /// The settings for the user's checkout.
    pub settings: &'h BuildSettings,
    pub history: &'h History,
    /// The stored nightly runs of the target, oldest first.
    pub earlier: &'h [StoredRun],
}

impl<'h> BaselineComparer<'h> {
    /// Compares `current` with the last conclusive nightly run at or before `latest`, and returns the nightly run that
    /// was used.
    pub fn compare_with_history(
        &self,
        mut experiment: Experiment,
        mut current: Variant,
        latest: &'h StoredRun,
    ) -> Result<(&'h StoredRun, Option<Comparison>)> {
        experiment.min_repeats = 1;
        let (baseline, run_count) = (find_conclusive_baseline(self.earlier, latest), current.runs.len());
        let comparison = self.compare_with_baseline(&experiment, &mut current, baseline)?;
        let is_decidable = comparison.as_ref().is_some_and(|comparison| {
            comparison.verdict != Verdict::Inconclusive || comparison.repeats_needed.is_some()
        });
        if is_decidable || baseline.id == latest.id {
            return Ok((baseline, comparison));
        }
        // No number of repeats gives a verdict against `baseline`, so keeping it would hide every later regression.
        current.runs.truncate(run_count);
        Ok((latest, self.compare_with_baseline(&experiment, &mut current, latest)?))
    }

    /// Returns `None` if `baseline` has no stored profile and its commit cannot be rebuilt.
    fn compare_with_baseline(
        &self,
        experiment: &Experiment,
        current: &mut Variant,
        baseline: &StoredRun,
    ) -> Result<Option<Comparison>> {
        let stored_runs = self.load_baseline_runs(baseline)?;
        let compare_stored = || compare::compare_profiles(&stored_runs, &current.runs, &experiment.options);
        let initial = (!stored_runs.is_empty()).then(compare_stored).transpose()?;
        if initial.as_ref().is_some_and(|comparison| comparison.verdict != Verdict::Inconclusive) {
            return Ok(initial);
        }
        let mut repeat_both_sides = || {
            let (settings, commit) = (self.settings, &baseline.run.commit);
            let checkout = ScratchCheckout::open(&settings.project, "nightly-baseline", commit)?;
            let mut variant = Variant::from_checkout(format!("{commit:.10}"), &checkout, settings)?;
            variant.runs.clone_from(&stored_runs);
            experiment.run_comparison(Sides { baseline: &mut variant, current })
        };
        match repeat_both_sides() {
            Ok(comparison) => Ok(Some(comparison)),
            Err(error) => {
                interrupt::check_interrupt()?;
                log_warning!("cannot repeat the comparison with the baseline: {error:#}");
                Ok(initial)
            }
        }
    }

    /// Loads the profiles of `baseline`, and of the nightly runs before it back to the last change.
    fn load_baseline_runs(&self, baseline: &StoredRun) -> Result<Vec<Profile>> {
        let mut runs = Vec::new();
        for StoredRun { id, run: nightly_run } in iter_baseline_chain(self.earlier, baseline) {
            if nightly_run.environment != baseline.run.environment {
                break;
            }
            for path in self.history.list_profile_paths(*id)?.iter().filter(|path| path.exists()) {
                runs.extend(Profile::open_verified(path).inspect_err(|error| log_warning!("{error:#}")));
            }
            // Nightly runs before a change, or before a possible change, are not repeats of the nightly runs after it.
            if runs.len() >= BASELINE_RUN_COUNT
                || nightly_run.verdict != Some(Verdict::NoChange)
                || self.history.has_changes(*id)?
            {
                break;
            }
        }
        // A unit that only an older nightly run has would be reported as removed again.
        let list_keys = |run: &Profile| run.units.iter().map(|unit| unit.key.clone()).collect::<Vec<_>>();
        let latest_keys = runs.first().map(list_keys);
        runs.retain(|run| Some(list_keys(run)) == latest_keys);
        Ok(runs)
    }
}

/// Iterates over `first`, its baseline in `stored_runs`, the baseline of that nightly run, and so on.
fn iter_baseline_chain<'h>(
    stored_runs: &'h [StoredRun],
    first: &StoredRun,
) -> impl Iterator<Item = &'h StoredRun> + use<'h> {
    let first_index = stored_runs.iter().position(|stored| stored.id == first.id);
    std::iter::successors(first_index, |&index| find_baseline_index(stored_runs, index))
        .map(|index| &stored_runs[index])
}

/// Returns the first nightly run in the baseline chain of `latest` that is not inconclusive, or `latest` if there is
/// none. An inconclusive nightly run may contain a regression, which a comparison with that nightly run would not
/// report.
fn find_conclusive_baseline<'h>(stored_runs: &'h [StoredRun], latest: &'h StoredRun) -> &'h StoredRun {
    iter_baseline_chain(stored_runs, latest)
        .find(|stored| stored.run.verdict != Some(Verdict::Inconclusive))
        .unwrap_or(latest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::NightlyRun;

    #[test]
    fn an_inconclusive_run_is_a_baseline_only_if_its_own_baseline_was_deleted() {
        let inconclusive = Some(Verdict::Inconclusive);
        let rows = [
            (None, None),
            (Some(Verdict::Slower), Some(0)),
            (inconclusive, Some(1)),
            (inconclusive, Some(2)),
            (inconclusive, None),
        ];
        let create_stored_run = |(id, (verdict, baseline_id))| StoredRun {
            id,
            run: NightlyRun { verdict, baseline_id, ref_name: Some("main".into()), ..NightlyRun::default() },
        };
        let stored_runs: Vec<_> = (0..).zip(rows).map(create_stored_run).collect();
        let baseline_ids: Vec<_> =
            stored_runs.iter().map(|latest| find_conclusive_baseline(&stored_runs, latest).id).collect();
        assert_eq!(baseline_ids, [0, 1, 1, 1, 4]);
    }
}
