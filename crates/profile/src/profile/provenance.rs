//! Where, when and with which settings a profile was measured.

use super::build_options::BuildOptions;
use super::code::CodeSection;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub created: jiff::Timestamp,
    pub tool_version: String,
    /// The name of the project's preset.
    pub project: Option<String>,
    /// The `[code]` settings at the time of the measurement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<CodeSection>,
    /// The targets that were built, or the paths that were analyzed.
    pub target: String,
    pub commit: Option<String>,
    /// Whether the checkout had uncommitted changes.
    #[serde(rename = "dirty")]
    pub is_dirty: bool,
    /// The source directory as the compiler saw it, and therefore as it appears in header paths.
    pub source_root: Option<String>,
    /// The build directory as the compiler saw it.
    pub build_root: Option<String>,
    /// May be `None` for traces outside a build directory, because a trace does not record its granularity.
    pub granularity_us: Option<u32>,
    /// Sorted compiler descriptions, such as `clang 19.1.7`.
    pub compilers: Vec<String>,
    pub image: Option<String>,
    /// Display text that describes the GPU target and how it was selected.
    pub gpu: Option<String>,
    /// The GPU targets, such as `gfx90a, gfx942`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_targets: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_options: Option<BuildOptions>,
    pub machine: Option<Machine>,
    /// The values of `--only`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only_globs: Vec<String>,
    /// `(K, N)` for each `--shard K/N` in the profile. Empty if the profile holds the whole target.
    pub shards: Vec<(u32, u32)>,
    /// A hash of the settings and of the assignment of units to shards. All shards of one build have the same hash.
    pub shard_plan: Option<String>,
    pub build_failed: bool,
    /// Equal in two profiles that were built concurrently on one core, so that their CPU times are comparable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair_id: Option<u64>,
    /// The value of `--arch`. The passes of other architectures were removed.
    pub only_arch: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub name: String,
    pub processor: String,
    /// The number of cores that the build could use, within any cgroup limit.
    #[serde(rename = "cores")]
    pub core_count: u32,
    /// The memory that the build could use, within any cgroup limit.
    pub memory_bytes: u64,
    /// The smaller of the one-minute load average and the number of running processes, just before the build.
    #[serde(rename = "load")]
    pub load_average: f64,
}
