//! Renders a [`Document`] or a [`Table`] as plain text that fits the terminal's width.

use super::model::{Block, Document};
use super::rich_text::RichText;
use super::sanitize::replace_control_characters;
use super::table::{Column, Table};
use comfy_table::{CellAlignment, LineStyle, TableStyle};
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::UnicodeWidthChar;

/// The maximum width of a paragraph, and the width of a table when stdout is not a terminal.
const DEFAULT_WIDTH: usize = 120;
const SECTION_INDENT: &str = "   ";
const COLUMN_GAP: u16 = 2;
const MIN_TERMINAL_COLUMN_WIDTH: usize = 12;
/// A redirected table may exceed `DEFAULT_WIDTH`, so its names stay longer.
const MIN_REDIRECTED_COLUMN_WIDTH: usize = 24;

/// Returns `None` if stdout is not a terminal.
fn get_terminal_width() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    Some(usize::from(size.ws_col)).filter(|&width| width > 0)
}

impl Document<'_> {
    /// Wraps text and fits tables to the width of stdout.
    pub fn render_terminal(&self) -> String {
        let terminal_width = get_terminal_width();
        self.render_text(terminal_width.unwrap_or(DEFAULT_WIDTH).min(DEFAULT_WIDTH), terminal_width)
    }

    /// Keeps each paragraph and list item on one line, for text that is logged, stored or sent.
    pub fn render_unwrapped_text(&self) -> String {
        self.render_text(usize::MAX, None)
    }

    fn render_text(&self, text_width: usize, terminal_width: Option<usize>) -> String {
        let mut output = String::new();
        // Text is indented from the first heading on.
        let mut indent = "";
        let mut follows_heading = false;
        let start_section = |output: &mut String| output.extend((!output.is_empty()).then_some('\n'));
        for block in &self.blocks {
            match block {
                Block::Heading { text, .. } | Block::Headline(text) => {
                    start_section(&mut output);
                    output += &wrap_text(text, text_width, "", SECTION_INDENT);
                    indent = SECTION_INDENT;
                }
                Block::Paragraph(text) => output += &wrap_text(text, text_width, indent, indent),
                Block::List(items) => {
                    for (depth, item) in items {
                        let indent = format!("{indent}{}", "  ".repeat(*depth));
                        output += &wrap_text(item, text_width, &format!("{indent}- "), &format!("{indent}    "));
                    }
                }
                Block::NumberedList(items) => {
                    for (number, item) in (1..).zip(items) {
                        let first_indent = format!("{indent}{number}. ");
                        output += &wrap_text(item, text_width, &first_indent, &" ".repeat(first_indent.len()));
                    }
                }
                Block::Fields(fields) => {
                    for (label, value) in fields {
                        let first_indent = format!("{indent}{label}: ");
                        output += &wrap_text(value, text_width, &first_indent, &format!("{indent}    "));
                    }
                }
                Block::Warning(_) => continue,
                Block::Code(snippet) => {
                    output.extend(
                        snippet.code.lines().map(|line| format!("{indent}    {}\n", replace_control_characters(line))),
                    );
                }
                Block::Table(table) if !table.has_headings() => {
                    let available_width = terminal_width.map(|width| width.saturating_sub(indent.len()));
                    output += &textwrap::indent(&table.render_text(available_width), indent);
                }
                Block::Table(table) => {
                    if !follows_heading {
                        start_section(&mut output);
                    }
                    output += &table.render_text(terminal_width);
                }
                Block::CollapsibleTable { title, table } => {
                    start_section(&mut output);
                    output += &wrap_text(title, text_width, "", SECTION_INDENT);
                    output += &table.render_text(terminal_width);
                }
            }
            follows_heading = matches!(block, Block::Heading { .. } | Block::Headline(_));
        }
        output
    }
}

/// `first_indent` prefixes the first line, and `indent` the other lines. The result ends in a newline.
/// Inline code longer than `width` is not broken, so that commands can be copied.
fn wrap_text(text: &RichText, width: usize, first_indent: &str, indent: &str) -> String {
    let options = Options::new(width).initial_indent(first_indent).subsequent_indent(indent).break_words(false);
    let options = options.word_separator(WordSeparator::Custom(split_words)).word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text.as_str(), options) + "\n"
}

/// Splits `line` after each space that is outside inline code.
fn split_words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut is_code = false;
    let is_separator = move |character| {
        is_code ^= character == '`';
        character == ' ' && !is_code
    };
    Box::new(line.split_inclusive(is_separator).map(Word::from))
}

