//! The paths of the trace copies that this tool writes, which must not be read as a build's own traces.

use ck_build_profile::trace::TraceFile;
use std::path::Path;

/// The file name suffix of `export perfetto` outputs.
pub const EXPORT_SUFFIX: &str = ".perfetto.json";
/// The subdirectory of the current build directory in which `ci bench` stores the baseline's traces.
pub const BASELINE_TRACE_DIRECTORY: &str = "baseline_raw_traces";

pub fn is_perfetto_export(file: &TraceFile) -> bool {
    file.relative_path.ends_with(EXPORT_SUFFIX)
}

/// Returns true if `file` is a Perfetto export or a stored baseline trace.
pub fn is_trace_copy(file: &TraceFile) -> bool {
    is_perfetto_export(file)
        || Path::new(&file.relative_path).iter().any(|component| component == BASELINE_TRACE_DIRECTORY)
}
