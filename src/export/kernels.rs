//! The rows of the exported `kernels` table.

use super::cell::{Cell, RowSink, cells};
use anyhow::Result;
use ck_build_profile::profile::{Kernel, KernelName, Profile};

/// Emits one row for each kernel of each pass. Only the first pass of a GPU architecture has the code, so that
/// `code_bytes` can be summed. An architecture without a trace has a row without times.
pub(super) fn emit_kernels(profile: &Profile, sink: RowSink) -> Result<()> {
    for (unit, pass) in profile.iter_passes() {
        let is_first_pass =
            unit.passes.iter().find(|other| other.arch == pass.arch).is_some_and(|first| std::ptr::eq(first, pass));
        let names: Vec<KernelName> = profile.load_rows(pass)?;
        for (row, name) in profile.load_rows::<Kernel>(pass)?.iter().zip(&names) {
            let code_by_arch = row.code.iter().map(|(arch, code)| (profile.get_name(*arch), code));
            let untraced_archs = code_by_arch.clone().map(|(arch, _)| arch);
            let untraced_archs = untraced_archs.filter(|arch| unit.passes.iter().all(|pass| pass.arch != *arch));
            for arch in [&*pass.arch]
                .into_iter()
                .chain(untraced_archs.filter(|_| is_first_pass && profile.provenance.only_arch.is_none()))
            {
                let code = code_by_arch.clone().find(|&(code_arch, _)| code_arch == arch && is_first_pass);
                let code = code.map(|(_, code)| code);
                let code_hash = code.map(|code| format!("{:016x}", code.code_hash));
                let get_time = |time_us: u64| (arch == pass.arch).then_some(time_us);
                sink(&cells![
                    &unit.key,
                    arch,
                    profile.get_name(row.family),
                    &name.name,
                    &name.symbol,
                    name.launcher.as_ref(),
                    code_hash.as_ref(),
                    get_time(row.frontend_us),
                    get_time(row.backend_us),
                    get_time(row.launcher_frontend_us + row.launcher_backend_us),
                    get_time(row.shared_us),
                    code.map(|code| code.code_bytes),
                    code.map(|code| code.register_count),
                    code.and_then(|code| code.scalar_register_count),
                    code.and_then(|code| code.accumulator_register_count),
                    code.and_then(|code| code.spill_count),
                    code.and_then(|code| code.scalar_spill_count),
                    code.map(|code| code.scratch_bytes),
                    code.map(|code| code.shared_memory_bytes),
                ])?;
            }
        }
    }
    Ok(())
}
