//! `analyze` on build directories and on directories of traces.

use super::*;
use ck_build_profile::profile::{Profile, TimelineWarning, UntracedReason};

fn analyze_build_directory(project: &Sandbox, build_directory: &str) -> Profile {
    project.run_cli(&["analyze", build_directory, "--save", "saved"]).assert_success();
    Profile::open(&project.get_path("saved")).unwrap()
}

#[test]
fn reads_commands_times_and_warnings_from_an_unmanaged_build_directory() {
    let Some(project) = create_sample_project() else { return };
    let compiler = format!("-DCMAKE_CXX_COMPILER={}", find_clang().unwrap());
    let run_cmake = |flags: &str| {
        project.run_tool("cmake", &["-GNinja", "-B", "build", &compiler, &format!("-DCMAKE_CXX_FLAGS={flags}")])
    };
    run_cmake("-ftime-trace -ftime-trace-granularity=1");
    project.run_tool("ninja", &["-C", "build", "app"]);
    project.write_file(
        "build/CMakeFiles/gone.dir/gone.cpp.json",
        project.read_file("build/CMakeFiles/app.dir/main.cpp.json"),
    );
    let profile = analyze_build_directory(&project, "build");
    assert_eq!(
        profile.units.iter().map(|unit| &*unit.name).collect::<Vec<_>>(),
        ["main.cpp", "src/a.cpp", "src/b.cpp"]
    );
    assert_eq!((profile.provenance.granularity_us, profile.compute_totals().instantiation_count), (Some(1), 60));
    assert!(profile.provenance.compilers[0].starts_with("clang "));
    let timeline = profile.timeline.unwrap();
    assert_eq!((timeline.steps.len(), timeline.warnings), (5, vec![]));

    // A copy has new modification times, which must not make its traces count as stale.
    project.run_tool("sh", &["-c", "cp -r build copy; find copy -name '*.o' | xargs touch -d '1 minute'"]);
    project.run_tool("touch", &["-d", "1 hour ago", "copy/CMakeFiles/app.dir/main.cpp.json"]);
    assert_eq!(analyze_build_directory(&project, "copy").compute_totals().instantiation_count, 60);

    std::thread::sleep(std::time::Duration::from_millis(300));
    run_cmake("");
    project.run_tool("ninja", &["-C", "build", "parts", "other"]);
    let profile = analyze_build_directory(&project, "build");
    let causes: Vec<_> = profile.units.iter().map(|unit| unit.untraced_reason).collect();
    assert_eq!(
        causes,
        [None, Some(UntracedReason::NoTraceFlag), Some(UntracedReason::StaleTrace), Some(UntracedReason::StaleTrace)]
    );
    assert_eq!(profile.compute_totals().instantiation_count, 10);
    assert!(profile.timeline.unwrap().warnings.contains(&TimelineWarning::SeveralRuns { earlier_steps: 2 }));
}

#[test]
fn separates_equal_trace_names_in_two_directories() {
    let project = Sandbox::new();
    project
        .write_file("x/a.json", crate::support::create_clang_trace(100, []))
        .write_file("y/a.json", crate::support::create_clang_trace(20, []));
    let report = run_json_report(&project, &["analyze", "x", "y", "x/a.json"]);
    assert_eq!(
        (list_passes(&report), &report["totals"]["compile_us"]),
        (vec!["x/a host".into(), "y/a host".into()], &120.into())
    );
    project.run_cli(&["analyze", "nowhere"]).assert_exit_code(1).assert_stderr_contains("does not exist");
    project.run_cli(&["analyze"]).assert_exit_code(1).assert_stderr_contains("no profile yet");
}

#[test]
fn assigns_device_traces_named_after_the_source_to_their_unit() {
    let project = Sandbox::new();
    let trace = crate::support::create_clang_trace(100, []);
    project.write_file("a.cpp.json", &trace).write_file("a-hip-amdgcn-amd-amdhsa-gfx942.json", &trace);
    assert_eq!(list_passes(&run_json_report(&project, &["analyze", "."])), ["a.cpp gfx942", "a.cpp host"]);
}

#[test]
fn reads_a_copied_build_directory_and_replaces_a_corrupt_record() {
    let Some(project) = create_sample_project() else { return };
    project.run_cli(&["app", "--build-dir", "output", "--keep-traces=none"]).assert_success();
    project.run_tool("sh", &["-c", "cp -r output copy; find copy -name '*.o' | xargs touch -d yesterday"]);
    assert_eq!(analyze_build_directory(&project, "copy").compute_totals().instantiation_count, 60);
    project
        .run_tool("sh", &["-c", "for r in output/.ck*/records/*; do touch -r $r time; : >$r; touch -r time $r; done"]);
    assert_eq!(
        get_family_count(&run_json_report(&project, &["app", "--build-dir", "output", "--no-reconfigure"]), "Count"),
        60
    );
}