impl Table<'_> {
    /// Fits the table to the width of stdout. The result ends in a newline.
    pub fn render_terminal(&self) -> String {
        self.render_text(get_terminal_width())
    }

    /// Without a `terminal_width`, no cell wraps, so that line-based tools see one row per line.
    fn render_text(&self, terminal_width: Option<usize>) -> String {
        let column_widths = self.compute_column_widths(terminal_width);
        let format_cell = |(cell, &width): (&str, &usize)| match terminal_width {
            Some(_) => textwrap::fill(&replace_control_characters(cell), width),
            None => replace_control_characters(cell),
        };
        let mut table = comfy_table::Table::new();
        table.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─')));
        if self.has_headings() {
            table.set_header(self.columns.iter().map(|column| column.heading()).zip(&column_widths).map(format_cell));
        }
        for row in self.shorten_rows(&column_widths) {
            table.add_row(row.iter().map(String::as_str).zip(&column_widths).map(format_cell));
        }
        for (index, (layout, column)) in table.column_iter_mut().zip(&self.columns).enumerate() {
            layout.set_padding((0, if index + 1 == self.columns.len() { 0 } else { COLUMN_GAP }));
            if let Column::Number(_) = column {
                layout.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.trim_fmt() + "\n"
    }

    /// Divides the width that the fixed columns leave equally among the other columns. A column that
    /// needs less passes the remainder to the wider ones.
    fn compute_column_widths(&self, terminal_width: Option<usize>) -> Vec<usize> {
        let table_width = terminal_width.unwrap_or(DEFAULT_WIDTH);
        let min_width = if terminal_width.is_some() { MIN_TERMINAL_COLUMN_WIDTH } else { MIN_REDIRECTED_COLUMN_WIDTH };
        // A template name can be megabytes long, so at most `table_width` characters are measured.
        let measure_text =
            |text: &str| text.chars().take(table_width).map(|character| character.width().unwrap_or(1)).sum::<usize>();
        let measure_column = |(column, cells): (&Column, &Vec<String>)| {
            cells.iter().map(String::as_str).chain([column.heading()]).map(measure_text).max().unwrap_or(0)
        };
        let mut widths: Vec<usize> = self.columns.iter().zip(&self.cells).map(measure_column).collect();
        let (mut flexible_indexes, fixed_indexes): (Vec<usize>, Vec<usize>) =
            (0..widths.len()).partition(|&index| match self.columns[index] {
                Column::Symbol(_) | Column::Path(_) => true,
                Column::Text(_) | Column::Code(_) => terminal_width.is_some(),
                Column::Number(_) => false,
            });
        let gap_width = usize::from(COLUMN_GAP) * widths.len().saturating_sub(1);
        let fixed_width: usize = fixed_indexes.iter().map(|&index| widths[index]).sum();
        let mut remaining_width = table_width.saturating_sub(gap_width + fixed_width);
        flexible_indexes.sort_by_key(|&index| widths[index]);
        for (assigned_count, &index) in flexible_indexes.iter().enumerate() {
            let equal_width = remaining_width / (flexible_indexes.len() - assigned_count);
            widths[index] = widths[index].min(equal_width.max(min_width));
            remaining_width = remaining_width.saturating_sub(widths[index]);
        }
        widths
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use unicode_width::UnicodeWidthStr;

    #[test]
    fn table_is_aligned_and_has_no_control_characters() {
        let columns = [Column::Number("Time"), Column::Symbol("Name"), Column::Text("Note"), Column::Text("Unused")];
        let rows = [["12.0 s", "lib::operator|", "<b>"], ["1 µs", "f", "\x1b[2J"]];
        let table = Table::new(columns).with_hidden_prefix("lib::").with_rows(rows).without_empty_columns();
        let expected =
            ["  Time  Name       Note", &"─".repeat(23), "12.0 s  operator|  <b>", "  1 µs  f           [2J", ""];
        assert_eq!(table.render_text(None), expected.join("\n"));
    }

    #[test]
    fn table_fits_the_terminal_and_keeps_one_line_per_row_when_redirected() {
        let table = Table::new([Column::Number("Time"), Column::Path("Unit"), Column::Text("Note")]);
        let table = table.with_rows([["12.0 s".into(), "目录/".repeat(40) + "a.cpp", "word ".repeat(40)]]);
        for terminal_width in [40, 80, 200] {
            let text = table.render_text(Some(terminal_width));
            assert!(text.lines().all(|line| line.width() <= terminal_width), "{text}");
            assert_eq!(text.matches("word").count(), 40);
        }
        assert_eq!(table.render_text(None).lines().count(), 3);
    }

    #[test]
    fn text_wraps_by_display_width_and_never_inside_code() {
        let mut document = Document::default();
        document.push_heading(2, "Title");
        document.push_paragraph("模板 模板 模板 run `a b c d e f g` now");
        document.push_warnings(["omitted".into()]);
        assert_eq!(document.render_text(14, None), "Title\n   模板 模板\n   模板 run\n   `a b c d e f g`\n   now\n");
        assert_eq!(document.render_unwrapped_text().lines().count(), 2);
    }
}
