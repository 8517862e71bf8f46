//! The header spans of clang 18 and earlier (LLVM issue 56554).

use super::{analyze_path, get_costs};
use crate::support::{Sandbox, create_clang_trace, create_span, require_tools};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const TEMPLATE: &str = "template <class T> T twice(T value) { return value + value; }\n";

/// Returns the header costs of a clang 16 trace with these `(name, detail, start, end)` spans.
fn analyze_spans(sandbox: &Sandbox, spans: &[(&str, &str, u64, u64)]) -> Value {
    let mut sum = create_span("Total EvaluateAsRValue", "", 0, 1);
    sum["args"] = json!({"count": 1, "avg ms": 0});
    let spans = spans.iter().map(|&(name, detail, start, end)| create_span(name, detail, start, end - start));
    get_costs(
        &analyze_path(sandbox.write_file("a.json", create_clang_trace(2000, spans.chain([sum]))), "a.json")["headers"],
    )
}

#[test]
fn a_header_that_ends_in_a_template_contains_no_later_header() {
    let sandbox = Sandbox::new();
    sandbox
        .write_file("tiny.h", TEMPLATE)
        .write_file("outer.h", "#include \"inner.h\"\n")
        .write_file("inner.h", "int a;\n");
    // tiny.h is left at 30, the template's scope ends at 60, inner.h is left at 900 and outer.h at 1000.
    let headers = [("Source", "inner.h", 50, 60), ("Source", "outer.h", 40, 900), ("Source", "tiny.h", 10, 1000)];
    let with_scope = [&[("ParseTemplate", "twice", 20, 30)], &headers[..]].concat();
    let expected = json!({"tiny.h": [1, 20, 20], "outer.h": [1, 110, 960], "inner.h": [1, 850, 850]});
    assert_eq!(analyze_spans(&sandbox, &with_scope), expected);
    // If the scope is below the granularity, the next header's start is the best estimate.
    assert_eq!(analyze_spans(&sandbox, &headers)["tiny.h"], json!([1, 30, 30]));
}

#[test]
fn real_nesting_is_kept() {
    let sandbox = Sandbox::new();
    let spans = [("ParseTemplate", "twice", 20, 30), ("Source", "inner.h", 50, 900), ("Source", "outer.h", 10, 1000)];
    let expected = json!({"outer.h": [1, 140, 990], "inner.h": [1, 850, 850]});
    assert_eq!(analyze_spans(&sandbox, &spans), expected, "the sources are not on this host");
    for directive in ["#include \"inner.h\"", "# include NAME"] {
        sandbox.write_file("outer.h", format!("{TEMPLATE}int a;\n{directive}\n"));
        assert_eq!(analyze_spans(&sandbox, &spans), expected, "{directive}");
    }
}

#[test]
fn include_edges_agree_with_the_preprocessor() {
    if !require_tools(&["clang++-16"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let format_template = |name: &str| TEMPLATE.replace("twice", name);
    sandbox.write_file("a.cpp", "#include \"first.h\"\n#include \"second.h\"\n#include \"last.h\"\n");
    sandbox.write_file("first.h", format_template("first")).write_file("last.h", "int last = 1 + 1;\n");
    sandbox
        .write_file("second.h", format!("#include \"third.h\"\n{}#include \"fourth.h\"\n", format_template("second")));
    sandbox.write_file("third.h", "int third;\n#include \"macros.h\"\n").write_file("macros.h", "#define A 1\n");
    sandbox.write_file("fourth.h", format!("int fourth;\n#include \"fifth.h\"\n{}", format_template("end")));
    sandbox.write_file("fifth.h", format_template("fifth"));
    let flags = ["-c", "a.cpp", "-H", "-ftime-trace", "-ftime-trace-granularity=0"];
    let listing = crate::support::CommandOutput::from_command(sandbox.create_command("clang++-16").args(flags))
        .assert_success()
        .stderr;
    let (mut expected, mut open_files) = (BTreeSet::new(), vec![""]);
    for (dots, path) in listing.lines().filter_map(|line| line.split_once(" ./")) {
        open_files.truncate(dots.len());
        expected.insert(format!("{},{path}", open_files[dots.len() - 1]));
        open_files.push(path);
    }
    let table = sandbox.run_cli(&["export", "csv", "a.json", "--table", "includes", "-o", "-"]).assert_success().stdout;
    let get_edge = |line: &str| line.split(',').collect::<Vec<_>>()[2..4].join(",");
    assert_eq!((table.lines().skip(1).map(get_edge).collect::<BTreeSet<_>>(), expected.len()), (expected, 7));
}
