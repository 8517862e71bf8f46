//! The events that `summarize` counts, their keys and their times.

use super::*;
use crate::support::create_clang_trace;
use std::io::Write;

const TIMES: &str = "event_key total_inclusive_s total_exclusive_s";

#[test]
fn writes_every_column_with_crlf_and_minimal_quoting() {
    let sandbox = create_sandbox_with_events([
        create_span(CLASS_EVENT, "a<x, \"y\">", 0, 1_000_000),
        create_span("Work", "", 10, 250_000),
    ]);
    sandbox.write_file(
        "t/b.json",
        create_nvcc_trace(
            "/repo/b.cu",
            [0, 3].map(|index| create_span(CLASS_EVENT, "a<x, \"y\">", index << 20, 2_000_000)),
        ),
    );
    run_summarize(&sandbox, "-f template-instantiation -e");
    let expected = "rank,event_name,event_key,selected_total_s,selected_avg_per_event_s,selected_avg_per_root_tu_s,\
        selected_max_s,total_inclusive_s,avg_inclusive_per_event_s,avg_inclusive_per_root_tu_s,max_inclusive_s,\
        total_exclusive_s,avg_exclusive_per_event_s,avg_exclusive_per_root_tu_s,max_exclusive_s,event_count,\
        trace_count,root_tu_count\r\n\
        1,Instantiating Template Class,\"a<x, \"\"y\"\">\",4.750000,1.583333,2.375000,2.000000,\
        5.000000,1.666667,2.500000,2.000000,4.750000,1.583333,2.375000,2.000000,3,2,2\r\n";
    assert_eq!(sandbox.read_file("out.csv"), expected);
}

#[test]
fn only_named_complete_events_count() {
    let sandbox = create_sandbox_with_events([
        json!({"name": "bare", "ts": 0.9, "dur": 10.9}),
        json!({"name": "on lane 0", "ph": "X", "pid": 0, "tid": 0, "ts": 2, "dur": 3, "args": 7}),
        json!({"name": "instant", "ph": "i", "ts": 0, "dur": 5}),
        json!({"name": "no length", "ph": "X", "ts": 0}),
        json!({"name": "", "ph": "X", "ts": 0, "dur": 5}),
    ]);
    assert_eq!(select_cells(&run_summarize(&sandbox, "-f all"), TIMES), ["bare 10 7", "on lane 0 3 3"]);
}

#[test]
fn exclusive_time_subtracts_the_union_of_direct_children() {
    let mut other_thread_span = create_span("other thread", "", 1, 2);
    other_thread_span["tid"] = 2.into();
    let sandbox = create_sandbox_with_events([
        create_span("parent", "", 0, 100),
        create_span("first", "", 10, 30),
        create_span("overlapping", "", 30, 25),
        create_span("grandchild", "", 12, 5),
        create_span("touching", "", 100, 20),
        other_thread_span,
    ]);
    let expected =
        ["parent 100 55", "first 30 25", "overlapping 25 25", "touching 20 20", "grandchild 5 5", "other thread 2 2"];
    assert_eq!(select_cells(&run_summarize(&sandbox, "-f all"), TIMES), expected);
}

#[test]
fn later_of_two_equal_spans_is_the_parent() {
    let sandbox = create_sandbox_with_events([create_span("child", "", 0, 50), create_span("parent", "", 0, 50)]);
    assert_eq!(select_cells(&run_summarize(&sandbox, "-f all -e"), TIMES), ["child 50 50", "parent 50 0"]);
}

#[test]
fn recursive_identity_counts_once() {
    let sandbox = create_sandbox_with_events([
        create_span(CLASS_EVENT, "a", 0, 100),
        create_span("between", "", 5, 90),
        create_span(CLASS_EVENT, "a", 10, 80),
    ]);
    let rows = run_summarize(&sandbox, "-f template-instantiation");
    assert_eq!(select_cells(&rows, "total_inclusive_s total_exclusive_s event_count"), ["100 90 2"]);
}

#[test]
fn headers_outside_the_project_are_subtracted_but_not_listed() {
    let sandbox = create_sandbox_with_events([
        create_span(HEADER_EVENT, "/repo/x/../a.h", 0, 100),
        create_span(HEADER_EVENT, "/usr/include/vector", 5, 20),
        create_span(HEADER_EVENT, "/repo/build/generated.h", 30, 10),
        create_span(HEADER_EVENT, "/repository/b.h", 40, 1),
        create_span(CLASS_EVENT, "c", 50, 40),
        create_span(HEADER_EVENT, "/repo/deep.h", 55, 7),
    ]);
    assert_eq!(select_cells(&run_summarize(&sandbox, "-e"), TIMES), ["a.h 100 69", "deep.h 7 7"]);
    assert_eq!(select_cells(&run_summarize(&sandbox, "-e --exclusive-scope all"), TIMES), ["a.h 100 29", "deep.h 7 7"]);
    let all = select_cells(&run_summarize(&sandbox, "-f all --exclusive-scope same-filter"), "event_key");
    assert_eq!(all, ["a.h", "c", "/usr/include/vector", "build/generated.h", "deep.h", "/repository/b.h"]);
}

