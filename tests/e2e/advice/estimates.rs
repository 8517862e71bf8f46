//! The indirect costs that an estimate includes, in addition to the removed instantiations or headers.

use super::{
    MS, create_event, create_function_span, create_nested_spans, create_scheduler_span, get_saving_ms, run_advise,
    write_trace,
};
use crate::support::Sandbox;
use serde_json::{Value, json};

/// Writes a trace with 400 ms of recursive functions, 600 ms of another function, 200 ms of IR generation and 1.8 s of
/// back end, which is spent on the two `symbols`.
fn write_recursive_functions(symbols: [&str; 2]) -> Sandbox {
    let sandbox = Sandbox::new();
    let steps = (0..20).rev().map(|level| create_function_span(&format!("step<{level}>"), level, 400 - 2 * level));
    let other_spans = [
        create_function_span("other<1>", 400, 600),
        create_event("CodeGen Function", "other<1>", 1000, 200),
        create_event("OptFunction", symbols[0], 1200, 1350),
        create_event("OptFunction", symbols[1], 2550, 450),
        create_event("Backend", "", 1200, 1800),
    ];
    write_trace(&sandbox, "a.cpp", 3000, steps.chain(other_spans));
    sandbox
}

fn get_estimate_ms(sandbox: &Sandbox, kind: &str) -> u64 {
    let items = run_advise(sandbox, kind, &["traces"]);
    assert_eq!(items.len(), 1, "{items:?}");
    get_saving_ms(&items[0])
}

#[test]
fn function_estimate_includes_named_code_and_half_of_inlined_code() {
    let inlined = write_recursive_functions(["main", "_Z5otherILi1EEvv"]);
    assert_eq!(get_estimate_ms(&inlined, "recursive-template"), 400 + 2000 * 4 / 10 / 2);
    let slow_to_optimize = write_recursive_functions(["_Z4stepILi0EEvv", "_Z5otherILi1EEvv"]);
    assert_eq!(get_estimate_ms(&slow_to_optimize, "recursive-template"), 400 + 2000 * 3 / 4);
}

#[test]
fn class_estimate_excludes_code_generation() {
    let sandbox = Sandbox::new();
    let other_spans = [create_function_span("other<1>", 400, 600), create_event("Backend", "", 1000, 2000)];
    write_trace(&sandbox, "a.cpp", 3000, create_nested_spans("Sum", 20, 0, 400).chain(other_spans));
    assert_eq!(get_estimate_ms(&sandbox, "recursive-template"), 400);
}

#[test]
fn lambda_estimate_includes_bodies_but_not_shared_instantiations() {
    let sandbox = Sandbox::new();
    let kernels = (0..10).flat_map(|tile| {
        [
            create_function_span("shared<int>", tile * 100 + 30, 5),
            create_function_span(&format!("body<{tile}>"), tile * 100 + 20, 50),
            create_function_span("each<(lambda at a.cpp:1:1)>", tile * 100 + 10, 70),
            create_function_span(&format!("kernel<{tile}>"), tile * 100, 100),
        ]
    });
    write_trace(&sandbox, "a.cpp", 1000, kernels);
    assert_eq!(get_estimate_ms(&sandbox, "lambda-per-call-site"), 9 * (20 + 45 + 30));
}

#[test]
fn helper_is_attributed_to_its_forwarder_despite_direct_calls() {
    let sandbox = Sandbox::new();
    let create_lambda_span = |family, start_ms, duration_ms| {
        create_function_span(&format!("{family}<(lambda at a.cpp:1:1)>"), start_ms, duration_ms)
    };
    let factory_spans = (0..10).flat_map(|index| {
        let start = index * 100;
        let inner = [
            create_lambda_span("handler", start + 10, 30),
            create_lambda_span("wrap", start, 60),
            create_lambda_span("handler", start + 60, 30),
        ];
        inner.into_iter().chain([create_function_span(&format!("make<{index}>"), start, 100)])
    });
    write_trace(&sandbox, "a.cpp", 1000, factory_spans);
    let items = run_advise(&sandbox, "lambda-per-call-site", &["traces"]);
    assert_eq!(items.iter().map(|item| &item["subject"]).collect::<Vec<_>>(), ["wrap"]);
}

#[test]
fn backend_estimate_includes_proportional_module_passes() {
    let sandbox = Sandbox::new();
    let functions = [create_event("OptFunction", "large", 0, 1200), create_event("OptFunction", "small", 1200, 400)];
    write_trace(
        &sandbox,
        "a.cpp",
        2000,
        functions.into_iter().chain([create_scheduler_span(0, 600), create_event("Backend", "", 0, 2000)]),
    );
    assert_eq!(get_estimate_ms(&sandbox, "backend-function"), (1200 + 400 * 3 / 4) / 2);
}

