//! Measures one build step. This static program starts several times faster than ck-build-analysis itself.

use crate::linux;
use std::ffi::OsStr;
use std::io::Result;
use std::process::Command;

/// Runs `command` as Ninja would, and returns its exit code. Writes the peak memory in KiB and the CPU time in seconds
/// to `usage_path`.
pub fn run_command(usage_path: &OsStr, command: &OsStr) -> Result<i32> {
    let child_id = Command::new("/bin/sh").arg("-c").arg(command).spawn()?.id();
    let (_, status, usage) = linux::wait_for_child(child_id as i32, 0)?;
    let (peak_kib, cpu_seconds) = (usage.compute_peak_bytes() >> 10, usage.compute_cpu_us() as f64 / 1e6);
    // If the write fails, the report lacks this measurement. The step must not fail because of it.
    std::fs::write(usage_path, format!("{peak_kib} {cpu_seconds} 0\n")).ok();
    Ok(linux::to_exit_code(status))
}
