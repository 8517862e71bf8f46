//! `why` on a kernel's or a function's back end.

use super::*;

/// The loop in `scale` makes the kernel large. The kernel inlines it through `process`.
const SOURCE: &str = r#"
template <int N> __device__ inline void scale(volatile int* out) {
#pragma unroll
  for (int i = 0; i < N; i++)
    out[i] = out[i + 1] * i; // planted
}
template <int N> __device__ inline void process(volatile int* out) { scale<N>(out); }
template <int N> __global__ void blend(volatile int* out) {
  out[0] = 1;
  process<N>(out); // call
}
template __global__ void blend<2>(volatile int*);
template __global__ void blend<150>(volatile int*);
"#;

fn assert_planted_line_is_first(project: &Sandbox, file: &str, explanation: &Value) {
    let text = project.read_file(file);
    let find_line = |comment: &str| text.lines().position(|line| line.ends_with(comment)).unwrap() + 1;
    let source = &explanation["source"];
    let line = &source["lines"][0];
    assert_eq!((&line["path"], &line["line"]), (&file.into(), &find_line("// planted").into()), "{source}");
    assert!(line["text"].as_str().unwrap().starts_with("out[i] ="));
    assert!(line["code_bytes"].as_u64().unwrap() * 10 > source["code_bytes"].as_u64().unwrap() * 8, "{source}");
    assert_eq!(source["body_lines"][0]["line"], find_line("// call"), "{source}");
    assert!(list_strings(&source["inlined"], "name").iter().any(|name| name.starts_with("scale<")), "{source}");
}

#[test]
fn names_the_line_that_makes_a_hip_kernel_large() {
    let Some(project) = create_kernel_project() else { return };
    project.write_file("a.cpp", [PRELUDE, SOURCE].concat());
    project.run_cli(&["kernels", "--only", "a.cpp", "--build-dir", "output"]).assert_success();
    let get_object_time =
        || project.get_path("output/CMakeFiles/kernels.dir/a.cpp.o").metadata().unwrap().modified().unwrap();
    let object_time = get_object_time();
    let kernel = run_json_report(&project, &["why", "blend<150>", "--lines"]);
    assert_planted_line_is_first(&project, "a.cpp", &kernel);
    assert_eq!(kernel["source"]["code_bytes"], kernel["architectures"][0]["code_bytes"]);
    assert!(kernel["kind"] == "kernel" && kernel["llvm_passes"][0]["us"].as_u64().unwrap() > 0, "{kernel}");
    assert_eq!(get_object_time(), object_time);

    let family = run_json_report(&project, &["why", "blend"]);
    assert_eq!((&family["kind"], &family["backend"]["kind"]), (&"family".into(), &"kernel".into()));
    project
        .run_cli(&["why", "a.cpp", "--lines"])
        .assert_exit_code(1)
        .assert_stderr_contains("needs a kernel or a function");
    project.write_file("a.cpp", "#error edited since\n");
    project.run_cli(&["why", "blend", "--lines"]).assert_exit_code(1).assert_stderr_contains("edited since");
}

#[test]
fn names_the_line_that_makes_an_nvcc_kernel_large() {
    if !require_tools(&["nvcc", "g++", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    project.write_file(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(sample CUDA)\nadd_library(kernels OBJECT k.cu)\n",
    );
    project.write_file("k.cu", SOURCE);
    let host_compiler = format!("-DCMAKE_CUDA_HOST_COMPILER={}", which::which("g++").unwrap().display());
    project.run_cli(&["kernels", "--gpu", "80", &host_compiler]).assert_success();
    let kernel = run_json_report(&project, &["why", "blend<150>", "--lines"]);
    assert_planted_line_is_first(&project, "k.cu", &kernel);
    assert!(kernel["frontend_us"].as_u64().unwrap() > 0 && kernel["backend_us"].as_u64().unwrap() > 0, "{kernel}");
}

#[test]
fn names_the_line_that_makes_a_host_function_large() {
    let Some(project) = create_kernel_project() else { return };
    let target = "add_library(host OBJECT a.cpp)\ntarget_compile_options(host PRIVATE -O2)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(target));
    let helpers = SOURCE[..SOURCE.find("template <int N> __global__").unwrap()]
        .replace("__device__", "__attribute__((always_inline))");
    project.write_file(
        "a.cpp",
        helpers + "namespace app { void run(volatile int* out) {\n  process<150>(out); // call\n} }\n",
    );
    project.run_cli(&["host"]).assert_success();
    let function = run_json_report(&project, &["why", "run", "--lines"]);
    assert_eq!((&function["kind"], &function["name"]), (&"function".into(), &"app::run(int volatile*)".into()));
    assert_planted_line_is_first(&project, "a.cpp", &function);
}
