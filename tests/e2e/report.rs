//! The terminal summary, the Markdown report and the JSON report.

use crate::support::synthetic_build::{GIB, PROFILE_PATH, SECOND_US, create_profile, create_traces};
use crate::support::{Sandbox, create_clang_trace, create_span};
use ck_build_profile::profile::{Profile, TimelineWarning, UnitState, UntracedReason};
use serde_json::{Value, json};

/// Returns the values of the keys `names` for each object in `rows`.
fn select_fields(rows: &Value, names: &[&str]) -> Value {
    rows.as_array().unwrap().iter().map(|row| names.iter().map(|name| row[name].clone()).collect::<Value>()).collect()
}

fn analyze_to_json(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    sandbox.run_cli(&[&["analyze", "--json", "-"], arguments].concat()).assert_success().parse_json()
}

fn find_section<'a>(markdown: &'a str, heading: &str) -> &'a str {
    let (_, rest) = markdown.split_once(heading).unwrap_or_else(|| panic!("no {heading} in\n{markdown}"));
    rest.split("\n#").next().unwrap()
}

#[test]
fn instantiation_with_several_spans_has_a_count_and_a_total() {
    let sandbox = Sandbox::new();
    let spans = [0, 20, 40].map(|start| create_span("InstantiateFunction", "convert<int>", start, 10));
    sandbox.write_file("a.cpp.json", create_clang_trace(90, spans));
    let row =
        &sandbox.run_cli(&["analyze", "a.cpp.json", "--json=-"]).assert_success().parse_json()["instantiations"][0];
    assert_eq!([&row["count"], &row["longest_us"], &row["total_us"], &row["self_us"]], [3, 10, 30, 30]);
}

#[test]
fn json_counts_nested_time_once() {
    let sandbox = create_traces();
    let report = analyze_to_json(&sandbox, &["traces", "--top", "1"]);
    assert_eq!(report["schema_version"], 1);
    assert_eq!(report["totals"]["compile_us"], 35 * SECOND_US);
    assert_eq!(report["totals"]["template_us"], 11 * SECOND_US);
    assert_eq!(
        select_fields(&report["families"], &["name", "count", "self_us", "total_us"]),
        json!([
            ["lib::Seq", 6, 6 * SECOND_US, 6 * SECOND_US],
            ["run", 3, 3 * SECOND_US, 9 * SECOND_US],
            ["Box", 1, 2 * SECOND_US, 2 * SECOND_US]
        ])
    );
    assert_eq!(
        select_fields(&report["headers"], &["path", "self_us", "total_us"]),
        json!([
            ["/src/inner.h", 9 * SECOND_US / 4, 9 * SECOND_US / 4],
            ["/src/outer.h", 3 * SECOND_US / 4, 3 * SECOND_US]
        ])
    );
    assert_eq!(select_fields(&report["templates"], &["name", "max_depth"]), json!([["lib::Seq<>", 2]]));
    assert_eq!(
        select_fields(&report["instantiations"], &["name", "longest_us"]),
        json!([["run<float>", 3 * SECOND_US]])
    );
    assert_eq!(
        select_fields(&report["passes"], &["unit", "arch"]),
        json!([["box.cpp", "host"], ["gemm.hip", "host"], ["gemm.hip", "gfx90a"], ["gemm.hip", "gfx942"]])
    );
}

#[test]
fn slow_architecture_and_its_llvm_pass_are_reported() {
    let report = analyze_to_json(&create_traces(), &["traces"]);
    assert_eq!(
        select_fields(&report["slow_architectures"], &["unit", "arch", "sibling", "cause", "cause_us"]),
        json!([["gemm.hip", "gfx942", "gfx90a", "Greedy Register Allocator", 10 * SECOND_US]])
    );
    let function = &report["functions"][0];
    assert_eq!(
        select_fields(&json!([function]), &["name", "family", "arch"]),
        json!([["kernel<256>(float*)", "kernel", "gfx942"]])
    );
    assert_eq!(function["slowest_passes"][0], json!({"name": "Greedy Register Allocator", "us": 12 * SECOND_US}));
}

