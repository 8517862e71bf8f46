//! A trace in memory: fixed-size spans per thread, which refer to interned names and details.

use super::json::JsonString;
use super::kind::EventKind;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use tempfile::SpooledTempFile;

/// An index into [`Trace::names`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct EventId(pub(super) u32);

impl EventId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Identifies a distinct detail of one trace. Its index is less than the trace's detail count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DetailId(pub(super) std::num::NonZeroU32);

impl DetailId {
    pub(super) fn new(index: usize) -> Self {
        Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    pub name: EventId,
    /// `None` if the labeler has no group for this name.
    pub detail: Option<DetailId>,
}

impl Span {
    pub fn compute_duration_us(&self) -> u64 {
        self.end.abs_diff(self.start)
    }
}

#[derive(Debug, Clone)]
pub struct EventName {
    pub text: String,
    pub kind: EventKind,
}

/// The spans of one `pid` and `tid`.
#[derive(Debug, Default)]
pub struct ThreadSpans {
    pub pid: i64,
    pub tid: i64,
    pub process_name: String,
    pub thread_name: String,
    /// In nesting order: by start, then by descending duration, then by descending file position. Never empty.
    pub spans: Vec<Span>,
}

impl ThreadSpans {
    /// Returns the earliest start and the latest end of the spans.
    pub fn compute_extent(&self) -> (i64, i64) {
        (self.spans[0].start, self.spans.iter().fold(i64::MIN, |end, span| end.max(span.end)))
    }
}

/// nvcc's `otherData`.
#[derive(Debug, Clone, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NvccInfo {
    pub input_files: Vec<String>,
}

pub(super) struct Detail<L> {
    pub hash: u64,
    pub label: L,
    /// The offset of the escaped text in the [`DetailStorage`].
    pub offset: u64,
    pub length: u32,
    pub has_escapes: bool,
}

/// The source for reading details again: the trace file, or copies of the details if the trace is compressed.
pub(super) enum DetailStorage {
    TraceFile(File),
    Copies(Mutex<SpooledTempFile>),
}

pub struct Trace<L> {
    /// `None` for clang, whose `Total …` sums have been dropped.
    pub nvcc: Option<NvccInfo>,
    /// The start time of the compiler, in microseconds since the Unix epoch.
    pub start_time_us: Option<u64>,
    /// Whether any span was a `b`/`e` pair. clang 19 and later write headers that way.
    pub has_async_spans: bool,
    pub names: Vec<EventName>,
    /// Ordered by `pid` and `tid`.
    pub threads: Vec<ThreadSpans>,
    pub(super) details: Vec<Detail<L>>,
    pub(super) detail_storage: DetailStorage,
}

impl<L> Trace<L> {
    pub fn get_name(&self, span: &Span) -> &EventName {
        &self.names[span.name.index()]
    }

    pub fn get_detail_count(&self) -> usize {
        self.details.len()
    }

    pub fn get_label(&self, detail: DetailId) -> &L {
        &self.details[detail.index()].label
    }

    /// Returns the hash of the group and text of `detail`, which is equal in all traces and runs.
    pub fn get_hash(&self, detail: DetailId) -> u64 {
        self.details[detail.index()].hash
    }

    /// Reads the text of `detail` from the trace file or from its copy.
    pub fn read_detail(&self, detail: DetailId) -> io::Result<String> {
        let Detail { offset, length, has_escapes, .. } = self.details[detail.index()];
        let mut raw = vec![0; length as usize];
        match &self.detail_storage {
            DetailStorage::TraceFile(file) => file.read_exact_at(&mut raw, offset)?,
            DetailStorage::Copies(copies) => {
                let mut copies = copies.lock().expect("the lock is not poisoned");
                copies.seek(SeekFrom::Start(offset))?;
                copies.read_exact(&mut raw)?;
            }
        }
        Ok(JsonString { raw: &raw, has_escapes }.decode().into_owned())
    }
}
