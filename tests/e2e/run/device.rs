//! Every architecture's pass is traced, and tracing changes neither object files nor diagnostics.

use super::*;
use crate::support::{list_installed_programs, require_tools};

/// A HIP source that compiles without ROCm. `Count` is instantiated 3 times for the host, 40 times for gfx908 and 200
/// times for any other GPU.
pub const KERNEL_SOURCE: &str = r#"
typedef struct dim3 { unsigned x, y, z; } dim3;
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
template <int N> struct Count { static const int value = Count<N - 1>::value + 1; };
template <> struct Count<0> { static const int value = 0; };
#if defined(__gfx908__)
#define DEPTH 40
#elif defined(__HIP_DEVICE_COMPILE__)
#define DEPTH 200
#else
#define DEPTH 3
#endif
static __attribute__((global, used)) void fill(int* out) { *out = Count<DEPTH>::value; }
"#;

pub const HIP_FLAGS: &str =
    "-x hip -nogpuinc -nogpulib -cuid=fixed --offload-arch=gfx90a:xnack- --offload-arch=gfx908 -Werror";

pub fn write_hip_project(project: &Sandbox, flags: &str) {
    let cmake_code =
        format!("add_library(kernels OBJECT a.cpp b.cpp)\ntarget_compile_options(kernels PRIVATE {flags})");
    project
        .write_file("CMakeLists.txt", generate_cmake_lists(&cmake_code))
        .write_file("a.cpp", KERNEL_SOURCE)
        .write_file("b.cpp", KERNEL_SOURCE);
}

#[track_caller]
pub fn assert_device_passes(project: &Sandbox, flags: &[&str]) {
    let complete_report = run_json_report(project, &[&["kernels"], flags].concat());
    let expected =
        ["a.cpp", "b.cpp"].map(|unit| ["gfx908", "gfx90a:xnack-", "host"].map(|arch| format!("{unit} {arch}")));
    assert_eq!(list_passes(&complete_report), expected.concat());
    let count_instantiations =
        |arch| get_family_count(&run_json_report(project, &["analyze", "--arch", arch]), "Count");
    assert_eq!(["host", "gfx908", "gfx90a"].map(count_instantiations), [6, 80, 400]);
}

