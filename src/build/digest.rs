//! Hashes all inputs of a compile, so that a comparison knows which units cannot have changed.
//!
//! A missing digest only costs repeated builds, while a wrong digest hides a change. A unit therefore gets no digest if
//! any of its inputs is unknown.

use super::plan::Plan;
use super::session::Session;
use crate::build_system::ninja::DependencyLog;
use anyhow::Result;
use ck_build_profile::profile::{Header, PathMapper, Profile, Provenance, Unit, UnitState, precedes_output};
use foldhash::HashMap;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

/// A larger file, such as the compiler itself, is identified by its path, size and modification time.
const MAX_HASHED_BYTES: u64 = 16 << 20;

/// Sets `input_digest` on each unit of `profile` whose inputs are all known.
pub(super) fn add_input_digests(session: &Session, plan: &Plan, profile: &mut Profile) -> Result<()> {
    let Ok(log) = DependencyLog::read(&session.build_directory.path) else { return Ok(()) };
    let mut file_hasher = FileHasher::new(session, &profile.provenance);
    let is_measured = |unit: &&Unit| matches!(unit.state, UnitState::Built | UnitState::Reused);
    let units: HashMap<&str, &Unit> = profile.units.iter().filter(is_measured).map(|unit| (&*unit.key, unit)).collect();
    let mut planned_units: Vec<_> = plan.units.iter().collect();
    planned_units.sort_by_key(|planned| !is_precompiled_header(&planned.unit.key));
    for planned in planned_units {
        let key = &planned.unit.key;
        // A dependency file lists the source at least, so an empty list means that the compiler wrote none.
        let Some(unit) = units.get(&**key).filter(|_| log.iter_inputs(key).next().is_some()) else { continue };
        let edge = session.graph.parse_edge(planned.edge)?;
        let declared_paths = edge.inputs.iter().chain(&edge.implicit_inputs).map(String::as_str);
        let mut other_paths: Vec<&str> = list_named_paths(&planned.command.arguments).collect();
        // The dependency file of a HIP or CUDA unit lists only the headers of the host pass.
        for pass in unit.passes.iter().filter(|_| unit.passes.len() > 1) {
            other_paths
                .extend(profile.load_rows::<Header>(pass)?.into_iter().map(|header| profile.get_name(header.path)));
        }
        if let Some(digest) =
            file_hasher.hash_unit(&planned.command.arguments, log.iter_inputs(key).chain(declared_paths), &other_paths)
        {
            file_hasher.unit_digests.insert(session.build_directory.path.join(key), digest);
        }
    }
    let digests = file_hasher.unit_digests;
    for unit in &mut profile.units {
        unit.input_digest =
            digests.get(&session.build_directory.path.join(&unit.key)).map(|digest| format!("{digest:016x}"));
    }
    Ok(())
}

fn is_precompiled_header(output: &str) -> bool {
    output.ends_with(".pch") || output.ends_with(".gch")
}

/// Wrapper scripts, plugins, response files and profile data appear in the command, and in no dependency file.
fn list_named_paths(command: &[String]) -> impl Iterator<Item = &str> {
    let arguments = command.array_windows().filter(|[flag, _]| !precedes_output(flag));
    let arguments = command.iter().take(1).chain(arguments.map(|[_, argument]| argument));
    arguments.filter_map(|argument| argument.rsplit(['=', '@']).next())
}

fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Clone, Copy)]
enum FileState {
    Hashed(u64),
    /// The file exists only in the container, so the image determines its content.
    InImage,
    Absent,
    /// The content that the compiler saw is unknown.
    Unknown,
}

pub(super) struct FileHasher<'a> {
    session: &'a Session<'a>,
    provenance: &'a Provenance,
    /// Keyed by the path as the compiler spelled it.
    states: HashMap<String, FileState>,
    /// Keyed by the output's path on this host.
    unit_digests: HashMap<PathBuf, u64>,
}

