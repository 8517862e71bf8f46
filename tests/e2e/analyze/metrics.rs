//! The metrics of synthetic traces with known nesting.

use super::{analyze_path, create_sample_trace, get_costs, get_totals, remove_provenance};
use crate::support::{CommandOutput, PROGRAM, Sandbox, create_clang_trace, create_span};
use serde_json::json;

#[test]
fn no_time_is_counted_twice() {
    let report = analyze_path(Sandbox::new().write_file("a.cpp.json", create_sample_trace()), ".");
    assert_eq!(get_totals(&report), [1, 10_000, 5950, 3000, 2000, 3]);
    assert_eq!(get_costs(&report["families"]), json!({"lib::Sort": [2, 1000, 1000], "größe::run": [1, 1000, 2000]}));
    assert_eq!(get_costs(&report["headers"]), json!({"/src/inner.h": [1, 200, 200], "C:/src/outer.h": [1, 700, 900]}));
    let phases = get_costs(&report["phases"]);
    let self_times =
        ["Frontend", "InstantiateFunction", "Backend", "(unattributed)"].map(|name| phases[name][1].clone());
    assert_eq!(self_times, [3950, 700, 1500, 1050]);
}

#[test]
fn equal_and_partly_overlapping_spans_nest_per_thread() {
    let mut other_thread = create_span("InstantiateClass", "inner<2>", 100, 50);
    other_thread["tid"] = 2.into();
    let spans = [
        create_span("InstantiateClass", "inner<1>", 100, 50),
        create_span("InstantiateClass", "outer<1>", 100, 50),
        other_thread,
        create_span("InstantiateClass", "parent<1>", 200, 100),
        create_span("InstantiateClass", "overhang<1>", 280, 30),
    ];
    let report = analyze_path(Sandbox::new().write_file("a.json", create_clang_trace(1000, spans)), "a.json");
    let expected =
        json!({"inner": [2, 100, 100], "outer": [1, 0, 50], "parent": [1, 80, 100], "overhang": [1, 20, 20]});
    assert_eq!(get_costs(&report["families"]), expected);
}

#[test]
fn device_passes_join_their_unit() {
    let sandbox = Sandbox::new();
    sandbox
        .write_file("k.hip.json", create_clang_trace(100, []))
        .write_file("k.hip-hip-amdgcn-amd-amdhsa-gfx942.json", create_clang_trace(700, []));
    let passes = analyze_path(&sandbox, ".")["passes"].clone();
    let passes: Vec<_> =
        passes.as_array().unwrap().iter().map(|pass| json!([pass["unit"], pass["arch"], pass["compile_us"]])).collect();
    assert_eq!(passes, [json!(["k.hip", "host", 100]), json!(["k.hip", "gfx942", 700])]);
}

#[test]
fn concurrent_nvcc_tools_count_once() {
    let mut events = vec![json!({})];
    for (pid, thread, name, start, duration) in [
        (1, "k.cu", "g++ (preprocessing 1)", 10, 90),
        (2, "k.cu [compute_80]", "CUDA C++ Front-End", 100, 400),
        (3, "k.cu [compute_90]", "CUDA C++ Front-End", 300, 400),
        (4, "k.cu [sm_90]", "Total PTXAS Time", 750, 250),
    ] {
        events.push(json!({"ph": "X", "pid": pid, "tid": 0, "name": name, "ts": start, "dur": duration}));
        events.push(json!({"ph": "M", "pid": pid, "tid": 0, "name": "thread_name", "args": {"name": thread}}));
    }
    let name = "Instantiating Template Function";
    events.push(
        json!({"ph": "X", "pid": 2, "name": name, "ts": 150, "dur": 60, "args": {"detail": "load [load<int>()]"}}),
    );
    let trace = json!({"otherData": {"inputFiles": ["k.cu"]}, "traceEvents": events});
    let report = analyze_path(Sandbox::new().write_file("k.cu.json", trace.to_string()), ".");
    assert_eq!(get_totals(&report), [1, 990, 800, 250, 60, 1]);
    assert_eq!(get_costs(&report["families"]), json!({"load": [1, 60, 60]}));
    let passes: Vec<_> =
        report["passes"].as_array().unwrap().iter().map(|pass| json!([pass["arch"], pass["compile_us"]])).collect();
    assert_eq!(passes, [json!(["host", 140]), json!(["sm_80", 400]), json!(["sm_90", 650])]);
}

#[test]
fn report_is_independent_of_the_thread_count() {
    let sandbox = Sandbox::new();
    // All durations are equal, so a tie that is broken by thread order changes the report.
    let create_spans = |unit: u64, count: u64, padding: usize| {
        (0..count).map(move |index| {
            let name = format!("f{}<{}{index}>", (index * 7 + unit) % 40, "x".repeat(padding));
            create_span(
                ["InstantiateClass", "Source", "InstantiateFunction"][index as usize % 3],
                &name,
                index * 300,
                250,
            )
        })
    };
    for unit in 0..12 {
        sandbox.write_file(&format!("u{unit}.json"), create_clang_trace(100_000, create_spans(unit, 90, 0)));
    }
    // These traces are large enough to be read in parallel chunks.
    sandbox.write_file(
        "large.json",
        create_clang_trace(
            900_000,
            create_spans(0, 900, 20_000).filter(|span| span["name"] != "Source").chain(create_spans(1, 900, 0)),
        ),
    );
    sandbox.write_file(
        "larger.json",
        create_clang_trace(900_000, create_spans(0, 1500, 20_000).filter(|span| span["name"] != "Source")),
    );
    let analyze_with_threads = |thread_count| {
        let mut command = sandbox.create_command(PROGRAM);
        remove_provenance(
            CommandOutput::from_command(
                command.args(["analyze", ".", "--json", "-"]).env("RAYON_NUM_THREADS", thread_count),
            )
            .assert_success()
            .parse_json(),
        )
    };
    assert!(analyze_with_threads("1") == analyze_with_threads("7"));
}
