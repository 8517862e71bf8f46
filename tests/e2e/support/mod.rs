//! Helpers that all topics share.

mod dev_build;
mod output;
mod project;
mod sandbox;
mod slot_project;
pub mod synthetic_build;
mod tools;
mod traces;

pub use dev_build::check_dev_build_commands;
pub use output::CommandOutput;
pub use project::{
    create_sample_project, generate_cmake_lists, generate_counting_source, get_family_count, list_files_with_suffix,
    list_passes, open_last_profile, run_json_report, use_compiler, write_sample, write_script,
};
pub use sandbox::{PROGRAM, Sandbox, create_cmake_4_command};
pub use slot_project::{create_slot_project, set_slot_count};
pub use tools::{find_clang, list_installed_programs, require_tools, skip_test};
pub use traces::{create_clang_trace, create_span, save_profile};
