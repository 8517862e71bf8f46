//! Reads a trace, and stores the key of each distinct detail while its text is in the CPU cache.

use crate::events::key_buffer::{KeyBuffer, KeyLocation, MAX_MEMORY_BYTES};
use crate::events::paths::RepoRoot;
use ck_build_profile::trace::{Event, EventKind, EventName, Labeler, Trace, TraceError, read_spans};
use std::path::Path;
use std::sync::Mutex;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub hash: u64,
    pub location: KeyLocation,
}

/// The keys of one trace.
#[derive(Default)]
pub(super) struct TraceKeys {
    pub buffer: KeyBuffer,
    /// The first failure to store a key.
    pub error: Option<anyhow::Error>,
}

impl TraceKeys {
    pub fn store_key(&mut self, key: &str) -> Key {
        let location = self.buffer.append_key(key, MAX_MEMORY_BYTES).map_err(|error| self.error.get_or_insert(error));
        Key { hash: xxh3_64(key.as_bytes()), location: location.unwrap_or_default() }
    }
}

struct KeyLabeler<'a> {
    root: &'a RepoRoot,
    trace_path: &'a Path,
    keys: Mutex<TraceKeys>,
}

/// The label of the empty detail is `None`.
pub(super) fn read_trace_and_keys(
    trace_path: &Path,
    root: &RepoRoot,
    part_count: usize,
) -> Result<(Trace<Option<Key>>, TraceKeys), TraceError> {
    let labeler = KeyLabeler { root, trace_path, keys: Mutex::default() };
    let trace = read_spans(trace_path, &labeler, part_count)?;
    Ok((trace, labeler.keys.into_inner().expect("the lock is not poisoned")))
}

impl Labeler for KeyLabeler<'_> {
    type Label = Option<Key>;

    fn get_group(&self, _name: &str, kind: EventKind) -> Option<u64> {
        Some((kind == EventKind::Header).into())
    }

    fn compute_label(&self, name: &EventName, detail: &str, _event: &Event) -> Option<Key> {
        (!detail.is_empty()).then(|| {
            let key = self.root.compute_key(detail, name.kind == EventKind::Header, self.trace_path);
            self.keys.lock().expect("the lock is not poisoned").store_key(&key)
        })
    }
}
