//! Tests of `why`, entry points and `advise`, and the helpers that these tests share.

mod causes;
mod cmake;
mod cpu_time;
mod detectors;
mod estimates;
mod examples;
mod extern_template;
mod host_kernel;
mod include_edits;
mod includes;
mod precompile;
mod why;
mod why_subjects;

use crate::support::{Sandbox, create_span};
use serde_json::Value;

const MS: u64 = 1000;

fn create_event(name: &str, detail: &str, start_ms: u64, duration_ms: u64) -> Value {
    create_span(name, detail, start_ms * MS, duration_ms * MS)
}

fn create_function_span(name: &str, start_ms: u64, duration_ms: u64) -> Value {
    create_event("InstantiateFunction", name, start_ms, duration_ms)
}

fn create_class_span(name: &str, start_ms: u64, duration_ms: u64) -> Value {
    create_event("InstantiateClass", name, start_ms, duration_ms)
}

/// Returns an LLVM pass of `duration_ms`, for a back-end function that starts at `start_ms`.
fn create_scheduler_span(start_ms: u64, duration_ms: u64) -> Value {
    create_event("RunPass", "Machine Instruction Scheduler", start_ms, duration_ms)
}

/// Returns `depth` class instantiations of `family`, each nested in the next, that take `total_ms` together.
fn create_nested_spans(family: &str, depth: u64, start_ms: u64, total_ms: u64) -> impl Iterator<Item = Value> {
    (0..depth)
        .rev()
        .map(move |level| create_class_span(&format!("{family}<{level}>"), start_ms + level, total_ms - 2 * level))
}

/// Adds the `file` and `line` that `-ftime-trace-verbose` records to `span`.
fn with_definition(mut span: Value, file: &str, line: u32) -> Value {
    span["args"]["file"] = file.into();
    span["args"]["line"] = line.into();
    span
}

fn write_trace(sandbox: &Sandbox, unit: &str, compile_ms: u64, spans: impl IntoIterator<Item = Value>) {
    sandbox.write_file(&format!("traces/{unit}.json"), crate::support::create_clang_trace(compile_ms * MS, spans));
}

/// An instantiation with its self time and its nested instantiations.
struct Instantiation {
    name: String,
    self_ms: u64,
    children: Vec<Self>,
}

fn create_instantiation(
    name: impl Into<String>,
    self_ms: u64,
    children: impl IntoIterator<Item = Instantiation>,
) -> Instantiation {
    Instantiation { name: name.into(), self_ms, children: children.into_iter().collect() }
}

/// Writes a trace of `roots` in sequence, after 40 headers of 5 ms from which `compare` measures the machine speed.
fn write_instantiations(sandbox: &Sandbox, path: &str, roots: &[Instantiation]) {
    /// Returns the end time in milliseconds.
    fn append_spans(instantiations: &[Instantiation], mut now_ms: u64, spans: &mut Vec<Value>) -> u64 {
        for Instantiation { name, self_ms, children } in instantiations {
            let end_ms = append_spans(children, now_ms + self_ms, spans);
            spans.push(create_class_span(name, now_ms, end_ms - now_ms));
            now_ms = end_ms;
        }
        now_ms
    }
    let mut spans: Vec<Value> =
        (0..40).map(|index| create_event("Source", &format!("/src/h{index}.h"), 5 * index, 5)).collect();
    let end_ms = append_spans(roots, 200, &mut spans);
    sandbox.write_file(path, crate::support::create_clang_trace((end_ms + 1) * MS, spans));
}

const REGEX_HEADER: &str = "#pragma once
#include <regex>
inline bool valid(const char* text) { return std::regex_match(text, std::regex(\"a+\")); }
";

/// Profiles a project with `headers` and six units that each contain `source`. Returns `None` without a compiler.
fn build_six_units(source: &str, headers: &[(&str, &str)]) -> Option<Sandbox> {
    let project = crate::support::create_sample_project()?;
    project.write_file(
        "CMakeLists.txt",
        crate::support::generate_cmake_lists("file(GLOB all unit*.cpp)\nadd_library(units ${all})"),
    );
    for (name, text) in headers {
        project.write_file(name, text);
    }
    for unit in 0..6 {
        project.write_file(&format!("unit{unit}.cpp"), source);
    }
    project.run_cli(&["units"]).assert_success();
    Some(project)
}

fn get_saving_ms(item: &Value) -> u64 {
    item["saving_us"].as_u64().unwrap().div_ceil(MS)
}

/// Returns the items of `advise --kind KIND ARGUMENTS`.
fn run_advise(sandbox: &Sandbox, kind: &str, arguments: &[&str]) -> Vec<Value> {
    let output = sandbox
        .run_cli(&[&["advise", "--kind", kind, "--json", "-"], arguments].concat())
        .assert_success()
        .parse_json();
    output["advice"].as_array().unwrap().clone()
}

/// Applies the diff that `item` shows.
fn apply_snippet(sandbox: &Sandbox, item: &Value) {
    sandbox.write_file("item.patch", format!("{}\n", item["snippet"]["code"].as_str().unwrap()));
    sandbox.run_tool("git", &["apply", "item.patch"]);
}

/// Returns the `name_key` value of each of `rows`, and its `time_key` value in milliseconds.
fn list_times_ms<'a>(rows: &'a Value, name_key: &str, time_key: &str) -> Vec<(&'a str, u64)> {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| (row[name_key].as_str().unwrap(), row[time_key].as_u64().unwrap() / MS)).collect()
}
