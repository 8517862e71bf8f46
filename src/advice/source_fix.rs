//! What the fixes that edit C++ sources share: access to the editable files, and the diff that `advise` shows.

use super::context::Context;
use super::fix::Fix;
use super::item::Advice;
use crate::document::snippet::{Language, Snippet};
use crate::fix::{SourceFile, compose_edits, format_patch};
use crate::includes::GraphFile;
use std::collections::BTreeSet;

const MAX_SNIPPET_LINES: usize = 60;

/// Returns `None` for a system file, a generated file, and a file that is unreadable or outside the project.
pub(super) fn open_editable_file(context: &Context, file: &GraphFile) -> Option<SourceFile> {
    let path = context.source_reader.to_project_relative(&file.path).filter(|_| is_editable(context, file))?;
    Some(SourceFile { path: path.into(), content: file.get_text().to_vec() })
}

pub(super) fn is_editable(context: &Context, file: &GraphFile) -> bool {
    !file.is_system && context.source_reader.to_project_relative(&file.path).is_some() && file.is_readable()
}

/// Returns the path of `file` relative to the project, or its full path if it is outside the project.
pub(super) fn get_display_path<'f>(context: &Context, file: &'f GraphFile) -> &'f str {
    context.source_reader.to_project_relative(&file.path).unwrap_or(&file.path)
}

pub(super) fn format_location(context: &Context, file: &GraphFile, line: u32) -> String {
    format!("{}:{line}", get_display_path(context, file))
}

pub(super) fn list_unit_keys(context: &Context, unit_indexes: impl IntoIterator<Item = usize>) -> Vec<String> {
    let unit_indexes = BTreeSet::from_iter(unit_indexes).into_iter();
    unit_indexes.map(|unit_index| context.profile.units[unit_index].key.clone()).collect()
}

/// Returns `item` with `fix`, and with the start of the fix's diff as its snippet.
pub(super) fn attach_fix(context: &Context, item: Advice, fix: Fix) -> Advice {
    let changes = context.source_reader.iter_source_roots().find_map(|root| compose_edits(root, &fix.edits).ok());
    let snippet = changes.map(|changes| {
        let patch = format_patch(&changes);
        let patch = String::from_utf8_lossy(&patch);
        let mut lines: Vec<String> = patch.lines().take(MAX_SNIPPET_LINES).map(String::from).collect();
        let omitted_count = patch.lines().count() - lines.len();
        lines
            .extend((omitted_count > 0).then(|| format!("... {omitted_count} more lines; `optimize` writes them all")));
        Snippet::new(Language::Diff, lines.join("\n"))
    });
    Advice { snippet, fix: Some(fix), ..item }
}

/// Returns `lines`, which end with a line feed, inside the namespaces of `scope`. The result is valid C++11.
pub(super) fn enclose_in_namespaces(scope: &str, lines: &str) -> String {
    let names = scope.rsplit("::").filter(|name| !name.is_empty());
    names.fold(lines.to_owned(), |inner, name| format!("namespace {name} {{\n{inner}}}  // namespace {name}\n"))
}
