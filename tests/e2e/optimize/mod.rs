//! `optimize`, on projects whose cost is one header that takes about 0.2 s to parse.

mod candidate;
mod cmake;
mod patch;
mod source_fixes;
mod stopping;
mod tradeoffs;
mod traps;

pub use candidate::write_candidate;

use crate::support::{CommandOutput, Sandbox, find_clang, generate_cmake_lists, use_compiler};
use serde_json::Value;

pub const SLOW_DECLARATION: &str = "constexpr long spin() { long sum = 0; for (long i = 0; i < 30000; ++i) sum += i; return sum; }\n\
                                    static_assert(spin() > 0, \"\");\n";

/// Writes `slow.h`, and for each of `names` a source that includes it and defines a function of that name.
pub fn write_slow_sources(project: &Sandbox, directory: &str, names: &[&str]) {
    project.write_file(&format!("{directory}slow.h"), format!("#pragma once\n{SLOW_DECLARATION}const int BASE = 1;\n"));
    for name in names {
        project.write_file(
            &format!("{directory}{name}.cpp"),
            format!("#include \"slow.h\"\nint {name}() {{ return BASE; }}\n"),
        );
    }
}

/// Writes a project in which a unity build makes the library `parts` faster.
pub fn write_slow_project(project: &Sandbox) {
    write_slow_sources(project, "", &["a", "b", "c", "d"]);
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_library(parts a.cpp b.cpp c.cpp d.cpp)"));
}

pub fn create_slow_project() -> Option<Sandbox> {
    let project = Sandbox::with_name("my project");
    write_slow_project(&project);
    use_compiler(&project, find_clang()?);
    Some(project)
}

pub fn set_test_command(project: &Sandbox, command: &str) {
    let settings = project.read_file("ck-build-analysis.toml");
    let build_section = settings.split("[optimize]").next().unwrap();
    project
        .write_file("ck-build-analysis.toml", format!("{build_section}[optimize]\ntest_command = '''{command} '''\n"));
}

/// Runs `optimize` at `-j1`, where merging units cannot raise the wall time, with the JSON on stdout. The time
/// limit keeps the result independent of the machine's load.
pub fn run_optimize(project: &Sandbox, arguments: &[&str]) -> CommandOutput {
    project.run_cli(&[&["optimize", "-j1", "--granularity=500", "--time-limit=1h", "--json=-"], arguments].concat())
}

pub fn list_accepted_kinds(outcome: &Value) -> Vec<&str> {
    let accepted = outcome["fixes"].as_array().unwrap().iter().filter(|fix| fix["accepted"] == true);
    accepted.map(|fix| fix["kind"].as_str().unwrap()).collect()
}
