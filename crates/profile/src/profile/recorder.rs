//! Builds a new profile from passes that many threads record.

use super::include_edges::{EdgeTable, IncludeEdge};
use super::model::{Origin, Profile, SkippedTrace};
use super::names::{HashedName, MAX_PROFILE_NAME_BYTES, NameId, Names};
use super::pass::{Pass, PassMetrics};
use super::provenance::Provenance;
use super::store::{Store, compress_rows};
use super::tables::{EDGE_RANGE_TABLE_INDEX, Tables};
use super::timeline::Timeline;
use super::unit::Unit;
use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

/// The size of the cache from a pass's name ids to the profile's.
const ID_CACHE_SLOT_COUNT: usize = 1 << 14;

/// Writes the tables of each pass to an unnamed temporary file, so that memory does not grow with the number of passes.
pub struct Recorder {
    names: Mutex<Names>,
    edges: Mutex<EdgeTable>,
    store: Store,
}

impl Recorder {
    pub fn new() -> Result<Self> {
        let file =
            tempfile::tempfile().context("cannot create a temporary file; set TMPDIR to a writable directory")?;
        Ok(Self::from_file(file))
    }

    /// Creates a recorder that writes the tables to the empty `file`.
    pub fn from_file(file: File) -> Self {
        Self { names: Mutex::default(), edges: Mutex::default(), store: Store::from_temporary_file(file) }
    }

    /// Converts ids of `names` to ids of the new profile. `visit_ids` must pass the same ids to its argument each time.
    /// All threads share the profile's names, so only the lookups happen under the lock.
    fn convert_names(&self, names: &Names, mut visit_ids: impl FnMut(&mut dyn FnMut(&mut NameId))) -> Result<()> {
        let mut index_cache = vec![None; names.len().next_power_of_two().min(ID_CACHE_SLOT_COUNT)];
        let mask = index_cache.len() - 1;
        let mut used_names = Vec::with_capacity(index_cache.len());
        visit_ids(&mut |id| {
            id.0 = match &mut index_cache[id.index() & mask] {
                Some((cached_id, index)) if cached_id == id => *index,
                slot => {
                    used_names.push(HashedName::new(names.get(*id)));
                    slot.insert((*id, used_names.len() as u32 - 1)).1
                }
            }
        });
        let mut profile_names = self.names.lock().expect("interning does not panic");
        ensure!(
            profile_names.count_bytes() <= MAX_PROFILE_NAME_BYTES,
            "the template, header and event names of all traces exceed the limit of {} MiB; \
             analyze fewer traces at once",
            MAX_PROFILE_NAME_BYTES >> 20
        );
        let profile_ids: Vec<NameId> = used_names.iter().map(|&name| profile_names.intern_hashed(name)).collect();
        drop(profile_names);
        visit_ids(&mut |id| *id = profile_ids[id.index()]);
        Ok(())
    }

    /// Stores `tables`, whose name ids refer to `names`, and returns the pass that locates them.
    pub fn record_pass(&self, arch: String, metrics: PassMetrics, mut tables: Tables, names: &Names) -> Result<Pass> {
        self.convert_names(names, |mut convert_id| tables.visit_names(&mut convert_id))?;
        // These rows refer to the edges of another profile.
        tables.edge_ranges.clear();
        Ok(Pass {
            arch,
            metrics,
            usage: None,
            has_include_edges: false,
            time_scale: None,
            blocks: tables.append_to(&self.store)?,
            row_counts: tables.count_rows(),
        })
    }

    /// Stores `edges`, whose name ids refer to `names`, as all include edges of `pass`. Duplicates are ignored.
    pub fn record_include_edges(&self, pass: &mut Pass, edges: &[IncludeEdge], names: &Names) -> Result<()> {
        let mut edges = edges.to_vec();
        self.convert_names(names, |convert_id| {
            edges.iter_mut().flat_map(|edge| edge.includer.iter_mut().chain([&mut edge.header])).for_each(convert_id);
        })?;
        let ranges = self.edges.lock().expect("interning does not panic").intern_edges(&edges);
        [pass.blocks[EDGE_RANGE_TABLE_INDEX]] = self.store.append_frames([compress_rows(&ranges)?])?;
        pass.row_counts[EDGE_RANGE_TABLE_INDEX] = ranges.len() as u32;
        pass.has_include_edges = true;
        Ok(())
    }

    /// Copies the tables of `unit` from `source_profile`, and returns the unit for the new profile. Fails if a table is
    /// damaged.
    pub fn copy_unit(&self, source_profile: &Profile, unit: &Unit) -> Result<Unit> {
        let mut copy = unit.clone();
        for (pass, source_pass) in copy.passes.iter_mut().zip(&unit.passes) {
            let tables = Tables::load(source_profile, source_pass)?;
            Pass { blocks: pass.blocks, row_counts: pass.row_counts, .. } =
                self.record_pass(String::new(), pass.metrics, tables, source_profile.names())?;
            if source_pass.has_recorded_includes() {
                let edges = source_profile.load_include_edges(source_pass)?;
                self.record_include_edges(pass, &edges, source_profile.names())?;
            }
        }
        Ok(copy)
    }

    pub fn finish(
        self,
        provenance: Provenance,
        mut units: Vec<Unit>,
        timeline: Option<Timeline>,
        mut skipped: Vec<SkippedTrace>,
    ) -> Profile {
        units.sort_by(|left, right| left.key.cmp(&right.key));
        for unit in &mut units {
            unit.passes.sort_by(|left, right| left.get_sort_key().cmp(&right.get_sort_key()));
        }
        assign_unique_names(&mut units);
        skipped.sort();
        skipped.dedup();
        let provenance = Provenance { tool_version: env!("CARGO_PKG_VERSION").into(), ..provenance };
        let names = Arc::new(self.names.into_inner().expect("interning does not panic"));
        Profile {
            provenance,
            units,
            links: timeline.as_ref().map(Timeline::list_links).unwrap_or_default(),
            timeline,
            skipped_traces: skipped,
            excluded_unit_keys: Vec::new(),
            excluded_unit_targets: Default::default(),
            input_warnings: Vec::new(),
            origin: Some(Origin::Measured),
            include_edges: self.edges.into_inner().expect("interning does not panic").edges,
            names,
            store: Some(Arc::new(self.store)),
        }
    }
}

/// Sets `Unit::name` to the source path. Units with the same source also get their target, and if that is not unique,
/// their key.
fn assign_unique_names(units: &mut [Unit]) {
    for unit in units.iter_mut() {
        unit.name = unit.source.clone().unwrap_or_else(|| unit.key.clone());
    }
    let get_name_with_target = |unit: &Unit| unit.target.as_ref().map(|target| format!("{} ({target})", unit.name));
    let get_key = |unit: &Unit| Some(unit.key.clone());
    for get_longer_name in [&get_name_with_target as &dyn Fn(&Unit) -> Option<String>, &get_key] {
        let mut name_counts: HashMap<String, u32> = HashMap::default();
        for unit in units.iter() {
            *name_counts.entry(unit.name.clone()).or_default() += 1;
        }
        for unit in units.iter_mut().filter(|unit| name_counts[&unit.name] > 1) {
            unit.name = get_longer_name(unit).unwrap_or_else(|| unit.name.clone());
        }
    }
}
