//! `kernel-cost`: the compile time and machine code of each GPU kernel instance.

mod costs;
mod grouping;
mod launchers;
mod model;
mod render;
mod totals;

pub use costs::{KernelQuery, compute_kernel_costs, explain_missing_kernels};
pub use grouping::GroupBy;
pub use model::{KernelArchitecture, KernelCosts, KernelRow};
pub use render::build_architecture_table;
pub use totals::{KernelTotal, load_kernel_rows, sum_kernels};