#[test]
fn kernel_estimate_is_half_of_the_dominant_llvm_pass() {
    let sandbox = Sandbox::new();
    write_trace(&sandbox, "a.cpp", 400, [create_function_span("unroll<64>", 0, 400)]);
    let frontend_spans =
        [create_function_span("unroll<64>", 0, 400), create_event("CodeGen Function", "large", 400, 200)];
    let backend_spans = [
        create_scheduler_span(600, 750),
        create_event("OptFunction", "large", 600, 1500),
        create_event("OptFunction", "larger", 2100, 500),
    ];
    let device = frontend_spans.into_iter().chain(backend_spans).chain([create_event("Backend", "", 600, 2000)]);
    write_trace(&sandbox, "a.cpp-hip-amdgcn-amd-amdhsa-gfx942", 2600, device);
    // `large` is not a template, so `larger` is not in its family despite the common prefix.
    assert_eq!(get_estimate_ms(&sandbox, "backend-function"), 750 / 2);
}

#[test]
fn small_functions_count_as_unrolled_steps_only_with_instantiations() {
    let compute_estimate_ms = |instantiation_ms| {
        let sandbox = Sandbox::new();
        let steps =
            (0..120).map(|step| create_event("OptFunction", &format!("_Z4stepILi{step}EEvv"), 1900 + step * 10, 10));
        let frontend_spans = (instantiation_ms > 0).then(|| create_function_span("unroll<120>", 0, instantiation_ms));
        let backend_spans = [
            create_scheduler_span(280, 810),
            create_event("OptFunction", "large", 280, 1620),
            create_event("Backend", "", 280, 2820),
        ];
        write_trace(&sandbox, "a.cpp", 3100, steps.chain(frontend_spans).chain(backend_spans));
        get_estimate_ms(&sandbox, "backend-function")
    };
    assert_eq!([280, 0].map(compute_estimate_ms), [3100 / 2, 1620 / 2]);
}

#[test]
fn nvcc_estimate_includes_untraced_tools() {
    let sandbox = Sandbox::new();
    let create_tool_events = |pid: u64, tool: &str, spans: Vec<Value>| {
        let names = [("process_name", tool), ("thread_name", "a.cu [compute_90]")];
        let names = names.map(|(key, name)| json!({"ph": "M", "tid": 1, "name": key, "args": {"name": name}}));
        let set_process_id = move |mut event: Value| {
            event["pid"] = pid.into();
            event
        };
        names.into_iter().chain(spans).map(set_process_id).collect::<Vec<_>>()
    };
    let frontend_spans = create_nested_spans("Sum", 20, 0, 400)
        .chain([create_function_span("other<1>", 400, 400), create_event("CUDA C++ Front-End", "", 0, 1000)]);
    let events = [
        create_tool_events(1, "cicc", frontend_spans.chain([create_event("LibNVVM", "", 1000, 600)]).collect()),
        create_tool_events(2, "cudafe++", vec![create_event("cudafe++", "", 1600, 1400)]),
    ];
    let trace = json!({"traceEvents": events.concat(), "otherData": {"inputFiles": ["a.cu"]}});
    sandbox.write_file("traces/a.cu.json", trace.to_string());
    // The recursion is half of the template time, so the estimate is half of the time outside the back end.
    assert_eq!(run_advise(&sandbox, "recursive-template", &["traces"])[0]["saving_us"], 2400 / 2 * MS);
}

#[test]
fn compile_time_only_functions_exclude_non_template_code_generation() {
    let sandbox = write_recursive_functions(["main", "_Z4drawv"]);
    assert_eq!(get_estimate_ms(&sandbox, "recursive-template"), 400 + 2000 * 4 / 10 / 2);
    // At granularity 1, the trace lists every emitted function: 1 function for 20 instantiations.
    assert_eq!(get_saving_ms(&run_advise(&sandbox, "recursive-template", &["traces", "--granularity", "1"])[0]), 400);
}

#[test]
fn lambda_estimate_excludes_units_without_lambdas() {
    let sandbox = Sandbox::new();
    write_trace(
        &sandbox,
        "a.cpp",
        1000,
        (0..10).map(|index| create_function_span("each<(lambda at a.cpp:1:1)>", index * 100, 100)),
    );
    let code = [create_event("OptFunction", "_Z4eachI5NamedEvv", 500, 9000), create_event("Backend", "", 500, 9000)];
    write_trace(&sandbox, "b.cpp", 9500, code.into_iter().chain([create_function_span("each<Named>", 0, 500)]));
    assert_eq!(get_estimate_ms(&sandbox, "lambda-per-call-site"), 900);
}

