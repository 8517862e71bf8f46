//! CSV files that are safe to open in a spreadsheet.

use crate::system::output::{self, OutputKind};
use anyhow::Result;
use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

/// Prefixes `text` with an apostrophe if a spreadsheet would evaluate `text` as a formula.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Writes a CSV file with CRLF line endings to `path`, and creates the parent directory.
pub fn write_csv<'h>(
    path: &Path,
    headings: impl IntoIterator<Item = &'h str>,
    write_rows: impl FnOnce(&mut csv::Writer<&mut dyn Write>) -> Result<()>,
) -> Result<()> {
    output::write_result(path, OutputKind::Csv, |file| {
        let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(file);
        writer.write_record(headings)?;
        write_rows(&mut writer)?;
        Ok(writer.flush()?)
    })
}
