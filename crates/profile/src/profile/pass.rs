//! A pass: one run of the compiler for one architecture, with its metrics and the locations of its tables.

use super::store::Block;
use super::tables::TABLE_COUNT;
use serde::{Deserialize, Deserializer, Serialize};

/// The `arch` of a pass that compiles for the CPU.
pub const HOST: &str = "host";
/// Format 1 identifies a table by its position among this many.
const FORMAT_1_TABLE_COUNT: usize = 13;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    /// [`HOST`] or a GPU architecture.
    pub arch: String,
    #[serde(flatten)]
    pub metrics: PassMetrics,
    #[serde(default)]
    pub usage: Option<ResourceUsage>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_include_edges: bool,
    /// The factor for the durations of loaded rows. `Profile::to_cpu_time` sets it.
    #[serde(skip)]
    pub(super) time_scale: Option<f64>,
    /// The location of each table. Format 1 stores it in the index, and format 2 in the table directory.
    #[serde(rename = "tables", default, skip_serializing, deserialize_with = "deserialize_format_1_array")]
    pub(super) blocks: [Block; TABLE_COUNT],
    /// The row count of each table, so that an index into a table can be validated without loading that table.
    #[serde(rename = "lengths", default, skip_serializing, deserialize_with = "deserialize_format_1_array")]
    pub(super) row_counts: [u32; TABLE_COUNT],
}

impl Pass {
    /// Whether the compiler reported every include edge of the pass. Otherwise, only the traced edges are known.
    pub fn has_recorded_includes(&self) -> bool {
        self.has_include_edges
    }

    /// Sorts the host pass first, then the other passes by `arch`.
    pub(super) fn get_sort_key(&self) -> (bool, &str) {
        (self.arch != HOST, &self.arch)
    }
}

/// Returns true if `requested` names the architecture `arch`. `gfx90a` also names `gfx90a:xnack-`.
pub fn is_same_architecture(arch: &str, requested: &str) -> bool {
    arch == requested || arch.split(':').next() == Some(requested)
}

/// Reads one value for each table of format 1. Tables that were added later get the default value.
fn deserialize_format_1_array<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<[T; TABLE_COUNT], D::Error> {
    let mut values = <[T; FORMAT_1_TABLE_COUNT]>::deserialize(deserializer)?.into_iter();
    Ok(std::array::from_fn(|_| values.next().unwrap_or_default()))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PassMetrics {
    pub compile_us: u64,
    pub frontend_us: u64,
    pub backend_us: u64,
    pub template_us: u64,
    /// The time during which at least one header was open.
    pub header_us: u64,
    #[serde(rename = "spans")]
    pub span_count: u64,
    #[serde(rename = "instantiations")]
    pub instantiation_count: u64,
    #[serde(rename = "headers")]
    pub header_count: u64,
    /// The number of distinct functions that have a back-end span.
    #[serde(rename = "functions")]
    pub function_count: u64,
    /// The back-end time of those functions, or 0 if unknown. The rest of `backend_us` is module-level work.
    pub function_us: u64,
    /// The start of the pass in microseconds since the Unix epoch, if the trace records it.
    #[serde(rename = "began_us")]
    pub start_epoch_us: Option<u64>,
    /// Whether an earlier pass came from the same trace file. nvcc writes all passes of a unit into one trace.
    #[serde(rename = "shares_trace")]
    pub is_trace_shared: bool,
    /// The part of `compile_us` during which an earlier pass of the same trace also ran.
    pub overlap_us: u64,
    /// The time spent on debug info, in both the front end and the back end. Only GCC reports it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debug_info_us: Option<u64>,
    /// Whether GCC compiled the pass. `header_us` and the header tables are then estimates, and the pass has no
    /// spans, templates or functions.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_estimated_headers: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceUsage {
    pub cpu_us: u64,
    /// For a unit, the peak of its largest process, or the sum over passes that ran in parallel. 0 if unknown.
    pub peak_memory_bytes: u64,
}
