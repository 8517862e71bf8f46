//! Converts a plan to edits that follow each file's order of `#include` directives.

use super::plan::{Additions, Plan};
use crate::advice::context::Context;
use crate::advice::source_fix::{enclose_in_namespaces, open_editable_file};
use crate::fix::{FileEdit, Replacement, SourceFile};
use crate::includes::{GraphFile, get_file_stem};
use crate::syntax::{Declaration, Directive, DirectiveKind, has_include_guard};
use regex::bytes::Regex;

/// Returns `None` if a file that `plan` changes is not editable.
pub(super) fn create_edits(context: &Context, plan: &Plan) -> Option<Vec<FileEdit>> {
    let others = plan.additions.keys().copied().filter(|&index| index != plan.edge.includer);
    let create_edit = |index: usize| {
        let graph_file = &plan.graph.files[index];
        let file = open_editable_file(context, graph_file)?;
        let mut replacements =
            plan.additions.get(&index).map_or(Vec::new(), |additions| insert_additions(&file, graph_file, additions));
        if index == plan.edge.includer {
            replacements.push(remove_directive(&file, plan.directive, &replacements));
        }
        Some(file.create_edit(replacements))
    };
    [plan.edge.includer].into_iter().chain(others).map(create_edit).collect()
}

/// Also removes one of two blank lines around `directive`, unless one of `insertions` comes between them.
fn remove_directive(file: &SourceFile, directive: &Directive, insertions: &[Replacement]) -> Replacement {
    let mut range = file.find_line_range(directive.range.start).start..file.find_line_range(directive.range.end).end;
    let is_blank = |offset: usize| file.content[file.find_line_range(offset)].trim_ascii().is_empty();
    let is_replaced = insertions.iter().any(|insertion| (range.start..=range.end).contains(&insertion.range.start));
    if !is_replaced && (directive.line == 1 || is_blank(range.start - 1)) && is_blank(range.end) {
        range.end = file.find_line_range(range.end).end;
    }
    file.replace_range(range, "")
}

fn insert_additions(file: &SourceFile, graph_file: &GraphFile, additions: &Additions) -> Vec<Replacement> {
    let first_line = graph_file.get_declarations().iter().map(|declaration| declaration.line).min().unwrap_or(u32::MAX);
    let leading: Vec<&Directive> = graph_file
        .get_directives()
        .iter()
        .filter(|directive| directive.depth == 0 && directive.line < first_line)
        .collect();
    let includes: Vec<&Directive> =
        leading.iter().copied().filter(|directive| directive.get_included_name().is_some()).collect();
    // Without an `#include`, lines go after the include guard or at the start of the file.
    let guard =
        leading.iter().find(|directive| matches!(directive.kind, DirectiveKind::Define | DirectiveKind::Pragma));
    let last_directive = includes.last().or(guard.filter(|_| has_include_guard(&file.content)));
    let append_lines = |lines: &str| match last_directive {
        Some(directive) => file.insert_lines_after(directive.range.end, lines),
        None => file.insert_lines_before(0, lines),
    };
    let insert_include = |name: &str| {
        let line = format!("#include {name}\n");
        match find_neighbor(graph_file, &includes, name) {
            Some(next) if *next.argument > *name => file.insert_lines_before(next.range.start, &line),
            Some(previous) => file.insert_lines_after(previous.range.end, &line),
            None => append_lines(&line),
        }
    };
    let mut replacements: Vec<_> = additions.includes.iter().map(|include| insert_include(&include.name)).collect();
    for classes in additions.forward_declarations.chunk_by(|a, b| a.scope == b.scope) {
        let format_class = |class: &&Declaration| format!("{} {};\n", class.signature, class.name);
        let (scope, lines) = (&classes[0].scope, classes.iter().map(format_class).collect::<String>());
        replacements.push(match find_namespace_opening(file, scope) {
            Some(offset) => file.insert_lines_after(offset, &format!("\n{lines}")),
            None => append_lines(&format!("\n{}", enclose_in_namespaces(scope, &lines))),
        });
    }
    replacements
}

/// Returns the directive next to which `name` belongs: the first of its group that sorts after `name`, or else the last
/// of its group. The groups are C++ standard headers, other angled headers and quoted headers.
fn find_neighbor<'d>(file: &GraphFile, includes: &[&'d Directive], name: &str) -> Option<&'d Directive> {
    let is_own_header =
        |directive: &Directive| directive.get_included_name().map(get_file_stem) == Some(get_file_stem(&file.path));
    let get_group = |name: &str| (name.starts_with('<'), name.contains('.'));
    let find_in_group = |is_member: &dyn Fn(&Directive) -> bool| {
        let mut group = includes.iter().copied().filter(|directive| !is_own_header(directive) && is_member(directive));
        group.clone().find(|directive| *directive.argument > *name).or_else(|| group.next_back())
    };
    find_in_group(&|directive| get_group(&directive.argument) == get_group(name))
        .or_else(|| find_in_group(&|directive| directive.is_angled() == name.starts_with('<')))
}

/// Returns the offset of the brace that opens `scope`, if `scope` is the first namespace in `file`.
fn find_namespace_opening(file: &SourceFile, scope: &str) -> Option<usize> {
    let names: Vec<_> = scope.split("::").map(regex::escape).collect();
    let pattern = format!(r"(?m-u)^namespace(?: +{}\s*(\{{)\r?$)?", names.join(r"(?:::|\s*\{\s*namespace +)"));
    Some(Regex::new(&pattern).ok()?.captures(&file.content).filter(|_| !scope.is_empty())?.get(1)?.start())
}
