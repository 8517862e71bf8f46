//! The file names, `summary.json` and errors of `summarize`.

use super::*;

fn create_sandbox() -> Sandbox {
    create_sandbox_with_events([create_span(HEADER_EVENT, "/repo/a.h", 0, 10)])
}

#[test]
fn file_names_join_the_slugged_flags() {
    let sandbox = create_sandbox();
    let long = format!("-f 'a.h|{}'", "x".repeat(300));
    for (flags, name) in [
        ("", "top-15-file-processing-inclusive-by-total.csv"),
        ("-e", "top-15-file-processing-exclusive-same-filter-by-total.csv"),
        (
            "-f all -e -n 9 -n 3 --sort avg-root-tu --tag ' PR #12/x '",
            "top-3-all-exclusive-all-by-avg-root-tu-pr-12-x.csv",
        ),
        ("-f '^|$' -i", "top-15-regex-report-inclusive-by-total.csv"),
        (&long, "top-15-regex-a.h-xxx"),
    ] {
        let path = sandbox.get_path("t/event_reports").join(name);
        run_command_line(&sandbox, &format!("summarize t --repo-root /repo {flags}"))
            .assert_success()
            .assert_stdout_contains(path.to_str().unwrap());
    }
    assert_eq!(list_files(&sandbox, "t/event_reports").len(), 6);
}

#[test]
fn the_manifest_has_sorted_keys_and_absolute_paths() {
    let sandbox = create_sandbox();
    run_command_line(&sandbox, "summarize t --repo-root /repo -f ' ALL' -e -o out --output-csv new/exact.csv")
        .assert_success()
        .assert_stdout_contains("summary.json");
    let expected = json!({
        "baseline_dir": null, "baseline_repo_root": "/repo", "mode": "single", "repo_root": "/repo", "schema_version": 1,
        "slices": [{
            "children": [], "exclusive_scope": "all", "filter": " ALL", "filter_label": "all", "id": "all",
            "output_dir": sandbox.get_path("out"), "reports": {"current": {"csv": sandbox.get_path("new/exact.csv"), "row_count": 1}},
            "sort": "total", "threshold_s": 0.0, "timing": "exclusive", "title": "every timed event", "top": 15,
        }],
        "trace_dir": sandbox.get_path("t"),
    });
    assert_eq!(sandbox.read_file("out/summary.json"), format!("{expected:#}\n"));
    run_command_line(&sandbox, "summarize t -f all -o out --tag 'My Tag'").assert_success();
    let slice = &sandbox.read_json("out/summary.json")["slices"][0];
    assert_eq!([&slice["id"], &slice["title"]], ["my-tag", "My Tag"]);
}

#[test]
fn csv_can_be_written_to_stdout() {
    let output = run_command_line(&create_sandbox(), "summarize t -f all --output-csv -").assert_success();
    assert!(output.stdout.starts_with("rank,") && output.stdout.lines().count() == 2, "{output:?}");
}

#[test]
fn bad_usage_exits_2_before_any_file_is_written() {
    let sandbox = create_sandbox();
    let all = "-f all -e -n 3 --sort max --threshold 1 --exclusive-scope all --scope-filter x --tag t";
    for (flags, message) in [
        ("", "<TRACE_DIR>"),
        ("t -i -e", "cannot be used with"),
        ("t -n 0", "must be a positive integer"),
        ("t -n -1", "must be a positive integer"),
        ("t --sort median", "avg-root-tu"),
        ("t --threshold 0.5", "--threshold can only be used together with --baseline-dir"),
        ("t --baseline-dir t --threshold -1", "non-negative"),
        ("t --baseline-dir t --threshold nan", "non-negative"),
        ("t --baseline-dir t --output-csv x.csv", "--baseline-dir"),
        ("t --slices s.json --output-csv x.csv", "--output-csv"),
        ("t -f '('", "--filter: invalid regex `(`"),
        ("t --scope-filter '['", "--scope-filter: invalid regex"),
        (
            &format!("t --slices s.json {all}"),
            "--filter, --exclusive, --top, --sort, --threshold, --exclusive-scope, --scope-filter, --tag",
        ),
    ] {
        run_command_line(&sandbox, &format!("summarize {flags}")).assert_exit_code(2).assert_stderr_contains(message);
    }
    assert_eq!(list_files(&sandbox, ""), ["t/a.json"]);
    run_command_line(&sandbox, "summarize t -f all --threshold 0").assert_success();
}

#[test]
fn missing_data_exits_1_with_its_likely_cause() {
    let sandbox = create_sandbox();
    sandbox.write_file("none/other.json", "{}");
    let none = format!("no JSON traces found under {}", sandbox.get_path("none").display());
    run_command_line(&sandbox, "summarize none").assert_exit_code(1).assert_stderr_contains(&none);
    run_command_line(&sandbox, "summarize t --baseline-dir none").assert_exit_code(1).assert_stderr_contains(&none);
    run_command_line(&sandbox, "summarize absent")
        .assert_exit_code(1)
        .assert_stderr_contains("no JSON traces found under")
        .assert_stderr_contains("does not exist");
    run_command_line(&sandbox, "summarize t")
        .assert_exit_code(1)
        .assert_stderr_contains("no events matched filter 'file-processing' in 1 trace(s)")
        .assert_stderr_contains("--repo-root");
    run_command_line(&sandbox, "summarize t -f fronted")
        .assert_exit_code(1)
        .assert_stderr_contains("did you mean `frontend`?");
    run_command_line(&sandbox, "summarize t -f optimizer --project cccl")
        .assert_exit_code(1)
        .assert_stderr_contains("--scope-filter ''");
}
