//! Detects kernels and other functions on which one LLVM pass spends a disproportionate time.
//!
//! A function whose time is spread over many LLVM passes is merely large, and gets no advice.

use super::context::{Context, quote_name};
use super::indirect_cost::{compute_function_backend_us, estimate_unrolling_us};
use super::item::{Advice, AdviceKind, MAX_ITEMS_PER_KIND};
use super::location::{format_editable_location, locate_function};
use crate::attribution::sample::{Sample, SampledPass};
use crate::attribution::scale_by_ratio;
use crate::document::{format_duration, format_list, format_percent, format_quantity, quote_code};
use anyhow::Result;
use ck_build_profile::profile::subsets::{SYMBOL_PREFIX_BYTES, SYMBOL_PREFIXES};
use ck_build_profile::profile::{Function, HOST, LongName, NameId};
use ck_build_profile::symbol::{demangle, extract_family, find_mangled_family_prefix};
use foldhash::HashMap;
use rayon::prelude::*;
use std::cmp::Reverse;

const MIN_FUNCTION_US: u64 = 500_000;
/// A function is an outlier if one LLVM pass takes this percentage of the function's time.
const DOMINANT_LLVM_PASS_PERCENT: u64 = 30;
/// Demangling is slow.
const MAX_DEMANGLED_FUNCTIONS: usize = 12;

/// A function in one compiler pass.
type Occurrence<'p> = (SampledPass<'p>, Function);

/// A family that has outlier functions. `name` and `symbol` are those of its most expensive function.
struct OutlierFamily<'a, 'p> {
    name: String,
    symbol: String,
    outliers: Vec<&'a Occurrence<'p>>,
}

/// The cost of one family in one unit.
struct UnitCost {
    unit_index: usize,
    backend_us: u64,
    /// The additional time if templates unroll the family's functions.
    unrolling_us: u64,
    /// The time to which the superlinear fraction applies.
    reducible_us: u64,
}

pub(super) fn generate_advice(context: &Context) -> Result<Vec<Advice>> {
    let profile = context.profile;
    let slow_passes =
        Sample::from_profile(profile, usize::MAX, |pass| u64::from(pass.metrics.backend_us >= MIN_FUNCTION_US));
    let mut outliers: Vec<Occurrence> = slow_passes.flat_map_passes(|sampled| {
        let is_outlier =
            |row: &Function| row.total_us >= MIN_FUNCTION_US && find_dominant_llvm_pass(context, row).is_some();
        Ok(profile
            .load_rows::<Function>(sampled.pass)?
            .into_iter()
            .filter(is_outlier)
            .map(|row| (*sampled, row))
            .collect())
    })?;
    outliers.sort_by_key(|(_, row)| (row.hash, Reverse(row.total_us)));
    let mut functions: Vec<&[Occurrence]> = outliers.chunk_by(|a, b| a.1.hash == b.1.hash).collect();
    functions.sort_by_cached_key(|occurrences| Reverse(occurrences.iter().map(|(_, row)| row.total_us).sum::<u64>()));
    let mut families: Vec<OutlierFamily> = Vec::new();
    for occurrences in functions.into_iter().take(MAX_DEMANGLED_FUNCTIONS) {
        let (sampled, row) = &occurrences[0];
        let Some(LongName(symbol)) = profile.load_rows(sampled.pass)?.into_iter().nth(row.symbol as usize) else {
            continue;
        };
        let name = demangle(&symbol);
        match families.iter_mut().find(|existing| extract_family(&existing.name) == extract_family(&name)) {
            Some(existing) => existing.outliers.extend(occurrences),
            None => families.push(OutlierFamily { name, symbol, outliers: occurrences.iter().collect() }),
        }
    }
    families.truncate(MAX_ITEMS_PER_KIND);
    if families.is_empty() {
        return Ok(Vec::new());
    }
    let members = find_family_members(context, &families)?;
    let items = families.iter().enumerate().map(|(index, outlier_family)| {
        let occurrences = members.iter().filter(|(family_index, _)| *family_index == index);
        build_item(context, outlier_family, occurrences.map(|(_, occurrence)| occurrence.clone()).collect())
    });
    items.collect()
}

/// Returns every function of `families` with its index in `families`. One edit also changes the non-outlier functions.
fn find_family_members<'p>(context: &Context<'p>, families: &[OutlierFamily]) -> Result<Vec<(usize, Occurrence<'p>)>> {
    let prefixes: Vec<_> =
        families.iter().map(|entry| find_mangled_family_prefix(extract_family(&entry.name), &entry.symbol)).collect();
    let indexes_by_hash: HashMap<u64, usize> = families
        .iter()
        .enumerate()
        .flat_map(|(index, entry)| entry.outliers.iter().map(move |(_, row)| (row.hash, index)))
        .collect();
    let passes = Sample::from_profile(context.profile, usize::MAX, |pass| pass.metrics.function_count);
    let needs_whole_symbols = prefixes.iter().flatten().any(|prefix| prefix.len() > SYMBOL_PREFIX_BYTES);
    let subset = context.profile.open_subset(SYMBOL_PREFIXES)?;
    passes.flat_map_passes(|sampled| {
        let names: Vec<LongName> = if needs_whole_symbols {
            context.profile.load_rows(sampled.pass)?
        } else {
            subset.load_rows(sampled.pass)?
        };
        let to_member = |row: Function| {
            let symbol = &names.get(row.symbol as usize)?.0;
            let find_by_prefix =
                || prefixes.iter().position(|prefix| prefix.is_some_and(|prefix| symbol.starts_with(prefix)));
            Some((indexes_by_hash.get(&row.hash).copied().or_else(find_by_prefix)?, (*sampled, row)))
        };
        Ok(context.profile.load_rows::<Function>(sampled.pass)?.into_iter().filter_map(to_member).collect())
    })
}

