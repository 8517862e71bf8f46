//! The savings that each detector computes, and the inputs for which it must give no advice.

use super::{
    MS, create_class_span, create_event, create_function_span, create_nested_spans, create_scheduler_span,
    get_saving_ms, run_advise, write_trace,
};
use crate::support::Sandbox;
use serde_json::Value;

#[test]
fn recursion_is_counted_once_and_only_in_editable_code() {
    let sandbox = Sandbox::new();
    let spans = create_nested_spans("Sum", 20, 0, 400)
        .chain(create_nested_spans("std::_Tuple_impl", 20, 400, 300))
        .chain(create_nested_spans("Pair", 3, 700, 300));
    write_trace(&sandbox, "a.cpp", 1000, spans);
    let items = run_advise(&sandbox, "recursive-template", &["traces"]);
    assert_eq!(
        items.iter().map(|item| (item["subject"].as_str(), get_saving_ms(item))).collect::<Vec<_>>(),
        [(Some("Sum"), 400)]
    );
    assert_eq!((&items[0]["upper_bound"], &items[0]["wall_saving_us"]), (&false.into(), &Value::Null));
}

#[test]
fn sampled_saving_equals_the_measured_time() {
    let sandbox = Sandbox::new();
    let durations_ms = (0..450).map(|unit| 50 + unit * 37 % 400);
    for (unit, duration_ms) in durations_ms.clone().enumerate() {
        write_trace(
            &sandbox,
            &format!("{unit}.cpp"),
            1000,
            create_nested_spans("Sum", 8, 0, duration_ms).chain([create_class_span("Other<1>", 500, 300)]),
        );
    }
    assert_eq!(get_saving_ms(&run_advise(&sandbox, "recursive-template", &["traces"])[0]), durations_ms.sum::<u64>());
}

#[test]
fn only_the_longest_unit_saves_wall_time() {
    let sandbox = Sandbox::new();
    write_trace(&sandbox, "long.cpp", 3000, create_nested_spans("InLong", 20, 0, 2000));
    write_trace(&sandbox, "short.cpp", 2500, create_nested_spans("InShort", 20, 0, 1000));
    let list_wall_savings_ms = |jobs| -> Vec<_> {
        let items = run_advise(&sandbox, "recursive-template", &["traces", "-j", jobs]);
        items.iter().map(|item| item["wall_saving_us"].as_u64().unwrap() / MS).collect()
    };
    assert_eq!((list_wall_savings_ms("1"), list_wall_savings_ms("2")), (vec![2000, 1000], vec![500, 0]));
}

#[test]
fn lambda_duplicates_must_differ_only_in_the_lambda() {
    let sandbox = Sandbox::new();
    let duplicates =
        (0..10).map(|line| create_function_span(&format!("each<(lambda at a.cpp:{line}:1)>"), line * 50, 50));
    let distinct_spans = (0..10)
        .map(|line| create_function_span(&format!("map<{line}, (lambda at a.cpp:{line}:9)>"), 500 + line * 50, 50));
    write_trace(&sandbox, "a.cpp", 1000, duplicates.chain(distinct_spans));
    let items = run_advise(&sandbox, "lambda-per-call-site", &["traces"]);
    assert_eq!((items.len(), items[0]["subject"].as_str(), get_saving_ms(&items[0])), (1, Some("each"), 450));
}

#[test]
fn extern_template_is_advised_only_for_deferred_external_functions() {
    let sandbox = Sandbox::new();
    for unit in ["a.cpp", "b.cpp", "c.cpp", "d.cpp"] {
        let spans = [
            create_function_span("deduced<int>", 0, 100),
            create_class_span("Layout<int>", 200, 100),
            create_function_span("each<(lambda at a.hpp:1:1)>", 300, 100),
            create_function_span("local<(anonymous namespace)::Tag>", 400, 100),
            create_function_span("Box<int>::open", 500, 100),
            create_function_span("Box<int>::close", 600, 100),
            create_function_span("solve<float, 3>", 700, 100),
            create_event("PerformPendingInstantiations", "", 150, 700),
        ];
        write_trace(&sandbox, unit, 1000, spans);
    }
    let items = run_advise(&sandbox, "extern-template", &["traces"]);
    let declared = items
        .iter()
        .map(|item| (item["snippet"]["code"].as_str().unwrap().lines().nth(1).unwrap(), get_saving_ms(item)));
    let expected = [
        ("extern template class /* or struct, to match the definition */ Box<int>;", 600),
        ("extern template decltype(solve<float, 3>) solve<float, 3>;", 300),
    ];
    assert_eq!(declared.collect::<Vec<_>>(), expected);
}

