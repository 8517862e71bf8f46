//! `summarize --baseline-dir`.

use super::*;

const IMPACT: &str = "event_key baseline_impact_s current_impact_s";

fn create_trace_pair(baseline: impl IntoIterator<Item = Value>, current: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = create_sandbox_with_events(current);
    sandbox.write_file("base/a.json", create_nvcc_trace("/repo/a.cu", baseline));
    sandbox
}

/// Compares `t/` with `base/`. Returns the worse rows, the better rows and the command output.
fn run_comparison(sandbox: &Sandbox, flags: &str) -> (Vec<Row>, Vec<Row>, CommandOutput) {
    let output =
        run_command_line(sandbox, &format!("summarize t --baseline-dir base --repo-root /repo -o out {flags}"))
            .assert_success();
    let comparison = &sandbox.read_json("out/summary.json")["slices"][0]["comparison"];
    let rows = |direction: &str| read_csv(comparison[direction]["csv"].as_str().unwrap());
    (rows("worse"), rows("better"), output)
}

#[test]
fn writes_both_reports_and_both_directions() {
    let sandbox = create_trace_pair(
        [create_span(CLASS_EVENT, "a", 0, 300), create_span(CLASS_EVENT, "same", 1000, 5)],
        [
            create_span(CLASS_EVENT, "a", 0, 200),
            create_span("child", "", 5, 50),
            create_span(CLASS_EVENT, "a", 300, 200),
            create_span(CLASS_EVENT, "same", 1000, 5),
        ],
    );
    run_comparison(&sandbox, "-f template-instantiation --sort avg --tag pr");
    let stem = "top-15-template-instantiation-inclusive-by-avg";
    let [better, worse] = ["better", "worse"].map(|direction| format!("comparison/{stem}-{direction}-pr.csv"));
    let [baseline, current] = ["baseline", "current"].map(|side| format!("{side}/{stem}-pr.csv"));
    assert_eq!(list_files(&sandbox, "out"), [&baseline, &better, &worse, &current, "summary.json"]);
    let header = "rank,event_name,event_key,baseline_impact_s,current_impact_s,impact_delta_s,impact_magnitude_s,\
        baseline_selected_s,current_selected_s,selected_delta_s,selected_magnitude_s,baseline_total_inclusive_s,\
        current_total_inclusive_s,baseline_total_exclusive_s,current_total_exclusive_s,baseline_event_count,\
        current_event_count,matched_trace_count\r\n";
    let row = "1,Instantiating Template Class,a,0.000300,0.000400,0.000100,0.000100,0.000300,0.000200,-0.000100,\
        0.000100,0.000300,0.000400,0.000300,0.000400,1,2,1\r\n";
    assert_eq!(sandbox.read_file(&format!("out/{better}")), header);
    assert_eq!(sandbox.read_file(&format!("out/{worse}")), format!("{header}{row}"));

    let summary = sandbox.read_json("out/summary.json");
    let (slice, out) = (&summary["slices"][0], sandbox.get_path("out"));
    assert_eq!([&summary["mode"], &summary["baseline_dir"]], [&json!("comparison"), &json!(sandbox.get_path("base"))]);
    assert_eq!(slice["reports"]["baseline"], json!({"csv": out.join(baseline), "row_count": 2}));
    assert_eq!(slice["comparison"]["better"], json!({"csv": out.join(better), "row_count": 0, "rows": []}));
    let row = &slice["comparison"]["worse"]["rows"][0];
    assert_eq!(json!([row["rank"], row["selected_delta_s"], row["current_event_count"]]), json!([1, "-0.000100", 2]));
    assert_eq!((row.as_object().unwrap().len(), slice.get("warnings")), (18, None));
}

#[test]
fn changes_above_the_threshold_are_ordered_by_delta() {
    let times = |times: [u64; 5]| {
        (0..)
            .zip(["a", "b", "c", "d", "e"])
            .map(move |(index, key)| create_span(CLASS_EVENT, key, index << 12, times[index as usize]))
    };
    let sandbox = create_trace_pair(times([900, 10, 10, 400, 400]), times([1149, 310, 310, 151, 100]));
    let (worse, better, _) = run_comparison(&sandbox, "-f all --sort max");
    assert_eq!(
        [select_cells(&worse, "event_key"), select_cells(&better, "event_key")],
        [vec!["b", "c", "a"], vec!["e", "d"]]
    );
    // 0.000249 × 10⁶ is slightly less than 249 in floating point.
    let (worse, better, _) = run_comparison(&sandbox, "-f all --threshold 0.000249 -n 1");
    assert_eq!([select_cells(&worse, IMPACT), select_cells(&better, IMPACT)], [["b 10 310"], ["e 400 100"]]);
    assert_eq!(run_comparison(&sandbox, "-f all --threshold 0.000249").1.len(), 1);
}

