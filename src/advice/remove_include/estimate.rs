//! Estimates the saving of a plan by walking the include edges of sampled passes before and after the edit.

use super::plan::Plan;
use crate::advice::context::Context;
use crate::advice::indirect_cost::estimate_untraced_us;
use crate::attribution::sample::{Sample, SampledPass};
use crate::attribution::scale_by_ratio;
use anyhow::Result;
use ck_build_profile::profile::{CallPath, Header};
use std::collections::BTreeSet;

const MAX_SAMPLED_PASSES: usize = 24;

#[derive(Default)]
pub(super) struct Estimate {
    /// Pairs of a unit index and the time saved in one of that unit's passes.
    pub pass_savings: Vec<(usize, u64)>,
    /// The part of the saving that comes from templates that the removed headers' inline functions use.
    pub instantiation_us: u64,
    /// The part of the saving in nvcc's tools that write no trace.
    pub untraced_us: u64,
    /// The files that a sampled pass no longer reads.
    pub lost_files: BTreeSet<usize>,
}

#[derive(Default)]
struct PassEstimate {
    header_us: u64,
    instantiation_us: u64,
    lost_files: Vec<usize>,
}

impl Estimate {
    pub fn from_plan(context: &Context, plan: &Plan) -> Result<Self> {
        let unit_indexes = plan.graph.list_dependent_units(plan.edge.includer);
        let mut passes = Sample::from_all_passes(context.profile).passes;
        passes.retain(|sampled| unit_indexes.binary_search(&sampled.unit_index).is_ok());
        let sample = Sample::from_weights(
            passes.iter().map(|sampled| (*sampled, sampled.pass.metrics.header_us)),
            MAX_SAMPLED_PASSES,
        );
        let pass_estimates = sample.map_passes(|sampled| estimate_pass(context, plan, sampled))?;
        let mut estimate = Self::default();
        for (sampled, PassEstimate { header_us, instantiation_us, lost_files }) in
            sample.passes.iter().zip(pass_estimates)
        {
            let untraced_us =
                estimate_untraced_us(&context.profile.units[sampled.unit_index], header_us + instantiation_us);
            estimate
                .pass_savings
                .push((sampled.unit_index, sampled.scale_value(header_us + instantiation_us + untraced_us)));
            estimate.instantiation_us += sampled.scale_value(instantiation_us);
            estimate.untraced_us += sampled.scale_value(untraced_us);
            estimate.lost_files.extend(lost_files);
        }
        if !sample.is_complete {
            let (saving_us, header_us) =
                (estimate.compute_total_us(), passes.iter().map(|sampled| sampled.pass.metrics.header_us).sum());
            let distribute = |sampled: &SampledPass| {
                (sampled.unit_index, scale_by_ratio(saving_us, sampled.pass.metrics.header_us, header_us))
            };
            estimate.pass_savings = passes.iter().map(distribute).collect();
        }
        Ok(estimate)
    }

    pub fn compute_total_us(&self) -> u64 {
        self.pass_savings.iter().map(|(_, saving_us)| saving_us).sum()
    }
}

fn estimate_pass(context: &Context, plan: &Plan, sampled: &SampledPass) -> Result<PassEstimate> {
    let graph = plan.graph;
    let (includes, source) = (graph.load_pass_includes(sampled)?, graph.source_indexes[sampled.unit_index]);
    let get_includes = |index: usize| includes.get(&index).map_or(&[][..], Vec::as_slice);
    let was_included = graph.mark_reachable(source, |index| get_includes(index).iter().copied());
    // An added header that the pass did not read has no edges in the pass, so those of the other passes are used.
    let is_included = graph.mark_reachable(source, |index| {
        plan.iter_includes(index, if was_included[index] { get_includes(index) } else { &graph.files[index].includes })
    });
    let is_lost = |index: usize| was_included[index] && !is_included[index];
    let headers: Vec<Header> = context.profile.load_rows(sampled.pass)?;
    let lost_headers = headers.iter().filter(|row| graph.get_file_index(row.path).is_some_and(is_lost));
    let header_us = lost_headers.map(|row| row.cost.self_us).sum();
    let paths: Vec<CallPath> = context.profile.load_rows(sampled.pass)?;
    let find_defining_file = |path: &CallPath| graph.get_file_index(context.ownership.get_definition(path.family)?.0);
    let mut instantiation_us = 0;
    for path in paths.iter().filter(|path| find_defining_file(path).is_some_and(is_lost)) {
        let requester = match path.parent {
            Some(parent) => paths.get(parent as usize).and_then(find_defining_file),
            None => path.header.and_then(|header| graph.get_file_index(header)),
        };
        // The trace shows a use that the prediction from names missed.
        if requester.is_some_and(|index| !is_lost(index) && !graph.files[index].is_system) {
            return Ok(PassEstimate::default());
        }
        if path.parent.is_none() && path.header.is_none() {
            instantiation_us += path.cost.total_us;
        }
    }
    // An unreadable source can be what requested the instantiations at the end of the unit.
    if !graph.files[source].is_readable() && instantiation_us * 4 > header_us {
        return Ok(PassEstimate::default());
    }
    Ok(PassEstimate {
        header_us,
        instantiation_us,
        lost_files: (0..graph.files.len()).filter(|&index| is_lost(index)).collect(),
    })
}
