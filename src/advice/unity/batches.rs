//! Assigns the sources of one target to batches.

use super::cost::{UnitCost, estimate_batch_us};
use crate::advice::clashes::{Claims, Variant};
use crate::advice::cmake::SourceLanguage;
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Why a source is compiled on its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exclusion {
    /// CMake excludes such a source by itself.
    DifferentFlags,
    UnsupportedLanguage,
    Unreadable,
    ConfiguresHeaders,
    EditedOften,
    /// `optimize` found that the source does not compile or changes its meaning in a batch.
    Rejected,
}

#[derive(Debug, Clone)]
pub(super) struct Source {
    pub unit_index: usize,
    /// As the compiler saw it.
    pub path: String,
    pub language: SourceLanguage,
    pub cost: UnitCost,
    pub claims: Claims,
    pub exclusion: Option<Exclusion>,
    /// The CMake arguments of the source's own compile definitions, which the target takes over.
    pub own_definitions: Vec<String>,
    /// Whether the source starts its batch, because the declarations of other sources cause a warning in it.
    pub is_first: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Batches {
    pub sources: Vec<Source>,
    /// The indexes in `sources` of each batch. A batch of one source is no unity batch.
    groups: Vec<Vec<usize>>,
    /// The number of batches for each language if no sources clash.
    pub min_count: usize,
}

/// A batch while sources are assigned.
#[derive(Default)]
struct OpenBatch<'s> {
    members: Vec<usize>,
    claims: HashMap<&'s str, &'s Variant>,
    own_us: u64,
}

impl<'s> OpenBatch<'s> {
    fn accepts(&self, source: &Source) -> bool {
        !source
            .claims
            .iter()
            .any(|(key, variant)| self.claims.get(&**key).is_some_and(|other| other.clashes_with(variant)))
    }

    fn add_source(&mut self, index: usize, source: &'s Source) {
        self.members.push(index);
        self.claims.extend(source.claims.iter().map(|(key, variant)| (&**key, variant)));
        self.own_us += source.cost.compute_own_us();
    }
}

impl Batches {
    pub fn new(sources: Vec<Source>) -> Self {
        Self { sources, groups: Vec::new(), min_count: 1 }.redistribute(1)
    }

    /// Assigns all sources again, to at least `min_count` batches of similar duration.
    pub fn redistribute(self, min_count: usize) -> Self {
        let mut batches = Self { groups: Vec::new(), min_count, ..self };
        batches.assign_sources();
        batches
    }

    /// Removes the excluded sources from their batches, and assigns each source that has no batch or clashes in its
    /// batch. The other sources stay together, so that a revision does not create untested combinations of them.
    pub fn assign_sources(&mut self) {
        let sources = &self.sources;
        let mut groups = Vec::new();
        for language in BTreeSet::from_iter(sources.iter().map(|source| source.language)) {
            let is_eligible =
                |&index: &usize| sources[index].language == language && sources[index].exclusion.is_none();
            let mut pending: BTreeSet<usize> = (0..sources.len()).filter(is_eligible).collect();
            let mut batches: Vec<OpenBatch> = Vec::new();
            for group in &self.groups {
                let mut batch = OpenBatch::default();
                for &index in group {
                    if batch.accepts(&sources[index]) && pending.remove(&index) {
                        batch.add_source(index, &sources[index]);
                    }
                }
                batches.extend((!batch.members.is_empty()).then_some(batch));
            }
            batches.resize_with(batches.len().max(self.min_count), OpenBatch::default);
            let mut pending = Vec::from_iter(pending);
            pending.sort_by_key(|&index| Reverse(sources[index].cost.compute_own_us()));
            for index in pending {
                let candidates = (0..batches.len()).filter(|&candidate| batches[candidate].accepts(&sources[index]));
                // A batch beyond `min_count` only takes the sources that clash in all earlier batches.
                let best =
                    candidates.min_by_key(|&candidate| (candidate.max(self.min_count - 1), batches[candidate].own_us));
                let best = best.unwrap_or(batches.len());
                batches.resize_with(batches.len().max(best + 1), OpenBatch::default);
                batches[best].add_source(index, &sources[index]);
            }
            groups.extend(batches.into_iter().map(|batch| batch.members).filter(|members| !members.is_empty()));
        }
        groups.iter_mut().for_each(|group| group.sort_unstable());
        self.groups = groups;
    }

    /// Iterates over the batches with at least two sources.
    pub fn iter_groups(&self) -> impl Iterator<Item = &[usize]> {
        self.groups.iter().map(Vec::as_slice).filter(|group| group.len() > 1)
    }

    pub fn iter_members(&self) -> impl Iterator<Item = usize> {
        self.iter_groups().flatten().copied()
    }

    /// Whether CMake can put any two of the batched sources in one batch.
    pub fn is_free_of_clashes(&self) -> bool {
        let mut batches: HashMap<SourceLanguage, OpenBatch> = HashMap::default();
        self.iter_members().all(|index| {
            let source = &self.sources[index];
            let batch = batches.entry(source.language).or_default();
            batch.accepts(source).then(|| batch.add_source(index, source)).is_some()
        })
    }

    pub fn estimate_group_us(&self, group: &[usize]) -> u64 {
        estimate_batch_us(group.iter().map(|&index| self.sources[index].cost))
    }

    /// Returns how much longer the batch of the source at `index` takes to compile than that source alone.
    pub fn estimate_rebuild_delay_us(&self, index: usize) -> u64 {
        let group = self.iter_groups().find(|group| group.contains(&index));
        group.map_or(0, |group| self.estimate_group_us(group) - self.sources[index].cost.total_us)
    }

    pub fn estimate_saving_us(&self) -> u64 {
        let separate_us: u64 = self.iter_members().map(|index| self.sources[index].cost.total_us).sum();
        separate_us - self.iter_groups().map(|group| self.estimate_group_us(group)).sum::<u64>()
    }
}
