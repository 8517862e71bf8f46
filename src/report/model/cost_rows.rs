//! Rows that hold the cost of one name or header, summed over all passes.

use ck_build_profile::profile::{Cost, NamedCost};
use serde::Serialize;

/// A template family, a compiler phase or an LLVM pass.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct NamedRow<'p> {
    pub name: &'p str,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(rename = "passes")]
    pub pass_count: u32,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct HeaderRow<'p> {
    pub path: &'p str,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(rename = "passes")]
    pub pass_count: u32,
}

impl<'p> From<NamedCost<'p>> for NamedRow<'p> {
    fn from(row: NamedCost<'p>) -> Self {
        Self { name: row.name, cost: row.cost, pass_count: row.pass_count }
    }
}

impl<'p> From<NamedCost<'p>> for HeaderRow<'p> {
    fn from(row: NamedCost<'p>) -> Self {
        Self { path: row.name, cost: row.cost, pass_count: row.pass_count }
    }
}
