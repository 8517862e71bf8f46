//! Reads `CMakeCache.txt`, which records how a build directory was configured.

use std::path::Path;

pub struct CmakeCache(String);

impl CmakeCache {
    /// Returns an empty cache if `build_directory` has no readable `CMakeCache.txt`.
    pub fn read(build_directory: &Path) -> Self {
        Self(crate::system::text::read_text(&build_directory.join("CMakeCache.txt")).unwrap_or_default())
    }

    /// Iterates over each variable's name, without its type, and its value.
    pub fn iter_entries(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.0.lines().filter(|line| !line.starts_with(['#', '/']));
        lines
            .filter_map(|line| line.split_once('='))
            .map(|(declaration, value)| (declaration.split(':').next().unwrap_or(declaration), value))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter_entries().find(|(entry_name, _)| *entry_name == name).map(|(_, value)| value)
    }

    /// Returns the build directory's path as CMake saw it, which may be a path in a container.
    pub fn get_build_root(&self) -> Option<&Path> {
        self.get("CMAKE_CACHEFILE_DIR").map(Path::new)
    }

    pub fn get_source_root(&self) -> Option<&Path> {
        self.get("CMAKE_HOME_DIRECTORY").map(Path::new)
    }

    pub fn has_device_compiler(&self) -> bool {
        ["CMAKE_HIP_COMPILER", "CMAKE_CUDA_COMPILER", "hip_DIR"].iter().any(|name| self.get(name).is_some())
    }
}
