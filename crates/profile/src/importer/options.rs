//! The information about a compile that its trace does not record.

use crate::device_code::ObjectKernel;
use crate::symbol;
use std::borrow::Cow;
use std::path::PathBuf;

/// Maps a path that the compiler read to this host. Returns `None` if this host does not have the file.
pub type LocateSource<'a> = dyn Fn(&str) -> Option<PathBuf> + Sync + 'a;

/// Information about the compile that wrote a trace. The default suits a trace outside a build directory.
#[derive(Clone, Copy, Default)]
pub struct TraceOptions<'a> {
    /// The compiler's working directory, against which relative header paths are resolved.
    pub working_directory: Option<&'a str>,
    pub locate_source: Option<&'a LocateSource<'a>>,
    /// The value of `--granularity`. A trace that contradicts it is an error.
    pub claimed_granularity_us: Option<u32>,
    /// The kernels of the object that the compile wrote.
    pub kernels: &'a [ObjectKernel],
}

impl TraceOptions<'_> {
    /// Returns the normalized form of a `path` that the compiler read, which is absolute if `working_directory` is known.
    pub(super) fn resolve_path<'p>(&self, path: &'p str) -> Cow<'p, str> {
        // Neither a Windows path with a drive nor a pseudo-file such as `<built-in>` is relative.
        let is_relative = || !path.is_empty() && !path.starts_with(['/', '\\', '<']) && path.get(1..2) != Some(":");
        match self.working_directory.filter(|_| is_relative()) {
            Some(directory) => symbol::normalize_path(&format!("{directory}/{path}")).into_owned().into(),
            None => symbol::normalize_path(path),
        }
    }
}
