//! Sums constant evaluations and constraint checks over all passes.

use anyhow::Result;
use ck_build_profile::profile::{Cost, Evaluation, NameId, Profile};
use serde::Serialize;
use std::cmp::Reverse;

#[derive(Serialize)]
pub struct EvaluationTotal<'p> {
    #[serde(skip)]
    pub id: NameId,
    /// A variable's name, or the `file:line` of an expression or a constraint.
    pub name: &'p str,
    pub is_variable: bool,
    #[serde(flatten)]
    pub cost: Cost,
}

/// Returns the rows in descending order of total time. A path in the source directory is relative to it.
pub fn sum_evaluations(profile: &Profile) -> Result<Vec<EvaluationTotal<'_>>> {
    let create_row = |Evaluation { name: id, is_variable, cost }| {
        let name = profile.get_path_mapper().to_source_relative(profile.get_name(id));
        EvaluationTotal { id, name, is_variable, cost }
    };
    let mut rows: Vec<_> = profile.sum_evaluations()?.into_iter().map(create_row).collect();
    rows.sort_unstable_by_key(|row| (Reverse(row.cost.total_us), row.name, row.is_variable));
    Ok(rows)
}
