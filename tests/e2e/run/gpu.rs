//! The GPU target is passed to CMake, and the run logs how the target was selected.

use super::*;

#[test]
fn selects_the_gpu_from_the_flag_the_environment_or_detection() {
    let Some(project) = create_sample_project() else { return };
    let cmake_code = "file(WRITE ${CMAKE_SOURCE_DIR}/chosen \"${GPU_TARGETS}|${CMAKE_HIP_ARCHITECTURES}|${CMAKE_CUDA_ARCHITECTURES}\")";
    project.write_file("CMakeLists.txt", project.read_file("CMakeLists.txt") + cmake_code);
    write_script(
        &project,
        "bin/rocminfo",
        r"printf '\nAgent 1\n  Name: gfx1036\n  Device Type: GPU\nAgent 2\n  Name: gfx942\n  Device Type: GPU\n'",
    );
    write_script(&project, "bin/nvidia-smi", r#"echo 'Field "compute_cap" is not a valid field to query.'"#);
    write_script(&project, "bin/nvptx-arch", "echo sm_89");
    for fallback_tool in ["rocm_agent_enumerator", "__nvcc_device_query", "offload-arch"] {
        write_script(&project, &format!("bin/{fallback_tool}"), "touch \"${0%/*}/asked\"");
    }
    let path = format!("{}:{}", project.get_path("bin").display(), std::env::var("PATH").unwrap());
    let select_gpu = |flags: &[&str], variables: &[(&str, &str)], expected_description: &str| {
        let mut command = project.create_command(PROGRAM);
        CommandOutput::from_command(
            command.env("PATH", &path).envs(variables.iter().copied()).args(["app", "--dry-run"]).args(flags),
        )
        .assert_success()
        .assert_stderr_contains(expected_description);
        project.read_file("chosen")
    };
    assert_eq!(select_gpu(&[], &[], "detected by rocminfo; also found gfx1036"), "gfx942|gfx942|89");
    assert!(!project.get_path("bin/asked").exists());
    assert_eq!(
        select_gpu(&[], &[("GPU_TARGET", "gfx908"), ("CK_GPU_TARGET", "gfx950")], "from CK_GPU_TARGET"),
        "gfx950|gfx950|"
    );
    assert_eq!(
        select_gpu(&["--gpu", "gfx90a:xnack-,gfx908"], &[("GPU_TARGET", "gfx950")], "from --gpu"),
        "gfx90a:xnack-;gfx908|gfx90a:xnack-;gfx908|"
    );
    assert_eq!(select_gpu(&["-DGPU_TARGETS=gfx1100"], &[], "from GPU_TARGETS in -D"), "gfx1100|gfx1100|");
    project.run_cli(&["app", "--gpu", "mi300"]).assert_exit_code(2).assert_stderr_contains("not a GPU target");
}

#[test]
fn selects_the_preset_by_marker_file_and_warns_about_its_fallback_gpu() {
    let Some(project) = create_sample_project() else { return };
    project.write_file(".ck-project-root", "");
    let output = project.run_cli(&["app", "--dry-run", "--host", "--build-dir", "output"]).assert_success();
    assert!(project.read_file("output/CMakeCache.txt").contains("CMAKE_BUILD_TYPE:STRING=Release"));
    assert!(
        output.stderr.contains("warning: GPU target: gfx950 (a guess") || output.stderr.contains("(detected by"),
        "{}",
        output.stderr
    );
}
