//! Reads `.ninja_log`, versions 5 to 7, which records when each command ran.

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::{Duration, SystemTime};

pub const LOG_FILE: &str = ".ninja_log";
const HEADER_PREFIX: &str = "# ninja log v";
const VERSIONS: RangeInclusive<u32> = 5..=7;
/// File modification times come from a coarser clock than the log's start and end times.
const CLOCK_TOLERANCE_MS: i64 = 50;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LogRow {
    /// Relative to the start of the Ninja run.
    pub start_ms: u32,
    pub end_ms: u32,
    /// In version 5, the output's modification time. From version 6 on, the time at which the command started.
    pub mtime_ns: i64,
    pub output: String,
    pub command_hash: String,
}

/// Ninja appends runs without a separator, and sometimes recompacts the log, which reorders its rows.
#[derive(Debug, Default)]
pub struct Log {
    version: u32,
    rows: Vec<LogRow>,
    malformed_row_count: usize,
}

pub struct LastRun<'l> {
    pub rows: Vec<&'l LogRow>,
    /// The number of outputs that were last built by an earlier run.
    pub earlier_output_count: usize,
    pub is_recompacted: bool,
}

/// Returns true if `path` is a regular file that starts as a Ninja log does, whatever its name.
pub fn is_log_file(path: &Path) -> bool {
    let mut header = [0; HEADER_PREFIX.len()];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header == HEADER_PREFIX.as_bytes()
}

impl LogRow {
    pub fn compute_duration_us(&self) -> u64 {
        u64::from(self.end_ms - self.start_ms) * 1000
    }

    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split('\t');
        let (start_ms, end_ms) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let (mtime_ns, output) = (fields.next()?.parse().ok()?, fields.next()?.to_owned());
        (start_ms <= end_ms).then_some(Self {
            start_ms,
            end_ms,
            mtime_ns,
            output,
            command_hash: fields.next()?.to_owned(),
        })
    }
}

impl Log {
    /// Returns an empty log if `build_directory` has no `.ninja_log`.
    pub fn read(build_directory: &Path) -> Result<Self> {
        Self::read_file(&build_directory.join(LOG_FILE))
    }

