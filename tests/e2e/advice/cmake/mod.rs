//! Advice that edits CMake files. Each test pastes the advised code at the advised line, and builds the result.

mod duplicate;
mod location;
mod unity;

use super::run_advise;
use crate::support::{Sandbox, find_clang, generate_cmake_lists, open_last_profile, use_compiler};
use serde_json::Value;

/// Takes about 0.15 s to parse.
pub const SLOW_HEADER: &str = "#pragma once\n\
    constexpr long spin() { long sum = 0; for (long i = 0; i < 150000; ++i) sum += i; return sum; }\n\
    static_assert(spin() > 0, \"\");\n";

/// Creates a project whose `CMakeLists.txt` ends with `commands`. Each of `sources` is a path, and the code that follows
/// an include of the slow header.
pub fn create_project(commands: &str, sources: &[(&str, &str)]) -> Option<Sandbox> {
    let project = Sandbox::with_name("my project");
    use_compiler(&project, find_clang()?);
    project.write_file("CMakeLists.txt", generate_cmake_lists(&format!("include_directories(.)\n{commands}")));
    project.write_file("slow.h", SLOW_HEADER);
    for (path, code) in sources {
        project.write_file(path, format!("#include <slow.h>\n{code}\n"));
    }
    Some(project)
}

/// Builds all targets, and returns the file names of the compiled sources.
fn build_project(project: &Sandbox, arguments: &[&str]) -> Vec<String> {
    project.run_cli(&[&["run", "all", "-j1", "--granularity=500"], arguments].concat()).assert_success();
    let units = open_last_profile(project).units.into_iter();
    let mut names: Vec<String> = units.map(|unit| unit.source.unwrap().rsplit('/').next().unwrap().into()).collect();
    names.sort();
    names
}

fn build_and_advise(project: &Sandbox, kind: &str) -> Vec<Value> {
    build_project(project, &[]);
    run_advise(project, kind, &[])
}

fn get_code(item: &Value) -> &str {
    item["snippet"]["code"].as_str().unwrap()
}

/// Inserts the code of each of `items` after the line of its location.
fn paste_code(project: &Sandbox, items: &[Value]) {
    let parse_location = |item: &Value| {
        let (path, line) = item["location"].as_str().unwrap().split_once(':').unwrap();
        (path.to_owned(), line.parse::<usize>().unwrap(), get_code(item).to_owned())
    };
    let mut insertions: Vec<_> = items.iter().map(parse_location).collect();
    insertions.sort();
    for (path, line, code) in insertions.into_iter().rev() {
        let text = project.read_file(&path);
        let mut lines: Vec<&str> = text.lines().collect();
        lines.insert(line, &code);
        project.write_file(&path, lines.join("\n") + "\n");
    }
}
