//! Ranks the `#include` directives in headers by the weighted rebuild cost that their removal would save.

use super::dominators::DominatorTree;
use super::time_model::TimeModel;
use anyhow::Result;
use ck_build_profile::profile::{IncludeEdge, NameId, Profile};
use foldhash::HashMap;
use rayon::prelude::*;

/// A build whose units have more edges between editable headers than this is sampled.
const MAX_ANALYZED_EDGES: usize = 2_000_000;
/// The number of units from which the number of edges is estimated.
const SIZING_UNIT_COUNT: usize = 32;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct EdgeSaving {
    /// The sum, over the units, of a unit's CPU time times the weights of the headers that it would no longer read.
    pub saving_us: u64,
    /// The number of units that would no longer read the edge's header.
    pub unit_count: usize,
}

pub(super) struct EdgeRanking {
    /// Keyed by the includer and the header.
    pub savings: HashMap<(NameId, NameId), EdgeSaving>,
    pub is_sampled: bool,
}

/// `get_weight` returns the number of edits of a header, or `None` for a header that the project cannot edit.
pub(super) fn rank_edges(
    profile: &Profile,
    model: &TimeModel,
    get_weight: impl Fn(NameId) -> Option<u64> + Sync,
) -> Result<EdgeRanking> {
    let is_relevant = |edge: &IncludeEdge| get_weight(edge.header).is_some();
    let load_edges = |unit_index: usize| {
        let mut edges = Vec::new();
        for pass in &profile.units[unit_index].passes {
            edges.extend(profile.load_include_edges(pass)?.into_iter().filter(is_relevant));
        }
        anyhow::Ok(edges)
    };
    let unit_count = profile.units.len();
    let sizing_stride = unit_count.div_ceil(SIZING_UNIT_COUNT).max(1);
    let edge_counts = (0..unit_count).step_by(sizing_stride).map(|unit_index| Ok(load_edges(unit_index)?.len()));
    let stride = (edge_counts.sum::<Result<usize>>()? * sizing_stride).div_ceil(MAX_ANALYZED_EDGES).max(1);

    type Savings = HashMap<(NameId, NameId), EdgeSaving>;
    let add_saving = |savings: &mut Savings, edge, saving: EdgeSaving| {
        let sum = savings.entry(edge).or_default();
        sum.saving_us = sum.saving_us.saturating_add(saving.saving_us);
        sum.unit_count += saving.unit_count;
    };
    let add_unit = |mut savings: Savings, unit_index: usize| {
        for (edge, weight) in find_removable_weights(&load_edges(unit_index)?, &get_weight) {
            let saving_us = model.get_cpu_us(unit_index).saturating_mul(weight * stride as u64);
            add_saving(&mut savings, edge, EdgeSaving { saving_us, unit_count: stride });
        }
        anyhow::Ok(savings)
    };
    let unit_indexes = (0..unit_count).into_par_iter().step_by(stride);
    let savings =
        unit_indexes.try_fold(Savings::default, add_unit).try_reduce(Savings::default, |mut sums, other| {
            other.into_iter().for_each(|(edge, saving)| add_saving(&mut sums, edge, saving));
            Ok(sums)
        })?;
    Ok(EdgeRanking { savings, is_sampled: stride > 1 })
}

/// Returns each edge between editable headers without which one unit would read fewer headers, with the summed
/// weight of those headers.
fn find_removable_weights(
    edges: &[IncludeEdge],
    get_weight: impl Fn(NameId) -> Option<u64>,
) -> Vec<((NameId, NameId), u64)> {
    let (mut names, mut indexes, mut indexed_edges) = (vec![None], HashMap::default(), Vec::with_capacity(edges.len()));
    for edge in edges {
        // A header that a system header includes is treated as the source's, because no removal affects it.
        let includer = edge.includer.filter(|&includer| get_weight(includer).is_some());
        let [includer, header] = [includer, Some(edge.header)].map(|name| {
            name.map_or(0, |name| {
                *indexes.entry(name).or_insert_with(|| {
                    names.push(Some(name));
                    names.len() - 1
                })
            })
        });
        indexed_edges.push((includer, header));
    }
    let tree = DominatorTree::new(names.len(), &indexed_edges);
    let get_name = |node: usize| names[tree.files[node]];
    let mut weights: Vec<u64> =
        (0..tree.files.len()).map(|node| get_name(node).and_then(&get_weight).unwrap_or(0)).collect();
    let mut removable = Vec::new();
    for node in (1..tree.files.len()).rev() {
        weights[tree.immediate_dominators[node]] += weights[node];
        let edge = tree.find_only_includer(node).and_then(get_name).zip(get_name(node));
        removable.extend(edge.filter(|_| weights[node] > 0).map(|edge| (edge, weights[node])));
    }
    removable
}
