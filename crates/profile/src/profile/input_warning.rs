//! Problems that were found while running a build or reading its build directory, and that affect a profile's metrics.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum InputWarning {
    /// A build manifest, Ninja's log or a unit's record could not be read and was ignored.
    UnreadableBuildFile {
        error: String,
    },
    /// Ninja's log has malformed rows, or no row for outputs that exist.
    IncompleteNinjaLog {
        malformed_rows: usize,
        unlogged_outputs: usize,
    },
    /// The build directory has a Ninja manifest and no log.
    MissingNinjaLog,
    MixedGranularity {
        granularities_us: Vec<u32>,
    },
    /// Units of a managed build directory that were last measured at another granularity are excluded.
    UnitsOfOtherGranularity {
        unit_count: usize,
    },
    /// Units of all these configurations of a Ninja Multi-Config build are counted.
    SeveralConfigurations {
        configurations: Vec<String>,
    },
    /// The project's Ninja job pool allows only `pool_depth` parallel compiles, fewer than the requested `jobs`.
    JobPoolLimit {
        pool_depth: u32,
        jobs: u32,
    },
    /// The project's CMake code built for the GPU targets `built` in place of `requested`.
    GpuTargetOverridden {
        requested: String,
        built: String,
    },
    /// `--no-reconfigure` kept CMake settings that differ from the requested ones.
    EarlierSettingsKept,
    /// A recording used wrappers in `PATH`, which do not see every compiler.
    RecordedWithWrappers {
        reason: String,
    },
    /// These setuid or setgid programs ran without their privileges, under the recording's seccomp filter.
    SetuidDisabled {
        programs: Vec<String>,
    },
    /// These compilers ran where the recording could not measure them.
    CompilersUnreachable {
        programs: Vec<String>,
    },
    /// The recorded command ran these programs, which can compile in a daemon or on another machine.
    RemoteExecutors {
        programs: Vec<String>,
    },
    /// Steps ran unmeasured, because their instrumentation could not be prepared. `error` is the first cause.
    StepsNotRecorded {
        step_count: usize,
        error: String,
    },
    /// A replay skipped commands whose source or working directory no longer exists.
    ReplaySourcesMissing {
        source_count: usize,
        example: String,
    },
    /// The commands of `original` ran with the compiler `replacement`, which rejects `dropped_flags`.
    ReplayedWithOtherCompiler {
        original: String,
        replacement: String,
        dropped_flags: Vec<String>,
    },
}
