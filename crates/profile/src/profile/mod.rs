//! A profile: the cost of one build, stored so that its traces can be deleted.
//!
//! The index (the public fields of [`Profile`]) is always in memory. Each pass also has tables of rows on disk,
//! which a command loads on demand.

mod aliases;
mod build_options;
mod code;
mod cpu_time;
mod derived;
mod file;
mod include_edges;
mod input_warning;
mod kernel_rows;
mod link;
mod model;
mod names;
mod output_flags;
mod part;
mod pass;
mod path_mapper;
mod provenance;
mod recorder;
mod row_sums;
mod rows;
mod schedule;
mod store;
pub mod subsets;
mod summary;
mod table_directory;
mod tables;
#[cfg(test)]
mod tests;
mod time_scale;
mod timeline;
mod totals;
mod tree_sums;
mod unit;
mod unit_summaries;

pub use build_options::BuildOptions;
pub use code::{CodeSection, Pattern};
pub use file::{EXTENSION, is_profile};
pub use include_edges::{EdgeRange, IncludeEdge};
pub use input_warning::InputWarning;
pub use kernel_rows::{Kernel, KernelName};
pub use link::{Link, LinkJob, NamedTime};
pub use model::{Origin, Profile, SkippedTrace};
pub use names::{HashedName, MAX_PROFILE_NAME_BYTES, NameId, Names};
pub use output_flags::{count_output_values, precedes_output};
pub use part::CompilePart;
pub use pass::{HOST, Pass, PassMetrics, ResourceUsage, is_same_architecture};
pub use path_mapper::{PathMapper, Root, strip_root};
pub use provenance::{Machine, Provenance};
pub use recorder::Recorder;
pub use rows::{
    BackendPass, Call, CallPath, Cost, Evaluation, Family, Function, FunctionSet, Header, Include, Instance, LambdaUse,
    LongName, OutlineSpan, PhaseTime, Subject, Template, Tool, UNATTRIBUTED,
};
pub use schedule::{IdleTail, ParallelismLevel};
pub use tables::{Row, Tables};
pub use timeline::{Step, StepKind, Timeline, TimelineWarning, compute_covered_us};
pub use totals::{NamedCost, Totals};
pub use tree_sums::ArchitectureSums;
pub use unit::{Unit, UnitState, UntracedReason};
pub use unit_summaries::DistinctEdges;
