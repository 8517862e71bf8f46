//! The results of `advise --verify`.

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum VerificationResult {
    Measured {
        before: BuildTiming,
        after: BuildTiming,
    },
    /// The project's CMake settings override the change, so no compile command differs.
    Overridden,
    /// The build failed with the change, or the program changed.
    Failed {
        reason: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct BuildTiming {
    #[serde(rename = "units")]
    pub unit_count: usize,
    /// CPU time for units that recorded it.
    pub compile_us: u64,
    pub wall_us: u64,
}