    /// Returns an empty log if `path` does not exist.
    pub fn read_file(path: &Path) -> Result<Self> {
        match std::fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            bytes => bytes.map_err(Into::into).and_then(|bytes| Self::parse(&bytes)),
        }
        .with_context(|| format!("cannot read {}", path.display()))
    }

    /// Skips malformed rows, as Ninja does. A killed build leaves a truncated row.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.lines();
        let Some(header) = lines.next() else { return Ok(Self::default()) };
        let version = header.strip_prefix(HEADER_PREFIX).and_then(|number| number.trim().parse().ok());
        match version {
            Some(version) if VERSIONS.contains(&version) => {
                let lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
                let rows: Vec<LogRow> = lines.iter().filter_map(|line| LogRow::parse(line)).collect();
                // A row that is cut inside its command hash still parses.
                let malformed_row_count = (lines.len() - rows.len()).max(usize::from(!text.ends_with('\n')));
                Ok(Self { version, rows, malformed_row_count })
            }
            Some(version) => {
                bail!(
                    "the log has version {version}, and only versions {} to {} are supported",
                    VERSIONS.start(),
                    VERSIONS.end()
                )
            }
            None => bail!("the file does not start with `# ninja log`"),
        }
    }

    pub fn malformed_row_count(&self) -> usize {
        self.malformed_row_count
    }

    /// Returns when the command of `row` ended. Version 5 logs the output's modification time, and later versions log
    /// the start time.
    pub fn get_end_time(&self, row: &LogRow) -> SystemTime {
        let duration_us = if self.version == 5 { 0 } else { row.compute_duration_us() };
        SystemTime::UNIX_EPOCH + Duration::from_nanos(row.mtime_ns.unsigned_abs()) + Duration::from_micros(duration_us)
    }

    /// Returns the last row of each output.
    pub fn index_latest_rows(&self) -> HashMap<&str, &LogRow> {
        self.rows.iter().map(|row| (&*row.output, row)).collect()
    }

    /// Returns the rows that were added since `earlier_log` was read.
    pub fn list_rows_since(&self, earlier_log: &Log) -> Vec<&LogRow> {
        let earlier_rows = earlier_log.index_latest_rows();
        self.index_latest_rows().into_values().filter(|row| earlier_rows.get(&*row.output) != Some(row)).collect()
    }

    /// Returns true if the command of `row` could have written an output with the modification time `modified`. An
    /// output that was copied afterwards has a later time.
    pub fn matches_mtime(&self, row: &LogRow, modified: SystemTime) -> bool {
        let logged_time = SystemTime::UNIX_EPOCH + Duration::from_nanos(row.mtime_ns.unsigned_abs());
        let tolerance_us =
            if self.version == 5 { 0 } else { row.compute_duration_us() + CLOCK_TOLERANCE_MS as u64 * 1000 };
        (logged_time..=logged_time + Duration::from_micros(tolerance_us)).contains(&modified)
    }

    /// Infers which rows belong to the last Ninja run, for a log of which no copy from before that run exists.
    pub fn find_last_run(&self) -> LastRun<'_> {
        let latest_rows = self.index_latest_rows();
        let last_run_start = self
            .rows
            .iter()
            .filter_map(|row| self.estimate_run_start_ms(row))
            .max_by_key(|run_start| *run_start.start());
        let is_in_last_run = |row: &LogRow| {
            let (run_start, last_run_start) = (self.estimate_run_start_ms(row)?, last_run_start.as_ref()?);
            Some(run_start.start() <= last_run_start.end() && last_run_start.start() <= run_start.end())
        };
        // Within one run, rows are ordered by end time and each output appears once.
        let (mut seen_outputs, mut next_end_ms) = (HashSet::default(), u32::MAX);
        let mut rows: Vec<&LogRow> = (self.rows.iter().rev())
            .take_while(|row| {
                let is_ordered = row.end_ms <= std::mem::replace(&mut next_end_ms, row.end_ms);
                is_ordered && is_in_last_run(row) != Some(false) && seen_outputs.insert(&*row.output)
            })
            .collect();
        let reordered_rows: Vec<&LogRow> = latest_rows
            .values()
            .copied()
            .filter(|row| is_in_last_run(row) == Some(true) && !seen_outputs.contains(&*row.output))
            .collect();
        // A run that only linked has no object file that gives its start time, so its rows are the last rows of the
        // log.
        let is_link_only = self.rows.len() > latest_rows.len() && rows.iter().all(|row| is_in_last_run(row).is_none());
        let recompacted = !reordered_rows.is_empty() && (rows.is_empty() || !is_link_only);
        if recompacted {
            let run_start_ms = last_run_start.as_ref().map_or(0, |last_run_start| *last_run_start.start());
            rows = latest_rows
                .values()
                .copied()
                .filter(|row| is_in_last_run(row).unwrap_or(row.mtime_ns / 1_000_000 >= run_start_ms))
                .collect();
        }
        LastRun { earlier_output_count: latest_rows.len() - rows.len(), rows, is_recompacted: recompacted }
    }

    /// Returns the range in which the run of `row` started, or `None` unless the output is an object file. Other
    /// commands may leave their output's modification time unchanged.
    fn estimate_run_start_ms(&self, row: &LogRow) -> Option<RangeInclusive<i64>> {
        let is_object = row.output.ends_with(".o") || row.output.ends_with(".obj");
        let mtime_ms = Some(row.mtime_ns / 1_000_000).filter(|&ms| is_object && ms > i64::from(u32::MAX))?;
        let max_mtime_offset_ms = if self.version == 5 { row.end_ms } else { row.start_ms };
        Some(
            mtime_ms - i64::from(max_mtime_offset_ms) - CLOCK_TOLERANCE_MS
                ..=mtime_ms - i64::from(row.start_ms) + CLOCK_TOLERANCE_MS,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each element of `rows` holds its run's start in seconds, the command's start and end in milliseconds, and the
    /// output.
    fn create_log(version: u32, rows: &[(i64, i64, i64, &str)]) -> Log {
        let format_row = |&(run_start, start, end, output): &(i64, i64, i64, &str)| {
            let mtime_ms = (1_700_000_000 + run_start) * 1000 + if version == 5 { end } else { start };
            format!("{start}\t{end}\t{}\t{output}\tabc\n", mtime_ms * 1_000_000)
        };
        Log::parse(
            format!("# ninja log v{version}\n{}12\t1", rows.iter().map(format_row).collect::<String>()).as_bytes(),
        )
        .unwrap()
    }

    fn summarize_last_run(log: &Log) -> (Vec<&str>, usize, bool) {
        let run = log.find_last_run();
        let mut outputs: Vec<_> = run.rows.iter().map(|row| &*row.output).collect();
        outputs.sort_unstable();
        (outputs, run.earlier_output_count, run.is_recompacted)
    }

    #[test]
    fn separates_runs_whose_end_times_are_ordered() {
        for version in VERSIONS {
            let log = create_log(version, &[(0, 0, 100, "a.o"), (60, 0, 900, "b.o"), (60, 900, 950, "app")]);
            assert_eq!(summarize_last_run(&log), (vec!["app", "b.o"], 1, false));
        }
    }

    #[test]
    fn detects_a_link_only_run() {
        let log = create_log(5, &[(0, 0, 100, "a.o"), (0, 100, 150, "app"), (60, 0, 40, "app")]);
        assert_eq!(summarize_last_run(&log), (vec!["app"], 1, false));
    }

    #[test]
    fn recovers_the_last_run_from_a_recompacted_log() {
        for version in VERSIONS {
            let rows = [(60, 900, 950, "app"), (60, 0, 900, "b.o"), (0, 0, 100, "a.o"), (60, 0, 300, "c.o")];
            assert_eq!(summarize_last_run(&create_log(version, &rows)), (vec!["app", "b.o", "c.o"], 1, true));
        }
    }

    #[test]
    fn rejects_the_mtime_of_an_output_copied_just_after_the_build() {
        let to_system_time = |ms: u64| SystemTime::UNIX_EPOCH + Duration::from_millis(1_700_000_000_000 + ms);
        for version in VERSIONS {
            let log = create_log(version, &[(0, 0, 90_000, "a.o")]);
            assert_eq!([90_000, 90_100].map(|ms| log.matches_mtime(&log.rows[0], to_system_time(ms))), [true, false]);
        }
    }

    #[test]
    fn rejects_unknown_versions() {
        assert!(Log::parse(b"# ninja log v9\n").unwrap_err().to_string().contains("version 9"));
    }
}
