//! A document as a sequence of blocks, independent of the output format.

use super::rich_text::RichText;
use super::snippet::Snippet;
use super::table::Table;

/// The `push_*` methods ignore an empty list or table, and remove the empty columns of a table.
#[derive(Debug, Default)]
pub struct Document<'a> {
    pub(super) blocks: Vec<Block<'a>>,
}

#[derive(Debug)]
pub(super) enum Block<'a> {
    Heading {
        level: usize,
        text: RichText,
    },
    Headline(RichText),
    Paragraph(RichText),
    /// Pairs of a nesting depth, from 0, and an item.
    List(Vec<(usize, RichText)>),
    NumberedList(Vec<RichText>),
    /// Pairs of a label and a value.
    Fields(Vec<(&'a str, RichText)>),
    Warning(RichText),
    Code(Snippet),
    Table(Table<'a>),
    CollapsibleTable {
        title: RichText,
        table: Table<'a>,
    },
}

impl<'a> Document<'a> {
    /// `level` is the number of `#` characters in Markdown. The terminal writer ignores `level`.
    pub fn push_heading(&mut self, level: usize, text: impl Into<RichText>) {
        self.blocks.push(Block::Heading { level, text: text.into() });
    }

    /// Appends a line that is bold in Markdown and is laid out as a heading in a terminal.
    pub fn push_headline(&mut self, text: impl Into<RichText>) {
        self.blocks.push(Block::Headline(text.into()));
    }

    pub fn push_paragraph(&mut self, text: impl Into<RichText>) {
        self.blocks.push(Block::Paragraph(text.into()));
    }

    pub fn push_list(&mut self, items: impl IntoIterator<Item = impl Into<RichText>>) {
        self.push_nested_list(items.into_iter().map(|item| (0, item)));
    }

    /// `items` are pairs of a nesting depth, from 0, and a text.
    pub fn push_nested_list(&mut self, items: impl IntoIterator<Item = (usize, impl Into<RichText>)>) {
        let items: Vec<_> = items.into_iter().map(|(depth, item)| (depth, item.into())).collect();
        self.blocks.extend((!items.is_empty()).then_some(Block::List(items)));
    }

    pub fn push_numbered_list(&mut self, items: impl IntoIterator<Item = impl Into<RichText>>) {
        let items: Vec<_> = items.into_iter().map(Into::into).collect();
        self.blocks.extend((!items.is_empty()).then_some(Block::NumberedList(items)));
    }

    /// Appends a list of `label: value` items, without those whose value is `None`.
    pub fn push_fields(&mut self, fields: impl IntoIterator<Item = (&'a str, Option<String>)>) {
        let fields: Vec<_> = fields.into_iter().filter_map(|(label, value)| Some((label, value?.into()))).collect();
        self.blocks.extend((!fields.is_empty()).then_some(Block::Fields(fields)));
    }

    /// Appends one block quote per message. The terminal writer omits warnings, because commands log them to stderr.
    pub fn push_warnings(&mut self, messages: impl IntoIterator<Item = RichText>) {
        self.blocks.extend(messages.into_iter().map(Block::Warning));
    }

    pub fn push_code(&mut self, snippet: &Snippet) {
        self.blocks.push(Block::Code(snippet.clone()));
    }

    pub fn push_table(&mut self, table: Table<'a>) {
        if !table.is_empty() {
            self.blocks.push(Block::Table(table.without_empty_columns()));
        }
    }

    /// Appends `heading`, `note` unless `note` is empty, and `table`. Appends nothing if `table` is empty.
    pub fn push_table_section(&mut self, level: usize, heading: impl Into<RichText>, note: &str, table: Table<'a>) {
        if !table.is_empty() {
            self.push_heading(level, heading);
            if !note.is_empty() {
                self.push_paragraph(note);
            }
            self.push_table(table);
        }
    }

    /// Appends `table` in a `<details>` element in Markdown, and under the heading `title` in a terminal.
    pub fn push_collapsible_table(&mut self, title: impl Into<RichText>, table: Table<'a>) {
        if !table.is_empty() {
            self.blocks.push(Block::CollapsibleTable { title: title.into(), table: table.without_empty_columns() });
        }
    }

    pub fn append(&mut self, other: Self) {
        self.blocks.extend(other.blocks);
    }
}