#[test]
fn extern_template_is_advised_for_code_generation_alone() {
    let sandbox = Sandbox::new();
    let write_traces = |symbol: &dyn Fn(u64) -> String| {
        for unit in 0..4 {
            let frontend_spans =
                [create_function_span("solve<float>", 0, 2), create_event("PerformPendingInstantiations", "", 0, 2)];
            let backend_spans = [create_event("OptFunction", &symbol(unit), 2, 98), create_event("Backend", "", 2, 98)];
            write_trace(&sandbox, &format!("{unit}.cpp"), 100, frontend_spans.into_iter().chain(backend_spans));
        }
    };
    write_traces(&|_| "_Z5solveIfEvv".into());
    assert_eq!(get_estimate_ms(&sandbox, "extern-template"), 300);
    write_traces(&|unit| format!("own{unit}"));
    assert_eq!(run_advise(&sandbox, "extern-template", &["traces"]), [] as [Value; 0]);
}

#[test]
fn nested_loop_estimate_excludes_the_bodies() {
    let sandbox = Sandbox::new();
    let loops = (0..12).flat_map(|level| {
        let (start, end) = (level * 50, 1200 - level * 2);
        [
            create_function_span(&format!("body<{level}>"), start + 19, end - 1 - (start + 19)),
            create_function_span("repeat<(lambda at a.cpp:1:1)>", start, end - start),
        ]
    });
    write_trace(&sandbox, "a.cpp", 1500, loops);
    // Each `repeat` has 20 ms of self time, and all but one are duplicates.
    assert_eq!(get_estimate_ms(&sandbox, "lambda-per-call-site"), 11 * 20);
}

#[test]
fn items_are_sorted_by_their_estimate() {
    let get_first_subject = |symbol: &str| {
        let sandbox = Sandbox::new();
        let steps = (0..20).rev().map(|level| create_function_span(&format!("step<{level}>"), level, 400 - 2 * level));
        let code = [create_event("OptFunction", symbol, 1050, 400), create_event("Backend", "", 1050, 400)];
        write_trace(&sandbox, "a.cpp", 1450, steps.chain(create_nested_spans("Sum", 20, 400, 650)).chain(code));
        run_advise(&sandbox, "recursive-template", &["traces"])[0]["subject"].clone()
    };
    assert_eq!(["_Z6kernelILi0EEvv", "_Z4stepILi0EEvv"].map(get_first_subject), ["Sum", "step"]);
}

#[test]
fn shared_instantiations_do_not_skew_code_generation_weights() {
    let sandbox = Sandbox::new();
    for unit in ["a.cpp", "b.cpp", "c.cpp"] {
        let frontend_spans = [create_function_span("launch<1>", 0, 900), create_function_span("launch<2>", 900, 100)];
        let other_spans =
            [create_event("PerformPendingInstantiations", "", 0, 1000), create_event("Backend", "", 1000, 8000)];
        write_trace(&sandbox, unit, 9000, frontend_spans.into_iter().chain(other_spans));
    }
    let items = run_advise(&sandbox, "extern-template", &["traces"]);
    assert_eq!(items.iter().map(get_saving_ms).collect::<Vec<_>>(), [2 * (900 + 4000), 2 * (100 + 4000)]);
}

#[test]
fn sample_represents_alternating_host_and_device_passes() {
    let sandbox = Sandbox::new();
    let create_frontend =
        || [create_function_span("launch<1>", 0, 100), create_event("PerformPendingInstantiations", "", 0, 100)];
    for unit in 0..64 {
        write_trace(&sandbox, &format!("{unit}.cpp"), 5000, create_frontend());
        let device = create_frontend().into_iter().chain([create_event("Backend", "", 100, 1000)]);
        write_trace(&sandbox, &format!("{unit}.cpp-hip-amdgcn-amd-amdhsa-gfx942"), 5000, device);
    }
    let actual_ms = get_estimate_ms(&sandbox, "extern-template");
    assert!(actual_ms.abs_diff(63 * 1200) < 100, "{actual_ms}");
}

#[test]
fn inlined_loop_is_attributed_to_the_enclosing_function() {
    let sandbox = Sandbox::new();
    let spans = [
        create_function_span("repeat<(lambda at a.cpp:1:1)>", 0, 600),
        create_event("GVNPass", "_Z6repeatI4BodyEvT_", 600, 400),
        create_event("RunPass", "Machine Instruction Scheduler", 1000, 1000),
        create_event("OptFunction", "blend", 1000, 1000),
        create_event("Frontend", "", 0, 600),
        create_event("Backend", "", 600, 1400),
    ];
    write_trace(&sandbox, "a.cpp", 2000, spans);
    assert_eq!(get_estimate_ms(&sandbox, "backend-function"), 2000);
    assert_eq!(run_advise(&sandbox, "split-unit", &["traces", "-j", "2"]), [] as [Value; 0]);
}
