//! The history directory: a SQLite database, and the reports and profiles that the database lists.
//!
//! Each nightly run is one transaction, so a killed process or a full disk loses at most that run.

use super::metrics::{Metric, RecordedChange, RunMetrics};
use super::nightly_run::{NightlyRun, StoredRun};
use super::schema;
use crate::config::{Project, Threshold};
use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use jiff::Timestamp;
use rusqlite::{Connection, TransactionBehavior, params};
use std::path::{Path, PathBuf};

const DATABASE_NAME: &str = "history.sqlite";
/// Pairs of a row id in `names` and a metric, stored as one blob. With one database row per metric, a year of a large
/// project's history would take seconds to read.
pub(super) type MetricTable = Vec<(u32, Metric)>;

/// The project's settings that `history` uses.
pub struct ProjectSettings {
    pub threshold: Threshold,
    pub hidden_prefix: String,
}

impl ProjectSettings {
    pub fn from_project(project: &Project) -> Self {
        let settings = &project.settings;
        Self {
            threshold: settings.budgets.threshold.unwrap_or_default(),
            hidden_prefix: settings.code.hidden_prefix.clone(),
        }
    }
}

pub(super) struct StoredMetrics {
    pub units: MetricTable,
    pub families: MetricTable,
    pub headers: MetricTable,
    pub changes: Vec<RecordedChange>,
}

pub struct History {
    pub directory: PathBuf,
    pub(super) database: Connection,
}

impl History {
    /// Opens the history in `directory` for writing, and creates or migrates the database if necessary.
    pub fn create(directory: &Path) -> Result<Self> {
        fs_err::create_dir_all(directory)?;
        Self::open_with(directory, schema::open_writable_database)
    }

    /// Opens the history in `directory` for reading.
    pub fn open(directory: &Path) -> Result<Self> {
        ensure!(
            directory.join(DATABASE_NAME).is_file(),
            "{} has no history yet; create one with `ck-build-analysis nightly run TARGET`",
            directory.display()
        );
        Self::open_with(directory, schema::open_read_only_database)
    }

    fn open_with(directory: &Path, open_database: fn(&Path) -> Result<Connection>) -> Result<Self> {
        let path = directory.join(DATABASE_NAME);
        let database = open_database(&path).with_context(|| format!("cannot use the history {}", path.display()))?;
        Ok(Self { directory: directory.to_owned(), database })
    }

