//! The list of the derived tables, which a large profile's file stores in addition to the tables of its passes.

use super::model::Profile;
use super::names::NameId;
use super::row_sums::RowSums;
use super::rows::{BackendPass, Evaluation, Family, FunctionSet, Header, PhaseTime, Template};
use super::subsets::encode_subsets;
use super::summary::Summary;
use super::tree_sums::{CallTreeSums, IncludeTreeSum};
use super::unit_summaries::{DistinctEdges, UnitFamilies};
use anyhow::Result;

/// Reading every table of fewer passes takes a few milliseconds.
const MIN_PASS_COUNT: usize = 100;

/// Calls `write_table` with the name and the uncompressed bytes of each derived table of `profile`. Only one table is
/// in memory at a time.
pub(super) fn encode_derived_tables(
    profile: &Profile,
    mut write_table: impl FnMut(&'static str, &[u8]) -> Result<()>,
) -> Result<()> {
    fn encode_summary<S: Summary>(profile: &Profile) -> Result<(&'static str, Vec<u8>)> {
        Ok((S::NAME, postcard::to_vec(&profile.load_summary::<S>()?)?))
    }
    if profile.iter_passes().count() < MIN_PASS_COUNT {
        return Ok(());
    }
    for encode_table in [
        encode_summary::<RowSums<Family>>,
        encode_summary::<RowSums<Template<NameId>>>,
        encode_summary::<RowSums<Header>>,
        encode_summary::<RowSums<PhaseTime>>,
        encode_summary::<RowSums<BackendPass>>,
        encode_summary::<RowSums<Evaluation>>,
        encode_summary::<RowSums<FunctionSet>>,
        encode_summary::<CallTreeSums>,
        encode_summary::<IncludeTreeSum>,
        encode_summary::<UnitFamilies>,
        encode_summary::<DistinctEdges>,
    ] {
        let (name, bytes) = encode_table(profile)?;
        write_table(name, &bytes)?;
    }
    encode_subsets(profile, write_table)
}
