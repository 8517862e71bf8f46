//! The cost of editing a file: the units that are recompiled, their time, and the includes that cause it.

mod analysis;
mod dependencies;
mod dominators;
mod edge_ranking;
mod index_set;
mod report;
mod time_model;

pub use analysis::{RebuildAnalysis, count_recent_commits};
pub use dependencies::DependencyIndex;
pub use index_set::IndexSet;
pub use report::{AffectedUnit, Impact, RebuildReport};
pub use time_model::TimeModel;
