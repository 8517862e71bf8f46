//! Trace coverage: the fraction of the compile commands' wall time that their traces record.

use super::selection::select_top_by_key;
use crate::report::missing_time::classify_untraced_time;
use ck_build_profile::profile::{Profile, Unit, UnitState, UntracedReason};
use serde::Serialize;

/// A unit is listed if its untraced time reaches both `MIN_GAP_US` and 1/`MIN_GAP_DIVISOR` of its wall time.
const MIN_GAP_US: u64 = 500_000;
const MIN_GAP_DIVISOR: u64 = 5;

#[derive(Serialize)]
pub struct Coverage<'p> {
    /// The summed wall time of the compile commands that finished.
    pub measured_us: u64,
    pub traced_us: u64,
    /// Sorted by descending untraced time.
    pub gaps: Vec<CoverageGap<'p>>,
}

/// A unit that has no trace, or whose traces are much shorter than its compile command.
#[derive(Serialize)]
pub struct CoverageGap<'p> {
    pub unit: &'p str,
    pub measured_us: u64,
    pub traced_us: u64,
    pub cause: Option<UntracedReason>,
    pub likely_cause: &'static str,
}

impl<'p> Coverage<'p> {
    /// Returns `None` if no command was timed, or if `--arch` excluded passes.
    pub(super) fn from_profile(profile: &'p Profile) -> Option<Self> {
        let mut coverage = Self { measured_us: 0, traced_us: 0, gaps: Vec::new() };
        for unit in &profile.units {
            let cause = unit.untraced_reason;
            let is_finished = matches!(unit.state, UnitState::Built | UnitState::Reused);
            let Some(measured_us) = unit.wall_us.filter(|_| is_finished) else { continue };
            let traced_us = unit.compute_traced_us().min(measured_us);
            coverage.measured_us += measured_us;
            coverage.traced_us += traced_us;
            let has_large_gap = measured_us - traced_us >= MIN_GAP_US.max(measured_us / MIN_GAP_DIVISOR);
            if cause.is_some() || unit.passes.is_empty() || has_large_gap {
                let likely_cause = describe_likely_cause(unit);
                coverage.gaps.push(CoverageGap { unit: &unit.name, measured_us, traced_us, cause, likely_cause });
            }
        }
        coverage.gaps = select_top_by_key(coverage.gaps, usize::MAX, |gap| gap.measured_us - gap.traced_us);
        (coverage.measured_us > 0 && profile.provenance.only_arch.is_none()).then_some(coverage)
    }
}

fn describe_likely_cause(unit: &Unit) -> &'static str {
    match unit.untraced_reason {
        Some(UntracedReason::CompilerCannotTrace) => "the compiler writes no traces",
        Some(UntracedReason::NoTraceFlag) => "the command has no trace flag",
        Some(UntracedReason::CacheHit) => "the object came from a compiler cache",
        Some(UntracedReason::StaleTrace) => "the trace is older than the object",
        Some(UntracedReason::OverwrittenTrace) => "another unit overwrote the trace",
        Some(UntracedReason::MalformedTrace) => "the trace is malformed",
        Some(UntracedReason::SharedCommand) => "another source of the same command has the trace",
        Some(UntracedReason::NotWritten) => "the compiler wrote no trace",
        Some(UntracedReason::DevicePassesMissing) => "the device passes have no trace",
        Some(UntracedReason::DeviceBackendInLinker) => "the device back end ran in the driver's linker",
        Some(UntracedReason::TraceFlagRejected) => "the compiler wrapper rejects the trace flag",
        Some(UntracedReason::LauncherReturnedNoTrace) => "the compiler launcher returned no trace",
        Some(UntracedReason::JobTraceMissing) => "some compiler jobs have no trace",
        None => classify_untraced_time(unit).get_description(),
    }
}
