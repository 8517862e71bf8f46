//! Writes the preprocessor guard that keeps a kernel's body out of the host pass.

use crate::fix::{Replacement, SourceFile};
use crate::syntax::{Directive, DirectiveKind, FunctionDefinition, Parameter, SyntaxTree};
use regex::Regex;
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum GpuLanguage {
    Hip,
    Cuda,
}

impl GpuLanguage {
    /// Returns a condition that is false only in clang's host pass. The device macro alone would also empty the kernel
    /// for a compiler or a CPU emulation that never defines that macro.
    fn get_condition(self) -> &'static str {
        match self {
            Self::Hip => "!defined(__HIP__) || defined(__HIP_DEVICE_COMPILE__)",
            Self::Cuda => "!defined(__CUDA__) || defined(__CUDA_ARCH__)",
        }
    }
}

/// If `kernel` has an `#if` that admits the host pass and has an `#else`, returns the replacement that sends the host
/// pass to the `#else`. Line numbers do not change.
pub(super) fn tighten_guard(
    file: &SourceFile,
    tree: &SyntaxTree,
    kernel: &FunctionDefinition,
    language: GpuLanguage,
) -> Option<Replacement> {
    static HOST_TERM: LazyLock<Regex> = LazyLock::new(|| {
        let term =
            r"!\s*defined\s*(?:\(\s*MACRO\s*\)|MACRO)".replace("MACRO", "(?:__HIP_DEVICE_COMPILE__|__CUDA_ARCH__)");
        Regex::new(&format!(r"{term}\s*\|\|[ \t]?|[ \t]?\|\|\s*{term}")).expect("the pattern is valid")
    });
    let directives = list_body_directives(tree, kernel);
    let [opening, inner @ .., closing] = directives else { return None };
    let outer_kinds = inner.iter().filter(|directive| directive.depth == opening.depth).map(|directive| directive.kind);
    let outside = [kernel.body.start + 1..opening.range.start, closing.range.end..kernel.body.end - 1];
    let encloses_body = opening.kind == DirectiveKind::If
        && outer_kinds.eq([DirectiveKind::Else])
        && outside.into_iter().all(|range| tree.get_code(range).is_empty());
    let term = HOST_TERM.find(&opening.argument).filter(|_| encloses_body && opening.argument.is_ascii())?;
    let other_terms = HOST_TERM.replace(&opening.argument, "");
    let (start, end) = (opening.argument_range.start, opening.argument_range.end);
    let term_range = start + term.start()..start + term.end();
    // Only a device pass defines an AMD architecture's macro, so the other terms then exclude the host pass.
    let tests_only_architectures = !other_terms.contains('!')
        && crate::syntax::iter_identifiers(other_terms.as_bytes())
            .all(|name| name == "defined" || name.to_ascii_lowercase().starts_with("__gfx"));
    if tests_only_architectures && !file.content[term_range.clone()].contains(&b'\n') {
        return Some(file.replace_range(term_range, ""));
    }
    let separator = if file.content[start - 1].is_ascii_whitespace() { "" } else { " " };
    let prefix = format!("{separator}({}) && (", language.get_condition());
    Some(Replacement { range: start..end, text: [prefix.as_bytes(), &file.content[start..end], b")"].concat() })
}

/// Returns the replacements that enclose the body of `kernel` in a new `#if`. Its `#else` uses the parameters, for
/// `-Wunused-parameter`. Returns `None` if a directive in the body affects code outside the body.
pub(super) fn add_guard(
    file: &SourceFile,
    tree: &SyntaxTree,
    kernel: &FunctionDefinition,
    language: GpuLanguage,
) -> Option<[Replacement; 2]> {
    let mut depth = 0;
    let is_self_contained = list_body_directives(tree, kernel).iter().all(|directive| {
        let is_matched = depth > 0 || !directive.ends_branch();
        depth += i32::from(directive.opens_conditional()) - i32::from(directive.kind == DirectiveKind::Endif);
        is_matched && !matches!(directive.kind, DirectiveKind::Define | DirectiveKind::Undef)
    });
    let (open, close) = (kernel.body.start, kernel.body.end - 1);
    let content = &file.content[open + 1..close];
    if !is_self_contained || depth != 0 || tree.get_code(open + 1..close).is_empty() {
        return None;
    }
    let (code_start, code_end) = (close - content.trim_ascii_start().len(), open + 1 + content.trim_ascii_end().len());
    let starts_line = file.content[open..code_start].contains(&b'\n');
    let outer_indentation = file.get_indentation(open);
    let indentation = match file.get_indentation(code_start) {
        indentation if starts_line && indentation.len() > outer_indentation.len() => indentation.to_owned(),
        _ => format!("{outer_indentation}    "),
    };
    let uses: String = kernel
        .parameters
        .iter()
        .filter_map(format_use)
        .map(|statement| format!("{indentation}{statement}\n"))
        .collect();
    let opening = format!("#if {}\n", language.get_condition());
    let closing = if uses.is_empty() { "#endif\n".to_owned() } else { format!("#else\n{uses}#endif\n") };
    Some([
        match starts_line {
            true => file.insert_lines_after(open, &opening),
            false => file.replace_range(open + 1..code_start, &format!("\n{opening}{indentation}")),
        },
        match file.content[code_end..close].contains(&b'\n') {
            true => file.insert_lines_before(close, &closing),
            false => file.replace_range(code_end..close, &format!("\n{closing}{outer_indentation}")),
        },
    ])
}

fn format_use(parameter: &Parameter) -> Option<String> {
    let name = parameter.name.as_ref()?;
    Some(if parameter.is_pack { format!("(void)sizeof...({name});") } else { format!("(void){name};") })
}

fn list_body_directives<'t>(tree: &'t SyntaxTree, kernel: &FunctionDefinition) -> &'t [Directive] {
    let [start, end] = [kernel.body.start, kernel.body.end]
        .map(|offset| tree.directives.partition_point(|directive| directive.range.start < offset));
    &tree.directives[start..end]
}
