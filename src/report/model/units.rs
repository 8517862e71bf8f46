//! One row for each target, unit and pass.

use super::selection::select_top_by_key;
use anyhow::Result;
use ck_build_profile::profile::{Pass, PassMetrics, Profile, ResourceUsage, Tool, Unit, UnitState, UntracedReason};
use foldhash::HashMap;
use serde::Serialize;
use std::cmp::Reverse;

/// The metrics of traces that can be summed over passes.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct TraceMetrics {
    pub compile_us: u64,
    pub frontend_us: u64,
    pub backend_us: u64,
    pub template_us: u64,
    pub header_us: u64,
    #[serde(rename = "instantiations")]
    pub instantiation_count: u64,
    #[serde(rename = "spans")]
    pub span_count: u64,
    /// Only GCC reports it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debug_info_us: Option<u64>,
}

impl From<&Pass> for TraceMetrics {
    fn from(pass: &Pass) -> Self {
        let PassMetrics { compile_us, frontend_us, backend_us, template_us, header_us, debug_info_us, .. } =
            pass.metrics;
        let (instantiation_count, span_count) = (pass.metrics.instantiation_count, pass.metrics.span_count);
        Self {
            compile_us,
            frontend_us,
            backend_us,
            template_us,
            header_us,
            instantiation_count,
            span_count,
            debug_info_us,
        }
    }
}

impl std::iter::Sum for TraceMetrics {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::default(), |total, item| Self {
            compile_us: total.compile_us + item.compile_us,
            frontend_us: total.frontend_us + item.frontend_us,
            backend_us: total.backend_us + item.backend_us,
            template_us: total.template_us + item.template_us,
            header_us: total.header_us + item.header_us,
            instantiation_count: total.instantiation_count + item.instantiation_count,
            span_count: total.span_count + item.span_count,
            debug_info_us: total.debug_info_us.into_iter().chain(item.debug_info_us).reduce(|sum, us| sum + us),
        })
    }
}

/// The totals of a CMake target, without the units of its dependencies.
#[derive(Serialize)]
pub struct TargetRow<'p> {
    pub name: &'p str,
    #[serde(rename = "units")]
    pub unit_count: usize,
    /// The sum of the units' `duration_us`.
    pub duration_us: u64,
    /// The sum of the units' `wall_us`.
    pub measured_us: u64,
    #[serde(flatten)]
    pub metrics: TraceMetrics,
}

#[derive(Serialize)]
pub struct UnitRow<'p> {
    pub name: &'p str,
    pub key: &'p str,
    pub target: Option<&'p str>,
    pub state: UnitState,
    /// CPU time if recorded, else wall time, else traced time.
    pub duration_us: u64,
    pub wall_us: Option<u64>,
    #[serde(flatten)]
    pub metrics: TraceMetrics,
    #[serde(flatten)]
    pub usage: Option<ResourceUsage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untraced: Option<UntracedReason>,
}

#[derive(Serialize)]
pub struct PassRow<'p> {
    pub unit: &'p str,
    pub arch: &'p str,
    #[serde(flatten)]
    pub metrics: TraceMetrics,
    #[serde(flatten)]
    pub usage: Option<ResourceUsage>,
    /// Sorted by descending duration.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<NamedDuration<'p>>,
}

/// The duration of one of nvcc's tools or of an LLVM pass.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct NamedDuration<'p> {
    pub name: &'p str,
    pub us: u64,
}

impl NamedDuration<'_> {
    /// Sums `durations` by name, and returns the `limit` largest sums in descending order.
    pub fn sum_by_name(durations: impl Iterator<Item = Self>, limit: usize) -> Vec<Self> {
        let mut totals_us: HashMap<&str, u64> = HashMap::default();
        durations.for_each(|duration| *totals_us.entry(duration.name).or_default() += duration.us);
        select_top_by_key(totals_us.into_iter().map(|(name, us)| Self { name, us }), limit, |total| {
            (total.us, Reverse(total.name))
        })
    }
}

pub(super) fn list_units<'p>(profile: &'p Profile) -> Vec<UnitRow<'p>> {
    // The time and memory of a compile command include the passes that `--arch` excluded.
    let has_all_passes = profile.provenance.only_arch.is_none();
    let make_row = |unit: &'p Unit| {
        let mut metrics: TraceMetrics = unit.passes.iter().map(TraceMetrics::from).sum();
        let overlap_us = unit.passes.iter().map(|pass| pass.metrics.overlap_us).sum();
        metrics.compile_us = metrics.compile_us.saturating_sub(overlap_us);
        UnitRow {
            name: &unit.name,
            key: &unit.key,
            target: unit.target.as_deref(),
            state: unit.state,
            duration_us: match has_all_passes {
                true => unit.compute_duration_us(),
                false => (metrics.compile_us as f64 * unit.compute_cpu_scale()) as u64,
            },
            wall_us: unit.wall_us.filter(|_| has_all_passes),
            metrics,
            usage: unit.usage.filter(|_| has_all_passes),
            untraced: unit.untraced_reason,
        }
    };
    select_top_by_key(profile.units.iter().map(make_row), usize::MAX, |unit| unit.duration_us)
}

pub(super) fn sum_by_target<'p>(units: &[UnitRow<'p>]) -> Vec<TargetRow<'p>> {
    let mut units: Vec<&UnitRow> = units.iter().collect();
    units.sort_by_key(|unit| unit.target);
    let rows = units.chunk_by(|left, right| left.target == right.target).filter_map(|target_units| {
        Some(TargetRow {
            name: target_units[0].target?,
            unit_count: target_units.len(),
            duration_us: target_units.iter().map(|unit| unit.duration_us).sum(),
            measured_us: target_units.iter().filter_map(|unit| unit.wall_us).sum(),
            metrics: target_units.iter().map(|unit| unit.metrics).sum(),
        })
    });
    select_top_by_key(rows, usize::MAX, |target| target.duration_us)
}

pub(super) fn list_passes(profile: &Profile) -> Result<Vec<PassRow<'_>>> {
    let mut rows = Vec::new();
    for (unit, pass) in profile.iter_passes() {
        let tools = profile.load_rows::<Tool>(pass)?.into_iter();
        let tools = tools.map(|tool| NamedDuration { name: profile.get_name(tool.name), us: tool.total_us });
        let tools = select_top_by_key(tools, usize::MAX, |tool| tool.us);
        rows.push(PassRow { unit: &unit.name, arch: &pass.arch, metrics: pass.into(), usage: pass.usage, tools });
    }
    Ok(rows)
}
