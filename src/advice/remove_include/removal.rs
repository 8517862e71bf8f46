//! A complete removal of one `#include`: its plan, its edits and its estimate.

use super::edits::create_edits;
use super::estimate::Estimate;
use super::plan::{Corrections, Plan};
use crate::advice::context::Context;
use crate::advice::source_fix::{get_display_path, is_editable};
use crate::document::{format_list, format_quantity, quote_code};
use crate::fix::FileEdit;
use crate::includes::{Edge, GraphFile, IncludeGraph, get_file_name};
use anyhow::Result;

pub(super) struct Removal<'g> {
    pub plan: Plan<'g>,
    pub corrections: Corrections,
    pub edits: Vec<FileEdit>,
    pub estimate: Estimate,
}

impl<'g> Removal<'g> {
    /// Returns `None` if `edge` cannot be removed, or if its removal saves less than `min_saving_us`.
    pub fn new(
        context: &Context,
        graph: &'g IncludeGraph<'g>,
        edge: Edge,
        corrections: Corrections,
        min_saving_us: u64,
    ) -> Result<Option<Self>> {
        let plan = is_editable(context, &graph.files[edge.includer]).then(|| Plan::new(graph, edge, &corrections));
        let Some(mut plan) = plan.flatten() else { return Ok(None) };
        // The dependents can only lower the saving, and parsing them is the slow part.
        if Estimate::from_plan(context, &plan)?.compute_total_us() < min_saving_us {
            return Ok(None);
        }
        plan.add_dependents(&corrections);
        let estimate = Estimate::from_plan(context, &plan)?;
        let edits = create_edits(context, &plan).filter(|_| estimate.compute_total_us() >= min_saving_us);
        Ok(edits.map(|edits| Self { plan, corrections, edits, estimate }))
    }

    pub fn get_includer(&self) -> &'g GraphFile<'g> {
        &self.plan.graph.files[self.plan.edge.includer]
    }

    pub fn get_header(&self) -> &'g GraphFile<'g> {
        &self.plan.graph.files[self.plan.edge.header]
    }

    /// Whether code outside the project can depend on the includer. Projects install their `include` directories.
    pub fn is_in_public_header(&self, context: &Context) -> bool {
        let includer = self.get_includer();
        !includer.is_source && get_display_path(context, includer).split('/').any(|name| name == "include")
    }
}

/// `removals` is not empty, and its elements remove the same header.
pub(super) fn format_title(context: &Context, removals: &[Removal]) -> String {
    let first = &removals[0];
    let header = quote_code(first.plan.directive.get_included_name().unwrap_or_default());
    let includers = match removals.len() {
        1 => quote_code(get_file_name(&first.get_includer().path)),
        count => format_quantity(count, "source file"),
    };
    let includers =
        if first.is_in_public_header(context) { format!("the public header {includers}") } else { includers };
    let additions =
        first.plan.additions.get(&first.plan.edge.includer).filter(|additions| !additions.includes.is_empty());
    match additions.filter(|_| removals.len() == 1) {
        Some(additions) => {
            let names = additions.includes.iter().map(|include| quote_code(include.name.trim_matches(['<', '>', '"'])));
            format!("Include {} instead of {header} in {includers}", format_list(names, 3))
        }
        None => format!("Stop including {header} from {includers}"),
    }
}
