//! The few rows of each pass's large tables that a report needs from every pass. A large profile's file stores each
//! subset of all passes in one block.

use super::model::Profile;
use super::names::NameId;
use super::pass::{HOST, Pass};
use super::row_sums::RowSums;
use super::rows::{Call, Family, Function, Instance, LongName, Template};
use super::tables::{Row, StoredRow, TableReader};
use super::unit::Unit;
use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::Serialize;
use std::ops::Range;

/// A row is major if it takes at least this fraction of its pass.
pub const MAJOR_ROW_DIVISOR: u64 = 256;
pub const MIN_NESTED_DEPTH: u32 = 3;
pub const LEADING_INSTANCE_COUNT: usize = 64;
pub const SYMBOL_PREFIX_BYTES: usize = 128;
/// Bounds the encoded rows that are in memory twice.
const PASSES_PER_BATCH: usize = 256;

/// Selects rows of the table of `R`. A changed selection needs a new `name`.
pub struct Subset<R> {
    name: &'static str,
    select_rows: fn(&SubsetInput) -> Result<Vec<R>>,
    decode_rows: fn(&TableReader, &[u8]) -> Result<Vec<R>>,
    get_offset: fn(&Pass) -> Option<u64>,
}

struct SubsetInput<'a> {
    profile: &'a Profile,
    unit: &'a Unit,
    pass: &'a Pass,
    /// By name id, whether a family reaches `MIN_NESTED_DEPTH` in any pass.
    is_nested: &'a [bool],
}

impl SubsetInput<'_> {
    fn filter_rows<R: Row>(&self, is_selected: impl Fn(&R) -> bool) -> Result<Vec<R>> {
        Ok(self.profile.load_rows(self.pass)?.into_iter().filter(is_selected).collect())
    }

    /// Selects the major rows if the pass is the host pass of a unit with GPU code.
    fn filter_major_host_rows<R: Row>(&self, get_total_us: impl Fn(&R) -> u64) -> Result<Vec<R>> {
        if self.pass.arch != HOST || self.unit.passes.iter().all(|pass| pass.arch == HOST) {
            return Ok(Vec::new());
        }
        self.filter_rows(|row| get_total_us(row) * MAJOR_ROW_DIVISOR >= self.pass.metrics.compile_us)
    }
}

const fn define_subset<R: StoredRow>(name: &'static str, select_rows: fn(&SubsetInput) -> Result<Vec<R>>) -> Subset<R> {
    Subset {
        name,
        select_rows,
        decode_rows: |reader, bytes| reader.decode_rows(bytes),
        get_offset: |pass| {
            Some(pass.blocks[R::TABLE_INDEX]).filter(|block| block.byte_count > 0).map(|block| block.offset)
        },
    }
}

/// The families that reach [`MIN_NESTED_DEPTH`] in any pass.
pub const NESTED_FAMILIES: Subset<Family> =
    define_subset("nested_families", |input| input.filter_rows(|row: &Family| input.is_nested[row.name.index()]));

/// The templates that have at least twice as many instantiations as distinct shapes of lambda arguments.
pub const LAMBDA_TEMPLATES: Subset<Template<NameId>> = define_subset("lambda_templates", |input| {
    input.filter_rows(|Template { lambdas, cost, .. }: &Template<NameId>| {
        lambdas.shape_count > 0 && cost.count.max(lambdas.name_count.into()) >= 2 * u64::from(lambdas.shape_count)
    })
});

/// The major templates of the host passes of units with GPU code.
pub const MAJOR_HOST_TEMPLATES: Subset<Template<NameId>> = define_subset("major_host_templates", |input| {
    input.filter_major_host_rows(|row: &Template<NameId>| row.cost.total_us)
});

/// The major calls without a caller, in the host passes of units with GPU code.
pub const MAJOR_HOST_ROOTS: Subset<Call> = define_subset("major_host_roots", |input| {
    input.filter_major_host_rows(|row: &Call| if row.caller.is_none() { row.cost.total_us } else { 0 })
});

/// The outermost instantiations of function templates without lambda arguments.
pub const ROOT_FUNCTIONS: Subset<Instance> = define_subset("root_functions", |input| {
    input.filter_rows(|row: &Instance| row.is_root && !row.is_class && !row.has_lambda)
});

/// The first [`LEADING_INSTANCE_COUNT`] rows.
pub const LEADING_INSTANCES: Subset<Instance> = define_subset("leading_instances", |input| {
    Ok(input.profile.load_rows(input.pass)?.into_iter().take(LEADING_INSTANCE_COUNT).collect())
});

