//! Malformed traces, JSON files that are not traces, and the size limits.

use super::{analyze_path, create_sample_trace, get_costs, get_totals};
use crate::support::{Sandbox, create_clang_trace, create_span};
use serde_json::json;

/// Returns the reason why the file `name` with `bytes` is skipped, and asserts that a valid trace beside it is
/// unaffected.
#[track_caller]
fn get_skip_reason(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let report =
        analyze_path(Sandbox::new().write_file("good.json", create_clang_trace(77, [])).write_file(name, bytes), ".");
    assert_eq!(get_totals(&report), [1, 77, 0, 0, 0, 0]);
    assert_eq!((&report["families"], &report["skipped"][0]["path"]), (&json!([]), &json!(name)));
    report["skipped"][0]["reason"].as_str().unwrap().to_owned()
}

#[test]
fn skip_reason_has_the_byte_offset() {
    let trace = create_sample_trace();
    let detail_offset = trace.find("lib::Sort<2>").unwrap();
    assert_eq!(
        get_skip_reason("a.json", &trace[..detail_offset]),
        format!("ends in the middle of an event, at byte {detail_offset}")
    );
    assert_eq!(get_skip_reason("a.json", ""), "is empty, at byte 0");
    let with_zero_bytes = trace.replace("lib::Sort<2>", &"\0".repeat(12));
    assert_eq!(
        get_skip_reason("a.json", with_zero_bytes),
        format!("has a zero byte in a string, at byte {detail_offset}")
    );
    assert_eq!(
        get_skip_reason("a.json", trace.repeat(2)),
        format!("has more data after its end, at byte {}", trace.len())
    );
    let time_offset = trace.find("2200").unwrap();
    assert_eq!(
        get_skip_reason("a.json", trace.replace("2200", "soon")),
        format!("has invalid JSON: expected a number, at byte {time_offset}")
    );
}

#[test]
fn corrupt_compression_is_reported() {
    let compressed = zstd::encode_all(create_sample_trace().as_bytes(), 1).unwrap();
    assert!(
        get_skip_reason("a.json.zst", &compressed[..compressed.len() - 20]).starts_with("cannot be read completely")
    );
    assert!(
        get_skip_reason("a.json.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xff\xff").starts_with("cannot be read completely")
    );
}

#[test]
fn file_of_zero_bytes_is_a_malformed_trace() {
    assert_eq!(get_skip_reason("a.json", [0; 4096]), "starts with zero bytes, at byte 0");
}

#[test]
fn other_json_is_ignored() {
    let sandbox = Sandbox::new();
    let linker = json!({"traceEvents": [create_span("ExecuteLinker", "", 0, 5)]}).to_string();
    for (index, other) in
        ["[1, 2]", "{}", r#"{"version": 6}"#, "// settings\n{}", r#"{"a": {"traceEvents": []}}"#, &linker]
            .iter()
            .enumerate()
    {
        sandbox.write_file(&format!("other{index}.json"), other);
    }
    sandbox.run_cli(&["analyze", "."]).assert_exit_code(1).assert_stderr_contains("found no time trace");
    let report = analyze_path(sandbox.write_file("a.json", create_sample_trace()), ".");
    assert_eq!((get_totals(&report)[0], &report["skipped"]), (1, &json!([])));
}

#[test]
fn long_names_and_deep_recursion_are_read() {
    let mut spans = vec![create_span("InstantiateClass", &format!("long<{}>", "int, ".repeat(60_000)), 9000, 10)];
    spans.extend(
        (0..4000)
            .rev()
            .map(|depth| create_span("InstantiateClass", &format!("deep<{depth}>"), depth, 8000 - 2 * depth)),
    );
    let report = analyze_path(Sandbox::new().write_file("a.json", create_clang_trace(10_000, spans)), ".");
    assert_eq!(get_costs(&report["families"]), json!({"long": [1, 10, 10], "deep": [4000, 8000, 8000]}));
}

#[test]
fn trace_over_a_limit_is_skipped() {
    let oversized_event = format!(r#"{{"traceEvents":[{{"name":"{}"}}]}}"#, "x".repeat(64 << 20));
    assert_eq!(get_skip_reason("a.json", oversized_event), "has an event longer than the limit of 64 MiB, at byte 16");
    for name in ["Source", "InstantiateClass"] {
        let nested = format!(r#"[{}"#, format!(r#"{{"name":"{name}","ts":0,"dur":9}},"#).repeat(100_001));
        assert_eq!(
            get_skip_reason("a.json", create_clang_trace(9, []).replacen('[', &nested, 1)),
            "nests its spans deeper than the limit of 100000"
        );
    }
    assert!(get_skip_reason("a.json", create_clang_trace(1 << 52, [])).contains("more than 50 days"));
    assert!(get_skip_reason("a.json", create_clang_trace(u64::MAX, [])).starts_with("has a time out of range"));
}

#[test]
fn long_names_are_truncated_or_rejected() {
    let create_trace = |count: u64, create_name: &dyn Fn(u64) -> String| {
        // Serializing these names with serde would take seconds in a debug build.
        let format_event = |index| {
            format!(
                r#"{{"name":"InstantiateClass","ts":{},"dur":5,"args":{{"detail":"{}"}}}},"#,
                index * 10,
                create_name(index)
            )
        };
        create_clang_trace(1000, []).replacen('[', &format!("[{}", (0..count).map(format_event).collect::<String>()), 1)
    };
    let padding = "a".repeat(2 << 20);
    let sandbox = Sandbox::new();
    sandbox.write_file("a.json", create_trace(2, &|index| format!("f<{padding}{index}>")));
    let report = analyze_path(&sandbox, ".");
    assert_eq!(get_costs(&report["families"]), json!({"f": [2, 10, 10]}));
    let lengths =
        report["instantiations"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap().chars().count());
    assert_eq!(lengths.collect::<Vec<_>>(), [(1 << 20) + 1; 2]);
    let table = sandbox
        .run_cli(&["summarize", ".", "-f", "template-instantiation", "--output-csv", "-"])
        .assert_success()
        .stdout;
    assert!(table.lines().count() == 3 && table.len() < 3 << 20);

    // Each name has a family and a template of 2 MiB.
    let long_families = create_trace(17, &|index| format!("f{index}{padding}<int>"));
    assert!(get_skip_reason("a.json", long_families).ends_with("exceed the limit of 64 MiB"));
}

#[test]
fn statistics_tables_name_the_traces_that_they_exclude() {
    let sandbox = Sandbox::new();
    sandbox.write_file("good.json", create_sample_trace()).write_file("cut.json", &create_sample_trace()[..100]);
    sandbox.run_cli(&["stats", ".", "--summary-output-file", "stats.txt"]).assert_success();
    assert!(
        sandbox.read_file("stats.txt").lines().any(|line| line.starts_with("WARNING") && line.contains("cut.json"))
    );
}
