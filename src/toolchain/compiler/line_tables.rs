//! Derives from a unit's command a compile of one pass with line tables.

use super::command::CompileCommand;
use super::flag_removal::remove_flags;
use super::part::NVCC_ARCH_FLAGS;
use ck_build_profile::profile::{HOST, count_output_values};

/// The flags that move or compress the line tables, select architectures, or defer code generation to the linker.
const REMOVED_FLAGS: &str = "-gsplit-dwarf -gz --offload-arch --cuda-gpu-arch --amdgpu-target -flto -foffload-lto \
    -fgpu-rdc -dlto --offload-new-driver --offload-compress";

impl CompileCommand {
    /// Returns the arguments that compile only the pass for `arch` to machine code with line tables, in `output_path`.
    /// `has_new_offload_driver` is whether clang would otherwise leave the code generation to a device link.
    pub fn derive_line_table_compile(
        &self,
        arch: &str,
        has_new_offload_driver: bool,
        output_path: &str,
    ) -> Vec<String> {
        let is_nvcc = self.is_named("nvcc");
        let mut derived = remove_flags(&self.arguments, |flag| match flag.split('=').next().unwrap_or(flag) {
            name if NVCC_ARCH_FLAGS.contains(&name) => Some(usize::from(name == flag)),
            name if REMOVED_FLAGS.split_ascii_whitespace().any(|removed| removed == name) => Some(0),
            _ => count_output_values(flag),
        });
        derived.iter_mut().filter(|argument| is_nvcc && **argument == "-c").for_each(|argument| *argument = "-cubin");
        let arch_flag = format!("{}={arch}", if is_nvcc { "-arch" } else { "--offload-arch" });
        // The second flag adds the mangled names of inlined functions.
        let clang_flags = ["-gline-tables-only", "-fdebug-info-for-profiling", "-Wno-unused-command-line-argument"];
        match self.get_offload_model() {
            _ if is_nvcc => derived.extend(["-lineinfo", &arch_flag]),
            _ if self.is_gcc() => derived.push("-g1"),
            None => derived.extend(clang_flags),
            Some(_) if arch == HOST => derived.extend(clang_flags.into_iter().chain(["--cuda-host-only"])),
            Some(_) => derived.extend(clang_flags.into_iter().chain(["--cuda-device-only", &arch_flag])),
        }
        derived.extend(has_new_offload_driver.then_some("--no-offload-new-driver"));
        derived.into_iter().chain(["-w", "-o", output_path]).map(str::to_owned).collect()
    }
}
