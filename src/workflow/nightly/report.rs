//! Lays out the results of a nightly run, as a plain-text summary and as a Markdown report.

use crate::compare::{BudgetViolation, Comparison, Verdict};
use crate::document::{Document, RichText, quote_code};

const MAX_ROWS: usize = 20;
const EARLIER_ALERTS_TITLE: &str = "Undelivered alerts from earlier runs";

/// The result of one target in one nightly run.
#[derive(Default)]
pub(super) struct TargetResult {
    pub target: String,
    pub summary: RichText,
    pub has_build_failure: bool,
    pub comparison: Option<Comparison>,
    pub budget_violations: Vec<BudgetViolation>,
    /// The reason why a budget cannot be checked.
    pub budget_error: Option<RichText>,
}

impl TargetResult {
    pub fn is_slower(&self) -> bool {
        self.comparison.as_ref().is_some_and(|comparison| comparison.verdict == Verdict::Slower)
    }

    fn iter_budget_messages(&self) -> impl Iterator<Item = RichText> {
        self.budget_error.clone().into_iter().chain(self.budget_violations.iter().map(BudgetViolation::format_message))
    }

    /// Iterates over the line with the target's name and `summary`, then over the details.
    fn iter_summary_lines(&self) -> impl Iterator<Item = RichText> {
        let explanation = self.comparison.iter().flat_map(|comparison| comparison.explanation.clone());
        let first_line = RichText::from(format!("{}: {}", self.target, self.summary));
        std::iter::once(first_line).chain(explanation).chain(self.iter_budget_messages())
    }

    /// Returns the text that the history stores with an alert: the summary line, then one line per detail.
    pub fn format_alert(&self) -> String {
        self.iter_summary_lines().map(|line| format!("{line}\n")).collect()
    }
}

pub(super) struct Report {
    /// The date, with a sequence number from the second run on that date.
    pub name: String,
    pub commit: String,
    pub results: Vec<TargetResult>,
    /// The undelivered alerts of earlier runs, each from [`TargetResult::format_alert`].
    pub earlier_alerts: Vec<String>,
}

/// Returns `lines` as list items, with each line after the first nested in the first.
fn nest_lines<T>(lines: impl Iterator<Item = T>) -> impl Iterator<Item = (usize, T)> {
    lines.enumerate().map(|(index, line)| (index.min(1), line))
}

impl Report {
    /// Returns the path of the Markdown report, relative to the history directory.
    pub fn format_path(&self) -> String {
        format_report_path(&self.name)
    }

    /// The lines are not wrapped, because the text also goes to logs and to the `on_regression` command.
    pub fn render_summary(&self) -> String {
        let mut document = Document::default();
        for result in &self.results {
            let mut lines = result.iter_summary_lines();
            document.push_headline(lines.next().unwrap_or_default());
            document.push_list(lines);
        }
        self.push_earlier_alerts(&mut document, usize::MAX);
        document.render_unwrapped_text()
    }

    pub fn render_markdown(&self, hidden_prefix: &str) -> String {
        let mut document = Document::default();
        document.push_heading(1, format!("Nightly compile times, {}", self.name));
        document.push_paragraph(format!("Commit {}.", quote_code(&self.commit)));
        document.push_nested_list(self.results.iter().flat_map(|result| {
            let first_line = RichText::from(format!("{}: {}", quote_code(&result.target), result.summary));
            nest_lines(std::iter::once(first_line).chain(result.iter_budget_messages().take(MAX_ROWS)))
        }));
        self.push_earlier_alerts(&mut document, MAX_ROWS);
        for result in &self.results {
            if let Some(comparison) = &result.comparison {
                document.push_heading(2, quote_code(&result.target));
                document.append(comparison.build_document(MAX_ROWS, hidden_prefix));
            }
        }
        document.render_markdown()
    }

    /// Appends at most `line_limit` lines of each earlier alert to `document`.
    fn push_earlier_alerts(&self, document: &mut Document, line_limit: usize) {
        if !self.earlier_alerts.is_empty() {
            document.push_heading(2, EARLIER_ALERTS_TITLE);
            document.push_nested_list(
                self.earlier_alerts.iter().flat_map(|alert| nest_lines(alert.lines().take(line_limit))),
            );
        }
    }
}

/// Returns the path of the report of the run `run_name`, relative to the history directory.
pub(super) fn format_report_path(run_name: &str) -> String {
    format!("reports/{run_name}.md")
}
