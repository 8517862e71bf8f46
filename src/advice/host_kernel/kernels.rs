//! Finds the kernels whose bodies cost time in host passes, and guards them.

use super::cost::{HostCost, HostCosts, detect_language};
use super::guard::{add_guard, tighten_guard};
use crate::advice::context::Context;
use crate::advice::source_fix::{format_location, is_editable, open_editable_file};
use crate::fix::FileEdit;
use crate::includes::{GraphFile, IncludeGraph};
use crate::syntax::{DirectiveKind, FunctionDefinition, SyntaxTree, iter_identifiers};
use foldhash::HashSet;
use memchr::memmem;
use rayon::prelude::*;
use std::cmp::Reverse;

/// A kernel's name is assumed to follow its `__global__` within this many bytes.
const MAX_SPECIFIER_BYTES: usize = 1000;

pub(super) struct Kernel {
    pub name: String,
    pub location: String,
    /// Pairs of a unit index and the time of the kernel's body in that unit's host pass.
    pub unit_times_us: Vec<(usize, u64)>,
}

/// The edit of one file, with the kernels for which it saves time.
pub(super) struct GuardedFile {
    pub file_index: usize,
    pub edit: FileEdit,
    pub kernels: Vec<Kernel>,
    pub unit_indexes: Vec<usize>,
}

impl Kernel {
    pub fn compute_total_us(&self) -> u64 {
        self.unit_times_us.iter().map(|(_, time_us)| time_us).sum()
    }
}

impl GuardedFile {
    pub fn compute_total_us(&self) -> u64 {
        self.kernels.iter().map(Kernel::compute_total_us).sum()
    }
}

/// Returns the files in descending order of saving.
pub(super) fn guard_kernels(context: &Context, graph: &IncludeGraph, costs: &HostCosts) -> Vec<GuardedFile> {
    let files: Vec<_> = graph.files.par_iter().enumerate().filter(|(_, file)| is_editable(context, file)).collect();
    let macros = files.par_iter().flat_map_iter(|(_, file)| list_kernel_macros(file));
    let specifiers: HashSet<&str> = macros.chain(["__global__", "global"]).collect();
    let may_have_costly_kernel = |file: &GraphFile| {
        let text = file.get_text();
        let patterns = specifiers.iter().map(|&specifier| if specifier == "global" { "((global))" } else { specifier });
        patterns.flat_map(|pattern| memmem::find_iter(text, pattern)).any(|offset| {
            let head = &text[offset..text.len().min(offset + MAX_SPECIFIER_BYTES)];
            file.is_source || iter_identifiers(head).any(|name| costs.templates.contains_key(name))
        })
    };
    let candidates = files.into_par_iter().filter(|(_, file)| may_have_costly_kernel(file));
    let mut guarded_files: Vec<_> =
        candidates.filter_map(|(file_index, _)| guard_file(context, graph, costs, &specifiers, file_index)).collect();
    guarded_files.sort_by_key(|file| Reverse(file.compute_total_us()));
    guarded_files
}

/// Returns the macros without parameters that `file` defines as `__global__`.
fn list_kernel_macros<'f>(file: &'f GraphFile) -> Vec<&'f str> {
    if memmem::find(file.get_text(), b"global").is_none() {
        return Vec::new();
    }
    let definitions = file.get_directives().iter().filter(|directive| {
        let is_global = directive.argument.contains("__global__") || directive.argument.contains("((global))");
        directive.kind == DirectiveKind::Define && is_global && !directive.argument.contains('{')
    });
    definitions.filter_map(|directive| directive.get_macro_name()).collect()
}

fn guard_file(
    context: &Context,
    graph: &IncludeGraph,
    costs: &HostCosts,
    specifiers: &HashSet<&str>,
    file_index: usize,
) -> Option<GuardedFile> {
    let graph_file = &graph.files[file_index];
    let (file, unit_indexes) = (open_editable_file(context, graph_file)?, graph.list_dependent_units(file_index));
    let language = unit_indexes.iter().find_map(|&unit_index| detect_language(&context.profile.units[unit_index]))?;
    let tree = SyntaxTree::parse(&file.content);
    let (definitions, other_functions): (Vec<_>, Vec<_>) = (tree.list_functions().into_iter())
        .partition(|function| specifiers.iter().any(|specifier| function.has_specifier(specifier)));
    let list_body_names = |function: &FunctionDefinition| {
        iter_identifiers(tree.get_code(function.body.clone()).as_bytes()).map(String::from).collect::<Vec<_>>()
    };
    // Host code needs its own instantiations. Each other name is counted for one kernel only.
    let host_functions = other_functions.iter().filter(|function| !function.is_template);
    let mut counted_roots: HashSet<String> = host_functions.flat_map(list_body_names).collect();
    let is_in_file = |cost: &&HostCost| {
        unit_indexes.binary_search(&cost.unit_index).is_ok()
            && cost.definition_file.and_then(|path| graph.get_file_index(path)).is_none_or(|index| index == file_index)
    };
    let (mut replacements, mut kernels) = (Vec::new(), Vec::<Kernel>::new());
    for definition in &definitions {
        let kernel_costs: Vec<&HostCost> = if definition.is_template {
            costs.templates.get(&definition.name).into_iter().flatten().filter(is_in_file).collect()
        } else {
            let names = list_body_names(definition).into_iter().filter(|name| counted_roots.insert(name.clone()));
            names.filter_map(|name| costs.roots.get(&name)).flatten().filter(is_in_file).collect()
        };
        // A guard that already exists is tightened in every kernel, so that the file stays consistent.
        match tighten_guard(&file, &tree, definition, language) {
            Some(replacement) => replacements.push(replacement),
            None if kernel_costs.is_empty() => continue,
            None => match add_guard(&file, &tree, definition, language) {
                Some(guard) => replacements.extend(guard),
                None => continue,
            },
        }
        let name = definition.format_qualified_name();
        // A trace does not distinguish overloads, so the first overload has the time of all.
        if !kernel_costs.is_empty() && kernels.iter().all(|kernel| kernel.name != name) {
            let unit_times_us = kernel_costs.iter().map(|cost| (cost.unit_index, cost.total_us)).collect();
            kernels.push(Kernel {
                name,
                location: format_location(context, graph_file, definition.line),
                unit_times_us,
            });
        }
    }
    kernels.sort_by_key(|kernel| Reverse(kernel.compute_total_us()));
    (!kernels.is_empty()).then(|| GuardedFile {
        file_index,
        edit: file.create_edit(replacements),
        kernels,
        unit_indexes,
    })
}
