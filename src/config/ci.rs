//! The `[ci]` table: project settings for `summarize`, `export perfetto` and `ci`.

use super::define::CmakeValue;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CiSection {
    /// The default of `--scope-filter`.
    pub scope_filter: String,
    /// Maps a path prefix to its replacement in Perfetto event names.
    pub shorten_paths: BTreeMap<String, String>,
    /// The identifier in a comment's hidden first line, which CI uses to find and update the comment.
    pub comment_marker: Option<String>,
    pub comment_title: Option<String>,
    /// In a preset: `comment_marker` and `comment_title` also apply when `ci comment` runs outside any project.
    pub comment_without_project: bool,
    /// The default of `ci bench --target`.
    pub targets: Vec<String>,
    pub defines: BTreeMap<String, CmakeValue>,
    /// The defines that `--pedantic` adds to `defines`.
    pub pedantic_defines: BTreeMap<String, CmakeValue>,
    /// The defines that `--enable-tile` adds to `defines`.
    pub tile_defines: BTreeMap<String, CmakeValue>,
    /// The default of `ci bench --cxx`, for a project that uses one compiler both for C++ and as nvcc's host compiler.
    pub cxx: Option<String>,
    /// The environment variable that holds INFIX in the build directory `build/INFIX/PRESET`.
    pub build_infix_variable: Option<String>,
    /// Files and directories that the baseline takes from the current checkout, so that both builds are measured the
    /// same way.
    pub baseline_links: Vec<String>,
}
