//! `precompiled-header` advice: the selected headers, the skipped units and the predicted saving.

use super::{create_event, run_advise, write_trace};
use crate::support::Sandbox;
use serde_json::Value;

/// Returns the file name of each header and source in the CMake `code`.
fn list_arguments(code: &str) -> Vec<String> {
    let arguments = code.split([' ', '\n', '(', ')']).filter(|argument| argument.starts_with(['<', '"']));
    arguments.map(|argument| argument.trim_matches('"').rsplit('/').next().unwrap().to_owned()).collect()
}

#[test]
fn no_header_is_precompiled_for_gpu_code() {
    let sandbox = Sandbox::new();
    let write_traces = |suffix: &str| {
        for unit in ["a", "b", "c", "d"] {
            write_trace(
                &sandbox,
                &format!("{unit}.cpp{suffix}"),
                1000,
                [create_event("Source", "/usr/include/c++/12/map", 0, 800)],
            );
        }
    };
    write_traces("");
    assert!(
        run_advise(&sandbox, "precompiled-header", &["traces"])[0]["snippet"]["code"].to_string().contains("<map>")
    );
    for pass in ["", "-hip-amdgcn-amd-amdhsa-gfx942"] {
        write_trace(
            &sandbox,
            &format!("kernel.cpp{pass}"),
            1000,
            [create_event("Source", "/usr/include/c++/12/map", 0, 800)],
        );
    }
    let mixed = &run_advise(&sandbox, "precompiled-header", &["traces"])[0]["snippet"]["code"];
    assert_eq!(list_arguments(mixed.as_str().unwrap()), ["<map>", "kernel.cpp"]);
    write_traces("-hip-amdgcn-amd-amdhsa-gfx942");
    assert_eq!(run_advise(&sandbox, "precompiled-header", &["traces"]), [] as [Value; 0]);
}

#[test]
fn generated_header_is_in_the_binary_directory_and_configuring_source_is_skipped() {
    let Some(project) = crate::support::create_sample_project() else { return };
    let cmake_commands = "configure_file(made.in made.h)\ninclude_directories(${CMAKE_BINARY_DIR})\nfile(GLOB all unit*.cpp)\n\
                 add_library(units ${all})";
    project.write_file("CMakeLists.txt", crate::support::generate_cmake_lists(cmake_commands));
    project.write_file("made.in", super::cmake::SLOW_HEADER).write_file("switched.h", "#pragma once\n");
    for unit in 0..5 {
        let define = if unit == 0 { "#define IMPLEMENTATION" } else { "" };
        project
            .write_file(&format!("unit{unit}.cpp"), format!("#include <made.h>\n{define}\n#include \"switched.h\"\n"));
    }
    project.run_cli(&["units"]).assert_success();
    let code = run_advise(&project, "precompiled-header", &[])[0]["snippet"]["code"].to_string();
    assert!(code.contains("${CMAKE_CURRENT_BINARY_DIR}/made.h") && code.contains("unit0.cpp"), "{code}");
}

/// Returns the file names of the advised headers for six units that contain `source`.
fn list_advised_headers(source: &str, headers: &[(&str, &str)]) -> Option<Vec<String>> {
    let project = super::build_six_units(source, headers)?;
    let items = run_advise(&project, "precompiled-header", &[]);
    Some(items.iter().flat_map(|item| list_arguments(item["snippet"]["code"].as_str().unwrap())).collect())
}

#[test]
fn macro_header_precedes_the_headers_that_it_configures() {
    let headers = [
        ("config.h", "#pragma once\n#define WITH_EXTRAS\n"),
        ("library.h", "#pragma once\n#include <regex>\n"),
        ("last.h", "#pragma once\n#define UNRELATED\n"),
    ];
    let source = "#include \"config.h\"\n#include \"library.h\"\n#include \"last.h\"\n";
    let Some(advised_headers) = list_advised_headers(source, &headers) else { return };
    assert_eq!(advised_headers, ["config.h", "library.h"]);
}

#[test]
fn header_without_include_guard_is_replaced_by_its_system_headers() {
    let headers = [("types.h", "#include <regex>\nstruct Record {};\n")];
    let Some(advised_headers) = list_advised_headers("#include \"types.h\"\n", &headers) else { return };
    assert_eq!(advised_headers, ["<regex>"]);
}

