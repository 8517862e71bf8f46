//! Finds the `[budgets]` patterns that match nothing in the project.

use super::budgets::Budgets;
use super::setting::SETTINGS_FILE_NAME;
use crate::system::error::UsageError;
use globset::GlobMatcher;
use regex::Regex;
use std::path::Path;
use std::sync::LazyLock;

impl Budgets {
    /// Returns the table name of each pattern that matches neither the `sources` and `targets` of a build
    /// nor a file or CMake target under `source_directory`. The latter include those that the build excludes.
    pub fn find_unmatched_patterns(
        &self,
        source_directory: &Path,
        sources: impl IntoIterator<Item = impl AsRef<Path>>,
        targets: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Vec<String> {
        let list_files = || {
            let entries = walkdir::WalkDir::new(source_directory).min_depth(1).into_iter();
            let visible_entries = entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
            visible_entries.flatten().filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path)
        };
        let relative_paths = list_files().filter_map(|path| Some(path.strip_prefix(source_directory).ok()?.to_owned()));
        let unit_globs = remove_matched_globs(remove_matched_globs(self.units.list_globs(), sources), relative_paths);
        let declared_targets = list_files().flat_map(|path| read_declared_targets(&path));
        let target_globs =
            remove_matched_globs(remove_matched_globs(self.targets.list_globs(), targets), declared_targets);
        let tables = [("units", unit_globs), ("targets", target_globs)];
        let format_table = |table: &str, glob: &GlobMatcher| format!("[budgets.{table}.{:?}]", glob.glob().glob());
        tables.iter().flat_map(|(table, globs)| globs.iter().map(|glob| format_table(table, glob))).collect()
    }

    /// Fails if [`Self::find_unmatched_patterns`] finds any pattern.
    pub fn check_patterns(
        &self,
        source_directory: &Path,
        sources: impl IntoIterator<Item = impl AsRef<Path>>,
        targets: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<(), UsageError> {
        match self.find_unmatched_patterns(source_directory, sources, targets).join(" or ") {
            tables if tables.is_empty() => Ok(()),
            tables => Err(UsageError(format!(
                "no source file or target of the project matches the budget {tables}; \
                 correct or remove it in {SETTINGS_FILE_NAME} (source paths start at the project root)"
            ))),
        }
    }
}

/// Returns the `globs` that match none of `names`. Stops iterating `names` once every glob has matched.
fn remove_matched_globs(
    mut globs: Vec<&GlobMatcher>,
    names: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Vec<&GlobMatcher> {
    let mut names = names.into_iter();
    while !globs.is_empty()
        && let Some(name) = names.next()
    {
        globs.retain(|glob| !glob.is_match(&name));
    }
    globs
}

/// Returns the first argument of each `add_*` command in a CMake file. CMake itself reports only the
/// targets that the current options and GPU targets enable.
fn read_declared_targets(path: &Path) -> Vec<String> {
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?im)^\s*(\w*add_\w+)\s*\(\s*"?([\w.+-]+)"#).expect("a valid pattern"));
    if !path.ends_with("CMakeLists.txt") && path.extension().is_none_or(|extension| extension != "cmake") {
        return Vec::new();
    }
    let text = crate::system::text::read_text(path).unwrap_or_default();
    let commands =
        COMMAND.captures_iter(&text).filter(|captures| !captures[1].eq_ignore_ascii_case("add_subdirectory"));
    commands.map(|captures| captures[2].to_owned()).collect()
}
