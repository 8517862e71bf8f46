//! The result of `rebuild-cost`, and its layout as a document.

use super::analysis::{HISTORY_DAYS, HeaderCost, RankedEdges, RebuildAnalysis};
use super::time_model::RebuildTime;
use crate::document::Column::{Code, Number, Path};
use crate::document::{
    Document, Table, format_count, format_duration, format_list, format_quantity, format_row_limit, quote_code,
};
use crate::warning::Warning;
use anyhow::Result;
use serde::Serialize;

#[derive(Debug, Clone, Serialize)]
pub struct RebuildReport {
    /// The `-j` that the wall times are predicted for.
    #[serde(rename = "jobs")]
    pub job_count: u32,
    /// The number of units in the profile.
    pub total_unit_count: usize,
    /// Sorted by descending weighted cost, then by descending cost.
    pub headers: Vec<HeaderCost>,
    #[serde(flatten)]
    pub edges: RankedEdges,
    #[serde(flatten)]
    pub impact: Option<Impact>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

/// What an edit of several files at once rebuilds.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Impact {
    /// The edited files.
    pub files: Vec<String>,
    #[serde(flatten)]
    pub time: RebuildTime,
    /// Sorted by descending CPU time.
    pub units: Vec<AffectedUnit>,
    /// The targets that are compiled or linked again.
    pub targets: Vec<String>,
    /// The CTest tests that run an affected file.
    pub tests: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct AffectedUnit {
    pub name: String,
    pub target: Option<String>,
    pub cpu_us: u64,
}

impl RebuildReport {
    pub fn new(analysis: &RebuildAnalysis, headers: Vec<HeaderCost>, edges: RankedEdges) -> Self {
        let unit_count = analysis.index.incomplete_unit_count;
        Self {
            job_count: analysis.model.job_count,
            total_unit_count: analysis.profile.units.len(),
            headers,
            edges,
            impact: None,
            warnings: Vec::from_iter((unit_count > 0).then_some(Warning::IncompleteDependencies { unit_count })),
        }
    }

    /// Reports on every header that the project can edit.
    pub fn from_all_headers(analysis: &RebuildAnalysis) -> Result<Self> {
        Ok(Self::new(analysis, analysis.compute_header_costs(), analysis.rank_edges(&[])?))
    }

    /// Each table has at most `row_limit` rows.
    pub fn to_document(&self, row_limit: usize) -> Document<'static> {
        let mut document = Document::default();
        document.push_heading(2, "Rebuild cost");
        match &self.impact {
            Some(impact) => self.push_impact(&mut document, impact, row_limit),
            None if self.headers.is_empty() => document.push_paragraph("The build read no header of the project."),
            None => {}
        }
        let rows = self.headers.iter().take(row_limit).map(|header| {
            let format_if_edited = |text: String| if header.commit_count > 0 { text } else { String::new() };
            [
                header.path.clone(),
                format_count(header.time.unit_count as u64),
                format_duration(header.time.rebuild_us),
                format_duration(header.time.wall_us),
                format_if_edited(format_count(header.commit_count as u64)),
                format_if_edited(format_duration(header.weighted_us)),
            ]
        });
        let number_columns = ["Units", "CPU", "Wall", "Commits", "Weighted"].map(Number);
        document.push_table_section(
            3,
            format!("Cost of one edit{}", format_row_limit(row_limit, self.headers.len())),
            &format!(
                "CPU is the time to recompile the units, out of {}. Wall is for `-j {}`, and includes the links. Weighted is CPU times the commits of the last {HISTORY_DAYS} days.",
                format_count(self.total_unit_count as u64),
                self.job_count
            ),
            Table::new([Path("File")].into_iter().chain(number_columns)).with_rows(rows),
        );
        self.push_edges(&mut document, row_limit);
        document
    }

    fn push_impact(&self, document: &mut Document, impact: &Impact, row_limit: usize) {
        let RebuildTime { unit_count, rebuild_us, wall_us, .. } = impact.time;
        let subject = format!("A change of {}", format_quantity(impact.files.len(), "file"));
        document.push_headline(match unit_count {
            0 if impact.files.is_empty() => "No file has changed.".to_owned(),
            0 => format!("{subject} recompiles no translation unit of the profile."),
            _ => format!(
                "{subject} recompiles {} of {}: {} of CPU time, and {} of wall time at `-j {}`.",
                format_count(unit_count as u64),
                format_quantity(self.total_unit_count, "translation unit"),
                format_duration(rebuild_us),
                format_duration(wall_us),
                self.job_count
            ),
        });
        let format_names = |names: &[String]| {
            (!names.is_empty()).then(|| format_list(names.iter().map(|name| quote_code(name)), row_limit))
        };
        document.push_fields([("Targets", format_names(&impact.targets)), ("Tests", format_names(&impact.tests))]);
        let rows = (impact.units.iter().take(row_limit))
            .map(|unit| [unit.name.clone(), unit.target.clone().unwrap_or_default(), format_duration(unit.cpu_us)]);
        let table = Table::new([Path("Unit"), Code("Target"), Number("CPU")]).with_rows(rows);
        document.push_table_section(3, format!("Units{}", format_row_limit(row_limit, unit_count)), "", table);
    }

    fn push_edges(&self, document: &mut Document, row_limit: usize) {
        let RankedEdges { edges, is_sampled, is_weighted } = &self.edges;
        let rows = edges.iter().take(row_limit).map(|edge| {
            let numbers = [format_count(edge.unit_count as u64), format_duration(edge.saving_us)];
            [edge.includer.clone(), edge.header.clone()].into_iter().chain(numbers)
        });
        let note = format!(
            "Without the include, that many units no longer read the header. The saving is {}{}. `optimize --kind remove-include` tests whether the top includes can be removed.",
            if *is_weighted { "in weighted cost" } else { "for one edit of each header" },
            if *is_sampled { ", estimated from a sample of the units" } else { "" }
        );
        let table = Table::new([Path("Includer"), Path("Header"), Number("Units"), Number("Saving")]).with_rows(rows);
        document.push_table_section(3, "Includes that spread the most cost", &note, table);
    }
}
