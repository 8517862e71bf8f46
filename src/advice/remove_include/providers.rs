//! Chooses the `#include` that provides a required file, and spells it as the project does.

use super::requirements::HeaderIndex;
use crate::includes::{Edge, GraphFile, IncludeGraph, get_file_name, is_fragment, is_standard_header};
use crate::syntax::Directive;
use ck_build_profile::profile::strip_root;
use ck_build_profile::symbol::normalize_path;
use regex::bytes::Regex;
use std::sync::LazyLock;

/// A header with this many `#include` directives and no declaration is an umbrella header.
const MIN_UMBRELLA_INCLUDES: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AddedInclude {
    /// With its quotes or angle brackets.
    pub name: String,
    /// The included file. If no unit includes that file, the required file that it includes.
    pub header: usize,
}

pub(super) fn is_umbrella_header(file: &GraphFile) -> bool {
    !file.is_source && file.includes.len() >= MIN_UMBRELLA_INCLUDES && file.get_declarations().is_empty()
}

/// Returns the cheapest `#include` for the file `user` that provides `required`, which is a dependency of the header of
/// `removed_edge`. That header is the fallback.
pub(super) fn select_include(
    graph: &IncludeGraph,
    index: &HeaderIndex,
    removed_edge: Edge,
    user: usize,
    required: usize,
) -> AddedInclude {
    let required_file = &graph.files[required];
    if let Some(name) = read_public_header_name(required_file) {
        let path = normalize_path(&format!("{}/../{name}", required_file.get_directory())).into_owned();
        let header = graph.find_file(&path).filter(|&header| graph.list_dependencies(header).contains(&required));
        return AddedInclude { name: format!("<{name}>"), header: header.unwrap_or(required) };
    }
    let candidates = graph.list_dependents(required).into_iter().filter(|&candidate| {
        index.files.binary_search(&candidate).is_ok() && is_public_header(graph, removed_edge.header, candidate)
    });
    // libc++ and libcu++ name a private directory after its public header: `__vector/vector.h`.
    let best = candidates.min_by_key(|&candidate| {
        let directory = format!("/__{}/", get_file_name(&graph.files[candidate].path));
        (!required_file.path.contains(&directory), graph.list_dependencies(candidate).len())
    });
    create_include(graph, removed_edge, user, best.unwrap_or(removed_edge.header))
}

/// An internal header of libstdc++ names its public header in a comment.
fn read_public_header_name<'f>(file: &'f GraphFile) -> Option<&'f str> {
    static HEADER_NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)@headername\{(\w+)").expect("the pattern is valid"));
    let name = HEADER_NAME.captures(file.get_text()).filter(|_| is_standard_header(&file.path))?.get(1)?;
    str::from_utf8(name.as_bytes()).ok().filter(|_| file.get_directory().ends_with("/bits"))
}

/// Whether the project can include `candidate` directly instead of `removed_header`.
fn is_public_header(graph: &IncludeGraph, removed_header: usize, candidate: usize) -> bool {
    const PRIVATE_DIRECTORIES: [&str; 8] = ["bits", "debug", "details", "ext", "impl", "internal", "pstl", "src"];
    let file = &graph.files[candidate];
    // A header that is included only under an `#if` can be missing on another platform.
    let is_included_by_project = file.includers.iter().map(|&includer| &graph.files[includer]).any(|includer| {
        !includer.is_system && includer.find_directives(&file.path).any(|directive| directive.depth == 0)
    });
    if is_fragment(&file.path) || !file.is_system || is_included_by_project {
        return is_included_by_project && !is_fragment(&file.path);
    }
    let mut components = file.path.rsplit("/include/").next().unwrap_or_default().split('/');
    let is_private =
        components.any(|name| name.starts_with('_') || name.ends_with("detail") || PRIVATE_DIRECTORIES.contains(&name));
    let is_top_level = match is_standard_header(&file.path) {
        true => !get_file_name(&file.path).contains('.'),
        false => file.get_directory().ends_with("/include"),
    };
    !is_private
        && (is_top_level
            || (file.includers.contains(&removed_header) && is_umbrella_header(&graph.files[removed_header])))
}

/// Spells `header` for a directive in the file `user`.
pub(super) fn create_include(graph: &IncludeGraph, removed_edge: Edge, user: usize, header: usize) -> AddedInclude {
    let (user_file, header_file) = (&graph.files[user], &graph.files[header]);
    let quote = |name: &str, is_angled: bool| if is_angled { format!("<{name}>") } else { format!("\"{name}\"") };
    // An existing directive shows a search directory, unless it names a file relative to its includer's directory.
    let spell_like = |edge: Edge| {
        let (includer, path) = (&graph.files[edge.includer], &graph.files[edge.header].path);
        let directive: &Directive = includer.find_directives(path).next()?;
        let directory = path.strip_suffix(directive.get_included_name()?)?.trim_end_matches('/');
        let is_relative = !directive.is_angled() && directory == includer.get_directory();
        let name = strip_root(&header_file.path, directory)
            .filter(|_| !is_relative || directory == user_file.get_directory())?;
        (!includer.is_system || !is_relative).then(|| quote(name, directive.is_angled() || includer.is_system))
    };
    let mut includers = header_file.includers.clone();
    includers.sort_by_key(|&includer| (graph.files[includer].is_system, includer != removed_edge.includer));
    let other_edges = user_file.includes.iter().map(|&other| Edge { includer: user, header: other });
    let mut edges = includers
        .into_iter()
        .map(|includer| Edge { includer, header })
        .chain(other_edges.filter(|_| !header_file.is_system))
        .chain([removed_edge]);
    let name = edges.find_map(spell_like).unwrap_or_else(|| match header_file.is_system {
        true if is_standard_header(&header_file.path) => quote(get_file_name(&header_file.path), true),
        true => quote(header_file.path.rsplit("/include/").next().unwrap_or_default(), true),
        false => quote(&compute_relative_path(user_file.get_directory(), &header_file.path), false),
    });
    AddedInclude { name, header }
}

fn compute_relative_path(directory: &str, path: &str) -> String {
    let shared_count = directory.split('/').zip(path.split('/')).take_while(|(a, b)| a == b).count();
    let parents = directory.split('/').skip(shared_count).map(|_| "..");
    parents.chain(path.split('/').skip(shared_count)).collect::<Vec<_>>().join("/")
}
