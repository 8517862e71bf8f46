//! Lays out the trends as a document for the terminal and for Markdown.

use super::model::{Finding, FindingKind, Scope, Series, TargetTrends, Trends};
use crate::compare::{format_signed_duration, format_signed_percent};
use crate::document::{
    self, Column, Document, Table, format_count, format_duration, format_quantity, format_row_limit, quote_code,
};

const SPARKLINE_WIDTH: usize = 24;
/// The minimum vertical range of a sparkline, as a fraction of its lowest value, so that noise appears flat.
const MIN_SPARKLINE_RANGE: f64 = 0.2;

impl Trends {
    pub fn render_terminal(&self, row_limit: usize, hidden_prefix: &str) -> String {
        let mut document = Document::default();
        self.targets.iter().for_each(|trends| trends.push_section(&mut document, row_limit, hidden_prefix));
        document.render_terminal()
    }

    pub fn render_markdown(&self, row_limit: usize, hidden_prefix: &str) -> String {
        let mut document = Document::default();
        document.push_heading(1, "Compile-time history");
        self.targets.iter().for_each(|trends| trends.push_section(&mut document, row_limit, hidden_prefix));
        document.render_markdown()
    }
}

impl TargetTrends {
    fn push_section<'a>(&self, document: &mut Document<'a>, row_limit: usize, hidden_prefix: &'a str) {
        document.push_heading(2, quote_code(&self.target));
        document.push_list(self.list_summary_lines());
        let (unit_column, family_column) = (Column::Path("Unit"), Column::Symbol("Family"));
        for (heading, scope, name_column) in [
            ("Changes in the target", Scope::Target, None),
            ("Changes in translation units", Scope::Unit, Some(unit_column)),
            ("Changes in template families", Scope::Family, Some(family_column)),
        ] {
            let findings: Vec<_> = self.findings.iter().filter(|finding| finding.scope == scope).collect();
            let heading = format!("{heading}{}", format_row_limit(row_limit, findings.len()));
            let table = self.build_findings_table(findings.into_iter().take(row_limit), name_column);
            document.push_table_section(3, heading, "", table.with_hidden_prefix(hidden_prefix));
        }
        for (heading, series, name_column) in [
            ("Translation units", &self.units, unit_column),
            ("Template families, by self time", &self.families, family_column),
        ] {
            let table = build_series_table(series.iter().take(row_limit), name_column);
            document.push_table_section(3, heading, "", table.with_hidden_prefix(hidden_prefix));
        }
    }

    fn format_date(&self, run_index: usize) -> String {
        self.runs[run_index].started.to_zoned_datetime(jiff::tz::TimeZone::system()).date().to_string()
    }

    fn list_summary_lines(&self) -> Vec<String> {
        let Some(last_index) = self.runs.len().checked_sub(1) else {
            return vec!["No nightly runs in this period.".into()];
        };
        let (first_date, last_date) = (self.format_date(0), self.format_date(last_index));
        let period = format!("{}, {first_date} to {last_date}", format_quantity(self.runs.len(), "nightly run"));
        let mut lines = vec![match self.total.find_latest_us() {
            0 => format!("{period}."),
            latest_us => format!(
                "{period}: {} (latest {}, corrected for processor speed).",
                format_sparkline(&self.total),
                format_duration(latest_us)
            ),
        }];
        let failures: Vec<_> =
            self.runs.iter().enumerate().filter_map(|(index, run)| Some((index, run.failure.as_ref()?))).collect();
        if let Some(&(run_index, failure)) = failures.last() {
            let (failed_runs, date) = (format_quantity(failures.len(), "run"), self.format_date(run_index));
            let reason = failure.lines().next().unwrap_or_default();
            lines.push(format!("{failed_runs} failed, the last on {date}: {reason}"));
        }
        for change in &self.environment_changes {
            let (date, description) = (self.format_date(change.run_index), &change.description);
            lines.push(format!("On {date} {description}. That run's time change is not attributed to a commit."));
        }
        match self.findings.iter().find(|finding| finding.kind == FindingKind::Step && finding.change_us > 0) {
            Some(Finding { from_commit, to_commit, .. }) => {
                let target = shlex::try_quote(&self.target).unwrap_or_default();
                let command = format!("ck-build-analysis bisect {from_commit:.10} {to_commit:.10} {target}");
                lines.push(format!("To find the commit that caused the largest slowdown: {}", quote_code(&command)));
            }
            None if self.findings.is_empty() => lines.push("No step change and no drift.".into()),
            None => {}
        }
        lines
    }

    fn build_findings_table<'a, 'f>(
        &self,
        findings: impl Iterator<Item = &'f Finding>,
        name_column: Option<Column<'a>>,
    ) -> Table<'a> {
        let format_row = |finding: &Finding| {
            let timing = match finding.kind {
                FindingKind::Step => format!("step change on {}", self.format_date(finding.to_index)),
                FindingKind::Drift => format!("drift since {}", self.format_date(finding.from_index)),
            };
            let commits = format!("{:.8}..{:.8}", finding.from_commit, finding.to_commit);
            let cells = [
                format_signed_duration(finding.change_us),
                format_signed_percent(finding.change_us, finding.before_us),
                timing,
                commits,
            ];
            cells.into_iter().chain(name_column.map(|_| finding.name.clone())).chain(finding.cause.clone())
        };
        let columns =
            [Column::Number("Change"), Column::Number("Percent"), Column::Text("When"), Column::Code("Commits")];
        Table::new(columns.into_iter().chain(name_column).chain([Column::Symbol("Cause")]))
            .with_rows(findings.map(format_row))
    }
}

fn build_series_table<'a, 's>(all_series: impl Iterator<Item = &'s Series>, name_column: Column<'a>) -> Table<'a> {
    let format_row = |series: &Series| {
        let instantiations = series.instantiations.iter().rev().flatten().next().filter(|&&count| count > 0);
        [
            format_duration(series.find_latest_us()),
            instantiations.copied().map(format_count).unwrap_or_default(),
            format_sparkline(series),
            series.name.clone(),
        ]
    };
    let columns = [Column::Number("Latest"), Column::Number("Instantiations"), Column::Text("Trend"), name_column];
    Table::new(columns).with_rows(all_series.map(format_row))
}

/// Each bar shows the minimum time of the runs that it covers. A dot marks a range of runs without a value.
fn format_sparkline(series: &Series) -> String {
    let runs_per_bar = series.times_us.len().div_ceil(SPARKLINE_WIDTH).max(1);
    let find_minimum = |times_us: &[Option<u64>]| times_us.iter().flatten().min().map(|&time_us| time_us as f64);
    let bars: Vec<_> = series.times_us.chunks(runs_per_bar).map(find_minimum).collect();
    let min_us = bars.iter().flatten().copied().fold(f64::INFINITY, f64::min);
    let range_us = (bars.iter().flatten().copied().fold(0.0, f64::max) - min_us).max(min_us * MIN_SPARKLINE_RANGE);
    bars.iter()
        .map(|bar| bar.map_or('·', |time_us| document::select_sparkline_bar((time_us - min_us) / range_us)))
        .collect()
}
