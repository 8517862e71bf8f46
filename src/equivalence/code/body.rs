//! Hashes one definition, independently of the names of its local values and of the symbols that it refers to.

use super::module::{UnwindEdge, hash_name};
use foldhash::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};

/// Extensions of the files that `__FILE__` can name.
pub const SOURCE_EXTENSIONS: [&str; 14] =
    ["h", "hh", "hpp", "hxx", "cuh", "inc", "inl", "ipp", "tcc", "c", "cc", "cpp", "cxx", "cu"];

pub struct Body {
    hasher: foldhash::quality::FoldHasher<'static>,
    local_numbers: HashMap<u64, usize>,
    reference_numbers: HashMap<u32, usize>,
    references: Vec<u32>,
    unwind_edges: Vec<UnwindEdge>,
}

impl Default for Body {
    fn default() -> Self {
        static STATE: foldhash::quality::FixedState = foldhash::quality::FixedState::with_seed(0);
        let (local_numbers, reference_numbers, references, unwind_edges) = Default::default();
        Self { hasher: STATE.build_hasher(), local_numbers, reference_numbers, references, unwind_edges }
    }
}

impl Body {
    pub fn add_value(&mut self, value: impl Hash) {
        value.hash(&mut self.hasher);
    }

    /// Adds a local value or label, identified by the order of first use. Returns true for the first use.
    pub fn add_local(&mut self, name: &str) -> bool {
        let next_number = self.local_numbers.len();
        let number = *self.local_numbers.entry(hash_name(name)).or_insert(next_number);
        self.add_value((b'%', number));
        number == next_number
    }

    /// Returns the number of the local value `name`, if it was added.
    pub fn find_local(&self, name: &str) -> Option<usize> {
        self.local_numbers.get(&hash_name(name)).copied()
    }

    /// Returns the index of `symbol_index` in [`Self::get_references`].
    pub fn find_reference(&self, symbol_index: u32) -> Option<u32> {
        self.reference_numbers.get(&symbol_index).map(|&number| number as u32 - 1)
    }

    /// Records `edge`, which does not affect the hash.
    pub fn add_unwind_edge(&mut self, edge: UnwindEdge) {
        self.unwind_edges.push(edge);
    }

    pub fn get_unwind_edges(&self) -> &[UnwindEdge] {
        &self.unwind_edges
    }

    pub fn add_reference(&mut self, symbol_index: u32) {
        let number = *self.reference_numbers.entry(symbol_index).or_insert_with(|| {
            self.references.push(symbol_index);
            self.references.len()
        });
        self.add_value((b'@', number));
    }

    /// Adds the text of a string constant that belongs to the symbol `owner_name`.
    pub fn add_string(&mut self, owner_name: &str, text: &str) {
        let is_source_path = || text.rsplit_once('.').is_some_and(|(_, suffix)| SOURCE_EXTENSIONS.contains(&suffix));
        if owner_name.starts_with("_ZTS")
            && (text.contains("$_") || text.starts_with('*') || text.contains("_GLOBAL__N"))
        {
            // The type name of a lambda or an unnamed type has a number that counts from the start of its unit.
            self.add_value(text.replace(|character: char| character.is_ascii_digit(), ""));
        } else if text.starts_with('/') && is_source_path() {
            // `__FILE__` spells a header as its first include in the unit did.
            self.add_value(&*ck_build_profile::symbol::normalize_path(text));
        } else {
            self.add_value(text);
        }
    }

    pub fn get_references(&self) -> &[u32] {
        &self.references
    }

    pub fn compute_hash(&self) -> u64 {
        self.hasher.finish()
    }
}
