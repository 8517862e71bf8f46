//! The pull request comment of `ci comment`.

use super::*;

const COMMAND: &str = "ci comment --summary s.json --config c.json --artifacts-url 'https://example.invalid/a (1)'";

fn create_sandbox(summary: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("s.json", summary.to_string()).write_file("c.json", r#"{"id": "x"}"#);
    sandbox
}

fn create_row(name: &str, key: &str) -> Value {
    json!({
        "rank": 1, "event_name": name, "event_key": key, "impact_magnitude_s": "0.5", "selected_delta_s": "-0.1",
        "baseline_selected_s": "1.0", "current_selected_s": "0.9", "matched_trace_count": 2,
    })
}

fn create_compared_slice(direction: &str, rows: Vec<Value>) -> Value {
    create_slice("s", json!({"comparison": {direction: {"rows": rows}}}))
}

#[test]
fn renders_warnings_regressions_improvements_and_children() {
    let comparison =
        json!({"worse": {"rows": [create_row("<b>&|", "`a|b\n``")]}, "better": {"rows": [create_row("Bare", "")]}});
    let child = create_slice(
        "child",
        json!({"title": "A <i>", "filter": "a`|b", "warnings": ["x < y"], "comparison": comparison}),
    );
    let empty = create_slice("empty", json!({"children": [{}]}));
    let sandbox = create_sandbox(json!({"slices": [create_slice("parent", json!({"children": [empty, child]}))]}));
    let config = json!({"id": "x", "name": "N", "baseline_ref": "main", "preset": "p", "targets": ["a", "b"], "gpu": "g", "launch_args": "l|m"});
    sandbox.write_file("c.json", config.to_string());
    let expected = r#"<!-- cccl-compile-time-bench: x -->
## ⏱️ CCCL compile-time benchmark comparison: N

**Result:** 1 regression row(s), 1 improvement row(s) above threshold. 1 warning(s).

| Run | Value |
| --- | --- |
| Config | `x` |
| Baseline | `main` |
| Preset | `p` |
| Targets | `a, b` |
| GPU / launch args | `g` / `l\|m` |

**Artifacts:** [reports and traces](https://example.invalid/a%20%281%29)

### parent

`-f all` `inclusive` `--sort total`

#### A &lt;i&gt;

``-f a`|b`` `inclusive` `--sort total`

<details open>
<summary><strong>⚠️ A &lt;i&gt; — Warnings</strong></summary>

- x &lt; y

</details>

<details>
<summary><strong>🔴 A &lt;i&gt; — Regressions</strong></summary>

| Rank | Regression impact | Selected Δ | Baseline | Current | Event | Matched traces |
| ---: | ---: | ---: | ---: | ---: | --- | ---: |
| 1 | `0.5` | `-0.1` | `1.0` | `0.9` | &lt;b&gt;&amp;\|: ``` `a\|b `` ``` | 2 |

</details>

<details>
<summary><strong>🟢 A &lt;i&gt; — Improvements</strong></summary>

| Rank | Improvement impact | Selected Δ | Baseline | Current | Event | Matched traces |
| ---: | ---: | ---: | ---: | ---: | --- | ---: |
| 1 | `0.5` | `-0.1` | `1.0` | `0.9` | Bare | 2 |

</details>
"#;
    assert_eq!(run_command_line(&sandbox, COMMAND).assert_success().stdout, expected);
    run_command_line(&sandbox, &format!("{COMMAND} -o new/comment.md")).assert_success();
    assert_eq!(sandbox.read_file("new/comment.md"), expected);
}

#[test]
fn any_field_may_be_absent() {
    for summary in [json!({}), json!({"slices": [{}, {"comparison": {"worse": {}}, "children": [{}]}, 3]})] {
        let comment = run_command_line(&create_sandbox(summary), COMMAND)
            .assert_success()
            .assert_stdout_contains("comparison: x\n")
            .assert_stdout_contains("above threshold.\n")
            .stdout;
        assert!(
            comment.ends_with(")\n\nNo compile-time benchmark changes exceeded the configured thresholds.\n"),
            "{comment}"
        );
    }
    let deep = (0..5).fold(create_compared_slice("worse", vec![json!({})]), |child, _| json!({"children": [child]}));
    run_command_line(&create_sandbox(json!({"slices": [deep]})), COMMAND)
        .assert_success()
        .assert_stdout_contains("\n##### Slice\n")
        .assert_stdout_contains("\n###### s\n");
}

#[test]
fn the_marker_and_title_follow_the_project() {
    let sandbox = create_sandbox(json!({}));
    let get_first_lines = |flags| {
        run_command_line(&sandbox, &format!("{COMMAND} {flags}"))
            .assert_success()
            .stdout
            .lines()
            .take(2)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(get_first_lines("--project cccl"), get_first_lines(""));
    assert_eq!(
        get_first_lines("--project ck"),
        "<!-- ck-compile-time-bench: x --> ## ⏱️ ck compile-time benchmark comparison: x"
    );
    assert!(get_first_lines("--project generic").starts_with("<!-- generic-compile-time-bench: x -->"));
    sandbox.write_file("ck-build-analysis.toml", "[ci]\ncomment_marker = 'mine'\ncomment_title = 'Build time'");
    assert_eq!(get_first_lines(""), "<!-- mine: x --> ## ⏱️ Build time: x");
}

#[test]
fn long_comment_is_trimmed_with_a_note() {
    let rows = |count: usize, width| {
        (0..count).map(|n| create_row("E", &format!("k{n}:{}", "é".repeat(width)))).collect::<Vec<_>>()
    };
    let summary = json!({"slices": [create_compared_slice("worse", rows(2000, 100)), create_compared_slice("better", rows(2, 70_000))]});
    let output = run_command_line(&create_sandbox(summary), COMMAND)
        .assert_success()
        .assert_stdout_contains("2000 regression row(s)")
        .assert_stdout_contains("was trimmed")
        .assert_stdout_contains("é…` | 2 |");
    assert!((64_000..=65_536).contains(&output.stdout.chars().count()) && output.stdout.ends_with("</details>\n"));
}

#[test]
fn without_a_summary_the_comment_reports_a_failure() {
    let sandbox = create_sandbox(json!({}));
    std::fs::remove_file(sandbox.get_path("s.json")).unwrap();
    let output = run_command_line(&sandbox, COMMAND)
        .assert_exit_code(1)
        .assert_stderr_contains("cannot read s.json")
        .assert_stdout_contains("the benchmark failed");
    assert!(output.stdout.starts_with("<!-- cccl-compile-time-bench: x -->\n"), "{output:?}");
    run_command_line(sandbox.write_file("c.json", "{}"), COMMAND)
        .assert_exit_code(2)
        .assert_stderr_contains("missing field `id`");
    run_command_line(sandbox.write_file("c.json", "[]"), COMMAND)
        .assert_exit_code(2)
        .assert_stderr_contains("must be a JSON object");
}

#[test]
fn skipped_trace_is_a_warning_and_matrix_entry_is_a_valid_config() {
    let sandbox = create_sandbox(json!({"skipped": [{"path": "a.json", "reason": "is empty"}]}));
    sandbox.write_file("c.json", json!({"id": "x", "targets_json": r#"["a","b"]"#}).to_string());
    run_command_line(&sandbox, COMMAND)
        .assert_success()
        .assert_stdout_contains("1 warning(s)")
        .assert_stdout_contains("- a.json: it is empty")
        .assert_stdout_contains("| Targets | `a, b` |");
}
