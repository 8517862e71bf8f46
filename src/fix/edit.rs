//! Byte-range replacements in one file.

use std::ops::Range;
use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Replacement {
    /// A byte range of the unedited file. An empty range inserts `text`.
    pub range: Range<usize>,
    pub text: Vec<u8>,
}

/// An edit of one file. [`super::SourceFile::create_edit`] creates one for an existing file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FileEdit {
    /// Relative to the project root.
    pub path: PathBuf,
    /// The hash of the content that `replacements` refer to. `None` creates the file.
    pub content_hash: Option<u64>,
    /// Must not overlap. Insertions at one offset keep their order.
    pub replacements: Vec<Replacement>,
}

pub(super) fn hash_content(content: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(content)
}
