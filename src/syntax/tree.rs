//! The tree-sitter tree of a file, and helpers for its nodes.

use super::directives::{Directive, parse_directives};
use super::macros::{blank_annotations, blank_directives};
use super::mask::{MaskedText, remove_bodies};
use std::ops::Range;
use tree_sitter::{Node, Parser, Tree};

pub struct SyntaxTree {
    pub directives: Vec<Directive>,
    /// The file without comments, literals and directives.
    pub(super) code: Vec<u8>,
    /// The ranges of the attributes and macros in `code` that `tree` omits.
    pub(super) annotation_ranges: Vec<Range<usize>>,
    tree: Tree,
}

impl SyntaxTree {
    /// Accepts any `text`. tree-sitter skips what it cannot parse.
    pub fn parse(text: &[u8]) -> Self {
        Self::parse_filtered(text, |code| code)
    }

    /// Parses only what [`Self::list_declarations`] needs, which is several times faster. The lines of the
    /// declarations are valid, but their ranges are not.
    pub fn parse_outline(text: &[u8]) -> Self {
        Self::parse_filtered(text, |code| remove_bodies(&code))
    }

    fn parse_filtered(text: &[u8], filter_code: fn(Vec<u8>) -> Vec<u8>) -> Self {
        let mut masked = MaskedText::new(text);
        let directives = parse_directives(&masked);
        blank_directives(&mut masked.code, &directives);
        let code = filter_code(masked.code);
        let mut parsed_code = code.clone();
        let annotation_ranges = blank_annotations(&mut parsed_code);
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).expect("the grammar matches the library's version");
        let tree = parser.parse(&parsed_code, None).expect("a parser with a language and no timeout returns a tree");
        Self { directives, code, annotation_ranges, tree }
    }

    /// Returns the code in `range`, without comments and directives, and with single spaces between tokens.
    pub fn get_code(&self, range: Range<usize>) -> String {
        String::from_utf8_lossy(&self.code[range]).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub(super) fn get_text(&self, node: Node) -> String {
        self.get_code(node.byte_range())
    }

    /// Calls `visit` with each node in source order, and with the node's ancestors, outermost first. The children of
    /// a node are skipped if `visit` returns false.
    pub(super) fn visit_nodes<'t>(&'t self, mut visit: impl FnMut(Node<'t>, &[Node<'t>]) -> bool) {
        let (mut cursor, mut ancestors) = (self.tree.walk(), Vec::new());
        loop {
            let node = cursor.node();
            if visit(node, &ancestors) && cursor.goto_first_child() {
                ancestors.push(node);
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
                ancestors.pop();
            }
        }
    }

    /// Returns the names of the namespaces and classes among `ancestors`, joined by `::`.
    pub(super) fn format_scope(&self, ancestors: &[Node]) -> String {
        let scopes = ancestors.iter().filter(|node| node.kind() == "namespace_definition" || is_class(**node));
        let names = scopes.filter_map(|node| node.child_by_field_name("name")).map(|name| self.get_text(name));
        names.collect::<Vec<_>>().join("::")
    }
}

pub(super) fn is_class(node: Node) -> bool {
    matches!(node.kind(), "class_specifier" | "struct_specifier" | "union_specifier")
}

pub(super) fn is_using_directive(node: Node) -> bool {
    node.child(1).is_some_and(|keyword| keyword.kind() == "namespace")
}

/// Whether the children of `node` can be declarations at the same scope as `node`, or in a namespace.
pub(super) fn is_declaration_container(node: Node) -> bool {
    node.is_error()
        || matches!(
            node.kind(),
            "translation_unit"
                | "namespace_definition"
                | "declaration_list"
                | "linkage_specification"
                | "template_declaration"
        )
}

pub(super) fn get_line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

pub(super) fn list_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// A declarator without its pointers, array bounds and initializer.
pub(super) struct Declarator<'t> {
    /// Can be qualified, and can have template arguments.
    pub name: Node<'t>,
    /// `None` unless the declarator declares a function.
    pub parameters: Option<Node<'t>>,
    pub is_indirect: bool,
}

impl<'t> Declarator<'t> {
    /// Returns `None` if `node` declares no name.
    pub fn from_node(mut node: Node<'t>) -> Option<Self> {
        let (mut parameters, mut is_indirect) = (None, false);
        while node.kind().ends_with("_declarator") {
            match node.kind() {
                "function_declarator" => parameters = node.child_by_field_name("parameters"),
                "pointer_declarator" | "reference_declarator" => (parameters, is_indirect) = (None, true),
                kind if kind.starts_with("abstract_") => return None,
                _ => {}
            }
            node = node.child_by_field_name("declarator").or_else(|| node.named_child(0))?;
        }
        (!node.is_missing()).then_some(Self { name: node, parameters, is_indirect })
    }
}

/// Returns the node for `c` in `a::b<int>::c<int>`, and the node for `b` if the name is qualified.
pub(super) fn split_name(mut name: Node) -> (Node, Option<Node>) {
    fn remove_arguments(node: Node) -> Node {
        node.child_by_field_name("name").filter(|_| node.kind().starts_with("template_")).unwrap_or(node)
    }
    let mut qualifier = None;
    while let Some(inner) = name.child_by_field_name("name").filter(|_| name.kind() == "qualified_identifier") {
        qualifier = name.child_by_field_name("scope");
        name = inner;
    }
    (remove_arguments(name), qualifier.map(remove_arguments))
}
