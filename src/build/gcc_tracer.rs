//! Builds and tests the library that traces GCC, and reads its traces. `gcc_tracer.c` is its source.

use super::managed_directory::hash_key;
use crate::build_system::ninja::quote_shell_argument;
use crate::runner::{Command, Runner};
use crate::system::files::remove_path;
use anyhow::Result;
use ck_build_profile::importer::{GCC_TRACE_EXTENSION, GccTrace, TraceOptions};
use std::path::{Path, PathBuf};

const SOURCE: &str = include_str!("gcc_tracer.c");
/// A cross compiler cannot build a library for its own process.
const NATIVE_COMPILERS: [&str; 2] = ["cc", "gcc"];

/// A library that passed a test compile.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct GccTracer {
    /// The library's directory, as the runner sees it.
    directory: String,
    file_name: String,
}

/// The compiler that a library is for.
pub(super) struct TracedCompiler<'a> {
    /// GCC, or nvcc with the flag that selects its host compiler.
    pub program: &'a [String],
    pub is_nvcc: bool,
    /// The extension of the sources, which selects cc1 or cc1plus.
    pub extension: &'a str,
    /// Changes when the compiler changes.
    pub cache_key: &'a str,
}

impl GccTracer {
    /// Builds the library in `directory`, unless an earlier run did. `runner_directory` is the absolute path of
    /// `directory` on the runner. Returns `None` if no library can trace `compiler`.
    pub fn install(
        runner: &dyn Runner,
        directory: &Path,
        runner_directory: &str,
        compiler: &TracedCompiler,
    ) -> Result<Option<Self>> {
        let TracedCompiler { program, extension, cache_key, .. } = compiler;
        let file_name = format!("gcc-tracer-{}.so", hash_key(&format!("{SOURCE}{program:?}{extension}{cache_key}")));
        let library_path = directory.join(&file_name);
        let tracer = Self { directory: runner_directory.to_owned(), file_name };
        if library_path.exists() {
            return Ok(Some(tracer));
        }
        let probe_name = format!("{}.probe", tracer.file_name);
        let probe_directory = directory.join(&probe_name);
        let candidate = Self { directory: format!("{runner_directory}/{probe_name}"), file_name: "tracer.so".into() };
        let builders = (!compiler.is_nvcc).then(|| program.to_vec()).into_iter();
        for builder in builders.chain(NATIVE_COMPILERS.map(|name| vec![name.to_owned()])) {
            let passed = candidate.build_and_test(runner, &probe_directory, &builder, compiler)?;
            if passed {
                fs_err::rename(probe_directory.join(&candidate.file_name), &library_path)?;
            }
            remove_path(&probe_directory)?;
            if passed {
                return Ok(Some(tracer));
            }
        }
        Ok(None)
    }

    /// Returns true if `builder` builds the library, and `compiler` then writes a correct trace and no diagnostics.
    fn build_and_test(
        &self,
        runner: &dyn Runner,
        directory: &Path,
        builder: &[String],
        compiler: &TracedCompiler,
    ) -> Result<bool> {
        remove_path(directory)?;
        fs_err::create_dir_all(directory)?;
        let source_name = format!("probe.{}", compiler.extension);
        fs_err::write(directory.join("tracer.c"), SOURCE)?;
        fs_err::write(directory.join("probe.h"), "#pragma once\n")?;
        fs_err::write(directory.join(&source_name), "#include \"probe.h\"\n#include \"probe.h\"\n")?;
        let run_script = |script: &str, program: &[String]| {
            runner.capture_output(
                &Command::from_script(script).with_arguments(program).with_working_directory(&self.directory),
            )
        };
        let build_script = format!("\"$@\" -x c -std=gnu11 -O1 -shared -fPIC -o {} tracer.c", self.file_name);
        if run_script(&build_script, builder)?.exit_code != 0 {
            return Ok(false);
        }
        let exports = self.format_exports(&self.directory, !compiler.is_nvcc);
        let test_script = format!("{exports}\"$@\" -o probe.o -c {}", quote_shell_argument(&source_name));
        let output = run_script(&test_script, compiler.program)?;
        let has_both_directives = |trace: GccTrace| {
            let headers = trace.includes.edges.iter().map(|edge| trace.includes.names.get(edge.header));
            headers.filter(|path| path.ends_with("probe.h")).count() == 2
        };
        let has_stray_output = ["Time variable", &self.file_name].iter().any(|text| output.stderr.contains(text));
        let has_trace = read_traces(directory, &TraceOptions::default()).any(has_both_directives);
        Ok(output.exit_code == 0 && !has_stray_output && has_trace)
    }

    /// Returns shell commands after which each cc1 and cc1plus process writes a trace into `trace_directory`.
    pub fn format_exports(&self, trace_directory: &str, enables_timers: bool) -> String {
        let prepend = |name: &str, value: &str| {
            format!("export {name}={}\"${{{name}:+:${name}}}\"\n", quote_shell_argument(value))
        };
        let mut exports = format!("export CK_BUILD_ANALYSIS_GCC_TRACES={}\n", quote_shell_argument(trace_directory));
        if enables_timers {
            exports += "export CK_BUILD_ANALYSIS_GCC_TIMERS=1\n";
        }
        // A space separates the entries of LD_PRELOAD, but not those of LD_LIBRARY_PATH.
        match self.directory.contains(' ') {
            true => exports + &prepend("LD_LIBRARY_PATH", &self.directory) + &prepend("LD_PRELOAD", &self.file_name),
            false => exports + &prepend("LD_PRELOAD", &format!("{}/{}", self.directory, self.file_name)),
        }
    }
}

/// Whether a library can be built that traces the C++ compiles of the GCC at `program`. `parent_directory` must be
/// visible to `runner`.
pub fn can_trace_gcc(runner: &dyn Runner, parent_directory: &Path, program: &str) -> Result<bool> {
    let directory = tempfile::tempdir_in(parent_directory)?;
    let compiler = TracedCompiler { program: &[program.to_owned()], is_nvcc: false, extension: "cpp", cache_key: "" };
    Ok(GccTracer::install(runner, directory.path(), &runner.to_runner_path(directory.path())?, &compiler)?.is_some())
}

/// Returns the paths of the traces in `directory`, in order of completion.
pub(super) fn list_traces(directory: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == GCC_TRACE_EXTENSION)).collect();
    paths.sort_by_cached_key(|path| crate::system::files::read_modification_time(path));
    paths
}

/// Iterates over the complete traces in `directory`.
pub(super) fn read_traces(directory: &Path, options: &TraceOptions) -> impl Iterator<Item = GccTrace> {
    list_traces(directory).into_iter().filter_map(|path| GccTrace::read(&path, options).ok())
}
