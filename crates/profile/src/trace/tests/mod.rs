//! Seeded property tests that compare the reader with serde_json and the standard sort.

mod documents;
mod events;
mod spans;

pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed << 32)
    }

    pub fn generate_integer_below(&mut self, limit: usize) -> usize {
        self.0 += 1;
        (xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) % limit as u64) as usize
    }

    pub fn generate_bool_with_odds(&mut self, denominator: usize) -> bool {
        self.generate_integer_below(denominator) == 0
    }

    pub fn pick_item<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.generate_integer_below(items.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|index| items.swap(index, self.generate_integer_below(index + 1)));
    }
}
