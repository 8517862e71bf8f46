//! Measures the time that `record` and `bear` add to a Make build, apart from tracing.
//!
//! The plain build and `bear`'s have the same trace flags that `record` adds, so the compilers do the same work.

use crate::inputs::find_clang;
use crate::measure::{Measurement, compute_median, format_seconds, format_table, measure_once};
use crate::options::Options;
use crate::project::{TRIVIAL_SOURCE, write_makefile, write_project};
use anyhow::Result;
use std::process::Command;

/// Events under this duration are not recorded, so that the traces are small.
const GRANULARITY_US: u32 = 500;

struct Workload {
    description: &'static str,
    unit_count: usize,
    /// The number of other programs that the build runs for each unit.
    programs_per_unit: usize,
}

pub fn measure_recording(options: &Options) -> Result<String> {
    let has_bear = which::which("bear").is_ok();
    let mut rows = Vec::new();
    for workload in [
        Workload { description: "trivial units", unit_count: 300, programs_per_unit: 0 },
        Workload { description: "trivial units, each with 20 other programs", unit_count: 100, programs_per_unit: 20 },
    ] {
        let rounds = workload.measure_rounds(options, has_bear)?;
        let plain_seconds = compute_median(&rounds, |round| round[0].wall_seconds);
        let format_overhead = |index: usize| {
            let added_seconds = compute_median(&rounds, |round| round[index].wall_seconds - round[0].wall_seconds);
            let ms_per_unit = 1e3 * added_seconds / workload.unit_count as f64;
            format!("{:+.1}%, {ms_per_unit:+.1} ms per unit", 100.0 * added_seconds / plain_seconds)
        };
        rows.push([
            format!("{} {}", workload.unit_count, workload.description),
            format_seconds(plain_seconds),
            format_overhead(1),
            if has_bear { format_overhead(2) } else { "not on the PATH".into() },
        ]);
    }
    Ok(format_table(["Project", "make -j1", "record adds", "bear adds"], rows))
}

impl Workload {
    /// Each round holds the plain build, `record`'s and, with `has_bear`, `bear`'s.
    fn measure_rounds(&self, options: &Options, has_bear: bool) -> Result<Vec<Vec<Measurement>>> {
        let directory = tempfile::tempdir_in(&options.work_directory)?;
        let root = directory.path();
        write_project(root, "", TRIVIAL_SOURCE, self.unit_count)?;
        write_makefile(root, &find_clang()?, self.programs_per_unit)?;

        let trace_flags = format!("TRACE=-ftime-trace -ftime-trace-granularity={GRANULARITY_US}");
        let record_arguments =
            format!("record --build-dir traces --granularity {GRANULARITY_US} --keep-traces raw -- make -B");
        let mut commands = vec![Command::new("make"), options.create_command(&record_arguments)];
        commands[0].args(["-B", &trace_flags]);
        if has_bear {
            commands.push(Command::new("bear"));
            commands[2].args(["--", "make", "-B", &trace_flags]);
        }
        let measure_round = |_| commands.iter_mut().map(|command| measure_once(command.current_dir(root))).collect();
        (0..options.run_count).map(measure_round).collect()
    }
}
