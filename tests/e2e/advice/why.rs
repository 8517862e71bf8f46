//! `why` and entry points, on synthetic traces whose expected values can be computed by hand.

use super::{
    MS, create_class_span, create_event, create_function_span, create_instantiation, list_times_ms, with_definition,
    write_instantiations, write_trace,
};
use crate::support::Sandbox;
use serde_json::{Value, json};

/// `app::Gemm` reaches `lib::Seq` through a wrapper and `lib::sort`; `app::Conv` uses it directly.
fn create_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("ck-build-analysis.toml", "[code]\nlibrary_namespaces = [\"lib\"]\n");
    let spans = [
        create_event("Source", "/usr/include/c++/12/vector", 10, 30),
        create_event("Source", "/src/util.hpp", 5, 40),
        create_event("Source", "/src/gemm.hpp", 0, 50),
        create_class_span("std::array<int, 2>", 140, 5),
        with_definition(create_class_span("lib::Seq<1, 2>", 130, 30), "/src/lib/seq.hpp", 7),
        with_definition(create_function_span("lib::Seq<1, 3>::at<0>", 170, 20), "/src/lib/seq.hpp", 9),
        create_class_span("lib::sort<int>", 120, 80),
        create_function_span("lib::static_for<2>", 110, 100),
        create_function_span("app::Gemm<float>::run", 100, 200),
        create_class_span("lib::Seq<1, 4>", 410, 10),
        create_class_span("app::Conv<float>", 400, 50),
    ];
    write_trace(&sandbox, "a.cpp", 1000, spans.clone());
    write_trace(&sandbox, "a.cpp-hip-amdgcn-amd-amdhsa-gfx942", 1000, spans);
    sandbox
}

fn run_why(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.run_cli(&["why", name, "traces", "--json", "-"]).assert_success().parse_json()
}

#[test]
fn family_is_attributed_to_project_code_through_wrappers() {
    let why = run_why(&create_project(), "lib::Seq");
    assert_eq!((&why["total_us"], &why["self_us"], &why["count"]), (&json!(120 * MS), &json!(110 * MS), &json!(6)));
    assert_eq!(why["definition"], "/src/lib/seq.hpp:7");
    assert_eq!(list_times_ms(&why["architectures"], "name", "total_us"), [("gfx942", 60), ("host", 60)]);
    assert_eq!(list_times_ms(&why["own_code"], "name", "us"), [("app::Gemm", 100), ("app::Conv", 20)]);
    assert_eq!(why["chains"][0], json!({"us": 100 * MS, "callers": ["lib::sort", "app::Gemm"], "branches": []}));
    assert_eq!(list_times_ms(&why["triggers"], "name", "us"), [("std::array", 10)]);
    assert_eq!(why["arguments"]["varying"], json!([{"position": 2, "values": 3, "examples": ["2", "3", "4"]}]));
}

#[test]
fn a_header_shows_its_includers() {
    let why = run_why(&create_project(), "<vector>");
    assert_eq!(why["chains"][0]["callers"], json!(["/src/util.hpp", "/src/gemm.hpp"]));
    assert_eq!(list_times_ms(&why["own_code"], "name", "us"), [("/src/util.hpp", 60)]);
}

#[test]
fn query_matches_a_full_name_a_substring_or_a_regex() {
    let sandbox = create_project();
    for (query, name) in [
        ("Seq", "lib::Seq"),
        (" ::lib::Seq ", "lib::Seq"),
        ("conv", "app::Conv"),
        ("^lib::s.rt$", "lib::sort"),
        ("gemm.hpp", "/src/gemm.hpp"),
        ("Seq<>::at", "lib::Seq<>::at<>"),
        ("lib::Seq<1, 3>::at<0>", "lib::Seq<>::at<>"),
    ] {
        assert_eq!(run_why(&sandbox, query)["name"], name, "{query}");
    }
    assert_eq!(list_times_ms(&run_why(&sandbox, "app::")["other_matches"], "name", "us"), [("app::Conv", 100)]);
}

#[test]
fn unknown_name_suggests_similar_names() {
    let sandbox = create_project();
    sandbox
        .run_cli(&["why", "app::Gmem", "traces"])
        .assert_exit_code(1)
        .assert_stderr_contains("did you mean `app::Gemm`");
    sandbox.run_cli(&["why", "Seq<>::et", "traces"]).assert_exit_code(1).assert_stderr_contains("`lib::Seq<>::at<>`");
    sandbox
        .run_cli(&["why", "x[", "traces"])
        .assert_exit_code(1)
        .assert_stderr_contains("not a valid regular expression");
    sandbox.run_cli(&["why", "", "traces"]).assert_exit_code(2);
    sandbox
        .run_cli(&["why", "kernel_main", "traces"])
        .assert_exit_code(1)
        .assert_stderr_contains("not ordinary functions");
}

