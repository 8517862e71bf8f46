//! Builds a profile from existing traces, inside or outside a build directory.

use super::build_directory::{BuildDirectory, Relation};
use super::candidate::{Candidate, Candidates};
use super::granularity::{create_granularity_error, determine_granularity};
use super::options::{InputOptions, NO_CONFIGURATIONS_MESSAGE};
use super::{discover, links, stale};
use crate::build_system::ninja;
use crate::system::error::UsageError;
use crate::system::output::trace_copies::is_trace_copy;
use crate::toolchain::compiler::CompileCommand;
use anyhow::{Result, bail, ensure};
use ck_build_profile::device_code::read_kernels;
use ck_build_profile::importer::{LocateSource, TraceOptions, analyze_trace};
use ck_build_profile::profile::{
    HOST, Header, InputWarning, Profile, Provenance, Recorder, SkippedTrace, Unit, UntracedReason,
};
use ck_build_profile::trace::{
    TraceError, TraceFile, find_linked_duplicates, find_traces, map_largest_first, split_device_suffix,
    strip_trace_extension,
};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// clang includes one of these headers in every pass of a HIP or CUDA source.
const DEVICE_RUNTIME_HEADERS: [&str; 2] = ["/__clang_hip_runtime_wrapper.h", "/__clang_cuda_runtime_wrapper.h"];

pub(super) fn analyze_paths(paths: &[&Path], options: &InputOptions) -> Result<Profile> {
    let recorder = Recorder::new()?;
    let mut candidates = Candidates::new();
    paths.iter().try_for_each(|path| add_trace_files(path, &mut candidates))?;
    attach_device_traces(&mut candidates);
    let build_directories =
        add_build_directory_units(paths, options.configuration.as_deref(), &mut candidates, &recorder)?;
    remove_linked_traces(&mut candidates);
    // A shell glob can expand to thousands of paths.
    let target = crate::document::format_list(paths.iter().map(|path| path.display().to_string()), 3);
    let mut skipped = read_traces(&mut candidates, &build_directories, options.granularity_us, &recorder)?;
    let mut warnings: Vec<InputWarning> =
        build_directories.iter().flat_map(|build_directory| build_directory.warnings.clone()).collect();
    let granularity_us = determine_granularity(&candidates, &build_directories, options.granularity_us, &mut warnings)?;
    // The outermost build directory supplies the provenance and timeline, unless traces outside it are counted too.
    let main_directory = build_directories.first().filter(|main_directory| {
        let is_inside = |(path, candidate): (&PathBuf, &Candidate)| {
            candidate.unit.passes.is_empty()
                || candidate.directory_index == Some(0)
                || path.starts_with(&main_directory.path)
        };
        paths.len() == 1 && (main_directory.relation == Relation::Named || candidates.iter().all(is_inside))
    });
    if main_directory.is_some() {
        // The timeline refers to the main directory's units by key, so those keys must not change.
        let main_units = candidates.values_mut().filter(|candidate| candidate.directory_index == Some(0));
        main_units.for_each(|candidate| candidate.qualified_key.clear());
    }
    let units = deduplicate_units(candidates);
    let links = match main_directory.filter(|main_directory| main_directory.log.is_some()) {
        Some(main_directory) => main_directory.list_links(&mut skipped)?,
        None => paths.iter().flat_map(|path| links::find_traced_links(path, &mut skipped)).collect(),
    };
    if units.is_empty() && links.iter().all(|link| link.jobs.is_empty()) {
        let problems: String = skipped.iter().map(|trace| format!("\n  {} {}", trace.path, trace.reason)).collect();
        ensure!(
            skipped.is_empty(),
            "found no time trace that can be read in {target}; rebuild to replace these:{problems}"
        );
        bail!(
            "found no time trace in {target} (files that ck-build-analysis exported do not count); compile with \
             clang's -ftime-trace, or run `ck-build-analysis TARGET` to build with traces"
        );
    }
    let timeline = main_directory.map(BuildDirectory::build_timeline).transpose()?.flatten();
    let provenance = main_directory.map(BuildDirectory::build_provenance).unwrap_or_default();
    let granularity_us = granularity_us.or(provenance.granularity_us);
    let provenance = Provenance { created: jiff::Timestamp::now(), target, granularity_us, ..provenance };
    let mut profile = recorder.finish(provenance, units, timeline, skipped);
    profile.excluded_unit_keys = build_directories
        .iter()
        .flat_map(BuildDirectory::list_unit_keys)
        .filter(|key| !profile.has_unit(key))
        .collect();
    profile.input_warnings = warnings;
    profile.links = links;
    mark_missing_device_passes(&mut profile)?;
    if build_directories.is_empty() {
        return Ok(profile);
    }
    profile.merge_path_aliases(&|path| {
        build_directories.iter().find_map(|build_directory| build_directory.locate_source(path))
    })
}

