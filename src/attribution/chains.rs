//! Merges the caller or includer chains of one subject into a tree whose root is the subject.

use super::ranking::rank_keys;
use super::walk::{Chain, Owner};
use ck_build_profile::profile::Profile;
use serde::Serialize;

/// A branch is extended by the next caller if that caller has this percentage of the branch's initial time.
const CHAIN_MERGE_PERCENT: u64 = 85;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Branch {
    /// The subject's time in the chains that contain all of `callers`.
    #[serde(rename = "us")]
    pub time_us: u64,
    /// Innermost first.
    pub callers: Vec<String>,
    /// The chains that lead to the last of `callers`.
    pub branches: Vec<Branch>,
}

/// Returns the branches of `chains` that take at least `min_time_us`, in descending order of time.
pub fn build_branches(profile: &Profile, chains: &[Chain], min_time_us: u64) -> Vec<Branch> {
    build_branches_at_depth(profile, &chains.iter().collect::<Vec<_>>(), 0, min_time_us.max(1))
}

fn build_branches_at_depth(profile: &Profile, chains: &[&Chain], depth: usize, min_time_us: u64) -> Vec<Branch> {
    let rank_links = |chains: &[&Chain], depth: usize| {
        let link_times = chains.iter().filter_map(|chain| Some((*chain.links.get(depth)?, chain.total_us)));
        rank_keys(link_times, |link| link.get_name(profile))
    };
    let build_branch = |(mut link, initial_us): (Owner, u64)| {
        let (mut chains, mut depth, mut time_us, mut callers) = (chains.to_vec(), depth, initial_us, Vec::new());
        loop {
            chains.retain(|chain| chain.links.get(depth) == Some(&link));
            callers.push(link.get_name(profile).to_owned());
            depth += 1;
            match rank_links(&chains, depth).first() {
                Some(&(next_link, next_us)) if next_us * 100 >= initial_us * CHAIN_MERGE_PERCENT => {
                    (link, time_us) = (next_link, next_us);
                }
                _ => {
                    let branches = build_branches_at_depth(profile, &chains, depth, min_time_us);
                    return Branch { time_us, callers, branches };
                }
            }
        }
    };
    let links = rank_links(chains, depth).into_iter();
    links.take_while(|&(_, time_us)| time_us >= min_time_us).map(build_branch).collect()
}
