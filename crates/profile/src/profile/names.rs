//! The string table for names that many passes share: families, templates, headers and events.

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};

/// The limit on the distinct template, header and event names of all traces that one command reads.
pub const MAX_PROFILE_NAME_BYTES: usize = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NameId(pub(super) u32);

impl NameId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A name with the 64-bit hash that identifies it, like a trace's details. A thread can compute the hash before it
/// locks a shared table.
#[derive(Clone, Copy)]
pub struct HashedName<'a> {
    name: &'a str,
    hash: u64,
}

impl<'a> HashedName<'a> {
    #[inline]
    pub fn new(name: &'a str) -> Self {
        Self { name, hash: xxhash_rust::xxh3::xxh3_64(name.as_bytes()) }
    }

    pub fn hash(self) -> u64 {
        self.hash
    }
}

#[derive(Debug, Default)]
pub struct Names {
    text: String,
    end_offsets: Vec<usize>,
    /// Empty in a table that was loaded or mapped, because only `intern` needs it.
    ids_by_hash: HashMap<u64, NameId>,
}

impl Names {
    pub fn with_capacity(name_count: usize) -> Self {
        let text = String::with_capacity(name_count * 64);
        Self { text, end_offsets: Vec::with_capacity(name_count), ids_by_hash: HashMap::with_capacity(name_count) }
    }

    pub fn intern(&mut self, name: &str) -> NameId {
        self.intern_hashed(HashedName::new(name))
    }

    #[inline]
    pub fn intern_hashed(&mut self, HashedName { name, hash }: HashedName) -> NameId {
        *self.ids_by_hash.entry(hash).or_insert_with(|| {
            self.text.push_str(name);
            self.end_offsets.push(self.text.len());
            NameId(self.end_offsets.len() as u32 - 1)
        })
    }

    #[inline]
    pub fn get(&self, id: NameId) -> &str {
        let start = id.index().checked_sub(1).map_or(0, |previous| self.end_offsets[previous]);
        &self.text[start..self.end_offsets[id.index()]]
    }

    pub fn len(&self) -> usize {
        self.end_offsets.len()
    }

    pub fn count_bytes(&self) -> usize {
        self.text.len()
    }

    pub fn is_empty(&self) -> bool {
        self.end_offsets.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (NameId, &str)> {
        (0..self.end_offsets.len() as u32).map(|index| (NameId(index), self.get(NameId(index))))
    }

    /// Returns a table with `transform(name)` under the id of each name.
    pub(super) fn map_names(&self, transform: impl Fn(&str) -> String) -> Self {
        let mut mapped = Self::default();
        for (_, name) in self.iter() {
            mapped.text += &transform(name);
            mapped.end_offsets.push(mapped.text.len());
        }
        mapped
    }

    /// Returns the concatenated names and the length of each in bytes.
    pub(super) fn to_stored(&self) -> (&str, Vec<usize>) {
        (&self.text, self.iter().map(|(_, name)| name.len()).collect())
    }

    pub(super) fn from_stored((text, mut end_offsets): (String, Vec<usize>)) -> Option<Self> {
        let mut end = 0usize;
        for length in &mut end_offsets {
            end = end.checked_add(*length).filter(|&end| text.is_char_boundary(end))?;
            *length = end;
        }
        Some(Self { text, end_offsets, ids_by_hash: HashMap::default() })
    }
}
