//! A table of plain-text cells. The writers escape and shorten the cells.

use ck_build_profile::symbol::{shorten_names, shorten_paths};

/// The kind of a column, with its heading.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Column<'a> {
    Text(&'a str),
    /// Right-aligned values.
    Number(&'a str),
    /// Code that is never shortened.
    Code(&'a str),
    /// Full C++ names, which the writers shorten.
    Symbol(&'a str),
    /// Full paths, which the writers shorten.
    Path(&'a str),
}

impl<'a> Column<'a> {
    pub(super) fn heading(self) -> &'a str {
        let (Self::Text(heading)
        | Self::Number(heading)
        | Self::Code(heading)
        | Self::Symbol(heading)
        | Self::Path(heading)) = self;
        heading
    }
}

#[derive(Debug, Clone)]
pub struct Table<'a> {
    pub(super) columns: Vec<Column<'a>>,
    /// Indexed by column, then by row.
    pub(super) cells: Vec<Vec<String>>,
    hidden_prefix: &'a str,
}

impl<'a> Table<'a> {
    pub fn new(columns: impl IntoIterator<Item = Column<'a>>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        Self { cells: vec![Vec::new(); columns.len()], columns, hidden_prefix: "" }
    }

    /// Omits `hidden_prefix` from the names in [`Column::Symbol`] columns.
    pub fn with_hidden_prefix(self, hidden_prefix: &'a str) -> Self {
        Self { hidden_prefix, ..self }
    }

    /// Appends a row. If `cells` has fewer items than the table has columns, the remaining cells are empty.
    pub fn push_row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        let mut cells = cells.into_iter();
        self.cells.iter_mut().for_each(|column| column.push(cells.next().map(Into::into).unwrap_or_default()));
    }

    pub fn with_rows<R: IntoIterator<Item = impl Into<String>>>(mut self, rows: impl IntoIterator<Item = R>) -> Self {
        rows.into_iter().for_each(|row| self.push_row(row));
        self
    }

    /// Removes the columns in which every cell is empty.
    pub fn without_empty_columns(self) -> Self {
        let columns = self.columns.into_iter().zip(self.cells);
        let (columns, cells) = columns.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty())).unzip();
        Self { columns, cells, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.cells.first().is_none_or(Vec::is_empty)
    }

    /// In a terminal, a table whose headings are all empty has no header row and is indented like text.
    pub(super) fn has_headings(&self) -> bool {
        self.columns.iter().any(|column| !column.heading().is_empty())
    }

    /// Returns the cells by row, with names and paths shortened to `column_widths`.
    pub(super) fn shorten_rows(&self, column_widths: &[usize]) -> Vec<Vec<String>> {
        let mut rows = vec![Vec::new(); self.cells.first().map_or(0, Vec::len)];
        for ((column, cells), &width) in self.columns.iter().zip(&self.cells).zip(column_widths) {
            let cells = match column {
                Column::Symbol(_) => shorten_names(cells, width, self.hidden_prefix),
                Column::Path(_) => shorten_paths(cells, width),
                _ => cells.clone(),
            };
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
        }
        rows
    }
}
