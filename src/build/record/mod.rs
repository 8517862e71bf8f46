//! Profiles any command, by intercepting the compilers and linkers that it runs. "Recording" in docs/architecture.md
//! describes the design.

mod classify;
mod connection;
mod execute;
mod interceptor;
mod launch;
mod measure;
mod step;
mod supervisor;
mod timeline;

pub use classify::classify_invocation;
pub(super) use execute::{RecordedCommand, record_command};
pub use supervisor::find_filter_denial;
pub(super) use timeline::select_source_root;
