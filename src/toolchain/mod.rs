//! Inspects compile commands, probes compilers and selects the GPU target.

pub mod compiler;
pub mod gpu;
