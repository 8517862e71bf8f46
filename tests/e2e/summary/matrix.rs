//! `ci matrix` and the skip tag.

use super::*;

const MATRIX: &str = "
other: {12.0: [a]}
shared: &shared {timing: exclusive, sort: total, top: 15}
compile_time:
  nightly: ~
  pull_request:
    - id: headers
      name: 'Headers: all, \"base\"'
      gpu: t4
      launch_args: --cuda 13
      baseline_ref: origin/main
      preset: dev
      targets: [a, b]
      slices:
        - children:
            - {<<: *shared, id: c, title: C, filter: all, threshold: 1, children: []}
          exclusive_scope: all
          scope_filter: ''
          threshold: 0.2
          <<: *shared
          filter: file-processing
          title: Files
          id: files
";

fn create_entry(overrides: Value) -> Value {
    let mut entry = json!({
        "id": "x", "name": "X", "gpu": "g", "launch_args": "l", "baseline_ref": "main", "preset": "p",
        "targets": ["t"], "slices": [create_slice("s", json!({}))],
    });
    entry.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    entry
}

fn run_matrix(entries: Value) -> CommandOutput {
    run_command_line(
        Sandbox::new().write_file("m.yaml", json!({"compile_time": {"pull_request": entries}}).to_string()),
        "ci matrix m.yaml",
    )
}

#[test]
fn prints_one_line_with_keys_in_order_and_defaults() {
    let slices = r#"{"slices":[{"id":"files","title":"Files","filter":"file-processing","timing":"exclusive","sort":"total","top":15,"threshold":0.2,"scope_filter":"","exclusive_scope":"all","children":[{"id":"c","title":"C","filter":"all","timing":"exclusive","sort":"total","top":15,"threshold":1}]}]}"#;
    let expected = format!(
        r#"{{"include": [{{"id": "headers", "name": "Headers: all, \"base\"", "gpu": "t4", "launch_args": "--cuda 13", "baseline_ref": "origin/main", "preset": "dev", "targets_json": "[\"a\",\"b\"]", "args": "", "slices_json": {}, "comment": "true", "artifact_retention_days": 14, "comment_header": "compile-time-bench-headers"}}]}}"#,
        json!(slices)
    );
    assert_eq!(
        run_command_line(Sandbox::new().write_file("m.yaml", MATRIX), "ci matrix m.yaml").assert_success().stdout,
        expected + "\n"
    );
    let matrix_json =
        run_matrix(json!([create_entry(json!({"args": "-a", "comment": false, "artifact_retention_days": 3}))]))
            .assert_success()
            .parse_json();
    let matrix_json = &matrix_json["include"][0];
    assert_eq!(
        json!([matrix_json["args"], matrix_json["comment"], matrix_json["artifact_retention_days"]]),
        json!(["-a", "false", 3])
    );
}

#[test]
fn a_missing_section_or_list_is_an_empty_matrix() {
    for (text, workflow) in [("a: 1", "x"), ("compile_time:", "x"), (MATRIX, "nightly"), (MATRIX, "x")] {
        let output = run_command_line(
            Sandbox::new().write_file("m.yaml", text),
            &format!("ci matrix m.yaml --workflow {workflow}"),
        )
        .assert_success();
        assert_eq!(output.stdout, "{\"include\": []}\n");
    }
}

#[test]
fn an_empty_file_is_an_error() {
    for text in ["", "# none\n", "---\n"] {
        run_command_line(Sandbox::new().write_file("m.yaml", text), "ci matrix m.yaml")
            .assert_exit_code(2)
            .assert_stderr_contains("m.yaml is empty");
    }
}

