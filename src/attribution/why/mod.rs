//! `why`: the cost of a template, a header, a function, a unit, an LLVM pass or a constant, and its causes.

mod answer;
mod arguments;
mod backend;
mod backend_render;
mod breakdown;
mod causes;
mod evaluation;
mod explanation;
mod instantiations;
mod llvm_pass;
mod lookup;
mod query;
mod render;
mod stored_functions;
mod subject_cost;
mod unit;

pub use answer::explain_cost;
pub use explanation::BackendCost;
