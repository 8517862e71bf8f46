//! Projects whose `file(GLOB_RECURSE)` searches the parent of the managed build directories.

use super::*;

fn create_project(cmake_code: &str) -> Option<Sandbox> {
    let project = Sandbox::new();
    use_compiler(&project, find_clang()?);
    project
        .write_file("CMakeLists.txt", generate_cmake_lists(cmake_code))
        .write_file("src/a.cpp", generate_counting_source("a", 10));
    Some(project)
}

fn count_build_directories(directory: &std::path::Path) -> usize {
    let entries = walkdir::WalkDir::new(directory).into_iter().flatten();
    entries.filter(|entry| entry.file_name() == ".ck-build-analysis-tree").count()
}

/// Returns the number of managed build directories in the project, and in the user's cache directory.
fn count_project_and_cache_directories(project: &Sandbox) -> (usize, usize) {
    (count_build_directories(&project.root), count_build_directories(&project.get_cache_directory()))
}

const GLOB_FROM_ROOT: &str = "file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)\nadd_library(app OBJECT ${sources})";

#[test]
fn moves_every_build_directory_to_the_cache_when_a_glob_matches() {
    let Some(project) = create_project("add_library(app OBJECT src/a.cpp)") else { return };
    project.run_cli(&["app", "--dry-run", "--shard", "1/1"]).assert_success();
    assert_eq!(count_project_and_cache_directories(&project), (1, 0));
    project.write_file("CMakeLists.txt", generate_cmake_lists(GLOB_FROM_ROOT));
    let output = project.run_cli(&["app", "--json", "-"]).assert_success().assert_stderr_contains("GLOB_RECURSE *.cpp");
    assert_eq!(list_passes(&output.parse_json()), ["src/a.cpp host"]);
    assert_eq!(count_project_and_cache_directories(&project), (0, 1));
    assert_eq!(list_files_with_suffix(&project, "", ".cpp"), ["a.cpp"]);
    assert!(!project.run_cli(&["app"]).assert_success().stderr.contains("Configuring"));
}

#[test]
fn keeps_build_directories_in_the_project_when_no_glob_matches() {
    let cmake_code = "include(collect.cmake)\nadd_subdirectory(src)\nconfigure_file(src/a.cpp generated/b.cpp)\n\
                 file(GLOB_RECURSE instances ${PROJECT_SOURCE_DIR}/*/device_*_instance.cpp src/*.cpp)\n\
                 file(GLOB_RECURSE generated ${CMAKE_BINARY_DIR}/generated/*.cpp)\n\
                 if(NEVER)\nfile(GLOB_RECURSE everything *)\nendif()";
    let Some(project) = create_project(cmake_code) else { return };
    project
        .write_file("collect.cmake", "macro(collect)\nfile(GLOB_RECURSE sources *.cpp)\nendmacro()")
        .write_file("src/CMakeLists.txt", "collect()\nadd_library(app OBJECT ${sources})");
    assert_eq!(list_passes(&run_json_report(&project, &["app"])), ["src/a.cpp host"]);
    assert_eq!(count_project_and_cache_directories(&project), (1, 0));
}

#[test]
fn finds_a_glob_in_a_file_outside_the_project() {
    let cmake_code = "include(../shared/collect.cmake)\nadd_library(app OBJECT ${sources})";
    let Some(project) = create_project(cmake_code) else { return };
    project.write_file("../shared/collect.cmake", "set(patterns *.cc *.cpp)\nFILE(GLOB_RECURSE sources ${patterns})");
    assert_eq!(list_passes(&run_json_report(&project, &["app"])), ["src/a.cpp host"]);
    assert_eq!(count_project_and_cache_directories(&project), (0, 1));
}

#[test]
fn moves_the_build_directory_when_a_glob_matches_a_generated_source() {
    let cmake_code = "file(GLOB_RECURSE sources *.cc)\nadd_custom_command(OUTPUT generated.cc COMMAND touch generated.cc)\n\
                 add_library(app OBJECT generated.cc ${sources})";
    let Some(project) = create_project(cmake_code) else { return };
    project.run_cli(&["app"]).assert_success().assert_stderr_contains("generated.cc");
    assert_eq!(list_files_with_suffix(&project, "", ".cc"), [""; 0]);
    project.run_cli(&["app"]).assert_success();
    assert_eq!(count_project_and_cache_directories(&project), (0, 1));
}

#[test]
fn builds_another_commit_where_the_checkouts_globs_cannot_match() {
    let Some(project) = create_project("add_library(app OBJECT src/a.cpp)") else { return };
    project.commit_all("List the sources");
    project.write_file("CMakeLists.txt", generate_cmake_lists(GLOB_FROM_ROOT));
    project.run_cli(&["nightly", "run", "app", "--host"]).assert_success();
    assert_eq!(count_project_and_cache_directories(&project), (0, 1));
}

#[test]
fn warns_when_a_glob_matches_an_explicit_build_directory() {
    let Some(project) = create_project(GLOB_FROM_ROOT) else { return };
    project
        .run_cli(&["app", "--dry-run", "--build-dir", "output"])
        .assert_success()
        .assert_stderr_contains("choose a --build-dir outside the project");
    assert_eq!(count_project_and_cache_directories(&project), (1, 0));
}
