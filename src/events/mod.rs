//! Tables of trace events by full name, in the formats of CCCL (`summarize`) and rocprofv3 (`stats`).
//!
//! These commands read traces instead of profiles, because a profile keeps only the full names with the most time.

mod aggregate;
mod filter;
mod identity;
mod indexed_trace;
mod key_buffer;
mod keys;
mod line_count;
pub mod manifest;
mod mask_cache;
mod paths;
mod pattern;
mod rank;
mod scan;
mod scope;
mod slice;
pub mod slice_file;
mod slug;
pub mod stats;
mod summarize;
mod trace_set;
mod traces;
pub mod tus;
pub mod validation;
mod writer;

pub use filter::{Filter, NAMED_FILTERS};
pub use paths::{RepoRoot, resolve_path};
pub use pattern::Pattern;
pub use slice::{ExclusiveScope, Slice, Sort, Timing};
pub use slice_file::read_slices;
pub use slug::slugify;
pub use summarize::SummarizeRequest;
pub use traces::{ReadStatus, find_compiler_traces, make_no_traces_error};
