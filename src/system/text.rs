//! Reads the text files that users write.

use anyhow::{Context, Result};
use std::io::Read;
use std::path::Path;

/// Reads `path` as UTF-8, or as UTF-16 if it starts with that byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| {
            encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file).read_to_string(&mut text)
        })
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text)
}
