//! Every compiler's include edges are recorded, whatever the granularity.

use super::*;
use crate::support::{list_installed_programs, require_tools};

/// The edges of `create_project`, of which an include guard or `#pragma once` skips the last three.
const COMMON_EDGES: [&str; 7] = [
    "source > forced.h",
    "source > first.h",
    "first.h > include/shared.h",
    "source > nested/second.h",
    "nested/second.h > include/shared.h",
    "nested/second.h > first.h",
    "source > include/shared.h",
];

fn create_project(source_name: &str, cmake_code: &str) -> Sandbox {
    let project = Sandbox::with_name("a project");
    let target = format!(
        "add_library(parts OBJECT {source_name})\ntarget_include_directories(parts PRIVATE include)\n\
         target_compile_options(parts PRIVATE -include forced.h -I${{CMAKE_SOURCE_DIR}})"
    );
    let source = "#include \"first.h\"\n#define SECOND \"nested/second.h\"\n#include SECOND\n#include <shared.h>\n\
                  #if defined(__HIP_DEVICE_COMPILE__) || __CUDA_ARCH__ == 900\n#include \"device.h\"\n#endif\n";
    project
        .write_file("CMakeLists.txt", generate_cmake_lists(&format!("{cmake_code}\n{target}")))
        .write_file(source_name, source)
        .write_file("first.h", "#pragma once\n#include <shared.h>\n#if 0\n#include \"forced.h\"\n#endif\n")
        .write_file("nested/second.h", "#include \"shared.h\"\n#include \"../first.h\"\n")
        .write_file("include/shared.h", "#ifndef SHARED\n#define SHARED\nint get_shared();\n#endif\n")
        .write_file("forced.h", "int get_forced();\n")
        .write_file("device.h", "int get_device();\n");
    project
}

/// Asserts that the last run has a pass for each element of `expected`, with `COMMON_EDGES` and that element's edge.
#[track_caller]
fn assert_edges(project: &Sandbox, expected: &[(&str, Option<&str>)]) {
    let profile = open_last_profile(project);
    let get_project_path = |name| profile.get_name(name).strip_prefix(&format!("{}/", project.root.display()));
    assert_eq!(profile.list_architectures(), expected.iter().map(|(arch, _)| *arch).collect::<Vec<_>>());
    for ((_, pass), (arch, extra_edge)) in profile.iter_passes().zip(expected) {
        let edges = profile.load_include_edges(pass).unwrap().into_iter().filter_map(|edge| {
            let includer = edge.includer.map_or(Some("source"), get_project_path)?;
            Some(format!("{includer} > {}", get_project_path(edge.header)?))
        });
        let mut edges: Vec<String> = edges.collect();
        let mut expected_edges: Vec<&str> = COMMON_EDGES.into_iter().chain(*extra_edge).collect();
        edges.sort();
        expected_edges.sort();
        assert_eq!(edges, expected_edges, "{arch} with {:?}", profile.provenance.compilers);
    }
}

#[test]
fn records_the_edges_of_clang_and_gcc() {
    if !require_tools(&["cmake", "ninja"]) {
        return;
    }
    for compiler in list_installed_programs(&["clang++-15", "clang++-23", "g++"]) {
        let project = create_project("a.cpp", "");
        use_compiler(&project, compiler);
        project.run_cli(&["parts", "--granularity=500"]).assert_success();
        assert_edges(&project, &[("host", None)]);
        project.run_cli(&["parts", "--granularity=500", "--no-reconfigure"]).assert_success();
        assert_edges(&project, &[("host", None)]);
    }
}

#[test]
fn records_the_edges_of_each_hip_pass() {
    if !require_tools(&["clang++-19", "cmake", "ninja"]) {
        return;
    }
    let project = create_project("a.cpp", "add_compile_options(-x hip -nogpuinc -nogpulib --offload-arch=gfx908)");
    use_compiler(&project, "clang++-19");
    project.run_cli(&["parts", "--granularity=500"]).assert_success();
    assert_edges(&project, &[("host", None), ("gfx908", Some("source > device.h"))]);
}

#[test]
fn records_the_edges_of_each_nvcc_pass() {
    if !require_tools(&["nvcc", "g++", "cmake", "ninja"]) {
        return;
    }
    let project = create_project("a.cu", "enable_language(CUDA)");
    let host_compiler = format!("-DCMAKE_CUDA_HOST_COMPILER={}", which::which("g++").unwrap().display());
    project.run_cli(&["parts", "--gpu", "80;90", &host_compiler]).assert_success();
    assert_edges(&project, &[("host", None), ("sm_80", None), ("sm_90", Some("source > device.h"))]);
}
