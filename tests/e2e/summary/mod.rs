//! `summarize`, `stats`, `export` and `ci`. The expected values are derived from each test's spans.

mod bench;
mod comment;
mod comparison;
mod events;
mod export;
mod filters;
mod flags;
mod matrix;
mod oracle;
mod perfetto;
mod slices;
mod stats;
mod tus;

use crate::support::{CommandOutput, Sandbox, create_span};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const HEADER_EVENT: &str = "Processing Header File";
const CLASS_EVENT: &str = "Instantiating Template Class";
const FUNCTION_EVENT: &str = "Instantiating Template Function";

type Row = BTreeMap<String, String>;

fn create_nvcc_trace(input: &str, events: impl IntoIterator<Item = Value>) -> String {
    let events: Vec<Value> = [json!({})].into_iter().chain(events).collect();
    json!({"otherData": {"inputFiles": [input]}, "traceEvents": events}).to_string()
}

/// Returns a sandbox with one nvcc trace of `events` in `t/`.
fn create_sandbox_with_events(events: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("t/a.json", create_nvcc_trace("/repo/a.cu", events));
    sandbox
}

/// Runs the program with the arguments in `line`, which is split by shell rules.
fn run_command_line(sandbox: &Sandbox, line: &str) -> CommandOutput {
    CommandOutput::from_command(
        sandbox.create_command(crate::support::PROGRAM).args(shlex::split(line).unwrap()).env_remove("GITHUB_OUTPUT"),
    )
}

fn read_csv(path: impl AsRef<std::path::Path>) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

/// Runs `summarize` on `t/` with the root `/repo` and `flags`, and returns the CSV rows.
#[track_caller]
fn run_summarize(sandbox: &Sandbox, flags: &str) -> Vec<Row> {
    run_command_line(sandbox, &format!("summarize t --repo-root /repo --output-csv out.csv {flags}")).assert_success();
    read_csv(sandbox.get_path("out.csv"))
}

/// Returns each row's cells of the space-separated `columns`, joined by spaces, with times in microseconds.
fn select_cells(rows: &[Row], columns: &str) -> Vec<String> {
    let get_cell = |row: &Row, column: &str| match column.ends_with("_s") {
        true => row[column].replace('.', "").parse::<i64>().unwrap().to_string(),
        false => row[column].clone(),
    };
    rows.iter()
        .map(|row| columns.split(' ').map(|column| get_cell(row, column)).collect::<Vec<_>>().join(" "))
        .collect()
}

fn create_slice(id: &str, overrides: Value) -> Value {
    let mut slice = json!({"id": id, "title": id, "filter": "all", "timing": "inclusive", "sort": "total", "top": 5, "threshold": 0});
    slice.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    slice
}

/// Returns the sorted relative paths of the files under `directory`.
fn list_files(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let directory = sandbox.get_path(directory);
    let entries = walkdir::WalkDir::new(&directory).sort_by_file_name().into_iter().map(Result::unwrap);
    let get_relative_path =
        |entry: walkdir::DirEntry| entry.path().strip_prefix(&directory).unwrap().to_str().unwrap().to_owned();
    entries.filter(|entry| entry.file_type().is_file()).map(get_relative_path).collect()
}

/// Returns a `b`/`e` event pair, which clang 19 and later write for a header.
fn create_header_pair(path: &str, start: u64, duration: u64) -> [Value; 2] {
    let mut begin = create_span("Source", path, start, 0);
    begin["ph"] = "b".into();
    begin.as_object_mut().unwrap().remove("dur");
    [begin, json!({"pid": 1, "tid": 1, "ph": "e", "ts": start + duration, "name": "Source"})]
}

#[test]
fn real_traces_match_the_reference_computation() {
    use crate::analyze::oracle::{compute_costs, load_fixture};
    for (fixture, header_event) in [("nvcc", HEADER_EVENT), ("clang-19", "Source")] {
        let (path, spans) = load_fixture(fixture);
        let sandbox = Sandbox::new();
        let flags =
            ["--repo-root", "/project", "-f", "file-processing", "-e", "-o", "reports", "--output-csv", "out.csv"];
        sandbox.run_cli(&[&["summarize", &path], &flags[..]].concat()).assert_success();
        let costs = compute_costs(&spans, &[header_event], str::to_owned);
        let mut expected: Vec<_> =
            costs.iter().filter_map(|(path, cost)| Some((path.strip_prefix("/project/")?, cost))).collect();
        expected.sort_by_key(|(_, [_, self_us, _])| std::cmp::Reverse(*self_us));
        let expected: Vec<_> = expected
            .iter()
            .map(|(key, [count, self_us, total_us])| format!("{key} {count} {self_us} {total_us}"))
            .collect();
        let columns = "event_key event_count selected_total_s total_inclusive_s";
        assert_eq!(
            (select_cells(&read_csv(sandbox.get_path("out.csv")), columns), 2),
            (expected.clone(), expected.len())
        );
    }
}
