//! Stores the full names of a pass's instantiations and functions within a memory budget.

use crate::profile::{LongName, Tables};
use crate::trace::{MAX_STORED_NAME_BYTES, truncate_name};

/// Once the full names of a pass exceed this size, further names are truncated to `OVER_BUDGET_NAME_BYTES`.
const LONG_NAME_BUDGET_BYTES: usize = 32 << 20;
const OVER_BUDGET_NAME_BYTES: usize = 4 << 10;

/// Appends `name` to `tables.long_names`, truncated to the size limit, and returns its index.
pub(super) fn store_long_name(tables: &mut Tables, name: &str) -> u32 {
    let is_over_budget = || tables.long_names.iter().map(|name| name.0.len()).sum::<usize>() > LONG_NAME_BUDGET_BYTES;
    let is_long = name.len() > OVER_BUDGET_NAME_BYTES;
    let max_bytes = if is_long && is_over_budget() { OVER_BUDGET_NAME_BYTES } else { MAX_STORED_NAME_BYTES };
    tables.long_names.push(LongName(truncate_name(name, max_bytes).into_owned()));
    tables.long_names.len() as u32 - 1
}
