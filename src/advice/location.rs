//! Finds the file and line in the project's own code to which an item refers.

use super::context::Context;
use super::indirect_cost::PassTimes;
use crate::attribution::{Role, format_location};
use crate::syntax::SyntaxTree;
use ck_build_profile::profile::NameId;

/// Returns `file:line` for `definition`, unless it is in system code.
pub(super) fn format_editable_location(context: &Context, definition: Option<(NameId, u32)>) -> Option<String> {
    let is_editable =
        |&(file, _): &(NameId, u32)| context.ownership.classify_file(context.profile.get_name(file)) != Role::System;
    Some(format_location(context.profile, definition.filter(is_editable)?))
}

/// Returns the source of the unit with the largest of `pass_times`, for traces that record no definitions.
pub(super) fn locate_main_unit(context: &Context, pass_times: &PassTimes) -> Option<String> {
    let (sampled, _) = pass_times.iter().max_by_key(|(_, time_us)| time_us)?;
    context.profile.units[sampled.unit_index].source.clone()
}

/// Returns the source of the unit at `unit_index`, with the line of the function `name` if that file defines it.
pub(super) fn locate_function(context: &Context, unit_index: usize, name: &str) -> Option<String> {
    let (unit, reader) = (&context.profile.units[unit_index], context.source_reader);
    let source = unit.source.as_ref()?;
    let text = reader.find_source_path(unit).and_then(|path| reader.read_file(&path)).unwrap_or_default();
    let functions = SyntaxTree::parse_outline(&text).list_functions();
    Some(match functions.iter().find(|function| function.format_qualified_name() == name) {
        Some(function) => format!("{source}:{}", function.line),
        None => source.clone(),
    })
}
