//! The `#include` edges of a build. The profile stores each distinct edge once, and each pass stores ranges of edge
//! indexes. Units share most of their edges, and edges are numbered in order of first use, so the ranges are long.

use super::names::NameId;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// An `#include` that the preprocessor executed, whether or not an include guard skipped `header`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "(Option<NameId>, NameId)", into = "(Option<NameId>, NameId)")]
pub struct IncludeEdge {
    /// `None` for the unit's source, and for `-include`.
    pub includer: Option<NameId>,
    pub header: NameId,
}

impl From<(Option<NameId>, NameId)> for IncludeEdge {
    fn from((includer, header): (Option<NameId>, NameId)) -> Self {
        Self { includer, header }
    }
}

impl From<IncludeEdge> for (Option<NameId>, NameId) {
    fn from(edge: IncludeEdge) -> Self {
        (edge.includer, edge.header)
    }
}

/// Consecutive indexes into the profile's edges.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct EdgeRange {
    first_index: u32,
    edge_count: u32,
}

impl EdgeRange {
    pub fn to_range(self) -> Range<usize> {
        self.first_index as usize..self.first_index as usize + self.edge_count as usize
    }
}

/// Numbers the distinct edges of a new profile.
#[derive(Default)]
pub(super) struct EdgeTable {
    pub edges: Vec<IncludeEdge>,
    indexes: HashMap<IncludeEdge, u32>,
}

impl EdgeTable {
    /// Adds the new elements of `edges`, and returns the sorted ranges that cover exactly `edges`.
    pub fn intern_edges(&mut self, edges: &[IncludeEdge]) -> Vec<EdgeRange> {
        let intern_edge = |&edge: &IncludeEdge| {
            *self.indexes.entry(edge).or_insert_with(|| {
                self.edges.push(edge);
                self.edges.len() as u32 - 1
            })
        };
        let mut indexes: Vec<u32> = edges.iter().map(intern_edge).collect();
        indexes.sort_unstable();
        indexes.dedup();
        let runs = indexes.chunk_by(|previous, next| previous + 1 == *next);
        runs.map(|run| EdgeRange { first_index: run[0], edge_count: run.len() as u32 }).collect()
    }
}