#[test]
fn unit_that_configures_the_standard_library_is_skipped() {
    let Some(project) = super::build_six_units("#include <regex>\n", &[]) else { return };
    let debug_source = "#define _GLIBCXX_DEBUG\n#include <regex>\nstd::__debug::vector<int> checked;\n";
    project.write_file("unit0.cpp", debug_source).run_cli(&["units"]).assert_success();
    let snippet = run_advise(&project, "precompiled-header", &[])[0]["snippet"]["code"].as_str().unwrap().to_owned();
    assert!(
        snippet.contains("<regex>") && snippet.contains("unit0.cpp") && !snippet.contains("unit1.cpp"),
        "{snippet}"
    );
    project
        .write_file("CMakeLists.txt", project.read_file("CMakeLists.txt") + "\n" + &snippet)
        .run_cli(&["units"])
        .assert_success();
}

#[test]
fn deferred_instantiations_are_attributed_to_the_headers() {
    let Some(project) = super::build_six_units("#include \"valid.h\"\n", &[("valid.h", super::REGEX_HEADER)]) else {
        return;
    };
    let totals = &project.run_cli(&["analyze", "--json", "-"]).assert_success().parse_json()["architectures"][0];
    let evidence = run_advise(&project, "precompiled-header", &[])[0]["evidence"][0].as_str().unwrap().to_owned();
    let percent: f64 = evidence.split_once('%').unwrap().0.rsplit(' ').next().unwrap().parse().unwrap();
    let header_fraction = totals["header_us"].as_f64().unwrap() / totals["compile_us"].as_f64().unwrap();
    assert!(percent > 100.0 * header_fraction + 5.0, "{evidence} {totals}");
}

/// Adds `extra_cmake` and a seventh unit with `extra_source` to a project, appends the advised snippet to its
/// `CMakeLists.txt`, asserts that the project builds, and returns the snippet.
fn apply_advised_snippet(extra_cmake: &str, extra_source: &str) -> Option<String> {
    let header = "#pragma once\n#include <regex>\nstruct Node {};\n#ifdef INSIDE\nint secret();\n#endif\n";
    let project = super::build_six_units("#include \"api.h\"\n", &[("api.h", header)])?;
    project.write_file("unit6.cpp", extra_source);
    let append_cmake =
        |text: &str| project.write_file("CMakeLists.txt", project.read_file("CMakeLists.txt") + "\n" + text);
    append_cmake(extra_cmake).run_cli(&["units"]).assert_success();
    let snippet = run_advise(&project, "precompiled-header", &[])[0]["snippet"]["code"].as_str().unwrap().to_owned();
    append_cmake(&snippet).run_cli(&["units"]).assert_success();
    Some(snippet)
}

#[test]
fn unit_with_different_flags_is_skipped() {
    let cmake_commands = "set_source_files_properties(unit6.cpp PROPERTIES COMPILE_OPTIONS \"-std=c++20;-DINSIDE\")";
    let Some(snippet) = apply_advised_snippet(cmake_commands, "#include \"api.h\"\nint (*call)() = secret;") else {
        return;
    };
    assert!(snippet.contains("api.h") && snippet.contains("unit6.cpp") && !snippet.contains("unit5"), "{snippet}");
}

#[test]
fn unit_that_lacks_a_selected_header_is_skipped_only_if_a_name_clashes() {
    let Some(snippet) = apply_advised_snippet("", "struct Other {};") else { return };
    assert!(snippet.contains("api.h") && !snippet.contains("SKIP"), "{snippet}");
    let Some(snippet) = apply_advised_snippet("", "struct Node { int next; };") else { return };
    assert!(snippet.contains("api.h") && snippet.contains("unit6.cpp") && !snippet.contains("unit5"), "{snippet}");
}

#[test]
fn existing_precompiled_header_is_extended() {
    let Some(snippet) = apply_advised_snippet("target_precompile_headers(units PRIVATE <new>)", "#include \"api.h\"")
    else {
        return;
    };
    assert!(snippet.contains("api.h") && !snippet.contains("SKIP"), "{snippet}");
}
