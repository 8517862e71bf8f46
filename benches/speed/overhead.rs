//! Measures the time that `run` adds to plain Ninja writing the same traces. Granularity 1 gives the largest traces.

use crate::inputs::{SOURCE_DIRECTORY, find_clang};
use crate::measure::{
    Measurement, compute_median, format_seconds, format_size, format_table, measure_fastest, measure_once,
};
use crate::options::Options;
use crate::project::{TRIVIAL_SOURCE, write_project};
use anyhow::{Result, ensure};
use ck_build_analysis::testing::{Host, TraceSupport, probe_compiler, remove_path};
use ck_build_profile::profile::Profile;
use ck_build_profile::trace::find_traces;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::fs;
use std::path::Path;
use std::process::Command;

/// The values of `--keep-traces`: `raw` leaves the same files as plain Ninja, and `zstd` is the default.
const KEEP_TRACES_MODES: [&str; 2] = ["raw", "zstd"];

pub struct Workload {
    kind: &'static str,
    source: String,
    unit_count: usize,
}

/// The formatted medians of a workload's rounds.
pub struct Overhead {
    trace_size: String,
    plain_time: String,
    measured: String,
    /// At equal core speed.
    pub normalized: String,
}

/// A plain Ninja build and a profiled build that ran concurrently. Each was pinned to its own core, so that
/// the profiler's background work could not use an idle core.
struct Round {
    plain: Measurement,
    profiled: Measurement,
    /// The CPU time of the compilers that `run` started.
    compiler_seconds: f64,
    trace_bytes: u64,
}

impl Round {
    /// Returns the added wall time as a fraction of the plain build's.
    fn compute_overhead(&self) -> f64 {
        self.profiled.wall_seconds / self.plain.wall_seconds - 1.0
    }

    /// Corrects for the cores' speeds. The compilers do the same work in both builds, so their CPU time measures it.
    fn compute_normalized_overhead(&self) -> f64 {
        (self.compute_overhead() + 1.0) * self.plain.cpu_seconds / self.compiler_seconds - 1.0
    }
}

pub fn measure_overhead(options: &Options) -> Result<String> {
    let mut rows = Vec::new();
    for workload in [Workload::create_template_heavy()?, Workload::create_trivial()] {
        for keep_traces in KEEP_TRACES_MODES {
            let Overhead { trace_size, plain_time, measured, normalized } =
                workload.measure_overhead(options, keep_traces, options.run_count)?;
            rows.push([workload.to_string(), format!("{trace_size}, {keep_traces}"), plain_time, measured, normalized]);
        }
    }
    let driver = measure_fastest(10, Command::new(find_clang()?).args(["-###", "-c", "-x", "c++", "/dev/null"]))?;
    let table = format_table(["Project", "Traces", "Ninja", "run adds", "At equal core speed"], rows);
    Ok(format!("{table}\nOne call of the compiler driver takes {}.\n", driver.format_time()))
}

impl std::fmt::Display for Workload {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {} units", self.unit_count, self.kind)
    }
}

impl Workload {
    pub fn create_template_heavy() -> Result<Self> {
        let kernels = fs::read_to_string(Path::new(SOURCE_DIRECTORY).join("kernels.cpp"))?;
        Ok(Self { kind: "template-heavy", source: format!("#define KERNELS 80\n{kernels}"), unit_count: 8 })
    }

    pub fn create_trivial() -> Self {
        Self { kind: "trivial", source: TRIVIAL_SOURCE.into(), unit_count: 400 }
    }

    /// `keep_traces` is the value of `--keep-traces`.
    pub fn measure_overhead(&self, options: &Options, keep_traces: &str, round_count: u32) -> Result<Overhead> {
        let rounds = self.measure_rounds(options, keep_traces, round_count)?;
        let plain_seconds = compute_median(&rounds, |round| round.plain.wall_seconds);
        let format_overhead = |fraction: f64| {
            let ms_per_unit = 1e3 * fraction * plain_seconds / self.unit_count as f64;
            format!("{:+.1}%, {ms_per_unit:+.1} ms per unit", 100.0 * fraction)
        };
        Ok(Overhead {
            trace_size: format_size(rounds[0].trace_bytes),
            plain_time: format_seconds(plain_seconds),
            measured: format_overhead(compute_median(&rounds, Round::compute_overhead)),
            normalized: format_overhead(compute_median(&rounds, Round::compute_normalized_overhead)),
        })
    }

