//! Loads the slowest functions that each pass stores, with their symbols.

use super::explanation::NamedTime;
use anyhow::Result;
use ck_build_profile::profile::{Function, LongName, Pass, Profile, Unit};
use ck_build_profile::symbol;
use rayon::prelude::*;
use std::cmp::Reverse;

/// Symbols are in a table of up to several MB, so they are read from at most this many passes.
const MAX_PASSES_WITH_SYMBOLS: usize = 400;

pub struct StoredFunction<'p> {
    pub unit: &'p Unit,
    pub pass: &'p Pass,
    pub row: Function,
    pub symbol: String,
}

/// Returns the functions whose symbol satisfies `is_selected`, from those of `passes` that have the most back-end time.
pub fn load_functions<'p>(
    profile: &Profile,
    passes: impl Iterator<Item = (&'p Unit, &'p Pass)>,
    is_selected: impl Fn(&str) -> bool + Sync,
) -> Result<Vec<StoredFunction<'p>>> {
    let mut passes: Vec<_> = passes.filter(|(_, pass)| pass.metrics.function_count > 0).collect();
    passes.sort_by_key(|(_, pass)| Reverse(pass.metrics.backend_us));
    passes.truncate(MAX_PASSES_WITH_SYMBOLS);
    let tables = passes.into_par_iter().map(|(unit, pass)| {
        let names: Vec<LongName> = profile.load_rows(pass)?;
        let rows = profile.load_rows::<Function>(pass)?.into_iter().filter_map(|row| {
            let symbol = &names.get(row.symbol as usize)?.0;
            is_selected(symbol).then(|| StoredFunction { unit, pass, row, symbol: symbol.clone() })
        });
        Ok(rows.collect::<Vec<_>>())
    });
    Ok(tables.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

pub fn demangle_rows(rows: Vec<NamedTime>) -> Vec<NamedTime> {
    rows.into_iter().map(|row| NamedTime { name: symbol::demangle(&row.name), ..row }).collect()
}
