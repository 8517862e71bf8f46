//! Deletes expired runs, and only those files that the database lists.

use super::nightly_run::StoredRun;
use super::store::History;
use anyhow::Result;
use jiff::Timestamp;
use std::collections::BTreeSet;
use std::path::{Component, Path};

/// Per target, the number of recent configurations whose last successful run is retained beyond `keep_days`.
const MAX_RETAINED_BASELINES: usize = 16;

impl History {
    /// Deletes the runs that started before `cutoff`, except baselines and runs with an undelivered
    /// alert, and each target's profiles except those of its last `profile_run_count` successful runs.
    pub fn delete_expired_runs(&mut self, cutoff: Timestamp, profile_run_count: u32) -> Result<()> {
        let transaction = self.database.unchecked_transaction()?;
        let list_paths = || self.query_rows("SELECT DISTINCT path FROM files", [], |row| Ok(row.get::<_, String>(0)?));
        let paths_before = list_paths()?;
        let alert_ids: BTreeSet<_> = self.list_pending_alerts()?.iter().map(|pending| pending.run_id).collect();
        for target in self.list_targets()? {
            let runs = self.list_runs(&target, Timestamp::MIN)?;
            let successful_runs: Vec<_> = runs.iter().rev().filter(|stored| stored.run.failure.is_none()).collect();
            for stored in successful_runs.iter().skip(profile_run_count as usize) {
                transaction.execute("DELETE FROM files WHERE night = ? AND kind = 'profile'", [stored.id])?;
            }
            let baselines = list_baselines(&successful_runs);
            for stored in runs.iter().filter(|stored| stored.run.started < cutoff) {
                if !alert_ids.contains(&stored.id) && baselines.iter().all(|baseline| baseline.id != stored.id) {
                    transaction.execute("DELETE FROM nights WHERE id = ?", [stored.id])?;
                }
            }
        }
        // The targets of one run share a report, which is retained while any of their rows refers to it.
        let paths_after: BTreeSet<_> = list_paths()?.into_iter().collect();
        for path in paths_before.iter().filter(|path| !paths_after.contains(*path)) {
            if Path::new(path).components().all(|component| matches!(component, Component::Normal(_))) {
                match fs_err::remove_file(self.directory.join(path)) {
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                    result => result?,
                }
            }
        }
        Ok(transaction.commit()?)
    }
}

/// Returns the latest run of each configuration. `successful_runs` is ordered newest first.
fn list_baselines<'a>(successful_runs: &[&'a StoredRun]) -> Vec<&'a StoredRun> {
    let mut baselines: Vec<&StoredRun> = Vec::new();
    for &stored in successful_runs {
        let run = &stored.run;
        let supersedes = |later: &&StoredRun| {
            (&later.run.ref_name, &later.run.environment) == (&run.ref_name, &run.environment)
                && later.run.threshold <= run.threshold
        };
        if baselines.len() < MAX_RETAINED_BASELINES && !baselines.iter().any(supersedes) {
            baselines.push(stored);
            // The next run is compared with the baseline of an inconclusive run.
            let baseline_id = run.baseline_id.filter(|_| run.verdict == Some(crate::compare::Verdict::Inconclusive));
            baselines.extend(successful_runs.iter().find(|earlier| Some(earlier.id) == baseline_id));
        }
    }
    baselines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::{NightlyRun, RunMetrics};

    fn make_run(day: i64) -> NightlyRun {
        NightlyRun { started: Timestamp::from_second(day * 86_400).unwrap(), ..NightlyRun::default() }
    }

    /// Records and prunes `runs`, and returns the remaining run count and file names.
    fn record_and_prune(runs: &[NightlyRun], cutoff_day: i64) -> (usize, Vec<String>) {
        let directory = tempfile::tempdir().unwrap();
        let mut history = History::create(directory.path()).unwrap();
        std::fs::write(directory.path().join("unlisted.p"), "").unwrap();
        for (day, run) in (1..).zip(runs) {
            let report = format!("{day}.md");
            let profiles = Vec::from_iter(run.failure.is_none().then(|| format!("{day}.p")));
            history.insert_run("app", run, &RunMetrics::default(), &profiles, &report).unwrap();
            for name in profiles.iter().chain([&report]) {
                std::fs::write(directory.path().join(name), "").unwrap();
            }
        }
        history.delete_expired_runs(make_run(cutoff_day).started, 2).unwrap();
        let entries = directory.path().read_dir().unwrap().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.retain(|name| name != "history.sqlite");
        names.sort();
        (history.list_runs("app", Timestamp::MIN).unwrap().len(), names)
    }

    #[test]
    fn retains_the_expired_baseline_of_an_inconclusive_run() {
        let verdict = Some(crate::compare::Verdict::Inconclusive);
        let runs = [make_run(1), make_run(2), NightlyRun { verdict, baseline_id: Some(2), ..make_run(3) }];
        assert_eq!(record_and_prune(&runs, 9).1, ["2.md", "2.p", "3.md", "3.p", "unlisted.p"]);
    }

    #[test]
    fn deletes_only_listed_files() {
        let (run_count, names) = record_and_prune(&[1, 2, 3, 4].map(make_run), 2);
        assert_eq!(run_count, 3);
        assert_eq!(names, ["2.md", "3.md", "3.p", "4.md", "4.p", "unlisted.p"]);
    }

    #[test]
    fn retains_the_last_successful_run_of_each_ref() {
        let make_failure = |day| NightlyRun { failure: Some("error".into()), ..make_run(day) };
        let manual = NightlyRun { ref_name: Some("feature".into()), ..make_run(3) };
        let runs = [make_run(1), make_run(2), manual, make_failure(4), make_failure(5)];
        let (run_count, names) = record_and_prune(&runs, 5);
        assert_eq!(run_count, 3);
        assert_eq!(names, ["2.md", "2.p", "3.md", "3.p", "5.md", "unlisted.p"]);
    }
}
