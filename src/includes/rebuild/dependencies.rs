//! Maps each header to the translation units that depend on it.

use super::index_set::{IndexSet, WORD_BITS};
use crate::build_system::ninja::DependencyLog;
use anyhow::Result;
use ck_build_profile::profile::{NameId, Profile, StepKind, Unit};
use ck_build_profile::symbol::normalize_path;
use foldhash::HashMap;
use rayon::prelude::*;
use std::path::Path;

#[derive(Default)]
pub struct DependencyIndex {
    /// Each header's path, as the compiler saw it, with the units that an edit of the header recompiles.
    pub headers: Vec<(String, IndexSet)>,
    /// The number of units for which only the traced headers are known.
    pub incomplete_unit_count: usize,
    /// Each precompiled header or module interface, with the units that read its output directly.
    providers: Vec<(usize, IndexSet)>,
    indexes_by_path: HashMap<String, usize>,
}

impl DependencyIndex {
    /// For a unit without recorded include edges, reads Ninja's dependency log in `build_directory`.
    pub fn new(profile: &Profile, build_directory: Option<&Path>) -> Result<Self> {
        let mut index = Self { providers: find_providers(profile), ..Self::default() };
        index.add_recorded_edges(profile)?;
        let has_edges = |unit: &Unit| unit.passes.iter().any(|pass| pass.has_recorded_includes());
        let log = std::cell::LazyCell::new(|| {
            build_directory.and_then(|directory| DependencyLog::read(directory).ok()).unwrap_or_default()
        });
        let (mut indexes_by_input, mut indexes_by_name) = (HashMap::default(), HashMap::default());
        for (unit_index, unit) in profile.units.iter().enumerate().filter(|(_, unit)| !has_edges(unit)) {
            let directory = unit.get_directory(&profile.provenance);
            index.incomplete_unit_count += usize::from(log.iter_inputs(&unit.key).next().is_none());
            let is_source = |input: &str| unit.source.as_ref().is_some_and(|source| Path::new(input).ends_with(source));
            // A compiler lists the source first.
            let inputs = log.iter_inputs(&unit.key).enumerate();
            for (_, input) in inputs.filter(|&(position, input)| position > 0 || !is_source(input)) {
                let header = *indexes_by_input
                    .entry((directory, input))
                    .or_insert_with(|| index.intern_header(&join_path(directory, input)));
                index.headers[header].1.insert(unit_index);
            }
            for pass in &unit.passes {
                for edge in profile.load_include_edges(pass)? {
                    let header = index.intern_name(profile, edge.header, &mut indexes_by_name);
                    index.headers[header].1.insert(unit_index);
                }
            }
        }
        let mut headers = std::mem::take(&mut index.headers);
        headers.par_iter_mut().for_each(|(_, units)| index.add_dependent_units(units));
        Ok(Self { headers, ..index })
    }

    fn intern_header(&mut self, path: &str) -> usize {
        *self.indexes_by_path.entry(path.to_owned()).or_insert_with(|| {
            self.headers.push((path.to_owned(), IndexSet::default()));
            self.headers.len() - 1
        })
    }

    fn intern_name(&mut self, profile: &Profile, name: NameId, cache: &mut HashMap<NameId, usize>) -> usize {
        *cache.entry(name).or_insert_with(|| self.intern_header(profile.get_name(name)))
    }

