//! Compile commands: which compiler they run, which jobs the compiler runs, and where traces appear.

mod command;
mod command_line;
mod environment;
mod flag_removal;
mod invocation;
mod job;
mod line_tables;
mod object_path;
mod part;
mod probe;
mod version;

pub use command::{CompileCommand, Offload};
pub use environment::FlagVariables;
pub use flag_removal::{count_flag_arguments, remove_flags};
pub use invocation::{DriverInvocation, DriverMode, is_source};
pub use job::{FrontendJob, is_single_host_job, parse_linker_architecture};
pub use object_path::{get_trace_stem, parse_cmake_target, parse_meson_target, read_module_trace_stem};
pub use part::PartMismatch;
pub use probe::{ClangFeatures, Compiler, NVCC_TRACE_FLAG, TraceSupport, probe_compiler};
pub use version::{get_short_name, is_same_compiler};
