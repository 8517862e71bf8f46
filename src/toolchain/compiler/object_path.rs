//! What the path of an object file determines: its trace files and its CMake target.

use super::command_line::split_arguments;
use std::path::{Path, PathBuf};

/// Returns `object_path` without its last extension, which is how clang names a trace.
pub fn get_trace_stem(object_path: &str) -> &str {
    object_path.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')).map_or(object_path, |(stem, _)| stem)
}

/// Returns the stem of the extra trace of a C++20 module. Up to version 21, clang compiles a module in two jobs, and
/// names the first job's trace after the module file. During the build, CMake writes that file's name to
/// `object_path.modmap`.
pub fn read_module_trace_stem(build_directory: &Path, object_path: &str) -> Option<PathBuf> {
    let arguments =
        split_arguments(&std::fs::read_to_string(build_directory.join(format!("{object_path}.modmap"))).ok()?);
    let module = arguments.iter().find_map(|argument| argument.strip_prefix("-fmodule-output="))?;
    Some(get_trace_stem(module))
        .filter(|stem| *stem != get_trace_stem(object_path))
        .map(|stem| build_directory.join(stem))
}

/// Returns the CMake target of `object_path`. CMake puts a target's object files below `CMakeFiles/TARGET.dir`.
pub fn parse_cmake_target(object_path: &str) -> Option<&str> {
    Some(object_path.split_once("CMakeFiles/")?.1.split_once(".dir/")?.0)
}

/// Returns the file name of the Meson target of `object_path`. Meson puts a target's object files in `FILE.p`.
pub fn parse_meson_target(object_path: &str) -> Option<&str> {
    object_path.rsplit('/').nth(1)?.strip_suffix(".p")
}
