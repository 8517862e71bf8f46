//! Finds the compiler traces under a directory, and records which of them could be read.

use crate::document::replace_control_characters;
use crate::system::output::trace_copies::is_trace_copy;
use anyhow::Result;
use ck_build_profile::profile::SkippedTrace;
use ck_build_profile::trace::{TraceError, TraceFile, find_traces};
use std::path::Path;

/// Returns the traces under `root`, without exports, stored baselines, configure probes and duplicate links. The paths
/// are absolute if `root` is.
pub fn find_compiler_traces(root: &Path) -> Result<Vec<TraceFile>> {
    if !root.exists() {
        anyhow::bail!("{}: the path does not exist", make_no_traces_error(root));
    }
    if ck_build_profile::profile::is_profile(root) {
        anyhow::bail!(
            "{} is a profile, which does not store individual events; pass the traces or their build directory",
            root.display()
        );
    }
    let mut files = find_traces(root)?;
    files.retain(|file| !is_trace_copy(file) && !file.is_from_configure_step());
    ck_build_profile::trace::remove_linked_duplicates(&mut files);
    Ok(files)
}

pub fn make_no_traces_error(root: &Path) -> anyhow::Error {
    anyhow::anyhow!("no JSON traces found under {}", root.display())
}

fn log_skipped_trace(SkippedTrace { path, reason }: &SkippedTrace) {
    log_warning!("skipped {}: it {reason}", replace_control_characters(path));
}

/// The outcome of reading a set of files.
#[derive(Debug, Default)]
pub struct ReadStatus {
    pub trace_count: usize,
    pub skipped: Vec<SkippedTrace>,
}

impl ReadStatus {
    /// Records the `result` of reading `file`. Logs a warning for a malformed trace, and ignores JSON that is not a
    /// trace.
    pub fn record_result<T>(&mut self, file: &TraceFile, result: Result<T, TraceError>) -> Option<T> {
        match &result {
            Ok(_) => self.trace_count += 1,
            Err(TraceError::NotATrace) => {}
            Err(error) => {
                let skipped =
                    SkippedTrace { path: file.path.to_string_lossy().into_owned(), reason: error.to_string() };
                log_skipped_trace(&skipped);
                self.skipped.push(skipped);
            }
        }
        result.ok()
    }
}
