//! Decides whether a macro that is defined on the command line can change a unit.

use super::clashes::is_standard_macro;
use super::context::Context;
use crate::attribution::Role;
use crate::syntax::collect_identifiers;
use anyhow::Result;
use ck_build_profile::profile::{Profile, Unit};
use foldhash::{HashMap, HashSet};
use std::collections::BTreeSet;

/// The identifiers of each file that was read, by path. `None` if the file is not readable.
#[derive(Default)]
pub(super) struct MacroUsage(HashMap<String, Option<HashSet<String>>>);

impl MacroUsage {
    /// Whether the source or a project header of `unit` can use the macro of `definition`, which is `NAME` or
    /// `NAME=VALUE`. `headers` are those of `unit`.
    pub fn is_used(&mut self, context: &Context, unit: &Unit, headers: &BTreeSet<&str>, definition: &str) -> bool {
        let (reader, name) = (context.source_reader, definition.split(['=', '(']).next().unwrap_or(definition));
        let source_path = reader.find_source_path(unit).unwrap_or_default();
        let project_headers =
            headers.iter().copied().filter(|path| context.ownership.classify_file(path) != Role::System);
        let has_name = |path: &str| {
            let read_identifiers = || reader.read_file(path).map(|text| collect_identifiers(&text));
            self.0
                .entry(path.to_owned())
                .or_insert_with(read_identifiers)
                .as_ref()
                .is_none_or(|names| names.contains(name))
        };
        unit.passes.is_empty() || is_standard_macro(name) || project_headers.chain([&*source_path]).any(has_name)
    }
}

/// Returns the paths of the headers that any pass of `unit` reads.
pub(super) fn list_headers<'p>(profile: &'p Profile, unit: &Unit) -> Result<BTreeSet<&'p str>> {
    let mut headers = BTreeSet::new();
    for pass in &unit.passes {
        headers.extend(profile.load_include_edges(pass)?.iter().map(|edge| profile.get_name(edge.header)));
    }
    Ok(headers)
}
