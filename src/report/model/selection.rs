//! Selects the displayed rows from the tables of all passes.

use crate::attribution::sample::flat_map_in_batches;
use anyhow::{Context, Result};
use ck_build_profile::profile::subsets::{LEADING_INSTANCE_COUNT, LEADING_INSTANCES};
use ck_build_profile::profile::{Instance, LongName, Pass, Profile, Row, Unit};
use rayon::prelude::*;

/// Calls `load_rows` for every pass, and returns the rows in the order of `profile`.
pub(super) fn load_rows_of_all_passes<R: Send>(
    profile: &Profile,
    load_rows: impl Fn(&Pass) -> Result<Vec<R>> + Sync,
) -> Result<Vec<(R, &Unit, &Pass)>> {
    flat_map_in_batches(&Vec::from_iter(profile.iter_passes()), |&(unit, pass)| {
        Ok(load_rows(pass)?.into_iter().map(|row| (row, unit, pass)).collect())
    })
}

/// Loads the first `limit_per_pass` instances of every pass, which are its longest, and keeps `convert_row` of each.
pub(super) fn load_leading_instances<T: Send>(
    profile: &Profile,
    limit_per_pass: usize,
    convert_row: impl Fn(&Instance) -> T + Sync,
) -> Result<Vec<(T, &Unit, &Pass)>> {
    let subset =
        (limit_per_pass <= LEADING_INSTANCE_COUNT).then(|| profile.open_subset(LEADING_INSTANCES)).transpose()?;
    load_rows_of_all_passes(profile, |pass| {
        let rows = subset.as_ref().map_or_else(|| profile.load_rows(pass), |subset| subset.load_rows(pass))?;
        Ok(rows.iter().take(limit_per_pass).map(&convert_row).collect())
    })
}

/// Returns the row for each `(pass, row_index)` pair in `requests`. A table can be megabytes long, so each is loaded
/// once.
pub(super) fn load_indexed_rows<R: Row + Clone>(profile: &Profile, requests: &[(&Pass, u32)]) -> Result<Vec<R>> {
    let mut request_indexes: Vec<usize> = (0..requests.len()).collect();
    request_indexes.sort_by_key(|&index| std::ptr::from_ref(requests[index].0));
    let groups = request_indexes.par_chunk_by(|&left, &right| std::ptr::eq(requests[left].0, requests[right].0));
    let rows_by_pass = groups.map(|indexes| {
        let table = profile.load_rows::<R>(requests[indexes[0]].0)?;
        let get_row = |&index: &usize| Some((index, table.get(requests[index].1 as usize)?.clone()));
        let rows: Option<Vec<_>> = indexes.iter().map(get_row).collect();
        rows.context("the profile is corrupt: a row refers to a row that does not exist; create the profile again")
    });
    let mut rows: Vec<_> = rows_by_pass.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    rows.sort_unstable_by_key(|(index, _)| *index);
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}

/// Returns the full name for each `(pass, name_index)` pair in `requests`.
pub(super) fn load_long_names(profile: &Profile, requests: &[(&Pass, u32)]) -> Result<Vec<String>> {
    Ok(load_indexed_rows(profile, requests)?.into_iter().map(|LongName(name)| name).collect())
}

/// Returns the `limit` rows with the largest keys, in descending order. Rows with equal keys keep their order.
pub fn select_top_by_key<T, K: Ord>(
    rows: impl IntoIterator<Item = T>,
    limit: usize,
    get_key: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut rows: Vec<(usize, T)> = rows.into_iter().enumerate().collect();
    let compare_rows =
        |left: &(usize, T), right: &(usize, T)| get_key(&right.1).cmp(&get_key(&left.1)).then(left.0.cmp(&right.0));
    if limit < rows.len() {
        rows.select_nth_unstable_by(limit, compare_rows);
        rows.truncate(limit);
    }
    rows.sort_unstable_by(compare_rows);
    rows.into_iter().map(|(_, row)| row).collect()
}
