//! The include graph of a build, and access to the source files that a profile names.

mod file;
mod graph;
mod paths;
pub mod rebuild;
mod source_reader;

pub use file::GraphFile;
pub use graph::{Edge, IncludeGraph, Includer};
pub use paths::{get_file_name, get_file_stem, is_fragment, is_standard_header};
pub use source_reader::SourceReader;