/// Returns the build directories that have units among `candidates`, indexed by `Candidate::directory_index`.
fn add_build_directory_units(
    paths: &[&Path],
    configuration: Option<&str>,
    candidates: &mut Candidates,
    recorder: &Recorder,
) -> Result<Vec<BuildDirectory>> {
    let (mut build_directories, mut has_configuration) = (Vec::new(), false);
    for mut build_directory in discover::open_build_directories(paths, candidates)? {
        has_configuration |= configuration.map_or(Ok(false), |name| build_directory.select_configuration(name))?;
        if build_directory.add_units(build_directories.len(), candidates, recorder)? {
            build_directories.push(build_directory);
        }
    }
    if configuration.is_some() && !has_configuration {
        bail!(UsageError(NO_CONFIGURATIONS_MESSAGE.into()));
    }
    build_directories.iter().for_each(|build_directory| build_directory.remove_orphans(candidates));
    Ok(build_directories)
}

/// Removes the trace files that are symbolic or hard links to another trace. Traces of a build directory take
/// precedence.
fn remove_linked_traces(candidates: &mut Candidates) {
    let (in_build_directories, unmatched): (Vec<_>, Vec<_>) =
        candidates.values().partition(|candidate| candidate.directory_index.is_some());
    let files = in_build_directories.into_iter().chain(unmatched).flat_map(|candidate| &candidate.files);
    let duplicates = find_linked_duplicates(files.map(|(_, file)| &*file.path));
    for candidate in candidates.values_mut() {
        candidate.files.retain(|(_, file)| !duplicates.contains(&file.path));
    }
}

fn add_trace_files(path: &Path, candidates: &mut Candidates) -> Result<()> {
    if ninja::is_log_file(path) {
        // A log stands for its build directory. A log that was copied elsewhere has no traces around it.
        let directory = discover::get_log_directory(path);
        return if directory.join(ninja::MANIFEST).is_file() { add_trace_files(directory, candidates) } else { Ok(()) };
    }
    let given_directory = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let directory = Path::new(".").join(given_directory).canonicalize()?;
    for file in find_traces(path)? {
        if is_trace_copy(&file) || file.is_from_configure_step() {
            continue;
        }
        let stem = strip_trace_extension(&file.relative_path).unwrap_or(&file.relative_path);
        let (key, arch) = split_device_suffix(stem).unwrap_or((stem, HOST));
        let candidate = candidates.entry(directory.join(key)).or_insert_with(|| Candidate {
            unit: Unit { key: key.to_owned(), ..Unit::default() },
            qualified_key: given_directory.join(key).to_string_lossy().into_owned(),
            object: Some(directory.join(key).with_added_extension("o")),
            ..Candidate::default()
        });
        if candidate.files.iter().all(|(existing_arch, _)| existing_arch != arch) {
            candidate.files.push((arch.to_owned(), file));
        }
    }
    Ok(())
}

/// Moves device traces to the candidate of their host trace. clang 23 names a host trace after the object,
/// `a.cpp.json`, and device traces after the source without its extension, `a-hip-….json`.
fn attach_device_traces(candidates: &mut Candidates) {
    let has_host = |candidate: &Candidate| candidate.files.iter().any(|(arch, _)| arch == HOST);
    let mut host_stems: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for (stem, _) in candidates.iter().filter(|(_, candidate)| candidate.files.len() == 1 && has_host(candidate)) {
        host_stems.entry(stem.with_extension("")).or_default().push(stem.clone());
    }
    for (short_stem, host_stems) in host_stems {
        if let [host] = &host_stems[..]
            && candidates.get(&short_stem).is_some_and(|device_candidate| !has_host(device_candidate))
        {
            let files = candidates.remove(&short_stem).unwrap_or_default().files;
            candidates.entry(host.clone()).or_default().files.extend(files);
        }
    }
}

