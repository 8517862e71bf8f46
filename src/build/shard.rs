//! Divides a target's translation units among machines. Every machine computes the same assignment.

use ck_build_profile::profile::Profile;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

#[derive(Debug, Clone, PartialEq)]
pub struct Shard {
    /// Starts at 1.
    pub number: u32,
    pub count: u32,
    /// Each unit's duration in a previous build, by key.
    durations_us: BTreeMap<String, u64>,
}

const MAX_SHARD_COUNT: u32 = 100_000;

impl std::str::FromStr for Shard {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let fields = text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        match fields {
            Some((number, count @ ..=MAX_SHARD_COUNT)) if (1..=count).contains(&number) => {
                Ok(Self { number, count, durations_us: BTreeMap::new() })
            }
            _ => Err("expected K/N, with K from 1 to N, and N at most 100,000"),
        }
    }
}

impl Shard {
    pub fn with_durations_from(self, previous_profile: &Profile) -> Self {
        let durations = previous_profile.units.iter().map(|unit| (unit.key.clone(), unit.compute_duration_us()));
        Self { durations_us: durations.filter(|(_, duration_us)| *duration_us > 0).collect(), ..self }
    }

    /// Returns the shard number of each unit in `keys`. Units are assigned in order of decreasing duration, each to the
    /// shard with the smallest total so far.
    pub(super) fn assign_units(&self, keys: &[&str]) -> Vec<u32> {
        let mean_us = (self.durations_us.values().sum::<u64>() / self.durations_us.len().max(1) as u64).max(1);
        let create_sort_key =
            |(index, key)| (Reverse(self.durations_us.get(key).copied().unwrap_or(mean_us)), key, index);
        let mut units: Vec<(Reverse<u64>, &str, usize)> =
            keys.iter().copied().enumerate().map(create_sort_key).collect();
        units.sort_unstable();
        let mut loads: BinaryHeap<Reverse<(u64, u32)>> = (1..=self.count).map(|number| Reverse((0, number))).collect();
        let mut shard_numbers = vec![0; units.len()];
        for (Reverse(duration_us), _, index) in units {
            if let Some(mut lightest_shard) = loads.peek_mut() {
                shard_numbers[index] = lightest_shard.0.1;
                lightest_shard.0.0 += duration_us;
            }
        }
        shard_numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assigns_a_long_unit_its_own_shard() {
        let durations_us: BTreeMap<_, _> =
            [("a", 10), ("b", 90), ("c", 20)].map(|(key, duration_us)| (key.to_owned(), duration_us)).into();
        assert_eq!(Shard { number: 1, count: 2, durations_us }.assign_units(&["a", "b", "c", "new"]), [2, 1, 2, 2]);
    }
}
