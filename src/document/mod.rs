//! The document model of every text output, its terminal and Markdown writers, and value formatting.

pub mod csv;
mod format;
mod html_blocks;
pub mod markdown;
mod markdown_writer;
mod model;
mod rich_text;
mod sanitize;
pub mod snippet;
mod table;
mod terminal_writer;

pub use format::{
    format_bytes, format_count, format_duration, format_list, format_percent, format_quantity, format_row_limit,
    select_sparkline_bar,
};
pub use markdown_writer::{MAX_COMMENT_CHARACTERS, render_comment};
pub use model::Document;
pub use rich_text::{RichText, quote_code, quote_symbol, replace_backticks};
pub use sanitize::{replace_control_characters, to_file_stem};
pub use table::{Column, Table};
