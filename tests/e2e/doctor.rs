//! `doctor`, and errors in the settings file.

use crate::support::{CommandOutput, PROGRAM, Sandbox, create_sample_project, require_tools};

#[test]
fn shows_each_setting_with_its_origin() {
    let Some(project) = create_sample_project() else { return };
    let output = CommandOutput::from_command(
        project
            .create_command(PROGRAM)
            .args(["doctor", "--host", "--gpu", "gfx942", "--config", "Debug"])
            .env("CK_BUILD_ANALYSIS_GRANULARITY", "10"),
    )
    .assert_success();
    let find_line = |prefix: &str| {
        output
            .stdout
            .lines()
            .find(|line| line.trim().starts_with(prefix))
            .unwrap_or_else(|| panic!("{}", output.stdout))
    };
    assert!(find_line("granularity").ends_with("10 µs  (from CK_BUILD_ANALYSIS_GRANULARITY)"));
    assert!(find_line("gpu").ends_with("gfx942  (from --gpu)"));
    assert!(find_line("config").ends_with("Debug  (from --config)"));
    assert!(find_line("define").ends_with("(from ck-build-analysis.toml)"));
    assert!(find_line("ok       compiler").contains("clang "));
    assert!(!project.get_path(".ck-build-analysis").exists());
}

#[test]
fn reports_each_problem_with_its_fix() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["g++"])) else { return };
    project
        .run_cli(&["doctor", "--host", "-DCMAKE_CXX_COMPILER=g++"])
        .assert_stdout_contains("ok compiler GCC")
        .assert_stdout_contains("ok GCC a preloaded library");
    let compiler = crate::support::write_script(&project, "isolated-g++", "exec env -u LD_PRELOAD g++ \"$@\"");
    project
        .run_cli(&["doctor", "--host", &format!("-DCMAKE_CXX_COMPILER={compiler}")])
        .assert_success()
        .assert_stdout_contains("warning GCC the tracing library does not build or load");
    let compiler = crate::support::write_script(&project, "other-cxx", "echo other compiler");
    project
        .run_cli(&["doctor", "--host", &format!("-DCMAKE_CXX_COMPILER={compiler}")])
        .assert_success()
        .assert_stdout_contains("writes no time traces")
        .assert_stdout_contains("Fix: install clang");
    project
        .run_cli(&["doctor", "--host", "-DCMAKE_CXX_COMPILER=/none/clang++"])
        .assert_exit_code(1)
        .assert_stdout_contains("/none/clang++ is not installed");
    Sandbox::new().run_cli(&["doctor", "--host"]).assert_exit_code(1).assert_stdout_contains("no CMakeLists.txt");
}

#[test]
fn reports_an_invalid_setting_with_its_line_number() {
    let project = Sandbox::new();
    project.write_file("ck-build-analysis.toml", "\u{feff}# Saved on Windows\r\n[build]\r\ngranularty = 10\r\n");
    project
        .run_cli(&["doctor", "--host"])
        .assert_exit_code(2)
        .assert_stderr_contains("line 3")
        .assert_stderr_contains("did you mean `granularity`?");
    project.write_file("ck-build-analysis.toml", "[build]\njobs = \"many\"\n");
    project
        .run_cli(&["doctor", "--host"])
        .assert_exit_code(2)
        .assert_stderr_contains("line 2")
        .assert_stderr_contains("jobs = \"many\"");
    project.write_file("ck-build-analysis.toml", "");
    project
        .run_cli(&["doctor", "--host", "--project", "kc"])
        .assert_exit_code(2)
        .assert_stderr_contains("generic, ck, cccl");
}

#[test]
fn shows_the_effective_gpu_target_and_skips_a_compiler_launcher() {
    let Some(project) = create_sample_project() else { return };
    project.write_file("ck-build-analysis.toml", "[build.defines]\nGPU_TARGETS = 'gfx908'\n");
    let compiler = format!("ccache {}", crate::support::find_clang().unwrap());
    let output = CommandOutput::from_command(
        project.create_command(PROGRAM).args(["doctor", "--host"]).env("CXX", compiler).env("GPU_TARGET", "gfx942"),
    )
    .assert_success();
    assert!(!output.stdout.contains("gfx942") && !output.stdout.contains("no time traces"), "{}", output.stdout);
}

#[test]
fn warns_about_a_budget_that_matches_no_file() {
    let Some(project) = create_sample_project() else { return };
    let budgets = "\n[budgets.units]\n'kernels/*.cpp' = { time = '1s' }\n'kernles/*.cpp' = { time = '1s' }\n";
    project.write_file("ck-build-analysis.toml", project.read_file("ck-build-analysis.toml") + budgets);
    let output = project
        .write_file("kernels/gemm.cpp", "")
        .run_cli(&["doctor", "--host"])
        .assert_success()
        .assert_stdout_contains("kernles/*.cpp\"] matches nothing");
    assert!(!output.stdout.contains("kernels/*"), "{}", output.stdout);
}

#[test]
fn reports_an_unreachable_daemon_with_its_fix() {
    let Some(project) = create_sample_project() else { return };
    let socket = format!("unix://{}", project.get_path("no.sock").display());
    CommandOutput::from_command(
        project.create_command(PROGRAM).args(["doctor", "--image", "dev"]).env("DOCKER_HOST", socket),
    )
    .assert_exit_code(1)
    .assert_stdout_contains("Fix: start Docker");
}
