//! Detects build failures caused by a lack of memory or disk space, which Ninja reports like compile errors.

use crate::document::format_bytes;
use crate::runner::Resources;

/// The messages with which clang, GCC, nvcc and a shell report SIGKILL or a failed allocation.
const KILLED_MESSAGES: [&str; 6] = [
    "unable to execute command: Killed",
    "Killed signal terminated",
    "died due to signal 9",
    "LLVM ERROR: out of memory",
    "out of memory allocating",
    "virtual memory exhausted",
];
const SIGKILL_EXIT_STATUS: &str = "137";

#[derive(Debug, Default)]
pub(super) struct FailureIndicators {
    was_killed: bool,
    is_disk_full: bool,
    /// The name of the first unit that failed, and the number of compiles that were running at that time.
    first_failure: Option<(String, usize)>,
}

impl FailureIndicators {
    pub fn record_line(&mut self, line: &str) {
        // A diagnostic quotes its source line, whose string literals can contain any message, so quoted text is
        // skipped.
        let contains_message = |message: &&str| line.split('"').step_by(2).any(|unquoted| unquoted.contains(message));
        self.was_killed |= line == "Killed" || KILLED_MESSAGES.iter().any(contains_message);
        self.is_disk_full |= ["No space left on device", "Disk quota exceeded"].iter().any(contains_message);
    }

    pub fn record_failed_unit(&mut self, name: &str, status: &str, running_count: usize) {
        self.was_killed |= status == SIGKILL_EXIT_STATUS;
        self.first_failure.get_or_insert((name.to_owned(), running_count));
    }

    /// Returns a message if memory or disk space caused the failure. `before` and `after` are the runner's resources
    /// before and after the build.
    pub fn describe_cause(&self, jobs: u32, before: &Resources, after: &Resources) -> Option<String> {
        if self.is_disk_full {
            return Some("the disk is full. Free some space, raise --granularity, or pass --keep-traces none".into());
        }
        if !self.was_killed {
            return None;
        }
        let (name, running_count) = self.first_failure.clone().unwrap_or(("a step".into(), jobs as usize));
        let cause = if after.oom_kill_count > before.oom_kill_count {
            "it ran out of memory"
        } else {
            "most likely it ran out of memory"
        };
        let memory_limit = format_bytes(before.machine.memory_bytes);
        let next_step = match running_count.min(jobs as usize) / 2 {
            0 => "A single compile exceeds the limit, even with -j 1: give the build more memory, or split the source file".to_owned(),
            reduced_jobs => format!("Try -j {reduced_jobs}"),
        };
        Some(format!(
            "the compiler of {name} was killed: {cause}, with -j {jobs} and a memory limit of {memory_limit}. {next_step}"
        ))
    }
}
