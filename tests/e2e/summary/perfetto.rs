//! Tests `export perfetto`.

use super::*;

/// Exports `t/a.json` with `flags`, and returns the names of the exported events.
fn export_event_names(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let trace =
        run_command_line(sandbox, &format!("export perfetto --input t/a.json --output - --repo-root /repo {flags}"))
            .assert_success()
            .parse_json();
    trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|event| Some(event["name"].as_str()?.to_owned()))
        .collect()
}

#[test]
fn renames_events_and_copies_other_json_without_whitespace() {
    let sandbox = Sandbox::new();
    let create_trace = |header: &str, original: Value, class: &str| {
        let mut args = json!({"detail": "/repo/x/../a b.h", "more": [1.5, null]});
        args.as_object_mut().unwrap().extend(original.as_object().unwrap().clone());
        json!({"otherData": {"inputFiles": ["a \\\" b.cu"]}, "unit": 3, "traceEvents": [
            {}, {"ph": "M", "name": "thread_name", "args": {"name": "a  b\\"}},
            {"name": header, "cat": "c", "args": args},
            {"name": class, "ts": 1.25, "args": {"detail": "A", "original_name": "kept"}},
            create_span("Generating Function IR", "f", 0, 1), create_span("Source", "", 0, 1),
        ]})
    };
    sandbox.write_file("t/a.json", format!("{:#}", create_trace(HEADER_EVENT, json!({}), CLASS_EVENT)));
    let output =
        run_command_line(&sandbox, "export perfetto --input t --output out --repo-root /repo").assert_success();
    assert_eq!(output.stdout, "prepared 1 trace(s); renamed 2 event(s)\n");
    let mut expected = create_trace(
        "Processing Header File: a b.h",
        json!({"original_name": HEADER_EVENT}),
        "Instantiating Template Class: A",
    );
    assert_eq!(expected["traceEvents"].as_array_mut().unwrap().remove(0), json!({}));
    assert_eq!(sandbox.read_json("out/a.perfetto.json"), expected);
    assert_eq!(sandbox.read_file("out/a.perfetto.json").len(), expected.to_string().len());
}

#[test]
fn renames_each_listed_event() {
    let event_names = "Scanning Function Body;Instantiating Template Function;InstantiateClass;InstantiateFunction;\
        CodeGen Function;OptFunction;Source;Code Generation Function;ExecuteCompiler;Frontend;ParseClass;\
        PerformPendingInstantiations;RunPass";
    let sandbox = create_sandbox_with_events(event_names.split(';').map(|name| create_span(name, "x", 0, 1)));
    assert_eq!(
        export_event_names(&sandbox, ""),
        event_names.split(';').map(|name| format!("{name}: x")).collect::<Vec<_>>()
    );
}

#[test]
fn applies_path_prefixes_and_truncates_long_details() {
    let paths =
        ["libcudacxx/include/cuda/a", "cudax/include/b", "c/parallel/include/c", "cub/cub/d", "thrust/thrust/éé"];
    let sandbox = create_sandbox_with_events(paths.map(|path| create_span("Source", &format!("/repo/{path}"), 0, 1)));
    let to_event_names = |paths: [&str; 5]| paths.map(|path| format!("Source: {path}"));
    assert_eq!(export_event_names(&sandbox, ""), to_event_names(paths));
    assert_eq!(
        export_event_names(&sandbox, "--project cccl"),
        to_event_names(["cuda/a", "b", "c", "cub/d", "thrust/éé"])
    );
    assert_eq!(
        export_event_names(&sandbox, "--project cccl --max-detail-len 5"),
        to_event_names(["cuda...", "b", "c", "cub/d", "thru..."])
    );
}

#[test]
fn renames_both_the_begin_and_the_end_event() {
    let [[a, a_end], [b, b_end]] = [create_header_pair("/repo/a.h", 0, 9), create_header_pair("/repo/b.h", 1, 2)];
    assert_eq!(
        export_event_names(&create_sandbox_with_events([a, b, b_end, a_end]), ""),
        ["Source: a.h", "Source: b.h", "Source: b.h", "Source: a.h"]
    );
}

#[test]
fn outputs_are_named_after_their_inputs() {
    let sandbox = create_sandbox_with_events([create_span(CLASS_EVENT, "A", 0, 1)]);
    sandbox.write_file("t/sub/b.json.zst", zstd::encode_all(sandbox.read_file("t/a.json").as_bytes(), 1).unwrap());
    sandbox
        .write_file("t/truncated.json", r#"{"traceEvents":[{"#)
        .write_file("t/other.json", "[1]")
        .write_file("out/dir.d/.keep", "");
    for _ in 0..2 {
        run_command_line(&sandbox, "export perfetto --input t --output t/p")
            .assert_success()
            .assert_stdout_contains("prepared 2 trace(s)")
            .assert_stderr_contains("truncated.json");
    }
    assert_eq!(list_files(&sandbox, "t/p"), ["a.perfetto.json", "sub/b.perfetto.json"]);
    for output in ["plain", "dir.d", "named.json"] {
        run_command_line(&sandbox, &format!("export perfetto --input t/a.json --output out/{output}")).assert_success();
    }
    assert_eq!(
        list_files(&sandbox, "out"),
        ["dir.d/.keep", "dir.d/a.perfetto.json", "named.json", "plain/a.perfetto.json"]
    );
    run_command_line(&sandbox, "export perfetto --input t/p --output x")
        .assert_exit_code(1)
        .assert_stderr_contains("no JSON traces found under");
    run_command_line(&sandbox, "export perfetto --input t/a.json --output t/a.json")
        .assert_exit_code(2)
        .assert_stderr_contains("would replace the input");
    run_command_line(&sandbox, "export perfetto --input t").assert_exit_code(2);
}
