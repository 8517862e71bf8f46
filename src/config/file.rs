//! The TOML schema that presets and `ck-build-analysis.toml` share.

use super::budgets::Budgets;
use super::ci::CiSection;
use super::define::CmakeValue;
use super::nightly::NightlySection;
use crate::system::error::UsageError;
use crate::system::spelling::format_suggestions;
use ck_build_profile::profile::CodeSection;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::num::NonZeroU32;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SettingsFile {
    /// The name of a preset.
    pub name: String,
    /// A preset applies to a directory that contains any of these files.
    pub markers: Vec<String>,
    /// In a project's file: the base preset, which overrides detection by `markers`.
    pub project: Option<String>,
    pub build: BuildSection,
    pub workspace: WorkspaceSection,
    pub code: CodeSection,
    pub ci: CiSection,
    pub budgets: Budgets,
    pub nightly: NightlySection,
    pub optimize: OptimizeSection,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OptimizeSection {
    /// A shell command that runs in the scratch build directory, and that each accepted fix must pass.
    pub test_command: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BuildSection {
    /// A shell command that builds the project from a clean checkout, in place of CMake or Meson.
    pub command: Option<String>,
    pub host: Option<bool>,
    pub image: Option<String>,
    pub container: Option<String>,
    pub seccomp_unconfined: Option<bool>,
    pub cmake_preset: Option<String>,
    pub config: Option<String>,
    /// The C++ compiler.
    pub compiler: Option<String>,
    pub defines: BTreeMap<String, CmakeValue>,
    pub gpu: Option<String>,
    /// The GPU target to use if none is set or detected.
    pub gpu_fallback: Option<String>,
    /// The CMake variables that receive each vendor's GPU targets. An empty list disables that vendor.
    pub rocm_variables: Vec<String>,
    pub cuda_variables: Vec<String>,
    pub granularity: Option<u32>,
    pub jobs: Option<NonZeroU32>,
    pub keep_traces: Option<KeepTraces>,
}

/// The project's variable and CTest labels behind `--dtypes`, `--smoke` and `--regression`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceSection {
    pub dtypes_variable: String,
    pub smoke_label: String,
    pub regression_label: String,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeepTraces {
    Raw,
    Zstd,
    None,
}

/// One parsed settings file. `table` holds the same content as `settings`, for [`merge_tables`].
#[derive(Debug, Clone, Default)]
pub(super) struct Layer {
    pub settings: SettingsFile,
    pub table: toml::Table,
}

impl Layer {
    pub fn parse(text: &str, display_name: &str) -> Result<Self, UsageError> {
        let parse_layer = || Ok(Self { settings: toml::from_str(text)?, table: toml::from_str(text)? });
        parse_layer().map_err(|error: toml::de::Error| {
            let preceding_text = &text[..error.span().map_or(0, |span| span.start)];
            let line_number = preceding_text.matches('\n').count() + 1;
            // A lone carriage return is invalid in TOML, and printing one would overwrite the message.
            let line_text =
                text.lines().nth(line_number - 1).and_then(|line| line.split('\r').next()).unwrap_or_default();
            let error_character = text[preceding_text.len()..].chars().next();
            let message = match error_character.filter(|character| character.is_whitespace() && !character.is_ascii()) {
                Some(space) => {
                    format!("the character U+{:04X} is not valid here; replace it with a plain space", space as u32)
                }
                None => rewrite_serde_message(error.message()),
            };
            UsageError(format!("{display_name}, line {line_number}: {message}\n    {}", line_text.trim()))
        })
    }
}

/// Replaces the Rust type names in serde's `message`, and the list of all keys after an unknown one with the closest
/// matches.
fn rewrite_serde_message(message: &str) -> String {
    let Some(rest) = message.strip_prefix("unknown field ") else {
        return message
            .replace("expected u32", "expected a non-negative integer without quotes")
            .replace("expected a nonzero u32", "expected a positive integer without quotes");
    };
    let mut names = rest.split('`').skip(1).step_by(2);
    let unknown_key = names.next().unwrap_or_default();
    match format_suggestions(unknown_key, names) {
        hint if hint.is_empty() => format!("unknown key {rest}"),
        hint => format!("unknown key `{unknown_key}`{hint}"),
    }
}

/// Merges `overrides` into `base` recursively. A value in `overrides` replaces the one in `base`.
pub(super) fn merge_tables(base: &mut toml::Table, overrides: &toml::Table) {
    for (key, value) in overrides {
        match (base.get_mut(key), value) {
            (Some(toml::Value::Table(base)), toml::Value::Table(overrides)) => merge_tables(base, overrides),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_errors_name_their_cause() {
        for (text, expected) in [
            ("[build]\ncompiler =\u{a0}\"clang++\"", "line 2: the character U+00A0"),
            ("[build]\ngranularity = \"10\"", "expected a non-negative integer without quotes"),
            ("[build]\njobs = 0", "expected a positive integer"),
            ("[build]\rjobs = 1\r", "carriage return"),
        ] {
            let message = Layer::parse(text, "settings.toml").unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains('\r'), "{message}");
        }
    }
}
