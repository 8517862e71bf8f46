//! Spells the explicit instantiation of a function or a class.

use super::candidate::{Candidate, Definition, ExecutionSpace};
use super::definition::split_components;
use crate::advice::context::Context;
use crate::advice::source_fix::enclose_in_namespaces;
use crate::includes::IncludeGraph;
use crate::syntax::{DeclarationKind, FunctionDefinition};
use ck_build_profile::symbol::parse_argument_lists;
use regex::{Captures, Regex};
use std::sync::LazyLock;

#[derive(Debug, Clone)]
pub(super) struct Spelling {
    /// The namespace in which the names of `declaration` are valid.
    scope: String,
    declaration: String,
}

impl Spelling {
    /// `keywords` is `template` or `extern template`.
    pub fn format_statement(&self, keywords: &str) -> String {
        enclose_in_namespaces(&self.scope, &format!("{keywords} {};\n", self.declaration))
    }
}

pub(super) fn describe_gpu_caveat(candidate: &Candidate) -> Option<&'static str> {
    match candidate.execution_space {
        ExecutionSpace::Unknown if candidate.is_class => Some(
            "Apply this change only to host functions. Device code cannot call a function in another translation unit.",
        ),
        ExecutionSpace::Unknown => Some(
            "If it is a kernel, write `__global__` after `template`. If it is a device function, do not apply this change.",
        ),
        _ => {
            (candidate.is_gpu_code() && candidate.is_class).then_some("The class's device functions must stay inline.")
        }
    }
}

/// Returns the spellings of `candidate`, the most readable first. The last one needs no signature.
pub(super) fn list_spellings(context: &Context, graph: &IncludeGraph, candidate: &Candidate) -> Vec<Spelling> {
    let name = &candidate.name;
    let at_global_scope = |declaration| Spelling { scope: String::new(), declaration };
    if candidate.is_class {
        return vec![at_global_scope(format!("{} {name}", find_class_key(context, graph, candidate)))];
    }
    let attribute = if candidate.execution_space == ExecutionSpace::Kernel { "__global__ " } else { "" };
    let with_signature = candidate.definition.as_ref().and_then(|Definition { function, .. }| {
        Some(Spelling {
            scope: function.scope.clone(),
            declaration: format!("{attribute}{}", substitute_arguments(function, name)?),
        })
    });
    with_signature.into_iter().chain([at_global_scope(format!("{attribute}decltype({name}) {name}"))]).collect()
}

/// Returns the signature of `function` for the template arguments in `name`. Returns `None` if replacing the template
/// parameters as text could change the meaning, as `const T` does for a pointer.
fn substitute_arguments(function: &FunctionDefinition, name: &str) -> Option<String> {
    static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:::)?\w+").expect("the pattern is valid"));
    let (arguments, parameters) = (parse_argument_lists(name).pop()?, &function.template_parameters);
    let is_simple = arguments.len() == parameters.len()
        && !arguments.iter().any(|argument| argument.contains(['*', '&', '[', '(']) || argument.starts_with("const "))
        && !parameters.iter().any(|parameter| parameter.is_pack)
        && !function.name.starts_with("operator");
    let substitute = |text: &str| {
        let find_argument = |identifier: &Captures| {
            let index = parameters.iter().position(|parameter| parameter.name.as_deref() == Some(&identifier[0]));
            index.map_or(&identifier[0], |index| arguments[index]).to_owned()
        };
        IDENTIFIER.replace_all(text, find_argument).into_owned()
    };
    is_simple.then(|| {
        let types: Vec<_> = function.parameters.iter().map(|parameter| substitute(&parameter.type_name)).collect();
        format!(
            "{} {}<{}>({})",
            substitute(&function.return_type),
            function.name,
            arguments.join(", "),
            types.join(", ")
        )
    })
}

/// Returns `class`, `struct` or `union`. A mismatched key is an error for a union, and otherwise a `-Wall` warning.
fn find_class_key<'g>(context: &Context, graph: &'g IncludeGraph, candidate: &Candidate) -> &'g str {
    let name = split_components(&candidate.name).pop().unwrap_or_default();
    let traced = context.ownership.get_definition(candidate.get_family());
    let traced_file = traced.and_then(|(path, _)| graph.find_file(context.profile.get_name(path)));
    let unit_files = graph.list_dependencies(graph.source_indexes[candidate.occurrences[0].0.unit_index]);
    let files =
        traced_file.into_iter().chain(unit_files).map(|index| &graph.files[index]).filter(|file| !file.is_system);
    let mut declarations = files.flat_map(|file| file.find_declarations(&name));
    let class = declarations.find(|declaration| declaration.kind == DeclarationKind::Class);
    class.map_or("class /* or struct, to match the definition */", |class| &class.signature)
}

/// Restores the space in `operator< <long>`, which clang prints as `operator<<long>`.
pub(super) fn fix_operator_spacing(name: String) -> String {
    match name.split_once("operator<<") {
        Some((scope, arguments)) if arguments.ends_with('>') && !arguments.starts_with(['<', '=']) => {
            format!("{scope}operator< <{arguments}")
        }
        _ => name,
    }
}
