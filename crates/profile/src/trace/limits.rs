//! The limits on the content of a trace.

use std::borrow::Cow;

/// The limit on the nesting depth of spans. Compilers limit template recursion to about 1,024 levels by default.
pub const MAX_DEPTH: usize = 100_000;

/// The limit on the extent of a trace, and on the sum of its threads' extents. It prevents overflow in sums.
pub const MAX_TRACE_DAYS: u64 = 50;
pub const MAX_TRACE_US: u64 = MAX_TRACE_DAYS * 24 * 3600 * 1_000_000;

/// The limit on the names of one trace that stay in memory: templates without arguments, headers, events and threads.
pub const MAX_TRACE_NAME_BYTES: usize = 64 << 20;
/// Full names are truncated to this length when they are stored or printed. They are compared by their hashes.
pub const MAX_STORED_NAME_BYTES: usize = 1 << 20;

/// Returns `name`, or if it exceeds `max_bytes`, its prefix followed by an ellipsis.
pub fn truncate_name(name: &str, max_bytes: usize) -> Cow<'_, str> {
    if name.len() <= max_bytes {
        name.into()
    } else {
        format!("{}…", &name[..name.floor_char_boundary(max_bytes)]).into()
    }
}
