//! Attributes the time of a pass to the GPU kernels of its object. `docs/kernels.md` describes the method.

mod backend;
mod launchers;
mod matching;
mod sharing;

use super::functions::{FunctionCosts, find_slowest_passes};
use super::label::LabeledTrace;
use crate::profile::{HOST, Kernel, KernelName, PassMetrics, Tables};
use crate::trace::{MAX_STORED_NAME_BYTES, ThreadSpans, truncate_name};
use std::io;
use xxhash_rust::xxh3::xxh3_64;

/// The events in which clang and nvcc lower functions to IR.
const IR_GENERATION_EVENTS: [&str; 2] = ["CodeGen Function", "Generating NVVM IR"];

/// `tables.phases` must already be filled.
pub(super) fn fill_tables(
    trace: &LabeledTrace,
    (arch, threads, metrics): (&str, &[&ThreadSpans], &PassMetrics),
    functions: &FunctionCosts,
    tables: &mut Tables,
) -> io::Result<()> {
    if trace.kernels.is_empty() {
        return Ok(());
    }
    let traced_kernels = matching::match_kernels(trace, threads)?;
    let groups = launchers::Groups::new(&traced_kernels);
    let frontend_times = sharing::split_instantiation_time(trace, threads, &traced_kernels, &groups)?;
    let backend_times = match arch {
        HOST => backend::attribute_launcher_functions(trace, functions, &groups)?,
        _ => backend::attribute_device_functions(trace, functions),
    };
    let attributed_us: u64 = backend_times.iter().map(|times| times.own_us + times.callee_us).sum();
    // Module passes, callees of unknown kernels and IR generation grow with the code, so each kernel gets a part in
    // proportion to its time. The limit keeps a fixed cost, such as linking the device library, away from small kernels.
    let ir_phases = tables.phases.iter().filter(|phase| IR_GENERATION_EVENTS.contains(&trace.names.get(phase.name)));
    let [module_ratio, ir_ratio] =
        [metrics.backend_us.saturating_sub(attributed_us), ir_phases.map(|phase| phase.cost.self_us).sum()].map(
            |pool_us| if arch == HOST { 0.0 } else { pool_us.min(attributed_us) as f64 / attributed_us.max(1) as f64 },
        );
    for (index, kernel) in trace.kernels.iter().enumerate() {
        let code = kernel.code.iter().filter(|&&(code_arch, _)| arch == HOST || trace.names.get(code_arch) == arch);
        let (frontend, backend) = (frontend_times[index], &backend_times[index]);
        let [launcher_callee_us, shared_callee_us] =
            frontend.compute_shared_fractions().map(|fraction| backend.callee_us as f64 * fraction);
        let function_us = (backend.own_us + backend.callee_us) as f64 - launcher_callee_us - shared_callee_us;
        let launcher = groups.get_launcher(index);
        tables.kernels.push(Kernel {
            hash: kernel.hash,
            family: kernel.family,
            launcher_hash: launcher.map(|name| xxh3_64(name.as_bytes())),
            frontend_us: frontend.exclusive_us + (function_us * ir_ratio) as u64,
            backend_us: (function_us * (1.0 + module_ratio)) as u64,
            launcher_frontend_us: frontend.launcher_us + (launcher_callee_us * ir_ratio) as u64,
            launcher_backend_us: backend.launcher_us + (launcher_callee_us * (1.0 + module_ratio)) as u64,
            shared_us: frontend.shared_us + (shared_callee_us * (1.0 + module_ratio + ir_ratio)) as u64,
            slowest_passes: find_slowest_passes(trace, &backend.intervals),
            code: code.copied().collect(),
        });
        let limit_name = |name: &str| truncate_name(name, MAX_STORED_NAME_BYTES).into_owned();
        tables.kernel_names.push(KernelName {
            symbol: kernel.symbol.clone(),
            name: limit_name(&traced_kernels[index].name),
            launcher: launcher.map(limit_name),
        });
    }
    Ok(())
}
