//! The [`Report`] type, and the row limits of its ranked lists.

use super::architectures::{Architecture, SlowArchitecture, find_slow_architectures, sum_by_architecture};
use super::backend::{BackendFunction, find_slowest_functions};
use super::build::Build;
use super::cost_rows::{HeaderRow, NamedRow};
use super::coverage::Coverage;
use super::links::{LinkRow, list_links};
use super::memory::Memory;
use super::nvcc_stages::sum_nvcc_stages;
use super::summed::SummedTables;
use super::templates::{InstanceRow, Statistics, TemplateRow, find_longest_instantiations, find_top_templates};
use super::units::{NamedDuration, PassRow, TargetRow, UnitRow, list_passes, list_units, sum_by_target};
use crate::advice::{Advice, Prediction};
use crate::attribution::{self, EntryPoint};
use crate::config::Project;
use crate::document::{RichText, format_count, format_quantity};
use crate::report::warning_detection::detect_warnings;
use crate::warning::Warning;
use anyhow::Result;
use ck_build_profile::profile::{NamedCost, PathMapper, Profile, Provenance, SkippedTrace, Totals, UnitState};
use serde::Serialize;

const SCHEMA_VERSION: u32 = 1;

/// The maximum length of each ranked list.
#[derive(Debug, Clone, Copy)]
pub struct RowLimits {
    pub families: usize,
    pub instantiations: usize,
    pub templates: usize,
    pub other_lists: usize,
}

impl RowLimits {
    /// `top` is the value of `--top`, which replaces every default.
    pub fn select_for_files(top: Option<usize>) -> Self {
        let [families, instantiations, templates, other_lists] = [50, 30, 30, 20].map(|limit| top.unwrap_or(limit));
        Self { families, instantiations, templates, other_lists }
    }

    /// Omits templates and instantiations, which are slow to collect and which the terminal summary does not show.
    pub fn select_for_terminal(top: Option<usize>) -> Self {
        Self { families: top.unwrap_or(5), instantiations: 0, templates: 0, other_lists: top.unwrap_or(3) }
    }
}

#[derive(Serialize)]
pub struct Report<'p> {
    pub schema_version: u32,
    pub provenance: &'p Provenance,
    #[serde(rename = "partial")]
    pub is_partial: bool,
    #[serde(serialize_with = "Warning::serialize_all")]
    pub warnings: Vec<Warning>,
    pub totals: Totals,
    /// The sum of the units' durations, if CPU time was recorded. `totals` holds the wall time of trace spans.
    pub cpu_us: Option<u64>,
    pub statistics: Statistics,
    pub findings: Vec<RichText>,
    pub advice: Vec<Advice>,
    pub build: Option<Build<'p>>,
    /// Set by `analyze -j`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prediction: Option<Prediction>,
    pub coverage: Option<Coverage<'p>>,
    pub memory: Option<Memory<'p>>,
    pub architectures: Vec<Architecture<'p>>,
    pub slow_architectures: Vec<SlowArchitecture<'p>>,
    /// Sorted by descending duration.
    pub targets: Vec<TargetRow<'p>>,
    /// Sorted by descending duration.
    pub units: Vec<UnitRow<'p>>,
    pub passes: Vec<PassRow<'p>>,
    /// nvcc's tools, summed over all passes and sorted by descending duration.
    pub tools: Vec<NamedDuration<'p>>,
    /// Adds up to the traced time of the passes that nvcc ran.
    pub nvcc_stages: Vec<NamedDuration<'p>>,
    /// Sorted by descending wall time.
    pub links: Vec<LinkRow<'p>>,
    pub phases: Vec<NamedRow<'p>>,
    pub families: Vec<NamedRow<'p>>,
    pub templates: Vec<TemplateRow<'p>>,
    pub instantiations: Vec<InstanceRow<'p>>,
    pub entry_points: Vec<EntryPoint>,
    pub headers: Vec<HeaderRow<'p>>,
    /// Whether the times of `headers` and `header_us` include estimates for GCC.
    #[serde(rename = "headers_estimated", skip_serializing_if = "std::ops::Not::not")]
    pub has_estimated_headers: bool,
    #[serde(rename = "backend_passes")]
    pub llvm_passes: Vec<NamedRow<'p>>,
    pub functions: Vec<BackendFunction<'p>>,
    #[serde(flatten)]
    pub summed: SummedTables<'p>,
    #[serde(rename = "skipped")]
    pub skipped_traces: &'p [SkippedTrace],
    #[serde(skip)]
    pub row_limits: RowLimits,
    #[serde(skip)]
    pub hidden_prefix: &'p str,
    #[serde(skip)]
    pub source_root: Option<&'p str>,
}

