//! The list of a pass's tables, and the validation of their rows on load.

use super::include_edges::EdgeRange;
use super::kernel_rows::{Kernel, KernelName};
use super::names::{NameId, Names};
use super::rows::{
    BackendPass, Call, CallPath, Cost, Evaluation, Family, Function, FunctionSet, Header, Include, Instance, LongName,
    OutlineSpan, PhaseTime, Subject, Template, Tool,
};
use super::store::{Block, Store, compress_rows};
use super::time_scale::ScaleTimes;
use crate::trace::MAX_TRACE_US;
use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

/// A row type that a profile can load.
pub trait Row: Sized + Send + ScaleTimes {
    /// The index in the file's list of tables, of the table that has the rows.
    const TABLE_INDEX: usize;

    fn read_unscaled(reader: &TableReader) -> Result<Vec<Self>>;
}

impl Row for Template {
    const TABLE_INDEX: usize = Template::<NameId>::TABLE_INDEX;

    fn read_unscaled(reader: &TableReader) -> Result<Vec<Self>> {
        let resolve_name = |Template { family, name, cost, max_depth, definition, lambdas }| Self {
            family,
            name: reader.names.get(name).to_owned(),
            cost,
            max_depth,
            definition,
            lambdas,
        };
        Ok(Template::<NameId>::read_unscaled(reader)?.into_iter().map(resolve_name).collect())
    }
}

pub(super) trait StoredRow: Row + DeserializeOwned {
    fn visit_names(&mut self, visitor: &mut impl FnMut(&mut NameId));
    /// Whether the row's indexes are within `row_counts`, and its metrics can be summed without overflow. An index
    /// into the row's own table must be less than `row_index`, which rules out cycles.
    fn is_valid(&self, row_index: usize, row_counts: &[u32]) -> bool;

    /// Like [`Self::is_valid`], and also requires the row's name ids to be in `names`.
    #[inline]
    fn is_in_range(&mut self, row_index: usize, row_counts: &[u32], names: &Names) -> bool {
        let mut is_valid = self.is_valid(row_index, row_counts);
        self.visit_names(&mut |id| is_valid &= id.index() < names.len());
        is_valid
    }

    fn are_in_range(rows: &mut [Self], row_counts: &[u32], names: &Names) -> bool {
        rows.iter_mut().enumerate().all(|(row_index, row)| row.is_in_range(row_index, row_counts, names))
    }
}

/// Reads the tables of one pass.
pub struct TableReader<'a> {
    pub(super) store: &'a Store,
    pub(super) names: &'a Names,
    pub(super) blocks: &'a [Block; TABLE_COUNT],
    pub(super) row_counts: &'a [u32; TABLE_COUNT],
    pub(super) time_scale: Option<f64>,
}

impl TableReader<'_> {
    pub(super) fn read_rows<R: Row>(&self) -> Result<Vec<R>> {
        self.finish_rows(R::read_unscaled(self))
    }

    /// Scales the durations of `rows`, or adds the file's name to the error.
    pub(super) fn finish_rows<R: Row>(&self, rows: Result<Vec<R>>) -> Result<Vec<R>> {
        let mut rows = rows.with_context(|| self.store.describe_corruption())?;
        if let Some(scale) = self.time_scale {
            rows.iter_mut().for_each(|row| row.scale_times(scale));
        }
        Ok(rows)
    }

    fn read_and_validate<R: StoredRow>(&self) -> Result<Vec<R>> {
        let rows = match self.blocks[R::TABLE_INDEX] {
            Block { byte_count: 0, .. } => Vec::new(),
            block => self.decode_rows(&self.store.read_decompressed(block)?)?,
        };
        let expected_count = self.row_counts[R::TABLE_INDEX] as usize;
        ensure!(rows.len() == expected_count, "a `{}` table has the wrong row count", TABLE_NAMES[R::TABLE_INDEX]);
        Ok(rows)
    }

    pub(super) fn decode_rows<R: StoredRow>(&self, bytes: &[u8]) -> Result<Vec<R>> {
        let mut rows: Vec<R> = postcard::from_bytes(bytes)?;
        let is_valid = R::are_in_range(&mut rows, self.row_counts, self.names);
        ensure!(is_valid, "a `{}` table has values that are out of range", TABLE_NAMES[R::TABLE_INDEX]);
        Ok(rows)
    }
}