/// Yields the slowest LLVM passes of `function`. Pass managers and nvcc's whole-function spans are omitted, because
/// they identify no specific optimization.
fn iter_slowest_llvm_passes(context: &Context, function: &Function) -> impl Iterator<Item = (NameId, u64)> {
    let is_container = |name: &str| name.contains("Manager") || name.starts_with("Opt");
    function.slowest_passes.iter().copied().filter(move |&(name, _)| !is_container(context.profile.get_name(name)))
}

fn find_dominant_llvm_pass(context: &Context, function: &Function) -> Option<(NameId, u64)> {
    let slowest = iter_slowest_llvm_passes(context, function).next();
    slowest.filter(|&(_, time_us)| time_us * 100 >= function.total_us * DOMINANT_LLVM_PASS_PERCENT)
}

/// `occurrences` must be non-empty and in one unit.
fn compute_unit_cost(context: &Context, occurrences: &[Occurrence]) -> Result<UnitCost> {
    let (profile, unit_index) = (context.profile, occurrences[0].0.unit_index);
    let function_us = occurrences.iter().map(|(_, row)| row.total_us).sum();
    let backend_us = occurrences.iter().map(|(sampled, row)| compute_function_backend_us(sampled.pass, row)).sum();
    if occurrences.iter().any(|(sampled, _)| sampled.pass.arch != HOST) {
        // A kernel needs its unrolled loops to keep arrays in registers. It can still be optimized in two parts, which
        // halves a quadratic cost.
        return Ok(UnitCost { unit_index, backend_us, unrolling_us: 0, reducible_us: backend_us / 2 });
    }
    let unrolling_us = estimate_unrolling_us(profile, &profile.units[unit_index], function_us, backend_us)?;
    Ok(UnitCost { unit_index, backend_us, unrolling_us, reducible_us: backend_us + unrolling_us })
}

fn build_item(context: &Context, outlier_family: &OutlierFamily, occurrences: Vec<Occurrence>) -> Result<Advice> {
    let (profile, name) = (context.profile, &outlier_family.name);
    let (sampled, slowest) = outlier_family.outliers[0];
    let mut evidence = vec![format!(
        "{} takes {} in the back end (optimization and code generation), {} of compiling {} for {}.",
        quote_name(name),
        format_duration(slowest.total_us),
        format_percent(slowest.total_us, sampled.pass.metrics.compile_us),
        context.quote_unit(sampled.unit_index),
        quote_code(&sampled.pass.arch)
    )];
    let llvm_passes = iter_slowest_llvm_passes(context, slowest).map(|(llvm_pass, time_us)| {
        format!("{} ({})", quote_code(profile.get_name(llvm_pass)), format_duration(time_us))
    });
    let llvm_passes = format_list(llvm_passes.take(3), 3);
    if !llvm_passes.is_empty() {
        evidence.push(format!("Its slowest LLVM passes are {llvm_passes}."));
    }
    let function_us = occurrences.iter().map(|(_, row)| row.total_us).sum();
    if occurrences.len() > 1 {
        evidence.push(format!(
            "Across all template arguments, units and architectures, it is compiled {} and takes {} in total.",
            format_quantity(occurrences.len(), "time"),
            format_duration(function_us)
        ));
    }

    let unit_groups = occurrences.par_chunk_by(|a, b| a.0.unit_index == b.0.unit_index);
    let costs: Vec<_> = unit_groups.map(|group| compute_unit_cost(context, group)).collect::<Result<_>>()?;
    let backend_us: u64 = costs.iter().map(|cost| cost.backend_us).sum();
    let unrolling_us: u64 = costs.iter().map(|cost| cost.unrolling_us).sum();
    let module_us = backend_us - function_us;
    if module_us * 20 > backend_us {
        evidence.push(format!(
            "LLVM passes that run on the whole module spend an estimated {} more on this code.",
            format_duration(module_us)
        ));
    }
    if unrolling_us * 20 > backend_us {
        evidence.push(format!(
            "If templates unroll its loops, instantiating and optimizing those templates takes about {} more.",
            format_duration(unrolling_us)
        ));
    }
    let (llvm_pass, llvm_pass_us) = find_dominant_llvm_pass(context, slowest).expect("every outlier has one");
    let change = format!(
        "The LLVM pass {} takes {} of the function's time, which suggests a cost that is superlinear in code size. \
         {SHRINK_CHANGE}",
        quote_code(profile.get_name(llvm_pass)),
        format_percent(llvm_pass_us, slowest.total_us)
    );
    let family = extract_family(name);
    let title = format!("Reduce the code size of {}", quote_name(family));
    // Only the superlinear fraction is counted, because the smaller function must still be compiled.
    let estimate_us = |cost: &UnitCost| scale_by_ratio(cost.reducible_us, llvm_pass_us, slowest.total_us);
    let saving = context.compute_saving(costs.iter().map(|cost| (cost.unit_index, estimate_us(cost))));
    let family_id = profile.names().iter().find(|(_, text)| *text == family);
    let definition = family_id.and_then(|(family_id, _)| context.ownership.get_definition(family_id));
    let location =
        format_editable_location(context, definition).or_else(|| locate_function(context, sampled.unit_index, family));
    Ok(Advice { location, ..Advice::new(AdviceKind::BackendFunction, family, title, saving, evidence, &change) })
}

const SHRINK_CHANGE: &str = "Reduce the function's size after inlining: add `#pragma unroll 1`, replace a compile-time \
    loop with an ordinary loop, or mark large helpers `noinline`. Then check the function's run-time performance.";
