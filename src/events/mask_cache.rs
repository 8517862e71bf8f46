//! Caches the selection mask of each event across traces, because translation units share most of their names.

use super::identity::SelectionMask;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The low bits of a hash select the bucket, so an entry stores the selection mask in those bits.
const LOW_BITS: u64 = 0xffff;
const WAYS: usize = 4;

/// A lock-free, set-associative cache of 2 MB. Every thread looks up every distinct name of every trace in it.
pub(super) struct MaskCache(Vec<[AtomicU64; WAYS]>);

impl MaskCache {
    pub fn new() -> Self {
        Self((0..=LOW_BITS).map(|_| Default::default()).collect())
    }

    pub fn get_mask(&self, hash: u64) -> Option<SelectionMask> {
        let mut entries = self.0[(hash & LOW_BITS) as usize].iter().map(|entry| entry.load(Relaxed));
        entries.find(|&entry| entry != 0 && (entry ^ hash) <= LOW_BITS).map(|entry| (entry & LOW_BITS).into())
    }

    /// Does nothing if the bucket is full or `selection_mask` exceeds 16 bits.
    pub fn insert_mask(&self, hash: u64, selection_mask: SelectionMask) {
        let free_entry = self.0[(hash & LOW_BITS) as usize].iter().find(|entry| entry.load(Relaxed) == 0);
        if let (Some(entry), Ok(selection_mask)) = (free_entry, u16::try_from(selection_mask)) {
            entry.store(hash & !LOW_BITS | u64::from(selection_mask), Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_returns_the_stored_mask_or_none() {
        let cache = MaskCache::new();
        let hash = |n: u64| n << 16 | 7;
        cache.insert_mask(hash(1), 1 << 16);
        (2..=6).for_each(|n| cache.insert_mask(hash(n), (n - 2).into()));
        let masks = [0, 1, 2, 5, 6].map(|n| cache.get_mask(hash(n)));
        assert_eq!(masks, [None, None, Some(0), Some(3), None]);
        assert_eq!(cache.get_mask(hash(2) + 1), None);
    }
}
