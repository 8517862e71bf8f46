//! Places the `extern template` declaration in a header, and its definition in existing sources.

use super::candidate::{Candidate, Definition};
use super::declaration::Spelling;
use crate::advice::context::Context;
use crate::advice::fix::{Fix, Rejection, Reviser, RevisionContext};
use crate::advice::source_fix::{is_editable, list_unit_keys, open_editable_file};
use crate::fix::{FileEdit, FixKind, SourceFile};
use crate::includes::{IncludeGraph, get_file_stem, is_fragment};
use crate::syntax::{DirectiveKind, iter_identifiers, list_directives};
use ck_build_profile::symbol::parse_argument_lists;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The header for the declaration, and the units that include it and instantiate the template.
pub(super) struct Placement {
    pub header: usize,
    pub unit_indexes: BTreeSet<usize>,
}

/// Selects the header that the most of `unit_indexes` include, among those that see the template's definition and the
/// declarations of its arguments.
pub(super) fn select_header(
    context: &Context,
    graph: &IncludeGraph,
    name: &str,
    definition: &Definition,
    unit_indexes: &BTreeSet<usize>,
) -> Option<Placement> {
    const KEYWORDS: [&str; 13] = [
        "bool", "char", "const", "double", "false", "float", "int", "long", "short", "signed", "true", "unsigned",
        "void",
    ];
    let unit_files = graph.list_dependencies(graph.source_indexes[*unit_indexes.first()?]);
    let arguments = parse_argument_lists(name).into_iter().flatten();
    let names: BTreeSet<&str> = arguments
        .flat_map(|argument| iter_identifiers(argument.as_bytes()))
        .filter(|name| !KEYWORDS.contains(name))
        .collect();
    let list_defining_files = |name: &str| {
        let is_defining = |&index: &usize| {
            graph.files[index].find_declarations(name).iter().any(|declaration| declaration.is_definition)
        };
        unit_files.iter().copied().filter(is_defining).collect::<Vec<_>>()
    };
    let defining_files: Vec<_> = names.into_iter().map(list_defining_files).filter(|files| !files.is_empty()).collect();
    let headers = graph.list_dependents(definition.file_index).into_iter().filter(|&index| {
        let file = &graph.files[index];
        !file.is_source && !is_fragment(&file.path) && is_editable(context, file)
    });
    let placements = headers.filter_map(|header| {
        let dependencies = graph.list_dependencies(header);
        let sees_arguments =
            defining_files.iter().all(|files| files.iter().any(|index| dependencies.binary_search(index).is_ok()));
        let covered_units = graph.list_dependent_units(header).into_iter().filter(|index| unit_indexes.contains(index));
        sees_arguments.then(|| (Placement { header, unit_indexes: covered_units.collect() }, dependencies.len()))
    });
    placements
        .min_by_key(|(placement, dependency_count)| (Reverse(placement.unit_indexes.len()), *dependency_count))
        .map(|(placement, _)| placement)
}

/// The alternatives for one fix, each in the order in which they are tried.
#[derive(Debug, Clone)]
pub(super) struct Plan {
    header: SourceFile,
    spellings: Vec<Spelling>,
    /// Each element has the sources that get the definition.
    source_sets: Vec<Vec<SourceFile>>,
}

impl Plan {
    /// The definition goes in the header's own source, which every user is assumed to link. If there is none, or a link
    /// fails, it goes in one source of each target. Returns `None` if a target has only generated sources.
    pub fn new(
        context: &Context,
        graph: &IncludeGraph,
        candidate: &Candidate,
        placement: &Placement,
        spellings: Vec<Spelling>,
    ) -> Option<Self> {
        let (units, header) = (&context.profile.units, &graph.files[placement.header]);
        let get_source = |unit_index: usize| &graph.files[graph.source_indexes[unit_index]];
        let mut possible_units = graph.list_dependent_units(placement.header);
        possible_units.retain(|&index| {
            is_editable(context, get_source(index)) && (!candidate.is_gpu_code() || units[index].passes.len() > 1)
        });
        let is_own_source = |index: usize| get_file_stem(&get_source(index).path) == get_file_stem(&header.path);
        possible_units.sort_by_key(|&index| (!is_own_source(index), !placement.unit_indexes.contains(&index)));
        let targets: BTreeSet<_> = placement.unit_indexes.iter().map(|&index| &units[index].target).collect();
        let find_source = |target: &Option<String>| {
            possible_units
                .iter()
                .find(|&&index| units[index].target == *target)
                .map(|&index| graph.source_indexes[index])
        };
        let per_target: Option<BTreeSet<usize>> = targets.into_iter().map(find_source).collect();
        let own_source = possible_units
            .first()
            .filter(|&&index| is_own_source(index))
            .map(|&index| BTreeSet::from([graph.source_indexes[index]]));
        let open_sources = |indexes: BTreeSet<usize>| {
            indexes.into_iter().map(|index| open_editable_file(context, &graph.files[index])).collect()
        };
        let source_sets: Vec<_> = own_source.into_iter().chain(per_target).filter_map(open_sources).collect();
        let header = open_editable_file(context, header)?;
        (!source_sets.is_empty()).then_some(Self { header, spellings, source_sets })
    }

    pub fn get_source_count(&self) -> usize {
        self.source_sets[0].len()
    }

    pub fn into_fix(
        self,
        context: &Context,
        graph: &IncludeGraph,
        placement: &Placement,
        title: String,
        saving_us: u64,
    ) -> Fix {
        let unit_keys = list_unit_keys(context, graph.list_dependent_units(placement.header));
        let fix = Fix::new(FixKind::ExternTemplate, title, saving_us, self.create_edits());
        Fix { unit_keys, reviser: Some(Arc::new(self)), ..fix }
    }

    fn create_edits(&self) -> Vec<FileEdit> {
        let spelling = &self.spellings[0];
        let definitions =
            self.source_sets[0].iter().map(|source| append_lines(source, &spelling.format_statement("template")));
        [append_lines(&self.header, &spelling.format_statement("extern template"))]
            .into_iter()
            .chain(definitions)
            .collect()
    }
}

impl Reviser for Plan {
    fn revise_fix(&self, fix: &Fix, rejections: &[Rejection], _: &RevisionContext) -> Option<Fix> {
        let mut plan = self.clone();
        match rejections.first()? {
            Rejection::CompileError { .. } if plan.spellings.len() > 1 => _ = plan.spellings.remove(0),
            Rejection::LinkError { .. } if plan.source_sets.len() > 1 => _ = plan.source_sets.remove(0),
            _ => return None,
        }
        Some(Fix { edits: plan.create_edits(), reviser: Some(Arc::new(plan)), ..fix.clone() })
    }
}

/// Adds `lines` as a paragraph at the end of `file`, inside its include guard.
fn append_lines(file: &SourceFile, lines: &str) -> FileEdit {
    let directives = list_directives(&file.content);
    // Only a guard leaves the `#define` that follows it at depth 0.
    let mut pairs = directives.array_windows().skip_while(|[first, _]| first.kind == DirectiveKind::Pragma);
    let has_guard = pairs.next().is_some_and(|[opening, next]| {
        opening.opens_conditional() && next.kind == DirectiveKind::Define && next.depth == 0
    });
    let end = directives.last().filter(|_| has_guard).map_or(file.content.len(), |closing| closing.range.start);
    let last_code_offset = file.content[..end].trim_ascii_end().len();
    file.create_edit([file.insert_lines_after(last_code_offset, &format!("\n{lines}"))])
}
