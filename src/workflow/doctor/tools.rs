//! Checks the build tools, the compilers, the GPU target and the memory, on the host or in a container.

use super::check::Check;
use super::gcc::check_gcc_tracing;
use super::hip::check_hip_compile;
use super::recording::check_recording;
use crate::build::configuration::Configuration;
use crate::build::{jobs, list_required_tools};
use crate::config::{BuildSettings, BuildSystemKind};
use crate::document::format_bytes;
use crate::runner::{Command, Resources, Runner};
use crate::toolchain::compiler::{self, CompileCommand, TraceSupport};
use anyhow::Result;

/// The memory that one translation unit of a GPU template library can need.
const MIN_AVAILABLE_MEMORY_BYTES: u64 = 4 << 30;

/// Returns the name of the project's build file, if only `record` can profile the project.
pub(super) fn find_recorded_build_file(settings: &BuildSettings) -> Option<&'static str> {
    let names = [
        "Makefile",
        "GNUmakefile",
        "makefile",
        "configure",
        "configure.ac",
        "setup.py",
        "pyproject.toml",
        "SConstruct",
    ];
    let has_file = |name: &&str| settings.source_dir.join(name).is_file();
    let is_unconfigured = settings.get_build_system() == BuildSystemKind::Cmake && !has_file(&"CMakeLists.txt");
    names.into_iter().find(has_file).filter(|_| is_unconfigured)
}

pub(super) fn check_tools(settings: &BuildSettings, runner: &dyn Runner) -> Result<Vec<Check>> {
    let resources = Resources::from_runner(runner)?;
    let mut checks = Vec::new();
    let tools = if find_recorded_build_file(settings).is_some() { &[] } else { list_required_tools(settings) };
    for &tool in tools {
        let subject = match tool {
            "cmake" => "CMake",
            "meson" => "Meson",
            _ => "Ninja",
        };
        let (program, package) = resources.locate_tool(tool);
        let version = runner.capture_output(&Command::new([program, "--version"]))?;
        checks.push(match version.stdout.lines().next().filter(|_| version.exit_code == 0) {
            Some(line) => Check::new_ok(subject, line.trim_start_matches("cmake version ")),
            None => Check::new_error(
                subject,
                format!("not installed {}", runner.describe_location()),
                format!("apt-get install {package}"),
            ),
        });
    }
    let configuration = Configuration::from_settings(settings, runner);
    let get_variable = |variable: &str| configuration.as_ref().ok()?.get_variable(variable);
    let environment_compiler = runner.capture_output(&Command::from_script("echo \"${CXX:-c++}\""))?.stdout;
    let default_command = CompileCommand::parse(&environment_compiler, &|_| None);
    let cxx_compiler = get_variable("CMAKE_CXX_COMPILER").unwrap_or(default_command.get_compiler());
    checks.extend(check_compiler(settings, runner, cxx_compiler)?);
    let mut gpu_targets = configuration.iter().flat_map(|resolved| resolved.gpu_targets.split([';', ',', ' ']));
    let amd_arch = gpu_targets.find(|name| name.starts_with("gfx"));
    for (variable, candidates) in [
        ("CMAKE_HIP_COMPILER", r#""$HIPCXX" hipcc amdclang++ "${ROCM_PATH:-/opt/rocm}/bin/hipcc""#),
        ("CMAKE_CUDA_COMPILER", r#""$CUDACXX" nvcc"#),
    ] {
        let script =
            format!(r#"for name in {candidates}; do command -v "$name" >/dev/null && echo "$name" && break; done"#);
        let default_program = runner.capture_output(&Command::from_script(&script))?.stdout;
        let Some(program) = get_variable(variable).or(default_program.lines().next()) else { continue };
        checks.extend(check_compiler(settings, runner, program)?);
        if let Some(arch) = amd_arch.filter(|_| variable == "CMAKE_HIP_COMPILER") {
            checks.push(check_hip_compile(runner, program, get_variable("CMAKE_HIP_FLAGS").unwrap_or_default(), arch)?);
        }
    }
    checks.push(check_recording(settings, runner));
    checks.push(match &configuration {
        Ok(resolved) if resolved.is_gpu_fallback => {
            Check::new_warning("GPU", &resolved.gpu, "pass --gpu, or set CK_GPU_TARGET")
        }
        Ok(resolved) => Check::new_ok("GPU", &resolved.gpu),
        Err(error) => Check::from_error("settings", error),
    });
    let caches: Vec<String> = ["ccache", "sccache"]
        .iter()
        .filter_map(|name| find_program(runner, name).transpose())
        .collect::<Result<_>>()?;
    let cache_detail = format!("{}: bypassed while profiling, because a cache hit writes no trace", caches.join(", "));
    checks.push(Check::new_ok("caches", if caches.is_empty() { "none" } else { &cache_detail }));
    let (job_count, reason) = jobs::select_job_count(&resources, None, true);
    let (available, total) = (format_bytes(resources.available_bytes), format_bytes(resources.machine.memory_bytes));
    let memory = format!("{available} free of {total}; GPU code would build with -j {job_count} ({reason})");
    checks.push(match resources.available_bytes < MIN_AVAILABLE_MEMORY_BYTES {
        true => Check::new_warning("memory", memory, "close other programs, or raise the container's limit"),
        false => Check::new_ok("memory", memory),
    });
    Ok(checks)
}

fn find_program(runner: &dyn Runner, program: &str) -> Result<Option<String>> {
    let output = runner.capture_output(
        &Command::from_script("path=$(command -v \"$1\") && [ -x \"$path\" ] && echo \"$path\"")
            .with_arguments([program]),
    )?;
    Ok((output.exit_code == 0).then(|| output.stdout.trim().to_owned()))
}

fn check_compiler(settings: &BuildSettings, runner: &dyn Runner, program: &str) -> Result<Vec<Check>> {
    let clang_fix = "install clang if it is missing, and pass -D CMAKE_CXX_COMPILER=clang++";
    let Some(path) = find_program(runner, program)? else {
        return Ok(vec![Check::new_error(
            "compiler",
            format!("{program} is not installed {}", runner.describe_location()),
            clang_fix,
        )]);
    };
    let probed = compiler::probe_compiler(runner, &[&path], false)?;
    let description = format!("{} ({path})", probed.name);
    let fix = if probed.name.starts_with("nvcc") { "use CUDA 12.8 or later" } else { clang_fix };
    Ok(match probed.trace_support {
        TraceSupport::Unsupported => vec![Check::new_warning(
            "compiler",
            format!("{description} writes no time traces, so only the total time of each translation unit is measured"),
            fix,
        )],
        TraceSupport::Gcc => {
            vec![Check::new_ok("compiler", description), check_gcc_tracing(&settings.project, runner, &path)]
        }
        TraceSupport::Nvcc { .. } | TraceSupport::Clang(_) => vec![Check::new_ok("compiler", description)],
    })
}