impl<'a> FileHasher<'a> {
    pub fn new(session: &'a Session, provenance: &'a Provenance) -> Self {
        Self { session, provenance, states: <_>::default(), unit_digests: <_>::default() }
    }

    /// Returns the digest of a unit whose `command` reads `input_paths`, or `None` if an input is unknown.
    pub fn hash_scanned_unit(&mut self, command: &[String], input_paths: &[&str]) -> Option<u64> {
        self.hash_unit(command, input_paths.iter().copied(), &list_named_paths(command).collect::<Vec<_>>())
    }

    /// Returns the digest of a unit, or `None` if an input is unknown. The compiler read every file in `input_paths`.
    /// An element of `other_paths` is hashed only if it is a file.
    fn hash_unit<'p>(
        &mut self,
        command: &[String],
        input_paths: impl Iterator<Item = &'p str>,
        other_paths: &[&'p str],
    ) -> Option<u64> {
        let mut file_hashes = Vec::new();
        for (path, is_required) in
            input_paths.map(|path| (path, true)).chain(other_paths.iter().map(|&path| (path, false)))
        {
            match (self.get_state(path), is_required) {
                (FileState::Hashed(hash), _) => file_hashes.push(hash),
                (FileState::InImage, true) => file_hashes.push(compute_hash(path)),
                (FileState::InImage | FileState::Absent, false) => {}
                (FileState::Absent, true) | (FileState::Unknown, _) => return None,
            }
        }
        file_hashes.sort_unstable();
        file_hashes.dedup();
        // Include directories can lie outside both roots. They matter only through the files that were read.
        let is_include_directory = |[flag, argument]: &&[String; 2]| {
            argument.starts_with("-I") || matches!(&**flag, "-I" | "-isystem" | "-iquote" | "-idirafter")
        };
        let arguments =
            command.array_windows().filter(|pair| !is_include_directory(pair)).map(|[_, argument]| argument);
        let arguments: Vec<String> = command
            .iter()
            .take(1)
            .chain(arguments)
            .map(|argument| PathMapper::from(self.provenance).replace_roots(argument))
            .collect();
        Some(compute_hash((&self.provenance.image, arguments, file_hashes)))
    }

    fn get_state(&mut self, path: &str) -> FileState {
        if let Some(&state) = self.states.get(path) {
            return state;
        }
        let state = match self.session.to_host_path(path) {
            None => FileState::InImage,
            Some(path) if !path.is_file() => FileState::Absent,
            // Only the file name is hashed, because the directory differs between checkouts.
            Some(path) => self
                .hash_content(&path)
                .map_or(FileState::Unknown, |hash| FileState::Hashed(compute_hash((path.file_name(), hash)))),
        };
        *self.states.entry(path.to_owned()).or_insert(state)
    }

    fn hash_content(&self, path: &Path) -> Option<u64> {
        // A precompiled header contains paths and timestamps, so the digest of its inputs replaces its content.
        if let Some(&digest) = self.unit_digests.get(path) {
            return Some(digest);
        }
        let metadata = path.metadata().ok()?;
        let modified = jiff::Timestamp::try_from(metadata.modified().ok()?).ok()?;
        if metadata.len() > MAX_HASHED_BYTES {
            return Some(compute_hash((path, metadata.len(), modified)));
        }
        let content = std::fs::read(path).ok()?;
        if !path.starts_with(&self.session.build_directory.path) {
            let is_edited_during_build = modified > self.provenance.created;
            return (!is_edited_during_build).then(|| compute_hash(content));
        }
        let Ok(text) = str::from_utf8(&content) else { return Some(compute_hash(content)) };
        // The C++ modules that a module map names are inputs that no dependency file lists.
        let names_modules = path.extension().is_some_and(|extension| extension == "modmap")
            && (text.contains(".pcm") || text.contains(".gcm"));
        // A generated header can contain the checkout's path.
        (!names_modules).then(|| compute_hash(PathMapper::from(self.provenance).replace_roots(text)))
    }
}
