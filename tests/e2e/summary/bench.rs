//! Tests `ci bench` with real compilers.

use super::*;
use crate::support::{PROGRAM, find_clang, require_tools};

const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.21)
project(tiny CXX)
include(extra.cmake)
add_library(lib OBJECT a.cpp)
add_library(other OBJECT sub/b.cpp)
";
const SLOW_HEADER: &str = "template <int N> struct Count : Count<N - 1> {};
template <> struct Count<0> {};
inline Count<600> counted;
";
const RESULTS_DIRECTORY: &str = "build/default/compile_time";

fn create_project() -> Sandbox {
    let sandbox = Sandbox::with_name("my project");
    sandbox.write_file("CMakeLists.txt", CMAKE_LISTS).write_file("extra.cmake", "").write_file(".gitignore", "build\n");
    sandbox
        .write_file("a.cpp", "#include \"a.h\"\n")
        .write_file("sub/b.cpp", "int b;\n")
        .write_file("a.h", "struct A { int a, b, c; };\n");
    sandbox
}

fn assert_no_worktree(sandbox: &Sandbox) {
    assert_eq!(sandbox.run_tool("git", &["worktree", "list"]).lines().count(), 1);
}

#[test]
fn compares_with_a_baseline_without_modifying_the_checkout() {
    let Some(clang) = find_clang() else { return };
    let sandbox = create_project();
    sandbox
        .write_file("extra.cmake", "message(FATAL_ERROR \"the baseline must take the current file\")")
        .commit_all("baseline");
    sandbox.write_file("extra.cmake", "").write_file("a.h", SLOW_HEADER);
    sandbox.write_file("ck-build-analysis.toml", "[ci]\ntargets = ['lib']\nbaseline_links = ['extra.cmake']");
    sandbox.write_file("sub/s.json", json!([create_slice("files", json!({"filter": "file-processing"}))]).to_string());
    let status = sandbox.run_tool("git", &["status", "--porcelain"]);
    let mut command = sandbox.create_command(PROGRAM);
    let flags =
        ["ci", "bench", "-baseline-ref", "HEAD", "-cxx", clang, "-std", "17", "--", "--slices", "s.json", "-o", "x"];
    CommandOutput::from_command(command.current_dir(sandbox.get_path("sub")).args(flags)).assert_success();

    assert_eq!(sandbox.run_tool("git", &["status", "--porcelain"]), status);
    assert_no_worktree(&sandbox);
    let summary = sandbox.read_json(&format!("{RESULTS_DIRECTORY}/event_reports/summary.json"));
    assert_eq!(summary["baseline_dir"], json!(sandbox.get_path(RESULTS_DIRECTORY).join("baseline_raw_traces")));
    assert_eq!(summary["slices"][0]["comparison"]["worse"]["rows"][0]["event_key"], "a.h");
    let traces = list_files(&sandbox, &format!("{RESULTS_DIRECTORY}/raw_traces"));
    assert_eq!(
        (traces.len(), &traces),
        (1, &list_files(&sandbox, &format!("{RESULTS_DIRECTORY}/baseline_raw_traces")))
    );
    let export_paths =
        ["baseline", "current"].map(|side| format!("{side}/{}", traces[0].replace(".json", ".perfetto.json")));
    assert_eq!(list_files(&sandbox, &format!("{RESULTS_DIRECTORY}/perfetto_traces")), export_paths);
    assert!(
        sandbox
            .read_file(&format!("{RESULTS_DIRECTORY}/perfetto_traces/{}", export_paths[0]))
            .contains("\"Source: a.h\"")
    );
    sandbox.write_file("c.json", r#"{"id": "x"}"#);
    let comment_command = format!(
        "ci comment --summary {RESULTS_DIRECTORY}/event_reports/summary.json --config c.json --artifacts-url u"
    );
    run_command_line(&sandbox, &comment_command)
        .assert_success()
        .assert_stdout_contains("1 regression row(s)")
        .assert_stdout_contains("Source: `a.h`");
}

#[test]
fn each_run_reports_only_its_own_traces() {
    let Some(clang) = find_clang() else { return };
    let sandbox = create_project();
    sandbox
        .write_file("a.h", SLOW_HEADER)
        .write_file("extra.cmake", "file(WRITE ${CMAKE_BINARY_DIR}/seen \"${A}|${B}\")");
    let run_bench = |flags: &str| {
        run_command_line(
            &sandbox,
            &format!("ci bench --cxx {clang} --cmake-options \"'-DA=$HOME x' -D B=2\" --std 17 {flags}"),
        )
    };
    let list_results = |directory: &str| list_files(&sandbox, &format!("{RESULTS_DIRECTORY}/{directory}"));
    run_bench("--configure").assert_success();
    assert_eq!(sandbox.read_file("build/default/seen"), "$HOME x|2");
    run_bench("--skip-build --skip-configure").assert_exit_code(1).assert_stderr_contains("no JSON traces found under");

    run_bench("--target lib --target other --no-prepare-perfetto").assert_success();
    assert_eq!(
        list_results("event_reports"),
        ["summary.json", "top-15-file-processing-exclusive-same-filter-by-total.csv"]
    );
    assert_eq!(
        (list_results("raw_traces").len(), sandbox.get_path(RESULTS_DIRECTORY).join("perfetto_traces").exists()),
        (2, false)
    );
    sandbox.write_file(&format!("{RESULTS_DIRECTORY}/perfetto_traces/stale.txt"), "");
    run_bench("--target lib --skip-configure --max-detail-len 3").assert_success();
    assert_eq!([list_results("raw_traces").len(), list_results("perfetto_traces").len()], [1, 1]);
    assert!(
        sandbox
            .read_file(&format!("{RESULTS_DIRECTORY}/perfetto_traces/{}", list_results("perfetto_traces")[0]))
            .contains("Class: Co...")
    );

    sandbox
        .write_file("custom/notes.txt", "")
        .write_file("custom/old.perfetto.json", "")
        .write_file("build/default/headers/t/a.ii", "int a;");
    run_bench("--skip-build --skip-configure --perfetto-output custom --no-tu-csv -- -f all").assert_success();
    assert_eq!(list_files(&sandbox, "custom"), [&list_results("perfetto_traces")[0], "notes.txt"]);
    assert!(!sandbox.get_path(RESULTS_DIRECTORY).join("tu_summary.csv").exists());
    run_bench("--skip-build --skip-configure").assert_success().assert_stdout_contains("tu_summary.csv");
    run_bench("--skip-build --skip-configure --tu-csv tus.csv").assert_success();
    assert_eq!(sandbox.read_file("tus.csv"), sandbox.read_file(&format!("{RESULTS_DIRECTORY}/tu_summary.csv")));
}

#[test]
fn a_failed_baseline_leaves_no_worktree_and_no_old_summary() {
    let Some(clang) = find_clang() else { return };
    let sandbox = create_project();
    sandbox.write_file("a.h", "#error broken\n").commit_all("baseline");
    sandbox.write_file("a.h", "");
    run_command_line(&sandbox, &format!("ci bench --cxx {clang} --target lib -- -f all")).assert_success();
    run_command_line(&sandbox, &format!("ci bench --cxx {clang} --target lib --baseline-ref main"))
        .assert_exit_code(1)
        .assert_stderr_contains("the baseline");
    assert!(!sandbox.get_path(RESULTS_DIRECTORY).join("event_reports/summary.json").exists());
    assert_no_worktree(&sandbox);

    sandbox.write_file("ck-build-analysis.toml", "[ci]\nbaseline_links = ['../../../a.h']");
    run_command_line(&sandbox, &format!("ci bench --cxx {clang} --target lib --baseline-ref main"))
        .assert_exit_code(2)
        .assert_stderr_contains("baseline_links");
    assert!(sandbox.get_path("a.h").is_file() && !sandbox.get_path("a.h").is_symlink());
    assert_no_worktree(&sandbox);
}

#[test]
fn a_signal_stops_the_baseline_build() {
    let Some(clang) = find_clang() else { return };
    let sandbox = create_project();
    let marker_path = sandbox.get_path("started");
    let blocking_script = format!("file(WRITE \"{}\" \"\")\nexecute_process(COMMAND sleep 60)", marker_path.display());
    sandbox.write_file("extra.cmake", blocking_script).commit_all("baseline");
    let mut command = sandbox.write_file("extra.cmake", "").create_command(PROGRAM);
    command.args(["ci", "bench", "--cxx", clang, "--target", "lib", "--baseline-ref", "main"]);
    let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    while !marker_path.exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_no_worktree(&sandbox);
}

#[test]
fn keeps_the_trace_paths_that_an_nvcc_project_sets() {
    if !require_tools(&["nvcc", "ctadvisor", "g++", "cmake", "ninja"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let cmake_lists = r##"cmake_minimum_required(VERSION 3.21)
project(tiny CXX CUDA)
set(directory ${CMAKE_BINARY_DIR}/headers/cub.headers.base)
file(WRITE ${directory}/a.h.cu "#include \"${CMAKE_SOURCE_DIR}/a.h\"\n")
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/compile_time/raw_traces/own)
add_library(cub.headers.base OBJECT ${directory}/a.h.cu)
foreach(target thrust.cpp.cuda.headers.base libcudacxx.test.public_headers)
  add_custom_target(${target})
  add_dependencies(${target} cub.headers.base)
endforeach()
if(CCCL_COMPILE_TIME_GENERATE_DEVICE_TIME_TRACES AND NOT CCCL_ENABLE_TESTING
    AND CMAKE_CUDA_HOST_COMPILER STREQUAL CMAKE_CXX_COMPILER)
  target_compile_options(cub.headers.base PRIVATE --keep --keep-dir=${directory}
    --fdevice-time-trace=${CMAKE_BINARY_DIR}/compile_time/raw_traces/own/a_h)
endif()
"##;
    let presets = json!({"version": 3, "configurePresets": [{"name": "all-dev", "generator": "Ninja", "cacheVariables": {"CCCL_ENABLE_TESTING": true}}]});
    sandbox
        .write_file("CMakeLists.txt", cmake_lists)
        .write_file("CMakePresets.json", presets.to_string())
        .write_file("cccl-version.json", "{}");
    let mut command = sandbox.write_file("a.h", SLOW_HEADER.replace("600", "150")).create_command(PROGRAM);
    command.args(["ci", "bench", "-arch", "80", "-std", "17", "-ctadvisor"]).env("CCCL_BUILD_INFIX", "cuda");
    let output = CommandOutput::from_command(&mut command).assert_success();
    assert!(
        output.stdout.split_once("tu_summary.csv\n").is_some_and(|(_, advice)| advice.contains("a.h")),
        "{output:?}"
    );
    let results = "build/cuda/all-dev/compile_time";
    assert_eq!(list_files(&sandbox, &format!("{results}/raw_traces")), ["own/a_h.json"]);
    assert_eq!(select_cells(&read_csv(sandbox.get_path(results).join("tu_summary.csv")), "tu_input"), ["a.h"]);
}

#[test]
fn rejects_invalid_flags_before_building() {
    let sandbox = create_project();
    sandbox.commit_all("start");
    for (flags, code, message) in [
        ("", 2, "--target"),
        ("--target lib -- --sort median", 2, "median"),
        ("--target lib -- --threshold 1", 2, "--threshold can only be used together"),
        ("--target lib --baseline-ref main -- --output-csv x", 2, "--output-csv cannot"),
        ("--target lib --baseline-ref main --skip-build", 2, "cannot be used with"),
        ("--target lib --cmake-options -Wdev", 2, "takes only -DVAR=VALUE"),
        ("--target lib --keep-traces none", 2, "--keep-traces"),
        ("--target lib --cuda ./no/nvcc", 1, "cannot find the compiler `./no/nvcc`"),
        ("--target lib --baseline-ref nowhere", 1, "`nowhere` is not a commit"),
    ] {
        run_command_line(&sandbox, &format!("ci bench {flags}")).assert_exit_code(code).assert_stderr_contains(message);
    }
    assert!(!sandbox.get_path("build").exists());
}

#[test]
fn the_workflow_never_blocks_a_merge_and_uploads_every_artifact() {
    let workflow: Value = serde_saphyr::from_str(include_str!("../../../templates/ci-bench.yml")).unwrap();
    assert!(workflow["jobs"].as_object().unwrap().values().all(|job| job["continue-on-error"] == true));
    let steps = workflow["jobs"]["bench"]["steps"].as_array().unwrap();
    let names =
        steps.iter().filter_map(|step| step["with"]["name"].as_str()?.strip_prefix("compile-time-${{ matrix.id }}-"));
    assert_eq!(names.collect::<Vec<_>>(), ["reports", "traces-current", "traces-baseline", "perfetto", "comment"]);

    let Some(clang) = find_clang().filter(|_| require_tools(&["jq", "bash"])) else { return };
    let sandbox = create_project();
    let presets = json!({"version": 3, "configurePresets": [{"name": "dev", "generator": "Ninja"}]});
    sandbox.write_file("CMakePresets.json", presets.to_string()).commit_all("baseline");
    let entry = json!({
        "id": "x", "name": "X", "gpu": "g", "launch_args": "l", "baseline_ref": "main", "preset": "dev", "targets": ["lib"],
        "args": format!("-cxx {clang} -std 17"), "slices": [create_slice("files", json!({"filter": "file-processing"}))],
    });
    sandbox
        .write_file("a.h", SLOW_HEADER)
        .write_file("m.yaml", json!({"compile_time": {"pull_request": [entry]}}).to_string());
    let entry = run_command_line(&sandbox, "ci matrix m.yaml").assert_success().parse_json()["include"][0].to_string();
    let path =
        format!("{}:{}", std::path::Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let results = workflow["jobs"]["bench"]["env"]["RESULTS"].as_str().unwrap();
    let variables = [
        ("ENTRY", &*entry),
        ("PATH", &path),
        ("RESULTS", results),
        ("RUNNER_TEMP", "."),
        ("GITHUB_STEP_SUMMARY", "step.md"),
    ];
    // The third script is skipped, because it posts to GitHub.
    for script in steps.iter().filter_map(|step| step["run"].as_str()).take(2) {
        CommandOutput::from_command(
            sandbox.create_command("bash").args(["-eo", "pipefail", "-c", script]).envs(variables),
        )
        .assert_success();
    }
    assert!(sandbox.read_file("step.md").contains("Source: `a.h`"), "{}", sandbox.read_file("step.md"));
}

#[test]
fn matches_lambdas_and_relative_headers_with_the_baseline() {
    let Some(clang) = find_clang() else { return };
    let sandbox = create_project();
    sandbox.write_file("extra.cmake", "add_compile_options(-I../../include)").write_file("include/b.h", SLOW_HEADER);
    sandbox.write_file("a.cpp", "#include <b.h>\ntemplate <class F> void call(F) {}\nvoid f() { call([] {}); }\n");
    sandbox.commit_all("baseline");
    run_command_line(
        &sandbox,
        &format!("ci bench --target lib --cxx {clang} --baseline-ref HEAD -- -f 'call<|b\\.h' --tag x"),
    )
    .assert_success();
    for side in ["baseline", "current"] {
        let directory = format!("{RESULTS_DIRECTORY}/event_reports/{side}");
        let keys = select_cells(
            &read_csv(sandbox.get_path(&directory).join(&list_files(&sandbox, &directory)[0])),
            "event_key",
        );
        assert!(
            keys.contains(&"include/b.h".into()) && keys.contains(&"call<(lambda at a.cpp:3:17)>".into()),
            "{keys:?}"
        );
    }
    run_command_line(&sandbox, "stats build/default --csv stats").assert_success();
    let other_rows = read_csv(sandbox.get_path("stats/other_stats.csv"));
    assert!(select_cells(&other_rows, "Name Calls").contains(&"ExecuteCompiler 1".into()));

    run_command_line(&sandbox, &format!("ci bench --target lib --cxx {clang} --baseline-ref unfetched"))
        .assert_exit_code(1);
    assert!(!sandbox.get_path(RESULTS_DIRECTORY).join("event_reports/summary.json").exists());
    run_command_line(&sandbox, &format!("ci bench --target lib --cxx {clang} --cmake-options -Wno-dev"))
        .assert_success();
    assert!(!list_files(&sandbox, RESULTS_DIRECTORY).iter().any(|file| file.contains("baseline")));
    let comment_command = format!(
        "ci comment --summary {RESULTS_DIRECTORY}/event_reports/summary.json --config c.json --artifacts-url u"
    );
    run_command_line(sandbox.write_file("c.json", r#"{"id": "x"}"#), &comment_command)
        .assert_success()
        .assert_stdout_contains("no baseline");
}

#[test]
fn keeps_the_results_in_an_unmanaged_build_directory() {
    let sandbox = create_project();
    sandbox.write_file(&format!("{RESULTS_DIRECTORY}/event_reports/summary.json"), "unmanaged");
    run_command_line(&sandbox, "ci bench --target lib").assert_exit_code(1);
    assert_eq!(sandbox.read_file(&format!("{RESULTS_DIRECTORY}/event_reports/summary.json")), "unmanaged");
}

#[test]
fn cccl_flags_set_cmake_variables() {
    let Some(clang) = find_clang() else { return };
    let sandbox = create_project();
    let values = "${CCCL_ENABLE_WERROR} ${CCCL_ENABLE_PRAGMA_SYSTEM_HEADER} ${CCCL_ENABLE_TILE}";
    sandbox.write_file("extra.cmake", format!("file(WRITE ${{CMAKE_SOURCE_DIR}}/values \"{values}\")"));
    for (flags, expected) in
        [("-v -verbose -disable-benchmarks -trace --test-par 4", "OFF ON "), ("-pedantic -enable-tile", "ON OFF ON")]
    {
        let mut command = sandbox.create_command(PROGRAM);
        command.env_remove("PEDANTIC").env_remove("GITHUB_ACTIONS");
        command.args(["ci", "bench", "--host", "--project=cccl", "--preset=", "-configure", "-cxx", clang]);
        CommandOutput::from_command(command.args(flags.split(' '))).assert_success();
        assert_eq!(sandbox.read_file("values"), expected);
    }
}
