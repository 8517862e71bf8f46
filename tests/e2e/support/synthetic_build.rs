//! A synthetic build whose times are round numbers, so that tests can state exact metrics.

use super::sandbox::Sandbox;
use super::traces::{create_clang_trace, create_span, save_profile};
use ck_build_profile::profile::{Machine, Profile, ResourceUsage, Step, StepKind, Timeline};

pub const SECOND_US: u64 = 1_000_000;
pub const GIB: u64 = 1 << 30;
pub const PROFILE_PATH: &str = "build.ckprofile";

/// Creates a trace with 1 s of headers, 3 s of templates, and `backend_seconds` in one LLVM pass.
fn create_gemm_trace(backend_seconds: u64) -> String {
    let backend_us = backend_seconds * SECOND_US;
    let spans = [
        create_span("Source", "/src/inner.h", 0, SECOND_US * 3 / 4),
        create_span("Source", "/src/outer.h", 0, SECOND_US),
        create_span("InstantiateClass", "lib::Seq<1>", 2 * SECOND_US, SECOND_US),
        create_span("InstantiateClass", "lib::Seq<2>", 2 * SECOND_US, 2 * SECOND_US),
        create_span("InstantiateFunction", "run<float>", SECOND_US, 3 * SECOND_US),
        create_span("Frontend", "", 0, 5 * SECOND_US),
        create_span("RunPass", "Greedy Register Allocator", 5 * SECOND_US, backend_us),
        create_span("OptFunction", "_Z6kernelILi256EEvPf", 5 * SECOND_US, backend_us),
        create_span("Backend", "", 5 * SECOND_US, backend_us + SECOND_US),
    ];
    create_clang_trace(6 * SECOND_US + backend_us, spans)
}

/// Creates a sandbox with the directory `traces`. box.cpp takes 3 s. gemm.hip takes 6 s for the host,
/// 8 s for gfx90a and 18 s for gfx942.
pub fn create_traces() -> Sandbox {
    let sandbox = Sandbox::new();
    let box_spans =
        [create_span("InstantiateClass", "Box<int>", 0, 2 * SECOND_US), create_span("Frontend", "", 0, 3 * SECOND_US)];
    sandbox
        .write_file("traces/box.cpp.json", create_clang_trace(3 * SECOND_US, box_spans))
        .write_file("traces/gemm.hip.json", create_gemm_trace(0))
        .write_file("traces/gemm.hip-hip-amdgcn-amd-amdhsa-gfx90a.json", create_gemm_trace(2))
        .write_file("traces/gemm.hip-hip-amdgcn-amd-amdhsa-gfx942.json", create_gemm_trace(12));
    sandbox
}

/// Saves the traces of [`create_traces`] as the profile of a build at `-j 2`, after applying `modify_profile`.
pub fn create_profile(modify_profile: impl FnOnce(&mut Profile)) -> Sandbox {
    let sandbox = create_traces();
    sandbox.run_cli(&["analyze", "traces", "--granularity", "1", "--save", PROFILE_PATH]).assert_success();
    let mut profile = Profile::open(&sandbox.get_path(PROFILE_PATH)).unwrap();
    for (unit, (seconds, gib)) in profile.units.iter_mut().zip([(2, 2), (40, 7)]) {
        unit.target = Some("app".into());
        unit.wall_us = Some(seconds * SECOND_US);
        unit.usage = Some(ResourceUsage { cpu_us: seconds * SECOND_US, peak_memory_bytes: gib * GIB });
    }
    let create_step = |output: &str, kind, start_seconds, end_seconds, dependencies: &[u32]| Step {
        cpu_us: None,
        output: output.into(),
        kind,
        start_us: start_seconds * SECOND_US,
        end_us: end_seconds * SECOND_US,
        dependencies: dependencies.into(),
    };
    let steps = vec![
        create_step("config.h", StepKind::Custom, 0, 1, &[]),
        create_step("box.cpp", StepKind::Compile, 1, 3, &[0]),
        create_step("gemm.hip", StepKind::Compile, 1, 41, &[0]),
        create_step("app", StepKind::Link, 41, 43, &[1, 2]),
    ];
    profile.timeline = Some(Timeline { steps, job_count: Some(2), warnings: Vec::new() });
    profile.provenance.machine = Some(Machine { core_count: 2, memory_bytes: 8 * GIB, ..Machine::default() });
    modify_profile(&mut profile);
    save_profile(&profile, &sandbox.get_path(PROFILE_PATH));
    sandbox
}
