//! Helpers that configure nightly runs and read their history.

use crate::support::Sandbox;
use serde_json::Value;

/// Appends `settings` to the project's settings file.
pub fn add_settings(sandbox: &Sandbox, settings: &str) {
    sandbox.write_file("ck-build-analysis.toml", sandbox.read_file("ck-build-analysis.toml") + settings);
}

/// Returns the JSON of `history` for the target `app`.
pub fn read_trends(sandbox: &Sandbox) -> Value {
    sandbox.run_cli(&["history", "app", "--json", "-"]).assert_success().parse_json()["targets"][0].clone()
}
