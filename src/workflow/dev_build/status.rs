//! Describes the development build directory for `container status` and `container logs`.

use super::directory::resolve_build_directory;
use crate::build_system::cmake::CmakeCache;
use crate::build_system::ninja::{Log, MANIFEST};
use crate::config::Project;
use crate::document::{Column, Table, format_duration, format_quantity};
use anyhow::{Result, ensure};
use std::path::Path;

/// Returns one line with the state of the default build directory, and one with its GPU target.
pub fn format_build_state(project: &Project) -> Result<String> {
    let (build_directory, section) = (resolve_build_directory(project, None)?, &project.settings.build);
    let cache = CmakeCache::read(&build_directory);
    let gpu_target = section.rocm_variables.iter().chain(&section.cuda_variables).find_map(|name| cache.get(name));
    let output_count = Log::read(&build_directory)?.index_latest_rows().len();
    let state = if build_directory.join(MANIFEST).exists() {
        format!("configured, {} built", format_quantity(output_count, "output"))
    } else {
        "not configured".into()
    };
    Ok(format!(
        "build directory: {} ({state})\nGPU target: {}\n",
        build_directory.display(),
        gpu_target.unwrap_or("not set")
    ))
}

/// Returns a `NAME=VALUE` line for each compiler, flag, build option and project variable in the CMake cache.
pub fn format_cmake_settings(project: &Project, build_directory: &Path) -> Result<String> {
    let section = &project.settings.build;
    let is_main_setting = |name: &str| {
        let mut project_variables =
            section.rocm_variables.iter().chain(&section.cuda_variables).chain(section.defines.keys());
        (name.starts_with("CMAKE_") && (name.ends_with("_COMPILER") || name.ends_with("_FLAGS")))
            || name.starts_with("BUILD_")
            || matches!(name, "CMAKE_BUILD_TYPE" | "CMAKE_GENERATOR")
            || name == project.settings.workspace.dtypes_variable
            || project_variables.any(|variable| variable == name)
    };
    let cache = read_configured_cache(build_directory)?;
    let entries = cache
        .iter_entries()
        .filter(|(name, value)| is_main_setting(name) && !value.is_empty() && !name.ends_with("-ADVANCED"));
    Ok(entries.map(|(name, value)| format!("{name}={value}\n")).collect())
}

/// Returns a table of the last `step_count` steps of the latest build.
pub fn format_last_steps(build_directory: &Path, step_count: usize) -> Result<String> {
    read_configured_cache(build_directory)?;
    let log = Log::read(build_directory)?;
    let mut rows = log.find_last_run().rows;
    rows.sort_by_key(|row| (row.end_ms, &row.output));
    let last_rows = rows.iter().skip(rows.len().saturating_sub(step_count));
    let cells = last_rows.map(|row| {
        [format_duration(u64::from(row.end_ms) * 1000), format_duration(row.compute_duration_us()), row.output.clone()]
    });
    Ok(Table::new([Column::Number("End time"), Column::Number("Duration"), Column::Path("Output")])
        .with_rows(cells)
        .render_terminal())
}

fn read_configured_cache(build_directory: &Path) -> Result<CmakeCache> {
    let cache = CmakeCache::read(build_directory);
    ensure!(
        cache.get_build_root().is_some(),
        "{} is not configured; run `container configure` first",
        build_directory.display()
    );
    Ok(cache)
}
