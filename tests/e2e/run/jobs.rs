//! Every job of a driver command gets its own trace, and time without a trace is reported.

use super::device::{HIP_FLAGS, KERNEL_SOURCE, assert_device_passes, get_tool_flag, write_hip_project};
use super::signals::wait_until;
use super::*;
use crate::support::{create_clang_trace, create_span, list_installed_programs, require_tools};
use ck_build_profile::profile::StepKind;
use std::os::unix::fs::OpenOptionsExt;

const CLANG_VERSIONS: [&str; 5] = ["clang++-15", "clang++-16", "clang++-19", "clang++-22", "clang++-23"];

/// Runs the driver's device jobs in parallel, as AMD's `-parallel-jobs` does, and starts them in reverse order.
const PARALLEL_LAUNCHER: &str = r#"plan=$(mktemp)
"$@" -### 2>&1 | grep '^ "' >"$plan"
eval "$(grep fcuda-is-device "$plan" | tac | sed 's/$/ \&/')"
wait
eval "$(grep -v fcuda-is-device "$plan")"
status=$?
rm "$plan"
exit $status"#;

/// Each device job includes a named pipe. The test closes the pipes only after every job has opened its pipe, so the
/// build finishes only if the jobs run in parallel.
fn assert_jobs_run_in_parallel(compiler: &str, flags: &str, uses_launcher: bool) {
    let depth_by_arch = [("gfx906", 11), ("gfx908", 22), ("gfx90a", 33), ("gfx942", 44)];
    let project = Sandbox::new();
    use_compiler(&project, compiler);
    let (mut flags, mut source) = (format!("-x hip -nogpuinc -nogpulib {flags}"), String::new());
    for (arch, depth) in depth_by_arch {
        flags += &format!(" --offload-arch={arch}");
        source += &format!(
            "#ifdef __{arch}__\n#include \"{arch}.pipe\"\n{}#endif\n",
            generate_counting_source("count", depth)
        );
        project.run_tool("mkfifo", &[&format!("{arch}.pipe")]);
    }
    let launcher = if uses_launcher { write_script(&project, "launcher", PARALLEL_LAUNCHER) } else { String::new() };
    let cmake_code = format!(
        "set(CMAKE_CXX_COMPILER_LAUNCHER {launcher})\nadd_library(kernels OBJECT a.cpp)\n\
         target_compile_options(kernels PRIVATE {flags})"
    );
    project.write_file("CMakeLists.txt", generate_cmake_lists(&cmake_code)).write_file("a.cpp", source);
    let mut run = project.create_command(PROGRAM).arg("kernels").stdout(std::process::Stdio::null()).spawn().unwrap();
    let mut pipes = Vec::new();
    for (arch, _) in depth_by_arch {
        let path = project.get_path(&format!("{arch}.pipe"));
        let open_pipe = || std::fs::File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&path);
        wait_until("every device job runs", || open_pipe().map(|pipe| pipes.push(pipe)).is_ok());
    }
    // Later readers, such as a hash of the unit's inputs, must find regular files.
    for (arch, _) in depth_by_arch {
        std::fs::remove_file(project.get_path(&format!("{arch}.pipe"))).unwrap();
        project.write_file(&format!("{arch}.pipe"), "");
    }
    drop(pipes);
    assert!(run.wait().unwrap().success());
    for (arch, depth) in depth_by_arch {
        assert_eq!(
            get_family_count(&run_json_report(&project, &["analyze", "--arch", arch]), "Count"),
            u64::from(depth),
            "{arch}"
        );
    }
    let unit = &open_last_profile(&project).units[0];
    assert_eq!((unit.passes.len(), unit.untraced_reason), (5, None));
    assert!(unit.usage.unwrap().peak_memory_bytes > 4 * (20 << 20), "the memory of parallel jobs adds up");
}

#[test]
fn keeps_device_jobs_parallel_and_identifies_their_architectures() {
    let Some(_) = find_clang() else { return };
    for compiler in list_installed_programs(&["clang++-19", "clang++-23"]) {
        match compiler {
            "clang++-23" => assert_jobs_run_in_parallel(
                compiler,
                &format!("--offload-jobs=4 -fgpu-rdc {}", get_tool_flag(compiler)),
                false,
            ),
            _ => assert_jobs_run_in_parallel(compiler, "", true),
        }
    }
}

#[test]
fn traces_every_phase_with_save_temps_or_an_external_assembler() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "add_library(saved OBJECT src/a.cpp)\ntarget_compile_options(saved PRIVATE -save-temps=obj)\n\
                 add_library(assembled OBJECT src/b.cpp)\ntarget_compile_options(assembled PRIVATE -fno-integrated-as)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    for compiler in list_installed_programs(&CLANG_VERSIONS) {
        use_compiler(&project, compiler);
        let report = run_json_report(&project, &["all"]);
        // -save-temps preprocesses, compiles to bitcode and generates code in three jobs.
        let expected = ["src/a.cpp host", "src/a.cpp host", "src/a.cpp host", "src/b.cpp host"];
        assert_eq!(list_passes(&report), expected, "{compiler}");
        assert_eq!(get_family_count(&report, "Count"), 20 + 30, "{compiler}");
        assert_eq!(list_trace_warnings(&report), ["missing-time headers"], "{compiler}");
    }
}

