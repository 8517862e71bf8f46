//! Attributes a cost to the project code that causes it.

mod call_tree;
pub mod chains;
mod code_sources;
mod entry_points;
mod evaluations;
pub mod kernels;
mod location;
mod ownership;
mod ranking;
mod ratio;
pub mod sample;
mod source_files;
pub mod walk;
mod why;

pub use call_tree::{CallTree, Label, PassLayout};
pub use code_sources::CodeSources;
pub use entry_points::{EntryPoint, rank_entry_points};
pub use evaluations::{EvaluationTotal, sum_evaluations};
pub use location::format_location;
pub use ownership::{Ownership, Role};
pub use ranking::rank_names;
pub use ratio::scale_by_ratio;
pub use source_files::SourceFiles;
pub use walk::{AttributedPaths, Owner};
pub use why::{BackendCost, explain_cost};
