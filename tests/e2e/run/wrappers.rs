//! Builds and reports with compiler wrappers, launchers and flags from the environment.

use super::*;
use crate::support::require_tools;

fn create_cuda_project(properties: &str) -> Option<Sandbox> {
    let project = require_tools(&["nvcc", "g++", "cmake", "ninja"]).then(Sandbox::new)?;
    let cmake_code = format!(
        "cmake_minimum_required(VERSION 3.25)\nset(CMAKE_CUDA_HOST_COMPILER {})\nproject(sample CUDA)\n\
         add_library(kernels STATIC k.cu)\n{properties}",
        which::which("g++").unwrap().display()
    );
    project
        .write_file("CMakeLists.txt", cmake_code)
        .write_file("k.cu", "__global__ void fill(int* out) { *out = 1; }\n");
    Some(project)
}

#[test]
fn reads_nvcc_flags_from_the_environment() {
    let Some(project) = create_cuda_project("") else { return };
    let mut command = project.create_command(PROGRAM);
    command.env("NVCC_APPEND_FLAGS", "--threads=2").args(["kernels", "--gpu", "80;90", "--json", "-"]);
    assert_eq!(
        list_passes(&CommandOutput::from_command(&mut command).assert_success().parse_json()),
        ["k.cu host", "k.cu sm_80", "k.cu sm_90"]
    );
    assert_eq!(open_last_profile(&project).units[0].command.last().unwrap(), "--threads=2");
}

#[test]
fn reports_nvcc_device_lto() {
    let properties =
        "set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON INTERPROCEDURAL_OPTIMIZATION ON)";
    let Some(project) = create_cuda_project(properties) else { return };
    project
        .run_cli(&["kernels", "--gpu", "80"])
        .assert_success()
        .assert_stderr_contains("-dlto")
        .assert_stderr_contains("link step");
}

#[test]
fn times_a_wrapper_that_rejects_the_nvcc_trace_flag() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["g++"])) else { return };
    let script = "case $1 in\n--version) echo 'Cuda compiler driver, release 13.2, V13.2.51' ;;\n\
                  --help) echo --fdevice-time-trace ;;\n*) exec g++ \"$@\" ;;\nesac";
    use_compiler(&project, &write_script(&project, "wrapper", script));
    assert_eq!(list_trace_warnings(&run_json_report(&project, &["other"])), ["untraced trace-flag-rejected"]);
    assert!(open_last_profile(&project).units[0].usage.unwrap().cpu_us > 0);
}

#[test]
fn traces_a_clang_wrapper_that_rejects_or_adds_flags() {
    let (Some(project), Some(clang)) = (create_sample_project(), find_clang()) else { return };
    for (name, script) in [
        ("strict", format!("case $* in -###*) ;; *-ftime-trace*) exit 1 ;; esac\nexec {clang} \"$@\"")),
        ("adding", format!("exec {clang} -fno-integrated-as \"$@\"")),
    ] {
        use_compiler(&project, &write_script(&project, name, &script));
        assert_eq!(get_family_count(&run_json_report(&project, &["other"]), "Count"), 400, "{name}");
    }
}

#[test]
fn reports_a_launcher_that_returns_no_trace() {
    let Some(project) = create_sample_project() else { return };
    let launcher = write_script(&project, "launcher", "shift\n\"$@\" && find . -name other.cpp.json -delete");
    let report = run_json_report(&project, &["other", &format!("-DCMAKE_CXX_COMPILER_LAUNCHER={launcher};--option")]);
    assert_eq!(list_trace_warnings(&report), ["untraced launcher-returned-no-trace"]);
}

#[test]
fn ignores_a_launcher_argument_named_like_a_compiler() {
    let Some(project) = create_sample_project() else { return };
    let launcher = write_script(&project, "launcher", "shift\nexec \"$@\"");
    project.write_file("CMakeLists.txt", generate_cmake_lists("include(CTest)\nadd_library(other other.cpp)"));
    for (build_directory, definition) in [
        ("build-clang", "-DCTEST_USE_LAUNCHERS=ON".to_owned()),
        ("build", format!("-DCMAKE_CXX_COMPILER_LAUNCHER={launcher};{}", project.get_path("clang").display())),
    ] {
        let report = run_json_report(&project, &["other", "--build-dir", build_directory, &definition]);
        assert_eq!(get_family_count(&report, "Count"), 400, "{definition}");
    }
}

#[test]
fn recompiles_for_another_build_of_the_same_compiler_version() {
    let (Some(project), Some(clang)) = (create_sample_project(), find_clang()) else { return };
    let script = format!(
        "case $1 in -###) echo \"AMD clang version 20.0.0git ($(cat \"${{0%/*}}/release\"))\" ;; esac\nexec {clang} \"$@\""
    );
    use_compiler(&project, &write_script(&project, "amdclang++", &script));
    for release in ["roc-7.0.1", "roc-7.1.1"] {
        project
            .write_file("release", release)
            .run_cli(&["app"])
            .assert_success()
            .assert_stderr_contains("Built 3 units");
        assert_eq!(open_last_profile(&project).provenance.compilers, [format!("AMD clang 20.0.0git ({release})")]);
    }
}

#[test]
fn reuses_a_passed_test_compile_until_the_wrapper_changes() {
    let (Some(project), Some(clang)) = (create_sample_project(), find_clang()) else { return };
    let log_path = project.get_path("test-compiles.log");
    // With the added flag, the driver runs two jobs. That fails the test compile, and a failure is not reused.
    for (added_flags, expected_counts) in [("", [1, 1]), ("-fno-integrated-as", [2, 3])] {
        let script =
            format!("case $* in *probe.o*) echo run >>{log_path:?} ;; esac\nexec {clang} {added_flags} \"$@\"");
        use_compiler(&project, &write_script(&project, "wrapper", &script));
        for expected_count in expected_counts {
            assert_eq!(get_family_count(&run_json_report(&project, &["other"]), "Count"), 400);
            assert_eq!(project.read_file("test-compiles.log").lines().count(), expected_count);
        }
    }
}
