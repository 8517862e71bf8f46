//! The view model of the Kernels tab.

use super::template_details::SHORT_NAME_WIDTH;
use crate::attribution::kernels::{KernelCosts, KernelQuery, compute_kernel_costs};
use anyhow::Result;
use ck_build_profile::profile::Profile;
use ck_build_profile::symbol::shorten_names;
use rayon::prelude::*;
use serde::Serialize;

/// A report's page has this many kernels, the most expensive. `kernel-cost --html` has all.
pub(super) const MAX_REPORT_KERNELS: usize = 2000;

#[derive(Serialize)]
pub struct KernelsView<'a> {
    /// `None` if the profile has no kernels.
    kernel_costs: Option<KernelCosts>,
    /// The shortened name of each kernel.
    short_kernels: Vec<String>,
    /// The shortened name of each group of each grouping.
    short_groups: Vec<Vec<String>>,
    hidden_prefix: &'a str,
}

impl<'a> KernelsView<'a> {
    pub fn new(profile: &Profile, query: KernelQuery, hidden_prefix: &'a str) -> Result<Self> {
        let kernel_costs = compute_kernel_costs(profile, &KernelQuery { groups_by_arguments: true, ..query })?;
        let shorten = |names: Vec<&String>| shorten_names(&names, SHORT_NAME_WIDTH, hidden_prefix);
        let (kernels, groupings) =
            kernel_costs.as_ref().map_or_default(|costs| (&costs.kernels[..], &costs.groupings[..]));
        let (short_kernels, short_groups) = rayon::join(
            || shorten(kernels.iter().map(|row| &row.name).collect()),
            || {
                groupings
                    .par_iter()
                    .map(|grouping| shorten(grouping.groups.iter().map(|row| &row.name).collect()))
                    .collect()
            },
        );
        Ok(Self { kernel_costs, short_kernels, short_groups, hidden_prefix })
    }

    pub(super) fn has_kernels(&self) -> bool {
        self.kernel_costs.is_some()
    }
}