#[test]
fn split_requires_idle_job_slots_and_divisible_work() {
    let sandbox = Sandbox::new();
    let write_kernels = |kernel_count: u64| {
        let kernels = (0..kernel_count).map(|tile| {
            create_function_span(&format!("kernel<{tile}>"), 1000 + tile * 8000 / kernel_count, 8000 / kernel_count)
        });
        write_trace(
            &sandbox,
            "a.cpp",
            9000,
            kernels.chain([create_event("Source", "/a.h", 0, 1000), create_event("Frontend", "", 0, 9000)]),
        );
    };
    write_kernels(4);
    let get_wall_saving_ms = |jobs| {
        Some(run_advise(&sandbox, "split-unit", &["traces", "-j", jobs]).first()?["wall_saving_us"].as_u64()? / MS)
    };
    // Each part parses the header for 1 s, and then instantiates two kernels of 2 s (`-j 2`) or one (`-j 64`).
    assert_eq!(["1", "2", "64"].map(get_wall_saving_ms), [None, Some(4000), Some(6000)]);
    write_kernels(1);
    assert_eq!(get_wall_saving_ms("64"), None);
}

#[test]
fn savings_below_the_threshold_give_no_advice() {
    let sandbox = Sandbox::new();
    write_trace(&sandbox, "a.cpp", 1000, create_nested_spans("Sum", 20, 0, 50));
    sandbox.run_cli(&["advise", "traces"]).assert_success().assert_stdout_contains("No advice");
    sandbox.run_cli(&["advise", "traces", "--verify"]).assert_success().assert_stderr_contains("nothing to verify");
}

#[test]
fn recursion_snippets_compile_and_compute_expected_values() {
    let Some(clang) = crate::support::find_clang() else { return };
    let sandbox = Sandbox::new();
    let families = ["sort", "make_list", "find", "nth", "total"];
    write_trace(
        &sandbox,
        "a.cpp",
        1000,
        (0..).zip(families).flat_map(|(index, name)| create_nested_spans(name, 20, index * 200, 200)),
    );
    let items = run_advise(&sandbox, "recursive-template", &["traces"]);
    let snippets: Vec<_> = items.iter().map(|item| item["snippet"]["code"].as_str().unwrap()).collect();
    let checks = "struct Twice { constexpr int operator()(int x) const { return 2 * x; } };
        static_assert(std::is_same_v<generated<3, Twice>, std::integer_sequence<int, 0, 2, 4>>);
        static_assert(std::is_same_v<decltype(expand<5, 4>(std::index_sequence<0, 1>{})), std::integer_sequence<int, 5, 4>>);
        static_assert(index_of<int, char, int>() == 1 && std::is_same_v<nth<1, char, int>, int>);
        static_assert(sum<1, 2> == 3 && reduce([](int a, int b) { return a * b; }, 2, 3, 4) == 24);";
    sandbox.write_file("a.cpp", format!("#include <array>\n#include <utility>\n{}\n{checks}", snippets.join("\n")));
    sandbox.run_tool(clang, &["-std=c++17", "-fsyntax-only", "a.cpp"]);
}

#[test]
fn system_templates_are_not_split() {
    let sandbox = Sandbox::new();
    let halves =
        [create_function_span("std::compile<char>", 0, 4000), create_function_span("std::match<char>", 4000, 4000)];
    write_trace(&sandbox, "a.cpp", 8000, halves.into_iter().chain([create_event("Frontend", "", 0, 8000)]));
    assert_eq!(run_advise(&sandbox, "split-unit", &["traces", "-j", "2"]), [] as [Value; 0]);
}

