//! Chooses how each compile is traced.

use super::gcc_tracer::{GccTracer, TracedCompiler};
use super::include_edges::{SINGLE_JOB_STEM, list_clang_flags};
use super::managed_directory::{STATE_DIRECTORY, hash_key};
use super::session::Session;
use crate::runner::{Command, Mount, Runner, to_host_path};
use crate::system::files::read_modification_time;
use crate::toolchain::compiler::{self, ClangFeatures, CompileCommand, Compiler, NVCC_TRACE_FLAG, TraceSupport};
use anyhow::Result;
use ck_build_profile::profile::{Unit, UntracedReason};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum TraceMethod {
    /// The command is only timed.
    None(UntracedReason),
    /// The driver runs one job, and its trace flags write the trace beside the object file.
    ClangFlags(ClangFeatures),
    /// `job_traces.sh` gives each job a trace, without a change to the command.
    PerJob(ClangFeatures),
    /// The instrumentation's `gcc_tracer` writes the trace, without a change to the command.
    GccTracer,
    NvccFlag,
    /// The project's own nvcc flag writes the trace to this path, plus `.json`.
    ProjectFlag(String),
}

impl TraceMethod {
    /// Returns the flags to add to `command`. `work_directory` is the path at which the compiler finds the unit's work
    /// directory.
    pub fn get_flags(&self, command: &CompileCommand, granularity_us: u32, work_directory: &str) -> Vec<String> {
        match self {
            Self::ClangFlags(features) => {
                let mut flags = [vec!["-ftime-trace".into()], features.get_detail_flags(granularity_us)].concat();
                // On another machine, clang would fail to create the files.
                if command.runs_compiler_locally() {
                    let stem = format!("{work_directory}/{SINGLE_JOB_STEM}");
                    let include_flags = list_clang_flags(&stem, !command.omits_system_dependencies());
                    flags.extend(include_flags.into_iter().flat_map(|flag| ["-Xclang".into(), flag]));
                }
                flags
            }
            Self::NvccFlag => vec![NVCC_TRACE_FLAG.into()],
            Self::None(_) | Self::PerJob(_) | Self::GccTracer | Self::ProjectFlag(_) => Vec::new(),
        }
    }

    /// Returns the method's name in `launch.sh`.
    pub fn get_script_name(&self) -> &'static str {
        match self {
            Self::PerJob(_) => "per-job",
            Self::NvccFlag | Self::ProjectFlag(_) => "nvcc",
            Self::GccTracer => "gcc",
            Self::None(_) | Self::ClangFlags(_) => "flags",
        }
    }
}

#[derive(Clone)]
pub(super) struct Instrumentation {
    pub compiler: Compiler,
    /// Includes the flags that the compiler takes from the environment.
    pub command: CompileCommand,
    pub method: TraceMethod,
    /// Traces GCC, or records the include edges of nvcc's host compiler.
    pub gcc_tracer: Option<GccTracer>,
}

/// Probes each compiler once, and runs at most one test compile for each distinct set of flags.
pub(super) struct Instrumenter {
    state_directory: PathBuf,
    runner_build_path: String,
    mounts: Option<Vec<Mount>>,
    granularity_us: u32,
    is_untraced: bool,
    /// Keyed by the program, and by whether it was probed with device code.
    compilers: BTreeMap<(Vec<String>, bool), Compiler>,
    /// Whether the test compile passed, by flag signature and source extension.
    test_results: BTreeMap<(BTreeSet<String>, String), bool>,
    /// Keyed by the program and the source extension.
    gcc_tracers: BTreeMap<(Vec<String>, String), Option<GccTracer>>,
}

impl Instrumenter {
    pub fn new(session: &Session) -> Self {
        Self {
            state_directory: session.build_directory.get_state_path(""),
            runner_build_path: session.runner_build_path.clone(),
            mounts: session.get_runner().mounts().map(<[_]>::to_vec),
            granularity_us: session.settings.granularity_us.value,
            is_untraced: session.request.is_untraced,
            compilers: BTreeMap::new(),
            test_results: BTreeMap::new(),
            gcc_tracers: BTreeMap::new(),
        }
    }

    /// `command` compiles `unit`, and includes the flags from the environment. `runner` has that environment.
    /// `has_device_code` is true if any known command of the same compiler has device code.
    pub fn select_instrumentation(
        &mut self,
        runner: &dyn Runner,
        command: CompileCommand,
        unit: &Unit,
        has_device_code: bool,
    ) -> Result<Instrumentation> {
        let compiler = self.probe_compiler(runner, command.get_program(), has_device_code)?;
        let is_untraced = self.is_untraced;
        let gcc_tracer = self.select_gcc_tracer(runner, &compiler, &command, get_source_extension(unit))?;
        let mut test_with_fallback = |method: TraceMethod, fallback: TraceMethod| {
            let key = (command.get_flag_signature(), get_source_extension(unit).to_owned());
            if !self.test_results.contains_key(&key) {
                let marker_path = self.get_test_marker_path(&compiler, &command, &key.1);
                let passed = marker_path.exists() || self.test_trace_method(runner, &command, unit, &method)?;
                if passed {
                    fs_err::write(marker_path, "")?;
                }
                self.test_results.insert(key.clone(), passed);
            }
            anyhow::Ok(if self.test_results[&key] { method } else { fallback })
        };
        let method = match compiler.trace_support {
            _ if is_untraced => TraceMethod::None(UntracedReason::NoTraceFlag),
            TraceSupport::Gcc if gcc_tracer.is_some() => TraceMethod::GccTracer,
            TraceSupport::Gcc | TraceSupport::Unsupported => TraceMethod::None(UntracedReason::CompilerCannotTrace),
            TraceSupport::Clang(features) if command.may_run_multiple_jobs() => TraceMethod::PerJob(features),
            TraceSupport::Clang(features) => {
                test_with_fallback(TraceMethod::ClangFlags(features), TraceMethod::PerJob(features))?
            }
            TraceSupport::Nvcc { is_wrapper } => match command.get_requested_trace_stem(&unit.key) {
                Some(stem) => TraceMethod::ProjectFlag(stem),
                None if is_wrapper => {
                    test_with_fallback(TraceMethod::NvccFlag, TraceMethod::None(UntracedReason::TraceFlagRejected))?
                }
                None => TraceMethod::NvccFlag,
            },
        };
        Ok(Instrumentation { compiler, command, method, gcc_tracer })
    }

