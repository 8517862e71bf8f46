//! Gives the unchanged lines of an edited file their original numbers while it is summarized. Otherwise, removing one
//! include would change every `__LINE__`, `assert` and `std::source_location` below it.

use super::replaced_files::ReplacedFiles;
use anyhow::Result;
use diffy::{DiffOptions, Line};
use std::path::PathBuf;

/// The extensions of build system files, which no compiler reads.
const BUILD_FILE_EXTENSIONS: [&str; 6] = ["txt", "cmake", "build", "mk", "json", "toml"];

#[derive(Debug, Clone)]
pub struct EditedFile {
    /// The host's path of the edited file in the scratch checkout.
    pub path: PathBuf,
    /// The content before the edit.
    pub original: Vec<u8>,
}

impl EditedFile {
    pub(super) fn restore_line_numbers(&self, replaced_files: &mut ReplacedFiles) -> Result<()> {
        if BUILD_FILE_EXTENSIONS.iter().any(|name| self.path.extension() == Some(name.as_ref())) {
            return Ok(());
        }
        replaced_files.replace_file(&self.path, |edited| Ok(insert_line_directives(&self.original, edited)))
    }
}

/// Returns `edited` with a `#line` directive wherever an unchanged line has another number than in `original`.
fn insert_line_directives(original: &[u8], edited: &[u8]) -> Vec<u8> {
    // With unlimited context, the only hunk has every line.
    let patch = DiffOptions::new().set_context_len(original.len()).create_patch_bytes(original, edited);
    let Some(hunk) = patch.hunks().first() else { return edited.to_vec() };
    let mut output = Vec::with_capacity(edited.len());
    // `presumed_number` is the number that the preprocessor gives the next line, or `None` if that is unknown.
    let (mut original_number, mut presumed_number, mut has_directive) = (1, Some(1), false);
    for line in hunk.lines() {
        let (Line::Context(text) | Line::Insert(text)) = line else {
            original_number += 1;
            continue;
        };
        if matches!(line, Line::Context(_)) {
            let is_continuation = output.trim_ascii_end().ends_with(b"\\");
            if presumed_number != Some(original_number) && !is_continuation {
                output.extend(format!("#line {original_number}\n").bytes());
                (presumed_number, has_directive) = (Some(original_number), true);
            }
            original_number += 1;
        }
        output.extend(*text);
        // The preprocessor ignores a directive in a skipped block or in a comment, so it is repeated after either.
        let directive = text.trim_ascii_start().strip_prefix(b"#").unwrap_or_default().trim_ascii_start();
        let ends_block = directive.starts_with(b"el") || directive.starts_with(b"endif");
        let may_be_skipped = has_directive && (ends_block || text.trim_ascii_end().ends_with(b"*/"));
        presumed_number = presumed_number.filter(|_| !may_be_skipped).map(|number| number + 1);
    }
    output
}