fn read_traces(
    candidates: &mut Candidates,
    build_directories: &[BuildDirectory],
    claimed_granularity_us: Option<u32>,
    recorder: &Recorder,
) -> Result<Vec<SkippedTrace>> {
    let files: Vec<_> =
        candidates.iter().flat_map(|entry| entry.1.files.iter().map(move |file| (entry, file))).collect();
    let analyze_file = |&((path, candidate), (arch, file)): &((&PathBuf, &Candidate), &(String, TraceFile)),
                        chunk_count| {
        // The path of a unit in a build directory, and the stem of an nvcc trace, is the object's path.
        let object = candidate.object.iter().chain([path]).find(|object| object.is_file());
        let (kernels, device_code) = object.map(|object| read_kernels(object)).unwrap_or_default();
        let to_host_path =
            candidate.directory_index.map(|index| move |path: &str| build_directories[index].locate_source(path));
        let options = TraceOptions {
            working_directory: candidate.working_directory.as_deref(),
            locate_source: to_host_path.as_ref().map(|to_host_path| to_host_path as &LocateSource),
            claimed_granularity_us,
            kernels: &kernels,
        };
        (analyze_trace(&file.path, arch, chunk_count, recorder, &options), device_code)
    };
    let mut results = map_largest_first(&files, |(_, (_, file))| file.estimated_bytes, analyze_file).into_iter();
    let mut skipped = Vec::new();
    for candidate in candidates.values_mut() {
        let Candidate { unit, files, .. } = candidate;
        for ((_, file), (result, device_code)) in files.iter().zip(&mut results) {
            unit.device_code = device_code;
            match result? {
                Ok(passes) => {
                    unit.passes.reserve_exact(passes.len());
                    unit.passes.extend(passes);
                }
                Err(TraceError::NotATrace) => {}
                Err(TraceError::GranularityMismatch(evidence)) => {
                    let evidence = format!("{} {evidence}", file.path.display());
                    return Err(create_granularity_error(claimed_granularity_us.unwrap_or_default(), &evidence));
                }
                Err(error) => {
                    unit.untraced_reason = Some(UntracedReason::MalformedTrace);
                    let name = file.path.file_name().unwrap_or_default();
                    let path = Path::new(&file.relative_path).with_file_name(name).to_string_lossy().into_owned();
                    skipped.push(SkippedTrace { path, reason: error.to_string() });
                }
            }
        }
        stale::discard_passes_before_object(candidate);
    }
    Ok(skipped)
}

/// Resolves equal keys from different directories. An identical copy counts once, passes of other architectures join
/// the unit, and a different measurement gets its `qualified_key`.
fn deduplicate_units(candidates: Candidates) -> Vec<Unit> {
    let mut by_key: BTreeMap<String, Vec<Candidate>> = BTreeMap::new();
    let is_unit = |Candidate { unit, .. }: &Candidate| {
        !unit.passes.is_empty()
            || !unit.command.is_empty()
            || unit.wall_us.is_some()
            || unit.untraced_reason == Some(UntracedReason::StaleTrace)
    };
    for candidate in candidates.into_values().filter(is_unit) {
        let same_key = by_key.entry(candidate.unit.key.clone()).or_default();
        let get_measurements = |candidate: &Candidate| {
            (candidate.unit.wall_us, candidate.unit.passes.iter().map(|pass| pass.metrics).collect::<Vec<_>>())
        };
        if same_key.iter().any(|existing| get_measurements(existing) == get_measurements(&candidate)) {
            continue;
        }
        let lacks_architecture =
            |existing: &Candidate, arch: &str| existing.unit.passes.iter().all(|pass| pass.arch != arch);
        let has_other_passes_of_unit = |existing: &&mut Candidate| {
            existing.unit.command.is_empty()
                && candidate.unit.passes.iter().all(|pass| lacks_architecture(existing, &pass.arch))
        };
        match same_key.iter_mut().find(has_other_passes_of_unit) {
            Some(existing) => existing.unit.passes.extend(candidate.unit.passes),
            None => same_key.push(candidate),
        }
    }
    let to_unit = |candidate: Candidate, is_key_unique: bool| match is_key_unique || candidate.qualified_key.is_empty()
    {
        true => candidate.unit,
        false => Unit { key: candidate.qualified_key, ..candidate.unit },
    };
    let units = by_key.into_values().flat_map(|same_key| {
        let is_key_unique = same_key.len() == 1;
        same_key.into_iter().map(move |candidate| to_unit(candidate, is_key_unique))
    });
    units.collect()
}

fn mark_missing_device_passes(profile: &mut Profile) -> Result<()> {
    let is_runtime_header = |name: &str| DEVICE_RUNTIME_HEADERS.iter().any(|header| name.ends_with(header));
    let runtime_header_ids: Vec<_> =
        profile.names().iter().filter(|(_, name)| is_runtime_header(name)).map(|(id, _)| id).collect();
    for unit_index in 0..profile.units.len() {
        let unit = &profile.units[unit_index];
        let [pass] = &unit.passes[..] else { continue };
        if pass.arch != HOST || unit.untraced_reason.is_some() {
            continue;
        }
        let has_device_code = match unit.command.is_empty() {
            true => {
                !runtime_header_ids.is_empty()
                    && profile.load_rows::<Header>(pass)?.iter().any(|header| runtime_header_ids.contains(&header.path))
            }
            false => CompileCommand::from(unit).has_multiple_passes(),
        };
        profile.units[unit_index].untraced_reason = has_device_code.then_some(UntracedReason::DevicePassesMissing);
    }
    Ok(())
}
