//! Detects compiler and linker options that shorten the wall time or a rebuild, and leave the code unchanged.

mod offload_jobs;
mod thinlto_cache;

use super::cmake::{CmakeProject, Target};
use super::context::Context;
use super::item::Advice;

pub(super) fn generate_advice<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    targets: &[Target<'c>],
) -> Vec<Advice> {
    let mut items = offload_jobs::generate_advice(context, cmake, targets);
    items.extend(thinlto_cache::generate_advice(context, cmake));
    items
}
