//! The result of `kernel-cost`, which is also its JSON schema.

use ck_build_profile::device_code::KernelCode;
use serde::{Serialize, Serializer};

#[derive(Debug, Serialize)]
pub struct KernelCosts {
    /// Whether durations are CPU time. Otherwise they are the wall time of the trace spans.
    pub is_cpu_time: bool,
    /// The traced time of the units that have kernels: `kernel_us + launcher_us + shared_us + other_us`.
    pub compile_us: u64,
    /// The sum of `total_us` over all kernels of the profile.
    pub kernel_us: u64,
    /// The estimated time that several kernels of one launcher need, summed over the launchers.
    pub launcher_us: u64,
    /// The estimated instantiation and optimization time that the kernels of several launchers need.
    pub shared_us: u64,
    /// Parsing, and the work on other code.
    pub other_us: u64,
    /// The pattern, and the sums over the kernels that match it.
    pub selection: KernelGroup,
    /// In descending order of `total_us`.
    pub kernels: Vec<KernelRow>,
    /// The kernels that several units compile, in descending order of `redundant_us`.
    pub repeated: Vec<Redundancy>,
    /// The sets of kernels with the same machine code for every architecture, ordered like `repeated`.
    pub identical: Vec<Redundancy>,
    pub groupings: Vec<Grouping>,
    /// The template arguments that differ among the kernels of the most expensive family.
    pub varying_arguments: Vec<VaryingArgument>,
    /// What the profile lacks, as sentences.
    pub notes: Vec<String>,
}

/// One kernel symbol. Times are sums over units and passes, and no time is in two rows.
#[derive(Debug, Clone, Serialize)]
pub struct KernelRow {
    pub name: String,
    pub symbol: String,
    pub family: String,
    /// The class or function instantiation that launches the kernel.
    pub launcher: Option<String>,
    pub total_us: u64,
    pub frontend_us: u64,
    pub backend_us: u64,
    /// The part of `total_us` that is in host passes.
    pub host_us: u64,
    /// The sum over architectures, for one copy of the kernel. 0 if no object has machine code.
    pub code_bytes: u64,
    pub unit_count: usize,
    /// The unit with the most time first.
    pub units: Vec<String>,
    pub architectures: Vec<KernelArchitecture>,
}

#[derive(Debug, Clone, Serialize)]
pub struct KernelArchitecture {
    pub arch: String,
    pub frontend_us: u64,
    pub backend_us: u64,
    /// The largest copy, if units compile the kernel differently.
    #[serde(flatten, serialize_with = "serialize_code")]
    pub code: Option<KernelCode>,
}

/// Writes the hash as text, because a JSON reader can round a 64-bit number.
fn serialize_code<S: Serializer>(code: &Option<KernelCode>, serializer: S) -> Result<S::Ok, S::Error> {
    let Some(code) = code else { return serializer.serialize_none() };
    let mut fields = serde_json::to_value(code).map_err(serde::ser::Error::custom)?;
    fields["code_hash"] = format!("{:016x}", code.code_hash).into();
    fields.serialize(serializer)
}

#[derive(Debug, Serialize)]
pub struct Redundancy {
    /// Indexes into `KernelCosts::kernels`.
    pub kernel_indexes: Vec<usize>,
    /// The time and the code of all copies except the most expensive one.
    pub redundant_us: u64,
    pub redundant_bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct Grouping {
    /// The value of `--group-by`.
    pub by: String,
    /// In descending order of `total_us`.
    pub groups: Vec<KernelGroup>,
}

/// The times include the shared work of each launcher whose kernels are all in the group.
#[derive(Debug, Default, Serialize)]
pub struct KernelGroup {
    pub name: String,
    pub kernel_count: usize,
    pub total_us: u64,
    pub frontend_us: u64,
    pub backend_us: u64,
    /// The part of `total_us` that is the launchers' shared work, and is therefore in no kernel's row.
    pub launcher_us: u64,
    pub code_bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct VaryingArgument {
    /// The value for `--group-by`, such as `1.4`.
    pub position: String,
    pub value_count: usize,
    pub examples: Vec<String>,
}
