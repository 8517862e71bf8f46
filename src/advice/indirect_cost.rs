//! The work that removing instantiations or headers also removes, although no trace attributes that work to them.
//!
//! An estimate must include this work. At `-O2`, generating a function's code takes about 10x its instantiation
//! time, and nvcc parses each source three times but traces only one parse.

use super::context::Context;
use super::saving::Saving;
use crate::attribution::sample::{Sample, SampledPass};
use crate::attribution::scale_by_ratio;
use crate::document::format_duration;
use anyhow::Result;
use ck_build_profile::profile::{
    Family, Function, Instance, LongName, NameId, Pass, PassMetrics, PhaseTime, Profile, Unit,
};
use ck_build_profile::symbol::find_mangled_family_prefix;
use ck_build_profile::trace::EventKind;

/// The largest ratio of a saving, including lambda bodies and code generation, to the instantiation time removed.
pub(super) const MAX_INDIRECT_COST_FACTOR: u64 = 16;
/// Reading the full names of a pass is slow.
const MAX_SAMPLED_PASSES: usize = 12;
/// A trace at this granularity or finer records practically every function.
const FINE_GRANULARITY_US: u32 = 10;

/// The microseconds saved in each pass.
pub(super) type PassTimes<'p> = Vec<(SampledPass<'p>, u64)>;

/// The code generation of one pass, and the function instantiation that can cause it.
pub(super) struct CodegenCost {
    /// IR generation and the back end.
    pub codegen_us: u64,
    function_instantiation_us: u64,
    /// The number of functions for which clang generated IR.
    emitted_function_count: u64,
}

impl CodegenCost {
    pub fn from_pass(profile: &Profile, pass: &Pass) -> Result<Self> {
        let phases: Vec<PhaseTime> = profile.load_rows(pass)?;
        let find_phase_cost = |is_match: fn(&str) -> bool| {
            phases
                .iter()
                .find(|phase| is_match(profile.get_name(phase.name)))
                .map(|phase| phase.cost)
                .unwrap_or_default()
        };
        let ir_generation = find_phase_cost(|name| name == "CodeGen Function");
        Ok(Self {
            codegen_us: pass.metrics.backend_us + ir_generation.total_us,
            function_instantiation_us: find_phase_cost(|name| {
                EventKind::from_name(name) == EventKind::FunctionInstantiation
            })
            .total_us,
            emitted_function_count: ir_generation.count,
        })
    }

    /// Returns the part of `codegen_us` that `instantiation_us` causes, assuming that the two are proportional.
    fn compute_proportional_us(&self, instantiation_us: u64) -> u64 {
        let total_us = self.function_instantiation_us;
        scale_by_ratio(self.codegen_us, instantiation_us.min(total_us), total_us)
    }
}

/// Two estimates of the code generation time that some families cause in one pass.
#[derive(Default)]
struct CodegenEstimate {
    /// In proportion to the families' instantiation time.
    proportional_us: u64,
    /// In proportion to the families' time among the slowest back-end functions, which represent all functions. This
    /// estimate detects a function that is fast to instantiate and slow to optimize.
    by_symbol_us: u64,
}

pub(super) struct TemplateSaving {
    pub saving: Saving,
    pub evidence: Vec<String>,
}

