//! Times this build against another ck-build-analysis binary, in interleaved rounds on the same inputs.

use crate::inputs::{Inputs, TraceSet, find_clang};
use crate::measure::{Measurement, compute_median, format_seconds, format_table, measure_once};
use crate::options::{Options, create_command_in};
use crate::project::{TRIVIAL_SOURCE, write_project};
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use tempfile::TempDir;

const MIN_ROUNDS: usize = 6;
/// A short command runs more than `MIN_ROUNDS` rounds, until it has used this time.
const MIN_TIME_PER_COMMAND: Duration = Duration::from_secs(3);
const LARGE_TRACE_COUNT: u64 = 4;
/// `stats` prints about 1,800 rows per small trace.
const STATS_TRACE_COUNT: u64 = 100;
const PROFILE_TRACES_GB: u64 = 16;
const TRIVIAL_UNIT_COUNT: usize = 60;

const PROFILE_COMMANDS: [&str; 6] = [
    "analyze build.ckprofile",
    "analyze build.ckprofile --output report.md --json report.json",
    "analyze build.ckprofile --html report.html",
    "why lib_00001::Insert build.ckprofile",
    "advise build.ckprofile",
    "compare build.ckprofile build.ckprofile",
];

/// One binary, with a directory of its own for its project, its saved profile and its outputs.
struct Side<'a> {
    program: &'a Path,
    directory: TempDir,
}

struct Round {
    baseline: Measurement,
    current: Measurement,
}

pub fn compare_with_baseline(options: &Options, inputs: &Inputs) -> Result<String> {
    let baseline_program = options.baseline_program.as_ref().context("this section needs --baseline-program FILE")?;
    let large_traces = inputs.prepare_large_traces(LARGE_TRACE_COUNT)?;
    let small_traces = inputs.prepare_small_traces(Inputs::SMALL_TRACE_COUNT)?;
    let stats_traces = inputs.prepare_small_traces(STATS_TRACE_COUNT)?;
    let (build_traces, _) = inputs.prepare_build_traces(PROFILE_TRACES_GB)?;
    let compiler = find_clang()?;
    let baseline = Side::new(options, baseline_program, &build_traces)?;
    let current = Side::new(options, &options.program, &build_traces)?;

    let mut rows = Vec::new();
    let mut add_row = |arguments: &str, input: String, traces: Option<&TraceSet>| -> Result<()> {
        let [baseline, current] = [&baseline, &current].map(|side| {
            let mut command = side.create_command(arguments);
            command.env("CXX", &compiler).args(traces.map(|traces| &traces.directory));
            command
        });
        rows.push(format_row(arguments, input, &measure_rounds(baseline, current)?));
        Ok(())
    };
    for (arguments, traces) in [
        ("analyze", &large_traces),
        ("analyze", &small_traces),
        ("summarize -f InstantiateFunction -o summary", &small_traces),
        ("stats", &stats_traces),
    ] {
        add_row(arguments, traces.format_count_and_size("clang"), Some(traces))?;
    }
    for arguments in PROFILE_COMMANDS {
        add_row(arguments, format!("profile of {} units", build_traces.files.len()), None)?;
    }
    for arguments in ["run units --host", "run units --host --no-reconfigure"] {
        add_row(arguments, format!("{TRIVIAL_UNIT_COUNT} trivial units"), None)?;
    }
    let headings = ["Command", "Input", "Rounds", "Baseline", "Current", "Wall time", "CPU time", "Memory"];
    let table = format_table(headings, rows);
    Ok(format!("Times are medians. Each ratio is the median of current / baseline over the rounds.\n\n{table}"))
}

impl<'a> Side<'a> {
    /// Each binary saves `build_traces` as a profile itself, because the file formats may differ.
    fn new(options: &Options, program: &'a Path, build_traces: &TraceSet) -> Result<Self> {
        let side = Self { program, directory: tempfile::tempdir_in(&options.work_directory)? };
        write_project(side.directory.path(), "", TRIVIAL_SOURCE, TRIVIAL_UNIT_COUNT)?;
        let mut save = side.create_command("analyze --granularity 1 --save build.ckprofile");
        measure_once(save.arg(&build_traces.directory))?;
        Ok(side)
    }

    fn create_command(&self, arguments: &str) -> Command {
        create_command_in(self.directory.path(), self.program, arguments)
    }
}

fn measure_rounds(mut baseline: Command, mut current: Command) -> Result<Vec<Round>> {
    // An unrecorded round fills the page cache and creates the build directories.
    measure_once(&mut baseline)?;
    measure_once(&mut current)?;
    let start = Instant::now();
    let mut rounds = Vec::new();
    while rounds.len() < MIN_ROUNDS || start.elapsed() < MIN_TIME_PER_COMMAND {
        // Each binary runs first in half of the rounds, so that a drift in machine speed cancels.
        rounds.push(Round { baseline: measure_once(&mut baseline)?, current: measure_once(&mut current)? });
        rounds.push(Round { current: measure_once(&mut current)?, baseline: measure_once(&mut baseline)? });
    }
    Ok(rounds)
}

fn format_row(arguments: &str, input: String, rounds: &[Round]) -> [String; 8] {
    let format_ratio = |get_metric: fn(Measurement) -> f64| {
        format!("{:.2}×", compute_median(rounds, |round| get_metric(round.current) / get_metric(round.baseline)))
    };
    [
        arguments.to_owned(),
        input,
        rounds.len().to_string(),
        format_seconds(compute_median(rounds, |round| round.baseline.wall_seconds)),
        format_seconds(compute_median(rounds, |round| round.current.wall_seconds)),
        format_ratio(|measurement| measurement.wall_seconds),
        format_ratio(|measurement| measurement.cpu_seconds),
        format_ratio(|measurement| measurement.peak_bytes as f64),
    ]
}
