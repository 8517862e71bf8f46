//! Turns the includes that spread the most weighted rebuild cost into fixes. Such an include can cost almost nothing in
//! a clean build, so `remove_include` does not find it.

use super::context::Context;
use super::fix::{Fix, Metric};
use super::remove_include::create_include_fix;
use crate::config::Project;
use crate::includes::rebuild::RebuildAnalysis;
use anyhow::Result;

const MAX_EDGES: usize = 10;
/// An include must account for this fraction (1/N) of the weighted cost of all headers.
const MIN_SAVING_DIVISOR: u64 = 100;
/// A fix that saves this fraction (1/N) of its units' CPU time is judged by that time.
const CPU_SAVING_DIVISOR: u64 = 10;

/// Adds to `fixes`. A fix with the same edits is replaced, unless its saving of CPU time is large enough to measure.
pub(super) fn add_fixes(context: &Context, project: &Project, fixes: &mut Vec<Fix>) -> Result<()> {
    let analysis = RebuildAnalysis::new(context.profile, project, None)?;
    let weighted_us: u64 = analysis.compute_header_costs().iter().map(|header| header.weighted_us).sum();
    if weighted_us == 0 {
        return Ok(());
    }
    let edges = analysis.rank_edges(&[])?.edges.into_iter().take(MAX_EDGES);
    let edges: Vec<_> = edges.filter(|edge| edge.saving_us >= weighted_us / MIN_SAVING_DIVISOR).collect();
    if edges.is_empty() {
        return Ok(());
    }
    let graph = context.load_include_graph()?;
    let saves_cpu_time = |fix: &Fix| {
        let keys: foldhash::HashSet<&String> = fix.unit_keys.iter().collect();
        let units = context.profile.units.iter().filter(|unit| keys.contains(&unit.key));
        fix.estimated_saving_us * CPU_SAVING_DIVISOR >= units.map(|unit| unit.compute_duration_us()).sum()
    };
    for edge in edges {
        let (includer_path, header_path) = &edge.profile_paths;
        let Some(fix) = create_include_fix(context, &graph, includer_path, header_path)? else { continue };
        fixes.retain(|other| *other != fix || saves_cpu_time(other));
        if !fixes.contains(&fix) {
            fixes.push(Fix { metric: Metric::WeightedRebuild, estimated_saving_us: edge.saving_us, ..fix });
        }
    }
    Ok(())
}