#[test]
fn markdown_sections_are_ordered_and_empty_sections_are_omitted() {
    let sandbox = create_traces();
    let markdown = sandbox.run_cli(&["analyze", "traces", "--output", "-"]).assert_success().stdout;
    let headings = [
        "# Build Time Analysis Report",
        "## Executive Summary",
        "## Per-File Analysis",
        "## Compilation Phase Breakdown",
        "Most Expensive Individual Instantiations",
        "## Template Families by Total Time",
        "## Template Families by Instantiation Count",
        "## Key Insights",
        "## Detailed Statistics",
    ];
    assert!(headings.map(|heading| markdown.find(heading).expect(heading)).is_sorted());
    assert!(find_section(&markdown, "by Self Time").contains("| 1 | `lib::Seq` | 6 | 6.00 s | 54.5% | 6.00 s |"));
    assert!(find_section(&markdown, "by Total Time").contains("| 1 | `run` | 3 | 3.00 s | 27.3% | 9.00 s |"));
    for absent in ["## Build Timeline", "## Memory", "## Trace Coverage", "Report: "] {
        assert!(!markdown.contains(absent), "{absent}");
    }
}

#[test]
fn hidden_prefix_applies_to_tables_and_not_to_json() {
    let sandbox = create_traces();
    sandbox.write_file("ck-build-analysis.toml", "[code]\nhidden_prefix = \"lib::\"\n");
    let output = sandbox
        .run_cli(&["analyze", "traces", "-o", "r.md", "--json", "r.json"])
        .assert_success()
        .assert_stdout_contains("Report: r.md");
    assert!(output.stdout.lines().any(|line| line.starts_with("Seq ")), "{}", output.stdout);
    assert!(
        output.stdout.lines().count() <= 45 && output.stdout.lines().all(|line| line.chars().count() <= 120),
        "{}",
        output.stdout
    );
    assert!(sandbox.read_file("r.md").contains("| `Seq` |"));
    assert_eq!(sandbox.read_json("r.json")["families"][0]["name"], "lib::Seq");
}

#[test]
fn timeline_coverage_and_memory_are_reported() {
    let sandbox = create_profile(|_| {});
    let report = analyze_to_json(&sandbox, &[PROFILE_PATH]);
    let build = &report["build"];
    assert_eq!(build["wall_us"], 43 * SECOND_US);
    assert_eq!(select_fields(&build["critical_path"], &["name"]), json!([["config.h"], ["gemm.hip"], ["app"]]));
    assert_eq!(build["idle_tail"]["duration_us"], 40 * SECOND_US);
    assert_eq!(
        select_fields(&build["kinds"], &["kind", "total_us"]),
        json!([["compile", 42 * SECOND_US], ["link", 2 * SECOND_US], ["custom", SECOND_US]])
    );
    // The trace of box.cpp is longer than its command. The excess must not offset the untraced time of gemm.hip.
    let coverage = &report["coverage"];
    assert_eq!([&coverage["measured_us"], &coverage["traced_us"]], [42 * SECOND_US, 34 * SECOND_US]);
    assert_eq!(select_fields(&coverage["gaps"], &["unit"]), json!([["gemm.hip"]]));
    assert_eq!(
        select_fields(&report["targets"], &["name", "units", "compile_us"]),
        json!([["app", 2, 35 * SECOND_US]])
    );
    assert_eq!(report["memory"]["safe_jobs"], 1);
    assert_eq!(report["memory"]["hungriest"][0]["peak_memory_bytes"], 7 * GIB);
    assert_eq!(report["warnings"], json!([]));

    let markdown = sandbox.run_cli(&["analyze", PROFILE_PATH, "-o", "-"]).assert_success().stdout;
    assert!(markdown.contains("the traces record 81.0% of the compile commands' wall time (42.0 s)"));
    assert!(find_section(&markdown, "## Memory").contains("With 8.0 GiB of memory, the largest safe `-j` is 1."));
    assert!(find_section(&markdown, "### Critical Path").contains("| `config.h` | custom command | 0 µs | 1.00 s |"));
}

