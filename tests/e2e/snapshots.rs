//! Snapshots of every output format, computed from the files in `tests/fixtures`. JSON keys and table columns
//! derive from Rust identifiers, so these snapshots are what stops a rename from changing the output.

use crate::support::Sandbox;
use insta::assert_snapshot;
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::Value;
use std::path::Path;

const BASELINE: &str = "profile-format-1/baseline.ckprofile";
const CURRENT: &str = "profile-format-1/current.ckprofile";

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_tool("cp", &["-R", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/."), "."]);
    sandbox
}

/// Runs `command_line` and returns its stdout, with the sandbox's path replaced by `/sandbox`.
#[track_caller]
fn capture_stdout(sandbox: &Sandbox, command_line: &str) -> String {
    let arguments: Vec<&str> = command_line.split(' ').collect();
    sandbox.run_cli(&arguments).assert_success().stdout.replace(sandbox.root.to_str().unwrap(), "/sandbox")
}

/// Formats `json` with one line per value that holds no nested array or object, which keeps diffs readable.
fn format_json(json: &str) -> String {
    fn append_lines(path: &str, value: &Value, text: &mut String) {
        let children: Vec<(String, &Value)> = match value {
            Value::Object(fields) => fields.iter().map(|(key, child)| (format!("{path}.{key}"), child)).collect(),
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, child)| (format!("{path}[{index}]"), child)).collect()
            }
            _ => Vec::new(),
        };
        if children.iter().any(|(_, child)| child.is_object() || child.is_array()) {
            children.iter().for_each(|(path, child)| append_lines(path, child, text));
        } else {
            *text += &format!("{path} = {value}\n");
        }
    }
    let mut text = String::new();
    append_lines("", &serde_json::from_str(json).unwrap(), &mut text);
    text
}

/// Concatenates the files below `directory`, each under its relative path and converted by `read_file`.
fn concatenate_files(directory: &Path, read_file: impl Fn(&Path) -> String) -> String {
    let entries = walkdir::WalkDir::new(directory).sort_by_file_name().into_iter().map(Result::unwrap);
    let format_file =
        |path: &Path| format!("== {}\n{}\n", path.strip_prefix(directory).unwrap().display(), read_file(path));
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| format_file(entry.path())).collect()
}

