//! A file of the project as bytes, with helpers that create replacements in the file's own style.

use super::edit::{FileEdit, Replacement, hash_content};
use anyhow::{Result, ensure};
use std::ops::Range;
use std::path::{Path, PathBuf};

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, Clone, PartialEq)]
pub struct SourceFile {
    /// Relative to the project root.
    pub path: PathBuf,
    pub content: Vec<u8>,
}

impl SourceFile {
    /// Reads `relative_path` below `root`. Fails for UTF-16, into which ASCII text cannot be inserted.
    pub fn read(root: &Path, relative_path: impl Into<PathBuf>) -> Result<Self> {
        let path = relative_path.into();
        let content = fs_err::read(root.join(&path))?;
        ensure!(!matches!(content[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]), "{} is UTF-16", path.display());
        Ok(Self { path, content })
    }

    /// Returns the terminator of the first line.
    pub fn detect_line_ending(&self) -> &'static str {
        if self.content[self.find_line_range(0)].ends_with(b"\r\n") { "\r\n" } else { "\n" }
    }

    /// Returns the byte range of the line that contains `offset`, with its terminator and without a byte order mark.
    pub fn find_line_range(&self, offset: usize) -> Range<usize> {
        let text_start = if self.content.starts_with(UTF8_BOM) { UTF8_BOM.len() } else { 0 };
        let start = memchr::memrchr(b'\n', &self.content[..offset]).map_or(text_start, |index| index + 1);
        start..memchr::memchr(b'\n', &self.content[offset..]).map_or(self.content.len(), |index| offset + index + 1)
    }

    /// Returns the 1-based number of the line that contains `offset`.
    pub fn compute_line_number(&self, offset: usize) -> usize {
        memchr::memchr_iter(b'\n', &self.content[..offset]).count() + 1
    }

    /// Returns the leading spaces and tabs of the line that contains `offset`.
    pub fn get_indentation(&self, offset: usize) -> &str {
        let line = &self.content[self.find_line_range(offset)];
        let length = line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        str::from_utf8(&line[..length]).expect("spaces and tabs are UTF-8")
    }

    /// Replaces `range` with `text`. Each `\n` of `text` becomes the file's line ending.
    pub fn replace_range(&self, range: Range<usize>, text: &str) -> Replacement {
        Replacement { range, text: text.replace("\r\n", "\n").replace('\n', self.detect_line_ending()).into_bytes() }
    }

    /// Inserts `lines`, which must end with `\n`, before the line that contains `offset`.
    pub fn insert_lines_before(&self, offset: usize, lines: &str) -> Replacement {
        let start = self.find_line_range(offset).start;
        self.replace_range(start..start, lines)
    }

    /// Inserts `lines`, which must end with `\n`, after the line that contains `offset`. Terminates that line if it is
    /// the last and has no terminator.
    pub fn insert_lines_after(&self, offset: usize, lines: &str) -> Replacement {
        let line = self.find_line_range(offset);
        let is_terminated = line.is_empty() || self.content[line.end - 1] == b'\n';
        self.replace_range(line.end..line.end, &format!("{}{lines}", if is_terminated { "" } else { "\n" }))
    }

    pub fn create_edit(&self, replacements: impl IntoIterator<Item = Replacement>) -> FileEdit {
        FileEdit {
            path: self.path.clone(),
            content_hash: Some(hash_content(&self.content)),
            replacements: replacements.into_iter().collect(),
        }
    }
}