    /// Stores `run` and its `metrics` in one transaction. `profile_paths` and `report_path` are relative to the history
    /// directory.
    pub fn insert_run(
        &mut self,
        target: &str,
        run: &NightlyRun,
        metrics: &RunMetrics,
        profile_paths: &[String],
        report_path: &str,
    ) -> Result<()> {
        let mut write_transaction = || {
            let transaction = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let encode_table = |kind: &str, rows: &mut dyn Iterator<Item = (&String, &String, Metric)>| {
                let sql = "INSERT INTO names (kind, key, shown) VALUES (?, ?, ?) \
                           ON CONFLICT DO UPDATE SET shown = excluded.shown RETURNING id";
                let mut statement = transaction.prepare_cached(sql)?;
                let entries = rows.map(|(key, display_name, metric)| {
                    Ok((statement.query_row([kind, key, display_name], |row| row.get(0))?, metric))
                });
                anyhow::Ok(postcard::to_vec(&entries.collect::<Result<MetricTable>>()?)?)
            };
            let units = encode_table(
                &format!("unit of {target}"),
                &mut metrics.units.iter().map(|(key, unit)| (key, &unit.0, unit.1)),
            )?;
            let families =
                encode_table("family", &mut metrics.families.iter().map(|(name, metric)| (name, name, *metric)))?;
            let headers =
                encode_table("header", &mut metrics.headers.iter().map(|(name, metric)| (name, name, *metric)))?;
            let sum_units = |get_value: fn(&Metric) -> u64| {
                metrics.units.values().map(|unit| get_value(&unit.1)).sum::<u64>() as i64
            };
            transaction.execute(
                "INSERT INTO nights (target, started, commit_hash, environment, failure, verdict, compile_us, \
                 instantiations, ref_name, threshold, baseline_night, alert_channels, is_wall_time) \
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    target,
                    run.started.as_second(),
                    run.commit,
                    serde_json::to_string(&run.environment)?,
                    run.failure,
                    run.verdict.as_ref().map(serde_plain::to_string).transpose()?,
                    sum_units(|metric| metric.time_us),
                    sum_units(|metric| metric.count),
                    run.ref_name,
                    run.threshold,
                    run.baseline_id,
                    serde_json::to_string(&run.alert_channels)?,
                    run.is_wall_time,
                ],
            )?;
            let id = transaction.last_insert_rowid();
            transaction.execute("INSERT INTO figures VALUES (?, ?, ?, ?)", params![id, units, families, headers])?;
            for alert in &run.alerts {
                transaction.execute(
                    "INSERT INTO alerts VALUES (?, ?, ?)",
                    params![id, serde_plain::to_string(&alert.channel)?, alert.summary],
                )?;
            }
            for RecordedChange { scope, name, change_us, baseline_us, cause } in &metrics.changes {
                transaction.prepare_cached("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)")?.execute(params![
                    id,
                    serde_plain::to_string(scope)?,
                    name,
                    change_us,
                    cause,
                    baseline_us.map(u64::cast_signed),
                ])?;
            }
            for (kind, path) in profile_paths.iter().map(|path| ("profile", &**path)).chain([("report", report_path)]) {
                transaction.execute("INSERT INTO files VALUES (?, ?, ?)", params![id, kind, path])?;
            }
            anyhow::Ok(transaction.commit()?)
        };
        write_transaction().with_context(|| {
            format!("cannot add to the history in {}; its earlier runs are intact", self.directory.display())
        })
    }

    pub(super) fn list_targets(&self) -> Result<Vec<String>> {
        self.query_rows("SELECT DISTINCT target FROM nights ORDER BY target", [], |row| Ok(row.get(0)?))
    }

    /// Returns the runs of `target` that started at or after `since`, oldest first.
    pub fn list_runs(&self, target: &str, since: Timestamp) -> Result<Vec<StoredRun>> {
        let sql = "SELECT id, started, commit_hash, environment, failure, verdict, \
                   ref_name, threshold, baseline_night, alert_channels, is_wall_time FROM nights \
                   WHERE target = ? AND started >= ? ORDER BY started, id";
        self.query_rows(sql, params![target, since.as_second()], |row| {
            let run = NightlyRun {
                started: Timestamp::from_second(row.get(1)?)?,
                commit: row.get(2)?,
                environment: serde_json::from_str(&row.get::<_, String>(3)?)?,
                failure: row.get(4)?,
                verdict: row.get::<_, Option<String>>(5)?.as_deref().map(serde_plain::from_str).transpose()?,
                ref_name: row.get(6)?,
                threshold: row.get(7)?,
                baseline_id: row.get(8)?,
                alert_channels: serde_json::from_str(&row.get::<_, String>(9)?)?,
                is_wall_time: row.get(10)?,
                alerts: Vec::new(),
            };
            Ok(StoredRun { id: row.get(0)?, run })
        })
    }

    pub(super) fn load_metrics(&self, run_id: i64) -> Result<StoredMetrics> {
        let sql = "SELECT scope, name, change_us, cause, baseline_us FROM changes WHERE night = ?";
        let changes = self.query_rows(sql, [run_id], |row| {
            Ok(RecordedChange {
                scope: serde_plain::from_str(row.get_ref(0)?.as_str()?)?,
                name: row.get(1)?,
                change_us: row.get(2)?,
                cause: row.get(3)?,
                baseline_us: row.get::<_, Option<i64>>(4)?.map(i64::cast_unsigned),
            })
        })?;
        let mut tables =
            self.query_rows("SELECT units, families, headers FROM figures WHERE night = ?", [run_id], |row| {
                let decode_table =
                    |column: usize| anyhow::Ok(postcard::from_bytes::<MetricTable>(row.get_ref(column)?.as_blob()?)?);
                Ok((decode_table(0)?, decode_table(1)?, decode_table(2)?))
            })?;
        let (units, families, headers) = tables.pop().unwrap_or_default();
        Ok(StoredMetrics { units, families, headers, changes })
    }

    /// Returns the display name for each row id in `names`.
    pub(super) fn load_names(&self) -> Result<HashMap<u32, String>> {
        Ok(self
            .query_rows("SELECT id, shown FROM names", [], |row| Ok((row.get(0)?, row.get(1)?)))?
            .into_iter()
            .collect())
    }

    pub fn list_profile_paths(&self, run_id: i64) -> Result<Vec<PathBuf>> {
        let sql = "SELECT path FROM files WHERE night = ? AND kind = 'profile' ORDER BY path";
        self.query_rows(sql, [run_id], |row| Ok(self.directory.join(row.get::<_, String>(0)?)))
    }

    /// Returns true if a stored run refers to `path`, which is relative to the history directory.
    pub fn has_file(&self, path: &str) -> Result<bool> {
        Ok(self.database.prepare("SELECT 1 FROM files WHERE path = ?")?.exists([path])?)
    }

    pub fn has_changes(&self, run_id: i64) -> Result<bool> {
        Ok(self.database.prepare("SELECT 1 FROM changes WHERE night = ?")?.exists([run_id])?)
    }

    pub fn save_project_settings(&self, settings: &ProjectSettings) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO project_settings VALUES (1, ?, ?)";
        let result = self.database.execute(sql, params![settings.threshold.0, settings.hidden_prefix]);
        result.map(drop).with_context(|| format!("cannot update the history in {}", self.directory.display()))
    }

    /// Returns `None` if every run was stored under schema 1.
    pub fn load_project_settings(&self) -> Result<Option<ProjectSettings>> {
        let mut rows = self.query_rows("SELECT threshold, hidden_prefix FROM project_settings", [], |row| {
            Ok(ProjectSettings { threshold: Threshold(row.get(0)?), hidden_prefix: row.get(1)? })
        })?;
        Ok(rows.pop())
    }

    pub(super) fn query_rows<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        parse_row: impl FnMut(&rusqlite::Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let collect_rows =
            || self.database.prepare_cached(sql)?.query_and_then(parameters, parse_row)?.collect::<Result<_>>();
        collect_rows().with_context(|| {
            format!(
                "cannot read the history in {}; restore it from a backup, or move it aside to start a new history",
                self.directory.display()
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_run(day: i64) -> NightlyRun {
        NightlyRun { started: Timestamp::from_second(day * 86_400).unwrap(), ..NightlyRun::default() }
    }

    #[test]
    fn a_full_disk_preserves_earlier_runs() {
        let directory = tempfile::tempdir().unwrap();
        let mut history = History::create(directory.path()).unwrap();
        history.insert_run("app", &make_run(1), &RunMetrics::default(), &[], "1.md").unwrap();
        // SQLite reports `max_page_count` with the same error as a full disk.
        history.database.pragma_update(None, "max_page_count", 20).unwrap();
        let families = (0..20_000).map(|number| (format!("family{number}"), Metric::default())).collect();
        let error = history
            .insert_run("app", &make_run(2), &RunMetrics { families, ..RunMetrics::default() }, &[], "2.md")
            .unwrap_err();
        assert!(format!("{error:#}").contains("disk is full"), "{error:#}");
        let reopened = History::open(directory.path()).unwrap();
        assert_eq!(reopened.list_runs("app", Timestamp::MIN).unwrap().len(), 1);
        assert!(reopened.load_names().unwrap().is_empty());
    }

    #[test]
    fn an_interrupted_transaction_preserves_earlier_runs() {
        let [directory, snapshot_directory] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let mut history = History::create(directory.path()).unwrap();
        history.insert_run("app", &make_run(1), &RunMetrics::default(), &[], "1.md").unwrap();
        // A copy of the files during a transaction equals the state after a kill at that moment.
        history.database.execute_batch("BEGIN; DELETE FROM nights").unwrap();
        history.database.cache_flush().unwrap();
        for file in directory.path().read_dir().unwrap().flatten() {
            std::fs::copy(file.path(), snapshot_directory.path().join(file.file_name())).unwrap();
        }
        assert_eq!(
            History::open(snapshot_directory.path()).unwrap().list_runs("app", Timestamp::MIN).unwrap().len(),
            1
        );
    }

    #[test]
    fn rejects_a_newer_schema_and_a_foreign_database() {
        for (sql, message) in
            [("PRAGMA user_version = 99", "upgrade"), ("PRAGMA application_id = 1", "another program")]
        {
            let directory = tempfile::tempdir().unwrap();
            History::create(directory.path()).unwrap().database.execute_batch(sql).unwrap();
            let error = History::open(directory.path()).err().unwrap();
            assert!(format!("{error:#}").contains(message), "{error:#}");
        }
    }
}