    /// Processes 64 units at once, with one bit each, because a large build has tens of millions of edges.
    fn add_recorded_edges(&mut self, profile: &Profile) -> Result<()> {
        let mut indexes_by_name = HashMap::default();
        let edge_headers: Vec<usize> = (profile.include_edges().iter())
            .map(|edge| self.intern_name(profile, edge.header, &mut indexes_by_name))
            .collect();
        let header_count = self.headers.len();
        let compute_header_words = |units: &[Unit]| {
            let mut header_words = vec![0u64; header_count];
            for pass_index in 0..units.iter().map(|unit| unit.passes.len()).max().unwrap_or(0) {
                // A unit's bit is toggled at both ends of each range. The ranges of one pass are disjoint.
                let mut toggles = vec![0u64; edge_headers.len() + 1];
                for (bit, unit) in units.iter().enumerate() {
                    let Some(pass) = unit.passes.get(pass_index) else { continue };
                    for range in profile.load_edge_ranges(pass)? {
                        toggles[range.start] ^= 1 << bit;
                        toggles[range.end] ^= 1 << bit;
                    }
                }
                let mut word = 0;
                for (&header, toggle) in edge_headers.iter().zip(toggles) {
                    word ^= toggle;
                    header_words[header] |= word;
                }
            }
            Ok(header_words)
        };
        let chunks: Vec<_> = profile.units.par_chunks(WORD_BITS).map(compute_header_words).collect::<Result<_>>()?;
        for (word_index, words) in chunks.into_iter().enumerate().rev() {
            self.headers.iter_mut().zip(words).for_each(|((_, units), word)| units.insert_word(word_index, word));
        }
        Ok(())
    }

    pub fn find_header(&self, path: &str) -> Option<&IndexSet> {
        self.indexes_by_path.get(path).map(|&index| &self.headers[index].1)
    }

    /// Adds to `units` each unit that reads, directly or not, a precompiled header or a module among `units`.
    pub fn add_dependent_units(&self, units: &mut IndexSet) {
        let mut pending: Vec<_> = self.providers.iter().collect();
        loop {
            let reached: Vec<_> = pending.extract_if(.., |(provider, _)| units.contains(*provider)).collect();
            if reached.is_empty() {
                return;
            }
            reached.into_iter().for_each(|(_, readers)| units.insert_all(readers));
        }
    }

    pub fn iter_provider_units(&self) -> impl Iterator<Item = usize> {
        self.providers.iter().map(|&(provider, _)| provider)
    }
}

pub(super) fn join_path(directory: &str, path: &str) -> String {
    normalize_path(&Path::new(directory).join(path).to_string_lossy()).into_owned()
}

/// A command names its precompiled header. Only the timeline shows which modules a unit imports.
fn find_providers(profile: &Profile) -> Vec<(usize, IndexSet)> {
    let build_root = profile.provenance.build_root.as_deref().unwrap_or_default();
    let indexes_by_output: HashMap<String, usize> =
        profile.units.iter().enumerate().map(|(index, unit)| (join_path(build_root, &unit.key), index)).collect();
    let mut readers = HashMap::<usize, IndexSet>::default();
    for (unit_index, unit) in profile.units.iter().enumerate() {
        let flag_indexes = (0..unit.command.len()).filter(|&index| unit.command[index].starts_with("-include"));
        let values =
            flag_indexes.filter_map(|index| unit.command[index + 1..].iter().find(|value| *value != "-Xclang"));
        for path in values.map(|value| join_path(unit.get_directory(&profile.provenance), value)) {
            let outputs = ["", ".gch", ".pch"].map(|suffix| indexes_by_output.get(&format!("{path}{suffix}")));
            outputs.into_iter().flatten().for_each(|&provider| readers.entry(provider).or_default().insert(unit_index));
        }
    }
    let steps = profile.timeline.as_ref().map_or(&[][..], |timeline| &timeline.steps);
    let step_units: Vec<Option<usize>> = (steps.iter())
        .map(|step| (step.kind == StepKind::Compile).then(|| join_path(build_root, &step.output)))
        .map(|output| indexes_by_output.get(&output?).copied())
        .collect();
    for (step, &reader) in steps.iter().zip(&step_units) {
        for (provider, reader) in step.dependencies.iter().filter_map(|&index| step_units[index as usize].zip(reader)) {
            readers.entry(provider).or_default().insert(reader);
        }
    }
    readers.into_iter().collect()
}
