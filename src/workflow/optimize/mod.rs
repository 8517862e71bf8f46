//! `optimize`: applies fixes to a scratch copy, keeps those that leave the program unchanged and save time, and
//! returns their changes. `docs/architecture.md` describes the steps.

mod advice_check;
mod attempt;
mod batch;
mod budget;
mod build_unit;
mod candidate;
mod dependents;
mod equivalence_check;
mod measured_build;
mod objection;
mod outcome;
mod outside;
mod overlay;
mod ranking;
mod render;
mod replay;
mod run;
mod saving;
mod scope;
mod search;
mod tradeoffs;
mod verifier;
mod wall_time;
mod weighted_rebuild;
mod workspace;

pub use advice_check::verify_advice;
pub use outcome::{CandidateVerdict, Outcome, StopReason};
pub use render::render_outcome;
pub use run::{Options, Run, optimize_target};
