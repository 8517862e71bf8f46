//! The [`Warning`] enum. Its serialized `kind` values and keys are documented output.

use ck_build_profile::profile::{InputWarning, Profile, SkippedTrace, TimelineWarning, Unit, UntracedReason};
use serde::Serialize;

/// The `flag` of [`Warning::BackendInLink`] for every spelling of nvcc's device link-time optimization.
pub const NVCC_LTO_FLAG: &str = "-dlto";

/// Reports and comparisons share some `kind` values, each with its own keys.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Warning {
    // Warnings about one profile.
    #[serde(rename = "partial")]
    BuildFailed {
        #[serde(rename = "failed")]
        failed_units: Vec<String>,
        #[serde(rename = "not_built")]
        not_built_count: usize,
    },
    SkippedTraces {
        traces: Vec<SkippedTrace>,
    },
    ShardsMissing {
        #[serde(rename = "missing")]
        missing_shards: Vec<u32>,
        #[serde(rename = "of")]
        shard_count: u32,
    },
    OneArchitecture {
        arch: String,
    },
    Untraced {
        cause: UntracedReason,
        units: Vec<String>,
    },
    MissingTime {
        cause: MissingTimeCause,
        units: Vec<String>,
    },
    /// With `flag`, a compile stops at bitcode, and the link step generates the code.
    BackendInLink {
        flag: String,
        #[serde(rename = "units")]
        unit_count: usize,
    },
    Reused {
        #[serde(rename = "units")]
        reused_count: usize,
        #[serde(rename = "of")]
        unit_count: usize,
    },
    CoarseGranularity {
        granularity_us: u32,
        /// Only `run` sets the compiler's granularity through `--granularity`.
        #[serde(skip)]
        is_managed_build: bool,
    },
    /// Also applies to a comparison.
    UnknownGranularity,
    #[serde(rename = "loaded-machine")]
    HighLoad {
        #[serde(rename = "load")]
        load_average: f64,
        #[serde(rename = "cores")]
        core_count: u32,
    },
    /// The compile commands used `cpu_us` of CPU time in `wall_us` of summed wall time.
    #[serde(rename = "starved")]
    CpuContention {
        cpu_us: u64,
        wall_us: u64,
    },
    Timeline {
        #[serde(rename = "doubt")]
        reason: TimelineWarning,
    },

    /// GCC compiled the units. Also applies to a comparison.
    EstimatedHeaders {
        #[serde(rename = "units")]
        unit_count: usize,
    },

    // Warnings of `rebuild-cost`.
    /// Only the headers in the units' traces are known.
    IncompleteDependencies {
        #[serde(rename = "units")]
        unit_count: usize,
    },
    /// `--only` excluded the units from the profile.
    UnitsExcluded {
        #[serde(rename = "units")]
        unit_count: usize,
    },
    BuildFilesChanged {
        files: Vec<String>,
    },
    TestsUnknown {
        reason: String,
    },

    // Warnings about a comparison.
    #[serde(rename = "partial")]
    PartialSide {
        side: Side,
    },
    #[serde(rename = "unlike-granularity")]
    GranularityMismatch {
        baseline: String,
        current: String,
    },
    #[serde(rename = "unlike-compilers")]
    CompilerMismatch {
        baseline: String,
        current: String,
    },
    #[serde(rename = "unlike-images")]
    ImageMismatch {
        baseline: String,
        current: String,
    },
    #[serde(rename = "unlike-processors")]
    ProcessorMismatch {
        baseline: String,
        current: String,
    },
    #[serde(rename = "unlike-flags")]
    FlagMismatch {
        #[serde(rename = "units")]
        unit_count: usize,
        removed: Vec<String>,
        added: Vec<String>,
    },
    /// At `granularity_us`, instantiation counts vary between runs of the same code.
    #[serde(rename = "coarse-granularity")]
    InexactCounts {
        granularity_us: u32,
    },
    /// The units were reused from an earlier run or came from a compiler cache.
    NotMeasured {
        #[serde(rename = "units")]
        unit_count: usize,
    },
    /// The units have no trace on at least one side.
    #[serde(rename = "untraced")]
    ComparedWithoutTraces {
        #[serde(rename = "units")]
        unit_count: usize,
    },
    /// A problem with the build directory that `side` was read from.
    #[serde(rename = "input")]
    SideInput {
        side: Side,
        warning: InputWarning,
    },

    // Warnings about a slice of `summarize`. CCCL's format stores only their messages.
    NoMatchingEvents {
        /// `None` if there is no baseline.
        side: Option<Side>,
        filter: String,
    },
    NoMatchingTraceFiles,
    NoComparableEvents,

    /// A warning that a profile stores. [`InputWarning`] supplies its own `kind`.
    #[serde(untagged)]
    Input(InputWarning),
}

impl Warning {
    /// Returns `None` if `profile` has no estimated header time.
    pub fn from_estimated_headers(profile: &Profile) -> Option<Self> {
        let is_estimated = |unit: &&Unit| unit.passes.iter().any(|pass| pass.metrics.has_estimated_headers);
        let unit_count = profile.units.iter().filter(is_estimated).count();
        (unit_count > 0).then_some(Self::EstimatedHeaders { unit_count })
    }
}

impl From<InputWarning> for Warning {
    fn from(warning: InputWarning) -> Self {
        Self::Input(warning)
    }
}

impl From<TimelineWarning> for Warning {
    fn from(reason: TimelineWarning) -> Self {
        Self::Timeline { reason }
    }
}

/// Identifies one side of a comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Baseline,
    Current,
}

impl std::fmt::Display for Side {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Baseline => "baseline",
            Self::Current => "current",
        })
    }
}

/// Why the traces of a unit omit part of its time, when `Unit::untraced_reason` gives no reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MissingTimeCause {
    /// The command has a trace flag, and no trace exists at the expected path.
    NoTrace,
    /// The traces have no front-end span, and much of their time is outside the back end.
    Frontend,
    /// With `-save-temps`, clang parses preprocessed source and records no header span.
    Headers,
    /// A later job of the same command overwrote the trace, or the driver traced only one job.
    SavedSteps,
    ExternalAssembler,
    DeviceTools,
    OutsideCompiler,
}
