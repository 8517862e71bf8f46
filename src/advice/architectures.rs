//! Detects builds for several GPU architectures, which a developer can reduce to one.

use super::context::Context;
use super::item::{Advice, AdviceKind};
use crate::document::{format_duration, format_list, quote_code};
use anyhow::Result;
use ck_build_profile::profile::{HOST, Pass, Unit};
use std::collections::BTreeMap;

pub(super) fn generate_advice(context: &Context) -> Result<Vec<Advice>> {
    Ok(suggest_single_architecture(context).into_iter().collect())
}

pub(super) fn iter_device_passes(unit: &Unit) -> impl Iterator<Item = &Pass> {
    unit.passes.iter().filter(|pass| pass.arch != HOST)
}

/// The saving assumes that the most expensive architecture is kept, so keeping any other saves at least as much.
fn suggest_single_architecture(context: &Context) -> Option<Advice> {
    let units = &context.profile.units;
    let mut times_by_arch: BTreeMap<&str, u64> = BTreeMap::new();
    for pass in units.iter().flat_map(iter_device_passes) {
        *times_by_arch.entry(&pass.arch).or_default() += pass.metrics.compile_us;
    }
    let (&kept_arch, _) =
        times_by_arch.iter().max_by_key(|(_, time_us)| **time_us).filter(|_| times_by_arch.len() > 1)?;
    let multi_arch_units = units.iter().enumerate().filter(|(_, unit)| iter_device_passes(unit).count() > 1);
    let pass_savings = multi_arch_units.flat_map(|(index, unit)| {
        iter_device_passes(unit).filter(|pass| pass.arch != kept_arch).map(move |pass| (index, pass.metrics.compile_us))
    });
    let arch_times =
        times_by_arch.iter().map(|(arch, time_us)| format!("{} ({})", quote_code(arch), format_duration(*time_us)));
    let evidence = vec![format!("Device code is compiled separately for {}.", format_list(arch_times, 8))];
    let title = format!("Build for one GPU architecture while developing, not {}", times_by_arch.len());
    let change = format!(
        "Build only for the GPU that you test on, as with {}, and build the other architectures in CI. If the project \
         sets a target's architectures with `CUDA_ARCHITECTURES` or `--offload-arch`, change that setting instead.",
        quote_code(&format!("--gpu {kept_arch}"))
    );
    let saving = context.compute_saving(pass_savings);
    Some(Advice::new(AdviceKind::FewerArchitectures, kept_arch, title, saving, evidence, &change))
}
