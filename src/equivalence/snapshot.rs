//! One side of a comparison: its units, their objects and its linked outputs.

use super::code::Module;
use super::object_file::{LinkerSymbols, ObjectFile};
use super::output::{Link, Output, list_outputs, resolve_path};
use super::replaced_files::GeneratedFiles;
use crate::runner::{Runner, to_host_path};
use anyhow::{Context, Result};
use ck_build_profile::profile::HOST;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use std::borrow::Cow;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_128;

/// A compile step. All paths are the runner's, and are absolute or relative to `directory`.
#[derive(Debug, Clone, Default)]
pub struct Compile {
    pub source: String,
    pub object: String,
    pub directory: String,
    /// The compiler and its arguments, without launchers and with response files expanded.
    pub arguments: Vec<String>,
}

/// The modules of a unit, one per pass, or the reason why the unit could not be summarized.
pub(super) type Summary = Result<Vec<Module>, String>;

#[derive(Clone)]
pub(super) struct Unit {
    pub compile: Arc<Compile>,
    pub object_path: String,
    pub object: Arc<ObjectFile>,
    pub summary: Option<Arc<Summary>>,
}

#[derive(Clone)]
pub struct Snapshot {
    pub(super) units: Vec<Unit>,
    pub(super) outputs: Vec<Output>,
    pub(super) generated_files: Arc<GeneratedFiles>,
}

impl Unit {
    pub fn get_modules(&self) -> &[Module] {
        self.summary.as_deref().and_then(|summary| summary.as_deref().ok()).unwrap_or_default()
    }

    pub fn find_module(&self, arch: &str) -> Option<&Module> {
        self.get_modules().iter().find(|module| module.arch == arch)
    }

    pub fn get_linker_symbols(&self) -> Cow<'_, LinkerSymbols> {
        match &self.object.symbols {
            Some(symbols) => Cow::Borrowed(symbols),
            None => Cow::Owned(self.find_module(HOST).map(LinkerSymbols::from_module).unwrap_or_default()),
        }
    }

    /// Equal keys identify a unit that both sides built to the same object.
    pub fn get_key(&self) -> (&str, u128) {
        (&self.object_path, self.object.hash)
    }
}

impl Snapshot {
    /// Reads the objects of `compiles`, which must be built. Runs no compiler.
    pub fn capture(runner: &dyn Runner, mut compiles: Vec<Compile>, links: &[Link]) -> Result<Self> {
        compiles.retain(|compile| ![".pch", ".gch"].iter().any(|extension| compile.object.ends_with(extension)));
        let mounts = runner.mounts();
        let read_unit = |compile: Compile| {
            let object_path = resolve_path(&compile.directory, &compile.object);
            let host_path = to_host_path(mounts, object_path.as_ref())
                .with_context(|| format!("the object {object_path} is outside the container's mounts"))?;
            let object = Arc::new(ObjectFile::parse(&fs_err::read(host_path)?));
            Ok(Unit { compile: Arc::new(compile), object_path, object, summary: None })
        };
        let mut units: Vec<Unit> = compiles.into_par_iter().map(read_unit).collect::<Result<_>>()?;
        units.sort_by(|left, right| left.object_path.cmp(&right.object_path));
        let hash_file = |path: &str| Some(xxh3_128(&std::fs::read(to_host_path(mounts, path.as_ref())?).ok()?));
        let outputs = list_outputs(links, &Vec::from_iter(units.iter().map(|unit| &*unit.object_path)), hash_file);
        Ok(Self { units, outputs, generated_files: Arc::default() })
    }

    /// Copies the generated sources and headers in the host's `build_directory`, so that this side can be summarized
    /// after another side's build has generated them differently.
    pub fn keep_generated_files(&mut self, build_directory: &std::path::Path) -> Result<()> {
        self.generated_files = Arc::new(GeneratedFiles::read(build_directory)?);
        Ok(())
    }

    /// Returns true if both sides link byte-identical objects into the same outputs, with the same flags.
    pub fn is_identical(&self, other: &Self) -> bool {
        self.units.iter().map(Unit::get_key).eq(other.units.iter().map(Unit::get_key)) && self.outputs == other.outputs
    }

    /// Copies from `other` the summaries of the units that have the same object.
    pub fn reuse_summaries(&mut self, other: &Self) {
        let summaries: HashMap<_, _> = other.units.iter().map(|unit| (unit.get_key(), &unit.summary)).collect();
        for unit in self.units.iter_mut().filter(|unit| unit.summary.is_none()) {
            unit.summary = summaries.get(&unit.get_key()).and_then(|&summary| summary.clone());
        }
    }

    pub(super) fn find_output(&self, path: &str) -> Option<&Output> {
        let index = self.outputs.binary_search_by(|output| output.path.as_str().cmp(path)).ok()?;
        Some(&self.outputs[index])
    }

    /// Returns the units of the output at `path` that the same output of `other` lacks, or has with another object.
    pub(super) fn list_changed_units(&self, other: &Self, path: &str) -> Vec<usize> {
        let other_indices = other.find_output(path).into_iter().flat_map(|output| &output.unit_indices);
        let other_keys: HashSet<_> = match path {
            // An object that no link uses is unchanged if the other side builds it, even if that side links it.
            "" => other.units.iter().map(Unit::get_key).collect(),
            _ => other_indices.map(|&index| other.units[index].get_key()).collect(),
        };
        let indices = self.find_output(path).into_iter().flat_map(|output| &output.unit_indices).copied();
        indices.filter(|&index| !other_keys.contains(&self.units[index].get_key())).collect()
    }
}