#[test]
fn errors_include_the_json_path() {
    let override_second_slice =
        |overrides| json!({"slices": [create_slice("s", json!({})), create_slice("t", overrides)]});
    for (overrides, message) in [
        (json!({"id": "X"}), ".id must be"),
        (json!({"id": "first"}), ": duplicate compile_time config id 'first'"),
        (json!({"gpu": 4}), ".gpu must be a non-empty string"),
        (json!({"preset": ""}), ".preset must be a non-empty string"),
        (json!({"targets": []}), ".targets must be a non-empty list"),
        (json!({"targets": ["a", 1]}), ".targets[1] must be a non-empty string"),
        (json!({"slices": []}), ".slices must be a non-empty list"),
        (json!({"args": ["a"]}), ".args: invalid type: sequence, expected a string"),
        (json!({"comment": "true"}), ".comment: invalid type: string \"true\", expected a boolean"),
        (json!({"artifact_retention_days": 0}), ".artifact_retention_days must be a positive integer"),
        (override_second_slice(json!({"top": 0})), ".slices[1].top must be a positive integer"),
        (override_second_slice(json!({"filter": "("})), ".slices[1].filter: invalid regex"),
        (
            override_second_slice(json!({"exclusive_scope": "x"})),
            ".slices[1].exclusive_scope: unknown variant `x`, expected one of",
        ),
    ] {
        let output =
            run_matrix(json!([create_entry(json!({"id": "first"})), create_entry(overrides)])).assert_exit_code(2);
        assert!(output.stderr.starts_with(&format!("error: compile_time.pull_request[1]{message}")), "{output:?}");
    }
    run_matrix(json!([{"id": "a"}]))
        .assert_exit_code(2)
        .assert_stderr_contains("compile_time.pull_request[0]: missing field `name`");
    run_matrix(json!({}))
        .assert_exit_code(2)
        .assert_stderr_contains("compile_time.pull_request: invalid type: map, expected a sequence");
    run_matrix(json!([create_entry(json!({"coment": false}))]))
        .assert_success()
        .assert_stderr_contains("unknown key `coment`; did you mean `comment`?");
    for (text, message) in
        [("compile_time: 3", "compile_time must be a mapping"), ("a: 1\nb: [\n", "line"), ("- a", "not a valid matrix")]
    {
        run_command_line(Sandbox::new().write_file("m.yaml", text), "ci matrix m.yaml")
            .assert_exit_code(2)
            .assert_stderr_contains(message);
    }
    run_command_line(&Sandbox::new(), "ci matrix absent.yaml")
        .assert_exit_code(2)
        .assert_stderr_contains("cannot read absent.yaml");
}

#[test]
fn the_skip_tag_empties_the_step_outputs() {
    let sandbox = Sandbox::new();
    let untagged_commit = sandbox.write_file("m.yaml", MATRIX).commit_all("Change a header");
    sandbox.commit_all("Fix a typo\n\n[Skip-Compile-Time-Bench]");
    let disabled_outputs = "earlier=1\ncompile_time_enabled=false\ncompile_time_matrix={\"include\":[]}\n";
    let get_outputs = |flags: &[&str]| {
        let mut command = sandbox.write_file("outputs", "earlier=1\n").create_command(crate::support::PROGRAM);
        let printed = CommandOutput::from_command(
            command.args(["ci", "matrix", "m.yaml"]).args(flags).env("GITHUB_OUTPUT", "outputs"),
        )
        .assert_success()
        .parse_json();
        (sandbox.read_file("outputs"), printed)
    };
    assert_eq!(get_outputs(&[]), (disabled_outputs.to_owned(), json!({"include": []})));
    assert_eq!(get_outputs(&["--head", &untagged_commit, "--workflow", "nightly"]).0, disabled_outputs);
    let (enabled_outputs, printed) = get_outputs(&["--head", &untagged_commit]);
    let matrix = enabled_outputs.strip_prefix("earlier=1\ncompile_time_enabled=true\ncompile_time_matrix=").unwrap();
    assert_eq!(serde_json::from_str::<Value>(matrix).unwrap(), printed);
    run_command_line(&sandbox, "ci matrix m.yaml --head nowhere")
        .assert_exit_code(1)
        .assert_stderr_contains("is not a commit");
}