/// Returns the wall-time saving for a unit with two instantiations of `family`, followed by 4 s of back end for each of
/// `gemm<1>` and `gemm<2>`.
fn compute_split_saving(family: &str, [first_ms, second_ms]: [u64; 2]) -> Value {
    let (sandbox, frontend_ms) = (Sandbox::new(), first_ms + second_ms);
    let spans = [
        create_function_span(&format!("{family}<1>"), 0, first_ms),
        create_function_span(&format!("{family}<2>"), first_ms, second_ms),
        create_event("Frontend", "", 0, frontend_ms),
        create_event("OptFunction", "_Z4gemmILi1EEvv", frontend_ms, 4000),
        create_event("OptFunction", "_Z4gemmILi2EEvv", frontend_ms + 4000, 4000),
        create_event("Backend", "", frontend_ms, 8000),
    ];
    write_trace(&sandbox, "a.cpp", frontend_ms + 8000, spans);
    run_advise(&sandbox, "split-unit", &["traces", "-j", "2"])[0]["wall_saving_us"].clone()
}

#[test]
fn split_uses_the_code_generation_time_of_each_kernel() {
    assert_eq!(compute_split_saving("gemm", [9, 1]), 4001 * MS);
}

#[test]
fn split_excludes_shared_instantiations_from_the_first_kernel() {
    assert_eq!(compute_split_saving("launch", [90, 10]), 4010 * MS);
}

#[test]
fn backend_saving_includes_the_whole_family() {
    let sandbox = Sandbox::new();
    let kernels = [("_Z4gemmILi1EEvv", 0, 3000), ("_Z4gemmILi2EEvv", 3000, 1000), ("_Z4convILi1EEvv", 4000, 1000)];
    let kernels = kernels.map(|(symbol, start, duration_ms)| create_event("OptFunction", symbol, start, duration_ms));
    write_trace(
        &sandbox,
        "a.cpp",
        10_000,
        kernels.into_iter().chain([create_scheduler_span(0, 1500), create_event("Backend", "", 0, 5000)]),
    );
    assert_eq!(run_advise(&sandbox, "backend-function", &["traces"])[0]["saving_us"], 4000 * MS / 2);
}

#[test]
fn nvcc_lambda_names_are_recognized() {
    let sandbox = Sandbox::new();
    let copies = (0..10).map(|index| create_function_span("generate<lambda [](int)->int>", index * 100, 100));
    write_trace(&sandbox, "a.cpp", 1000, copies);
    assert_eq!(run_advise(&sandbox, "lambda-per-call-site", &["traces"])[0]["saving_us"], 900 * MS);
}

#[test]
fn module_pass_is_not_reported_as_a_function() {
    let sandbox = Sandbox::new();
    let passes = [
        create_event("InstCombinePass", "solve", 0, 900),
        create_event("updateAA", "AACallEdges4", 1000, 900),
        create_event("ModuleInlinerWrapperPass", "a.cpp", 0, 2000),
    ];
    write_trace(&sandbox, "a.cpp", 2000, passes.into_iter().chain([create_event("Backend", "", 0, 2000)]));
    let items = run_advise(&sandbox, "backend-function", &["traces"]);
    assert_eq!(items.iter().map(|item| &item["subject"]).collect::<Vec<_>>(), ["solve"]);
}

#[test]
fn unit_with_one_kernel_is_not_split_for_module_passes() {
    let sandbox = Sandbox::new();
    let spans = [
        create_function_span("step<1>", 0, 10),
        create_event("OptFunction", "kernel", 10, 2000),
        create_event("Backend", "", 10, 4000),
    ];
    write_trace(&sandbox, "a.cpp", 4010, spans);
    assert_eq!(run_advise(&sandbox, "split-unit", &["traces", "-j", "2"]), [] as [Value; 0]);
}

