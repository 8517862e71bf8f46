//! What an object file states about its GPU code.

use serde::{Deserialize, Serialize};

/// The code of one unit for one architecture, decompressed: an ELF file, PTX text or LLVM bitcode.
#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    /// Such as `gfx90a:xnack-` or `sm_90a`. Empty if the file is itself an image.
    pub arch: String,
    pub bytes: Vec<u8>,
}

/// The machine code of one kernel for one architecture.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelCode {
    /// The size of the kernel's symbol, which excludes functions that were not inlined.
    pub code_bytes: u64,
    /// A hash of the instructions and of what they refer to.
    pub code_hash: u64,
    /// Registers per thread: VGPRs on AMD GPUs.
    pub register_count: u32,
    /// SGPRs. `None` for a cubin, as are the next three fields.
    pub scalar_register_count: Option<u32>,
    /// AGPRs.
    pub accumulator_register_count: Option<u32>,
    pub spill_count: Option<u32>,
    pub scalar_spill_count: Option<u32>,
    /// The stack of each thread, which holds spilled registers and local arrays.
    pub scratch_bytes: u32,
    /// Static shared memory: LDS on AMD GPUs.
    pub shared_memory_bytes: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ObjectKernel {
    pub symbol: String,
    /// By architecture. Empty if the object has only PTX or bitcode.
    pub code: Vec<(String, KernelCode)>,
}

/// The totals of a unit's kernels, which are available without loading a table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceCodeSummary {
    pub kernel_count: usize,
    /// The sum over kernels and architectures.
    pub code_bytes: u64,
    pub largest_kernel_bytes: u64,
    /// Why the object could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl DeviceCodeSummary {
    pub(super) fn from_kernels(kernels: &[ObjectKernel]) -> Self {
        let sizes = kernels.iter().flat_map(|kernel| &kernel.code).map(|(_, code)| code.code_bytes);
        Self {
            kernel_count: kernels.len(),
            code_bytes: sizes.clone().sum(),
            largest_kernel_bytes: sizes.max().unwrap_or(0),
            error: None,
        }
    }

    /// Whether the sizes cover the unit's kernels. They do not if machine code is generated at link time or later.
    pub fn has_sizes(&self) -> bool {
        self.error.is_none() && (self.kernel_count == 0 || self.code_bytes > 0)
    }
}

/// Consecutive instructions with the same source position.
#[derive(Debug, Clone, PartialEq)]
pub struct CodeRange {
    pub byte_count: u64,
    /// The inlined functions, innermost first, and last the function that holds the instructions.
    pub frames: Vec<Frame>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Frame {
    /// The mangled symbol or the name of the function, as the debug information has it.
    pub function: std::sync::Arc<str>,
    /// The file and line within `function`. `None` for code that the compiler generated or merged.
    pub location: Option<(std::sync::Arc<str>, u32)>,
}
