//! The names that a file uses.

use super::directives::DirectiveKind;
use super::mask::{is_identifier_byte, iter_identifiers};
use super::tree::{Declarator, SyntaxTree, is_class, is_using_directive, list_children, split_name};
use foldhash::HashSet;
use tree_sitter::Node;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum UseKind {
    /// A use of a type by pointer or reference. For a class, a forward declaration suffices.
    Indirect,
    /// A use that requires the definition.
    Direct,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameUse {
    /// A literal suffix is named like its operator: `operator""ms`.
    pub name: String,
    /// `b` for `a::b::name`.
    pub qualifier: Option<String>,
    pub kind: UseKind,
}

#[derive(Debug, Default)]
pub struct UsedNames {
    /// Omits unqualified names that the file declares anywhere, as a parameter or a member for example.
    pub uses: HashSet<NameUse>,
    /// The names that follow `.` or `->`.
    pub accessed_members: HashSet<String>,
    /// The names that the file declares in a class body.
    pub declared_members: HashSet<String>,
    /// The last component of each namespace that the file opens or names in a `using namespace`.
    pub visible_namespaces: HashSet<String>,
}

impl SyntaxTree {
    pub fn collect_names(&self) -> UsedNames {
        let (mut names, mut declared_names) = (UsedNames::default(), HashSet::default());
        self.visit_nodes(|node, ancestors| {
            match node.kind() {
                "identifier" | "type_identifier" | "namespace_identifier" | "field_identifier" => {
                    let name = self.get_text(node);
                    if ancestors.last().is_some_and(|parent| {
                        matches!(parent.kind(), "namespace_definition" | "nested_namespace_specifier")
                    }) {
                        names.visible_namespaces.insert(name);
                    } else if is_declared_name(node, ancestors) {
                        if node.kind() == "field_identifier" {
                            names.declared_members.insert(name.clone());
                        }
                        declared_names.insert(name);
                    } else if node.kind() == "field_identifier" {
                        names.accessed_members.insert(name);
                    } else {
                        names.uses.insert(self.classify_use(name, node, ancestors));
                    }
                }
                "literal_suffix" => _ = names.uses.insert(create_use(&format!("operator\"\"{}", self.get_text(node)))),
                "using_declaration" if is_using_directive(node) => {
                    let namespace = list_children(node).pop().map(|name| self.get_text(split_name(name).0));
                    names.visible_namespaces.extend(namespace);
                }
                _ => {}
            }
            true
        });
        let directives = self.directives.iter().filter(|directive| directive.kind != DirectiveKind::Pragma);
        let directives = directives.filter(|directive| directive.get_included_name().is_none());
        for directive in directives {
            let defined_name_count = usize::from(directive.kind == DirectiveKind::Define);
            names.uses.extend(iter_unparsed_uses(directive.argument.as_bytes()).skip(defined_name_count));
        }
        for range in &self.annotation_ranges {
            names.uses.extend(iter_unparsed_uses(&self.code[range.clone()]));
        }
        names.uses.retain(|name_use| name_use.qualifier.is_some() || !declared_names.contains(&name_use.name));
        names
    }

    fn classify_use(&self, name: String, node: Node, ancestors: &[Node]) -> NameUse {
        // The ancestors that add qualifiers or template arguments to `node`.
        let (mut full_name, mut outer_nodes) = (node, ancestors);
        while let [rest @ .., parent] = outer_nodes
            && (parent.kind() == "qualified_identifier" || parent.kind().starts_with("template_") || is_class(*parent))
            && parent.child_by_field_name("name") == Some(full_name)
        {
            (full_name, outer_nodes) = (*parent, rest);
        }
        let is_indirect = outer_nodes.last().is_some_and(|parent| {
            let declarator = parent.child_by_field_name("declarator");
            let declarator = declarator.map(|outer| match outer.kind() {
                "init_declarator" => outer.child_by_field_name("declarator").unwrap_or(outer),
                _ => outer,
            });
            parent.child_by_field_name("type") == Some(full_name)
                && declarator
                    .is_some_and(|inner| inner.kind().contains("pointer") || inner.kind().contains("reference"))
        });
        // In `a::b::c`, `b` is the scope of the inner name, and `a` qualifies that name.
        let outer_scope = match outer_nodes {
            [.., outer, inner] if [outer, inner].iter().all(|parent| parent.kind() == "qualified_identifier") => {
                outer.child_by_field_name("scope").map(|scope| split_name(scope).0)
            }
            _ => None,
        };
        let qualifier = split_name(full_name).1.or(outer_scope).map(|qualifier| self.get_text(qualifier));
        NameUse { name, qualifier, kind: if is_indirect { UseKind::Indirect } else { UseKind::Direct } }
    }
}

/// Yields a use for each identifier in `code`, which is a directive's argument or an annotation.
fn iter_unparsed_uses(code: &[u8]) -> impl Iterator<Item = NameUse> {
    code.split(|&byte| !is_identifier_byte(byte) && byte != b':').flat_map(|qualified_name| {
        let qualifiers = [None].into_iter().chain(iter_identifiers(qualified_name).map(|name| Some(name.to_owned())));
        iter_identifiers(qualified_name)
            .zip(qualifiers)
            .map(|(name, qualifier)| NameUse { qualifier, ..create_use(name) })
    })
}

fn create_use(name: &str) -> NameUse {
    NameUse { name: name.to_owned(), qualifier: None, kind: UseKind::Direct }
}

/// Whether the identifier `node` introduces a name. A forward declaration of a class does not count, because the file
/// can still require the definition.
fn is_declared_name(node: Node, ancestors: &[Node]) -> bool {
    let [outer_nodes @ .., parent] = ancestors else { return false };
    let is_name_field = parent.child_by_field_name("name") == Some(node);
    match parent.kind() {
        "type_parameter_declaration" | "variadic_type_parameter_declaration" | "structured_binding_declarator" => true,
        "enumerator" | "alias_declaration" | "optional_type_parameter_declaration" | "concept_definition" => {
            is_name_field
        }
        // A free function can overload one from a header, and a definition without a type can be a macro.
        "function_declarator" if node.kind() == "identifier" => {
            outer_nodes.last().is_some_and(|outer| outer.kind() == "declaration")
                && outer_nodes.iter().any(|outer| outer.kind() == "compound_statement")
        }
        kind if kind.ends_with("_specifier") => is_name_field && parent.child_by_field_name("body").is_some(),
        kind if kind.ends_with("_declarator") => Declarator::from_node(*parent).is_some_and(|inner| inner.name == node),
        _ => parent.children_by_field_name("declarator", &mut parent.walk()).any(|child| child == node),
    }
}
