//! Converts a document to the data that the HTML page's `document.js` lays out.

use super::model::{Block, Document};
use super::table::{Column, Table};
use serde_json::{Value, json};

const NAME_WIDTH: usize = 110;

impl Document<'_> {
    /// Returns one object per block, with its `kind`.
    pub fn to_html_blocks(&self) -> Vec<Value> {
        let create_text = |kind: &str, text| json!({"kind": kind, "text": text});
        let create_list = |items: Vec<(usize, String)>| json!({"kind": "list", "items": items});
        let convert_block = |block: &Block| match block {
            Block::Heading { text, .. } | Block::Headline(text) => vec![create_text("heading", text.to_string())],
            Block::Paragraph(text) => vec![create_text("paragraph", text.to_string())],
            Block::Warning(text) => vec![create_text("warning", text.to_string())],
            Block::Code(snippet) => vec![json!({"kind": "code", "snippet": snippet})],
            Block::List(items) => {
                vec![create_list(items.iter().map(|(depth, item)| (*depth, item.to_string())).collect())]
            }
            Block::NumberedList(items) => vec![create_list(items.iter().map(|item| (0, item.to_string())).collect())],
            Block::Fields(fields) => {
                vec![create_list(fields.iter().map(|(label, value)| (0, format!("{label}: {value}"))).collect())]
            }
            Block::Table(table) => vec![convert_table(table)],
            Block::CollapsibleTable { title, table } => {
                vec![create_text("heading", title.to_string()), convert_table(table)]
            }
        };
        self.blocks.iter().flat_map(convert_block).collect()
    }
}

fn convert_table(table: &Table) -> Value {
    let convert_column = |(column, cells): (&Column, &Vec<String>)| {
        let kind = match column {
            Column::Text(_) => "text",
            Column::Number(_) => "number",
            Column::Code(_) => "code",
            Column::Symbol(_) => "symbol",
            Column::Path(_) => "path",
        };
        json!({"kind": kind, "label": column.heading(), "cells": cells})
    };
    let columns: Vec<_> = table.columns.iter().zip(&table.cells).map(convert_column).collect();
    json!({"kind": "table", "columns": columns, "short_rows": table.shorten_rows(&vec![NAME_WIDTH; columns.len()])})
}
