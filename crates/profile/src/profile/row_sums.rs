//! Sums the rows of one table over all passes.

use super::model::Profile;
use super::names::{NameId, Names};
use super::rows::{BackendPass, Evaluation, Family, FunctionSet, Header, PhaseTime, Template};
use super::summary::Summary;
use super::tables::StoredRow;
use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::collections::hash_map::Entry;

/// A row type whose rows can be summed over passes.
pub(super) trait SummedRow: StoredRow + Serialize {
    const SUMMARY_NAME: &str;

    /// Rows with equal keys are summed.
    fn get_key(&self) -> u64;

    /// The result must not depend on the order of the rows.
    fn add_row(&mut self, other: Self, names: &Names);
}

/// One row for each key, with the number of rows that it sums, in unspecified order.
#[derive(Serialize, Deserialize)]
pub(super) struct RowSums<R>(pub Vec<(R, u32)>);

pub(super) struct RowAccumulator<R> {
    indexes: HashMap<u64, u32>,
    pub rows: Vec<(R, u32)>,
}

impl<R> Default for RowAccumulator<R> {
    fn default() -> Self {
        Self { indexes: HashMap::default(), rows: Vec::new() }
    }
}

impl<R: SummedRow> RowAccumulator<R> {
    /// Each of `rows` comes with the number of rows that it sums.
    pub fn add_rows(&mut self, rows: impl IntoIterator<Item = (R, u32)>, names: &Names) {
        for (row, row_count) in rows {
            match self.indexes.entry(row.get_key()) {
                Entry::Vacant(vacant) => {
                    vacant.insert(self.rows.len() as u32);
                    self.rows.push((row, row_count));
                }
                Entry::Occupied(occupied) => {
                    let (sum, count) = &mut self.rows[*occupied.get() as usize];
                    sum.add_row(row, names);
                    *count += row_count;
                }
            }
        }
    }
}

impl<R: SummedRow> Summary for RowSums<R> {
    const NAME: &str = R::SUMMARY_NAME;

    fn compute(profile: &Profile) -> Result<Self> {
        let sums = profile.fold_passes(
            RowAccumulator::default,
            |sums, _, pass| {
                sums.add_rows(profile.load_rows(pass)?.into_iter().map(|row| (row, 1)), profile.names());
                Ok(())
            },
            |mut sums, other_sums| {
                sums.add_rows(other_sums.rows, profile.names());
                sums
            },
        )?;
        Ok(Self(sums.rows))
    }

    fn is_valid(&mut self, profile: &Profile) -> bool {
        self.0.iter_mut().all(|(row, _)| row.is_in_range(0, &[], profile.names()))
    }
}

/// Specializations have different locations. Taking the minimum is independent of the order of the rows.
fn merge_definitions(definition: &mut Option<(NameId, u32)>, other: Option<(NameId, u32)>, names: &Names) {
    if *definition != other {
        *definition = definition.iter().copied().chain(other).min_by_key(|&(path, line)| (names.get(path), line));
    }
}

fn pack_key(name: NameId, other_index: usize) -> u64 {
    (other_index as u64) << 32 | name.index() as u64
}

/// Declares each type as `ROW TYPE "SUMMARY NAME", |row| KEY, |sum, other, names| ADDITION;`.
macro_rules! impl_summed_rows {
    ($($type:ty, $name:literal, |$row:ident| $key:expr, |$sum:ident, $other:ident, $names:pat_param| $addition:expr;)*) => {
        $(impl SummedRow for $type {
            const SUMMARY_NAME: &str = $name;

            #[inline]
            fn get_key(&self) -> u64 {
                let $row = self;
                $key
            }

            #[inline]
            fn add_row(&mut self, $other: Self, $names: &Names) {
                let $sum = self;
                $addition
            }
        })*
    };
}

impl_summed_rows! {
    Family, "family_sums", |row| pack_key(row.name, 0), |sum, other, names| {
        sum.cost += other.cost;
        sum.max_depth = sum.max_depth.max(other.max_depth);
        merge_definitions(&mut sum.definition, other.definition, names);
    };
    Template<NameId>, "template_sums", |row| pack_key(row.name, row.family.index()), |sum, other, names| {
        sum.cost += other.cost;
        sum.max_depth = sum.max_depth.max(other.max_depth);
        sum.lambdas.name_count = sum.lambdas.name_count.saturating_add(other.lambdas.name_count);
        sum.lambdas.shape_count = sum.lambdas.shape_count.saturating_add(other.lambdas.shape_count);
        sum.lambdas.self_us += other.lambdas.self_us;
        merge_definitions(&mut sum.definition, other.definition, names);
    };
    Header, "header_sums", |row| pack_key(row.path, 0), |sum, other, _| sum.cost += other.cost;
    PhaseTime, "phase_sums", |row| pack_key(row.name, 0), |sum, other, _| sum.cost += other.cost;
    BackendPass, "backend_pass_sums", |row| pack_key(row.name, 0), |sum, other, _| sum.cost += other.cost;
    Evaluation, "evaluation_sums", |row| pack_key(row.name, row.is_variable.into()), |sum, other, _| sum.cost += other.cost;
    FunctionSet, "function_set_sums", |row| pack_key(row.family, 0), |sum, other, _| {
        sum.function_count = sum.function_count.saturating_add(other.function_count);
        sum.total_us += other.total_us;
    };
}
