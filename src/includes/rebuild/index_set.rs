//! A set of indexes, as a bit vector.

pub(super) const WORD_BITS: usize = u64::BITS as usize;

/// Indexes into a profile's units, or into its link steps.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct IndexSet(Vec<u64>);

impl IndexSet {
    pub fn insert(&mut self, index: usize) {
        self.insert_word(index / WORD_BITS, 1 << (index % WORD_BITS));
    }

    /// Inserts `word_index * WORD_BITS + N` for each bit N of `bits`.
    pub(super) fn insert_word(&mut self, word_index: usize, bits: u64) {
        if self.0.len() <= word_index {
            self.0.resize(word_index + 1, 0);
        }
        self.0[word_index] |= bits;
    }

    pub fn insert_all(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, other_word)| *word |= other_word);
    }

    pub fn contains(&self, index: usize) -> bool {
        self.0.get(index / WORD_BITS).is_some_and(|word| word >> (index % WORD_BITS) & 1 == 1)
    }

    /// Iterates in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(word_index, &word)| {
            let mut remaining_bits = word;
            std::iter::from_fn(move || {
                let bit = (remaining_bits != 0).then(|| remaining_bits.trailing_zeros())?;
                remaining_bits &= remaining_bits - 1;
                Some(word_index * WORD_BITS + bit as usize)
            })
        })
    }
}

impl FromIterator<usize> for IndexSet {
    fn from_iter<I: IntoIterator<Item = usize>>(indexes: I) -> Self {
        let mut set = Self::default();
        indexes.into_iter().for_each(|index| set.insert(index));
        set
    }
}
