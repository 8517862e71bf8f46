//! The development build directory, which is configured, built and tested without trace flags.

mod ctest;
mod directory;
mod session;
mod status;

pub use ctest::TestSelection;
pub use directory::{require_removable, resolve_build_directory};
pub use session::DevBuild;
pub use status::{format_build_state, format_cmake_settings, format_last_steps};
