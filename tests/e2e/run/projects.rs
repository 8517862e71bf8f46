//! Projects whose flags, launchers, presets or build features could interfere with tracing.

use super::*;
use crate::support::{create_cmake_4_command, require_tools};

#[test]
fn preserves_the_projects_flags_and_launchers() {
    let Some(project) = create_sample_project() else { return };
    let launcher = write_script(&project, "launcher", "echo \"$1\" >>launched\nexec \"$@\"");
    let cmake_code = format!(
        "set(CMAKE_CXX_FLAGS \"-Werror -DOWN=1\")\nset(CMAKE_CXX_COMPILER_LAUNCHER {launcher})\n\
         set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE \"OUTER=1 env\")\nadd_library(parts src/a.cpp)\n\
         target_compile_definitions(parts PRIVATE \"TEXT=\\\"it's a `test`\\\"\")"
    );
    project.write_file("CMakeLists.txt", generate_cmake_lists(&cmake_code));
    project.write_file(
        "src/a.cpp",
        generate_counting_source("a", 20) + "static_assert(OWN && sizeof(TEXT) == 14, \"\");\n",
    );
    assert_eq!(get_family_count(&run_json_report(&project, &["parts", "--build-dir", "output"]), "Count"), 20);
    assert_eq!(project.read_file("output/launched").lines().count(), 1);
}

#[test]
fn applies_a_cmake_preset_without_using_its_binary_directory() {
    let Some(project) = create_sample_project() else { return };
    let preset = serde_json::json!({"version": 3, "configurePresets": [{
        "name": "dev", "binaryDir": "${sourceDir}/build", "generator": "Unix Makefiles",
        "cacheVariables": {"CMAKE_CXX_FLAGS": "-DDEPTH=12", "GPU_TARGETS": "gfx908;gfx90a"}}]});
    project.write_file("CMakePresets.json", preset.to_string());
    project.write_file("other.cpp", generate_counting_source("other", 1).replace("Count<1>", "Count<DEPTH>"));
    let output = project
        .run_cli(&["other", "--preset", "dev", "--json", "-"])
        .assert_success()
        .assert_stderr_contains("gfx908;gfx90a (from the CMake preset)");
    assert_eq!(get_family_count(&output.parse_json(), "Count"), 12);
    assert!(!project.get_path("build").exists());
    project
        .run_cli(&["other", "--preset", "dve"])
        .assert_exit_code(1)
        .assert_stderr_contains("cannot use the preset `dve`")
        .assert_stderr_contains("dev");
}

#[test]
fn measures_unity_builds_and_precompiled_headers_as_units() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "add_library(parts one.cpp two.cpp)\nset_target_properties(parts PROPERTIES UNITY_BUILD ON)\n\
                 target_precompile_headers(parts PRIVATE heavy.hpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    project
        .write_file("heavy.hpp", generate_counting_source("heavy", 15))
        .write_file("one.cpp", "int one = Count<18>::value;")
        .write_file("two.cpp", "int two;");
    let report = run_json_report(&project, &["parts"]);
    assert_eq!(
        list_passes(&report),
        ["CMakeFiles/parts.dir/Unity/unity_0_cxx.cxx host", "CMakeFiles/parts.dir/cmake_pch.hxx.cxx host"]
    );
    assert_eq!(get_family_count(&report, "Count"), 18);
    project.run_cli(&["one.cpp"]).assert_exit_code(1).assert_stderr_contains("unity build");
}

#[test]
fn disables_compiler_caches() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["ccache"])) else { return };
    // This fake sccache fails the compile if the build calls it.
    let sccache = write_script(&project, "sccache", "exit 1");
    for launcher in ["ccache", &sccache, "ccache"] {
        let mut command = project.create_command(PROGRAM);
        command.env("CCACHE_DIR", project.get_path("cache")).args(["other", "--json", "-"]);
        let output = CommandOutput::from_command(command.arg(format!("-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}")))
            .assert_success();
        assert_eq!(get_family_count(&output.parse_json(), "Count"), 400);
    }
}

#[test]
fn traces_gcc_units_alongside_clang_units() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["gcc"])) else { return };
    project
        .write_file("CMakeLists.txt", generate_cmake_lists("enable_language(C)\nadd_library(parts src/a.cpp plain.c)"))
        .write_file("plain.c", "int plain;");
    let report = run_json_report(&project, &["parts", "-DCMAKE_C_COMPILER=gcc"]);
    assert_eq!(list_passes(&report), ["plain.c host", "src/a.cpp host"]);
}