#[test]
fn a_unity_file_is_split_by_its_batch_size() {
    let sandbox = Sandbox::new();
    let functions = [create_event("OptFunction", "first", 0, 2000), create_event("OptFunction", "second", 2000, 2000)];
    let spans = functions.into_iter().chain([create_event("Backend", "", 0, 4000)]);
    write_trace(&sandbox, "CMakeFiles/app.dir/Unity/unity_0_cxx.cxx", 4000, spans);
    let items = run_advise(&sandbox, "split-unit", &["traces", "-j", "2"]);
    assert!(items[0]["change"].as_str().unwrap().contains("UNITY_BUILD_BATCH_SIZE"), "{items:?}");
}

#[test]
fn extern_template_snippet_compiles() {
    let Some(compiler) = crate::support::find_clang() else { return };
    let header = "template <class T> struct Box { T get(); };\ntemplate <class T> T Box<T>::get() { return 0; }
                  template <class T> union Bits { T get(); };\ntemplate <class T> T Bits<T>::get() { return 0; }
                  template <class T> bool operator<(Box<T>, Box<T>) { return true; }
                  template <class T> bool operator<<(Box<T>, T) { return true; }\n";
    for name in ["Box<long>::get", "Bits<long>::get", "operator<<long>", "operator<<<long>"] {
        let sandbox = Sandbox::new();
        let file = sandbox.write_file("lib.hpp", header).get_path("lib.hpp");
        for unit in ["a.cpp", "b.cpp", "c.cpp"] {
            let span = super::with_definition(create_function_span(name, 0, 500), file.to_str().unwrap(), 1);
            write_trace(&sandbox, unit, 600, [span, create_event("PerformPendingInstantiations", "", 0, 500)]);
        }
        let items = run_advise(&sandbox, "extern-template", &["traces"]);
        sandbox.write_file("snippet.cpp", header.to_owned() + items[0]["snippet"]["code"].as_str().unwrap());
        sandbox.run_tool(compiler, &["-fsyntax-only", "-Wall", "-Werror", "snippet.cpp"]);
    }
}

#[test]
fn extern_template_marks_kernels_global_and_skips_device_functions() {
    let sandbox = Sandbox::new();
    let header = "template <class T> LIB_HOST_DEVICE T dot(T*) {}\ntemplate <class T> __global__ void\n#if BOUNDED\n\
                  __launch_bounds__(64)\n#endif\nscale(T*) {} template <class T> void launch(T*) {}\n";
    let file = sandbox.write_file("lib.hpp", header).get_path("lib.hpp");
    let functions = [("dot<int>", 0, 500, 1), ("scale<int>", 500, 400, 6), ("launch<int>", 900, 300, 6)];
    let functions = functions.map(|(name, start, duration_ms, line)| {
        super::with_definition(create_function_span(name, start, duration_ms), file.to_str().unwrap(), line)
    });
    for unit in ["a.cpp", "b.cpp", "c.cpp"] {
        for pass in ["", "-hip-amdgcn-amd-amdhsa-gfx942"] {
            let spans = functions.iter().cloned().chain([create_event("PerformPendingInstantiations", "", 0, 1200)]);
            write_trace(&sandbox, &format!("{unit}{pass}"), 1200, spans);
        }
    }
    let items = run_advise(&sandbox, "extern-template", &["traces"]);
    assert_eq!(
        Vec::from_iter(items.iter().filter_map(|item| item["snippet"]["code"].as_str()?.lines().last())),
        ["template __global__ void scale<int>(int*);", "template void launch<int>(int*);"]
    );
    sandbox.write_file("lib.hpp", header.replace("LIB_HOST_DEVICE", "HD"));
    let has_device_caveat = |item: &Value| item["evidence"].to_string().contains("If it is a device function");
    assert_eq!(
        Vec::from_iter(run_advise(&sandbox, "extern-template", &["traces"]).iter().map(has_device_caveat)),
        [true, false, false]
    );
}