/// Declares each table as `INDEX "STORED NAME" FIELD: ROW TYPE, |row| NAME IDS, METRICS, REFERENCES;`.
/// A reference is a table index and a row index. Append new tables, because format 1 identifies a table by `INDEX`.
macro_rules! declare_tables {
    ($($index:literal $name:literal $field:ident: $type:ty,
        |$row:ident| $ids:expr, $metrics:expr, $references:expr;)*) => {
        pub(super) const TABLE_COUNT: usize = [$($index),*].len();
        pub(super) const TABLE_NAMES: [&str; TABLE_COUNT] = [$($name),*];

        /// All tables of one pass.
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct Tables {
            $(pub $field: Vec<$type>,)*
        }

        $(impl Row for $type {
            const TABLE_INDEX: usize = $index;

            fn read_unscaled(reader: &TableReader) -> Result<Vec<Self>> {
                reader.read_and_validate()
            }
        }

        impl StoredRow for $type {
            fn visit_names(&mut self, visitor: &mut impl FnMut(&mut NameId)) {
                let $row = self;
                $ids.into_iter().for_each(visitor);
            }

            fn is_valid(&self, row_index: usize, row_counts: &[u32]) -> bool {
                let $row = self;
                let get_bound = |table: usize| if table == $index { row_index as u32 } else { row_counts[table] };
                $metrics.into_iter().all(|metric: u64| metric <= MAX_TRACE_US)
                    && $references.into_iter().all(|(table, index): (usize, u32)| index < get_bound(table))
            }
        })*

        impl Tables {
            pub(super) fn read_all(reader: &TableReader) -> Result<Self> {
                Ok(Self { $($field: reader.read_rows()?,)* })
            }

            pub(super) fn visit_names(&mut self, visitor: &mut impl FnMut(&mut NameId)) {
                $(self.$field.iter_mut().for_each(|row| row.visit_names(visitor));)*
            }

            pub(super) fn count_rows(&self) -> [u32; TABLE_COUNT] {
                [$(self.$field.len() as u32),*]
            }

            pub(super) fn append_to(&self, store: &Store) -> Result<[Block; TABLE_COUNT]> {
                store.append_frames([$(compress_rows(&self.$field)?),*])
            }
        }
    };
}

declare_tables! {
    0 "families" families: Family,
        |row| [&mut row.name].into_iter().chain(row.definition.as_mut().map(|(file, _)| file)), row.cost.to_array(), [];
    1 "calls" calls: Call, |row| [&mut row.callee].into_iter().chain(&mut row.caller), row.cost.to_array(), [];
    2 "call_paths" call_paths: CallPath,
        |row| [&mut row.family].into_iter().chain(&mut row.header), row.cost.to_array(),
        row.parent.map(|parent| (Self::TABLE_INDEX, parent));
    3 "templates" templates: Template<NameId>,
        |row| [&mut row.family, &mut row.name].into_iter().chain(row.definition.as_mut().map(|(file, _)| file)),
        row.cost.to_array().into_iter().chain([row.lambdas.self_us]), [];
    4 "instances" instances: Instance,
        |row| [&mut row.family], row.cost.to_array().into_iter().chain([row.longest_us]),
        [(LongName::TABLE_INDEX, row.name), (Template::<NameId>::TABLE_INDEX, row.template)];
    5 "headers" headers: Header, |row| [&mut row.path], row.cost.to_array(), [];
    6 "includes" includes: Include, |row| [&mut row.header].into_iter().chain(&mut row.includer), [row.total_us], [];
    7 "phases" phases: PhaseTime, |row| [&mut row.name], row.cost.to_array(), [];
    8 "backend_passes" backend_passes: BackendPass, |row| [&mut row.name], row.cost.to_array(), [];
    9 "tools" tools: Tool, |row| [&mut row.name], [row.total_us], [];
    10 "functions" functions: Function,
        |row| row.slowest_passes.iter_mut().map(|(name, _)| name),
        row.slowest_passes.iter().map(|&(_, self_us)| self_us).chain([row.total_us]),
        [(LongName::TABLE_INDEX, row.symbol)];
    11 "outline" outline: OutlineSpan,
        |row| [&mut row.event].into_iter().chain(row.subject.get_name_mut()), [row.start_us, row.duration_us],
        if let Subject::Function(symbol) = row.subject { Some((LongName::TABLE_INDEX, symbol)) } else { None };
    12 "long_names" long_names: LongName, |_row| None::<&mut NameId>, [], [];
    13 "include_edge_ranges" edge_ranges: EdgeRange, |_row| None::<&mut NameId>, [], [];
    14 "kernels" kernels: Kernel,
        |row| [&mut row.family].into_iter().chain(row.slowest_passes.iter_mut().map(|(name, _)| name))
            .chain(row.code.iter_mut().map(|(arch, _)| arch)),
        row.slowest_passes.iter().map(|&(_, self_us)| self_us).chain(row.code.iter().map(|(_, code)| code.code_bytes))
            .chain([row.frontend_us, row.backend_us, row.launcher_frontend_us, row.launcher_backend_us, row.shared_us]),
        [];
    15 "kernel_names" kernel_names: KernelName, |_row| None::<&mut NameId>, [], [];
    16 "function_sets" function_sets: FunctionSet, |row| [&mut row.family], [row.total_us], [];
    17 "evaluations" evaluations: Evaluation, |row| [&mut row.name], row.cost.to_array(), [];
}

pub(super) const EDGE_RANGE_TABLE_INDEX: usize = EdgeRange::TABLE_INDEX;

impl Cost {
    fn to_array(self) -> [u64; 3] {
        [self.count, self.self_us, self.total_us]
    }
}

impl Subject {
    fn get_name_mut(&mut self) -> Option<&mut NameId> {
        match self {
            Self::Family(name) | Self::Header(name) | Self::BackendPass(name) => Some(name),
            Self::None | Self::Function(_) => None,
        }
    }
}
