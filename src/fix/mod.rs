//! Edits to the project's files, and their conversion to and from a patch. All of it works on bytes, so a file keeps
//! its encoding, byte order mark and line endings.

mod change;
mod edit;
mod kind;
mod patch;
mod source_file;

pub use change::{EditConflict, FileChange, apply_changes, compose_edits};
pub use edit::{FileEdit, Replacement};
pub use kind::FixKind;
pub use patch::{format_patch, parse_patch};
pub use source_file::SourceFile;
