//! Reads the include edges of a clang pass from the outputs of `-dependency-dot` and `-header-include-file`.
//!
//! The graph has every executed directive, but omits `-include`, and its labels lack the sysroot or the leading `/`.
//! The header list has the exact path of each entered file, but no edges.

use super::options::TraceOptions;
use super::pass_includes::{PassIncludes, SuffixIndex, get_file_name};
use crate::profile::{IncludeEdge, NameId};
use foldhash::{HashMap, HashSet};

/// `source_path` identifies the unit's source by its file name. Returns `None` if `graph` is incomplete.
pub fn parse_clang_includes(
    graph: &str,
    header_list: &str,
    source_path: &str,
    options: &TraceOptions,
) -> Option<PassIncludes> {
    let Graph { labels, edges } = Graph::parse(graph)?;
    let mut includes = PassIncludes::default();
    let names = &mut includes.names;
    let (mut entered_files, mut files_by_path) = (Vec::new(), HashMap::default());
    let mut suffixes = SuffixIndex::default();
    for path in header_list.lines().map(unescape) {
        let file = names.intern(&options.resolve_path(&path));
        suffixes.add_file(names, file);
        entered_files.push(file);
        files_by_path.insert(path, file);
    }
    let included_nodes: HashSet<&str> = edges.iter().map(|&(_, header)| header).collect();
    let source_node = (labels.iter())
        .filter(|(_, label)| get_file_name(label) == get_file_name(source_path))
        .min_by_key(|(node, _)| included_nodes.contains(node))
        .map(|&(node, _)| node);
    let mut files_by_node: HashMap<&str, Option<NameId>> = HashMap::default();
    for (node, label) in &labels {
        let mut resolve_label = || {
            let absolute_label = format!("/{}", label.trim_start_matches('/'));
            let listed_file = files_by_path.get(label).or_else(|| files_by_path.get(&absolute_label)).copied();
            // With -MMD, the list omits system headers.
            listed_file.or_else(|| suffixes.find_file(names, label, None)).unwrap_or_else(|| {
                names.intern(&options.resolve_path(if label.starts_with('.') { label } else { &absolute_label }))
            })
        };
        files_by_node.insert(node, (Some(*node) != source_node).then(&mut resolve_label));
    }
    let resolve_edge = |(includer, header): &(&str, &str)| {
        Some(IncludeEdge { includer: *files_by_node.get(includer)?, header: (*files_by_node.get(header)?)? })
    };
    includes.edges = edges.iter().filter_map(resolve_edge).collect();
    let root_nodes = labels.iter().filter(|(node, _)| !included_nodes.contains(node));
    let forced_files: Vec<NameId> = (root_nodes.filter_map(|(node, _)| files_by_node[node]))
        .chain(find_forced_files(&entered_files, &includes.edges))
        .collect();
    includes.edges.extend(forced_files.into_iter().map(|header| IncludeEdge { includer: None, header }));
    Some(includes)
}

/// Returns the elements of `entered_files` that neither the source nor an earlier element includes.
fn find_forced_files(entered_files: &[NameId], edges: &[IncludeEdge]) -> Vec<NameId> {
    let mut positions = HashMap::default();
    for (position, &file) in entered_files.iter().enumerate() {
        positions.entry(file).or_insert(position);
    }
    let precedes_header = |edge: &&IncludeEdge| {
        edge.includer.is_none_or(|includer| positions.get(&includer) < positions.get(&edge.header))
    };
    let included_files: HashSet<NameId> = edges.iter().filter(precedes_header).map(|edge| edge.header).collect();
    entered_files.iter().copied().filter(|file| !included_files.contains(file)).collect()
}

struct Graph<'t> {
    /// The id and the label of each node.
    labels: Vec<(&'t str, String)>,
    edges: Vec<(&'t str, &'t str)>,
}

impl<'t> Graph<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let body = text.strip_prefix("digraph \"dependencies\" {")?.trim_end().strip_suffix('}')?;
        let mut graph = Self { labels: Vec::new(), edges: Vec::new() };
        for line in body.lines().map(str::trim_start).filter(|line| !line.is_empty()) {
            let (node, rest) = line.split_once(' ')?;
            match rest.strip_prefix("-> ") {
                Some(header) => graph.edges.push((node, header.strip_suffix(';')?)),
                None => graph.labels.push((node, unescape(rest.split_once("label=\"")?.1.strip_suffix("\"];")?))),
            }
        }
        Some(graph)
    }
}

/// Removes the backslash before each escaped character.
fn unescape(text: &str) -> String {
    let mut characters = text.chars();
    std::iter::from_fn(|| characters.next().filter(|&character| character != '\\').or_else(|| characters.next()))
        .collect()
}
