//! Decides whether two builds produce the same program. `docs/equivalence.md` defines the verdicts.
//!
//! A [`Snapshot`] describes one side from its objects. For each unit whose object differs, `summarize` compiles the
//! unit to unoptimized code and reduces that code to a graph of symbols. `compare_snapshots` walks both graphs.

mod code;
mod commands;
mod comparison;
mod line_numbers;
mod object_file;
mod output;
mod replaced_files;
mod scheduler;
mod snapshot;
mod summarize;
mod verdict;

pub use comparison::compare_snapshots;
pub use line_numbers::EditedFile;
pub use output::Link;
pub use snapshot::{Compile, Snapshot};
pub use summarize::SummaryOptions;
pub use verdict::{ArchitectureVerdict, Difference, Equivalence, Verdict};
