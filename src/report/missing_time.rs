//! Finds why the traces of a unit omit much of its time.

use crate::toolchain::compiler::{CompileCommand, Offload};
use crate::warning::MissingTimeCause;
use ck_build_profile::profile::{Profile, Tool, Unit, UnitState};

/// Shorter gaps are dominated by process start-up and by writing the trace.
const MIN_GAP_US: u64 = 1_000_000;
/// A gap is reported from this fraction (1/N) of the unit's time.
const MIN_GAP_DIVISOR: u64 = 3;

/// Returns the causes of the gaps in `unit` that `Unit::untraced_reason` does not already explain.
pub(super) fn find_missing_time_causes(profile: &Profile, unit: &Unit) -> Vec<MissingTimeCause> {
    if !matches!(unit.state, UnitState::Built | UnitState::Reused) {
        return Vec::new();
    }
    let should_be_complete = unit.untraced_reason.is_none() && profile.provenance.only_arch.is_none();
    let Some(first_pass) = unit.passes.first() else {
        return Vec::from_iter((should_be_complete && !unit.command.is_empty()).then_some(MissingTimeCause::NoTrace));
    };
    let iter_metrics = || unit.passes.iter().map(|pass| pass.metrics);
    let compile_us: u64 = iter_metrics().map(|metrics| metrics.compile_us).sum();
    let backend_us: u64 = iter_metrics().map(|metrics| metrics.backend_us).sum();
    let has_frontend = iter_metrics().any(|metrics| metrics.frontend_us > 0);
    // nvcc's traces list its tools, and most of those have no phases.
    let is_clang = || profile.load_rows::<Tool>(first_pass).is_ok_and(|tools| tools.is_empty());
    let mut causes = Vec::new();
    if !has_frontend && is_large_gap(compile_us.saturating_sub(backend_us), compile_us) && is_clang() {
        causes.push(MissingTimeCause::Frontend);
    }
    if iter_metrics().all(|metrics| metrics.header_count == 0) && CompileCommand::from(unit).saves_temporary_files() {
        causes.push(MissingTimeCause::Headers);
    }
    if should_be_complete && has_large_untraced_time(unit) {
        causes.push(classify_untraced_time(unit));
    }
    causes
}

/// Returns what runs in the command of `unit` outside its traced passes.
pub(super) fn classify_untraced_time(unit: &Unit) -> MissingTimeCause {
    let command = CompileCommand::from(unit);
    match command.get_offload_model() {
        _ if unit.passes.is_empty() => MissingTimeCause::NoTrace,
        _ if command.saves_temporary_files() && unit.passes.len() == 1 => MissingTimeCause::SavedSteps,
        _ if command.runs_external_assembler() => MissingTimeCause::ExternalAssembler,
        Some(Offload::Hip | Offload::Cuda) => MissingTimeCause::DeviceTools,
        _ => MissingTimeCause::OutsideCompiler,
    }
}

fn is_large_gap(gap_us: u64, total_us: u64) -> bool {
    gap_us >= MIN_GAP_US.max(total_us / MIN_GAP_DIVISOR)
}

fn has_large_untraced_time(unit: &Unit) -> bool {
    unit.wall_us.is_some_and(|wall_us| is_large_gap(wall_us.saturating_sub(unit.compute_traced_us()), wall_us))
        // On a loaded machine, waiting for a CPU lengthens the start-up of a short compile.
        && unit.usage.is_none_or(|usage| usage.cpu_us >= MIN_GAP_US)
}