#[test]
fn recursion_snippets_compile_with_gcc() {
    if !crate::support::require_tools(&["g++"]) {
        return;
    }
    for (family, usage) in [
        ("static_for", "constexpr int total() { int sum = 0; repeat<4>([&](auto i) { sum += i; }); return sum; }"),
        (
            "sequence_gen",
            "struct Twice { constexpr int operator()(int i) const { return 2 * i; } };
                          constexpr int total() { return 2 * generated<3, Twice>::size(); }",
        ),
        ("sum_of", "constexpr int total() { return sum<1, 2, 3>; }"),
    ] {
        let sandbox = Sandbox::new();
        write_trace(&sandbox, "a.cpp", 1000, create_nested_spans(family, 20, 0, 400));
        let code =
            run_advise(&sandbox, "recursive-template", &["traces"])[0]["snippet"]["code"].as_str().unwrap().to_owned();
        sandbox.write_file("snippet.cpp", format!("#include <utility>\n{code}\n{usage}\nstatic_assert(total() == 6);"));
        sandbox.run_tool("g++", &["-std=c++17", "-fsyntax-only", "snippet.cpp"]);
    }
}

#[test]
fn backend_saving_includes_units_without_outliers() {
    let sandbox = Sandbox::new();
    for (unit, symbol, duration_ms) in [("a.cpp", "_Z4gemmILi1EEvv", 900), ("b.cpp", "_Z4gemmILi2EEvv", 300)] {
        write_trace(
            &sandbox,
            unit,
            1000,
            [
                create_scheduler_span(0, 300),
                create_event("OptFunction", symbol, 0, duration_ms),
                create_event("Backend", "", 0, duration_ms),
            ],
        );
    }
    assert_eq!(run_advise(&sandbox, "backend-function", &["traces"])[0]["saving_us"], 1200 * MS / 3);
    // In a unit with many functions, a small member of the family is not charged with the unit's instantiations.
    let others = (1..200).map(|index| create_event("OptFunction", &format!("other{index}"), 400 + index * 3, 3));
    let other_spans = [
        create_function_span("other<1>", 0, 399),
        create_event("OptFunction", "_Z4gemmILi3EEvv", 399, 4),
        create_event("Backend", "", 399, 601),
    ];
    write_trace(&sandbox, "c.cpp", 1000, others.chain(other_spans));
    assert_eq!(run_advise(&sandbox, "backend-function", &["traces"])[0]["saving_us"], 1204 * MS / 3);
}

#[test]
fn large_function_without_a_dominant_llvm_pass_gets_no_advice() {
    let sandbox = Sandbox::new();
    let spans = [create_scheduler_span(0, 500), create_event("OptFunction", "kernel", 0, 5000)];
    write_trace(&sandbox, "a.cpp", 5000, spans.into_iter().chain([create_event("Backend", "", 0, 5000)]));
    assert_eq!(run_advise(&sandbox, "backend-function", &["traces"]), [] as [Value; 0]);
}

#[test]
fn lambda_advice_names_a_line_in_project_code() {
    let list_locations = |file: &str| -> Vec<Value> {
        let sandbox = Sandbox::new();
        let spans = (0..10).map(|index| create_function_span(&format!("each<(lambda at {file}:7:3)>"), index * 50, 50));
        write_trace(&sandbox, "a.cpp", 1000, spans);
        run_advise(&sandbox, "lambda-per-call-site", &["traces"]).iter().map(|item| item["location"].clone()).collect()
    };
    assert_eq!(list_locations("src/tile.hpp"), ["src/tile.hpp:7"]);
    assert_eq!(list_locations("/usr/include/c++/12/bits/stl_algo.h"), [] as [Value; 0]);
}

#[test]
fn nested_instantiations_are_split_only_if_the_source_lists_them() {
    let count_items = |root: &str, nested_family: &str| {
        let sandbox = Sandbox::new();
        let nested =
            (0..4).map(|index| create_function_span(&format!("{nested_family}<{index}>::run"), 1 + index * 2000, 2000));
        let outer = [create_function_span(root, 0, 8002), create_event("Frontend", "", 0, 8002)];
        write_trace(&sandbox, "a.cpp", 8002, nested.chain(outer));
        run_advise(&sandbox, "split-unit", &["traces", "-j", "64"]).len()
    };
    assert_eq!(count_items("add_instances<List<Gemm<0>, Gemm<1>, Gemm<2>, Gemm<3>>>", "Gemm"), 1);
    assert_eq!(count_items("kernel<128>", "LoopBody"), 0);
}
