//! Runs the build's programs, on the host or in a container.

mod command;
pub mod container;
mod host;
mod interface;
mod machine;
mod stop;
mod stream;

pub use command::Command;
pub use host::Host;
pub use interface::{COMMAND_NOT_FOUND, Mount, Runner, WithEnvironment, to_host_path};
pub use machine::Resources;
pub use stop::ProcessTag;
pub use stream::{Message, read_lines, relay_output};
