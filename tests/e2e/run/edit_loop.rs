//! `--frontend-only`, `--only-pass` and `--watch`.

use super::device::{HIP_FLAGS, KERNEL_SOURCE, write_hip_project};
use super::signals::{send_signal_and_wait, wait_until};
use super::*;
use crate::support::require_tools;
use rustix::process::Signal;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Child;

/// Returns the modification time of each file of the full build and of its profiles.
fn list_file_times(project: &Sandbox) -> BTreeMap<PathBuf, std::time::SystemTime> {
    let roots = [".ck-build-analysis/build", ".ck-build-analysis/profiles", "build_time_analysis_report.md"];
    let entries = roots.into_iter().flat_map(|root| walkdir::WalkDir::new(project.get_path(root))).map(Result::unwrap);
    entries.map(|entry| (entry.path().to_owned(), entry.metadata().unwrap().modified().unwrap())).collect()
}

/// Returns the instantiation counts of the baseline and the current side in the printed comparison of one unit.
#[track_caller]
fn parse_compared_counts(output: &str) -> [u32; 2] {
    let words: Vec<&str> = output.split_whitespace().collect();
    // The columns are the side, the runs, the units, a time with its unit, and the instantiations.
    ["baseline", "current"].map(|side| {
        let row = words.windows(6).find(|row| row[..3] == [side, "1", "1"]);
        row.unwrap_or_else(|| panic!("no {side} row in {output}"))[5].parse().unwrap()
    })
}

