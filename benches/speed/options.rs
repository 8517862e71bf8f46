//! The benchmark's command-line options.

use anyhow::Result;
use clap::{Parser, ValueEnum};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Section {
    /// The project's speed goals, and the measured values
    Goals,
    /// `analyze` against ClangBuildAnalyzer, ctadvisor and `wc -l`
    Peers,
    /// `summarize` against CCCL's script
    Summarize,
    /// Writing and reading .zst and .gz traces
    Compression,
    /// One 2 GB trace, and a whole build's traces
    Scale,
    /// Every command that reads traces or profiles, on small and large input
    Commands,
    /// Every command that operates on a project, on a small and a large project
    Workflows,
    /// `run` against plain Ninja
    Overhead,
    /// `record` against bear
    Record,
    /// The main commands against those of --baseline-program
    Baseline,
}

#[derive(Parser)]
pub struct Options {
    /// [default: all; `baseline` only with --baseline-program]
    sections: Vec<Section>,
    /// Use these large clang traces instead of generated ones
    #[arg(long = "large", value_name = "DIR")]
    pub large_traces: Option<PathBuf>,
    /// Use these small clang traces instead of generated ones
    #[arg(long = "small", value_name = "DIR")]
    pub small_traces: Option<PathBuf>,
    /// Use these nvcc traces instead of generated ones
    #[arg(long = "nvcc", value_name = "DIR")]
    pub nvcc_traces: Option<PathBuf>,
    /// CCCL's ci/compile_time/summarize_events.py
    #[arg(long, value_name = "FILE")]
    pub summarize_script: Option<PathBuf>,
    /// The directory for generated inputs, which later runs reuse; they take up to 21 GB
    #[arg(long = "work", value_name = "DIR", default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/speed"))]
    pub work_directory: PathBuf,
    /// The uncompressed size of the whole build's traces
    #[arg(long = "build-size", value_name = "GB", default_value_t = 50)]
    pub build_size_gb: u64,
    /// Report the fastest of this many runs; `overhead` and `record` report their median
    #[arg(long = "runs", value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub run_count: u32,
    /// The binary to measure
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_ck-build-analysis"))]
    pub program: PathBuf,
    /// Another ck-build-analysis binary, for the `baseline` section
    #[arg(long, value_name = "FILE")]
    pub baseline_program: Option<PathBuf>,
    /// `cargo bench` passes this flag.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    /// The measured commands run in other directories, where relative paths would not resolve.
    pub fn make_paths_absolute(&mut self) -> Result<()> {
        let optional_paths = [
            &mut self.large_traces,
            &mut self.small_traces,
            &mut self.nvcc_traces,
            &mut self.summarize_script,
            &mut self.baseline_program,
        ];
        for path in optional_paths.into_iter().flatten().chain([&mut self.work_directory, &mut self.program]) {
            *path = std::path::absolute(&*path)?;
        }
        Ok(())
    }

    pub fn select_sections(&self) -> Vec<Section> {
        if !self.sections.is_empty() {
            return self.sections.clone();
        }
        let is_available = |section: &Section| *section != Section::Baseline || self.baseline_program.is_some();
        Section::value_variants().iter().copied().filter(is_available).collect()
    }

    /// Returns a command that runs `--program` in the output directory, where no project's settings apply.
    pub fn create_command(&self, arguments: &str) -> Command {
        create_command_in(&self.get_output_path(""), &self.program, arguments)
    }

    pub fn get_output_path(&self, name: &str) -> PathBuf {
        self.work_directory.join("out").join(name)
    }
}

/// `arguments` is split at whitespace.
pub fn create_command_in(directory: &Path, program: &Path, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory).args(arguments.split_whitespace());
    command
}
