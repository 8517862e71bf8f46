//! Sums each kernel over units and passes. Names are large, so they are loaded separately, for the rows that need them.

use super::model::{KernelArchitecture, KernelRow};
use anyhow::{Context, Result};
use ck_build_profile::device_code::KernelCode;
use ck_build_profile::profile::{HOST, Kernel, KernelName, NameId, Pass, Profile, Unit};
use foldhash::HashMap;
use rayon::prelude::*;
use std::cmp::Reverse;

pub struct KernelTotal<'p> {
    pub hash: u64,
    pub family: NameId,
    pub launcher_hash: Option<u64>,
    pub frontend_us: u64,
    pub backend_us: u64,
    pub launcher_frontend_us: u64,
    pub launcher_backend_us: u64,
    pub shared_us: u64,
    /// Each unit with the kernel's time in it, longest first.
    pub units: Vec<(&'p Unit, u64)>,
    /// Sorted by architecture, without the host.
    pub architectures: Vec<ArchitectureTotal<'p>>,
    /// The pass and row that have the kernel's names.
    name_location: (&'p Pass, usize),
}

#[derive(Default)]
pub struct ArchitectureTotal<'p> {
    pub arch: &'p str,
    frontend_us: u64,
    backend_us: u64,
    pub code: Option<KernelCode>,
}

impl<'p> KernelTotal<'p> {
    pub fn compute_total_us(&self) -> u64 {
        self.frontend_us + self.backend_us
    }

    pub fn iter_code(&self) -> impl Iterator<Item = (&'p str, KernelCode)> {
        self.architectures.iter().filter_map(|total| Some((total.arch, total.code?)))
    }

    pub fn sum_code_bytes(&self) -> u64 {
        self.iter_code().map(|(_, code)| code.code_bytes).sum()
    }

    fn get_architecture(&mut self, arch: &'p str) -> &mut ArchitectureTotal<'p> {
        let index = self.architectures.binary_search_by_key(&arch, |total| total.arch).unwrap_or_else(|index| {
            self.architectures.insert(index, ArchitectureTotal { arch, ..<_>::default() });
            index
        });
        &mut self.architectures[index]
    }

    fn add_row(&mut self, profile: &'p Profile, (unit, pass): (&'p Unit, &'p Pass), row_index: usize, row: Kernel) {
        // A pass that has no span for the kernel has only its demangled name, and no launcher.
        let is_first_traced = self.frontend_us == 0 && row.frontend_us > 0;
        if self.launcher_hash.is_none() && (row.launcher_hash.is_some() || is_first_traced) {
            (self.launcher_hash, self.name_location) = (row.launcher_hash, (pass, row_index));
        }
        self.frontend_us += row.frontend_us;
        self.backend_us += row.backend_us;
        self.launcher_frontend_us += row.launcher_frontend_us;
        self.launcher_backend_us += row.launcher_backend_us;
        self.shared_us += row.shared_us;
        match self.units.last_mut().filter(|(last_unit, _)| last_unit.key == unit.key) {
            Some((_, time_us)) => *time_us += row.frontend_us + row.backend_us,
            None => self.units.push((unit, row.frontend_us + row.backend_us)),
        }
        if pass.arch != HOST {
            let total = self.get_architecture(&pass.arch);
            total.frontend_us += row.frontend_us;
            total.backend_us += row.backend_us;
        }
        for (arch, code) in row.code {
            let known_code = &mut self.get_architecture(profile.get_name(arch)).code;
            *known_code = known_code.filter(|known| known.code_bytes >= code.code_bytes).or(Some(code));
        }
    }
}

/// Returns the kernels of the units that satisfy `is_selected`, in descending order of time.
pub fn sum_kernels<'p>(profile: &'p Profile, is_selected: impl Fn(&Unit) -> bool) -> Result<Vec<KernelTotal<'p>>> {
    /// Bounds the rows that are in memory at once.
    const PASSES_PER_BATCH: usize = 1024;
    let passes: Vec<_> =
        profile.iter_passes().filter(|(unit, _)| unit.device_code.is_some() && is_selected(unit)).collect();
    if passes.len() > PASSES_PER_BATCH {
        profile.prefetch_rows::<Kernel>();
    }
    let (mut totals, mut indexes) = (Vec::new(), HashMap::default());
    for batch in passes.chunks(PASSES_PER_BATCH) {
        let tables: Vec<Vec<Kernel>> =
            batch.par_iter().map(|(_, pass)| profile.load_rows(pass)).collect::<Result<_>>()?;
        for (&(unit, pass), rows) in batch.iter().zip(tables) {
            for (row_index, row) in rows.into_iter().enumerate() {
                let index = *indexes.entry(row.hash).or_insert_with(|| {
                    totals.push(KernelTotal {
                        hash: row.hash,
                        family: row.family,
                        launcher_hash: None,
                        frontend_us: 0,
                        backend_us: 0,
                        launcher_frontend_us: 0,
                        launcher_backend_us: 0,
                        shared_us: 0,
                        // Most kernels have one of each, and a growing vector would have room for four.
                        units: Vec::with_capacity(1),
                        architectures: Vec::with_capacity(1),
                        name_location: (pass, row_index),
                    });
                    totals.len() - 1
                });
                totals[index].add_row(profile, (unit, pass), row_index, row);
            }
        }
    }
    totals.iter_mut().for_each(|total| total.units.sort_by_key(|&(_, time_us)| Reverse(time_us)));
    totals.sort_by_cached_key(|total| Reverse((total.compute_total_us(), total.sum_code_bytes())));
    Ok(totals)
}

