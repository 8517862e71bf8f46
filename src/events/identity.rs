//! Compact references to events, which replace their long names during aggregation.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Bit `i` stands for the selection with index `i`.
pub(super) type SelectionMask = u128;

/// The hash of an event's name and key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Identity(pub u64);

impl Identity {
    pub fn new(name: &str, key: &str) -> Self {
        Self::with_key_hash(name, xxh3_64(key.as_bytes()))
    }

    pub fn with_key_hash(name: &str, key_hash: u64) -> Self {
        Self(xxh3_64_with_seed(name.as_bytes(), key_hash))
    }
}

/// The position of an event in a trace set, from which its detail can be read again for output. The event at `offset`
/// can have another name.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct EventLocation {
    /// Identifies the trace and the event name in the trace set's `sources`.
    pub source_index: u32,
    pub length: u32,
    pub offset: u64,
}