/// Estimates the saving from removing `pass_times` of instantiating `families`, including indirect costs. If
/// `families` is empty, the change removes no code generation.
pub(super) fn estimate_template_saving(
    context: &Context,
    families: &[NameId],
    pass_times: &PassTimes,
) -> Result<TemplateSaving> {
    // A rough estimate that reads no table covers every pass. A sample of the passes calibrates that estimate.
    let compute_other_us =
        |pass: &Pass| pass.metrics.compile_us.saturating_sub(pass.metrics.template_us.max(pass.metrics.header_us));
    let estimate_rough_us = |(sampled, time_us): &(SampledPass, u64)| {
        scale_by_ratio(compute_other_us(sampled.pass), *time_us, sampled.pass.metrics.template_us)
    };
    let sample =
        Sample::from_weights(pass_times.iter().map(|entry| (entry.0, estimate_rough_us(entry))), MAX_SAMPLED_PASSES);
    let estimates = sample.map_passes(|sampled| {
        let entry = pass_times.iter().find(|(other, _)| std::ptr::eq(other.pass, sampled.pass));
        let entry = entry.expect("the sample is a subset of pass_times");
        let CodegenEstimate { proportional_us, by_symbol_us } =
            estimate_codegen(context.profile, sampled.pass, families, entry.1)?;
        // Inlined code has no symbol, and a trace does not show how much of it the replacement generates again.
        let times_us = [proportional_us.max(by_symbol_us).midpoint(by_symbol_us), estimate_rough_us(entry)];
        Ok(times_us.map(|time_us| sampled.scale_value(time_us)))
    })?;
    let [detailed_us, rough_us] = [0, 1].map(|index| estimates.iter().map(|times_us| times_us[index]).sum());
    let compute_codegen_us = |entry: &(SampledPass, u64)| {
        scale_by_ratio(estimate_rough_us(entry), detailed_us, rough_us).min(compute_other_us(entry.0.pass))
    };
    let compute_untraced_us = |(sampled, time_us): &(SampledPass, u64)| {
        estimate_untraced_us(&context.profile.units[sampled.unit_index], *time_us)
    };
    let pass_savings = pass_times
        .iter()
        .map(|entry| (entry.0.unit_index, entry.1 + compute_codegen_us(entry) + compute_untraced_us(entry)));
    let saving = context.compute_saving(pass_savings);
    let codegen_us = pass_times.iter().map(compute_codegen_us).sum();
    let untraced_us = pass_times.iter().map(compute_untraced_us).sum();
    let total_us = pass_times.iter().map(|(_, time_us)| time_us).sum::<u64>() + codegen_us + untraced_us;
    let is_significant = |time_us: u64| time_us * 20 > total_us;
    let mut evidence = Vec::new();
    if is_significant(codegen_us) {
        evidence.push(format!(
            "Code generation for these instantiations takes about {} more.",
            format_duration(codegen_us)
        ));
    }
    if is_significant(untraced_us) {
        evidence.push(describe_untraced_time(untraced_us));
    }
    Ok(TemplateSaving { saving, evidence })
}

/// Estimates the code generation in `pass` that `instantiation_us` of instantiating `families` causes.
fn estimate_codegen(
    profile: &Profile,
    pass: &Pass,
    families: &[NameId],
    instantiation_us: u64,
) -> Result<CodegenEstimate> {
    let mut instances: Vec<Instance> = profile.load_rows(pass)?;
    instances.retain(|instance| families.contains(&instance.family));
    if families.is_empty() || !instances.is_empty() && instances.iter().all(|instance| instance.is_class) {
        return Ok(CodegenEstimate::default());
    }
    let (codegen, functions) = (CodegenCost::from_pass(profile, pass)?, profile.load_rows::<Function>(pass)?);
    let proportional_us = codegen.compute_proportional_us(instantiation_us);
    if functions.is_empty() {
        return Ok(CodegenEstimate { proportional_us, by_symbol_us: 0 });
    }
    let names: Vec<LongName> = profile.load_rows(pass)?;
    let scale_by_symbols = |time_us, is_match: &dyn Fn(&str) -> bool| {
        let matches =
            functions.iter().filter(|row| names.get(row.symbol as usize).is_some_and(|name| is_match(&name.0)));
        scale_by_ratio(time_us, matches.map(|row| row.total_us).sum(), functions.iter().map(|row| row.total_us).sum())
    };
    // A mangled symbol without an `I` has no template arguments.
    let may_contain_families = if are_compile_time_only(profile, pass, families, &codegen)? {
        |symbol: &str| symbol.contains('I')
    } else {
        |_: &str| true
    };
    let is_in_families = |symbol: &str| {
        families.iter().any(|&family| find_mangled_family_prefix(profile.get_name(family), symbol).is_some())
    };
    Ok(CodegenEstimate {
        proportional_us: scale_by_symbols(proportional_us, &may_contain_families),
        by_symbol_us: scale_by_symbols(codegen.codegen_us, &is_in_families),
    })
}

