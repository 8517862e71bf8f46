//! `unity-build` advice: which sources share a batch, and how many batches there are.

use super::{build_and_advise, build_project, create_project, get_code, paste_code};
use crate::advice::run_advise;
use crate::support::{Sandbox, open_last_profile, require_tools, save_profile, use_compiler};
use ck_build_profile::profile::ResourceUsage;

const GLOB_LIBRARY: &str = "file(GLOB sources *.cpp)\nadd_library(parts ${sources})";

/// Replaces the measurements of the last profile. Without traces, a batch is estimated to save 80% of `duration_s` for
/// each source but the first.
fn set_unit_durations(project: &Sandbox, duration_s: u64) {
    let (mut profile, cpu_us) = (open_last_profile(project), duration_s * 1_000_000);
    profile.timeline = None;
    for unit in &mut profile.units {
        (unit.wall_us, unit.usage) = (Some(cpu_us), Some(ResourceUsage { cpu_us, peak_memory_bytes: 1 << 20 }));
        unit.passes.clear();
    }
    save_profile(&profile, &project.get_path(".ck-build-analysis/last.ckprofile"));
}

#[test]
fn clashing_sources_go_to_different_batches() {
    let sources = [
        ("a.cpp", "static int count;\nint* a() { return &count; }"),
        ("b.cpp", "namespace { int count; }\nint* b() { return &count; }"),
        ("c.cpp", "#define size 4\nint c() { return size; }"),
        ("d.cpp", "int d(int size) { return size; }"),
    ];
    let Some(project) = create_project(GLOB_LIBRARY, &sources) else { return };
    let items = build_and_advise(&project, "unity-build");
    assert!(items[0]["evidence"].to_string().contains("`count` and `size`"), "{}", items[0]);
    paste_code(&project, &items);
    assert_eq!(build_project(&project, &[]), ["unity_parts_1_cxx.cxx", "unity_parts_2_cxx.cxx"]);
    assert_eq!(build_project(&project, &["-DCMAKE_UNITY_BUILD=OFF"]), ["a.cpp", "b.cpp", "c.cpp", "d.cpp"]);
}

#[test]
fn batch_count_follows_the_job_count_under_gcc() {
    let sources = ["a.cpp", "b.cpp", "c.cpp", "d.cpp"].map(|path| (path, ""));
    let Some(project) = create_project(GLOB_LIBRARY, &sources).filter(|_| require_tools(&["g++"])) else { return };
    use_compiler(&project, "g++");
    let items = build_and_advise(&project, "unity-build");
    assert_eq!(items[0]["title"], "Compile 4 sources of the target `parts` as 1 unity file");
    // A batch of 2 sources takes 12 s, and one of 4 takes 16 s. Without batches, 3 jobs take 20 s, and 4 jobs 10 s.
    set_unit_durations(&project, 10);
    assert_eq!(run_advise(&project, "unity-build", &["-j3"])[0]["title"], items[0]["title"]);
    assert_eq!(run_advise(&project, "unity-build", &["-j4"]), [] as [serde_json::Value; 0]);
}

#[test]
fn frequently_edited_source_of_a_slow_batch_and_source_of_another_platform_stay_separate() {
    let commands =
        "add_library(parts a.cpp b.cpp hot.cpp)\nif(WIN32)\n  target_sources(parts PRIVATE windows.cpp)\nendif()";
    let Some(project) = create_project(commands, &[("a.cpp", ""), ("b.cpp", ""), ("hot.cpp", "")]) else { return };
    project.commit_all("Add the project");
    build_project(&project, &[]);
    let advise_with_duration = |duration_s| {
        set_unit_durations(&project, duration_s);
        run_advise(&project, "unity-build", &[])
    };
    assert!(!get_code(&advise_with_duration(10)[0]).contains("hot.cpp"));
    for revision in 0..10 {
        project.write_file("hot.cpp", format!("#include <slow.h>\n// {revision}\n")).commit_all("Edit one source");
    }
    // The batch delays the rebuild by 2 s, and then by 4 s.
    assert!(!get_code(&advise_with_duration(5)[0]).contains("hot.cpp"));
    let items = advise_with_duration(10);
    assert!(get_code(&items[0]).contains("\"windows.cpp\""), "{}", items[0]);
    paste_code(&project, &items);
    assert_eq!(build_project(&project, &[]), ["hot.cpp", "unity_0_cxx.cxx"]);
}

#[test]
fn definition_of_one_source_moves_to_the_target_unless_another_source_tests_it() {
    let commands = "add_library(parts a.cpp b.cpp c.cpp)\n\n\
                    set_source_files_properties(a.cpp PROPERTIES COMPILE_DEFINITIONS VERSION=\"3\")\n\
                    set_property(SOURCE b.cpp APPEND PROPERTY COMPILE_DEFINITIONS FAST)";
    let sources = [
        ("a.cpp", "static_assert(VERSION[0] == 51, \"\");"),
        ("b.cpp", ""),
        ("c.cpp", "#ifdef FAST\n#error FAST is only for b.cpp\n#endif"),
    ];
    let Some(project) = create_project(commands, &sources) else { return };
    paste_code(&project, &build_and_advise(&project, "unity-build"));
    assert_eq!(build_project(&project, &[]), ["b.cpp", "unity_0_cxx.cxx"]);
}