#[test]
fn names_are_escaped_in_the_terminal_and_in_markdown() {
    let sandbox = Sandbox::new();
    write_trace(
        &sandbox,
        "a.cpp",
        100,
        [create_class_span("Seq<1>", 10, 10), create_function_span("a|b\u{1b}[2J`*x*<1>", 0, 50)],
    );
    assert!(!sandbox.run_cli(&["why", "Seq", "traces"]).assert_success().stdout.contains('\u{1b}'));
    sandbox
        .run_cli(&["why", "Seq", "traces", "-o", "-"])
        .assert_success()
        .assert_stdout_contains("``a\\|b [2J`*x*``")
        .assert_stdout_contains("← `a|b [2J'*x*`");
}

#[test]
fn entry_points_sum_the_library_time_that_they_cause() {
    let report = create_project().run_cli(&["analyze", "traces", "--json", "-"]).assert_success().parse_json();
    assert_eq!(list_times_ms(&report["entry_points"], "name", "library_us"), [("app::Gemm", 200), ("app::Conv", 20)]);
    assert_eq!(
        list_times_ms(&report["entry_points"][0]["through"], "family", "us"),
        [("lib::sort", 160), ("lib::static_for", 40)]
    );
}

#[test]
fn installed_library_is_detected_by_its_include_directory() {
    let sandbox = Sandbox::new();
    let header = create_event("Source", "/usr/include/eigen3/Eigen/Dense", 0, 10);
    write_trace(
        &sandbox,
        "a.cpp",
        100,
        [header, create_class_span("Eigen::Matrix<int>", 30, 20), create_function_span("app::solve<int>", 20, 50)],
    );
    let report = sandbox.run_cli(&["analyze", "traces", "--json", "-"]).assert_success().parse_json();
    assert_eq!(list_times_ms(&report["entry_points"], "name", "library_us"), [("app::solve", 20)]);
}

#[test]
fn invalid_glob_is_rejected_with_its_line_number() {
    let sandbox = create_project();
    sandbox.write_file("ck-build-analysis.toml", "[code]\nwrappers = [\"each{\"]\n");
    sandbox
        .run_cli(&["why", "Seq", "traces"])
        .assert_exit_code(2)
        .assert_stderr_contains("line 2")
        .assert_stderr_contains("each{");
}

/// The call structure of Composable Kernel, where `TensorDescriptor` sorts its hidden dimensions recursively.
#[test]
fn composable_kernel_cost_is_attributed_to_sequence_sort() {
    let sandbox = Sandbox::new();
    let wrap_sort = |inner, depth| {
        let sequence = create_instantiation(format!("ck::Sequence<{depth}>"), 30, []);
        Some(create_instantiation(format!("ck::sequence_sort_impl<{depth}>"), 20, [sequence].into_iter().chain(inner)))
    };
    let callers = [
        "ck::TensorDescriptor<1>",
        "ck::transform_tensor_descriptor<1>",
        "ck::static_for<0, 4, 1>::operator()<F>",
        "ck::GridwiseGemm_xdl<half>::Run<true>",
    ];
    let sort = (0..8).fold(None, wrap_sort);
    let root = callers.into_iter().fold(sort, |inner, name| Some(create_instantiation(name, 5, inner)));
    write_instantiations(&sandbox, "traces/gemm.cpp.json", root.as_slice());
    sandbox.run_cli(&["analyze", "traces", "--save", "ck.ckprofile"]).assert_success();
    for preset in ["generic", "ck"] {
        let items = super::run_advise(&sandbox, "recursive-template", &["ck.ckprofile", "--project", preset]);
        assert_eq!(items[0]["subject"], "ck::sequence_sort_impl");
        let why = sandbox.run_cli(&["why", "ck::Sequence", "ck.ckprofile", "--project", preset]).assert_success();
        why.assert_stdout_contains("TensorDescriptor`")
            .assert_stdout_contains("transform_tensor_descriptor`")
            .assert_stdout_contains("GridwiseGemm");
    }
}

#[test]
fn template_is_found_by_substring_or_regex() {
    let sandbox = create_project();
    assert_eq!(run_why(&sandbox, "Seq::at")["name"], "lib::Seq<>::at<>");
    assert_eq!(run_why(&sandbox, "Seq<>::.*")["name"], "lib::Seq<>::at<>");
}

