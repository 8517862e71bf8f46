//! Named filters, regexes and the scope filter.

use super::*;
use crate::support::create_clang_trace;

fn create_sequential_spans<'a>(events: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Value> {
    (0..).zip(events).map(|(index, (name, detail))| create_span(name, detail, index * 10, 5)).collect()
}

#[test]
fn named_filters_match_nvcc_and_clang_events() {
    let host = "g++ (compiling);g++ (preprocessing 1);g++ (preprocessing 4);gcc (compiling);gcc (preprocessing 1);gcc (preprocessing 4)";
    let filters = [
        ("file-processing", "Processing Header File;Source"),
        ("scanning-function-body", "ParseFunctionDefinition;Scanning Function Body"),
        ("template-class-instantiation", "InstantiateClass;Instantiating Template Class"),
        ("template-function-instantiation", "InstantiateFunction;Instantiating Template Function"),
        (
            "' Template-Instantiation '",
            "InstantiateClass;InstantiateFunction;Instantiating Template Class;Instantiating Template Function",
        ),
        ("pending-instantiations", "Generating Needed Template Instantiations;PerformPendingInstantiations"),
        ("frontend", "CUDA C++ Front-End;Front End Cleanup;Frontend"),
        ("host-compiler", host),
        ("code-generation", "CodeGen Function;CodeGenPasses;Generating Function IR;Generating NVVM IR;NVVM CodeGen"),
        ("optimizer", "NVVM Optimizer;OptFunction;Optimizer"),
    ];
    let names = filters.iter().flat_map(|(_, names)| names.split(';')).chain(["ParseClass"]);
    let names: std::collections::BTreeSet<_> = names.collect();
    let sandbox = create_sandbox_with_events(create_sequential_spans(names.iter().map(|&name| (name, "/repo/a.h"))));
    for (filter, expected) in filters {
        assert_eq!(select_cells(&run_summarize(&sandbox, &format!("-f {filter}")), "event_name").join(";"), expected);
    }
    assert_eq!(run_summarize(&sandbox, "-f all -n 99").len(), names.len());
}

#[test]
fn clang_sums_are_dropped_but_ptxas_time_is_kept() {
    let sandbox = create_sandbox_with_events([create_span("Total PTXAS Time", "", 0, 7)]);
    sandbox.write_file("t/clang.json", create_clang_trace(20, [create_span("Total Frontend", "", 0, 15)]));
    assert_eq!(select_cells(&run_summarize(&sandbox, "-f all"), "event_name"), ["ExecuteCompiler", "Total PTXAS Time"]);
}

#[test]
fn a_regex_searches_name_and_raw_detail_in_any_case() {
    let sandbox = create_sandbox_with_events(create_sequential_spans([
        ("PTXAS", ""),
        ("A", "std::Vector"),
        ("A", "my::vector"),
        ("B", "/repo/a.h"),
    ]));
    assert_eq!(
        select_cells(&run_summarize(&sandbox, "-f 'ptxas|(?<!std::)VECTOR'"), "event_key"),
        ["my::vector", "PTXAS"]
    );
    assert_eq!(select_cells(&run_summarize(&sandbox, "-f ^/repo/"), "event_key"), ["a.h"]);
    run_command_line(&sandbox, "summarize t -f 'Ptxas|(x)' -o out").assert_success();
    assert_eq!(list_files(&sandbox, "out"), ["summary.json", "top-15-regex-ptxas-x-inclusive-by-total.csv"]);
}

#[test]
fn catastrophic_backtracking_is_a_usage_error() {
    let sandbox = create_sandbox_with_events([create_span("A", &"a".repeat(60), 0, 5)]);
    run_command_line(&sandbox, r"summarize t -f '^(a*)*\1(?=b)'")
        .assert_exit_code(2)
        .assert_stderr_contains("backtracks too much");
}

#[test]
fn scope_filter_tests_only_the_namespace_of_the_symbol() {
    let passing = [
        (CLASS_EVENT, "cuda::std::tuple [cuda::std::tuple<int>]"),
        (FUNCTION_EVENT, "f(int) [::thrust::A<int>::f(int)]"),
        ("Scanning Function Body", "decltype(auto) cub::f()"),
        ("Scanning Function Body", "bool cuda::A::operator bool() const"),
        ("Generating Function IR", "_ZNK4cuda3fooEv"),
        ("InstantiateClass", "cccl::B<int>"),
        ("ParseFunctionDefinition", "unqualified"),
        ("Other", ""),
    ];
    let failing = [
        (CLASS_EVENT, "std::vector [std::vector<cuda::A>]"),
        (CLASS_EVENT, ""),
        (FUNCTION_EVENT, "cuda::A std::get(cuda::B)"),
        (FUNCTION_EVENT, "mycuda::f"),
        (FUNCTION_EVENT, "other::cuda::f"),
        (FUNCTION_EVENT, "CUDA::f"),
        ("OptFunction", "_ZSt4moveIN4cuda1AEEvv"),
        ("CodeGen Function", "main"),
        ("InstantiateFunction", "std::move<cuda::A>"),
    ];
    let sandbox = create_sandbox_with_events(create_sequential_spans(passing.into_iter().chain(failing)));
    let mut expected =
        passing.map(|(name, detail)| format!("{name} {}", if detail.is_empty() { name } else { detail }));
    expected.sort();
    assert_eq!(select_cells(&run_summarize(&sandbox, "-f all --project cccl"), "event_name event_key"), expected);
    assert_eq!(run_summarize(&sandbox, "-f all -n 99").len(), 17);
    assert_eq!(run_summarize(&sandbox, "-f all -n 99 --project cccl --scope-filter ''").len(), 17);
    assert_eq!(
        select_cells(&run_summarize(&sandbox, "-f template-instantiation --scope-filter ^CUDA"), "event_key"),
        ["CUDA::f"]
    );
    sandbox.write_file("cccl-version.json", "{}");
    assert_eq!(run_summarize(&sandbox, "-f . -n 99").len(), passing.len());
}

#[test]
fn same_filter_subtracts_only_children_in_scope() {
    let sandbox = create_sandbox_with_events([
        create_span(CLASS_EVENT, "lib::A", 0, 100),
        create_span(CLASS_EVENT, "lib::B", 5, 10),
        create_span(CLASS_EVENT, "std::C", 20, 30),
    ]);
    let get_exclusive_time = |scope| {
        let flags = format!("-f template-instantiation -e -n 1 --scope-filter lib:: --exclusive-scope {scope}");
        select_cells(&run_summarize(&sandbox, &flags), "selected_total_s").join("")
    };
    assert_eq!([get_exclusive_time("same-filter"), get_exclusive_time("auto")], ["90", "60"]);
}

#[test]
fn lists_the_filters_without_a_trace_directory() {
    let listed = run_command_line(&Sandbox::new(), "summarize --list-filters").assert_success().stdout;
    let names: Vec<_> = listed.lines().map(|line| &line[..33]).collect();
    assert!(names.is_sorted() && names.len() == 12, "{listed}");
    assert!(listed.starts_with("all                              every timed event\n"), "{listed}");
}
