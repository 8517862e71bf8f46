//! Formats source locations for display.

use ck_build_profile::profile::{NameId, Profile};

/// Returns `file:line`, with `file` relative to the source directory if that directory contains `file`.
pub fn format_location(profile: &Profile, (file, line): (NameId, u32)) -> String {
    format!("{}:{line}", profile.get_path_mapper().to_source_relative(profile.get_name(file)))
}