/// At least the first [`SYMBOL_PREFIX_BYTES`] of each function's symbol, at the symbol's index. Other names are empty.
pub const SYMBOL_PREFIXES: Subset<LongName> = define_subset("symbol_prefixes", |input| {
    let names: Vec<LongName> = input.profile.load_rows(input.pass)?;
    let mut prefixes = vec![LongName(String::new()); names.len()];
    for Function { symbol, .. } in input.profile.load_rows(input.pass)? {
        let name = &names[symbol as usize].0;
        prefixes[symbol as usize].0 = name[..name.ceil_char_boundary(SYMBOL_PREFIX_BYTES)].to_owned();
    }
    Ok(prefixes)
});

/// Calls `write_subset` with the name and the stored form of each subset of `profile`: the byte count of each pass's
/// rows, followed by those rows.
pub(super) fn encode_subsets(
    profile: &Profile,
    mut write_subset: impl FnMut(&'static str, &[u8]) -> Result<()>,
) -> Result<()> {
    fn encode_subset<R: Serialize>(subset: Subset<R>, inputs: &[SubsetInput]) -> Result<(&'static str, Vec<u8>)> {
        let encode_rows = |input| Ok(postcard::to_vec(&(subset.select_rows)(input)?)?);
        let (mut byte_counts, mut bytes) = (Vec::new(), Vec::new());
        for batch in inputs.chunks(PASSES_PER_BATCH) {
            for table in batch.par_iter().map(encode_rows).collect::<Result<Vec<Vec<u8>>>>()? {
                byte_counts.push(table.len());
                bytes.extend(table);
            }
        }
        bytes.splice(..0, postcard::to_vec(&byte_counts)?);
        Ok((subset.name, bytes))
    }
    let mut is_nested = vec![false; profile.names().len()];
    for (family, _) in profile.load_summary::<RowSums<Family>>()?.0 {
        is_nested[family.name.index()] = family.max_depth >= MIN_NESTED_DEPTH;
    }
    let create_input = |(unit, pass)| SubsetInput { profile, unit, pass, is_nested: &is_nested };
    let inputs: Vec<_> = profile.iter_passes().map(create_input).collect();
    let mut write_result = |result: Result<(_, Vec<u8>)>| result.and_then(|(name, bytes)| write_subset(name, &bytes));
    write_result(encode_subset(NESTED_FAMILIES, &inputs))?;
    write_result(encode_subset(LAMBDA_TEMPLATES, &inputs))?;
    write_result(encode_subset(MAJOR_HOST_TEMPLATES, &inputs))?;
    write_result(encode_subset(MAJOR_HOST_ROOTS, &inputs))?;
    write_result(encode_subset(ROOT_FUNCTIONS, &inputs))?;
    write_result(encode_subset(LEADING_INSTANCES, &inputs))?;
    write_result(encode_subset(SYMBOL_PREFIXES, &inputs))
}

/// Loads at least the rows of one subset. If the file does not store the subset, it loads whole tables, so the caller
/// must still filter the rows.
pub struct SubsetReader<'p, R> {
    profile: &'p Profile,
    subset: Subset<R>,
    bytes: Vec<u8>,
    /// The part of `bytes` for each pass of the file. Empty if the file does not store the subset.
    ranges: Vec<Range<usize>>,
}

impl Profile {
    pub fn open_subset<R>(&self, subset: Subset<R>) -> Result<SubsetReader<'_, R>> {
        let mut reader = SubsetReader { profile: self, subset, bytes: Vec::new(), ranges: Vec::new() };
        if let Some(store) = self.store.as_deref()
            && let Some(bytes) = store.read_derived(reader.subset.name)?
        {
            let (lengths, rows): (Vec<usize>, _) =
                postcard::take_from_bytes(&bytes).with_context(|| store.describe_corruption())?;
            let mut end = bytes.len() - rows.len();
            let create_range = |length: usize| {
                let start = end;
                end = end.saturating_add(length);
                start..end
            };
            reader.ranges = lengths.into_iter().map(create_range).collect();
            reader.bytes = bytes;
        }
        Ok(reader)
    }
}

impl<R: Row> SubsetReader<'_, R> {
    /// `pass` must belong to the profile.
    pub fn load_rows(&self, pass: &Pass) -> Result<Vec<R>> {
        if let Some(reader) = self.profile.create_table_reader(pass)
            && let Some(pass_index) =
                (self.subset.get_offset)(pass).and_then(|offset| reader.store.derived.find_pass(offset))
            && let Some(bytes) = self.ranges.get(pass_index).and_then(|range| self.bytes.get(range.clone()))
        {
            return reader.finish_rows((self.subset.decode_rows)(&reader, bytes));
        }
        self.profile.load_rows(pass)
    }
}
