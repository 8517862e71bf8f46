//! `record`, `run --compile-commands`, `[build] command` and Meson.

mod build_command;
mod interception;
mod links;
mod meson;
mod replay;
mod units;

use crate::support::{Sandbox, find_clang, generate_counting_source, open_last_profile, require_tools};

/// `app` is `main.cpp` (10 instantiations of `Count`) and an archive of `src/a.cpp` (20) and `src/b.cpp` (30).
pub const SAMPLE_UNITS: [&str; 3] = ["main.cpp", "src/a.cpp", "src/b.cpp"];

/// Writes the sample sources, and a Makefile that names `compiler` by its absolute path.
fn create_make_project(compiler: &str) -> Option<Sandbox> {
    if !require_tools(&[compiler, "make", "ar"]) {
        return None;
    }
    let project = Sandbox::with_name("my project");
    for (file, name, depth) in [("main", "main", 10), ("src/a", "a", 20), ("src/b", "b", 30)] {
        project.write_file(&format!("{file}.cpp"), generate_counting_source(name, depth));
    }
    let rules = "app: main.o libparts.a\n\t$(CXX) main.o -L. -lparts -o $@\n\
                 libparts.a: src/a.o src/b.o\n\tar rcs $@ $^\n\
                 %.o: %.cpp\n\tcd $(@D) && $(CXX) -g -MMD -c $(<F)\n";
    project.write_file("Makefile", format!("CXX = {}\n{rules}", which::which(compiler).unwrap().display()));
    Some(project)
}

fn create_clang_make_project() -> Option<Sandbox> {
    create_make_project(find_clang()?)
}

/// Returns the sorted names of the last profile's units.
pub fn list_unit_names(project: &Sandbox) -> Vec<String> {
    let mut names: Vec<_> = open_last_profile(project).units.into_iter().map(|unit| unit.name).collect();
    names.sort();
    names
}

/// Returns the path and the content of each file of `project`, except this program's own.
fn read_project_files(project: &Sandbox) -> std::collections::BTreeMap<std::path::PathBuf, Vec<u8>> {
    let is_project_file = |entry: &walkdir::DirEntry| {
        !matches!(entry.file_name().to_str(), Some(".git" | ".ck-build-analysis" | "build_time_analysis_report.md"))
    };
    let entries = walkdir::WalkDir::new(&project.root).into_iter().filter_entry(is_project_file).flatten();
    entries.filter_map(|entry| Some((entry.path().to_owned(), std::fs::read(entry.path()).ok()?))).collect()
}
