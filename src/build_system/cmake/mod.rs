//! Reads what CMake reports about a build directory.

mod cache;
pub mod ctest;
pub mod file_api;
pub mod globs;
mod multi_config;
mod preset;

pub use cache::CmakeCache;
pub use multi_config::{MULTI_CONFIG_GENERATOR, get_manifest_name, list_configs, parse_manifest_name, select_config};
pub use preset::Preset;

use crate::build_system::ninja::Graph;
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::Path;

/// Opens the manifest of `config`, or of the default configuration. A single-config build directory ignores `config`.
pub fn open_graph(build_directory: &Path, config: Option<&str>) -> Result<Graph> {
    let config = select_config(build_directory, config)?;
    let mut graph = Graph::open_manifest(build_directory, &get_manifest_name(config.as_deref()))?;
    graph.config = config;
    graph.compiler_paths =
        file_api::read_compiler_paths(build_directory).unwrap_or_else(|| read_cached_compiler_paths(build_directory));
    Ok(graph)
}

/// The fallback for a build directory without a File API reply: an unmanaged one, or one of CMake 3.19 or older.
fn read_cached_compiler_paths(build_directory: &Path) -> BTreeMap<String, String> {
    let parse_entry = |(name, path): (&str, &str)| {
        Some((name.strip_prefix("CMAKE_")?.strip_suffix("_COMPILER")?.to_owned(), path.to_owned()))
    };
    CmakeCache::read(build_directory).iter_entries().filter_map(parse_entry).collect()
}
