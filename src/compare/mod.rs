//! Compares the profiles of two builds: whether the compile time changed beyond noise, and what caused the change.
//! `docs/comparing.md` describes the method.

mod assessment;
mod budget;
mod causes;
mod comparability;
mod evidence;
mod explain;
mod format;
mod kernels;
mod kernels_render;
mod keys;
mod links;
mod model;
mod net_change;
mod noise;
mod options;
mod pairing;
mod pipeline;
mod rebuild_growth;
mod render;
mod rows;
mod sides;
pub mod statistics;
mod steps;
#[cfg(test)]
mod tests;
mod units;
mod verdict;

pub use budget::{BudgetViolation, check_budgets_measurable, find_budget_violations, find_unmatched_budgets};
pub use comparability::{are_compilers_compatible, is_incomplete};
pub use explain::format_one_line_summary;
pub use format::{format_signed_duration, format_signed_percent};
pub use keys::{normalize_name, normalize_unit_key};
pub use model::{CauseKind, Comparison, UnitChange, UnmatchedUnit, Verdict};
pub use options::Options;
pub use pipeline::{compare_profiles, select_full_target_runs};
pub use sides::Sides;
pub use verdict::MainCause;
