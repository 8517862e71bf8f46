//! The summaries that have elements for each unit: its slowest families, and the headers that its source includes.

use super::include_edges::IncludeEdge;
use super::model::Profile;
use super::names::NameId;
use super::row_sums::RowAccumulator;
use super::rows::Family;
use super::summary::Summary;
use super::tables::StoredRow;
use super::unit::Unit;
use anyhow::Result;
use foldhash::HashSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const MAX_FAMILIES_PER_UNIT: usize = 6;

#[derive(Serialize, Deserialize)]
pub(super) struct UnitFamilies(Vec<Vec<Family>>);

/// The result of [`Profile::load_include_edges`] for all passes, without duplicates and in unspecified order.
#[derive(Serialize, Deserialize)]
pub struct DistinctEdges {
    /// Pairs of an including header and an included header.
    pub header_edges: Vec<(NameId, NameId)>,
    /// Pairs of a unit's index and a header that its source includes.
    pub source_edges: Vec<(usize, NameId)>,
}

impl Summary for UnitFamilies {
    const NAME: &str = "unit_families";

    fn compute(profile: &Profile) -> Result<Self> {
        let select_families = |unit: &Unit| {
            let mut sums = RowAccumulator::<Family>::default();
            for pass in &unit.passes {
                sums.add_rows(profile.load_rows(pass)?.into_iter().map(|row| (row, 1)), profile.names());
            }
            let compare_rows = |(left, _): &(Family, u32), (right, _): &(Family, u32)| {
                let compare_names = || profile.get_name(left.name).cmp(profile.get_name(right.name));
                right.cost.self_us.cmp(&left.cost.self_us).then_with(compare_names)
            };
            if sums.rows.len() > MAX_FAMILIES_PER_UNIT {
                sums.rows.select_nth_unstable_by(MAX_FAMILIES_PER_UNIT, compare_rows);
                sums.rows.truncate(MAX_FAMILIES_PER_UNIT);
            }
            sums.rows.sort_unstable_by(compare_rows);
            Ok(sums.rows.iter().map(|(row, _)| row.clone()).collect())
        };
        profile.units.par_iter().map(select_families).collect::<Result<_>>().map(Self)
    }

    fn is_valid(&mut self, profile: &Profile) -> bool {
        self.0.len() == profile.units.len()
            && self.0.iter_mut().all(|rows| StoredRow::are_in_range(rows, &[], profile.names()))
    }
}

impl Summary for DistinctEdges {
    const NAME: &str = "distinct_include_edges";
    const HAS_DURATIONS: bool = false;

    fn compute(profile: &Profile) -> Result<Self> {
        let (header_edges, source_edges) = profile.fold_passes(
            <(HashSet<_>, HashSet<_>)>::default,
            |(header_edges, source_edges), unit, pass| {
                let unit_index = profile.units.element_offset(unit).expect("`unit` belongs to `profile`");
                for IncludeEdge { includer, header } in profile.load_include_edges(pass)? {
                    match includer {
                        Some(includer) => header_edges.insert((includer, header)),
                        None => source_edges.insert((unit_index, header)),
                    };
                }
                Ok(())
            },
            |mut edges, other_edges| {
                edges.0.extend(other_edges.0);
                edges.1.extend(other_edges.1);
                edges
            },
        )?;
        Ok(Self { header_edges: Vec::from_iter(header_edges), source_edges: Vec::from_iter(source_edges) })
    }

    fn is_valid(&mut self, profile: &Profile) -> bool {
        let is_name = |name: NameId| name.index() < profile.names().len();
        self.header_edges.iter().all(|&(includer, header)| is_name(includer) && is_name(header))
            && self.source_edges.iter().all(|&(unit_index, header)| unit_index < profile.units.len() && is_name(header))
    }
}

impl Profile {
    /// Returns the slowest families of each unit, summed over its passes, in descending order of self time.
    pub fn list_slowest_unit_families(&self) -> Result<Vec<Vec<Family>>> {
        Ok(self.load_summary::<UnitFamilies>()?.0)
    }

    pub fn list_distinct_edges(&self) -> Result<DistinctEdges> {
        self.load_summary()
    }
}