impl<'p> Report<'p> {
    /// Returns the report without its `findings`, which are derived from the metrics.
    pub fn compute_metrics(profile: &'p Profile, project: &'p Project, row_limits: RowLimits) -> Result<Self> {
        let (advice, report) = rayon::join(
            || crate::advice::generate_advice(profile, project),
            || Self::compute_tables(profile, project, row_limits),
        );
        Ok(Self { advice: advice?, ..report? })
    }

    /// Returns the report without its `findings` and `advice`.
    fn compute_tables(profile: &'p Profile, project: &'p Project, row_limits: RowLimits) -> Result<Self> {
        let convert_rows = |costs: Vec<NamedCost<'p>>| costs.into_iter().map(NamedRow::from).collect::<Vec<_>>();
        let row_limit = row_limits.other_lists;
        let families = convert_rows(profile.sum_family_costs()?);
        let (templates, template_count) = find_top_templates(profile, row_limits.templates)?;
        let units = list_units(profile);
        let passes = list_passes(profile)?;
        let has_details = row_limits.templates > 0;
        let headers = profile.sum_header_costs()?;
        let header_times = headers.iter().map(|header| (header.name, header.cost.total_us));
        Ok(Self {
            summed: if has_details { SummedTables::new(profile, header_times, row_limit)? } else { <_>::default() },
            schema_version: SCHEMA_VERSION,
            provenance: &profile.provenance,
            is_partial: profile.is_partial(),
            warnings: detect_warnings(profile),
            totals: profile.compute_totals(),
            cpu_us: profile.has_cpu_time().then(|| profile.compute_duration_us()),
            statistics: Statistics::new(&families, template_count),
            findings: Vec::new(),
            advice: Vec::new(),
            build: Build::from_profile(profile, row_limit),
            prediction: None,
            coverage: Coverage::from_profile(profile),
            memory: Memory::from_profile(profile, row_limit),
            architectures: sum_by_architecture(profile),
            slow_architectures: find_slow_architectures(profile, row_limit)?,
            targets: sum_by_target(&units),
            units,
            tools: NamedDuration::sum_by_name(passes.iter().flat_map(|pass| pass.tools.iter().copied()), usize::MAX),
            nvcc_stages: sum_nvcc_stages(&passes),
            links: list_links(profile, row_limit),
            passes,
            phases: convert_rows(profile.sum_phase_costs()?),
            families,
            templates,
            instantiations: find_longest_instantiations(profile, row_limits.instantiations)?,
            entry_points: if has_details { attribution::rank_entry_points(profile, project)? } else { Vec::new() },
            headers: headers.into_iter().map(HeaderRow::from).collect(),
            has_estimated_headers: profile.iter_passes().any(|(_, pass)| pass.metrics.has_estimated_headers),
            llvm_passes: convert_rows(profile.sum_backend_pass_costs()?),
            functions: find_slowest_functions(profile, row_limit)?,
            skipped_traces: &profile.skipped_traces,
            row_limits,
            hidden_prefix: &project.settings.code.hidden_prefix,
            source_root: profile.provenance.source_root.as_deref().or(project.root.to_str()),
        })
    }

    /// Returns text such as `2 translation units in 4 compiler passes`.
    pub fn describe_scope(&self) -> String {
        let is_finished = |unit: &&UnitRow| matches!(unit.state, UnitState::Built | UnitState::Reused);
        let finished_count = self.units.iter().filter(is_finished).count();
        let mut scope = format_quantity(self.units.len(), "translation unit");
        if finished_count < self.units.len() {
            scope = format!("{} of {scope}", format_count(finished_count as u64));
        }
        if self.passes.is_empty() {
            scope
        } else {
            format!("{scope} in {}", format_quantity(self.passes.len(), "compiler pass"))
        }
    }

    pub fn get_path_mapper(&self) -> PathMapper<'p> {
        PathMapper::new(self.source_root, None)
    }
}
