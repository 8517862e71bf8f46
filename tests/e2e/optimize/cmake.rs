//! The fixes that edit CMake files: their style, their revisions, and the examples in `examples/advice`.

use super::{SLOW_DECLARATION, create_slow_project, list_accepted_kinds, run_optimize, write_slow_sources};
use crate::support::{Sandbox, find_clang, generate_cmake_lists, require_tools, use_compiler};
use serde_json::Value;

/// Applies the fixes of `kind` for `target`, and asserts that exactly one is accepted.
fn apply_fix(project: &Sandbox, target: &str, kind: &str, arguments: &[&str]) -> Value {
    let arguments = [&[target, "--kind", kind, "--apply"], arguments].concat();
    let outcome = run_optimize(project, &arguments).assert_success().parse_json();
    assert_eq!(list_accepted_kinds(&outcome), [kind], "{outcome:#}");
    outcome
}

fn create_examples() -> Option<Sandbox> {
    let project = Sandbox::new();
    project.run_tool("cp", &["-R", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/advice/."), "."]);
    use_compiler(&project, find_clang()?);
    Some(project)
}

#[test]
fn edit_keeps_the_case_indentation_encoding_and_minimum_version() {
    let Some(project) = create_slow_project() else { return };
    let start = b"\xEF\xBB\xBFCMAKE_MINIMUM_REQUIRED(VERSION 3.10)\r\nPROJECT(sample CXX) # caf\xE9\r\nIF(UNIX)\r\n\
                  \tADD_LIBRARY(parts a.cpp b.cpp c.cpp d.cpp)\r\n";
    project.write_file("CMakeLists.txt", [&start[..], b"ENDIF()"].concat());
    apply_fix(&project, "parts", "precompiled-header", &[]);
    let inserted = "\r\n\t# Parse the common headers once.\r\n\tIF(NOT CMAKE_VERSION VERSION_LESS 3.16)\r\n\
                    \t\tTARGET_PRECOMPILE_HEADERS(parts PRIVATE \"slow.h\")\r\n\tENDIF()\r\nENDIF()";
    let actual = std::fs::read(project.get_path("CMakeLists.txt")).unwrap();
    assert_eq!(actual.escape_ascii().to_string(), [start, inserted.as_bytes()].concat().escape_ascii().to_string());
}

#[test]
fn unity_build_is_revised_once_for_a_hidden_clash_and_a_warning() {
    let Some(project) = create_slow_project().filter(|_| require_tools(&["g++"])) else { return };
    use_compiler(&project, "g++");
    let append_code = |path: &str, code: &str| _ = project.write_file(path, project.read_file(path) + code);
    append_code("slow.h", "#define DEFINE_LIMIT(value) static const int limit = value;\n");
    append_code("a.cpp", "DEFINE_LIMIT(1)\nint level = limit;\n");
    append_code("b.cpp", "DEFINE_LIMIT(2)\nint get_limit() { return limit; }\n");
    let outcome = apply_fix(&project, "parts", "unity-build", &[]);
    assert_eq!(outcome["fixes"][0]["title"], "Compile 3 sources of the target `parts` as 1 unity file");

    let commands = "add_library(parts a.cpp c.cpp d.cpp)\ntarget_compile_options(parts PRIVATE -Wshadow -Werror)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(commands));
    append_code("d.cpp", "int negate(int level) { return -level; }\n");
    let outcome = apply_fix(&project, "parts", "unity-build", &[]);
    assert_eq!(outcome["fixes"][0]["title"], "Compile 3 sources of the target `parts` as 1 unity file");
    assert!(project.read_file("CMakeLists.txt").contains("SOURCES \"d.cpp\""));
}

#[test]
fn precompiled_header_under_gcc_skips_a_source_that_it_changes() {
    let Some(project) = create_slow_project().filter(|_| require_tools(&["g++"])) else { return };
    use_compiler(&project, "g++");
    write_slow_sources(&project, "", &["a", "b", "c", "d", "e", "f"]);
    // GCC's header times are estimated from line counts.
    let declarations: String = (0..200).map(|index| format!("int declared{index}();\n")).collect();
    project.write_file(
        "slow.h",
        format!("#pragma once\n{SLOW_DECLARATION}{declarations}const int BASE = 1;\nint pick(int);\n"),
    );
    project.write_file("lone.cpp", "int pick(long);\nint lone() { return pick(1); }\n");
    project
        .write_file("CMakeLists.txt", generate_cmake_lists("file(GLOB sources *.cpp)\nadd_library(parts ${sources})"));
    apply_fix(&project, "parts", "precompiled-header", &[]);
    let text = project.read_file("CMakeLists.txt");
    assert!(text.contains("(\"lone.cpp\" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)"), "{text}");
}

#[test]
fn libraries_share_objects_and_still_install_and_export() {
    let Some(project) = create_slow_project() else { return };
    let commands = "set(CMAKE_POSITION_INDEPENDENT_CODE ON)\nset(sources a.cpp b.cpp)\nadd_library(one SHARED ${sources})\n\
                    add_library(two STATIC ${sources} c.cpp)\ninstall(TARGETS one two EXPORT parts)\n\
                    install(EXPORT parts DESTINATION lib/cmake)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(commands));
    apply_fix(&project, "all", "duplicate-compile", &[]);
    let expected = commands.replace("two STATIC ${sources}", "two STATIC $<TARGET_OBJECTS:one>");
    assert_eq!(project.read_file("CMakeLists.txt"), generate_cmake_lists(&expected));
    project.run_tool("cmake", &["-GNinja", "-Bbuild", "-DCMAKE_INSTALL_PREFIX=prefix", "-DCMAKE_CXX_COMPILER=clang++"]);
    project.run_tool("ninja", &["-Cbuild", "install"]);
    assert_eq!(project.run_tool("ar", &["t", "prefix/lib/libtwo.a"]).lines().count(), 3);
}

#[test]
fn object_library_that_nothing_links_provides_the_objects() {
    let Some(project) = create_slow_project() else { return };
    let commands = "add_library(objects OBJECT a.cpp b.cpp)\nadd_library(archive STATIC a.cpp b.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(commands));
    apply_fix(&project, "all", "duplicate-compile", &[]);
    assert!(project.read_file("CMakeLists.txt").contains("archive STATIC $<TARGET_OBJECTS:objects>"));
}

#[test]
fn new_object_library_is_also_a_unity_build() {
    let Some(project) = create_slow_project() else { return };
    let commands = "add_executable(one main.cpp a.cpp b.cpp c.cpp)\nadd_executable(two main.cpp a.cpp b.cpp c.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(commands)).write_file("main.cpp", "int main() {}\n");
    run_optimize(&project, &["all", "--apply"]).assert_success();
    project.run_cli(&["run", "all"]).assert_success();
    let units = crate::support::open_last_profile(&project).units;
    assert_eq!(Vec::from_iter(units.iter().map(|unit| unit.target.as_deref())), [Some("one_objects")]);
}

#[test]
fn examples_are_accepted() {
    let Some(project) = create_examples().filter(|_| require_tools(&["ld.lld-19"])) else { return };
    for kind in ["unity-build", "precompiled-header", "duplicate-compile", "build-setting"] {
        apply_fix(&project, &format!("{kind}-before"), kind, &[]);
    }
}
