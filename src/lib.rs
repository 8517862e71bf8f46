//! The command-line program. `docs/architecture.md` describes the modules and their layer order.

#![deny(clippy::print_stderr, clippy::print_stdout)]

#[macro_use]
mod system;

mod advice;
mod attribution;
mod build;
mod build_system;
mod cli;
mod compare;
mod config;
mod document;
mod equivalence;
mod events;
mod export;
mod fix;
mod history;
mod includes;
mod input;
mod report;
mod runner;
mod syntax;
mod toolchain;
mod warning;
mod workflow;

pub use cli::main;

/// The internals that the tests, benchmarks and fuzz targets need. This is not a stable interface.
#[doc(hidden)]
pub mod testing {
    pub use crate::build::{classify_invocation, compress_trace};
    pub use crate::build_system::ninja::{Graph, Log, build_timeline};
    pub use crate::compare::statistics::compute_median_toward_zero;
    pub use crate::document::{Column, Table, format_bytes, format_count, format_duration, format_quantity};
    pub use crate::equivalence::{
        Compile, EditedFile, Equivalence, Link, Snapshot, SummaryOptions, Verdict, compare_snapshots,
    };
    pub use crate::fix::{FileChange, apply_changes, format_patch, parse_patch};
    pub use crate::history::{History, Metric, NightlyRun, RunMetrics};
    pub use crate::runner::Host;
    pub use crate::system::files::remove_path;
    pub use crate::system::git::run_git;
    pub use crate::toolchain::compiler::{TraceSupport, probe_compiler};
}
