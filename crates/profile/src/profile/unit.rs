//! A translation unit: one compile command, its measurements and its passes.

use super::output_flags::precedes_output;
use super::pass::{Pass, PassMetrics, ResourceUsage};
use super::provenance::Provenance;
use super::timeline::compute_covered_us;
use crate::device_code::DeviceCodeSummary;
use serde::{Deserialize, Deserializer, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unit {
    /// The object's path in the build directory. Without a build directory, the trace's path without its suffixes.
    pub key: String,
    /// The display name, which is unique within the profile.
    pub name: String,
    /// The source file, relative to the build or source directory if either contains it.
    pub source: Option<String>,
    /// The CMake target that the unit belongs to.
    pub target: Option<String>,
    /// The compiler and its arguments, without the trace flags that this tool added. Copies of a profile share it.
    pub command: Arc<[String]>,
    /// The working directory of `command`, if it is not `build_root`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
    pub state: UnitState,
    /// The wall time of `command`, measured outside the compiler.
    pub wall_us: Option<u64>,
    pub usage: Option<ResourceUsage>,
    /// A hash of `command` and of every file that it read. It is equal in every checkout of the same sources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_digest: Option<String>,
    /// The reason why some or all of the unit's time has no trace, if known.
    #[serde(rename = "untraced")]
    pub untraced_reason: Option<UntracedReason>,
    /// `None` if the object has no GPU code, or was not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_code: Option<DeviceCodeSummary>,
    /// The host pass first, then the other passes by architecture.
    #[serde(deserialize_with = "deserialize_passes")]
    pub passes: Vec<Pass>,
}

/// A growing vector has room for at least four elements, and a pass takes almost 1 KB.
fn deserialize_passes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Pass>, D::Error> {
    Ok(Box::<[Pass]>::deserialize(deserializer)?.into_vec())
}

impl Unit {
    /// Returns the working directory of `command`, as the compiler saw it. Empty if it is unknown.
    pub fn get_directory<'a>(&'a self, provenance: &'a Provenance) -> &'a str {
        self.directory.as_deref().or(provenance.build_root.as_deref()).unwrap_or_default()
    }

    /// Iterates over the arguments of `command`, except the paths of the unit's source and outputs.
    pub fn iter_flags(&self) -> impl Iterator<Item = &str> {
        let is_unit_file = |previous_argument: &str, argument: &str| {
            precedes_output(previous_argument)
                || argument.ends_with(".modmap")
                || self.source.as_ref().is_some_and(|source| argument.ends_with(source))
        };
        let pairs = self.command.array_windows();
        pairs.filter(move |[previous, argument]| !is_unit_file(previous, argument)).map(|[_, argument]| &**argument)
    }

    /// Returns the duration that comparisons, histories, budgets and savings use: the CPU time, which machine load
    /// does not inflate. Falls back to `wall_us`, and then to the traced time.
    pub fn compute_duration_us(&self) -> u64 {
        self.usage.map(|usage| usage.cpu_us).or(self.wall_us).unwrap_or_else(|| self.compute_traced_us())
    }

    /// Returns the time that the unit's traces cover. An interval in which several passes ran counts once.
    pub fn compute_traced_us(&self) -> u64 {
        let iter_metrics = || self.passes.iter().map(|pass| &pass.metrics);
        let get_interval = |metrics: &PassMetrics| {
            let start_us = metrics.start_epoch_us? as i64;
            Some((start_us, start_us.saturating_add_unsigned(metrics.compile_us)))
        };
        let without_start_time = iter_metrics().filter(|metrics| metrics.start_epoch_us.is_none());
        without_start_time.map(|metrics| metrics.compile_us.saturating_sub(metrics.overlap_us)).sum::<u64>()
            + compute_covered_us(iter_metrics().filter_map(get_interval))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UnitState {
    #[default]
    Built,
    /// The object was up to date, so the metrics come from an earlier run.
    Reused,
    Failed,
    /// The build stopped before compiling the unit.
    NotBuilt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UntracedReason {
    /// The compiler is GCC, or nvcc before 12.8.
    CompilerCannotTrace,
    /// The command has no trace flag.
    NoTraceFlag,
    /// A compiler cache may have supplied the object without running the compiler.
    CacheHit,
    /// The trace is older than the object.
    StaleTrace,
    /// Another unit's command wrote its trace to the same path later.
    OverwrittenTrace,
    #[serde(rename = "damaged-trace")]
    MalformedTrace,
    /// The command had the trace flags, but no trace file was found.
    NotWritten,
    /// A plain `-ftime-trace` build of GPU code wrote a trace only for the host pass.
    DevicePassesMissing,
    /// clang's new offload driver, the default from clang 23, generates device code at link time.
    DeviceBackendInLinker,
    /// A test compile with the trace flag failed, so the unit was built without the flag.
    TraceFlagRejected,
    /// A compiler launcher compiled remotely or used a cache, and returned only the object file.
    LauncherReturnedNoTrace,
    /// Some jobs of the compiler driver have a trace, and others do not.
    JobTraceMissing,
    /// One command compiled several sources, and the first source's unit has all of its measurements.
    SharedCommand,
}
