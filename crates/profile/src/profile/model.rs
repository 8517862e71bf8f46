//! The [`Profile`] type and its queries.
//!
//! The serialized fields of `Profile` and of the types in it are the file's JSON index. A new field needs a default.
//! A renamed field needs `#[serde(rename)]`, because a missing key silently loads as its default.

use super::include_edges::{EdgeRange, IncludeEdge};
use super::input_warning::InputWarning;
use super::link::Link;
use super::names::{NameId, Names};
use super::pass::Pass;
use super::path_mapper::{PathMapper, Root};
use super::provenance::Provenance;
use super::rows::Include;
use super::store::Store;
use super::tables::{Row, TableReader, Tables};
use super::timeline::Timeline;
use super::unit::Unit;
use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Serialize, Deserialize)]
pub struct Profile {
    pub provenance: Provenance,
    /// Sorted by `Unit::key`.
    pub units: Vec<Unit>,
    pub timeline: Option<Timeline>,
    /// For a file without this key, the link steps of `timeline`.
    #[serde(default)]
    pub links: Vec<Link>,
    #[serde(rename = "skipped")]
    pub skipped_traces: Vec<SkippedTrace>,
    /// The keys of units that exist in the build but were not selected, such as the units of another shard.
    #[serde(default, rename = "left_out")]
    pub excluded_unit_keys: Vec<String>,
    /// The CMake target of each excluded unit key, if the build recorded it. A key need not contain the target's name.
    #[serde(default, rename = "left_out_targets", skip_serializing_if = "BTreeMap::is_empty")]
    pub excluded_unit_targets: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub input_warnings: Vec<InputWarning>,
    /// `None` in a file from release 0.1.0.
    #[serde(default)]
    pub origin: Option<Origin>,
    /// The distinct include edges of all passes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) include_edges: Vec<IncludeEdge>,
    #[serde(skip)]
    pub(super) names: Arc<Names>,
    #[serde(skip)]
    pub(super) store: Option<Arc<Store>>,
}

/// The input that a profile was computed from.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// A build or its traces, which may no longer exist.
    Measured,
    /// Other profiles.
    Derived,
}

/// A trace that could not be read. It contributes to no metric.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SkippedTrace {
    pub path: String,
    pub reason: String,
}

impl Profile {
    /// Ids depend on the order in which threads finish, so a sort must break ties by the name and not by `id`.
    pub fn get_name(&self, id: NameId) -> &str {
        self.names.get(id)
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    pub fn get_path_mapper(&self) -> PathMapper<'_> {
        PathMapper::from(&self.provenance)
    }

    pub fn has_unit(&self, key: &str) -> bool {
        self.units.binary_search_by(|unit| (*unit.key).cmp(key)).is_ok()
    }

    /// Whether a unit failed, was not built, or has a trace that could not be read.
    pub fn is_partial(&self) -> bool {
        self.provenance.build_failed || !self.skipped_traces.is_empty()
    }

    /// Whether the profile holds the measurements of a build, as opposed to being derived from other profiles.
    pub fn is_measured(&self) -> bool {
        self.origin.map_or(self.provenance.shards.len() == 1, |origin| origin == Origin::Measured)
    }

    pub fn iter_passes(&self) -> impl Iterator<Item = (&Unit, &Pass)> {
        self.units.iter().flat_map(|unit| unit.passes.iter().map(move |pass| (unit, pass)))
    }

    /// Loads the table of `R` rows of `pass`, which must belong to this profile. Fails if that table is damaged.
    pub fn load_rows<R: Row>(&self, pass: &Pass) -> Result<Vec<R>> {
        self.create_table_reader(pass).map_or(Ok(Vec::new()), |reader| reader.read_rows())
    }

    /// Starts reading the table of `R` rows of every pass into the page cache. Otherwise a file that is not cached costs
    /// one disk latency for each pass.
    pub fn prefetch_rows<R: Row>(&self) {
        if let Some(store) = &self.store {
            let blocks =
                self.units.par_iter().flat_map_iter(|unit| &unit.passes).map(|pass| pass.blocks[R::TABLE_INDEX]);
            blocks.for_each(|block| store.prefetch_block(block));
        }
    }

    /// Returns the distinct recorded include edges of all passes.
    pub fn include_edges(&self) -> &[IncludeEdge] {
        &self.include_edges
    }

    /// Loads the recorded edges of `pass` as disjoint ranges of indexes into [`Self::include_edges`].
    pub fn load_edge_ranges(&self, pass: &Pass) -> Result<Vec<Range<usize>>> {
        let ranges: Vec<_> = self.load_rows(pass)?.into_iter().map(EdgeRange::to_range).collect();
        let bounds = ranges.iter().flat_map(|range| [range.start, range.end]).chain([self.include_edges.len()]);
        ensure!(bounds.is_sorted(), "the profile has include edges that are out of range; profile the build again");
        Ok(ranges)
    }