#[test]
fn why_uses_the_warnings_and_preset_of_a_saved_profile() {
    let sandbox = Sandbox::new();
    let spans = [
        create_class_span("ck::Sequence<1>", 2, 10),
        create_class_span("ck::sequence_sort<1>", 1, 20),
        create_class_span("ck::Gemm<1>", 0, 30),
    ];
    write_trace(&sandbox, "a.cpp", 100, spans);
    sandbox
        .run_cli(&["analyze", "traces", "--project", "ck", "--granularity", "500", "--save", "saved"])
        .assert_success();
    let why = sandbox
        .run_cli(&["why", "Sequence", "saved", "--json", "-"])
        .assert_success()
        .assert_stdout_contains("not recorded")
        .parse_json();
    assert_eq!([&why["own_code"][0]["name"], &why["warnings"][0]["kind"]], ["ck::Gemm", "coarse-granularity"]);
}

#[test]
fn query_can_omit_an_inline_namespace() {
    let sandbox = Sandbox::new();
    write_trace(
        &sandbox,
        "a.cpp",
        100,
        [create_class_span("cuda::std::__4::tuple<int>", 0, 10), create_class_span("std::tuple<int>", 10, 20)],
    );
    assert_eq!(run_why(&sandbox, "cuda::std::tuple")["name"], "cuda::std::__4::tuple");
    assert_eq!(run_why(&sandbox, "cuda::std::tuple<int>")["name"], "cuda::std::__4::tuple<>");
}

#[test]
fn all_library_time_is_attributed_to_project_code() {
    let sandbox = Sandbox::new();
    sandbox.write_file("ck-build-analysis.toml", "[code]\nlibrary_namespaces = [\"lib\"]\nlibrary_paths = [\"lib\"]\n");
    let headers = [("/src/lib/table.hpp", 2, 60), ("/src/lib/all.hpp", 1, 70), ("/src/app.hpp", 0, 80)];
    let uses = [
        create_class_span("lib::Seq<1>", 5, 50),
        create_class_span("lib::Seq<2>", 100, 30),
        create_class_span("lib::Seq<3>", 205, 20),
    ];
    let spans = headers
        .map(|(path, start, duration_ms)| create_event("Source", path, start, duration_ms))
        .into_iter()
        .chain(uses);
    write_trace(&sandbox, "a.cpp", 300, spans.chain([create_class_span("lib::Vec<3>", 200, 40)]));
    let why = run_why(&sandbox, "lib::Seq");
    assert_eq!(list_times_ms(&why["own_code"], "name", "us"), [("/src/app.hpp", 50), ("a.cpp", 50)]);
    let chains: Value = why["chains"].as_array().unwrap().iter().map(|chain| chain["callers"].clone()).collect();
    assert_eq!(chains, json!([["/src/lib/table.hpp", "/src/app.hpp"], ["a.cpp"], ["lib::Vec", "a.cpp"]]));
}

#[test]
fn nvcc_members_are_listed_and_thrust_is_system_code() {
    let sandbox = Sandbox::new();
    let create_nvcc_span = |kind: &str, name: &str, start, duration_ms| {
        create_event(&format!("Instantiating Template {kind}"), name, start, duration_ms)
    };
    let spans = [
        create_nvcc_span("Class", "thrust::pointer [thrust::pointer<int>]", 10, 5),
        create_nvcc_span("Function", "thrust::pointer::get [thrust::pointer<int>::get()]", 20, 40),
        create_nvcc_span("Function", "thrust::reduce [thrust::reduce<int>()]", 5, 80),
        create_nvcc_span("Function", "mine [mine<int>()]", 0, 90),
    ];
    write_trace(&sandbox, "a.cu", 100, spans);
    let why = run_why(&sandbox, "pointer");
    assert_eq!(list_times_ms(&why["members"], "name", "us"), [("thrust::pointer::get", 40)]);
    assert_eq!(list_times_ms(&why["own_code"], "name", "us"), [("mine", 5)]);
}

#[test]
fn varying_arguments_exclude_the_lambdas_of_a_function() {
    let sandbox = Sandbox::new();
    let create_lambda_span =
        |index: u64| create_function_span(&format!("run(int)::(anonymous class)::operator()<{index}>"), index * 10, 5);
    let function_spans = [create_function_span("run<float>", 0, 40), create_function_span("run<double>", 40, 40)];
    write_trace(&sandbox, "a.cpp", 100, [1, 2, 3].map(create_lambda_span).into_iter().chain(function_spans));
    assert_eq!(run_why(&sandbox, "run")["arguments"]["varying"][0]["examples"], json!(["double", "float"]));
}
