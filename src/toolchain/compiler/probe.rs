//! Asks a compiler which trace flags it accepts, because vendors' version numbers do not determine that.

use super::version::parse_name;
use crate::runner::{Command, Runner};
use anyhow::Result;

pub const NVCC_TRACE_FLAG: &str = "--fdevice-time-trace=-";

#[derive(Debug, Clone, PartialEq)]
pub struct Compiler {
    /// The product, version and build, such as `clang 19.1.7 (Debian 3~deb12u1)`.
    pub name: String,
    pub trace_support: TraceSupport,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TraceSupport {
    Unsupported,
    /// GCC has no trace flag. A preloaded library traces it.
    Gcc,
    /// A wrapper can print nvcc's help and still reject nvcc's flags.
    Nvcc {
        is_wrapper: bool,
    },
    Clang(ClangFeatures),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ClangFeatures {
    /// `-ftime-trace-verbose`, from clang 19.
    pub accepts_verbose: bool,
    /// `-ftime-trace=PATH`, from clang 16.
    pub accepts_trace_path: bool,
    /// A wrapper or a configuration file adds `--offload-jobs` to every command.
    pub runs_jobs_in_parallel: bool,
}

impl ClangFeatures {
    /// Returns the flags that set a trace's level of detail. The driver and cc1 both accept them.
    pub fn get_detail_flags(self, granularity_us: u32) -> Vec<String> {
        let mut flags = vec![format!("-ftime-trace-granularity={granularity_us}")];
        flags.extend(self.accepts_verbose.then(|| "-ftime-trace-verbose".into()));
        flags
    }
}

/// `program` is the compiler's path, followed by any arguments that select the compiler, as in `zig c++`.
pub fn probe_compiler(runner: &dyn Runner, program: &[impl AsRef<str>], has_device_code: bool) -> Result<Compiler> {
    let run_compiler = |arguments: &[&str]| {
        let output = runner.capture_output(&Command::new(program).with_arguments(arguments))?;
        anyhow::Ok(output.stdout + &output.stderr)
    };
    let path = program.first().map_or("", AsRef::as_ref);
    let trace_flags = ["-ftime-trace", "-ftime-trace=/dev/null", "-ftime-trace-verbose"];
    // Without an architecture, hipcc would search for a GPU.
    let device_flags = ["-x", "hip", "-nogpuinc", "-nogpulib", "--offload-arch=gfx906"];
    let language_flags = if has_device_code { &device_flags[..] } else { &["-x", "c++"] };
    let driver_output =
        run_compiler(&[&["-###", "-o", "/dev/null"], &trace_flags[..], language_flags, &["-c", "/dev/null"]].concat())?;
    if driver_output.contains("clang version") || driver_output.contains("\"-cc1\"") {
        let is_accepted =
            |flag: &str| !driver_output.lines().any(|line| line.contains("error:") && is_rejection_of(line, flag));
        let [accepts_trace, accepts_trace_path, accepts_verbose] = trace_flags.map(is_accepted);
        // The driver forwards --offload-jobs to clang-linker-wrapper under this name.
        let runs_jobs_in_parallel =
            driver_output.contains("\"--wrapper-jobs=") && !driver_output.contains("\"--wrapper-jobs=1\"");
        let features = ClangFeatures { accepts_verbose, accepts_trace_path, runs_jobs_in_parallel };
        let tracing = if accepts_trace { TraceSupport::Clang(features) } else { TraceSupport::Unsupported };
        return Ok(Compiler { name: parse_name(&driver_output, path), trace_support: tracing });
    }
    let version = run_compiler(&["--version"])?;
    let tracing = match version.contains("Cuda compiler") && run_compiler(&["--help"])?.contains("--fdevice-time-trace")
    {
        true => TraceSupport::Nvcc { is_wrapper: program.len() > 1 || !is_nvcc_executable(runner, path)? },
        false if version.contains("Free Software Foundation") => TraceSupport::Gcc,
        false => TraceSupport::Unsupported,
    };
    Ok(Compiler { name: parse_name(&version, path), trace_support: tracing })
}

/// Only the first quoted text is the rejected flag: "unknown argument '-a'; did you mean '-b'?".
fn is_rejection_of(error_line: &str, flag: &str) -> bool {
    error_line.split('\'').nth(1) == Some(flag)
}

fn is_nvcc_executable(runner: &dyn Runner, path: &str) -> Result<bool> {
    let read_magic_number = Command::from_script("head -c 4 \"$(command -v \"$1\")\"").with_arguments([path]);
    Ok(path.rsplit('/').next() == Some("nvcc") && runner.capture_output(&read_magic_number)?.stdout == "\x7fELF")
}
