//! The `[nightly]` table.

use super::setting::SETTINGS_FILE_NAME;
use crate::system::error::UsageError;
use serde::Deserialize;
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NightlySection {
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub targets: Vec<String>,
    /// The GPU targets. One compile of each translation unit builds all of them.
    pub architectures: Vec<String>,
    pub repeat: Option<NonZeroU32>,
    /// The directory of the database, reports and profiles, relative to the project root.
    pub history: Option<PathBuf>,
    pub keep_days: Option<NonZeroU32>,
    /// The number of runs per target whose full profiles are retained.
    pub keep_profiles: Option<NonZeroU32>,
    /// A shell command to run when a regression is found.
    pub on_regression: Option<String>,
}

impl NightlySection {
    /// Returns the distinct names in `requested`, or in `self.targets` if `requested` is empty.
    pub fn select_targets(&self, requested: &[String]) -> Result<Vec<String>, UsageError> {
        let mut targets = Vec::<String>::new();
        for target in if requested.is_empty() { &self.targets } else { requested } {
            targets.extend(Some(target.trim().to_owned()).filter(|name| !name.is_empty() && !targets.contains(name)));
        }
        if targets.is_empty() {
            return Err(UsageError(format!(
                "there is no target to profile; pass TARGET, or add to {SETTINGS_FILE_NAME}:\n    [nightly]\n    targets = [\"NAME\"]"
            )));
        }
        Ok(targets)
    }
}
