//! Lists the GPU kernels that were added, removed, or whose machine code changed in size.

use super::keys::normalize_name;
use super::sides::Sides;
use crate::attribution::kernels::{KernelRow, KernelTotal, load_kernel_rows, sum_kernels};
use anyhow::Result;
use ck_build_profile::device_code::KernelCode;
use ck_build_profile::profile::{HOST, Profile, Unit};
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use std::cmp::Reverse;

/// Each list is in descending order of its change in code bytes.
#[derive(Debug, Clone, Default, Serialize)]
pub struct KernelChanges {
    pub added: Vec<KernelRow>,
    pub removed: Vec<KernelRow>,
    /// More code bytes, or the same number with more registers or scratch memory.
    pub grown: Vec<ResizedKernel>,
    pub shrunk: Vec<ResizedKernel>,
}

/// The metrics cover only the architectures that both sides have.
#[derive(Debug, Clone, Serialize)]
pub struct ResizedKernel {
    pub name: String,
    pub symbol: String,
    pub change_bytes: i64,
    /// The sum over architectures.
    pub code_bytes: Sides<u64>,
    /// The maximum over architectures, as is `scratch_bytes`.
    pub register_count: Sides<u32>,
    pub scratch_bytes: Sides<u32>,
}

/// Whether the profile shows which kernels `unit` has, if any.
pub(super) fn has_known_kernels(unit: &Unit) -> bool {
    match &unit.device_code {
        Some(code) => code.error.is_none() && !unit.passes.is_empty(),
        None => unit.passes.iter().all(|pass| pass.arch == HOST) && unit.untraced_reason.is_none(),
    }
}

/// Compares the kernels of the units with `unit_keys`. Returns `None` if no kernel changed.
pub(super) fn compare_kernels(
    profiles: Sides<&Profile>,
    unit_keys: Sides<HashSet<&str>>,
) -> Result<Option<KernelChanges>> {
    if profiles.iter().all(|profile| profile.units.iter().all(|unit| unit.device_code.is_none())) {
        return Ok(None);
    }
    let profiles = profiles.map(Profile::to_cpu_time);
    let baseline = sum_kernels(&profiles.baseline, |unit| unit_keys.baseline.contains(&*unit.key))?;
    let current = sum_kernels(&profiles.current, |unit| unit_keys.current.contains(&*unit.key))?;
    let mut unmatched: HashMap<u64, &KernelTotal> = baseline.iter().map(|total| (total.hash, total)).collect();
    let (mut pairs, mut added) = (Vec::new(), Vec::new());
    for total in &current {
        match unmatched.remove(&total.hash) {
            Some(baseline) => pairs.push(Sides { baseline, current: total }),
            None => added.push(total),
        }
    }
    let removed: Vec<_> = baseline.iter().filter(|total| unmatched.contains_key(&total.hash)).collect();

    // nvcc's symbols for internal names contain a hash of the source's path, so the remaining kernels match by name.
    let mut changes = KernelChanges::default();
    let mut removed_by_name: HashMap<String, Vec<_>> = HashMap::default();
    for (row, total) in load_kernel_rows(&profiles.baseline, &removed)?.into_iter().zip(removed) {
        let name = normalize_name(&row.name, &profiles.baseline.provenance).into_owned();
        removed_by_name.entry(name).or_default().push((row, total));
    }
    for (row, total) in load_kernel_rows(&profiles.current, &added)?.into_iter().zip(added) {
        match removed_by_name.get_mut(&*normalize_name(&row.name, &profiles.current.provenance)).and_then(Vec::pop) {
            Some((_, baseline)) => pairs.push(Sides { baseline, current: total }),
            None => changes.added.push(row),
        }
    }
    changes.removed = removed_by_name.into_values().flatten().map(|(row, _)| row).collect();
    for rows in [&mut changes.added, &mut changes.removed] {
        rows.sort_by(|left, right| right.code_bytes.cmp(&left.code_bytes).then_with(|| left.symbol.cmp(&right.symbol)));
    }

    let resized = pairs.into_iter().map(|pair| (pair.current, measure_common_code(pair)));
    let (totals, sizes): (Vec<_>, Vec<_>) = resized.filter(|(_, sizes)| sizes.baseline != sizes.current).unzip();
    for (row, sizes) in load_kernel_rows(&profiles.current, &totals)?.into_iter().zip(sizes) {
        let list = if sizes.current > sizes.baseline { &mut changes.grown } else { &mut changes.shrunk };
        list.push(ResizedKernel {
            name: row.name,
            symbol: row.symbol,
            change_bytes: sizes.current.code_bytes as i64 - sizes.baseline.code_bytes as i64,
            code_bytes: sizes.map(|size| size.code_bytes),
            register_count: sizes.map(|size| size.register_count),
            scratch_bytes: sizes.map(|size| size.scratch_bytes),
        });
    }
    for rows in [&mut changes.grown, &mut changes.shrunk] {
        rows.sort_by_key(|row| Reverse(row.change_bytes.abs()));
    }
    let change_count = changes.added.len() + changes.removed.len() + changes.grown.len() + changes.shrunk.len();
    Ok((change_count > 0).then_some(changes))
}

/// The derived order compares the fields in order of declaration.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct CodeSize {
    code_bytes: u64,
    scratch_bytes: u32,
    register_count: u32,
}

fn measure_common_code(pair: Sides<&KernelTotal>) -> Sides<CodeSize> {
    let is_common = |arch: &str| pair.iter().all(|total| total.iter_code().any(|(other, _)| other == arch));
    let add_code = |size: CodeSize, (_, code): (&str, KernelCode)| CodeSize {
        code_bytes: size.code_bytes + code.code_bytes,
        scratch_bytes: size.scratch_bytes.max(code.scratch_bytes),
        register_count: size.register_count.max(code.register_count),
    };
    pair.map(|total| total.iter_code().filter(|(arch, _)| is_common(arch)).fold(CodeSize::default(), add_code))
}