#[test]
fn measures_one_part_without_disturbing_the_full_build() {
    if !require_tools(&["clang++-19", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::with_name("gpu project");
    use_compiler(&project, "clang++-19");
    write_hip_project(&project, HIP_FLAGS);
    project.run_cli(&["kernels"]).assert_success();
    let file_times = list_file_times(&project);
    // Neither CMake nor the manifest is needed.
    project.write_file("CMakeLists.txt", "message(FATAL_ERROR unused)");

    // The first measurement is compared with the same part of the full profile, and the second with the first.
    let flags = ["kernels", "--only", "a.cpp", "--frontend-only", "--only-pass", "gfx90a", "--json", "part.json"];
    for (depth, expected) in [("500", [200, 500]), ("450", [500, 450])] {
        project.write_file("a.cpp", KERNEL_SOURCE.replace("200", depth));
        assert_eq!(parse_compared_counts(&project.run_cli(&flags).assert_success().stdout), expected);
    }
    let report = project.read_json("part.json");
    assert_eq!(list_passes(&report), ["a.cpp gfx90a:xnack-"]);
    assert_eq!(report["totals"]["backend_us"], 0);
    assert_eq!(report["provenance"]["target"], "kernels (front end, gfx90a)");

    for (arch, count) in [("host", 6), ("gfx908", 80)] {
        let report = run_json_report(&project, &["kernels", "--only-pass", arch]);
        assert_eq!(list_passes(&report), [format!("a.cpp {arch}"), format!("b.cpp {arch}")]);
        assert_eq!(get_family_count(&report, "Count"), count);
        assert!(report["totals"]["backend_us"].as_u64() > Some(0));
    }
    let output = project.run_cli(&["kernels", "--only-pass", "gfx1100"]).assert_exit_code(2);
    output.assert_stderr_contains("gfx908, gfx90a:xnack- and host");
    project
        .run_cli(&["kernels", "--frontend-only", "-DNEW=1"])
        .assert_exit_code(2)
        .assert_stderr_contains("-D NEW differs");
    assert_eq!(list_file_times(&project), file_times);
    assert_eq!(open_last_profile(&project).provenance.target, "kernels");
}

#[test]
fn measures_the_front_end_before_any_full_run_and_with_a_precompiled_header() {
    let Some(project) = create_sample_project() else { return };
    let targets = "add_library(parts src/a.cpp)\ntarget_precompile_headers(parts PRIVATE common.h)\n\
                   target_compile_options(parts PRIVATE -Wall -Werror)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(targets)).write_file("common.h", "struct Common;\n");
    let output = project.run_cli(&["parts", "--frontend-only", "--json", "part.json"]).assert_success();
    output.assert_stdout_contains("There is no earlier run");
    assert_eq!(get_family_count(&project.read_json("part.json"), "Count"), 20);
    assert_eq!(list_files_with_suffix(&project, ".ck-build-analysis/build", "a.cpp.o"), [""; 0]);

    project.write_file("src/a.cpp", "Common incomplete;\n");
    project.run_cli(&["parts", "--frontend-only"]).assert_exit_code(1).assert_stderr_contains("incomplete type");
}

#[test]
fn measures_one_architecture_of_nvcc() {
    if !require_tools(&["nvcc", "g++", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    project.write_file("k.cu", "__global__ void fill(int* out) { *out = 1; }\n");
    let command = "nvcc -ccbin g++ -gencode arch=compute_80,code=sm_80 --generate-code=arch=compute_90,code=[sm_90] -dc k.cu -o k.o";
    let database = serde_json::json!([{"directory": project.root, "file": "k.cu", "command": command}]);
    project.write_file("compile_commands.json", database.to_string());
    let run_flags = ["run", "--compile-commands", "compile_commands.json"];
    assert_eq!(
        list_passes(&run_json_report(&project, &[&run_flags[..], &["--only-pass", "sm_90"]].concat())),
        ["k.cu sm_90"]
    );
    let output = project.run_cli(&[&run_flags[..], &["--frontend-only"]].concat());
    output.assert_exit_code(2).assert_stderr_contains("nvcc cannot run only its front end");
}

/// A `run --watch` whose standard output and standard error go to one file outside the watched directories.
struct WatchProcess<'p> {
    project: &'p Sandbox,
    child: Option<Child>,
    read_length: usize,
}

impl<'p> WatchProcess<'p> {
    const LOG_PATH: &'static str = "../watch.log";

    fn start(project: &'p Sandbox, flags: &[&str]) -> Self {
        let log = std::fs::File::create(project.get_path(Self::LOG_PATH)).unwrap();
        let mut command = project.create_command(PROGRAM);
        command.args(flags).arg("--watch").stdout(log.try_clone().unwrap()).stderr(log);
        Self { project, child: Some(command.spawn().unwrap()), read_length: 0 }
    }

    /// Returns the output up to the next time that the process waits, with single spaces between words.
    fn read_iteration(&mut self) -> String {
        let read_new_text = || self.project.read_file(Self::LOG_PATH).split_off(self.read_length);
        wait_until("the process waits for an edit", || read_new_text().contains("press Ctrl-C to stop\n"));
        let text = read_new_text();
        self.read_length += text.len();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

impl Drop for WatchProcess<'_> {
    fn drop(&mut self) {
        self.child.take().map(|child| send_signal_and_wait(child, Signal::TERM));
    }
}

#[test]
fn watch_measures_the_units_that_a_saved_header_affects() {
    for flags in [&["parts"][..], &["parts", "--frontend-only"]] {
        let Some(project) = create_sample_project() else { return };
        project.write_file("src/a.cpp", "#include \"../include/count.h\"\n");
        project.write_file("include/count.h", generate_counting_source("a", 20));
        let mut process = WatchProcess::start(&project, flags);
        assert!(process.read_iteration().contains("2 translation units"));

        // Editors replace the file.
        project.write_file("other.cpp", "").write_file("include/count.new", generate_counting_source("a", 320));
        std::fs::rename(project.get_path("include/count.new"), project.get_path("include/count.h")).unwrap();
        let output = process.read_iteration();
        for expected in ["Changed: include/count.h ", "Built 1 unit"] {
            assert!(output.contains(expected), "expected {expected:?} in {output}");
        }
        assert_eq!(parse_compared_counts(&output), [20, 320]);

        project.write_file("include/count.h", "#error unfinished edit\n");
        assert!(process.read_iteration().contains("unfinished edit"));
        project.write_file("include/count.h", generate_counting_source("a", 300));
        assert_eq!(parse_compared_counts(&process.read_iteration()), [320, 300]);
        assert_eq!(send_signal_and_wait(process.child.take().unwrap(), Signal::INT), Some(130));
    }
}
