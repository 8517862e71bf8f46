//! Renders a [`Document`] or a [`Table`] as GitHub-flavored Markdown.

use super::markdown::{self, escape_block_marker, format_code_block};
use super::model::{Block, Document};
use super::rich_text::RichText;
use super::snippet::Language;
use super::table::{Column, Table};

/// GitHub limits a pull-request comment to 65,536 characters. The remainder is for the marker with
/// which a workflow finds the comment to replace.
pub const MAX_COMMENT_CHARACTERS: usize = 65_536 - 256;

// These widths are about what a browser displays beside a few numeric columns.
const MAX_NAME_WIDTH: usize = 100;
const MAX_PATH_WIDTH: usize = 70;

/// Renders `build_document(row_limit)`, and lowers `row_limit` until the Markdown fits a pull-request comment.
pub fn render_comment<'a>(mut row_limit: usize, build_document: impl Fn(usize) -> Document<'a>) -> String {
    loop {
        let text = build_document(row_limit).render_markdown();
        // The byte count is an upper bound of the character count in any encoding.
        if text.len() <= MAX_COMMENT_CHARACTERS || row_limit <= 1 {
            return text;
        }
        row_limit -= row_limit.div_ceil(4);
    }
}

impl Document<'_> {
    pub fn render_markdown(&self) -> String {
        self.blocks.iter().map(render_block).collect::<Vec<_>>().join("\n")
    }
}

/// The result ends in a newline.
fn render_block(block: &Block) -> String {
    let render_line = |text: &RichText| escape_block_marker(&text.to_markdown());
    match block {
        Block::Heading { level, text } => format!("{} {}\n", "#".repeat(*level), text.to_markdown()),
        Block::Headline(text) => format!("**{}**\n", text.to_markdown()),
        Block::Paragraph(text) => format!("{}\n", render_line(text)),
        Block::List(items) => {
            items.iter().map(|(depth, item)| format!("{}- {}\n", "  ".repeat(*depth), render_line(item))).collect()
        }
        Block::NumberedList(items) => {
            (1..).zip(items).map(|(number, item)| format!("{number}. {}\n", render_line(item))).collect()
        }
        Block::Fields(fields) => fields
            .iter()
            .map(|(label, value)| format!("- **{}:** {}\n", markdown::escape_text(label), value.to_markdown()))
            .collect(),
        Block::Warning(message) => format!("> **Warning:** {}\n", message.to_markdown()),
        Block::Code(snippet) => {
            let info_string = match snippet.language {
                Language::Cpp => "cpp",
                Language::Cmake => "cmake",
                Language::Diff => "diff",
                Language::Text => "text",
            };
            format_code_block(info_string, &snippet.code) + "\n"
        }
        Block::Table(table) => table.render_markdown(),
        Block::CollapsibleTable { title, table } => {
            let title = markdown::escape_text(title.as_str());
            format!("<details><summary>{title}</summary>\n\n{}\n</details>\n", table.render_markdown())
        }
    }
}

impl Table<'_> {
    /// The result ends in a newline.
    pub fn render_markdown(&self) -> String {
        let format_row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let get_max_width =
            |column: &Column| if let Column::Path(_) = column { MAX_PATH_WIDTH } else { MAX_NAME_WIDTH };
        let format_alignment = |column: &Column| if let Column::Number(_) = column { "--:" } else { "---" }.to_owned();
        let format_cell = |(cell, column): (&String, &Column)| match column {
            Column::Code(_) | Column::Symbol(_) | Column::Path(_) if !cell.is_empty() => {
                markdown::format_code_cell(cell)
            }
            _ => markdown::escape_text(cell),
        };
        let mut text = format_row(self.columns.iter().map(|column| markdown::escape_text(column.heading())).collect());
        text += &format_row(self.columns.iter().map(format_alignment).collect());
        for row in self.shorten_rows(&self.columns.iter().map(get_max_width).collect::<Vec<_>>()) {
            text += &format_row(row.iter().zip(&self.columns).map(format_cell).collect());
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_cells_are_escaped() {
        let table = Table::new([Column::Number("Time"), Column::Symbol("Name"), Column::Text("Note")]);
        let actual =
            table.with_hidden_prefix("lib::").with_rows([["12.0 s", "lib::operator|", "<b>"]]).render_markdown();
        assert_eq!(actual, "| Time | Name | Note |\n| --: | --- | --- |\n| 12.0 s | `operator\\|` | &lt;b&gt; |\n");
    }

    #[test]
    fn empty_blocks_are_omitted() {
        let mut document = Document::default();
        document.push_heading(1, "Title");
        document.push_table_section(2, "Empty", "A note.", Table::new([Column::Text("Name")]));
        document.push_list(Vec::<String>::new());
        document.push_fields([("Target", Some("`a`".into())), ("GPU", None)]);
        document.push_warnings(["<b>".into()]);
        assert_eq!(document.render_markdown(), "# Title\n\n- **Target:** `a`\n\n> **Warning:** &lt;b&gt;\n");
    }

    #[test]
    fn comment_drops_rows_until_it_fits() {
        let comment = render_comment(usize::MAX, |row_limit| {
            let mut document = Document::default();
            document.push_list(vec!["x".repeat(1000); row_limit.min(100)]);
            document
        });
        assert!((MAX_COMMENT_CHARACTERS / 2..=MAX_COMMENT_CHARACTERS).contains(&comment.len()));
    }
}
