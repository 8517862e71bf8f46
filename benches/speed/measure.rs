//! Measures a command's time and memory, and formats the results.

use anyhow::{Context, Result, ensure};
use ck_build_analysis::testing::{Column, Table, format_duration};
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

/// A command that takes longer runs once, because its noise is small relative to its time.
const MAX_REPEATED_SECONDS: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Measurement {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
}

impl Measurement {
    pub fn format_time(self) -> String {
        format_seconds(self.wall_seconds)
    }

    pub fn format_time_and_memory(self) -> String {
        format!("{}, {:.0} MB", self.format_time(), self.peak_bytes as f64 / 1e6)
    }

    /// Formats the wall time of `self` as a multiple of that of `reference`.
    pub fn format_time_ratio(self, reference: Self) -> String {
        format!("{:.1}×", self.wall_seconds / reference.wall_seconds)
    }

    /// Returns the cost of running `next` after `self`.
    pub fn add_sequential(self, next: Self) -> Self {
        Self {
            wall_seconds: self.wall_seconds + next.wall_seconds,
            cpu_seconds: self.cpu_seconds + next.cpu_seconds,
            peak_bytes: self.peak_bytes.max(next.peak_bytes),
        }
    }
}

pub fn format_seconds(seconds: f64) -> String {
    format_duration((seconds * 1e6) as u64)
}

pub fn format_size(bytes: u64) -> String {
    match bytes {
        0..950_000_000 => format!("{:.0} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

pub fn format_table<const N: usize>(headings: [&'static str; N], rows: Vec<[String; N]>) -> String {
    Table::new(headings.map(Column::Text)).with_rows(rows).render_markdown()
}

/// `samples` must not be empty.
pub fn compute_median<T>(samples: &[T], get_metric: impl Fn(&T) -> f64) -> f64 {
    let mut values: Vec<f64> = samples.iter().map(get_metric).collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub fn measure_fastest(run_count: u32, command: &mut Command) -> Result<Measurement> {
    measure_fastest_with_setup(run_count, command, || Ok(()))
}

/// Calls `setup` before each run. Its time is not measured.
pub fn measure_fastest_with_setup(
    run_count: u32,
    command: &mut Command,
    setup: impl Fn() -> Result<()>,
) -> Result<Measurement> {
    let mut measure_run = || setup().and_then(|()| measure_once(command));
    let mut fastest = measure_run()?;
    for _ in 1..run_count {
        if fastest.wall_seconds > MAX_REPEATED_SECONDS {
            break;
        }
        fastest = std::cmp::min_by(fastest, measure_run()?, |a, b| a.wall_seconds.total_cmp(&b.wall_seconds));
    }
    Ok(fastest)
}

pub fn measure_once(command: &mut Command) -> Result<Measurement> {
    // A child inherits its parent's peak resident set, so release free memory and reset this process's peak.
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` only returns free memory to the kernel.
    unsafe {
        libc::malloc_trim(0);
    }
    let _ = std::fs::write("/proc/self/clear_refs", "5");
    let mut stderr_file = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr_file.try_clone()?);
    let start = Instant::now();
    let pid = command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?.id();
    let mut status = 0;
    // SAFETY: `rusage` is plain data, and both pointers outlive the call.
    let (reaped_pid, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid as i32, &mut status, 0, &mut usage), usage)
    };
    let wall_seconds = start.elapsed().as_secs_f64();
    let mut stderr = String::new();
    stderr_file.rewind().and_then(|()| stderr_file.read_to_string(&mut stderr))?;
    ensure!(reaped_pid > 0 && status == 0, "{command:?} failed: {stderr}");
    let cpu_times = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    Ok(Measurement { wall_seconds, cpu_seconds: cpu_times.iter().sum(), peak_bytes: usage.ru_maxrss as u64 * 1024 })
}