    fn measure_rounds(&self, options: &Options, keep_traces: &str, round_count: u32) -> Result<Vec<Round>> {
        let directory = tempfile::tempdir_in(&options.work_directory)?;
        let root = directory.path();
        let compiler_flag = self.configure_plain_build(root)?;

        let run_profiler = |flags: &str| {
            let arguments = format!("run units --host --build-dir trace -j1 --granularity 1 {flags}");
            measure_once(options.create_command(&arguments).current_dir(root).arg(&compiler_flag))
        };
        run_profiler("--dry-run")?;
        let affinity = sched_getaffinity(None)?;
        let cores: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&core| affinity.is_set(core)).collect();
        ensure!(cores.len() > 1, "this section needs two cores");
        let measure_round = |round_index: usize| {
            remove_build_outputs(root)?;
            let build_plain = || measure_once(Command::new("ninja").current_dir(root).args(["-Cplain", "-j1"]));
            let build_profiled = || run_profiler(&format!("--keep-traces {keep_traces} --save profile"));
            let (plain_core, profiled_core) = (cores[round_index % 2], cores[1 - round_index % 2]);
            let [plain, profiled] = std::thread::scope(|scope| {
                let threads = [
                    scope.spawn(move || run_on_core(plain_core, build_plain)),
                    scope.spawn(move || run_on_core(profiled_core, build_profiled)),
                ];
                threads.map(|thread| thread.join().expect("a build thread panicked"))
            });
            let (plain, profiled) = (plain?, profiled?);
            let usages = Profile::open(&root.join("profile"))?.units.into_iter().filter_map(|unit| unit.usage);
            let compiler_seconds = usages.map(|usage| usage.cpu_us as f64 / 1e6).sum();
            let trace_bytes = find_traces(&root.join("plain"))?.iter().map(|trace| trace.estimated_bytes).sum();
            Ok(Round { plain, profiled, compiler_seconds, trace_bytes })
        };
        (0..round_count as usize).map(measure_round).collect()
    }

    /// Writes the project in `root`, configures its `plain` build directory, and returns the compiler's `-D` flag.
    fn configure_plain_build(&self, root: &Path) -> Result<String> {
        write_project(root, "set(CMAKE_CXX_STANDARD 17)\nadd_compile_options(-O3)\n", &self.source, self.unit_count)?;
        let clang = find_clang()?;
        let compiler_flag = format!("-DCMAKE_CXX_COMPILER={}", clang.display());
        let tracing = probe_compiler(&Host, &[clang.to_string_lossy()], false)?.trace_support;
        let verbose_flag = if matches!(tracing, TraceSupport::Clang(features) if features.accepts_verbose) {
            "-ftime-trace-verbose"
        } else {
            ""
        };
        let trace_flags = format!("-DCMAKE_CXX_FLAGS=-ftime-trace -ftime-trace-granularity=1 {verbose_flag}");
        measure_once(Command::new("cmake").current_dir(root).args([
            "-GNinja",
            "-Bplain",
            &compiler_flag,
            &trace_flags,
        ]))?;
        Ok(compiler_flag)
    }
}

/// Pins this thread to `core` and calls `build`. Child processes inherit the affinity.
fn run_on_core(core: usize, build: impl FnOnce() -> Result<Measurement>) -> Result<Measurement> {
    let mut affinity = CpuSet::new();
    affinity.set(core);
    sched_setaffinity(None, &affinity)?;
    build()
}

/// Otherwise a round would pay for writing back or replacing the previous round's gigabytes of traces.
fn remove_build_outputs(root: &Path) -> Result<()> {
    for build_directory in ["plain", "trace"] {
        let mut entries = fs::read_dir(root.join(build_directory).join("CMakeFiles/units.dir"))?;
        entries.try_for_each(|entry| remove_path(&entry?.path()))?;
    }
    Ok(rustix::fs::syncfs(fs::File::open(root)?)?)
}
