//! The build options as given on the command line, before the environment and the settings files apply.
//!
//! They derive `clap::Args` here because resolution needs every field, so a copy under `cli` would duplicate them.

use super::define::Define;
use super::file::KeepTraces;
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ContainerFlags {
    /// Container name [env: CK_CONTAINER_NAME] [default: ck_<user>_<branch>]
    #[arg(long)]
    pub name: Option<String>,
    /// Image for a new container [env: CK_DOCKER_IMAGE] [default: from the project preset]
    #[arg(long)]
    pub image: Option<String>,
}

/// The CMake options of both profiled builds and development builds.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct CmakeFlags {
    /// GPU architectures to compile for, such as gfx942, 'gfx90a:xnack-;gfx942' or 90 [env: CK_GPU_TARGET, GPU_TARGET]
    /// [default: detected]
    #[arg(long, value_name = "TARGETS")]
    pub gpu: Option<String>,
    /// CMake configure preset
    #[arg(long, value_name = "NAME")]
    pub preset: Option<String>,
    /// Build configuration, such as Release; sets CMAKE_BUILD_TYPE unless the generator is Ninja Multi-Config
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub config: Option<String>,
    /// Set a CMake variable; may be repeated
    #[arg(short = 'D', value_name = "VAR=VALUE")]
    pub defines: Vec<Define>,
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Build")]
pub struct BuildFlags {
    /// Minimum duration of the events that clang records, in µs [env: CK_BUILD_ANALYSIS_GRANULARITY] [default: 1]
    ///
    ///   0       LLVM internals; very large traces
    ///   1       template analysis; counts are reproducible
    ///   10      daily checks
    ///   50-100  CI
    ///   500     compiler phases only
    #[arg(long, value_name = "N", value_parser = parse_granularity, allow_negative_numbers = true, verbatim_doc_comment)]
    pub granularity: Option<u32>,
    /// Build on this machine instead of in a container
    #[arg(long, conflicts_with_all = ["name", "image"])]
    pub host: bool,
    #[command(flatten)]
    pub container: ContainerFlags,
    #[command(flatten)]
    pub cmake: CmakeFlags,
    /// Number of parallel jobs [default: chosen from the cores, the memory and the previous profile]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroU32>,
    /// Build directory; must be new, empty or created by ck-build-analysis [default: under .ck-build-analysis/]
    #[arg(long, value_name = "DIR")]
    pub build_dir: Option<PathBuf>,
    /// How to store each trace file after it is analyzed [default: zstd]
    #[arg(long, value_name = "HOW")]
    pub keep_traces: Option<KeepTraces>,
}

pub fn parse_granularity(text: &str) -> Result<u32, String> {
    // Some versions of clang parse -ftime-trace-granularity as a signed 32-bit integer.
    let granularity_us = text.trim().parse::<i32>().ok().and_then(|number| u32::try_from(number).ok());
    granularity_us.ok_or_else(|| "expected a non-negative whole number of microseconds, such as 1, 10 or 500".into())
}
