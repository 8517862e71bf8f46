//! Sample CMake projects, and queries on their reports.

use super::sandbox::Sandbox;
use super::tools::find_clang;
use serde_json::Value;

/// Returns C++ source that defines the function `name`, and instantiates exactly `Count<1>` to `Count<depth>`.
pub fn generate_counting_source(name: &str, depth: u32) -> String {
    format!(
        "template <int N> struct Count {{ static const int value = Count<N - 1>::value + 1; }};\n\
         template <> struct Count<0> {{ static const int value = 0; }};\n\
         int {name}() {{ return Count<{depth}>::value * 0; }}\n"
    )
}

pub fn generate_cmake_lists(body: &str) -> String {
    format!("cmake_minimum_required(VERSION 3.20)\nproject(sample CXX)\n{body}\n")
}

/// Writes a project in which `app` (10 instantiations) links `parts` (20 and 30). `other` (400) is independent.
pub fn write_sample(project: &Sandbox) {
    let targets = "add_library(parts src/a.cpp src/b.cpp)\nadd_executable(app main.cpp)\n\
                   target_link_libraries(app parts)\nadd_library(other other.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(targets));
    for (file, name, depth) in [("main", "main", 10), ("src/a", "a", 20), ("src/b", "b", 30), ("other", "other", 400)] {
        project.write_file(&format!("{file}.cpp"), generate_counting_source(name, depth));
    }
}

pub fn use_compiler(project: &Sandbox, compiler: &str) {
    project.write_file("ck-build-analysis.toml", format!("[build]\ncompiler = \"{compiler}\"\n"));
}

/// Creates the sample project, configured for clang. Returns `None` if a tool is missing.
pub fn create_sample_project() -> Option<Sandbox> {
    let project = Sandbox::new();
    write_sample(&project);
    use_compiler(&project, find_clang()?);
    Some(project)
}

pub fn write_script(project: &Sandbox, name: &str, body: &str) -> String {
    // Another thread's fork could inherit the open file, and executing the script would then fail with ETXTBSY.
    project.write_file(&format!("{name}.txt"), format!("#!/bin/sh\n{body}\n"));
    project.run_tool("install", &[&format!("{name}.txt"), name]);
    project.get_path(name).to_string_lossy().into_owned()
}

#[track_caller]
pub fn run_json_report(project: &Sandbox, arguments: &[&str]) -> Value {
    project.run_cli(&[arguments, &["--json", "-"]].concat()).assert_success().parse_json()
}

/// Returns `UNIT ARCH` for each pass of `report`, sorted.
pub fn list_passes(report: &Value) -> Vec<String> {
    let describe_pass = |pass: &Value| format!("{} {}", pass["unit"].as_str().unwrap(), pass["arch"].as_str().unwrap());
    let mut passes: Vec<_> = report["passes"].as_array().unwrap().iter().map(describe_pass).collect();
    passes.sort();
    passes
}

pub fn get_family_count(report: &Value, name: &str) -> u64 {
    let family = report["families"].as_array().unwrap().iter().find(|family| family["name"] == name);
    family.map_or(0, |family| family["count"].as_u64().unwrap())
}

/// Opens the profile of the project's last run.
pub fn open_last_profile(project: &Sandbox) -> ck_build_profile::profile::Profile {
    ck_build_profile::profile::Profile::open(&project.get_path(".ck-build-analysis/last.ckprofile")).unwrap()
}

/// Returns the sorted names of the files below `directory` that end with `suffix`.
pub fn list_files_with_suffix(project: &Sandbox, directory: &str, suffix: &str) -> Vec<String> {
    let names = walkdir::WalkDir::new(project.get_path(directory))
        .into_iter()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<_> = names.filter(|name| name.ends_with(suffix)).collect();
    names.sort();
    names
}
