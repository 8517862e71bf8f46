//! Lays out a comparison as a document, for the terminal and for a pull-request comment.

use super::budget::BudgetViolation;
use super::format::{format_signed_count, format_signed_duration, format_signed_percent};
use super::model::{Cause, CauseKind, Comparison, Presence, SideSummary, UnitChange, UnmatchedUnit, Verdict};
use crate::document::{
    Column, Document, Table, format_bytes, format_count, format_duration, format_row_limit, render_comment,
};
use crate::warning::Warning;

impl Comparison {
    /// Omits the warnings, which the caller logs to stderr. Each table has at most `row_limit` rows.
    pub fn render_terminal(&self, row_limit: usize, hidden_prefix: &str) -> String {
        self.build_body(row_limit, hidden_prefix).render_terminal()
    }

    /// Each table has at most `row_limit` rows, and fewer if the text would not fit into a pull-request comment.
    pub fn render_markdown(&self, row_limit: usize, hidden_prefix: &str) -> String {
        render_comment(row_limit, |row_limit| self.build_document(row_limit, hidden_prefix))
    }

    /// Returns the comparison under a level 3 heading that states the verdict.
    pub fn build_document<'a>(&self, row_limit: usize, hidden_prefix: &'a str) -> Document<'a> {
        let mut document = Document::default();
        document.push_heading(3, format!("Compile time: {}", self.verdict));
        document.append(self.build_body(row_limit, hidden_prefix));
        document
    }

    fn build_body<'a>(&self, row_limit: usize, hidden_prefix: &'a str) -> Document<'a> {
        let mut document = Document::default();
        document.push_headline(&self.headline);
        let violations = self.budget_violations.iter().take(row_limit).map(BudgetViolation::format_message);
        document.push_list(self.explanation.iter().cloned().chain(violations));
        document.push_table(self.build_summary_table());
        document.push_warnings(self.warnings.iter().map(Warning::format_message));

        let mut push_section = |title: &str, (row_count, table): (usize, Table<'a>)| {
            document.push_collapsible_table(format!("{title}{}", format_row_limit(row_limit, row_count)), table);
        };
        let tabulate_changes = |name_heading, changes: Vec<&UnitChange>| {
            (changes.len(), build_change_table(name_heading, changes.into_iter().take(row_limit)))
        };
        let tabulate_unmatched = |units: &[UnmatchedUnit]| {
            let rows = units.iter().take(row_limit).map(|unit| [format_duration(unit.compile_us), unit.name.clone()]);
            (units.len(), Table::new([Column::Number("Time"), Column::Path("Unit")]).with_rows(rows))
        };
        let tabulate_causes = |presence| {
            let causes = self.causes.iter().filter(|cause| cause.presence == presence);
            (causes.clone().count(), build_cause_table(causes.take(row_limit)).with_hidden_prefix(hidden_prefix))
        };
        push_section("Changed translation units", tabulate_changes("Unit", self.iter_changed_units().collect()));
        push_section("Changed links and custom steps", tabulate_changes("Output", self.iter_changed_steps().collect()));
        push_section("Added translation units", tabulate_unmatched(&self.added_units));
        push_section("Removed translation units", tabulate_unmatched(&self.removed_units));
        push_section("Changed templates, headers and back ends", tabulate_causes(Presence::Changed));
        push_section("Added templates, headers and compiler passes", tabulate_causes(Presence::Added));
        push_section("Removed templates, headers and compiler passes", tabulate_causes(Presence::Removed));
        let growth_rows = self.costlier_headers.iter().take(row_limit).map(|growth| {
            let added_units = format_signed_count(growth.added_unit_count as i64);
            [format_signed_duration(growth.added_us as i64), added_units, growth.path.clone()]
        });
        let growth_table = Table::new([Column::Number("CPU time"), Column::Number("Units"), Column::Path("Header")]);
        push_section(
            "Headers with a costlier rebuild",
            (self.costlier_headers.len(), growth_table.with_rows(growth_rows)),
        );
        push_section(
            "Inconclusive units and steps",
            tabulate_changes("Unit or output", self.iter_inconclusive_changes().collect()),
        );
        let unconfirmed_table =
            build_cause_table(self.unconfirmed_causes.iter().take(row_limit)).with_hidden_prefix(hidden_prefix);
        push_section(
            "Instantiation count changes in inconclusive units; the times are not confirmed",
            (self.unconfirmed_causes.len(), unconfirmed_table),
        );
        push_section("Measured times, without a verdict", tabulate_changes("Unit", self.list_uncompared_units()));
        if let Some(kernels) = &self.kernels {
            kernels.push_tables(&mut document, row_limit, hidden_prefix);
        }
        document
    }

    /// Returns the units that have times but no estimated change, largest difference in time first.
    fn list_uncompared_units(&self) -> Vec<&UnitChange> {
        let mut units: Vec<_> =
            self.units.iter().filter(|unit| unit.verdict == Verdict::Inconclusive && unit.change_us == 0).collect();
        units.sort_by_key(|unit| std::cmp::Reverse(unit.baseline_us.abs_diff(unit.current_us)));
        units
    }

    fn build_summary_table(&self) -> Table<'static> {
        let format_row = |(name, side): (&str, &SideSummary)| {
            let commit =
                side.commit.as_ref().map(|hash| format!("{hash:.10}{}", if side.is_dirty { " + edits" } else { "" }));
            [
                name.to_owned(),
                commit.unwrap_or_default(),
                format_count(side.run_count as u64),
                format_count(side.unit_count as u64),
                format_duration(side.compile_us),
                side.instantiations.filter(|&count| count > 0).map(format_count).unwrap_or_default(),
                side.peak_memory_bytes.map(format_bytes).unwrap_or_default(),
            ]
        };
        let number_columns = ["Runs", "Units", "Measured time", "Instantiations", "Peak memory"].map(Column::Number);
        Table::new([Column::Text("Side"), Column::Text("Commit")].into_iter().chain(number_columns))
            .with_rows([("baseline", &self.baseline), ("current", &self.current)].map(format_row))
    }
}

