//! Resolves the settings. In order of precedence, they come from flags, environment variables,
//! `ck-build-analysis.toml` and the project preset.

mod budget_patterns;
mod budgets;
mod build;
mod ci;
mod container;
mod define;
mod file;
mod flags;
mod nightly;
mod project;
mod quantity;
mod recorded;
mod setting;

pub use budgets::{Budgets, Limits};
pub use build::{BUILD_TYPE_VARIABLE, BuildSettings, BuildSystemKind};
pub use container::ContainerSettings;
pub use define::Define;
pub use file::{KeepTraces, SettingsFile};
pub use flags::{BuildFlags, CmakeFlags, ContainerFlags, parse_granularity};
pub use project::{Project, WORK_DIRECTORY_NAME};
pub use quantity::{Threshold, parse_duration};
pub use recorded::{COMPILER_VARIABLES, iter_first_configure_variables};
pub use setting::{Origin, SETTINGS_FILE_NAME, Setting, read_environment_setting};
