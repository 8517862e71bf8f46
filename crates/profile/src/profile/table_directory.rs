//! The part of a format 2 file that names the tables and gives the size and checksum of each.
//!
//! The directory is binary and separate from the JSON index, because a large profile has over 100,000 tables. It has
//! the names of the tables that its writer knew, and then for each pass in index order one entry for each name, which is
//! `None` for an empty table. The tables are contiguous in this order, so no offsets are stored.

use super::store::{Block, DerivedBlocks};
use super::tables::{TABLE_COUNT, TABLE_NAMES};
use super::unit::Unit;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Starts the name of a derived table. Such a table covers all passes, and only the last pass has an entry for it.
const DERIVED_PREFIX: &str = "derived.";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct TableEntry {
    pub row_count: u32,
    pub byte_count: u64,
    /// Little-endian bytes, because postcard's variable-length integers would lengthen a hash.
    pub checksum: [u8; 8],
}

/// Encodes the directory. `pass_entries` has one element for each pass. The tables of `derived_entries` follow theirs.
pub(super) fn encode_directory(
    pass_entries: &[[Option<TableEntry>; TABLE_COUNT]],
    derived_entries: &[(&str, TableEntry)],
) -> Result<Vec<u8>> {
    let derived_names = derived_entries.iter().map(|(name, _)| format!("{DERIVED_PREFIX}{name}"));
    let table_names: Vec<String> = TABLE_NAMES.map(str::to_owned).into_iter().chain(derived_names).collect();
    let mut bytes = postcard::to_vec(&(&table_names, pass_entries.len() * table_names.len()))?;
    for (pass_number, entries) in (1..).zip(pass_entries) {
        let derived_entries =
            derived_entries.iter().map(|&(_, entry)| (pass_number == pass_entries.len()).then_some(entry));
        for entry in entries.iter().copied().chain(derived_entries) {
            postcard::to_extend(&entry, &mut bytes)?;
        }
    }
    Ok(bytes)
}

/// Sets the table locations of the passes of `units` from the encoded `directory`, and returns the locations of the
/// derived tables. The tables occupy `byte_range` of the file. A table that this release does not know is ignored, and a
/// table that the file lacks stays empty.
pub(super) fn assign_blocks(directory: &[u8], units: &mut [Unit], byte_range: Range<u64>) -> Result<DerivedBlocks> {
    let ((table_names, entry_count), mut entry_bytes): ((Vec<String>, usize), _) =
        postcard::take_from_bytes(directory)?;
    let mut table_indexes = vec![None; table_names.len()];
    for (table_index, name) in TABLE_NAMES.iter().enumerate() {
        let mut columns = (0..table_names.len()).filter(|&column| table_names[column] == *name);
        if let Some(column) = columns.next() {
            ensure!(columns.next().is_none(), "the table directory lists `{name}` twice");
            table_indexes[column] = Some(table_index);
        }
    }
    let mut offset = byte_range.start;
    let mut derived = DerivedBlocks { unit_count: units.len(), ..DerivedBlocks::default() };
    for pass in units.iter_mut().flat_map(|unit| &mut unit.passes) {
        derived.pass_offsets.push(offset);
        for (&table_index, name) in table_indexes.iter().zip(&table_names) {
            let entry;
            (entry, entry_bytes) =
                postcard::take_from_bytes(entry_bytes).context("the table directory has too few entries")?;
            let Some(TableEntry { row_count, byte_count, checksum }) = entry else { continue };
            let block = Block { offset, byte_count, checksum: Some(u64::from_le_bytes(checksum)) };
            if let Some(index) = table_index {
                (pass.blocks[index], pass.row_counts[index]) = (block, row_count);
            } else if let Some(name) = name.strip_prefix(DERIVED_PREFIX) {
                derived.blocks.push((name.to_owned(), block));
            }
            offset = offset.saturating_add(byte_count);
        }
    }
    ensure!(
        entry_count == derived.pass_offsets.len() * table_names.len() && offset == byte_range.end,
        "the table directory does not match the tables"
    );
    Ok(derived)
}