fn build_change_table<'c>(name_heading: &'static str, changes: impl Iterator<Item = &'c UnitChange>) -> Table<'static> {
    let format_row = |change: &UnitChange| {
        let change_us = Some(change.change_us).filter(|&us| us != 0);
        [
            change_us.map(format_signed_duration).unwrap_or_default(),
            change_us.map(|us| format_signed_percent(us, change.baseline_us)).unwrap_or_default(),
            change
                .interval_us
                .map(|(low, high)| format!("±{}", format_duration(high.abs_diff(low) / 2)))
                .unwrap_or_default(),
            format_duration(change.baseline_us),
            format_duration(change.current_us),
            change
                .instantiation_change
                .filter(|&count_change| count_change != 0)
                .map(format_signed_count)
                .unwrap_or_default(),
            change.architectures.first().map(|largest| largest.arch.clone()).unwrap_or_default(),
            change.name.clone(),
        ]
    };
    let number_columns =
        ["Change", "Percent", "95% interval", "Baseline", "Current", "Instantiations"].map(Column::Number);
    let columns = number_columns.into_iter().chain([Column::Text("Mostly in"), Column::Path(name_heading)]);
    Table::new(columns).with_rows(changes.map(format_row))
}

fn build_cause_table<'c>(causes: impl Iterator<Item = &'c Cause>) -> Table<'static> {
    let format_row = |cause: &Cause| {
        let kind = match cause.kind {
            CauseKind::Template => "template",
            CauseKind::Header => "header",
            CauseKind::BackEnd => "back end",
            CauseKind::Phase => "phase",
            CauseKind::Pass => "compiler pass",
        };
        let is_path = cause.kind == CauseKind::Header;
        [
            format_signed_duration(cause.change_us),
            format_count(cause.unit_count.into()),
            cause
                .counts
                .map(|counts| format!("{} → {}", format_count(counts.baseline), format_count(counts.current)))
                .unwrap_or_default(),
            kind.to_owned(),
            if is_path { String::new() } else { cause.name.clone() },
            if is_path { cause.name.clone() } else { String::new() },
        ]
    };
    let number_columns = ["Change", "Units", "Instantiations"].map(Column::Number);
    let columns =
        number_columns.into_iter().chain([Column::Text("Kind"), Column::Symbol("Name"), Column::Path("File")]);
    Table::new(columns).with_rows(causes.map(format_row))
}
