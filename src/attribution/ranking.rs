//! Sums values by key and sorts the sums.

use ck_build_profile::profile::{NameId, Profile};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::hash::Hash;

/// Sums `values` by name, and sorts the sums in descending order.
pub fn rank_names(profile: &Profile, values: impl IntoIterator<Item = (NameId, u64)>) -> Vec<(NameId, u64)> {
    rank_keys(values, |name| profile.get_name(name))
}

/// Sums `values` by key, and sorts the sums in descending order. Ties are ordered by `get_name`, because name ids
/// differ between runs.
pub fn rank_keys<'p, K: Copy + Eq + Hash>(
    values: impl IntoIterator<Item = (K, u64)>,
    get_name: impl Fn(K) -> &'p str,
) -> Vec<(K, u64)> {
    let mut sums = HashMap::<K, u64>::default();
    values.into_iter().for_each(|(key, value)| *sums.entry(key).or_default() += value);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable_by_key(|&(key, sum)| (Reverse(sum), get_name(key)));
    sums
}