/// Asserts that a traced and a plain build produce the same diagnostics, object file and header dependencies.
fn assert_same_build_outputs(project: &Sandbox, compiler: &str) {
    project.write_file("a.cpp", format!("{KERNEL_SOURCE}\n#pragma message(\"printed once per pass\")\n"));
    let traced_output = project.run_cli(&["kernels", "--build-dir", "traced"]).assert_success().stderr;
    project.run_tool("cmake", &["-GNinja", "-B", "plain", &format!("-DCMAKE_CXX_COMPILER={compiler}")]);
    let plain_output = project.run_tool("ninja", &["-C", "plain"]);
    let extract_diagnostics = |text: &str| {
        text.lines()
            .filter(|line| line.contains("once per pass") || line.contains("generated"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (extract_diagnostics(&traced_output), extract_diagnostics(&plain_output).is_empty()),
        (extract_diagnostics(&plain_output), false)
    );
    let read_object = |build_directory: &str| {
        std::fs::read(project.get_path(build_directory).join("CMakeFiles/kernels.dir/a.cpp.o")).unwrap()
    };
    assert!(read_object("traced") == read_object("plain"), "the objects differ");
    let list_headers = |build_directory: &str| {
        project
            .run_tool("ninja", &["-C", build_directory, "-t", "deps", "CMakeFiles/kernels.dir/a.cpp.o"])
            .lines()
            .skip(1)
            .collect::<String>()
    };
    assert_eq!(list_headers("traced"), list_headers("plain"));
}

fn assert_compiler_is_traced(compiler: &str, extra_flags: &str) {
    if !require_tools(&[compiler, "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::with_name("gpu project");
    // Without -cuid, clang hashes the driver's arguments into a symbol name, so any added flag changes the object file.
    write_hip_project(&project, &format!("{} {extra_flags}", HIP_FLAGS.replace("-cuid=fixed", "")));
    use_compiler(&project, compiler);
    assert_device_passes(&project, &["--build-dir", "traced"]);
    assert!(
        open_last_profile(&project).iter_passes().all(|(_, pass)| pass.usage.unwrap().peak_memory_bytes > 10 << 20)
    );
    assert_same_build_outputs(&project, compiler);
    assert_eq!(
        list_passes(&run_json_report(&project, &["analyze", "traced/CMakeFiles"])).len(),
        6,
        "each kept trace is counted once"
    );
    project.write_file("b.cpp", format!("{KERNEL_SOURCE}\n#ifdef __gfx90a__\n#error only here\n#endif\n"));
    project.run_cli(&["kernels", "--build-dir", "traced"]).assert_exit_code(1).assert_stderr_contains("only here");
}

/// Returns a flag that lets `compiler` use the linker and bundler of clang 22, because clang 23's package has none.
pub fn get_tool_flag(compiler: &str) -> String {
    let clang_22 = which::which("clang++-22").ok().filter(|_| compiler == "clang++-23");
    clang_22.map_or_else(String::new, |path| format!("-B{}", path.canonicalize().unwrap().parent().unwrap().display()))
}

#[test]
fn traces_device_passes_with_clang_15_and_16() {
    for compiler in list_installed_programs(&["clang++-15", "clang++-16"]) {
        assert_compiler_is_traced(compiler, "");
    }
}

#[test]
fn traces_device_passes_with_clang_19() {
    assert_compiler_is_traced("clang++-19", "");
}

#[test]
fn traces_device_passes_with_clang_22_and_23() {
    for compiler in list_installed_programs(&["clang++-22", "clang++-23"]) {
        assert_compiler_is_traced(compiler, &format!("--no-offload-new-driver {}", get_tool_flag(compiler)));
    }
}

#[test]
fn traces_device_passes_with_hipcc() {
    if !require_tools(&["hipcc", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    let arch_flags = "--offload-arch=gfx90a:xnack- --offload-arch=gfx908";
    write_hip_project(&project, "");
    let source = format!("#include <hip/hip_runtime.h>\n{}", &KERNEL_SOURCE[KERNEL_SOURCE.find("template").unwrap()..]);
    project.write_file("a.cpp", &source).write_file("b.cpp", &source);
    assert_device_passes(&project, &["-DCMAKE_CXX_COMPILER=hipcc", &format!("-DCMAKE_CXX_FLAGS={arch_flags}")]);
}

#[test]
fn traces_device_passes_with_response_files_launchers_and_project_trace_flags() {
    if !require_tools(&["clang++-19", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    use_compiler(&project, "clang++-19");
    write_hip_project(&project, "@${CMAKE_SOURCE_DIR}/flags.rsp -ftime-trace -ftime-trace-granularity=5000");
    let launcher = write_script(&project, "launcher", "echo ran >>\"${0%/*}/launched\"\nexec \"$@\" 3>&- 9>&-");
    project.write_file("flags.rsp", HIP_FLAGS);
    assert_device_passes(
        &project,
        &["-DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON", &format!("-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}")],
    );
    assert_eq!(project.read_file("launched"), "ran\nran\n");
}

#[test]
fn traces_relocatable_device_code_and_parallel_offload_jobs() {
    if !require_tools(&["clang++-22", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    use_compiler(&project, "clang++-22");

    write_hip_project(&project, &format!("{HIP_FLAGS} -fgpu-rdc"));
    assert_device_passes(&project, &[]);
    project.run_cli(&["analyze"]).assert_success().assert_stderr_contains("link step");
    write_hip_project(&project, &format!("{HIP_FLAGS} --offload-new-driver --offload-jobs=2"));
    // Each device architecture has a pass of the compiler and a pass of the linker.
    let architectures = ["gfx908", "gfx908", "gfx90a:xnack-", "gfx90a:xnack-", "host"];
    let expected = ["a.cpp", "b.cpp"].map(|unit| architectures.map(|arch| format!("{unit} {arch}")));
    assert_eq!(list_passes(&run_json_report(&project, &["kernels"])), expected.concat());
}

#[test]
fn traces_cuda_compiled_by_clang() {
    if !require_tools(&["clang++-22", "nvcc", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    use_compiler(&project, "clang++-22");
    // clang takes `ptxas` and `fatbinary` from the PATH.
    write_hip_project(
        &project,
        "-x cuda -nogpuinc -nogpulib --cuda-path=/none --cuda-gpu-arch=sm_80 --cuda-gpu-arch=sm_86 --cuda-feature=+ptx80",
    );
    let source = "__attribute__((device)) int twice(int x) { return 2 * x; }";
    project.write_file("a.cpp", source);
    assert_eq!(list_passes(&run_json_report(&project, &["a.cpp"])), ["a.cpp host", "a.cpp sm_80", "a.cpp sm_86"]);
}

#[test]
fn traces_nvcc_when_a_subdirectory_enables_cuda() {
    if !require_tools(&["nvcc", "g++", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_subdirectory(gpu)"));
    project.write_file("gpu/CMakeLists.txt", "enable_language(CUDA)\nadd_library(kernels OBJECT k.cu)\ntarget_compile_options(kernels PRIVATE --threads=2)\n");
    project.write_file(
        "gpu/k.cu",
        "template <int N> __global__ void fill(int* out) { *out = N; }\ntemplate __global__ void fill<1>(int*);\n",
    );
    let host_compiler = format!("-DCMAKE_CUDA_HOST_COMPILER={}", which::which("g++").unwrap().display());
    let report = run_json_report(&project, &["kernels", "--gpu", "80;sm_90", &host_compiler]);
    assert_eq!(list_passes(&report), ["gpu/k.cu host", "gpu/k.cu sm_80", "gpu/k.cu sm_90"]);
    assert_eq!(report["totals"]["traces"], 1);
    let unit = &open_last_profile(&project).units[0];
    assert!(unit.compute_traced_us() <= unit.wall_us.unwrap(), "passes that overlap count once");
    // Whether nvcc's threads race in setenv depends on the parity of the number of environment variables.
    let mut command = project.create_command(PROGRAM);
    CommandOutput::from_command(command.env("ONE_MORE", "1").args(["kernels", "--gpu", "80;sm_90", &host_compiler]))
        .assert_success();
}

#[test]
fn warns_that_an_unmanaged_build_lacks_device_traces() {
    if !require_tools(&["clang++-19", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    write_hip_project(&project, &format!("{HIP_FLAGS} -ftime-trace"));
    project.run_tool("cmake", &["-GNinja", "-B", "build", "-DCMAKE_CXX_COMPILER=clang++-19"]);
    project.run_tool("ninja", &["-C", "build"]);
    assert!(project.run_cli(&["analyze", "build"]).assert_success().stderr.to_lowercase().contains("device"));
}

#[test]
fn reports_a_gpu_target_that_the_project_overrides() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["clang++-19"])) else { return };
    write_hip_project(&project, HIP_FLAGS);
    let report = project
        .run_cli(&["a.cpp", "--gpu", "gfx942", "--json", "-"])
        .assert_success()
        .assert_stderr_contains("the requested GPU target was gfx942")
        .parse_json();
    assert_eq!(find_warning(&report, "gpu-target-overridden")["built"], "gfx908, gfx90a:xnack-");
    assert_eq!(open_last_profile(&project).provenance.gpu.unwrap(), "gfx908, gfx90a:xnack- (set by the project)");
}