/// Returns the row of each of `totals`. Each pass's names are loaded once.
pub fn load_kernel_rows(profile: &Profile, totals: &[&KernelTotal]) -> Result<Vec<KernelRow>> {
    let get_pass_address = |index: usize| std::ptr::from_ref(totals[index].name_location.0).addr();
    let mut indexes: Vec<usize> = (0..totals.len()).collect();
    indexes.sort_by_key(|&index| get_pass_address(index));
    let chunks = indexes.par_chunk_by(|&left, &right| get_pass_address(left) == get_pass_address(right));
    let rows_by_pass = chunks.map(|indexes| {
        let names: Vec<KernelName> = profile.load_rows(totals[indexes[0]].name_location.0)?;
        let create_indexed_row = |&index: &usize| {
            Some((index, create_row(profile, totals[index], names.get(totals[index].name_location.1)?.clone())))
        };
        let rows: Option<Vec<_>> = indexes.iter().map(create_indexed_row).collect();
        rows.context("the profile is corrupt: a kernel has no name; create the profile again")
    });
    let mut rows: Vec<_> = rows_by_pass.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    rows.sort_unstable_by_key(|(index, _)| *index);
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}

fn create_row(profile: &Profile, total: &KernelTotal, KernelName { symbol, name, launcher }: KernelName) -> KernelRow {
    let convert_architecture = |&ArchitectureTotal { arch, frontend_us, backend_us, code }: &ArchitectureTotal| {
        KernelArchitecture { arch: arch.to_owned(), frontend_us, backend_us, code }
    };
    let device_us: u64 = total.architectures.iter().map(|arch| arch.frontend_us + arch.backend_us).sum();
    KernelRow {
        name,
        symbol,
        family: profile.get_name(total.family).to_owned(),
        launcher,
        total_us: total.compute_total_us(),
        frontend_us: total.frontend_us,
        backend_us: total.backend_us,
        host_us: total.compute_total_us() - device_us,
        code_bytes: total.sum_code_bytes(),
        unit_count: total.units.len(),
        units: total.units.iter().map(|(unit, _)| unit.name.clone()).collect(),
        architectures: total.architectures.iter().map(convert_architecture).collect(),
    }
}
