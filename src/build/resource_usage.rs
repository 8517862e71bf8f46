//! Measures the CPU time and peak memory of a build step. On the host, the supervisor measures them. In a container,
//! GNU time does, or else the shell's `times`, which reports no memory.

use super::session::Session;
use super::supervisor::install_executable;
use crate::build_system::ninja::quote_shell_argument;
use anyhow::Result;
use ck_build_profile::profile::ResourceUsage;
use rustix::fs::{Access, access};
use std::path::Path;

/// The second line that `times` prints is the CPU time of the subshell's children.
const TIMES_METER: &str = r#"(/bin/sh -c "$2"; status=$?; times >"$1"; exit $status)"#;

/// Installs the meter, and returns the definition of `run_metered FILE COMMAND`. That function runs COMMAND as Ninja
/// would, writes its resource usage to FILE, and returns its exit status.
pub(super) fn install_meter(session: &Session) -> Result<String> {
    let is_host = session.get_runner().mounts().is_none();
    let supervisor = is_host.then(|| install_executable(&session.build_directory.get_state_path(""))).transpose()?;
    // The file system can be mounted with `noexec`.
    let supervisor = supervisor.filter(|path| access(path, Access::EXEC_OK).is_ok());
    let body = match supervisor.as_ref().and_then(|path| path.to_str()) {
        Some(program) => format!(r#"{} measure "$1" "$2""#, quote_shell_argument(program)),
        None if session.resources.has_tool("time") => r#"/usr/bin/time -f '%M %U %S' -o "$1" /bin/sh -c "$2""#.into(),
        None => TIMES_METER.into(),
    };
    Ok(format!("run_metered() {{ {body}; }}\n"))
}

/// Reads a file that `run_metered` wrote. `peak_memory_bytes` is 0 if the meter was `times`.
pub(super) fn read_usage(path: &Path) -> Option<ResourceUsage> {
    parse_usage(&std::fs::read_to_string(path).ok()?)
}

/// Parses the last line of a meter's output.
pub fn parse_usage(text: &str) -> Option<ResourceUsage> {
    let (peak_kib, user_time, system_time) = match text.lines().last()?.split_whitespace().collect::<Vec<_>>()[..] {
        [peak_kib, user_time, system_time] => (peak_kib.parse::<u64>().ok()?, user_time, system_time),
        [user_time, system_time] => (0, user_time, system_time),
        _ => return None,
    };
    let cpu_seconds = parse_seconds(user_time)? + parse_seconds(system_time)?;
    Some(ResourceUsage { cpu_us: (cpu_seconds * 1e6).round() as u64, peak_memory_bytes: peak_kib << 10 })
}

/// Parses `62.5`, or `1m2.5s` as `times` prints it. bash uses the locale's decimal separator.
fn parse_seconds(text: &str) -> Option<f64> {
    let (minutes, seconds) = text.trim_end_matches('s').split_once('m').unwrap_or(("0", text));
    Some(minutes.parse::<f64>().ok()? * 60.0 + seconds.replace(',', ".").parse::<f64>().ok()?)
}

/// Reads the clang driver's process statistics: the program name and the usage of each job, in order of completion.
pub(super) fn read_job_statistics(path: &Path) -> Vec<(String, ResourceUsage)> {
    let Ok(reader) = csv::ReaderBuilder::new().has_headers(false).escape(Some(b'\\')).from_path(path) else {
        return Vec::new();
    };
    let parse_row = |(program, _output, cpu_us, _user_us, peak_kib): (String, String, u64, u64, u64)| {
        (program, ResourceUsage { cpu_us, peak_memory_bytes: peak_kib << 10 })
    };
    reader.into_deserialize().flatten().map(parse_row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_meter_format() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (text, cpu_us, peak_memory_bytes) in [
            ("Command exited with non-zero status 1\n2 1.25 0.50\n", 1_750_000, 2048),
            ("0m0.010000s 0m0.000000s\n1m2.500000s 0m0.250000s\n", 62_750_000, 0),
            ("0m0,001s 0m0,000s\n0m0,125s 0m0,005s\n", 130_000, 0),
        ] {
            std::fs::write(&file, text).unwrap();
            assert_eq!(read_usage(file.path()), Some(ResourceUsage { cpu_us, peak_memory_bytes }));
        }
    }

    #[test]
    fn times_measures_the_command_and_keeps_its_exit_status() {
        let file = tempfile::NamedTempFile::new().unwrap();
        // The kernel stops the inner shell after one second of CPU time.
        let command = "cd /; sh -c 'ulimit -t 1; while :; do :; done'; exit 7";
        let mut shell = std::process::Command::new("sh");
        let output = shell.args(["-c", TIMES_METER, "sh"]).arg(file.path()).arg(command).output().unwrap();
        assert_eq!(output.status.code(), Some(7));
        let cpu_us = read_usage(file.path()).unwrap().cpu_us;
        assert!((500_000..2_000_000).contains(&cpu_us), "{cpu_us}");
    }
}
