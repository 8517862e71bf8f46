//! The tables that sum a subject over all units: instantiations, function sets, evaluations and include chains.

use super::selection::{load_leading_instances, load_long_names, select_top_by_key};
use crate::attribution::kernels::{KernelCosts, KernelQuery, compute_kernel_costs};
use crate::attribution::walk::IncludeTree;
use crate::attribution::{EvaluationTotal, Ownership, sample::Sample, sum_evaluations};
use anyhow::Result;
use ck_build_profile::profile::{CodeSection, Instance, Profile};
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;
use std::ptr::from_ref;

/// Bounds the instantiations that are summed. Each pass contributes an equal number, its longest.
const MAX_SUMMED_INSTANCES: usize = 300_000;
const MAX_CHAIN_HEADERS: usize = 10;
const MAX_CHAINS_PER_HEADER: usize = 3;
const MAX_CHAIN_PASSES: usize = 200;

#[derive(Default, Serialize)]
pub struct SummedTables<'p> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub summed_instantiations: Vec<SummedInstantiation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub function_sets: Vec<FunctionSetRow<'p>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evaluations: Vec<EvaluationTotal<'p>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include_chains: Vec<IncludeChain<'p>>,
    /// The most expensive kernels. `kernel-cost` lists all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_cost: Option<KernelCosts>,
}

/// One full name that several units instantiate. The sums are lower bounds, because a pass stores only its longest
/// instantiations.
#[derive(Serialize)]
pub struct SummedInstantiation {
    pub name: String,
    pub total_us: u64,
    pub count: u64,
    pub unit_count: usize,
}

#[derive(Serialize)]
pub struct FunctionSetRow<'p> {
    pub family: &'p str,
    pub total_us: u64,
    /// A function counts once in each pass.
    pub function_count: u64,
}

#[derive(Serialize)]
pub struct IncludeChain<'p> {
    pub header: &'p str,
    /// From the header's includer outwards, without the unit's source.
    pub includers: Vec<&'p str>,
    pub total_us: u64,
    pub count: u64,
    /// Whether the metrics are extrapolated from a sample of the passes.
    pub is_sampled: bool,
}

impl<'p> SummedTables<'p> {
    /// Each table has at most `row_limit` rows. `header_times` has the total time of each header.
    pub(super) fn new(
        profile: &'p Profile,
        header_times: impl Iterator<Item = (&'p str, u64)>,
        row_limit: usize,
    ) -> Result<Self> {
        let headers = select_top_by_key(header_times, row_limit.min(MAX_CHAIN_HEADERS), |&(_, total_us)| total_us);
        let mut evaluations = sum_evaluations(profile)?;
        evaluations.truncate(row_limit);
        Ok(Self {
            summed_instantiations: sum_instantiations(profile, row_limit)?,
            function_sets: sum_function_sets(profile, row_limit)?,
            evaluations,
            include_chains: find_include_chains(profile, headers.into_iter().map(|(path, _)| path).collect())?,
            kernel_cost: compute_kernel_costs(
                profile,
                &KernelQuery { max_kernels: Some(row_limit), ..<_>::default() },
            )?,
        })
    }
}

/// The fields of an [`Instance`] that a sum needs.
struct Summand {
    hash: u64,
    name: u32,
    total_us: u64,
    count: u64,
}

fn sum_instantiations(profile: &Profile, row_limit: usize) -> Result<Vec<SummedInstantiation>> {
    let limit_per_pass = MAX_SUMMED_INSTANCES.div_ceil(profile.iter_passes().count().max(1));
    let to_summand = |&Instance { hash, name, cost, .. }: &Instance| Summand {
        hash,
        name,
        total_us: cost.total_us,
        count: cost.count,
    };
    let mut rows = load_leading_instances(profile, limit_per_pass, to_summand)?;
    // The units are in one vector, and so are the passes of a unit.
    rows.par_sort_unstable_by_key(|&(ref row, unit, pass)| (row.hash, from_ref(unit), from_ref(pass)));
    let sums = rows.chunk_by(|left, right| left.0.hash == right.0.hash).filter(|group| group.len() > 1).map(|group| {
        let sum = SummedInstantiation {
            name: String::new(),
            total_us: group.iter().map(|(instance, ..)| instance.total_us).sum(),
            count: group.iter().map(|(instance, ..)| instance.count).sum(),
            unit_count: group.chunk_by(|left, right| std::ptr::eq(left.1, right.1)).count(),
        };
        (sum, (group[0].2, group[0].0.name))
    });
    let top_sums = select_top_by_key(sums.filter(|(sum, _)| sum.unit_count > 1), row_limit, |(sum, _)| sum.total_us);
    let (sums, requests): (Vec<_>, Vec<_>) = top_sums.into_iter().unzip();
    let names = load_long_names(profile, &requests)?;
    Ok(sums.into_iter().zip(names).map(|(sum, name)| SummedInstantiation { name, ..sum }).collect())
}

fn sum_function_sets(profile: &Profile, row_limit: usize) -> Result<Vec<FunctionSetRow<'_>>> {
    let rows = profile.sum_function_sets()?.into_iter().map(|set| FunctionSetRow {
        family: profile.get_name(set.family),
        total_us: set.total_us,
        function_count: set.function_count.into(),
    });
    Ok(select_top_by_key(rows, row_limit, |row| (row.total_us, Reverse(row.family))))
}

/// Returns the most expensive chains to each of `headers`, in the order of `headers`.
fn find_include_chains<'p>(profile: &'p Profile, headers: Vec<&'p str>) -> Result<Vec<IncludeChain<'p>>> {
    let find_id = |header: &str| profile.names().iter().find(|&(_, name)| name == header).map(|(id, _)| id);
    let header_ids: Vec<_> = headers.iter().map(|header| find_id(header)).collect();
    let sample = Sample::from_profile(profile, MAX_CHAIN_PASSES, |pass| pass.metrics.header_us);
    let ownership = Ownership::new(profile, &CodeSection::default(), [])?;
    let chains = sample.flat_map_passes(|sampled| {
        let tree = IncludeTree::load(profile, &ownership, sampled.unit_index, sampled.pass)?;
        let chains = header_ids.iter().enumerate().filter_map(|(rank, id)| Some((rank, tree.find_chains((*id)?))));
        let chains = chains.flat_map(|(rank, chains)| chains.into_iter().map(move |chain| (rank, chain)));
        let rows = chains.map(|(rank, chain)| {
            let includers: Vec<&str> = chain.links.iter().map(|link| link.get_name(profile)).collect();
            ((rank, includers), sampled.scale_value(chain.total_us), sampled.scale_value(1))
        });
        Ok(rows.collect())
    })?;
    let mut sums = std::collections::BTreeMap::<_, (u64, u64)>::new();
    for (key, total_us, count) in chains {
        let sum = sums.entry(key).or_default();
        *sum = (sum.0 + total_us, sum.1 + count);
    }
    let mut rows: Vec<_> = sums.into_iter().collect();
    rows.sort_by_key(|&((rank, _), (total_us, _))| (rank, Reverse(total_us)));
    let groups = rows.chunk_by(|left, right| left.0.0 == right.0.0);
    let top_rows = groups.flat_map(|group| group.iter().take(MAX_CHAINS_PER_HEADER).cloned());
    let create_chain = |((rank, includers), (total_us, count))| IncludeChain {
        header: profile.get_path_mapper().to_source_relative(headers[rank]),
        includers,
        total_us,
        count,
        is_sampled: !sample.is_complete,
    };
    Ok(top_rows.map(create_chain).collect())
}
