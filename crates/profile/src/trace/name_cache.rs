//! A cache in front of the table of event names. Every event looks up its name, and a general hash map branches on the
//! name's length twice: to hash it and to compare it. Those branches are unpredictable.

const WORD_BYTES: usize = 8;
const WORD_COUNT: usize = 5;
const SLOT_BITS: u32 = 9;

/// A name of 8 to 40 bytes, as overlapping words and a length. Different names have different keys.
#[derive(Clone, Copy, Default)]
pub(super) struct NameKey([u64; WORD_COUNT + 1]);

impl NameKey {
    /// Returns `None` if `name` is too short or too long for a key.
    #[inline(always)]
    pub fn new(name: &[u8]) -> Option<Self> {
        let last_offset = name.len().checked_sub(WORD_BYTES).filter(|_| name.len() <= WORD_COUNT * WORD_BYTES)?;
        let load_word = |index: usize| {
            name[(index * WORD_BYTES).min(last_offset)..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
        };
        Some(Self([load_word(0), load_word(1), load_word(2), load_word(3), load_word(4), name.len() as u64]))
    }

    #[inline(always)]
    fn compute_slot(&self) -> usize {
        let [first, second, _, _, last, length] = self.0;
        let mixed = (first ^ second.rotate_left(21) ^ last.rotate_left(43)).wrapping_add(length);
        ((mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS)) as usize
    }
}

/// A direct-mapped cache. The default key has length 0, so it matches no name.
pub(super) struct NameCache<V>(Box<[(NameKey, V); 1 << SLOT_BITS]>);

impl<V: Copy> NameCache<V> {
    pub fn new(placeholder: V) -> Self {
        Self(Box::new([(NameKey::default(), placeholder); _]))
    }

    #[inline(always)]
    pub fn get(&self, key: &NameKey) -> Option<V> {
        let (cached_key, value) = &self.0[key.compute_slot()];
        let difference = key.0.iter().zip(&cached_key.0).fold(0, |difference, (left, right)| difference | left ^ right);
        (difference == 0).then_some(*value)
    }

    pub fn insert(&mut self, key: NameKey, value: V) {
        self.0[key.compute_slot()] = (key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_any_byte_or_of_the_length_misses() {
        for length in 8..=40 {
            let (name, mut cache) = (vec![b'a'; length], NameCache::new(0));
            let key = NameKey::new(&name).unwrap();
            cache.0.fill((key, 1));
            assert_eq!(cache.get(&key), Some(1));
            assert_eq!(NameKey::new(&name[1..]).and_then(|key| cache.get(&key)), None);
            for index in 0..length {
                let mut other_name = name.clone();
                other_name[index] = b'b';
                assert_eq!(cache.get(&NameKey::new(&other_name).unwrap()), None, "byte {index} of {length}");
            }
        }
        assert!(NameKey::new(&[b'a'; 41]).is_none());
    }
}