#[test]
fn measures_a_source_in_two_targets_as_two_units() {
    let Some(project) = create_sample_project() else { return };
    project.write_file(
        "CMakeLists.txt",
        generate_cmake_lists("add_library(one OBJECT other.cpp)\nadd_library(two OBJECT other.cpp)"),
    );
    assert_eq!(
        list_passes(&run_json_report(&project, &["other.cpp"])),
        ["other.cpp (one) host", "other.cpp (two) host"]
    );
    assert_eq!(list_passes(&run_json_report(&project, &["two"])), ["other.cpp host"]);
}

#[test]
fn passes_a_cmake_presets_environment_to_the_build() {
    let Some(project) = create_sample_project() else { return };
    project.write_file(
        "CMakePresets.json",
        r#"{"version": 3, "configurePresets": [{"name": "dev", "environment": {"WORD": "a b"}}]}"#,
    );
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_custom_command(OUTPUT made.cpp COMMAND printenv WORD COMMAND touch made.cpp)\nadd_library(made made.cpp)"));
    project.run_cli(&["made", "--preset", "dev"]).assert_success().assert_stderr_contains("\na b\n");
}

#[test]
fn builds_with_pools_nested_ninja_and_non_utf8_descriptions() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "set_property(GLOBAL PROPERTY JOB_POOLS narrow=1)\nset(CMAKE_JOB_POOL_COMPILE narrow)\nadd_library(parts src/a.cpp src/b.cpp)\n\
                 foreach(name one two)\nadd_custom_target(${name} USES_TERMINAL COMMAND mkdir lock COMMAND sleep 0.3 COMMAND rmdir lock)\nendforeach()\n\
                 add_custom_target(inner COMMAND ninja -C ${CMAKE_SOURCE_DIR}/inner)\nadd_dependencies(parts one two inner)";
    project.write_file("inner/build.ninja", "rule say\n  command = true\n  description = #71\nbuild x: say\n");
    project.write_file(
        "CMakeLists.txt",
        [generate_cmake_lists(cmake_code).as_bytes(), b"add_custom_target(latin COMMAND true COMMENT \"caf\xe9\")\n"]
            .concat(),
    );
    project
        .run_cli(&["parts", "-j4"])
        .assert_success()
        .assert_stderr_contains("[1/1] #71")
        .assert_stderr_contains("runs only 1 compile at once");
    assert!(project.read_file("build_time_analysis_report.md").contains("runs only 1 compile at once"));
    assert_eq!(find_warning(&run_json_report(&project, &["analyze"]), "job-pool-limit")["jobs"], 4);
}

#[test]
fn traces_module_front_ends_and_orders_their_importers() {
    let Some(project) =
        create_sample_project().filter(|_| require_tools(&["clang++-19", "clang-scan-deps-19", "cmake-4"]))
    else {
        return;
    };
    let cmake_code = "cmake_minimum_required(VERSION 3.28)\nproject(sample CXX)\nset(CMAKE_CXX_STANDARD 20)\nadd_library(parts user.cpp)\n\
                 target_sources(parts PUBLIC FILE_SET CXX_MODULES FILES deep.cppm)\n";
    project.write_file("CMakeLists.txt", cmake_code).write_file("user.cpp", "import deep;");
    project.write_file("deep.cppm", format!("export module deep;\n{}", generate_counting_source("deep", 50)));
    project.write_file(
        "CMakePresets.json",
        r#"{"version": 3, "configurePresets": [{"name": "dev", "cacheVariables": {"GPU_TARGETS": "gfx908"}}]}"#,
    );
    let run = |arguments: &[&str]| {
        let flags = ["--preset=dev", "--build-dir=output", "-DCMAKE_CXX_COMPILER=clang++-19", "--json", "-"];
        CommandOutput::from_command(create_cmake_4_command(&project).args(arguments).args(flags))
            .assert_success()
            .assert_stderr_contains("gfx908 (from the CMake preset)")
            .parse_json()
    };
    assert_eq!(get_family_count(&run(&["parts"]), "Count"), 50);
    let timeline = open_last_profile(&project).timeline.unwrap();
    let is_on_critical_path =
        |object: &str| timeline.find_critical_path().iter().any(|&step| timeline.steps[step].output.ends_with(object));
    assert!(is_on_critical_path("deep.cppm.o") && is_on_critical_path("user.cpp.o"));
    project.run_tool("sh", &["-c", "rm output/CMakeFiles/parts.dir/deep.pcm output/CMakeFiles/parts.dir/deep.cppm.o"]);
    assert_eq!(list_passes(&run(&["user.cpp"])), ["user.cpp host"]);
}
