//! `why` on a unit, an LLVM pass, a constexpr variable and a concept, and the report's sums over units.

use crate::support::{Sandbox, create_clang_trace, create_span, require_tools, run_json_report};
use serde_json::{Value, json};

/// Writes 40 traces. In each, `Pool<int>` takes 3 ms and a longer instantiation is unique to the unit. Unit `N` spends
/// `N` ms in `GVNPass`.
fn write_traces(sandbox: &Sandbox) {
    for index in 1..=40 {
        let mut map = create_span("InstantiateFunction", "map<(lambda at /src/app.cpp:12:7)>", 30_000, 2000);
        map["args"]["file"] = "/src/map.hpp".into();
        map["args"]["line"] = 5.into();
        let mut member = create_span("InstantiateFunction", "map<int>::get", 33_000, 500);
        member["args"]["file"] = "/src/map.hpp".into();
        member["args"]["line"] = 9.into();
        let spans = [
            create_span("Frontend", "", 0, 50_000),
            create_span("Source", "/src/outer.hpp", 100, 900),
            create_span("Source", "/src/inner.hpp", 200, 700),
            create_span("InstantiateClass", "Pool<int>", 1000, 3000),
            create_span("InstantiateClass", &format!("Pool<Item{index}>"), 5000, 20_000),
            map,
            member,
            create_span("EvaluateAsInitializer", "crc::table", 40_000, 4000),
            create_span("Backend", "", 50_000, 50_000),
            create_span("GVNPass", "_Z4sortIiEvPT_", 50_000, 1000 * index),
            create_span("LICMPass", "_Z4sortIcEvPT_", 95_000, 100),
        ];
        sandbox.write_file(&format!("traces/unit{index}.cpp.json"), create_clang_trace(100_000, spans));
    }
}

fn get_name_and_time(row: &Value) -> (&str, u64) {
    (row["name"].as_str().unwrap(), row["us"].as_u64().or(row["total_us"].as_u64()).unwrap())
}

#[test]
fn report_sums_instantiations_function_sets_evaluations_and_include_chains_over_units() {
    let sandbox = Sandbox::new();
    write_traces(&sandbox);
    let report = run_json_report(&sandbox, &["analyze", "traces", "-o", "report.md"]);
    assert_eq!(
        report["summed_instantiations"][0],
        json!({"name": "Pool<int>", "total_us": 120_000, "count": 40, "unit_count": 40})
    );
    assert_eq!(report["function_sets"], json!([{"family": "sort", "total_us": 824_000, "function_count": 80}]));
    assert_eq!(get_name_and_time(&report["evaluations"][0]), ("crc::table", 160_000));
    let markdown = sandbox.read_file("report.md");
    let chains = markdown.split("## Include Chains").nth(1).unwrap();
    assert!(
        chains
            .lines()
            .any(|line| line.contains("inner.hpp") && line.contains("28.0 ms") && line.contains("outer.hpp ←")),
        "{chains}"
    );
}

#[test]
fn why_takes_a_unit_an_llvm_pass_a_variable_and_a_function() {
    let sandbox = Sandbox::new();
    write_traces(&sandbox);
    let explain = |name| run_json_report(&sandbox, &["why", name, "traces"]);
    let unit = explain("unit7.cpp");
    assert_eq!((&unit["kind"], get_name_and_time(&unit)), (&json!("unit"), ("unit7.cpp", 100_000)));
    assert_eq!(get_name_and_time(&unit["families"][0]), ("Pool", 23_000));
    assert_eq!(get_name_and_time(&unit["functions"][0]), ("sort<int>(int*)", 7000));

    let llvm_pass = explain("GVN");
    assert_eq!((&llvm_pass["kind"], get_name_and_time(&llvm_pass)), (&json!("llvm-pass"), ("GVNPass", 820_000)));
    assert_eq!(get_name_and_time(&llvm_pass["units"][0]), ("unit40.cpp", 40_000));
    assert_eq!(get_name_and_time(&llvm_pass["functions"][0]), ("sort<int>(int*)", 820_000));

    let variable = explain("table");
    assert_eq!((&variable["kind"], get_name_and_time(&variable)), (&json!("variable"), ("crc::table", 160_000)));
    let function = explain("sort<char>");
    assert_eq!(
        (&function["backend_us"], get_name_and_time(&function["llvm_passes"][0])),
        (&json!(4000), ("LICMPass", 4000))
    );

    let family = explain("map");
    assert_eq!([0, 1].map(|index| &family["templates"][index]["definition"]), ["/src/map.hpp:5", "/src/map.hpp:9"]);
    assert_eq!(family["lambdas"][0]["name"], "/src/app.cpp:12");
    for name in ["unit7.cpp", "GVN", "table", "sort<char>", "map"] {
        sandbox.run_cli(&["why", name, "traces", "-o", "why.md"]).assert_success();
    }
    sandbox
        .run_cli(&["why", "sort<char>", "traces", "--lines"])
        .assert_exit_code(1)
        .assert_stderr_contains("compile command");
}

#[test]
fn why_finds_the_constexpr_variable_and_the_concept_of_a_real_compile() {
    let source = "constexpr long sum_squares(int n) { long sum = 0; while (n--) sum += n * n; return sum; }\n\
                  namespace tables { constexpr long squares = sum_squares(9000); }\n\
                  template <class T> concept Balanced =\n  sum_squares(9000 + sizeof(T)) > 0;\n\
                  template <Balanced T> int weigh(T) { return 1; }\nint weight = weigh('a');\n";
    for compiler in ["clang++-19", "clang++-22"] {
        if !require_tools(&[compiler]) {
            return;
        }
        let sandbox = Sandbox::new();
        sandbox.write_file("a.cpp", source).run_tool(compiler, &["-std=c++20", "-ftime-trace", "-c", "a.cpp"]);
        let variable = run_json_report(&sandbox, &["why", "squares", "a.json"]);
        assert_eq!([&variable["kind"], &variable["name"]], ["variable", "tables::squares"]);
        let concept = run_json_report(&sandbox, &["why", "Balanced", "a.json"]);
        assert_eq!([&concept["kind"], &concept["definition"]], ["concept", "a.cpp:3"]);
        assert!(concept["total_us"].as_u64().unwrap() > 0);
    }
}

#[test]
fn instances_of_a_variable_template_share_one_row() {
    let sandbox = Sandbox::new();
    let spans = [("Tuple<int>::size", 0), ("Tuple<char, long>::size", 5000)]
        .map(|(name, start_us)| create_span("EvaluateAsInitializer", name, start_us, 4000));
    sandbox.write_file("a.json", create_clang_trace(10_000, spans));
    let report = sandbox.run_cli(&["analyze", "a.json", "--json", "-"]).assert_success().parse_json();
    let row = &report["evaluations"][0];
    assert_eq!((row["name"].as_str(), row["total_us"].as_u64()), (Some("Tuple<>::size"), Some(8000)));
}
