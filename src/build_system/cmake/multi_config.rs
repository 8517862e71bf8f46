//! The configurations of a Ninja Multi-Config build directory. Each has its own manifest.

use super::cache::CmakeCache;
use crate::build_system::ninja;
use crate::system::error::UsageError;
use anyhow::Result;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

pub const MULTI_CONFIG_GENERATOR: &str = "Ninja Multi-Config";

pub fn get_manifest_name(config: Option<&str>) -> String {
    config.map_or_else(|| ninja::MANIFEST.to_owned(), |config| format!("build-{config}.ninja"))
}

/// Returns the configuration whose manifest is `file_name`.
pub fn parse_manifest_name(file_name: &OsStr) -> Option<String> {
    Some(file_name.to_str()?.strip_prefix("build-")?.strip_suffix(".ninja")?.to_owned())
}

/// Returns the configurations in alphabetical order, or none for a single-config generator. The list comes from the
/// manifests' names, because a project can set `CMAKE_CONFIGURATION_TYPES` outside the cache.
pub fn list_configs(build_directory: &Path) -> Vec<String> {
    if CmakeCache::read(build_directory).get("CMAKE_GENERATOR") != Some(MULTI_CONFIG_GENERATOR) {
        return Vec::new();
    }
    let entries = build_directory.read_dir().into_iter().flatten().flatten();
    let mut configs: Vec<String> = entries.filter_map(|entry| parse_manifest_name(&entry.file_name())).collect();
    configs.sort_unstable();
    configs
}

/// Returns the configuration that plain `ninja` builds, or `None` for a single-config generator.
fn find_default_config(build_directory: &Path) -> Option<String> {
    let lines = BufReader::new(File::open(build_directory.join(ninja::MANIFEST)).ok()?).lines().map_while(Result::ok);
    lines
        .take_while(|line| !line.starts_with("build "))
        .find_map(|line| Some(line.strip_prefix("include CMakeFiles/impl-")?.strip_suffix(".ninja")?.to_owned()))
}

/// Returns `requested` as the build directory spells it, or the default configuration. Returns `None` for a
/// single-config generator.
pub fn select_config(build_directory: &Path, requested: Option<&str>) -> Result<Option<String>> {
    let configs = list_configs(build_directory);
    if configs.is_empty() {
        return Ok(None);
    }
    let Some(requested) = requested else { return Ok(find_default_config(build_directory)) };
    let config = configs.iter().find(|config| config.eq_ignore_ascii_case(requested)).ok_or_else(|| {
        UsageError(format!(
            "the build has no configuration `{requested}`; pass --config with one of {}",
            configs.join(", ")
        ))
    })?;
    Ok(Some(config.clone()))
}