#[test]
fn clang_headers_nest_only_in_headers() {
    let sandbox = Sandbox::new();
    let headers = [create_header_pair("/repo/inner.h", 20, 30), create_header_pair("/repo/outer.h", 0, 100)].concat();
    sandbox.write_file(
        "t/a.json",
        create_clang_trace(200, headers.into_iter().chain([create_span("ParseClass", "A", 10, 50)])),
    );
    assert_eq!(select_cells(&run_summarize(&sandbox, "-e"), TIMES), ["outer.h 100 70", "inner.h 30 30"]);
}

#[test]
fn the_root_is_the_enclosing_checkout_and_links_resolve() {
    let sandbox = Sandbox::new();
    sandbox.write_file("include/a.h", "").write_file("sub/.keep", "").commit_all("start");
    std::os::unix::fs::symlink("include", sandbox.get_path("folder")).unwrap();
    std::os::unix::fs::symlink("include/a.h", sandbox.get_path("file.h")).unwrap();
    let create_header_span =
        |(index, path): (u64, &str)| create_span(HEADER_EVENT, sandbox.get_path(path).to_str().unwrap(), index * 10, 5);
    sandbox.write_file(
        "sub/a.json",
        create_nvcc_trace("a.cu", (0..).zip(["include/a.h", "folder/a.h", "file.h"]).map(create_header_span)),
    );
    let mut command = sandbox.create_command(crate::support::PROGRAM);
    CommandOutput::from_command(command.current_dir(sandbox.get_path("sub")).args([
        "summarize",
        ".",
        "--output-csv",
        "out.csv",
    ]))
    .assert_success();
    assert_eq!(
        select_cells(&read_csv(sandbox.get_path("sub/out.csv")), "event_key event_count trace_count"),
        ["include/a.h 3 1"]
    );
}

#[test]
fn relative_headers_resolve_against_the_compile_directory() {
    let sandbox = Sandbox::new();
    let trace = |path| {
        create_clang_trace(
            100,
            create_header_pair(path, 10, 30).into_iter().chain(create_header_pair("<built-in>", 50, 5)),
        )
    };
    sandbox.write_file("out/build.ninja", "").write_file("out/CMakeFiles/x.dir/a.json", trace("../include/a.h"));
    sandbox.write_file("include/a.h", "").write_file("objects/by-hand.json", trace("./include/a.h"));
    run_command_line(&sandbox, "summarize . --output-csv out.csv").assert_success();
    let rows = read_csv(sandbox.get_path("out.csv"));
    assert_eq!(select_cells(&rows, "event_name event_key total_inclusive_s trace_count"), ["Source include/a.h 60 2"]);
}

#[test]
fn sorts_by_each_metric_then_by_name_and_key() {
    let sandbox = Sandbox::new();
    let create_spans = |key, durations: &[u64], from: u64| -> Vec<Value> {
        (from..)
            .zip(durations)
            .map(|(index, &duration)| create_span(CLASS_EVENT, key, index * 1000, duration))
            .collect()
    };
    let first = [
        create_spans("total", &[30; 4], 0),
        create_spans("avg", &[70], 10),
        create_spans("max", &[80, 1], 20),
        create_spans("tu", &[50], 30),
    ];
    // The first two traces test one header in two targets, so they share a root TU.
    sandbox.write_file("t/a.json", create_nvcc_trace("/repo/build/headers/one/lib/a.h.cu", first.concat()));
    sandbox
        .write_file("t/b.json", create_nvcc_trace("/repo/build/headers/two/lib/a.h.cpp", create_spans("tu", &[50], 0)));
    sandbox.write_file("t/c.json", create_nvcc_trace("/repo/c.cu", create_spans("total", &[30], 0)));
    let get_key_order =
        |sort| select_cells(&run_summarize(&sandbox, &format!("-f all --sort {sort}")), "event_key").join(" ");
    assert_eq!(get_key_order("total"), "total tu max avg");
    assert_eq!(get_key_order("avg"), "avg tu max total");
    assert_eq!(get_key_order("avg-root-tu"), "tu max total avg");
    assert_eq!(get_key_order("max"), "max avg tu total");
    assert_eq!(
        select_cells(&run_summarize(&sandbox, "-f all -n 2"), "rank trace_count root_tu_count"),
        ["1 2 2", "2 2 1"]
    );

    let tied = [("B", "a"), ("A", "é"), ("A", "z"), ("A", "Z")];
    let sandbox =
        create_sandbox_with_events((0..).zip(tied).map(|(index, (name, key))| create_span(name, key, index * 10, 5)));
    assert_eq!(select_cells(&run_summarize(&sandbox, "-f all -n 3"), "event_name event_key"), ["A Z", "A z", "A é"]);
}

