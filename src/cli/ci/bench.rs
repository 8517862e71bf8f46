//! `ci bench`: builds with time traces and writes the event reports, optionally against a baseline.

use crate::cli::exit::Exit;
use crate::cli::project::ProjectFlag;
use crate::cli::summarize::SummaryFlags;
use crate::config::{BuildFlags, BuildSettings, Define, KeepTraces, Project};
use crate::events::SummarizeRequest;
use crate::system::error::UsageError;
use crate::system::output::trace_copies::BASELINE_TRACE_DIRECTORY;
use crate::workflow::ci::{self, BenchOverrides, BenchPlan, BenchSide};
use crate::workflow::doctor::{SettingRow, list_settings};
use anyhow::Result;
use clap::Parser;
use std::ffi::OsString;
use std::path::PathBuf;

const DEFAULT_SUMMARY_ARGS: [&str; 5] = ["-f", "file-processing", "-e", "-n", "15"];

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// A CMake target to build; may be repeated [default: `targets` in [ci]]
    #[arg(long = "target", value_name = "NAME")]
    targets: Vec<String>,
    /// Also build this git ref in a temporary checkout, and compare with it
    #[arg(long, value_name = "REF", conflicts_with = "skip_build")]
    baseline_ref: Option<String>,
    /// Run CMake and exit
    #[arg(long, conflicts_with = "skip_configure")]
    configure: bool,
    /// Skip CMake if the build directory is already configured
    #[arg(long)]
    skip_configure: bool,
    /// Skip the build, and report on the traces of the previous run
    #[arg(long)]
    skip_build: bool,
    /// Additional CMake variables, such as '-DA=1 -DB=2'
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    cmake_options: Vec<String>,
    /// The CUDA compiler
    #[arg(long, value_name = "PATH")]
    cuda: Option<String>,
    /// The C++ compiler, also used as nvcc's host compiler
    #[arg(long, value_name = "PATH")]
    cxx: Option<String>,
    /// The C++ standard, such as 17
    #[arg(long, value_name = "N")]
    std: Option<u32>,
    /// Alias of --gpu
    #[arg(long, value_name = "TARGETS", conflicts_with = "gpu")]
    arch: Option<String>,
    /// Apply `pedantic_defines` in [ci]; the default if PEDANTIC or GITHUB_ACTIONS is set
    #[arg(long)]
    pedantic: bool,
    /// Apply `tile_defines` in [ci]
    #[arg(long)]
    enable_tile: bool,
    /// Print the resolved settings
    #[arg(short, long)]
    verbose: bool,
    /// Ignored, for compatibility with CCCL's scripts; benchmarks are built only if --target names them
    #[arg(long)]
    disable_benchmarks: bool,
    /// Ignored, for compatibility with CCCL's scripts; every compile is traced
    #[arg(long)]
    trace: bool,
    /// Ignored, for compatibility with CCCL's scripts; no tests are run
    #[arg(long, value_name = "N")]
    test_par: Option<u32>,
    /// Write each translation unit's preprocessed size to this file [default: compile_time/tu_summary.csv, unless there
    /// is a baseline]
    #[arg(long, value_name = "FILE", overrides_with = "no_tu_csv")]
    tu_csv: Option<PathBuf>,
    /// Do not write the preprocessed sizes
    #[arg(long)]
    no_tu_csv: bool,
    /// Number of preprocessed files to count in parallel; 0 uses all but two cores
    #[arg(long, value_name = "N", default_value_t = 0)]
    cloc_processes: usize,
    /// Write copies of the traces for Perfetto [default]
    #[arg(long, overrides_with = "no_prepare_perfetto")]
    prepare_perfetto: bool,
    /// Do not write copies for Perfetto
    #[arg(long)]
    no_prepare_perfetto: bool,
    /// Output directory of the Perfetto copies [default: compile_time/perfetto_traces]
    #[arg(long, value_name = "DIR")]
    perfetto_output: Option<PathBuf>,
    /// Truncate the header or template in each Perfetto event name to N characters; 0 means no limit
    #[arg(long, value_name = "N", default_value_t = 180)]
    max_detail_len: usize,
    /// Run NVIDIA's ctadvisor on the traces after the build
    #[arg(long)]
    ctadvisor: bool,
    /// Flags for `summarize` [default: -f file-processing -e -n 15]
    #[arg(last = true, value_name = "SUMMARIZE_FLAGS")]
    summary: Vec<OsString>,
    #[command(flatten)]
    project: ProjectFlag,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(Parser)]
#[command(name = "ck-build-analysis ci bench --", no_binary_name = true, args_override_self = true)]
struct SummaryArgs {
    #[command(flatten)]
    flags: SummaryFlags,
}

