//! `compare`, `--baseline-ref`, and the comparison with the previous run.

mod builds;
mod experiment;
mod measurements;
mod partial;
mod synthetic;
mod traces;
