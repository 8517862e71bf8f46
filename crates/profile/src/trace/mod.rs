//! The reader of compiler time traces. [`read_events`] streams raw events, and [`read_spans`] returns spans in nesting
//! order.

mod collect;
mod configure_probes;
mod error;
mod event;
mod export_detection;
mod fast_path;
mod find;
mod json;
mod kind;
mod labeler;
mod limits;
mod links;
mod memory;
mod name_cache;
mod nesting;
mod order;
mod read;
mod scan;
mod scheduler;
mod source;
mod spans;
#[cfg(test)]
pub(crate) mod tests;

pub use configure_probes::is_configure_probe;
pub use error::TraceError;
pub use event::{Event, Phase};
pub use export_detection::{RENAMED_EVENTS, TIMELINE_PROCESS_PREFIX};
pub use find::{TraceFile, find_traces, is_gpu_triple, split_device_suffix, strip_trace_extension};
pub use json::JsonString;
pub use kind::EventKind;
pub use labeler::Labeler;
pub use limits::{MAX_DEPTH, MAX_STORED_NAME_BYTES, MAX_TRACE_NAME_BYTES, MAX_TRACE_US, truncate_name};
pub use links::{find_linked_duplicates, get_file_id, remove_linked_duplicates};
pub use memory::keep_freed_memory;
pub use nesting::{ClosedSpan, IntervalUnion, Nesting, OverlapPolicy};
pub use read::read_spans;
pub use scan::{Visitor, read_events};
pub use scheduler::{compute_part_count, map_largest_first};
pub use spans::{DetailId, EventId, EventName, NvccInfo, Span, ThreadSpans, Trace};
