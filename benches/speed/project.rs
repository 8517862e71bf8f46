//! Generates the projects that the benchmark builds.

use anyhow::Result;
use std::fs;
use std::path::Path;

/// A translation unit that compiles so quickly that the profiler's own time is visible.
pub const TRIVIAL_SOURCE: &str = "int function_UNIT_INDEX() { return 1; }";

/// Writes a project whose target `units` compiles `unit_count` copies of `source`.
/// Each copy replaces `UNIT_INDEX`. `cmake_settings` holds CMake commands that precede the target.
pub fn write_project(root: &Path, cmake_settings: &str, source: &str, unit_count: usize) -> Result<()> {
    let cmake_lists = format!(
        "cmake_minimum_required(VERSION 3.16)\nproject(bench CXX)\n{cmake_settings}\
         file(GLOB sources *.cpp)\nadd_library(units OBJECT ${{sources}})\n"
    );
    fs::write(root.join("CMakeLists.txt"), cmake_lists)?;
    fs::write(root.join("ck-build-analysis.toml"), "")?;
    let write_unit = |index: usize| {
        fs::write(root.join(format!("unit{index}.cpp")), source.replace("UNIT_INDEX", &index.to_string()))
    };
    Ok((0..unit_count).try_for_each(write_unit)?)
}

/// Writes a Makefile that compiles the sources of [`write_project`] with the flags `$(TRACE)`. Before each compile it
/// runs `programs_per_unit` other programs, as libtool does.
pub fn write_makefile(root: &Path, compiler: &Path, programs_per_unit: usize) -> Result<()> {
    let (other_programs, compiler) = ("\t/bin/true\n".repeat(programs_per_unit), compiler.display());
    let makefile = format!(
        "all: $(patsubst %.cpp,%.o,$(wildcard *.cpp))\n%.o: %.cpp\n{other_programs}\t{compiler} $(TRACE) -c $< -o $@\n"
    );
    Ok(fs::write(root.join("Makefile"), makefile)?)
}
