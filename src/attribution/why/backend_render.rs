//! Renders the back end of a kernel or another function as a document.

use super::breakdown::Section;
use super::explanation::BackendCost;
use crate::attribution::code_sources::{CodeSources, SourceLine};
use crate::attribution::kernels::build_architecture_table;
use crate::document::{
    Column, Document, Table, format_count, format_duration, format_percent, quote_code, quote_symbol,
};

const NAME_WIDTH: usize = 160;
const SOURCE_WIDTH: usize = 48;

impl BackendCost {
    pub fn to_document<'a>(&self, hidden_prefix: &'a str, max_rows: usize) -> Document<'a> {
        let mut document = Document::default();
        document.push_heading(2, format!("{} {}", self.kind, quote_symbol(&self.name, NAME_WIDTH, hidden_prefix)));
        let frontend = self.frontend_us.map(|us| format!(", and {} in the front end", format_duration(us)));
        document.push_paragraph(format!(
            "{} in the back end{}.",
            format_duration(self.backend_us),
            frontend.unwrap_or_default()
        ));
        if let Some(launcher) = &self.launcher {
            document.push_paragraph(format!("Launched by {}.", quote_symbol(launcher, NAME_WIDTH, hidden_prefix)));
        }
        document.push_table(build_architecture_table(&[&self.architectures]));
        match &self.source {
            Some(source) => push_sources(&mut document, source, hidden_prefix),
            None => document
                .push_paragraph("Add `--lines` to see which source lines and inlined functions make up its code."),
        }
        let rows = self.llvm_passes.clone();
        let llvm_passes =
            Section { key: "", title: "Its slowest LLVM passes", name_column: Column::Text("LLVM pass"), rows };
        llvm_passes.push_to(&mut document, self.backend_us, hidden_prefix, max_rows);
        let units = Section::from_units(self.units.iter().map(|row| (&*row.name, row.time_us)));
        let units = Section { title: "The units that compile it", ..units };
        units.push_to(&mut document, self.backend_us + self.frontend_us.unwrap_or(0), hidden_prefix, max_rows);
        let other_matches =
            Section { title: "Other matching functions", ..Section::from_other_matches(self.other_matches.clone()) };
        other_matches.push_to(&mut document, 0, hidden_prefix, max_rows);
        document
    }
}

fn push_sources<'a>(document: &mut Document<'a>, source: &CodeSources, hidden_prefix: &'a str) {
    document.push_paragraph(format!(
        "Its code for {} in {} has {} bytes, of which {} have no source line.",
        source.arch,
        quote_code(&source.unit),
        format_count(source.code_bytes),
        format_percent(source.unattributed_bytes, source.code_bytes),
    ));
    let format_size = |code_bytes| [format_count(code_bytes), format_percent(code_bytes, source.code_bytes)];
    let size_columns = || ["Bytes", "Share"].map(Column::Number).into_iter();
    let build_line_table = |lines: &[SourceLine]| {
        let rows = lines.iter().map(|row| {
            let mut text = row.text.clone().unwrap_or_default();
            if let Some((offset, _)) = text.char_indices().nth(SOURCE_WIDTH) {
                text.replace_range(offset.., "…");
            }
            format_size(row.code_bytes).into_iter().chain([format!("{}:{}", row.path, row.line), text])
        });
        Table::new(size_columns().chain([Column::Path("Line"), Column::Code("Source")])).with_rows(rows)
    };
    let note = "Code that is inlined from a library counts toward the nearest line of project code.";
    document.push_table_section(2, "Code by source line", note, build_line_table(&source.lines));
    if !source.inlined.is_empty() {
        let title = "Code by line of the function's own body, with everything that the line inlines";
        document.push_table_section(2, title, "", build_line_table(&source.body_lines));
    }
    let rows = source.inlined.iter().map(|row| format_size(row.code_bytes).into_iter().chain([row.name.clone()]));
    let table = Table::new(size_columns().chain([Column::Symbol("Function")])).with_hidden_prefix(hidden_prefix);
    let note = "A row includes the functions that it inlines, so rows overlap.";
    document.push_table_section(2, "Code by inlined function", note, table.with_rows(rows));
}
