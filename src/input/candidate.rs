//! A translation unit whose trace files have been found but not yet read.

use ck_build_profile::profile::Unit;
use ck_build_profile::trace::TraceFile;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Default)]
pub(super) struct Candidate {
    pub unit: Unit,
    /// Each trace file with its architecture.
    pub files: Vec<(String, TraceFile)>,
    /// The key to use if another unit has the same `unit.key`. It starts with the directory's path.
    pub qualified_key: String,
    /// The index of the build directory that compiles the unit; `None` if no compile command is known.
    pub directory_index: Option<usize>,
    /// The compiler's working directory, as the build saw it.
    pub working_directory: Option<String>,
    /// The object on this host, unless Ninja's log has already shown that the traces are current.
    pub object: Option<PathBuf>,
    pub lacks_trace_flag: bool,
}

/// A unit of a build directory is keyed by its object's path, and any other trace by its absolute path without
/// suffixes.
pub(super) type Candidates = BTreeMap<PathBuf, Candidate>;