/// Whether `families` have over twice as many instantiations as `pass` has emitted functions. Such instantiations serve
/// constant expressions, and are not inlined into non-template functions. A coarse trace lacks both counts.
fn are_compile_time_only(profile: &Profile, pass: &Pass, families: &[NameId], codegen: &CodegenCost) -> Result<bool> {
    let rows: Vec<Family> = profile.load_rows(pass)?;
    let instantiation_count: u64 =
        rows.iter().filter(|row| families.contains(&row.name)).map(|row| row.cost.count).sum();
    let has_exact_counts =
        profile.provenance.granularity_us.is_some_and(|granularity_us| granularity_us <= FINE_GRANULARITY_US);
    Ok(has_exact_counts && (1..instantiation_count / 2).contains(&codegen.emitted_function_count))
}

/// Returns the time of `function` plus its proportional part of the module-level LLVM passes in `pass`, such as
/// emitting debug information, whose cost follows the size of the functions.
pub(super) fn compute_function_backend_us(pass: &Pass, function: &Function) -> u64 {
    function.total_us.max(scale_by_ratio(pass.metrics.backend_us, function.total_us, pass.metrics.function_us))
}

/// Estimates the time in `unit`, beyond `backend_us`, that is spent if templates unroll functions that take `function_us`.
/// Each unrolled step is instantiated, and is optimized before being inlined. That work is
/// divided among the functions that remain after inlining and take at least 1% of a pass's back end.
pub(super) fn estimate_unrolling_us(profile: &Profile, unit: &Unit, function_us: u64, backend_us: u64) -> Result<u64> {
    let (mut instantiation_us, mut codegen_us, mut large_functions_us) = (0, 0, 0);
    for pass in &unit.passes {
        let codegen = CodegenCost::from_pass(profile, pass)?;
        instantiation_us += codegen.function_instantiation_us;
        codegen_us += codegen.codegen_us;
        let is_large =
            |row: &Function| row.total_us * 100 >= pass.metrics.backend_us && !is_fully_inlined(profile, row);
        large_functions_us +=
            profile.load_rows::<Function>(pass)?.into_iter().filter(is_large).map(|row| row.total_us).sum::<u64>();
    }
    // A function with less than 10% of the code generation is too small to be the result of unrolling.
    if function_us * 10 < codegen_us {
        return Ok(0);
    }
    let total_us = instantiation_us + estimate_untraced_us(unit, instantiation_us) + codegen_us;
    let attributed_us = scale_by_ratio(total_us, function_us, large_functions_us.max(function_us));
    Ok(attributed_us.saturating_sub(backend_us).min(instantiation_us * MAX_INDIRECT_COST_FACTOR))
}

/// Whether `function` was optimized but has no machine code. LLVM's optimizer passes have C++ class names, and its
/// code generator passes have names with spaces.
fn is_fully_inlined(profile: &Profile, function: &Function) -> bool {
    let iter_llvm_passes = || function.slowest_passes.iter().map(|&(llvm_pass, _)| profile.get_name(llvm_pass));
    iter_llvm_passes().any(|name| name.ends_with("Pass"))
        && iter_llvm_passes().all(|name| name.contains('<') || !name.contains(' '))
}

/// Estimates the time in nvcc's preprocessor, `cudafe++` and the host compiler that corresponds to `traced_us` of
/// instantiation or header parsing in `unit`. Returns 0 if nvcc did not compile `unit`.
pub(super) fn estimate_untraced_us(unit: &Unit, traced_us: u64) -> u64 {
    if !unit.passes.iter().any(|pass| pass.metrics.is_trace_shared) {
        return 0;
    }
    let sum_passes =
        |get_time: fn(&PassMetrics) -> u64| unit.passes.iter().map(|pass| get_time(&pass.metrics)).sum::<u64>();
    // Header time and template time overlap, so the larger one is a lower bound of their union.
    let detailed_us = sum_passes(|metrics| metrics.template_us).max(sum_passes(|metrics| metrics.header_us));
    let non_backend_us = sum_passes(|metrics| metrics.compile_us.saturating_sub(metrics.backend_us));
    scale_by_ratio(non_backend_us.saturating_sub(detailed_us), traced_us, detailed_us)
}

pub(super) fn describe_untraced_time(untraced_us: u64) -> String {
    format!(
        "nvcc's other tools (preprocessor, `cudafe++`, host compiler) process the same code, for an estimated {} more.",
        format_duration(untraced_us)
    )
}
