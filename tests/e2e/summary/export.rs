//! Tests the exports of a profile: timeline, folded stacks, CSV and Parquet.

use super::*;
use crate::support::create_clang_trace;
use parquet::file::reader::{FileReader, SerializedFileReader};

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let spans = [
        create_span("InstantiateClass", "Inner<1>", 1200, 2000),
        create_span("InstantiateFunction", "=outer;x<int>", 1000, 3000),
        create_span("ParseClass", "A", 4100, 400),
        create_span("Source", "/x/a.h", 4400, 1000),
        create_span("InstCombinePass", "f", 7100, 1500),
        create_span("Backend", "", 7000, 2000),
    ];
    sandbox.write_file("t/a.cpp.json", create_clang_trace(10_000, spans));
    sandbox.write_file("t/b.cpp.json", create_clang_trace(1000, [create_span("InstantiateClass", "Inner<2>", 0, 300)]));
    sandbox
}

#[derive(Debug, Clone, Copy)]
struct TimelineEvent<'a> {
    name: &'a str,
    tid: u64,
    start_us: u64,
    end_us: u64,
}

/// Returns the complete events of `trace`. Panics if two in one thread overlap without nesting, which Perfetto rejects.
fn parse_nested_events(trace: &Value) -> Vec<TimelineEvent<'_>> {
    let complete_events = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    let events: Vec<_> = complete_events
        .map(|event| {
            let [tid, start_us, duration_us] = ["tid", "ts", "dur"].map(|key| event[key].as_u64().unwrap());
            TimelineEvent { name: event["name"].as_str().unwrap(), tid, start_us, end_us: start_us + duration_us }
        })
        .collect();
    for (a, b) in events.iter().flat_map(|a| events.iter().map(move |b| (a, b))) {
        let is_overlapping = a.start_us < b.start_us && b.start_us < a.end_us && a.end_us < b.end_us;
        assert!(!(a.tid == b.tid && is_overlapping), "{a:?} overlaps {b:?}");
    }
    events
}

#[test]
fn timeline_nests_spans_inside_units() {
    let sandbox = create_sandbox();
    run_command_line(&sandbox, "export timeline t -o t/timeline.json").assert_success();
    let trace = sandbox.read_json("t/timeline.json");
    let events = parse_nested_events(&trace);
    let find_event = |prefix: &str| *events.iter().find(|event| event.name.starts_with(prefix)).unwrap();
    let (a, b, inner, header) = (
        find_event("a.cpp"),
        find_event("b.cpp"),
        find_event("InstantiateFunction: =outer;x"),
        find_event("Source: /x/a.h"),
    );
    assert_eq!([a.end_us - a.start_us, b.end_us - b.start_us], [10_000, 1000]);
    assert_eq!((inner.tid, inner.start_us - a.start_us, inner.end_us - a.start_us), (a.tid, 1000, 4000));
    assert_eq!((header.end_us - header.start_us, a.tid != b.tid), (1000, true));
    run_command_line(&sandbox, "summarize t -f all").assert_success().assert_stdout_contains("2 trace(s)");
    run_command_line(&sandbox, "export timeline t/a.cpp.json -o t/a.cpp.json")
        .assert_exit_code(2)
        .assert_stderr_contains("would replace the input");
}

#[test]
fn timeline_of_a_build_assigns_ninja_steps_to_job_slots() {
    let Some(clang) = crate::support::find_clang() else { return };
    let sandbox = Sandbox::new();
    let cmake_lists = "cmake_minimum_required(VERSION 3.21)\nproject(tiny CXX)\nadd_executable(app a.cpp b.cpp)";
    let counting_source =
        "template <int N> struct Count : Count<N - 1> {};\ntemplate <> struct Count<0> {};\nCount<600> c;";
    sandbox
        .write_file("CMakeLists.txt", cmake_lists)
        .write_file("a.cpp", counting_source)
        .write_file("b.cpp", "int main() {}");
    run_command_line(&sandbox, &format!("run app -j 2 -D CMAKE_CXX_COMPILER={clang}")).assert_success();
    let trace = run_command_line(&sandbox, "export timeline").assert_success().parse_json();
    let events = parse_nested_events(&trace);
    let [a, b, link, count] = ["a.cpp", "b.cpp", "app", "InstantiateClass: Count"]
        .map(|name| events.iter().find(|event| event.name == name).unwrap());
    assert!(
        link.start_us >= a.end_us.max(b.end_us) && (a.tid != b.tid || a.end_us <= b.start_us || b.end_us <= a.start_us),
        "{a:?} {b:?} {link:?}"
    );
    assert!(count.tid == a.tid && a.start_us <= count.start_us && count.end_us <= a.end_us, "{count:?} in {a:?}");
    run_command_line(&sandbox, "export csv -o out --table steps").assert_success();
    let mut kinds = select_cells(&read_csv(sandbox.get_path("out/steps.csv")), "kind");
    kinds.sort();
    assert_eq!(kinds, ["compile", "compile", "link"]);
}

