//! Links are measured and traced, and tracing does not change their outputs.

use super::device::{HIP_FLAGS, KERNEL_SOURCE, write_hip_project};
use super::*;
use crate::support::{list_installed_programs, require_tools, write_script};
use serde_json::Value;

const MAIN_SOURCE: &str = "int mix(int);\nint main(int count, char**) { return mix(count); }\n";

/// Returns statements whose optimization and code generation take time in proportion to `count`.
fn generate_statements(count: u32) -> String {
    (0..count).map(|index| format!("values[{index}] = values[{}] / values[{}];\n", index + 3, index + 7)).collect()
}

fn write_program(project: &Sandbox, flags: &str, statement_count: u32) {
    let targets = format!(
        "add_compile_options(-O1 {flags})\nadd_link_options({flags})\n\
         add_library(parts mix.cpp)\nadd_executable(app main.cpp)\ntarget_link_libraries(app parts)"
    );
    let statements = generate_statements(statement_count);
    let source = format!(
        "volatile int values[9999];\n__attribute__((noinline)) int mix(int index) {{\n{statements}return values[index]; }}\n"
    );
    project.write_file("CMakeLists.txt", generate_cmake_lists(&targets));
    project.write_file("main.cpp", MAIN_SOURCE).write_file("mix.cpp", source);
}

fn find_link<'r>(report: &'r Value, name: &str) -> &'r Value {
    let mut links = report["links"].as_array().unwrap().iter();
    links.find(|link| link["name"].as_str().unwrap().ends_with(name)).unwrap_or_else(|| panic!("{}", report["links"]))
}

fn list_names(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

/// Runs the last command of `output` again without tracing, and asserts that it writes the same bytes.
#[track_caller]
fn assert_untraced_output_is_identical(project: &Sandbox, output: &str) {
    let build_root = open_last_profile(project).provenance.build_root.unwrap();
    let path = std::path::Path::new(&build_root).join(output);
    let traced_bytes = std::fs::read(&path).unwrap();
    std::fs::remove_file(&path).unwrap();
    project.run_tool("sh", &["-c", r#"cd "$0" && ninja -t commands "$1" | tail -n 1 | sh"#, &build_root, output]);
    assert!(traced_bytes == std::fs::read(&path).unwrap(), "{output} differs");
}

#[test]
fn reports_thin_lto_by_module_and_function() {
    let compilers = list_installed_programs(&["clang++-16", "clang++-19", "clang++-22"]);
    for compiler in compilers.into_iter().filter(|_| require_tools(&["cmake", "ninja"])) {
        let project = Sandbox::with_name("a project");
        use_compiler(&project, compiler);
        write_program(&project, "-flto=thin -fuse-ld=lld -Wno-unused-command-line-argument", 20);
        let report = run_json_report(&project, &["app"]);
        let link = find_link(&report, "app");
        for key in ["wall_us", "cpu_us", "backend_us", "peak_memory_bytes"] {
            assert!(link[key].as_u64() > Some(0), "{key} of {link}");
        }
        assert!(link["backend_us"].as_u64() <= link["wall_us"].as_u64(), "parallel threads count once: {link}");
        let job = &link["jobs"][0];
        let modules = list_names(&job["modules"]);
        assert_eq!(
            ["main.cpp.o", "mix.cpp.o"].map(|name| modules.iter().filter(|module| module.contains(name)).count()),
            [1, 1]
        );
        let mut functions = list_names(&job["functions"]);
        functions.sort_unstable();
        assert_eq!(functions, ["main", "mix(int)"], "{compiler}");
        assert_eq!(find_link(&report, "libparts.a")["jobs"], serde_json::json!([]));
        assert!(report["warnings"].as_array().unwrap().iter().all(|warning| warning["kind"] != "backend-in-link"));

        let build_root = report["provenance"]["build_root"].as_str().unwrap();
        assert_eq!(run_json_report(&project, &["analyze", build_root])["links"], report["links"]);
        assert_untraced_output_is_identical(&project, "app");
    }
}

#[test]
fn compares_full_lto_and_names_the_function() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["ld.lld-19"])) else { return };
    for (statement_count, path) in [(2, "before.ckprofile"), (3000, "after.ckprofile")] {
        write_program(&project, "-flto -fuse-ld=lld -Wno-unused-command-line-argument", statement_count);
        project.run_cli(&["app", "--rebuild-all", "--save", path]).assert_success().assert_stdout_contains("Link time");
    }
    assert!(project.read_file("build_time_analysis_report.md").contains("### Slowest Link-Time Functions"));
    let comparison = project.run_cli(&["compare", "before.ckprofile", "after.ckprofile", "--json", "-"]).parse_json();
    let link = find_link(&comparison, "app");
    assert_eq!((&link["function"]["name"], &link["module"]), (&"mix(int)".into(), &Value::Null));
    assert!(link["backend_change_us"].as_i64() > Some(0), "{link}");
}

