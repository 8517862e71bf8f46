//! Reads a function template's definition, which shows what a trace does not: its specifiers and its signature.

use super::candidate::{Definition, ExecutionSpace, Occurrence};
use crate::advice::context::Context;
use crate::includes::IncludeGraph;
use crate::syntax::{FunctionDefinition, SyntaxTree};
use anyhow::Result;
use ck_build_profile::profile::{HOST, NameId, Template};
use ck_build_profile::symbol::append_template_name;

/// Returns `None` if no readable file of the project defines the function `name`. The trace can name the file of a mere
/// declaration, or no file, so the unit's other files are searched too.
pub(super) fn find_definition(
    context: &Context,
    graph: &mut IncludeGraph,
    (sampled, instance): &Occurrence,
    name: &str,
) -> Result<Option<Definition>> {
    let traced = context.profile.load_rows::<Template<NameId>>(sampled.pass)?[instance.template as usize].definition;
    let traced = traced.map(|(path, line)| (graph.add_file(&context.ownership, context.profile.get_name(path)), line));
    let components = split_components(name);
    let [scopes @ .., function_name] = &components[..] else { return Ok(None) };
    let find_in_file = |file_index: usize| {
        let file = &graph.files[file_index];
        if file.is_system || !file.has_identifier(crate::syntax::iter_identifiers(function_name.as_bytes()).next()?) {
            return None;
        }
        let functions = SyntaxTree::parse(file.get_text()).list_functions().into_iter().filter(|function| {
            let innermost_scope = function.scope.rsplit("::").next().unwrap_or_default();
            function.is_template
                && function.name.replace(' ', "") == *function_name
                && (innermost_scope.is_empty() || scopes.iter().any(|scope| scope == innermost_scope))
        });
        let mut functions: Vec<_> = functions.collect();
        let is_traced = |function: &FunctionDefinition| {
            traced.is_some_and(|(index, line)| index == file_index && function.lines.contains(&line))
        };
        let function_index = functions.iter().position(is_traced).or((functions.len() == 1).then_some(0))?;
        Some(Definition { file_index, function: functions.swap_remove(function_index) })
    };
    let unit_files = graph.list_dependencies(graph.source_indexes[sampled.unit_index]);
    Ok(traced.map(|(index, _)| index).into_iter().chain(unit_files).find_map(find_in_file))
}

/// Returns the scopes of `name` and its last component, without template arguments.
pub(super) fn split_components(name: &str) -> Vec<String> {
    let mut template = String::new();
    append_template_name(name, &mut template);
    template.split("::").map(|component| component.trim_end_matches("<>").trim_end().to_owned()).collect()
}

/// Compilers instantiate an inline function in spite of `extern template`, and a static function has no linkage.
pub(super) fn can_be_extern(function: &FunctionDefinition) -> bool {
    let is_excluded = |specifier: &String| {
        matches!(&**specifier, "static" | "auto")
            || ["inline", "constexpr", "consteval"].iter().any(|word| specifier.to_lowercase().contains(word))
    };
    !function.is_in_class && !function.specifiers.iter().any(is_excluded)
}

pub(super) fn detect_execution_space(occurrences: &[Occurrence], definition: Option<&Definition>) -> ExecutionSpace {
    if occurrences.iter().all(|(sampled, _)| sampled.pass.arch == HOST) {
        return ExecutionSpace::Host;
    }
    let Some(Definition { function: FunctionDefinition { specifiers, .. }, .. }) = definition else {
        return ExecutionSpace::Unknown;
    };
    // Libraries wrap the attributes in macros, whose names usually contain the attribute's name.
    let contains_any = |patterns: &[&str]| {
        patterns.iter().any(|pattern| specifiers.iter().any(|specifier| specifier.contains(pattern)))
    };
    let has_macro = specifiers.iter().any(|specifier| specifier.len() > 1 && !specifier.contains(char::is_lowercase));
    if contains_any(&["global", "_KERNEL", "_GLOBAL"]) {
        ExecutionSpace::Kernel
    } else if contains_any(&["__device__", "DEVICE"]) {
        ExecutionSpace::Device
    } else if has_macro && !contains_any(&["HOST"]) {
        ExecutionSpace::Unknown
    } else {
        ExecutionSpace::Host
    }
}