#[test]
fn folded_stacks_add_up_to_the_compile_time() {
    let sandbox = create_sandbox();
    let expected = "\
host;(back end);Backend 500
host;(back end);InstCombinePass 1500
host;(parsing and the rest) 5700
host;(templates);=outer,x 1000
host;(templates);=outer,x;Inner 2000
host;(templates);Inner 300
";
    assert_eq!(run_command_line(&sandbox, "export folded t").assert_success().stdout, expected);
    run_command_line(&sandbox, "export folded t --by-unit")
        .assert_success()
        .assert_stdout_contains("b.cpp;host;(templates);Inner 300\n");
}

#[test]
fn csv_tables_contain_the_rows_of_each_pass() {
    let sandbox = create_sandbox();
    sandbox.write_file("t/truncated.json", r#"{"traceEvents":[{"#);
    run_command_line(&sandbox, "export csv t -o out").assert_success().assert_stderr_contains("truncated.json");
    let mut families =
        select_cells(&read_csv(sandbox.get_path("out/families.csv")), "unit arch family count self_us total_us");
    families.sort();
    assert_eq!(
        families,
        ["a.cpp host '=outer;x 1 1000 3000", "a.cpp host Inner 1 2000 2000", "b.cpp host Inner 1 300 300"]
    );
    assert_eq!(
        select_cells(&read_csv(sandbox.get_path("out/units.csv")), "unit traced_us wall_us"),
        ["a.cpp 10000 ", "b.cpp 1000 "]
    );
    assert_eq!(
        run_command_line(&sandbox, "export csv t --table headers -o -").assert_success().stdout,
        sandbox.read_file("out/headers.csv")
    );
    run_command_line(&sandbox, "export csv t -o -").assert_exit_code(2).assert_stderr_contains("--table");
}

#[test]
fn parquet_matches_csv_and_every_column_is_documented() {
    let sandbox = create_sandbox();
    run_command_line(&sandbox, "analyze t --save p.ckprofile").assert_success();
    run_command_line(&sandbox, "export csv p.ckprofile -o csv").assert_success();
    run_command_line(&sandbox, "export parquet p.ckprofile -o parquet").assert_success();
    let manual = include_str!("../../../docs/exports.md");
    for file in list_files(&sandbox, "csv") {
        let table = file.strip_suffix(".csv").unwrap();
        let reader =
            SerializedFileReader::try_from(sandbox.get_path(&format!("parquet/{table}.parquet")).as_path()).unwrap();
        let format_cell = |field: &parquet::record::Field| match field {
            parquet::record::Field::Str(text) => text.replace("=outer", "'=outer"),
            parquet::record::Field::Null => String::new(),
            number => number.to_string(),
        };
        let convert_row = |row: parquet::record::Row| {
            row.get_column_iter().map(|(name, field)| (name.clone(), format_cell(field))).collect()
        };
        let rows: Vec<Row> = reader.get_row_iter(None).unwrap().map(Result::unwrap).map(convert_row).collect();
        assert_eq!(rows, read_csv(sandbox.get_path("csv").join(&file)), "{table}");
        let documented_row = manual.lines().find(|line| line.starts_with(&format!("| `{table}`"))).unwrap();
        for column in reader.metadata().file_metadata().schema_descr().columns() {
            assert!(documented_row.contains(&format!("`{}`", column.name())), "{table}.{}", column.name());
        }
    }
}