#[test]
fn runs_the_linker_that_the_driver_selects_and_keeps_the_project_trace() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["ld.lld-19", "g++"])) else { return };
    std::fs::create_dir(project.get_path("tools")).unwrap();
    let log_path = project.get_path("calls");
    write_script(&project, "tools/ld.lld", &format!("echo \"$*\" >>{}\nexec ld.lld-19 \"$@\"", log_path.display()));
    for (compiler, flags) in [
        ("clang++-19", ""),
        ("g++", ""),
        ("clang++-19", "--ld-path=${CMAKE_SOURCE_DIR}/tools/ld.lld"),
        ("clang++-19", "-Wl,--time-trace=own.json"),
    ] {
        use_compiler(&project, compiler);
        write_program(&project, &format!("-fuse-ld=lld -w {flags}"), 1);
        project.write_file("calls", "");
        let mut command = project.create_command(PROGRAM);
        command.env("COMPILER_PATH", project.get_path("tools")).args(["app", "--json", "-"]);
        let report = CommandOutput::from_command(&mut command).assert_success().parse_json();
        assert!(list_names(&find_link(&report, "app")["jobs"][0]["phases"]).contains(&"Parse input files"));
        let calls = project.read_file("calls");
        let is_app_link = |line: &&str| line.contains("-o app") && line.contains("--time-trace");
        assert_eq!(calls.lines().filter(is_app_link).count(), 1, "{compiler}: {calls}");
    }
    assert_eq!(list_files_with_suffix(&project, ".", "own.json"), ["own.json"]);
}

#[test]
fn analyzes_the_link_trace_of_an_unmanaged_build() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["clang++-19", "ld.lld-19"])) else { return };
    write_program(&project, "-flto -fuse-ld=lld -ftime-trace -w -Wl,--time-trace,--time-trace-granularity=0", 1);
    project.run_tool("cmake", &["-GNinja", "-B", "build", "-DCMAKE_CXX_COMPILER=clang++-19"]);
    project.run_tool("ninja", &["-C", "build"]);
    for (path, unit_count) in [("build", 2), ("build/app.time-trace", 0)] {
        let report = run_json_report(&project, &["analyze", path]);
        assert!(list_names(&find_link(&report, "app")["jobs"][0]["functions"]).contains(&"mix(int)"));
        assert_eq!(report["units"].as_array().unwrap().len(), unit_count);
    }
    project.run_tool("touch", &["-d", "1 hour ago", "build/app.time-trace"]);
    assert_eq!(find_link(&run_json_report(&project, &["analyze", "build"]), "app")["backend_us"], 0);
}

#[test]
fn traces_the_device_link_of_relocatable_code() {
    if !require_tools(&["clang++-22", "ld.lld-22", "cmake", "ninja"]) {
        return;
    }
    for driver_flag in ["--no-offload-new-driver", "--offload-new-driver"] {
        let project = Sandbox::new();
        use_compiler(&project, "clang++-22");
        let link_flags = "--hip-link -no-hip-rt -nogpulib --offload-arch=gfx90a:xnack- --offload-arch=gfx908";
        let targets = format!(
            "add_library(kernels SHARED a.cpp)\ntarget_compile_options(kernels PRIVATE {HIP_FLAGS} -fgpu-rdc {driver_flag})\n\
             target_link_options(kernels PRIVATE {link_flags} -fgpu-rdc {driver_flag})"
        );
        project.write_file("CMakeLists.txt", generate_cmake_lists(&targets)).write_file("a.cpp", KERNEL_SOURCE);
        let report = run_json_report(&project, &["kernels"]);
        let jobs = find_link(&report, "libkernels.so")["jobs"].as_array().unwrap().iter();
        let mut architectures: Vec<_> =
            jobs.filter(|job| job["backend_us"].as_u64() > Some(0)).map(|job| job["arch"].as_str().unwrap()).collect();
        architectures.sort_unstable();
        assert_eq!(architectures, ["gfx908", "gfx90a:xnack-"], "{driver_flag}");
        assert_untraced_output_is_identical(&project, "libkernels.so");
    }
}

