//! The metrics of a report, each computed once. The JSON report is the serialization of [`Report`].

mod architectures;
mod backend;
mod build;
mod cost_rows;
mod coverage;
mod links;
mod memory;
mod nvcc_stages;
mod report;
mod selection;
mod summed;
mod templates;
mod units;

pub use architectures::SlowArchitecture;
pub use build::{Build, StepRow};
pub use cost_rows::{HeaderRow, NamedRow};
pub use links::{LinkItem, find_longest_link_items};
pub use memory::Memory;
pub use report::{Report, RowLimits};
pub use selection::select_top_by_key;
pub use templates::{InstanceKind, InstanceRow, TemplateRow, find_top_templates};
pub use units::{NamedDuration, UnitRow};
