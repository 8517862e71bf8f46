//! Selects the units of a snapshot whose code the comparison needs, and summarizes them.

use super::commands::JobPlanner;
use super::line_numbers::EditedFile;
use super::replaced_files::ReplacedFiles;
use super::scheduler::Scheduler;
use super::snapshot::Snapshot;
use crate::runner::Runner;
use anyhow::Result;
use ck_build_profile::profile::HOST;
use foldhash::HashSet;
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Default)]
pub struct SummaryOptions<'a> {
    pub job_count: usize,
    /// The files that differ from the baseline. Empty for the baseline itself.
    pub edited_files: &'a [EditedFile],
}

impl Snapshot {
    /// Compiles the units that a comparison with `other` needs, if they have no summary yet.
    /// This side's sources must be on disk. A unit that fails to compile is not an error, but a difference.
    pub fn summarize(&mut self, runner: &dyn Runner, other: &Self, options: &SummaryOptions) -> Result<()> {
        self.reuse_summaries(other);
        let changed_indices = self.list_all_changed_units(other);
        if changed_indices.is_empty() {
            return Ok(());
        }
        let mut replaced_files = ReplacedFiles::default();
        self.generated_files.restore(&mut replaced_files)?;
        options.edited_files.iter().try_for_each(|file| file.restore_line_numbers(&mut replaced_files))?;
        let planner = JobPlanner::new(runner, replaced_files.is_empty());
        let scheduler = &mut Scheduler { runner, planner, job_count: options.job_count };
        self.summarize_units(scheduler, changed_indices.iter().copied())?;
        self.summarize_units(scheduler, self.list_supporting_units(&changed_indices, other).into_iter())
    }

    fn summarize_units(&mut self, scheduler: &mut Scheduler, indices: impl Iterator<Item = usize>) -> Result<()> {
        let indices: Vec<usize> = indices.filter(|&index| self.units[index].summary.is_none()).collect();
        let compiles: Vec<_> = indices.iter().map(|&index| &*self.units[index].compile).collect();
        for (index, summary) in indices.into_iter().zip(scheduler.summarize_compiles(&compiles)?) {
            self.units[index].summary = Some(Arc::new(summary));
        }
        Ok(())
    }

    fn list_all_changed_units(&self, other: &Self) -> BTreeSet<usize> {
        self.outputs.iter().flat_map(|output| self.list_changed_units(other, &output.path)).collect()
    }

    /// Returns the units that define a function that a changed unit's initializer calls, or that only this side leaves
    /// undefined. Also returns the LTO objects of a build with archives, whose symbols come from their summaries.
    fn list_supporting_units(&self, changed_indices: &BTreeSet<usize>, other: &Self) -> Vec<usize> {
        let list_undefined = |snapshot: &Self, indices: &BTreeSet<usize>| -> HashSet<u64> {
            let tables = indices.iter().filter_map(|&index| snapshot.units[index].object.symbols.as_ref());
            tables.flat_map(|symbols| &symbols.undefined).copied().collect()
        };
        let other_undefined = list_undefined(other, &other.list_all_changed_units(self));
        let mut names = &list_undefined(self, changed_indices) - &other_undefined;
        for module in changed_indices.iter().filter_map(|&index| self.units[index].find_module(HOST)) {
            let callees = module.initializers.iter().flat_map(|entry| module.get_references(entry.symbol_index));
            let callees = callees.map(|&index| module.get_symbol(index));
            names.extend(callees.filter(|symbol| !symbol.is_defined()).map(|symbol| symbol.name_hash));
        }
        let has_archives = self.outputs.iter().any(|output| output.is_archive());
        let is_needed = |&index: &usize| match &self.units[index].object.symbols {
            Some(symbols) => symbols.iter_definitions().any(|name| names.remove(&name)),
            None => has_archives,
        };
        (0..self.units.len()).filter(is_needed).collect()
    }
}