#[test]
fn counts_the_offload_linker_under_its_architecture() {
    if !require_tools(&["clang++-22", "ld.lld-22", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    use_compiler(&project, "clang++-22");
    let targets = format!(
        "add_library(kernels OBJECT a.cpp)\ntarget_compile_options(kernels PRIVATE {HIP_FLAGS} -O2 --offload-new-driver)"
    );
    // The back end must take much longer than the start-up of the driver's eleven processes.
    let kernel = format!("__attribute__((global)) void divide(double* values) {{\n{}}}\n", generate_statements(1200));
    project
        .write_file("CMakeLists.txt", generate_cmake_lists(&targets))
        .write_file("a.cpp", KERNEL_SOURCE.to_owned() + &kernel);
    let report = run_json_report(&project, &["kernels"]);
    let get_time = |row: &Value, key: &str| row[key].as_f64().unwrap();
    let coverage = get_time(&report["coverage"], "traced_us") / get_time(&report["coverage"], "measured_us");
    assert!(coverage >= 0.95, "{}", report["coverage"]);
    let architectures = report["architectures"].as_array().unwrap();
    assert_eq!(architectures.iter().map(|row| &row["arch"]).collect::<Vec<_>>(), ["host", "gfx908", "gfx90a:xnack-"]);
    for row in &architectures[1..] {
        assert!(get_time(row, "backend_us") > 0.5 * get_time(row, "compile_us") && row["passes"] == 2, "{row}");
    }
    assert_eq!(report["coverage"]["gaps"], serde_json::json!([]));
}

#[test]
fn tracing_the_offload_linker_keeps_the_object_identical() {
    if !require_tools(&["clang++-22", "ld.lld-22", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::with_name("gpu project");
    use_compiler(&project, "clang++-22");
    write_hip_project(&project, &HIP_FLAGS.replace("-cuid=fixed", "--offload-new-driver"));
    let expected = ["gfx908", "gfx908", "gfx90a:xnack-", "gfx90a:xnack-", "host"].map(|arch| format!("a.cpp {arch}"));
    assert_eq!(list_passes(&run_json_report(&project, &["a.cpp"])), expected);
    assert_untraced_output_is_identical(&project, "CMakeFiles/kernels.dir/a.cpp.o");
}

#[test]
fn traces_the_device_link_of_nvcc_and_accounts_for_its_stages() {
    if !require_tools(&["nvcc", "g++", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    let targets = "enable_language(CUDA)\nadd_library(kernels k.cu)\n\
                   set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(targets));
    project.write_file("k.cu", "__global__ void fill(int* out) { *out = 1; }\n");
    let host_compiler = format!("-DCMAKE_CUDA_HOST_COMPILER={}", which::which("g++").unwrap().display());
    let output = project.run_cli(&["kernels", "--gpu", "80", &host_compiler, "--json", "report.json"]).assert_success();
    output.assert_stdout_contains("nvcc: host compiler");
    let report = project.read_json("report.json");
    let stages = &report["nvcc_stages"];
    assert_eq!(list_names(stages), ["preprocessor", "cudafe++", "host compiler", "cicc", "ptxas", "other"]);
    let stage_sum_us: u64 = stages.as_array().unwrap().iter().map(|stage| stage["us"].as_u64().unwrap()).sum();
    assert!(stage_sum_us.abs_diff(report["totals"]["compile_us"].as_u64().unwrap()) < stage_sum_us / 100);
    let link = find_link(&report, "cmake_device_link.o");
    let device_job = link["jobs"].as_array().unwrap().iter().find(|job| job["arch"] == "sm_80").unwrap();
    assert_eq!((list_names(&device_job["phases"]), &device_job["backend_us"]), (vec!["nvlink"], &link["backend_us"]));
    assert_untraced_output_is_identical(&project, link["name"].as_str().unwrap());

    let lto_targets = format!("{targets}\nset_target_properties(kernels PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)");
    project.write_file("CMakeLists.txt", generate_cmake_lists(&lto_targets));
    let output = project.run_cli(&["kernels", "--gpu", "80", &host_compiler, "--json", "report.json"]).assert_success();
    output.assert_stderr_contains("`-dlto` is set for 1 unit");
    assert!(find_link(&project.read_json("report.json"), "cmake_device_link.o")["backend_us"].as_u64() > Some(0));
}
