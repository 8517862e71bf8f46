//! A measured trade-off, which is also its JSON schema.

use crate::advice::Metric;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TradeoffKind {
    Linker,
    DebugInfo,
    OptimizationLevel,
    SplitCompile,
    FewerArchitectures,
    /// One of the project's own flags, or a group of them.
    Flag,
}

#[derive(Debug, Clone, Serialize)]
pub struct Tradeoff {
    pub kind: TradeoffKind,
    pub removed_flags: Vec<String>,
    pub added_flags: Vec<String>,
    /// The source or the linked output that was timed. `None` if the times cover the whole target.
    pub sample: Option<String>,
    /// The only pass of `sample` that was timed, or the architecture that `fewer-architectures` keeps.
    pub arch: Option<String>,
    pub metric: Metric,
    pub before_us: u64,
    pub after_us: u64,
    /// The same fraction of all steps of the unpatched target that have the removed flags.
    pub estimated_saving_us: u64,
}
