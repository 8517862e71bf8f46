//! A position in a `CMakeLists.txt` at which new commands can refer to a set of targets.

use super::code::{CodeWriter, Style, quote_argument};
use super::script::{Command, Script};
use crate::advice::fix::Fix;
use crate::advice::item::Advice;
use crate::document::quote_code;
use crate::document::snippet::{Language, Snippet};
use crate::fix::{FileEdit, Replacement};
use ck_build_profile::profile::{Profile, Root};
use std::path::Path;
use std::sync::Arc;

/// The version of CMake that added `TARGET_DIRECTORY` to `set_source_files_properties`.
const TARGET_DIRECTORY_VERSION: (u32, u32) = (3, 18);

#[derive(Debug, Clone)]
pub struct Insertion {
    pub script: Arc<Script>,
    /// The byte range of the statement that the new commands follow.
    pub(super) statement: std::ops::Range<usize>,
    /// The directory of `script` in the build directory.
    pub(super) binary_directory: String,
    pub(super) minimum_version: (u32, u32),
    /// Whether the targets exist whenever CMake reaches this position.
    pub is_target_certain: bool,
    /// Whether another directory creates a target. Source file properties belong to that directory.
    pub is_target_foreign: bool,
}

impl Insertion {
    /// Returns `file:line` of the statement that the new commands follow.
    pub fn format_location(&self) -> String {
        let file = &self.script.file;
        format!("{}:{}", file.path.display(), file.compute_line_number(self.statement.end.saturating_sub(1)))
    }

    /// Returns the position after `command` of the same script, under the conditions of that command.
    pub fn move_after_command(&self, command: &Command) -> Self {
        Self { statement: command.range.clone(), ..self.clone() }
    }

    /// Moves the position after each later top-level statement with a command that satisfies `predicate`.
    pub fn skip_commands(mut self, predicate: impl Fn(&Command) -> bool) -> Self {
        let command = self.script.iter_executed_commands().rfind(|command| predicate(command));
        if let Some(range) = command.map(Command::get_statement_range).filter(|range| range.end > self.statement.end) {
            let blocks = self.script.commands.iter().filter_map(|command| command.scope.outer_block.as_ref());
            self.is_target_certain &= !blocks.into_iter().any(|block| block.contains(&self.statement.start));
            self.statement = range;
        }
        self
    }

    pub fn create_writer(&self) -> CodeWriter {
        CodeWriter::new(Style::from_script(&self.script))
    }

    /// Returns the conditions under which code is valid that names `targets` and needs CMake `version`.
    pub fn list_conditions(&self, targets: &[&str], version: (u32, u32)) -> Vec<String> {
        let (major, minor) = if self.is_target_foreign { version.max(TARGET_DIRECTORY_VERSION) } else { version };
        let uncertain_targets = targets.iter().filter(|_| !self.is_target_certain);
        let version_condition =
            ((major, minor) > self.minimum_version).then(|| format!("NOT CMAKE_VERSION VERSION_LESS {major}.{minor}"));
        uncertain_targets.map(|target| format!("TARGET {target}")).chain(version_condition).collect()
    }

    /// Returns the arguments that end a `set_source_files_properties` command for sources of `target`.
    pub fn format_source_property(&self, target: &str, property: &str) -> String {
        let scope = if self.is_target_foreign { format!("TARGET_DIRECTORY {target} ") } else { String::new() };
        format!("{scope}PROPERTIES {property}")
    }

    /// Returns the argument that names the file `path`, which is a path as the compiler saw it.
    pub fn format_path(&self, profile: &Profile, path: &str) -> String {
        let source_directory = self.script.file.path.parent().unwrap_or(Path::new("")).to_string_lossy();
        match profile.get_path_mapper().split_root(path) {
            Some((Root::Source, path)) => quote_argument("", &compute_relative_path(&source_directory, path)),
            Some((Root::Build, path)) => {
                quote_argument("${CMAKE_CURRENT_BINARY_DIR}/", &compute_relative_path(&self.binary_directory, path))
            }
            None => quote_argument("", path),
        }
    }

    /// Returns the replacement that inserts `code` as a paragraph, with the indentation of the preceding statement.
    pub fn create_replacement(&self, code: &str) -> Replacement {
        let file = &self.script.file;
        let indentation = file.get_indentation(self.statement.start);
        let lines: String = code.lines().map(|line| format!("{indentation}{line}\n")).collect();
        file.insert_lines_after(self.statement.end.saturating_sub(1), &format!("\n{lines}"))
    }

    pub fn create_edit(&self, code: &str) -> FileEdit {
        self.script.file.create_edit([self.create_replacement(code)])
    }
}

/// Completes `item` with the `code` that belongs at `insertion`, and with the `fix` that inserts it.
pub fn attach_code(item: Advice, insertion: Option<&Insertion>, code: String, fix: Option<Fix>) -> Advice {
    let location = insertion.map(Insertion::format_location);
    let position = location.as_deref().map_or("the target's definition in `CMakeLists.txt`".into(), quote_code);
    let change = format!("Add this code after {position}. {}", item.change.as_str()).into();
    Advice { location, change, snippet: Some(Snippet::new(Language::Cmake, code)), fix, ..item }
}

/// Both `directory` and `path` are normalized, and relative to the same root.
fn compute_relative_path(directory: &str, path: &str) -> String {
    let [directory, path] =
        [directory, path].map(|text| Vec::from_iter(text.split('/').filter(|name| !name.is_empty())));
    let common_count = directory.iter().zip(&path).take_while(|(left, right)| left == right).count();
    "../".repeat(directory.len() - common_count) + &path[common_count..].join("/")
}
