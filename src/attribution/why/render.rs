//! Renders the output of `why` as a document.

use super::explanation::{ArgumentSummary, Explanation, NamedCost, NamedTime};
use super::subject_cost::SubjectKind;
use crate::attribution::chains::Branch;
use crate::document::{
    Column, Document, Table, format_count, format_duration, format_percent, format_quantity, quote_code, quote_symbol,
};
use ck_build_profile::symbol::{self, shorten_names, shorten_paths};

const CALLER_WIDTH: usize = 80;
const EXAMPLE_WIDTH: usize = 36;

impl Explanation {
    /// Symbols are shown without `hidden_prefix`, and each table has at most `max_rows` rows.
    pub fn to_document<'a>(&self, hidden_prefix: &'a str, max_rows: usize) -> Document<'a> {
        let is_header = self.subject.kind == SubjectKind::Header;
        let create_name_column = |heading| if is_header { Column::Path(heading) } else { Column::Symbol(heading) };
        let build_cause_table = |name_column: Column<'a>, rows: &[NamedTime]| {
            let columns = [Column::Number("Time"), Column::Number("Share"), name_column, Column::Path("Definition")];
            let format_row = |row: &NamedTime| {
                let percentage = format_percent(row.time_us, self.chains_total_us);
                [format_duration(row.time_us), percentage, row.name.clone(), row.definition.clone().unwrap_or_default()]
            };
            Table::new(columns).with_hidden_prefix(hidden_prefix).with_rows(rows.iter().map(format_row))
        };
        let build_cost_table = |name_column: Column<'a>, rows: &[NamedCost]| {
            let columns = [
                Column::Number("Total"),
                Column::Number("Self"),
                Column::Number("Count"),
                name_column,
                Column::Path("Definition"),
            ];
            let format_row = |NamedCost { name, cost, definition }: &NamedCost| {
                [
                    format_duration(cost.total_us),
                    format_duration(cost.self_us),
                    format_count(cost.count),
                    name.clone(),
                    definition.clone().unwrap_or_default(),
                ]
            };
            Table::new(columns).with_hidden_prefix(hidden_prefix).with_rows(rows.iter().take(max_rows).map(format_row))
        };
        let build_total_table = |rows: &[NamedTime]| {
            Table::new([Column::Number("Total"), create_name_column("Name")])
                .with_rows(rows.iter().map(|row| [format_duration(row.time_us), row.name.clone()]))
        };
        let subject = match self.subject.kind {
            SubjectKind::Template => "the template's family",
            SubjectKind::Header => "this header",
            _ => "this family",
        };
        let (verb, chain_heading, callee_heading) = match is_header {
            true => ("includes", "Most expensive include chains (← means \"included by\")", "Headers"),
            false => ("instantiates", "Most expensive call chains (← means \"instantiated by\")", "Templates"),
        };

        let mut document = self.to_summary_document();
        document.push_table_section(
            2,
            "Members, which the compiler traces separately",
            "",
            build_total_table(&self.members),
        );
        let callers = build_cause_table(create_name_column("Project code"), &self.project_callers);
        document.push_table_section(
            2,
            format!("Project code that {verb} {subject}, directly or through a library"),
            "",
            callers,
        );
        if !self.chains.is_empty() {
            document.push_heading(2, chain_heading);
            let mut items = Vec::new();
            self.collect_branch_items(&self.chains, 0, hidden_prefix, &mut items);
            document.push_nested_list(items);
        }
        let callees = build_cause_table(create_name_column("Name"), &self.callees);
        document.push_table_section(2, format!("{callee_heading} that {subject} {verb}"), "", callees);
        if self.templates.len() > 1 {
            document.push_table_section(
                2,
                "By template",
                "",
                build_cost_table(Column::Symbol("Template"), &self.templates),
            );
        }
        let lambdas = self.lambdas.iter().map(|row| [format_duration(row.time_us), row.name.clone()]);
        let lambdas = Table::new([Column::Number("Time"), Column::Path("Lambda")]).with_rows(lambdas);
        document.push_table_section(2, "Lambdas that are arguments of the expensive instantiations", "", lambdas);
        if let Some(arguments) = &self.arguments {
            push_arguments(&mut document, arguments, hidden_prefix, max_rows);
        }
        document.push_table_section(2, "By translation unit", "", build_cost_table(Column::Path("Unit"), &self.units));
        let architectures = build_cost_table(Column::Text("Architecture"), &self.architectures);
        document.push_table_section(2, "By architecture", "", architectures);
        document.push_table_section(2, "Other matches for the name", "", build_total_table(&self.other_matches));
        document
    }

    fn to_summary_document<'a>(&self) -> Document<'a> {
        let (event_noun, nested_work) = match self.subject.kind {
            SubjectKind::Header => ("inclusion", "headers"),
            _ => ("instantiation", "instantiations"),
        };
        let mut document = self.subject.to_document(&format!(
            ", for {} in {}. Self time, which excludes nested {nested_work}, is {}",
            format_quantity(self.subject.cost.count as usize, event_noun),
            format_quantity(self.units.len(), "translation unit"),
            format_duration(self.subject.cost.self_us),
        ));
        match self.subject.kind {
            SubjectKind::Template => document.push_paragraph(format!(
                "Callers and callees are recorded only for the template's whole family, {} ({}).",
                quote_code(symbol::extract_family(&self.subject.name)),
                format_duration(self.chains_total_us)
            )),
            SubjectKind::Header => {
                document
                    .push_paragraph("A trace records only the first `#include` that reaches a header in each unit.");
            }
            _ => {
                document
                    .push_paragraph("A family is a template together with its members, for all template arguments.");
            }
        }
        if self.subject.kind != SubjectKind::Header && self.attributed_us < self.chains_total_us {
            document.push_paragraph(format!(
                "A profile stores only the most expensive call chains. Those cover {} of the family's time, so the times \
                 of callers and callees are lower bounds.",
                format_percent(self.attributed_us, self.chains_total_us)
            ));
        }
        if let Some(pass_count) = self.sampled_pass_count {
            document.push_paragraph(format!(
                "The times by unit and by architecture are exact. The other times below are extrapolated from a sample \
                 of {pass_count} compiler passes."
            ));
        }
        document
    }

    /// Appends a list item with its nesting depth to `items` for each of `branches` and their descendants.
    fn collect_branch_items(
        &self,
        branches: &[Branch],
        depth: usize,
        hidden_prefix: &str,
        items: &mut Vec<(usize, String)>,
    ) {
        let quote_caller = |name: &String| match name.contains('/') && !name.contains("operator") {
            true => quote_code(&shorten_paths(&[name], CALLER_WIDTH).concat()),
            false => quote_symbol(name, CALLER_WIDTH, hidden_prefix),
        };
        for branch in branches {
            let callers: String = branch.callers.iter().map(|name| format!(" ← {}", quote_caller(name))).collect();
            let percentage = format_percent(branch.time_us, self.chains_total_us);
            items.push((depth, format!("{} ({percentage}){callers}", format_duration(branch.time_us))));
            self.collect_branch_items(&branch.branches, depth + 1, hidden_prefix, items);
        }
    }
}

fn push_arguments(document: &mut Document, arguments: &ArgumentSummary, hidden_prefix: &str, max_rows: usize) {
    let mut heading =
        format!("Template arguments that vary among {} expensive instantiations", arguments.instantiation_count);
    let (min_count, max_count) = arguments.argument_count_range;
    let is_variadic = min_count < max_count;
    if is_variadic {
        heading += &format!(" ({min_count} to {max_count} arguments)");
    }
    // Positions in a parameter pack carry little information, so fewer rows are shown.
    let row_count = if is_variadic { max_rows.min(3) } else { max_rows };
    let rows = arguments.varying.iter().take(row_count).map(|argument| {
        let examples = shorten_names(&argument.examples, EXAMPLE_WIDTH, hidden_prefix).join("; ");
        [argument.position.to_string(), format_count(argument.value_count as u64), examples]
    });
    let columns = [Column::Number("Position"), Column::Number("Distinct values"), Column::Code("Examples")];
    document.push_table_section(2, heading, "", Table::new(columns).with_rows(rows));
}
