//! Ninja trees that CMake did not generate, logs without a tree, and compilation databases.

use super::analyze_path;
use crate::support::{Sandbox, create_clang_trace, create_span};
use serde_json::{Value, json};

const LOG: &str = "# ninja log v5\n\
                   0\t3000\t0\tobj/parse.o\ta1\n0\t5000\t0\tobj/print.o\ta2\n5000\t5500\t0\tbin/tool\ta3\n";

/// Returns `[name, target, wall_us]` for each unit, slowest first.
fn list_units(report: &Value) -> Value {
    report["units"]
        .as_array()
        .unwrap()
        .iter()
        .map(|unit| json!([unit["name"], unit["target"], unit["wall_us"]]))
        .collect()
}

/// Returns `[kind, step count]` for each kind of step.
fn count_steps(report: &Value) -> Value {
    report["build"]["kinds"].as_array().unwrap().iter().map(|total| json!([total["kind"], total["steps"]])).collect()
}

fn create_trace() -> String {
    create_clang_trace(2_900_000, [create_span("Frontend", "", 10, 2_000_000)])
}

fn create_tree() -> Sandbox {
    let manifest = "rule translate\n  command = clang++ -ftime-trace -c $in -o $out\n\
                    rule combine\n  command = python3 wrapper.py -- ../bin/clang++ $in -o $out\n\
                    rule duplicate\n  command = cp $in $out\n\
                    build obj/parse.o: translate ../src/parse.cc\nbuild obj/print.o: translate ../src/print.cc\n\
                    build bin/tool: combine obj/parse.o obj/print.o\nbuild copy.o: duplicate obj/parse.o\n";
    let sandbox = Sandbox::new();
    sandbox.write_file("out/build.ninja", manifest);
    sandbox.write_file("out/obj/parse.json", create_trace()).write_file("out/obj/print.json", create_trace());
    sandbox
}

#[test]
fn classifies_edges_whatever_their_rule_names() {
    let sandbox = create_tree();
    sandbox.write_file("out/.ninja_log", format!("{LOG}5500\t5510\t0\tcopy.o\ta4\n"));
    for path in ["out", "out/.ninja_log"] {
        let report = analyze_path(&sandbox, path);
        let expected = json!([["src/print.cc", "bin/tool", 5_000_000], ["src/parse.cc", "bin/tool", 3_000_000]]);
        assert_eq!(list_units(&report), expected);
        assert_eq!(count_steps(&report), json!([["compile", 2], ["link", 1], ["custom", 1]]));
        assert_eq!(report["coverage"]["traced_us"], 5_800_000);
    }
}

#[test]
fn warns_about_a_missing_log() {
    let output = create_tree().run_cli(&["analyze", "out"]).assert_success();
    output.assert_stderr_contains("has no `.ninja_log`").assert_stdout_contains("2 translation units");
}

#[test]
fn reports_a_log_without_a_tree() {
    let sandbox = Sandbox::new();
    sandbox
        .write_file("archive/.ninja_log", LOG)
        .write_file("nightly.txt", LOG)
        .write_file("other.json", create_trace());
    for path in ["archive", "archive/.ninja_log", "nightly.txt"] {
        let report = analyze_path(&sandbox, path);
        assert_eq!(list_units(&report), json!([["obj/print.o", null, 5_000_000], ["obj/parse.o", null, 3_000_000]]));
        assert_eq!(count_steps(&report), json!([["compile", 2], ["link", 1]]));
        assert_eq!(report["build"]["wall_us"], 5_500_000);
    }
}

#[test]
fn takes_sources_and_targets_from_the_database_of_an_archived_log() {
    let sandbox = Sandbox::new();
    let database = json!([
        {"directory": "/ci/job/build", "file": "../src/parse.cc", "command": "g++ -c ../src/parse.cc -o 'tool.p/parse.o'"},
        {"directory": "/ci/job/build", "file": "/ci/job/src/print.cc", "output": "tool.p/print.o", "arguments": ["g++", "@flags"]},
        {"directory": "/ci/job/build", "file": "tool.p/parse.o", "command": "g++ tool.p/parse.o -o bin/tool"},
    ]);
    sandbox.write_file("archive/.ninja_log", LOG.replace("obj/", "tool.p/")).write_file("archive/flags", "-O2 -c");
    sandbox.write_file("archive/compile_commands.json", format!("\u{feff}{database}"));
    let expected = json!([["src/print.cc", "tool", 5_000_000], ["src/parse.cc", "tool", 3_000_000]]);
    assert_eq!(list_units(&analyze_path(&sandbox, "archive")), expected);
    sandbox.run_cli(&["analyze", "archive", "--save", "saved.ckprofile"]).assert_success();
    let profile = ck_build_profile::profile::Profile::open(&sandbox.get_path("saved.ckprofile")).unwrap();
    assert_eq!(*profile.units[1].command, ["g++", "-O2", "-c"]);

    sandbox.write_file("archive/compile_commands.json", "[{");
    sandbox.run_cli(&["analyze", "archive"]).assert_success().assert_stderr_contains("is not a compilation database");
}

#[test]
fn names_the_traces_of_a_make_tree_from_its_database() {
    let sandbox = Sandbox::new();
    let database = json!([{"directory": "lib", "file": "parse.cc", "command": "clang++ -ftime-trace -c parse.cc"}]);
    sandbox.write_file("compile_commands.json", database.to_string()).write_file("lib/parse.json", create_trace());
    assert_eq!(list_units(&analyze_path(&sandbox, ".")), json!([["lib/parse.cc", null, null]]));
}