/// Rewrites `-name` to `--name` in the arguments of `ci bench`. CCCL's matrix files use one dash, as in `args: "-arch
/// native"`.
pub fn expand_single_dash_flags(mut args: Vec<OsString>) -> Vec<OsString> {
    if args.get(1..3).is_some_and(|command| command == ["ci", "bench"]) {
        let command = <Args as clap::Args>::augment_args(clap::Command::new("bench"));
        for arg in args.iter_mut().take_while(|arg| *arg != "--") {
            let name = arg.to_str().and_then(|arg| arg.strip_prefix('-'));
            if let Some(long) = command
                .get_arguments()
                .filter_map(|flag| flag.get_long())
                .chain(["help"])
                .find(|&long| Some(long) == name)
            {
                *arg = format!("--{long}").into();
            }
        }
    }
    args
}

pub fn run_bench(args: Args) -> Result<Exit> {
    let project = args.project.locate_project()?;
    let settings = args.resolve_settings(&project)?;
    if args.verbose {
        for SettingRow { name, value, origin } in list_settings(&settings) {
            log_info!("{name}: {value} (from {origin})");
        }
    }
    let current_side = BenchSide::new(settings)?;
    let repo_root = args.parse_summary_flags().repo_root;
    let plan = BenchPlan {
        project: &project,
        targets: if args.targets.is_empty() { &project.settings.ci.targets } else { &args.targets },
        baseline_ref: args.baseline_ref.as_deref(),
        configure_only: args.configure,
        skip_configure: args.skip_configure,
        skip_build: args.skip_build,
        repo_root: repo_root.as_deref(),
        prepare_perfetto: !args.no_prepare_perfetto,
        perfetto_directory: args.perfetto_output.as_deref(),
        max_detail_len: args.max_detail_len,
        tu_csv_path: args.tu_csv.as_deref(),
        skip_tu_csv: args.no_tu_csv,
        cloc_process_count: args.cloc_processes,
        run_advisor: args.ctadvisor,
    };
    ci::run_bench(&plan, &current_side, args.create_summary_request(&current_side, &project)?)?;
    Ok(Exit::Done)
}

impl Args {
    fn resolve_settings(&self, project: &Project) -> Result<BuildSettings> {
        let mut flags = self.build.clone();
        if flags.keep_traces.is_some_and(|mode| mode != KeepTraces::Raw) {
            return Err(UsageError("`ci bench` always keeps uncompressed traces; remove --keep-traces".into()).into());
        }
        flags.cmake.gpu = flags.cmake.gpu.or(self.arch.clone());
        for options in &self.cmake_options {
            flags.cmake.defines.extend(parse_defines(options)?);
        }
        let overrides = BenchOverrides {
            cuda_compiler: self.cuda.clone(),
            cxx_compiler: self.cxx.clone(),
            standard: self.std,
            pedantic: self.pedantic,
            enable_tile: self.enable_tile,
        };
        overrides.apply_to_settings(BuildSettings::resolve(project.clone(), &flags)?)
    }

    fn parse_summary_flags(&self) -> SummaryFlags {
        let arguments = if self.summary.is_empty() {
            DEFAULT_SUMMARY_ARGS.map(OsString::from).into()
        } else {
            self.summary.clone()
        };
        SummaryArgs::parse_from(arguments).flags
    }

    fn create_summary_request(&self, current: &BenchSide, project: &Project) -> Result<SummarizeRequest> {
        let mut flags = self.parse_summary_flags();
        flags.output_dir = Some(current.get_result_path("event_reports"));

        if self.baseline_ref.is_some() {
            if flags.output_csv.is_some() {
                return Err(UsageError("--output-csv cannot be used together with --baseline-ref".into()).into());
            }
            flags.baseline_dir = Some(current.get_result_path(BASELINE_TRACE_DIRECTORY));
        }
        flags.to_request(&current.get_trace_directory(), project)
    }
}

/// Splits `options` with shell quoting rules, without expansion, and parses each `-DVAR=VALUE`.
fn parse_defines(options: &str) -> Result<Vec<Define>, UsageError> {
    let arguments =
        shlex::split(options).ok_or_else(|| UsageError(format!("--cmake-options has an unclosed quote: {options}")))?;
    // Warning flags are ignored because CMake's warnings are never printed.
    let mut arguments = arguments
        .iter()
        .map(String::as_str)
        .filter(|argument| !argument.starts_with("-Wno-") && !argument.starts_with("--no-warn"));
    let mut defines = Vec::new();
    while let Some(argument) = arguments.next() {
        let define = if argument == "-D" { arguments.next() } else { argument.strip_prefix("-D") };
        let create_error = || UsageError(format!("--cmake-options takes only -DVAR=VALUE, not `{argument}`"));
        defines.push(define.and_then(|define| define.parse().ok()).ok_or_else(create_error)?);
    }
    Ok(defines)
}
