//! Measures a change of the weighted rebuild cost: each unit's CPU time times the recent commits to its inputs.

use super::measured_build::MeasuredBuild;
use super::saving::Saving;
use crate::compare::Sides;
use crate::includes::rebuild::count_recent_commits;
use std::path::Path;

/// Compares the units `keys` by the files that the compiler reported to Ninja. The result depends on no new timing,
/// because both sides use the CPU times of the baseline.
pub(super) fn measure_weighted_saving(builds: Sides<&MeasuredBuild>, keys: &[String], project_root: &Path) -> Saving {
    let commit_counts = count_recent_commits(project_root);
    let costs_us = builds.map(|build| {
        let mapper = build.profile.get_path_mapper();
        let compute_cost_us = |key: &String| {
            let paths = build.dependency_log.iter_inputs(key).map(|input| mapper.resolve_source(input));
            let commit_count: usize = paths.filter_map(|path| commit_counts.get(&path)).sum();
            builds.baseline.sum_cpu_us(std::slice::from_ref(key)) * commit_count as u64
        };
        keys.iter().map(compute_cost_us).sum()
    });
    Saving { before_us: costs_us.baseline, after_us: costs_us.current, noise_fraction: 0.0 }
}
