//! Reads Ninja's files without running Ninja. In a large build directory each Ninja invocation costs seconds and
//! gigabytes, and a Ninja of another version would delete the log.

mod compile_edge;
mod deps;
mod dyndep;
mod edge;
mod graph;
mod load;
mod log;
mod partial_manifest;
mod scope;
mod step_kind;
mod syntax;
mod timeline;

pub use compile_edge::{DIRECTORY_VARIABLE, create_unit, parse_compile_command};
pub use deps::{DependencyLog, read_dependencies};
pub use edge::Edge;
pub use graph::{Dependencies, EdgeId, Graph, find_reachable_nodes};
pub use log::{LOG_FILE, Log, LogRow, is_log_file};
pub use partial_manifest::write_partial_manifest;
pub use step_kind::classify_output;
pub use syntax::{escape_path, escape_value, quote_shell_argument};
pub use timeline::build_timeline;

pub const MANIFEST: &str = "build.ninja";