#[test]
fn total_compilation_spans_all_threads_and_is_keyed_by_root_tu() {
    let mut late = create_span("late", "", 500, 100);
    late["pid"] = 9.into();
    let sandbox = create_sandbox_with_events([create_span("early", "", 100, 50), late]);
    sandbox.write_file(
        "t/gen.json",
        create_nvcc_trace("/repo/build/headers/lib.base/lib/a.cuh.cu", [create_span("x", "", 0, 40)]),
    );
    sandbox.write_file("t/sub/clang.cpp.json", create_clang_trace(30, [create_span("Total Frontend", "", 0, 900)]));
    sandbox.write_file("t/empty.json", create_nvcc_trace("/repo/empty.cu", []));
    let rows = run_summarize(&sandbox, "-f total-compilation");
    assert_eq!(select_cells(&rows, TIMES), ["a.cu 500 500", "lib/a.cuh 40 40", "sub/clang.cpp.json 30 30"]);
    assert_eq!(rows[0]["event_name"], "Total Compilation Time");
    run_command_line(&sandbox, "summarize t -f 'Total Compilation'").assert_exit_code(1);
}

#[test]
fn malformed_trace_gives_a_warning_and_other_json_is_ignored() {
    let sandbox = create_sandbox_with_events([create_span(CLASS_EVENT, "a", 0, 10)]);
    sandbox.write_file("t/cut.json", &sandbox.read_file("t/a.json")[..90]).write_file("t/compile_commands.json", "[]");
    run_command_line(&sandbox, "export perfetto --input t --output t/copies").assert_success();
    run_command_line(&sandbox, "export perfetto --input t/a.json --output t/any-name.json").assert_success();
    for _ in 0..2 {
        let output = run_command_line(&sandbox, "summarize t -f all")
            .assert_success()
            .assert_stdout_contains("1 trace(s)")
            .assert_stderr_contains("cut.json: it ends in the middle");
        assert_eq!(output.stderr.lines().count(), 1);
    }
    let skipped = &sandbox.read_json("t/event_reports/summary.json")["skipped"];
    assert_eq!(skipped[0]["path"], sandbox.get_path("t/cut.json").to_str().unwrap());
}

#[test]
fn compressed_traces_give_the_same_names() {
    let long = format!("lib::A<{}\"\\é>", "x".repeat(200_000));
    let trace =
        create_nvcc_trace("/repo/a.cu", [create_span(CLASS_EVENT, &long, 0, 10), create_span(CLASS_EVENT, "b", 20, 5)]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(trace.as_bytes()).unwrap();
    for (name, bytes) in [
        ("t/a.json.gz", gzip.finish().unwrap()),
        ("t/a.json.zst", zstd::encode_all(trace.as_bytes(), 1).unwrap()),
        ("t/a.json", format!("\u{feff}{trace}").into_bytes()),
    ] {
        let sandbox = Sandbox::new();
        assert_eq!(select_cells(&run_summarize(sandbox.write_file(name, bytes), "-f all"), "event_key"), [&long, "b"]);
    }
}

#[test]
fn spreadsheet_formula_is_escaped() {
    let sandbox =
        create_sandbox_with_events([create_span("@name", "=HYPERLINK(\"x\")", 0, 10), create_span("-x", "+1", 20, 5)]);
    assert_eq!(
        select_cells(&run_summarize(&sandbox, "-f all"), "event_name event_key"),
        ["'@name '=HYPERLINK(\"x\")", "'-x '+1"]
    );
}

#[test]
fn renamed_export_is_not_read_as_a_trace() {
    let sandbox = Sandbox::new();
    sandbox.write_file(
        "t/a.json",
        crate::support::create_clang_trace(100, [create_span("InstantiateClass", "A<int>", 0, 10)]),
    );
    run_command_line(&sandbox, "export perfetto --input t/a.json --output t/pretty.json").assert_success();
    assert_eq!(
        run_command_line(&sandbox, "analyze t --json -").assert_success().parse_json()["totals"]["compile_us"],
        100
    );
}

#[test]
fn any_host_compiler_name_matches_and_only_stats_reads_a_pipe() {
    let sandbox = create_sandbox_with_events([create_span("g++-12 (compiling)", "", 0, 7)]);
    assert_eq!(select_cells(&run_summarize(&sandbox, "-f host-compiler"), "selected_total_s"), ["7"]);
    let run_piped = |arguments: &str| {
        let script = format!("cat t/a.json | $0 {arguments} /dev/stdin");
        CommandOutput::from_command(sandbox.create_command("sh").args(["-c", &script, crate::support::PROGRAM]))
    };
    run_piped("stats").assert_success().assert_stdout_contains("g++-12 (compiling)");
    run_piped("summarize -f host-compiler -o piped").assert_exit_code(1).assert_stderr_contains("must be a file");
}

#[test]
fn clang_units_under_a_headers_directory_have_distinct_keys() {
    let sandbox = Sandbox::new();
    for directory in ["x", "y"] {
        sandbox.write_file(&format!("t/headers/{directory}/a.json"), crate::support::create_clang_trace(100, []));
    }
    assert_eq!(
        select_cells(&run_summarize(&sandbox, "-f total-compilation"), "event_key"),
        ["headers/x/a.json", "headers/y/a.json"]
    );
}
