//! Selects the baseline of each nightly run. Manual runs with another ref, other settings or a higher
//! threshold are stored between the scheduled ones, so the baseline is not always the previous run.

use super::environment::Environment;
use super::nightly_run::{NightlyRun, StoredRun};
use foldhash::HashMap;

/// Selects the baseline of `run` from `earlier_runs`, which is ordered oldest first.
///
/// The baseline is the latest compatible run of the same ref. A ref without one takes the run of
/// its nearest ancestor; `list_ancestors` returns the commit hashes, nearest first.
pub fn select_baseline<'a>(
    earlier_runs: &'a [StoredRun],
    run: &NightlyRun,
    list_ancestors: impl FnOnce() -> Vec<String>,
) -> Option<&'a StoredRun> {
    let mut candidates = list_compatible_runs(earlier_runs, run);
    let latest = candidates.first().copied()?;
    // A run with a higher threshold may have ignored a regression that this run would report.
    candidates.sort_by_key(|stored| stored.run.threshold > run.threshold);
    if let Some(same_ref) = candidates.iter().find(|stored| stored.run.ref_name == run.ref_name) {
        return Some(same_ref);
    }
    let by_commit: HashMap<_, _> = candidates.iter().rev().map(|&stored| (&stored.run.commit, stored)).collect();
    let ancestor = list_ancestors().iter().find_map(|commit| by_commit.get(commit).copied());
    // Schema 1 has no ref, and the branch may have been force-pushed since.
    ancestor.or(latest.run.ref_name.is_none().then_some(latest))
}

/// Returns the successful runs whose environment is compatible with that of `run`, newest first.
fn list_compatible_runs<'a>(earlier_runs: &'a [StoredRun], run: &NightlyRun) -> Vec<&'a StoredRun> {
    // Compatibility is not transitive: a schema 1 compiler name matches every build of that version.
    // A later run that matches it and does not match `run` shows that the compiler has changed.
    let mut incompatible: Vec<&Environment> = Vec::new();
    let mut compatible = Vec::new();
    for stored in earlier_runs.iter().rev().filter(|stored| stored.run.failure.is_none()) {
        let environment = &stored.run.environment;
        if environment.is_compatible(&run.environment) {
            compatible.extend(incompatible.iter().all(|later| !later.is_compatible(environment)).then_some(stored));
        } else if stored.run.ref_name == run.ref_name && !incompatible.contains(&environment) {
            incompatible.push(environment);
        }
    }
    compatible
}

/// Returns the index of the baseline of `runs[index]`, if it has one in `runs`.
pub fn find_baseline_index(runs: &[StoredRun], index: usize) -> Option<usize> {
    let run = Some(&runs[index].run).filter(|run| run.failure.is_none())?;
    if run.ref_name.is_some() {
        return runs[..index].iter().rposition(|stored| Some(stored.id) == run.baseline_id);
    }
    // Schema 1 compared each run with the previous successful one.
    let previous = runs[..index].iter().rposition(|stored| stored.run.failure.is_none())?;
    runs[previous].run.environment.is_compatible(&run.environment).then_some(previous)
}

/// Partitions the successful runs into chains, in which each run's baseline is the one before it.
/// Where several runs share a baseline, the latest of the same ref continues the chain.
pub(super) fn build_chains(runs: &[NightlyRun], baselines: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut successors = vec![None::<usize>; runs.len()];
    for (index, baseline) in baselines.iter().enumerate() {
        let Some(baseline) = *baseline else { continue };
        let has_same_ref = |other: usize| runs[other].ref_name == runs[baseline].ref_name;
        if successors[baseline].is_none_or(|previous| has_same_ref(index) || !has_same_ref(previous)) {
            successors[baseline] = Some(index);
        }
    }
    let starts_chain = |&index: &usize| {
        runs[index].failure.is_none() && baselines[index].is_none_or(|baseline| successors[baseline] != Some(index))
    };
    let follow_chain = |start| std::iter::successors(Some(start), |&index| successors[index]).collect();
    (0..runs.len()).filter(starts_chain).map(follow_chain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_run(commit: &str, ref_name: Option<&str>, compiler: &str) -> NightlyRun {
        let environment = Environment { compilers: compiler.split('+').map(Into::into).collect(), ..<_>::default() };
        NightlyRun { commit: commit.into(), ref_name: ref_name.map(Into::into), environment, ..NightlyRun::default() }
    }

    fn select_baseline_id(earlier_runs: &[NightlyRun], run: &NightlyRun, ancestors: &[&str]) -> Option<i64> {
        let stored: Vec<_> = (0..).zip(earlier_runs).map(|(id, run)| StoredRun { id, run: run.clone() }).collect();
        select_baseline(&stored, run, || ancestors.iter().map(|&commit| commit.into()).collect())
            .map(|stored| stored.id)
    }

    #[test]
    fn manual_runs_do_not_become_the_baseline() {
        let scheduled = NightlyRun { threshold: Some(0.02), ..make_run("a", Some("main"), "clang") };
        let earlier_runs = [
            scheduled.clone(),
            make_run("b", Some("feature"), "clang"),
            make_run("c", Some("main"), "gcc"),
            NightlyRun { threshold: Some(0.5), ..scheduled.clone() },
            NightlyRun { failure: Some("error".into()), ..scheduled.clone() },
        ];
        assert_eq!(select_baseline_id(&earlier_runs, &scheduled, &[]), Some(0));
        assert_eq!(select_baseline_id(&earlier_runs[3..], &scheduled, &[]), Some(0));
    }

    #[test]
    fn a_new_ref_uses_its_nearest_ancestor() {
        let earlier_runs = ["b", "a", "x"].map(|commit| make_run(commit, Some(commit), "clang"));
        let run = make_run("c", Some("c"), "clang");
        assert_eq!(select_baseline_id(&earlier_runs, &run, &["c", "b", "a"]), Some(0));
        assert_eq!(select_baseline_id(&earlier_runs, &run, &["c"]), None);
    }

    #[test]
    fn a_run_before_a_compiler_change_is_not_selected() {
        let earlier_runs = [make_run("a", None, "clang"), make_run("b", Some("main"), "clang+gcc 12")];
        assert_eq!(select_baseline_id(&earlier_runs, &make_run("c", Some("main"), "clang+gcc 13"), &["b", "a"]), None);
    }

    #[test]
    fn a_chain_continues_past_another_ref() {
        let runs = ["main", "feature", "main", "feature"].map(|name| make_run("a", Some(name), "clang"));
        assert_eq!(build_chains(&runs, &[None, Some(0), Some(0), Some(1)]), [[0, 2], [1, 3]]);
    }
}
