//! Generates the inputs of `rebuild-cost`: synthetic profiles of a small and a very large build.

use crate::inputs::save_profile;
use crate::measure::format_size;
use crate::options::Options;
use anyhow::Result;
use ck_build_profile::profile::{
    HOST, IncludeEdge, NameId, Names, Provenance, Recorder, ResourceUsage, Step, StepKind, Tables, Timeline, Unit,
};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

const UNIT_COUNTS: [usize; 2] = [4, 4500];
const HEADER_COUNT: usize = 5000;
const UNITS_PER_TARGET: usize = 15;
const INCLUDES_PER_HEADER: usize = 3;
/// At most. Each includes only headers with a higher index.
const INCLUDES_PER_SOURCE: usize = 400;

/// Returns a description of the inputs, and the path of the small and of the large profile.
pub fn write_include_profiles(options: &Options) -> Result<(String, [PathBuf; 2])> {
    let paths = UNIT_COUNTS.map(|unit_count| options.get_output_path(&format!("includes-{unit_count}.ckprofile")));
    let [small_count, large_count] = UNIT_COUNTS;
    write_profile(&paths[0], small_count)?;
    let edge_count = write_profile(&paths[1], large_count)?;
    let description = format!(
        "Small is {small_count} units. Large is {large_count} units, {HEADER_COUNT} headers and {edge_count} include \
         edges, in a profile of {}.",
        format_size(paths[1].metadata()?.len())
    );
    Ok((description, paths))
}

/// Returns a header index of at least `min_index` that depends only on the arguments.
fn select_header(seed: usize, min_index: usize) -> usize {
    min_index + xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) as usize % (HEADER_COUNT - min_index)
}

/// Returns the edges of one unit, in the order in which a preprocessor would execute them.
fn list_edges(unit_index: usize, headers: &[NameId]) -> Vec<IncludeEdge> {
    let seeds = (0..=unit_index % INCLUDES_PER_SOURCE).map(|position| (unit_index + 1) << 20 | position);
    let mut pending: Vec<_> = seeds.map(|seed| (None, select_header(seed, 0))).collect();
    let (mut edges, mut is_entered) = (Vec::new(), vec![false; HEADER_COUNT]);
    while let Some((includer, index)) = pending.pop() {
        edges.push(IncludeEdge { includer, header: headers[index] });
        if !std::mem::replace(&mut is_entered[index], true) && index + 1 < HEADER_COUNT {
            let seeds = (0..INCLUDES_PER_HEADER).map(|position| index * INCLUDES_PER_HEADER + position);
            pending.extend(seeds.map(|seed| (Some(headers[index]), select_header(seed, index + 1))));
        }
    }
    edges
}

/// Returns the number of include edges, summed over the units.
fn write_profile(path: &Path, unit_count: usize) -> Result<usize> {
    let (recorder, mut names) = (Recorder::new()?, Names::default());
    let headers: Vec<_> =
        (0..HEADER_COUNT).map(|index| names.intern(&format!("/src/include/header_{index}.hpp"))).collect();
    let create_unit = |index: usize| {
        let mut pass = recorder.record_pass(HOST.into(), Default::default(), Tables::default(), &names)?;
        let edges = list_edges(index, &headers);
        recorder.record_include_edges(&mut pass, &edges, &names)?;
        let cpu_us = 5_000_000 + (index as u64 % 97) * 1_000_000;
        let unit = Unit {
            key: format!("unit_{index:04}.o"),
            source: Some(format!("unit_{index:04}.cpp")),
            command: (0..80).map(|flag_index| format!("-DOPTION_{flag_index}=1")).collect(),
            wall_us: Some(cpu_us),
            usage: Some(ResourceUsage { cpu_us, peak_memory_bytes: 1 << 30 }),
            passes: vec![pass],
            ..Unit::default()
        };
        anyhow::Ok((unit, edges.len()))
    };
    let (units, edge_counts): (Vec<Unit>, Vec<usize>) =
        (0..unit_count).into_par_iter().map(create_unit).collect::<Result<_>>()?;
    let create_step = |output: String, kind, start_us: u64, dependencies| Step {
        output,
        kind,
        start_us,
        end_us: start_us + 1_000_000,
        dependencies,
        cpu_us: None,
    };
    let compiles = units.iter().map(|unit| create_step(unit.key.clone(), StepKind::Compile, 0, Vec::new()));
    let links = (0..unit_count as u32).step_by(UNITS_PER_TARGET).map(|first_index| {
        let objects = (first_index..unit_count as u32).take(UNITS_PER_TARGET).collect();
        create_step(format!("lib{first_index}.a"), StepKind::Link, 1_000_000, objects)
    });
    let timeline = Timeline { steps: compiles.chain(links).collect(), job_count: Some(128), ..Timeline::default() };
    let provenance = Provenance { source_root: Some("/src".into()), ..Provenance::default() };
    save_profile(&recorder.finish(provenance, units, Some(timeline), Vec::new()), path)?;
    Ok(edge_counts.iter().sum())
}
