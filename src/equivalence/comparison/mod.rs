//! Compares two snapshots, one architecture and one linked output at a time.
//!
//! Units need not correspond. A baseline unit's partners are the patched units that have its object path, its strong
//! definitions or its initializers.

mod archives;
mod definitions;
mod effects;
mod findings;
mod initializers;
mod link_simulation;
mod matcher;
mod pipeline;
mod side;

pub use pipeline::compare_snapshots;
