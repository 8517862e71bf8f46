//! Generates the profile of a large build from copies of a few measured units.

use anyhow::Result;
use ck_build_profile::profile::{Names, Profile, Provenance, Recorder, ResourceUsage, Tables, Unit};
use rayon::prelude::*;

/// The units of a target instantiate the same templates with the same arguments.
const UNITS_PER_TARGET: usize = 15;
/// The number of distinct names that the copies give to the renamed namespace.
const NAMESPACE_COUNT: usize = 32;
/// About the number of flags in a compile command of Composable Kernel.
const FLAG_COUNT: usize = 80;

/// Returns a profile of `unit_count` copies of the units of `seed`. Each target has its own instantiations and
/// functions, and replaces `namespace` in all names by `rename(index)`.
pub fn replicate_units(
    seed: &Profile,
    unit_count: usize,
    namespace: &str,
    rename: impl Fn(usize) -> String,
) -> Result<Profile> {
    let create_names = |namespace_index| {
        let (mut names, replacement) = (Names::default(), rename(namespace_index));
        seed.names().iter().for_each(|(id, name)| assert_eq!(names.intern(&name.replace(namespace, &replacement)), id));
        names
    };
    let name_tables: Vec<Names> = (0..NAMESPACE_COUNT).map(create_names).collect();
    let load_tables = |unit: &Unit| unit.passes.iter().map(|pass| Tables::load(seed, pass)).collect();
    let seed_tables: Vec<Vec<Tables>> = seed.units.iter().map(load_tables).collect::<Result<_>>()?;
    let recorder = Recorder::new()?;
    let create_unit = |index: usize| {
        let (seed_index, target_index) = (index % seed.units.len(), index / UNITS_PER_TARGET);
        let seed_unit = &seed.units[seed_index];
        let passes = seed_unit.passes.iter().zip(&seed_tables[seed_index]).map(|(pass, tables)| {
            let mut tables = tables.clone();
            let hashes = tables.instances.iter_mut().map(|row| &mut row.hash);
            for hash in hashes.chain(tables.functions.iter_mut().map(|row| &mut row.hash)) {
                *hash = xxhash_rust::xxh3::xxh3_64_with_seed(&hash.to_le_bytes(), target_index as u64);
            }
            recorder.record_pass(pass.arch.clone(), pass.metrics, tables, &name_tables[target_index % NAMESPACE_COUNT])
        });
        let wall_us = seed_unit.compute_traced_us();
        let flags = (0..FLAG_COUNT).map(|flag_index| format!("-DOPTION_{flag_index}=1"));
        Ok(Unit {
            key: format!("unit_{index:04}.o"),
            source: Some(format!("unit_{index:04}.cpp")),
            target: Some(format!("target_{target_index:03}")),
            command: std::iter::once("clang++".to_owned()).chain(flags).collect(),
            wall_us: Some(wall_us),
            usage: Some(ResourceUsage { cpu_us: wall_us / 100 * (90 + index as u64 % 10), peak_memory_bytes: 1 << 30 }),
            passes: passes.collect::<Result<_>>()?,
            ..Unit::default()
        })
    };
    let units = (0..unit_count).into_par_iter().map(create_unit).collect::<Result<_>>()?;
    Ok(recorder.finish(Provenance::clone(&seed.provenance), units, None, Vec::new()))
}