#[test]
fn traces_host_and_device_passes_of_openmp_offload() {
    let Some(project) = create_sample_project() else { return };
    write_hip_project(&project, "-fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc");
    let source = format!(
        "#ifdef __AMDGCN__\n{}#else\n{}#endif\n",
        generate_counting_source("count", 7),
        generate_counting_source("count", 9)
    );
    project.write_file("a.cpp", source);
    for compiler in list_installed_programs(&["clang++-19", "clang++-22"]) {
        use_compiler(&project, compiler);
        let complete_report = run_json_report(&project, &["a.cpp"]);
        assert_eq!(list_passes(&complete_report), ["a.cpp gfx90a", "a.cpp host", "a.cpp host"], "{compiler}");
        let count_instantiations =
            |arch| get_family_count(&run_json_report(&project, &["analyze", "--arch", arch]), "Count");
        assert_eq!(["gfx90a", "host"].map(count_instantiations), [7, 9], "{compiler}");
    }
}

#[test]
fn identifies_a_job_with_a_long_command_line() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["clang++-19"])) else { return };
    // Above 64 KiB, the driver passes a job's arguments in a response file.
    let definitions: String = (0..6000).map(|index| format!("-DDEFINITION_NUMBER_{index}\n")).collect();
    write_hip_project(&project, &format!("{HIP_FLAGS} @${{CMAKE_SOURCE_DIR}}/definitions.rsp"));
    assert_device_passes(project.write_file("definitions.rsp", definitions), &[]);
}

#[test]
fn reports_a_job_without_a_trace() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["clang++-19"])) else { return };
    write_hip_project(&project, HIP_FLAGS);
    let script = "env -i \"$@\" --offload-device-only -S -w\nexec \"$@\" --offload-host-only -w";
    let launcher = write_script(project.write_file("a.cpp", KERNEL_SOURCE), "launcher", script);
    let report = run_json_report(&project, &["a.cpp", &format!("-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}")]);
    assert_eq!(list_trace_warnings(&report), ["untraced job-trace-missing"]);
}

#[test]
fn identifies_device_passes_from_new_target_triples() {
    let sandbox = Sandbox::new();
    for suffix in [
        "",
        "-hip-amdgpu9.42-amd-amdhsa-gfx942",
        "-hip-amdgcn-amd-amdhsa-gfx1250-strict",
        "-openmp-nvptx64-nvidia-cuda-sm_80",
    ] {
        sandbox.write_file(&format!("a.cpp{suffix}.json"), create_clang_trace(100, []));
    }
    let expected = ["a.cpp gfx1250-strict", "a.cpp gfx942", "a.cpp host", "a.cpp sm_80"];
    assert_eq!(list_passes(&run_json_report(&sandbox, &["analyze", "."])), expected);
}

#[test]
fn reports_a_trace_without_front_end_time() {
    let sandbox = Sandbox::new();
    sandbox.write_file("a.cpp.json", create_clang_trace(9_000_000, [create_span("Backend", "", 7_000_000, 2_000_000)]));
    sandbox.write_file("ir.bc.json", create_clang_trace(9_000_000, [create_span("Backend", "", 100_000, 8_900_000)]));
    let report = run_json_report(&sandbox, &["analyze", ".", "--granularity=1"]);
    assert_eq!(list_trace_warnings(&report), ["missing-time frontend"]);
    assert_eq!(report["warnings"][0]["units"], serde_json::json!(["a.cpp"]));
}

#[test]
fn reports_missing_traces_in_a_build_directory() {
    let (Some(project), Some(clang)) = (create_sample_project(), find_clang()) else { return };
    let compiler = format!("-DCMAKE_CXX_COMPILER={clang}");
    project.run_tool("cmake", &["-GNinja", "-Bbuild", &compiler, "-DCMAKE_CXX_FLAGS=-ftime-trace"]);
    project.run_tool("ninja", &["-Cbuild", "parts"]);
    std::fs::remove_file(project.get_path("build/CMakeFiles/parts.dir/src/a.cpp.json")).unwrap();
    assert_eq!(list_trace_warnings(&run_json_report(&project, &["analyze", "build"])), ["missing-time no-trace"]);
}

/// Uses one second of CPU time, after which the kernel stops the inner shell.
const ONE_CPU_SECOND_COMMAND: &str = "sh -c 'ulimit -t 1; while :; do :; done' 2>/dev/null";

#[test]
fn reports_time_outside_the_compiler_and_cpu_time_for_every_step() {
    let Some(project) = create_sample_project() else { return };
    let script = write_script(&project, "work", &format!("{ONE_CPU_SECOND_COMMAND}\nexec \"$@\""));
    let cmake_code = format!(
        "set(CMAKE_CXX_COMPILER_LAUNCHER {script} {script})\nadd_executable(app main.cpp)\n\
         add_custom_target(busy COMMAND {script} true)\nadd_custom_target(idle COMMAND sleep 1)\n\
         add_dependencies(app busy idle)"
    );
    project.write_file("CMakeLists.txt", generate_cmake_lists(&cmake_code));
    assert_eq!(list_trace_warnings(&run_json_report(&project, &["app"])), ["missing-time outside-compiler"]);
    let steps = open_last_profile(&project).timeline.unwrap().steps;
    let find_step = |name: &str| steps.iter().find(|step| step.output.ends_with(name)).unwrap();
    assert!(find_step("busy").cpu_us.unwrap() > 500_000 && find_step("idle").cpu_us.unwrap() < 500_000);
    assert!(find_step("app").kind == StepKind::Link && find_step("app").cpu_us.unwrap() > 0);
}