#[test]
fn unmatched_event_time_stays_in_its_parent() {
    let sandbox = create_trace_pair(
        [
            create_span(HEADER_EVENT, "/old/a.h", 0, 100),
            create_span(HEADER_EVENT, "/old/both.h", 5, 20),
            create_span("Work", "", 70, 10),
        ],
        [
            create_span(HEADER_EVENT, "/repo/a.h", 0, 140),
            create_span(HEADER_EVENT, "/repo/both.h", 5, 20),
            create_span(HEADER_EVENT, "/repo/new.h", 30, 40),
            create_span("Work", "", 70, 10),
        ],
    );
    let (worse, _, output) = run_comparison(&sandbox, "-e --baseline-repo-root /old");
    assert_eq!(select_cells(&worse, IMPACT), ["a.h 80 120"]);
    assert!(output.stderr.contains("0 baseline key(s) and 1 current key(s) occur on only one side"), "{output:?}");
    assert_eq!(
        select_cells(&run_comparison(&sandbox, "-e --baseline-repo-root /old --exclusive-scope all").0, IMPACT),
        ["a.h 70 110"]
    );
    let current = read_csv(sandbox.get_path("out/current/top-15-file-processing-exclusive-same-filter-by-total.csv"));
    assert_eq!(select_cells(&current, "event_key total_exclusive_s"), ["a.h 80", "new.h 40", "both.h 20"]);
}

#[test]
fn traces_pair_by_relative_path_regardless_of_compression() {
    let sandbox = create_trace_pair([create_span(CLASS_EVENT, "a", 0, 10)], [create_span(CLASS_EVENT, "a", 0, 15)]);
    let clang = |us| crate::support::create_clang_trace(us, [create_span(CLASS_EVENT, "a", 0, us)]);
    sandbox.write_file("t/sub/b.json", clang(30)).write_file("t/only.json", clang(500));
    sandbox.write_file("base/sub/b.json.zst", zstd::encode_all(clang(20).as_bytes(), 1).unwrap());
    let (worse, _, output) = run_comparison(&sandbox, "-f template-instantiation");
    assert_eq!(select_cells(&worse, "baseline_impact_s current_impact_s matched_trace_count"), ["30 45 2"]);
    assert!(output.stderr.contains("0 baseline trace(s) and 1 current trace(s) are unpaired"), "{output:?}");
    assert_eq!(
        select_cells(&run_comparison(&sandbox, "-f total-compilation").0, IMPACT),
        ["sub/b.json 20 30", "a.cu 10 15"]
    );
    assert_eq!(sandbox.read_json("out/summary.json")["slices"][0]["comparison"]["matched_trace_count"], 2);
}

#[test]
fn nested_baseline_directory_is_excluded_from_current_traces() {
    let sandbox = create_sandbox_with_events([create_span(CLASS_EVENT, "a", 0, 15)]);
    sandbox.write_file("t/base/a.json", sandbox.read_file("t/a.json"));
    run_command_line(&sandbox, "summarize t --baseline-dir t/base -f all")
        .assert_success()
        .assert_stdout_contains("1 baseline and 1 current trace(s), 1 paired");
}

#[test]
fn warns_in_order_when_there_is_nothing_to_compare() {
    let sandbox = create_trace_pair([create_span(CLASS_EVENT, "old", 0, 10)], [create_span(CLASS_EVENT, "new", 0, 10)]);
    let assert_warnings = |flags, expected: &[&str]| {
        let output = run_comparison(&sandbox, flags).2;
        let warnings = sandbox.read_json("out/summary.json")["slices"][0]["warnings"].as_array().unwrap().clone();
        assert_eq!(warnings.len(), expected.len());
        for (warning, text) in warnings.iter().zip(expected) {
            assert!(warning.as_str().unwrap().contains(text) && output.stdout.contains(text), "{warning}");
        }
    };
    let empty =
        ["baseline", "current"].map(|side| format!("{side} report matched no events for this slice (filter 'zz')"));
    assert_warnings("-f zz", &[&empty[0], &empty[1], "no comparable event keys"]);
    assert_warnings("-f all", &["no comparable event keys"]);
    std::fs::rename(sandbox.get_path("base/a.json"), sandbox.get_path("base/b.json")).unwrap();
    assert_warnings("-f all", &["no matching trace files"]);
}
