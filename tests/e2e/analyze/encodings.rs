//! The encodings, compressions and file types in which a trace is accepted.

use super::{analyze_path, create_sample_trace, get_totals, remove_provenance};
use crate::support::{CommandOutput, PROGRAM, Sandbox};
use serde_json::Value;
use std::io::Write;

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn compress_zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[test]
fn every_encoding_gives_the_same_report() {
    let trace = create_sample_trace();
    let analyze_file =
        |name: &str, bytes: &[u8]| remove_provenance(analyze_path(Sandbox::new().write_file(name, bytes), "."));
    let expected = analyze_file("a.json", trace.as_bytes());
    let mut document: Value = serde_json::from_str(&trace).unwrap();
    let indented = serde_json::to_string_pretty(&document).unwrap().replace('\n', "\r\n");
    document["traceEvents"].as_array_mut().unwrap().reverse();
    let as_floats = regex::Regex::new(r#"("ts"|"dur"):(\d+)"#).unwrap().replace_all(&trace, "$1:$2.0");
    let (first, second) = trace.as_bytes().split_at(200);
    let encodings: [(&str, &str, Vec<u8>); 11] = [
        ("gzip", "a.json.gz", compress_gzip(trace.as_bytes())),
        ("gzip in two members", "a.json.gz", [compress_gzip(first), compress_gzip(second)].concat()),
        ("zstd", "a.json.zst", compress_zstd(trace.as_bytes())),
        ("zstd in two frames", "a.json.zst", [compress_zstd(first), compress_zstd(second)].concat()),
        ("zstd under a plain name", "a.json", compress_zstd(trace.as_bytes())),
        ("indented", "a.json", format!("\n{indented}\n").into()),
        ("reordered", "a.json", document.to_string().into()),
        ("times as floats", "a.json", as_floats.as_bytes().into()),
        (
            "ASCII only",
            "a.json",
            trace.replace('ö', "\\u00f6").replace('😀', "\\ud83d\\ude00").replace('<', "\\u003c").into(),
        ),
        ("byte order mark", "a.json", format!("\u{feff}{trace}").into()),
        ("UTF-16", "a.json", format!("\u{feff}{trace}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    for (description, name, bytes) in encodings {
        assert_eq!(analyze_file(name, &bytes), expected, "{description}");
    }
}

#[test]
fn a_trace_beside_its_compressed_copy_counts_once() {
    let sandbox = Sandbox::new();
    sandbox
        .write_file("a.json", create_sample_trace())
        .write_file("a.json.zst", compress_zstd(create_sample_trace().as_bytes()));
    assert_eq!(get_totals(&analyze_path(&sandbox, "."))[..2], [1, 10_000]);
    assert_eq!(sandbox.read_file("a.json"), create_sample_trace());
}

#[test]
fn pipe_is_read_as_an_argument_and_ignored_in_a_directory() {
    let sandbox = Sandbox::new();
    sandbox.write_file("a.json", create_sample_trace()).run_tool("mkfifo", &["fifo.json"]);
    assert_eq!(get_totals(&analyze_path(&sandbox, "."))[0], 1);
    let shell_arguments = ["-c", r#"cat a.json | "$0" analyze /dev/stdin --json -"#, PROGRAM];
    assert_eq!(
        get_totals(
            &CommandOutput::from_command(sandbox.create_command("sh").args(shell_arguments))
                .assert_success()
                .parse_json()
        )[1],
        10_000
    );
}

#[test]
fn many_paths_give_a_short_title() {
    let sandbox = Sandbox::new();
    let paths = ["a.json", "b.json", "c.json", "d.json", "e.json"];
    for path in paths {
        sandbox.write_file(path, create_sample_trace());
    }
    let stdout = sandbox.run_cli(&[&["analyze"], &paths[..]].concat()).assert_success().stdout;
    assert_eq!(
        stdout.lines().next(),
        Some("a.json, b.json, c.json and 2 more: 5 translation units in 5 compiler passes")
    );
}
