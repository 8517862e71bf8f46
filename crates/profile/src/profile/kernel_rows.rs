//! The row types of a pass's GPU kernels. Both tables have one row for each kernel of the unit, in the same order.

use super::names::NameId;
use crate::device_code::KernelCode;
use serde::{Deserialize, Serialize};

/// The work of one pass on one kernel. No time is in two rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// The hash of the mangled symbol, which is the same in every pass and profile.
    pub hash: u64,
    pub family: NameId,
    /// The hash of [`KernelName::launcher`].
    pub launcher_hash: Option<u64>,
    /// Instantiation and IR generation.
    pub frontend_us: u64,
    pub backend_us: u64,
    /// The launcher's own work, and the work that this kernel triggered first but that the launcher's other kernels
    /// are estimated to need too. 0 unless the launcher has several kernels, as is `launcher_backend_us`.
    pub launcher_frontend_us: u64,
    pub launcher_backend_us: u64,
    /// The work that this kernel triggered first, but that other launchers' kernels are estimated to need too.
    pub shared_us: u64,
    /// The names and self times of the slowest LLVM passes on the kernel and its callees, slowest first.
    pub slowest_passes: Vec<(NameId, u64)>,
    /// By architecture. The host pass has every architecture, because a device pass can lack a trace.
    pub code: Vec<(NameId, KernelCode)>,
}

/// The names of a kernel, which can be many KB long.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KernelName {
    pub symbol: String,
    /// Without the parameter list.
    pub name: String,
    /// The class or function instantiation that launches the kernel.
    pub launcher: Option<String>,
}