#[test]
fn each_warning_appears_in_every_format() {
    type ModifyProfile = fn(&mut Profile);
    let cases: [(&str, &str, ModifyProfile); 10] = [
        ("partial", "box.cpp` failed to compile", |profile| {
            (profile.provenance.build_failed, profile.units[0].state) = (true, UnitState::Failed)
        }),
        ("reused", "1 of 2 units come from an earlier run", |profile| profile.units[0].state = UnitState::Reused),
        ("untraced", "build with clang", |profile| {
            profile.units[0].untraced_reason = Some(UntracedReason::CompilerCannotTrace)
        }),
        ("untraced", "compiler cache", |profile| profile.units[0].untraced_reason = Some(UntracedReason::CacheHit)),
        ("shards-missing", "without 1/3 and 3/3", |profile| profile.provenance.shards = vec![(2, 3)]),
        ("coarse-granularity", "under 500 µs", |profile| profile.provenance.granularity_us = Some(500)),
        ("loaded-machine", "load 3.5 on 2 cores", |profile| {
            profile.provenance.machine.as_mut().unwrap().load_average = 3.5
        }),
        ("starved", "CPU time is only 28.6%", |profile| {
            profile.units[1].usage.as_mut().unwrap().cpu_us = 10 * SECOND_US
        }),
        ("timeline", "are unreliable", |profile| {
            profile.timeline.as_mut().unwrap().warnings = vec![TimelineWarning::Recompacted]
        }),
        ("backend-in-link", "-fgpu-rdc` is set for 1 unit", |profile| {
            profile.units[1].command = ["hipcc", "-flto=thin", "-fgpu-rdc", "-fno-lto"].map(String::from).into();
        }),
    ];
    for (kind, expected_text, modify_profile) in cases {
        let sandbox = create_profile(modify_profile);
        let output = sandbox.run_cli(&["analyze", PROFILE_PATH, "-o", "r.md", "--json", "r.json"]).assert_success();
        assert_eq!(select_fields(&sandbox.read_json("r.json")["warnings"], &["kind"]), json!([[kind]]));
        for text in [output.stderr, sandbox.read_file("r.md"), sandbox.read_file("r.json")] {
            assert!(text.contains(expected_text), "no {expected_text:?} in {text}");
        }
    }
}

#[test]
fn arch_filter_omits_per_command_metrics() {
    let report = analyze_to_json(&create_profile(|_| {}), &[PROFILE_PATH, "--arch", "gfx90a"]);
    assert_eq!(select_fields(&report["warnings"], &["kind", "arch"]), json!([["one-architecture", "gfx90a"]]));
    assert_eq!(report["totals"]["compile_us"], 8 * SECOND_US);
    assert!(report["coverage"].is_null() && report["memory"].is_null());
}

#[test]
fn gpu_source_with_only_a_host_trace_warns_of_missing_device_time() {
    let sandbox = Sandbox::new();
    let prelude = create_span("Source", "/opt/include/__clang_hip_runtime_wrapper.h", 0, 10);
    sandbox
        .write_file("k.cpp.json", create_clang_trace(100, [prelude]))
        .write_file("plain.cpp.json", create_clang_trace(100, []));
    sandbox
        .run_cli(&["analyze", "."])
        .assert_success()
        .assert_stderr_contains("Device time is missing for 1 unit (`k.cpp`)")
        .assert_stderr_contains("do not record their granularity");
}

#[test]
fn malformed_trace_makes_the_report_partial() {
    let sandbox = create_traces();
    let trace = sandbox.read_file("traces/box.cpp.json");
    sandbox.write_file("traces/box.cpp.json", &trace[..trace.len() / 2]);
    sandbox
        .run_cli(&["analyze", "traces", "--json", "r.json"])
        .assert_success()
        .assert_stdout_contains("(partial)")
        .assert_stderr_contains("box.cpp.json")
        .assert_stderr_contains("at byte");
    let report = sandbox.read_json("r.json");
    assert_eq!((&report["partial"], &report["skipped"][0]["path"]), (&json!(true), &json!("box.cpp.json")));
}

#[test]
fn names_are_escaped_in_terminal_and_markdown() {
    let sandbox = Sandbox::new();
    let spans = [
        create_span("InstantiateFunction", "operator|<int>", 0, 50),
        create_span("Source", "/a/\u{1b}[2J`<img>.h", 50, 50),
    ];
    sandbox.write_file("a.cpp.json", create_clang_trace(100, spans));
    let output = sandbox.run_cli(&["analyze", ".", "-o", "r.md"]).assert_success();
    assert!(output.stdout.contains("[2J") && !output.stdout.contains('\u{1b}'));
    let markdown = sandbox.read_file("r.md");
    assert!(markdown.contains("| `operator\\|` |") && markdown.contains("| ``/a/ [2J`<img>.h`` |"), "{markdown}");
}

#[test]
fn two_reports_cannot_share_a_destination() {
    let sandbox = create_traces();
    sandbox
        .run_cli(&["analyze", "traces", "-o", "-", "--json", "-"])
        .assert_exit_code(2)
        .assert_stderr_contains("cannot both go to -");
    sandbox.run_cli(&["analyze", "traces", "-o", "r", "--json", "./r"]).assert_exit_code(2);
    sandbox.run_cli(&["analyze", "traces", "--top", "0"]).assert_exit_code(2);
}