    /// Loads the distinct include edges of `pass`, in unspecified order. Without [`Pass::has_recorded_includes`], these
    /// are the edges of the trace, which lack repeated includes and headers below the granularity.
    pub fn load_include_edges(&self, pass: &Pass) -> Result<Vec<IncludeEdge>> {
        if !pass.has_recorded_includes() {
            return Ok(self
                .load_rows(pass)?
                .into_iter()
                .map(|row: Include| (row.includer, row.header).into())
                .collect());
        }
        Ok(self.load_edge_ranges(pass)?.into_iter().flat_map(|range| &self.include_edges[range]).copied().collect())
    }

    pub(super) fn create_table_reader<'a>(&'a self, pass: &'a Pass) -> Option<TableReader<'a>> {
        let Pass { blocks, row_counts, time_scale, .. } = pass;
        let store = self.store.as_deref()?;
        Some(TableReader { store, names: &self.names, blocks, row_counts, time_scale: *time_scale })
    }

    /// Folds all passes in parallel. The result of `combine` must not depend on how the passes are partitioned.
    pub fn fold_passes<A: Send>(
        &self,
        create_accumulator: impl Fn() -> A + Sync + Send,
        add_pass: impl Fn(&mut A, &Unit, &Pass) -> Result<()> + Sync,
        combine: impl Fn(A, A) -> A + Sync + Send,
    ) -> Result<A> {
        let passes: Vec<_> = self.iter_passes().collect();
        // One accumulator per thread, because an accumulator can be as large as the name table.
        let chunk_size = passes.len().div_ceil(rayon::current_num_threads()).max(1);
        let accumulators = passes.par_chunks(chunk_size).map(|chunk| {
            let mut accumulator = create_accumulator();
            chunk.iter().try_for_each(|(unit, pass)| add_pass(&mut accumulator, unit, pass)).map(|()| accumulator)
        });
        let result = accumulators.try_reduce_with(|left, right| Ok(combine(left, right)));
        result.unwrap_or_else(|| Ok(create_accumulator()))
    }

    /// Returns the host first, then the GPU architectures in alphabetical order.
    pub fn list_architectures(&self) -> Vec<&str> {
        let names: BTreeSet<_> = self.iter_passes().map(|(_, pass)| pass.get_sort_key()).collect();
        names.into_iter().map(|(_, name)| name).collect()
    }

    /// Removes the passes whose architecture is not `arch`. `gfx90a` also matches `gfx90a:xnack-`.
    pub fn restrict_to_architecture(&mut self, arch: &str) -> Result<()> {
        let matches_arch = |name: &str| super::pass::is_same_architecture(name, arch);
        let architectures = self.list_architectures();
        if !architectures.iter().any(|name| matches_arch(name)) {
            bail!(
                "--arch {arch}: nothing was compiled for that architecture; the architectures here are {}",
                architectures.join(", ")
            );
        }
        for unit in &mut self.units {
            unit.passes.retain(|pass| matches_arch(&pass.arch));
            unit.passes.iter_mut().for_each(|pass| pass.metrics.overlap_us = 0);
        }
        self.units.retain(|unit| !unit.passes.is_empty());
        self.links.iter_mut().for_each(|link| link.jobs.retain(|job| matches_arch(&job.arch)));
        self.links.retain(|link| !link.jobs.is_empty() || arch == super::pass::HOST);
        self.provenance.only_arch = Some(arch.to_owned());
        Ok(())
    }

    /// Returns a copy whose names and commands use the source and build directories of `target_mapper`.
    /// Merging needs this because each shard has its own build directory.
    pub fn remap_roots(&self, target_mapper: PathMapper) -> Self {
        let mapper = self.get_path_mapper();
        let mut profile = self.clone();
        let is_unchanged = |root| mapper.get_directory(root) == target_mapper.get_directory(root);
        if is_unchanged(Root::Source) && is_unchanged(Root::Build) {
            return profile;
        }
        let remap_text = |text: &str| mapper.replace_roots_with(text, |root| target_mapper.get_directory(root));
        profile.names = Arc::new(self.names.map_names(remap_text));
        for unit in &mut profile.units {
            unit.command = unit.command.iter().map(|argument| remap_text(argument)).collect();
        }
        profile
    }
}

impl Tables {
    /// Loads all tables of `pass`, which must belong to `profile`.
    pub fn load(profile: &Profile, pass: &Pass) -> Result<Self> {
        profile.create_table_reader(pass).map_or(Ok(Self::default()), |reader| Self::read_all(&reader))
    }
}
