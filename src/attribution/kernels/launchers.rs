//! Sums groups of kernels. The work that one launcher's kernels share is saved only by deleting all of them, so it
//! counts toward a group only if the group has all of them.

use super::model::KernelGroup;
use super::totals::{KernelTotal, load_kernel_rows};
use anyhow::Result;
use ck_build_profile::profile::Profile;
use foldhash::HashMap;
use std::cmp::Reverse;

/// The number of kernels of each launcher, by the hash of the launcher's name.
pub(super) struct LauncherSizes(HashMap<u64, usize>);

impl LauncherSizes {
    pub fn new(kernels: &[&KernelTotal]) -> Self {
        let mut counts = HashMap::default();
        kernels.iter().filter_map(|kernel| kernel.launcher_hash).for_each(|hash| *counts.entry(hash).or_default() += 1);
        Self(counts)
    }

    /// `members` is a subset of the kernels that were passed to `new`.
    pub fn sum_group(&self, name: &str, members: &[&KernelTotal]) -> KernelGroup {
        let member_sizes = Self::new(members);
        let mut group = KernelGroup { name: name.to_owned(), kernel_count: members.len(), ..KernelGroup::default() };
        for kernel in members {
            group.frontend_us += kernel.frontend_us;
            group.backend_us += kernel.backend_us;
            group.code_bytes += kernel.sum_code_bytes();
            if kernel.launcher_hash.is_some_and(|hash| member_sizes.0[&hash] == self.0[&hash]) {
                group.frontend_us += kernel.launcher_frontend_us;
                group.backend_us += kernel.launcher_backend_us;
                group.launcher_us += kernel.launcher_frontend_us + kernel.launcher_backend_us;
            }
        }
        KernelGroup { total_us: group.frontend_us + group.backend_us, ..group }
    }

    /// Returns the `max_groups` most expensive launchers of `kernels`, and loads only their names. A kernel without a
    /// launcher is its own group.
    pub fn sum_launchers(
        &self,
        profile: &Profile,
        kernels: &[&KernelTotal],
        max_groups: usize,
    ) -> Result<Vec<KernelGroup>> {
        let get_key = |kernel: &KernelTotal| kernel.launcher_hash.unwrap_or(kernel.hash);
        let mut kernels = kernels.to_vec();
        kernels.sort_by_key(|kernel| get_key(kernel));
        let members = kernels.chunk_by(|left, right| get_key(left) == get_key(right));
        let mut groups: Vec<_> = members.map(|members| (self.sum_group("", members), members[0])).collect();
        groups.sort_by_key(|(group, _)| Reverse(group.total_us));
        let (mut groups, first_members): (Vec<_>, Vec<_>) = groups.into_iter().take(max_groups).unzip();
        for (group, row) in groups.iter_mut().zip(load_kernel_rows(profile, &first_members)?) {
            group.name = row.launcher.unwrap_or(row.name);
        }
        Ok(groups)
    }
}
