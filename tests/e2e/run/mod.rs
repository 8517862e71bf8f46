//! Profiles builds on the host, with real compilers.

mod build_directories;
mod copies;
pub mod device;
mod edit_loop;
mod environment;
mod failures;
mod gcc;
mod globs;
mod gpu;
mod include_edges;
mod jobs;
mod links;
mod manifests;
mod multi_config;
mod projects;
mod selection;
mod shards;
pub mod signals;
mod wrappers;

use crate::support::{
    CommandOutput, PROGRAM, Sandbox, create_sample_project, find_clang, generate_cmake_lists, generate_counting_source,
    get_family_count, list_files_with_suffix, list_passes, open_last_profile, run_json_report, use_compiler,
    write_sample, write_script,
};
use serde_json::Value;

/// Returns `kind` and `cause` of each warning about time without a trace.
fn list_trace_warnings(report: &Value) -> Vec<String> {
    let warnings = report["warnings"].as_array().unwrap().iter();
    warnings
        .filter_map(|warning| Some(format!("{} {}", warning["kind"].as_str()?, warning["cause"].as_str()?)))
        .collect()
}

#[track_caller]
fn find_warning<'r>(report: &'r Value, kind: &str) -> &'r Value {
    let warning = report["warnings"].as_array().unwrap().iter().find(|warning| warning["kind"] == kind);
    warning.unwrap_or_else(|| panic!("no `{kind}` warning in {}", report["warnings"]))
}

#[test]
fn profiles_a_target_from_a_subdirectory_of_a_path_with_special_characters() {
    let Some(clang) = find_clang() else { return };
    let project = Sandbox::with_name("it's größer `x` $y");
    write_sample(&project);
    use_compiler(&project, clang);
    project.commit_all("first");
    let mut command = project.create_command(PROGRAM);
    let output = CommandOutput::from_command(command.current_dir(project.get_path("src")).args([
        "app",
        "--json",
        "report.json",
    ]))
    .assert_success();
    output
        .assert_stderr_contains("3 units to compile")
        .assert_stderr_contains("[5/5 ")
        .assert_stdout_contains("build_time_analysis_report.md");
    let report = project.read_json("src/report.json");
    assert_eq!(list_passes(&report), ["main.cpp host", "src/a.cpp host", "src/b.cpp host"]);
    assert_eq!(get_family_count(&report, "Count"), 60);
    assert!(project.read_file("build_time_analysis_report.md").contains("Count"));
    assert_eq!(
        project.run_tool("git", &["status", "--short"]),
        "?? build_time_analysis_report.md\n?? src/report.json\n"
    );
    let profile = open_last_profile(&project);
    assert_eq!(profile.provenance.commit.as_deref(), Some(project.run_tool("git", &["rev-parse", "HEAD"]).trim()));
    assert!(
        profile.units.iter().all(|unit| unit.usage.unwrap().peak_memory_bytes > 10 << 20 && unit.wall_us.unwrap() > 0)
    );
}

#[test]
fn prefers_a_flag_to_the_environment_and_the_environment_to_the_file() {
    let Some(project) = create_sample_project() else { return };
    project.write_file("ck-build-analysis.toml", project.read_file("ck-build-analysis.toml") + "granularity = 7\n");
    let run_and_get_granularity = |variable: &str, flags: &[&str]| {
        CommandOutput::from_command(
            project.create_command(PROGRAM).env("CK_BUILD_ANALYSIS_GRANULARITY", variable).arg("app").args(flags),
        )
        .assert_success();
        let profile = open_last_profile(&project);
        assert!(
            profile.units.iter().all(|unit| unit.state == Default::default()),
            "a change of granularity must recompile every unit"
        );
        profile.provenance.granularity_us.unwrap()
    };
    assert_eq!(
        [
            run_and_get_granularity("", &[]),
            run_and_get_granularity("50", &[]),
            run_and_get_granularity("50", &["--granularity=10"])
        ],
        [7, 50, 10]
    );
}

#[test]
fn compresses_keeps_or_removes_traces() {
    let Some(project) = create_sample_project() else { return };
    for (flags, expected) in [
        (&[][..], &["other.cpp.json.zst"][..]),
        (&["--keep-traces=raw"], &["other.cpp.json"]),
        (&["--keep-traces=none"], &[]),
    ] {
        project.run_cli(&[&["other", "--build-dir", "output"], flags].concat()).assert_success();
        let traces =
            [".json", ".json.zst"].map(|suffix| list_files_with_suffix(&project, "output/CMakeFiles", suffix)).concat();
        assert_eq!(traces, expected);
        let input_path = if expected.is_empty() { "output" } else { "output/CMakeFiles" };
        assert_eq!(get_family_count(&run_json_report(&project, &["analyze", input_path]), "Count"), 400);
    }
}

#[test]
fn prints_the_granularity_guide_and_suggests_a_misspelled_command() {
    let project = Sandbox::new();
    project
        .run_cli(&["app", "--help"])
        .assert_success()
        .assert_stdout_contains("daily checks")
        .assert_stdout_contains("--no-reconfigure");
    project
        .run_cli(&["analyse"])
        .assert_exit_code(2)
        .assert_stderr_contains("`analyze`")
        .assert_stderr_contains("run analyse");
    project.run_cli(&["completions", "bash"]).assert_success().assert_stdout_contains("--granularity");
}
