//! Measures the changes that would make the build faster but change its output. They are listed, and never patched.

mod flags;
mod model;
mod render;
mod selection;
mod trials;

pub use model::Tradeoff;
pub(super) use render::append_tradeoffs;
