//! Recognizes the test compiles that build systems run while configuring.

use super::find::TraceFile;
use regex::Regex;
use std::sync::LazyLock;

/// Returns true if `path` is the source, the output or the trace of a compile with which CMake, Meson or Autoconf
/// identifies the compiler or tests a feature.
pub fn is_configure_probe(path: &str) -> bool {
    static PROBE_PATH: LazyLock<Regex> = LazyLock::new(|| {
        let cmake = r"CMakeFiles/(CMakeTmp|CMakeScratch|_CMakeLTOTest-[^/]*|[0-9][^/]*/CompilerId[^/]*)/";
        Regex::new(&format!(r"(^|/)({cmake}|meson-private/|(a-|conftest-|lib)?conftest(\.\w+)?$)"))
            .expect("a valid regex")
    });
    // Compiling the regex would take longer than reading a small trace.
    ["CMake", "meson-private", "conftest"].iter().any(|part| path.contains(part)) && PROBE_PATH.is_match(path)
}

impl TraceFile {
    pub fn is_from_configure_step(&self) -> bool {
        is_configure_probe(&self.path.to_string_lossy())
    }
}