fn read_text(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// Asserts the terminal, Markdown and JSON output of `command_line`.
#[track_caller]
fn assert_report_snapshots(name: &str, command_line: &str) {
    let sandbox = create_sandbox();
    assert_snapshot!(format!("{name}_terminal"), capture_stdout(&sandbox, command_line));
    assert_snapshot!(format!("{name}_markdown"), capture_stdout(&sandbox, &format!("{command_line} --output -")));
    let json = capture_stdout(&sandbox, &format!("{command_line} --json -"));
    assert_snapshot!(format!("{name}_json"), format_json(&json));
}

#[test]
fn analyze_output_is_unchanged() {
    assert_report_snapshots("analyze", &format!("analyze {CURRENT} --top 3"));
}

#[test]
fn why_output_is_unchanged() {
    assert_report_snapshots("why_family", &format!("why tile::MakeSequence {CURRENT} --top 3"));
    assert_report_snapshots("why_header", &format!("why sequence.hpp {CURRENT} --top 3"));
}

#[test]
fn advise_output_is_unchanged() {
    assert_report_snapshots("advise", "advise profile-format-1/demo.ckprofile");
}

#[test]
fn compare_output_is_unchanged() {
    assert_report_snapshots("compare", &format!("compare {BASELINE} {CURRENT}"));
}

#[test]
fn history_output_is_unchanged() {
    assert_report_snapshots("history", "history --history history-schema-1 --top 3");
}

#[test]
fn csv_export_is_unchanged() {
    let sandbox = create_sandbox();
    capture_stdout(&sandbox, &format!("export csv {BASELINE} --output tables"));
    let read_first_rows = |path: &Path| read_text(path).split_inclusive('\n').take(6).collect();
    assert_snapshot!("export_csv", concatenate_files(&sandbox.get_path("tables"), read_first_rows));
}

#[test]
fn parquet_export_is_unchanged() {
    let sandbox = create_sandbox();
    capture_stdout(&sandbox, &format!("export parquet {BASELINE} --output tables"));
    let read_schema_and_first_row = |path: &Path| {
        let reader = SerializedFileReader::new(std::fs::File::open(path).unwrap()).unwrap();
        let mut schema = Vec::new();
        parquet::schema::printer::print_schema(&mut schema, reader.metadata().file_metadata().schema());
        let first_row = reader.into_iter().next().map(|row| row.unwrap().to_string());
        String::from_utf8(schema).unwrap() + &first_row.unwrap_or_default()
    };
    assert_snapshot!("export_parquet", concatenate_files(&sandbox.get_path("tables"), read_schema_and_first_row));
}

#[test]
fn trace_exports_are_unchanged() {
    let sandbox = create_sandbox();
    assert_snapshot!("export_folded", capture_stdout(&sandbox, &format!("export folded {BASELINE} --by-unit")));
    let timeline = capture_stdout(&sandbox, &format!("export timeline {BASELINE} --output -"));
    assert_snapshot!("export_timeline", format_json(&timeline));
    capture_stdout(&sandbox, "export perfetto --input traces/baseline/reduce.cpp.json.zst --output perfetto.json");
    let events = sandbox.read_json("perfetto.json")["traceEvents"].as_array().unwrap()[..12].to_vec();
    assert_snapshot!("export_perfetto", format_json(&Value::from(events).to_string()));
}

#[test]
fn stats_output_is_unchanged() {
    let sandbox = create_sandbox();
    assert_snapshot!("stats_text", capture_stdout(&sandbox, "stats traces/baseline --summary --top 5"));
    capture_stdout(&sandbox, "stats traces/baseline --top 3 --csv tables");
    assert_snapshot!("stats_csv", concatenate_files(&sandbox.get_path("tables"), read_text));
}

#[test]
fn summarize_output_is_unchanged() {
    let sandbox = create_sandbox();
    capture_stdout(&sandbox, "summarize traces/current --baseline-dir traces/baseline -f all -n 3 -o reports");
    let files = concatenate_files(&sandbox.get_path("reports"), read_text);
    assert_snapshot!("summarize_files", files.replace(sandbox.root.to_str().unwrap(), "/sandbox"));
    sandbox.write_file("config.json", r#"{"id": "tiles"}"#);
    let command_line =
        "ci comment --summary reports/summary.json --config config.json --artifacts-url https://example.invalid";
    assert_snapshot!("ci_comment", capture_stdout(&sandbox, command_line));
}

fn extract_page_data(page: &str) -> Value {
    let encoded = page.split_once(r#"type="application/octet-stream">"#).unwrap().1.split_once('<').unwrap().0;
    let compressed = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded).unwrap();
    serde_json::from_reader(flate2::read::GzDecoder::new(&compressed[..])).unwrap()
}

/// The page's script reads the embedded data by key, so a renamed key would leave a view empty.
#[test]
fn html_pages_embed_the_same_keys() {
    fn collect_keys(path: &str, value: &Value, keys: &mut std::collections::BTreeSet<String>) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(key, child)| collect_keys(&format!("{path}.{key}"), child, keys))
            }
            Value::Array(items) => items.iter().for_each(|child| collect_keys(&format!("{path}[]"), child, keys)),
            _ => drop(keys.insert(format!("{path}\n"))),
        }
    }
    let sandbox = create_sandbox();
    for (name, command_line) in [
        ("analyze", format!("analyze {CURRENT}")),
        ("compare", format!("compare {BASELINE} {CURRENT}")),
        ("history", "history --history history-schema-1".into()),
    ] {
        let mut keys = std::collections::BTreeSet::new();
        collect_keys("", &extract_page_data(&capture_stdout(&sandbox, &format!("{command_line} --html -"))), &mut keys);
        assert_snapshot!(format!("{name}_html_keys"), keys.into_iter().collect::<String>());
    }
}
