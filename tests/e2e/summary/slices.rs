//! `summarize --slices`.

use super::*;

fn create_sandbox() -> Sandbox {
    create_sandbox_with_events([
        create_span(CLASS_EVENT, "cuda::A", 0, 100),
        create_span(CLASS_EVENT, "std::B", 10, 30),
        create_span("Work", "", 50, 5),
    ])
}

#[test]
fn each_slice_gets_a_directory_and_children_inherit_nothing() {
    let sandbox = create_sandbox();
    let children = [create_slice("child", json!({})), create_slice("empty", json!({"filter": "optimizer"}))];
    let overrides = json!({
        "filter": "template-instantiation", "timing": "exclusive", "exclusive_scope": "same-filter",
        "scope_filter": "", "threshold": 0.5, "children": children,
    });
    let slices = json!([create_slice("parent", overrides)]);
    for document in [json!({"slices": slices}).to_string(), format!("\u{feff}{slices:#}").replace('\n', "\r\n")] {
        sandbox.write_file("s.json", document);
        let output =
            run_command_line(&sandbox, "summarize t --slices s.json -o out --project cccl -i -n 15").assert_success();
        output.assert_stdout_contains("warning: current report matched no events for filter 'optimizer'");
    }
    let written = list_files(&sandbox, "out");
    let expected = [
        "parent/child/top-5-all-inclusive-by-total.csv",
        "parent/empty/top-5-optimizer-inclusive-by-total.csv",
        "parent/top-5-template-instantiation-exclusive-same-filter-by-total.csv",
        "summary.json",
    ];
    assert_eq!(written, expected);
    let rows = |file: &str| {
        select_cells(&read_csv(sandbox.get_path("out").join(file)), "event_key selected_total_s").join(", ")
    };
    assert_eq!([0, 1, 2].map(|file| rows(expected[file])), ["cuda::A 100, Work 5", "", "cuda::A 70, std::B 30"]);
    let parent = &sandbox.read_json("out/summary.json")["slices"][0];
    assert_eq!(parent["threshold_s"], 0.5);
    assert_eq!(parent["children"][1]["warnings"], json!(["current report matched no events for filter 'optimizer'"]));
}

#[test]
fn errors_include_the_json_path() {
    let sandbox = create_sandbox();
    let mut untitled = create_slice("b", json!({}));
    untitled.as_object_mut().unwrap().remove("title");
    let field_errors = [
        (json!({"id": "B"}), ".id must be a string that matches [a-z0-9]"),
        (json!({"id": ".."}), ".id must be"),
        (json!({"id": "a"}), ": duplicate slice id 'a'"),
        (json!({"title": ""}), ".title must be a non-empty string"),
        (json!({"filter": ""}), ".filter must be a non-empty string"),
        (json!({"filter": "("}), ".filter: invalid regex"),
        (json!({"timing": "self"}), ".timing: unknown variant `self`, expected `inclusive` or `exclusive`"),
        (json!({"sort": "min"}), ".sort: unknown variant `min`, expected one of `total`, `avg`, `avg-root-tu`, `max`"),
        (json!({"top": 0}), ".top must be a positive integer"),
        (json!({"top": true}), ".top must be a positive integer"),
        (json!({"top": 1.5}), ".top must be a positive integer"),
        (json!({"threshold": -1}), ".threshold must be a non-negative number"),
        (json!({"threshold": false}), ".threshold must be a non-negative number"),
        (
            json!({"exclusive_scope": "none"}),
            ".exclusive_scope: unknown variant `none`, expected one of `auto`, `all`, `same-filter`",
        ),
        (json!({"scope_filter": 1}), ".scope_filter: invalid type: integer `1`, expected a string"),
        (json!({"scope_filter": "["}), ".scope_filter: invalid regex"),
        (json!({"children": {}}), ".children: invalid type: map, expected a sequence"),
    ];
    let slice_errors =
        [(untitled, ": missing field `title`"), (json!(3), ": invalid type: integer `3`, expected a mapping")];
    for (child, message) in
        field_errors.map(|(overrides, message)| (create_slice("b", overrides), message)).into_iter().chain(slice_errors)
    {
        sandbox.write_file(
            "s.json",
            json!([create_slice("a", json!({"children": [create_slice("fine", json!({})), child]}))]).to_string(),
        );
        run_command_line(&sandbox, "summarize t --slices s.json")
            .assert_exit_code(2)
            .assert_stderr_contains(&format!("s.json: slices[0].children[1]{message}"));
    }
    for (document, message) in [("[]", "non-empty list"), ("{}", "non-empty list"), ("[\n{,}]", "line 2")] {
        run_command_line(sandbox.write_file("s.json", document), "summarize t --slices s.json")
            .assert_exit_code(2)
            .assert_stderr_contains(message);
    }
    run_command_line(&sandbox, "summarize t --slices absent.json")
        .assert_exit_code(2)
        .assert_stderr_contains("cannot read absent.json");
}

#[test]
fn unknown_key_gives_a_warning() {
    let sandbox = create_sandbox();
    sandbox.write_file("s.json", json!([create_slice("a", json!({"scope-filter": ""}))]).to_string());
    run_command_line(&sandbox, "summarize t --slices s.json")
        .assert_success()
        .assert_stderr_contains("slices[0]: unknown key `scope-filter`; did you mean `scope_filter`?");
}

#[test]
fn accepts_at_most_128_distinct_filters() {
    let sandbox = create_sandbox();
    let slices = |count: usize| {
        (0..count).map(|n| create_slice(&format!("s{n}"), json!({"filter": format!("work|x{n}")}))).collect::<Value>()
    };
    run_command_line(sandbox.write_file("s.json", slices(128).to_string()), "summarize t --slices s.json -o out")
        .assert_success();
    assert_eq!(sandbox.read_json("out/summary.json")["slices"][127]["reports"]["current"]["row_count"], 1);
    run_command_line(sandbox.write_file("s.json", slices(129).to_string()), "summarize t --slices s.json")
        .assert_exit_code(2)
        .assert_stderr_contains("more than 128");
}
