//! Checks the build environment without changing it.

mod check;
mod environment;
mod gcc;
mod hip;
mod recording;
mod scratch;
mod settings;
mod tools;

pub use check::{CheckStatus, format_checks};
pub use environment::check_environment;
pub use settings::{SettingRow, format_settings, list_settings};