    fn select_gcc_tracer(
        &mut self,
        runner: &dyn Runner,
        compiler: &Compiler,
        command: &CompileCommand,
        extension: &str,
    ) -> Result<Option<GccTracer>> {
        // The server that sccache starts would keep the library preloaded after the build.
        let may_start_server = command.iter_caches().any(|cache| Some(cache) != command.get_direct_cache());
        let (program, extension, is_nvcc) = match compiler.trace_support {
            _ if self.is_untraced || may_start_server => return Ok(None),
            TraceSupport::Gcc => (command.get_program().to_vec(), extension, false),
            // nvcc passes a C++ source directly to the host compiler, so the test compile is fast.
            TraceSupport::Nvcc { .. } => (command.get_nvcc_host_program(), "cpp", true),
            TraceSupport::Clang(_) | TraceSupport::Unsupported => return Ok(None),
        };
        let key = (program, extension.to_owned());
        if !self.gcc_tracers.contains_key(&key) {
            let cache_key = &self.describe_compiler_files(compiler, command);
            let runner_directory = format!("{}/{STATE_DIRECTORY}", self.runner_build_path);
            let traced_compiler = TracedCompiler { program: &key.0, is_nvcc, extension, cache_key };
            let tracer = GccTracer::install(runner, &self.state_directory, &runner_directory, &traced_compiler)?;
            self.gcc_tracers.insert(key.clone(), tracer);
        }
        Ok(self.gcc_tracers[&key].clone())
    }

    /// Returns a text that changes with the compiler. It covers the modification times of the compiler's files, because
    /// an edit to a wrapper does not change the version.
    fn describe_compiler_files(&self, compiler: &Compiler, command: &CompileCommand) -> String {
        let locate_file = |path| to_host_path(self.mounts.as_deref(), &Path::new(&self.runner_build_path).join(path));
        let program_files = command.get_program().iter().filter_map(locate_file);
        let modification_times: Vec<_> = program_files.map(|path| read_modification_time(&path)).collect();
        format!("{compiler:?} {modification_times:?}")
    }

    pub fn probe_compiler(
        &mut self,
        runner: &dyn Runner,
        program: &[String],
        has_device_code: bool,
    ) -> Result<Compiler> {
        let key = (program.to_vec(), has_device_code);
        if !self.compilers.contains_key(&key) {
            self.compilers.insert(key.clone(), compiler::probe_compiler(runner, program, has_device_code)?);
        }
        Ok(self.compilers[&key].clone())
    }

    /// Returns the file that records a passed test compile, which saves that compile in later runs.
    fn get_test_marker_path(&self, compiler: &Compiler, command: &CompileCommand, extension: &str) -> PathBuf {
        let compiler_files = self.describe_compiler_files(compiler, command);
        let key = format!("{compiler_files} {:?} {extension}", command.get_flag_signature());
        self.state_directory.join(format!("tested-{}", hash_key(&key)))
    }

    /// Compiles a minimal source with the flags of `command` and `method`. Returns true if the compile succeeds. Under
    /// clang, the driver must also run exactly one host job, which must write a trace.
    fn test_trace_method(
        &self,
        runner: &dyn Runner,
        command: &CompileCommand,
        unit: &Unit,
        method: &TraceMethod,
    ) -> Result<bool> {
        let (directory, extension) = (self.state_directory.join("probe"), get_source_extension(unit));
        let runner_directory = format!("{}/{STATE_DIRECTORY}/probe", self.runner_build_path);
        fs_err::create_dir_all(&directory)?;
        // ISO C requires a declaration, which -pedantic-errors enforces.
        fs_err::write(directory.join(format!("probe.{extension}")), "typedef int probe_type;\n")?;
        let is_clang = matches!(method, TraceMethod::ClangFlags(_));
        let probe_command = Command::new(command.get_arguments_without_files())
            .with_arguments(method.get_flags(command, self.granularity_us, &runner_directory))
            .with_arguments(is_clang.then_some("-v"))
            .with_arguments(["-o", &format!("{runner_directory}/probe.o")])
            .with_arguments(["-c", &format!("{runner_directory}/probe.{extension}")])
            .with_working_directory(unit.directory.as_ref().unwrap_or(&self.runner_build_path))
            .with_variable("CCACHE_DISABLE", "1");
        let output = runner.capture_output(&probe_command)?;
        let has_trace = directory.join("probe.json").exists();
        crate::system::files::remove_path(&directory)?;
        Ok(output.exit_code == 0 && (!is_clang || (has_trace && compiler::is_single_host_job(&output.stderr))))
    }
}

fn get_source_extension(unit: &Unit) -> &str {
    let extension = Path::new(unit.source.as_ref().unwrap_or(&unit.key)).extension();
    extension.and_then(|extension| extension.to_str()).unwrap_or_default()
}
