//! Runs the detectors and ranks their advice. Each item has evidence, a change and a predicted saving.

mod architectures;
mod backend;
mod build_setting;
mod clashes;
mod cmake;
mod context;
mod diagnostics;
mod duplicate;
mod edit_frequency;
mod extern_template;
mod fix;
mod host_kernel;
mod indirect_cost;
mod item;
mod lambdas;
mod location;
mod macro_usage;
mod precompile;
mod rebuild_includes;
mod recursion;
mod remove_include;
mod render;
mod rewrite_patterns;
mod root_instances;
mod saving;
mod scaling;
mod schedule;
mod source_fix;
mod split;
mod targets;
mod template_statistics;
mod templates;
mod unit_breakdown;
mod unity;
mod verification;

pub use fix::{Fix, Metric, Rejection, RevisionContext};
pub use item::{Advice, AdviceKind};
pub use render::render_advice;
pub use scaling::{Prediction, ScalingPoint};
pub use schedule::simulate_wall_us;
pub use verification::{BuildTiming, VerificationResult};

use crate::config::Project;
use anyhow::Result;
use ck_build_profile::profile::Profile;
use context::Context;
use item::MAX_ITEMS_PER_KIND;
use rayon::prelude::*;
use schedule::Schedule;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroU32;

/// Returns the advice for `profile`, best first. The only files read are the sources and headers that `profile` names.
pub fn generate_advice(profile: &Profile, project: &Project) -> Result<Vec<Advice>> {
    generate_advice_for_jobs(profile, project, None)
}

/// Like [`generate_advice`], but predicts wall times for `jobs` parallel jobs. `None` means the `-j` of the profiled
/// build.
pub fn generate_advice_for_jobs(profile: &Profile, project: &Project, jobs: Option<NonZeroU32>) -> Result<Vec<Advice>> {
    let (cpu_profile, schedule) = rayon::join(|| profile.to_cpu_time(), || Schedule::from_profile(profile, jobs));
    let context = Context::new(&cpu_profile, project, schedule)?;
    let mut items = run_detectors(&context)?;
    items.retain(|item| context.meets_saving_threshold(item));
    // Dropping architectures changes what is built, so that item is last regardless of its saving.
    let compute_rank =
        |item: &Advice| (item.kind == AdviceKind::FewerArchitectures, Reverse(item.get_main_saving_us()));
    items.sort_by(|a, b| {
        compute_rank(a).cmp(&compute_rank(b)).then_with(|| (a.kind, &a.subject).cmp(&(b.kind, &b.subject)))
    });
    let mut counts = BTreeMap::new();
    items.retain(|item| *counts.entry(item.kind).and_modify(|count| *count += 1).or_insert(1) <= MAX_ITEMS_PER_KIND);
    Ok(items)
}

/// Returns the fix of every item that the detectors find, including those that `advise` omits.
pub fn generate_fixes(profile: &Profile, project: &Project, jobs: Option<NonZeroU32>) -> Result<Vec<Fix>> {
    let cpu_profile = profile.to_cpu_time();
    let mut context = Context::new(&cpu_profile, project, Schedule::from_profile(profile, jobs))?;
    context.is_exhaustive = true;
    let mut fixes = run_detectors(&context)?.into_iter().filter_map(|item| item.fix).collect();
    rebuild_includes::add_fixes(&context, project, &mut fixes)?;
    Ok(fixes)
}

fn run_detectors(context: &Context) -> Result<Vec<Advice>> {
    let detectors = [
        templates::generate_advice,
        host_kernel::generate_advice,
        remove_include::generate_advice,
        extern_template::generate_advice,
        targets::generate_advice,
        split::generate_advice,
        backend::generate_advice,
        architectures::generate_advice,
    ];
    let results: Vec<_> = detectors.par_iter().map(|detector| detector(context)).collect::<Result<_>>()?;
    Ok(results.into_iter().flatten().collect())
}
