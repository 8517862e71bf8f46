//! The errors of reading a trace.

use super::limits::{MAX_DEPTH, MAX_TRACE_DAYS, MAX_TRACE_NAME_BYTES};

/// Each message is a predicate whose subject is the file, as in "a.json is empty".
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// The file is other JSON, or not JSON. Build directories contain many such files, so callers ignore this error.
    #[error("is not a time trace")]
    NotATrace,
    /// The file is truncated or corrupt. `offset` counts bytes after decompression.
    #[error("{problem}, at byte {offset}")]
    Malformed { problem: String, offset: u64 },
    #[error("nests its spans deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    #[error("has invalid timestamps: its threads span more than {MAX_TRACE_DAYS} days")]
    TooLong,
    #[error("names more than the limit of {0} architectures")]
    TooManyPasses(usize),
    #[error("has distinct template, header and event names that exceed the limit of {} MiB", MAX_TRACE_NAME_BYTES >> 20)]
    NamesTooLong,
    /// The trace contradicts the stated granularity. The string describes the contradiction.
    #[error("{0}")]
    GranularityMismatch(String),
    #[error("cannot be read: {0}")]
    Io(#[from] std::io::Error),
}
