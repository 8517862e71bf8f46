//! The declarations at namespace scope.

use super::mask::iter_identifiers;
use super::tree::{
    Declarator, SyntaxTree, get_line, is_class, is_declaration_container, is_using_directive, list_children, split_name,
};
use std::ops::Range;
use tree_sitter::Node;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DeclarationKind {
    Function,
    Operator,
    Variable,
    /// A class, struct or union.
    Class,
    Enum,
    /// An enumerator of an unscoped enumeration.
    Enumerator,
    /// A `typedef`, a type alias or a namespace alias.
    Alias,
    Concept,
    /// `using a::name;`
    UsingDeclaration,
    /// `using namespace name;`
    UsingDirective,
    /// An explicit or partial specialization of a class template.
    Specialization,
    /// A definition with a qualified name, such as `void Table::clear() {}`.
    Member,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Declaration {
    /// Without qualifiers and template arguments.
    pub name: String,
    /// The enclosing named namespaces, such as `app::detail`.
    pub scope: String,
    pub kind: DeclarationKind,
    /// Whether the name is `static`, is in an anonymous namespace, or is a constant without `extern` or `inline`.
    pub is_internal: bool,
    pub is_definition: bool,
    pub is_template: bool,
    /// Whether the declaration is `constexpr`, or is `const` and declares no pointer.
    pub is_const: bool,
    /// The parameter types of a function, the template arguments of a specialization, the target of an alias, the
    /// class of a member, or the `class`, `struct` or `union` keyword of a class.
    pub signature: String,
    pub line: u32,
    /// The whole declaration, from its `template` keyword.
    pub range: Range<usize>,
}

impl SyntaxTree {
    pub fn list_declarations(&self) -> Vec<Declaration> {
        let mut declarations = Vec::new();
        self.visit_nodes(|node, ancestors| {
            let is_container = is_declaration_container(node);
            if !is_container && node.is_named() {
                self.add_declarations(node, &self.create_base_declaration(node, ancestors), &mut declarations);
            }
            is_container
        });
        declarations
    }

    /// Returns the fields that depend only on the position of `node`.
    fn create_base_declaration(&self, node: Node, ancestors: &[Node]) -> Declaration {
        let template = ancestors.iter().rev().take_while(|parent| parent.kind() == "template_declaration").last();
        let is_anonymous =
            |parent: &Node| parent.kind() == "namespace_definition" && parent.child_by_field_name("name").is_none();
        Declaration {
            name: String::new(),
            scope: self.format_scope(ancestors),
            kind: DeclarationKind::Variable,
            is_internal: ancestors.iter().any(is_anonymous),
            is_definition: true,
            is_template: template.is_some(),
            is_const: false,
            signature: String::new(),
            line: get_line(node),
            range: template.unwrap_or(&node).byte_range(),
        }
    }

    fn add_declarations(&self, node: Node, base: &Declaration, declarations: &mut Vec<Declaration>) {
        let create = |name: Node, kind, signature: Option<Node>| Declaration {
            name: self.get_text(split_name(name).0),
            kind,
            signature: signature.map(|node| self.get_text(node)).unwrap_or_default(),
            line: get_line(name),
            ..base.clone()
        };
        let (name, body) = (node.child_by_field_name("name"), node.child_by_field_name("body"));
        match node.kind() {
            "declaration" | "function_definition" | "type_definition" => {
                let inner_type = node.child_by_field_name("type");
                if let Some(inner_type) = inner_type.filter(|inner| inner.child_by_field_name("body").is_some()) {
                    self.add_declarations(inner_type, base, declarations);
                }
                for declarator in node.children_by_field_name("declarator", &mut node.walk()) {
                    declarations.extend(self.parse_declarator(node, declarator, base));
                }
            }
            _ if is_class(node) => declarations.extend(name.map(|name| {
                let unqualified = name.child_by_field_name("name").filter(|_| name.kind() == "qualified_identifier");
                let declaration = match unqualified.unwrap_or(name).child_by_field_name("arguments") {
                    Some(arguments) => create(name, DeclarationKind::Specialization, Some(arguments)),
                    None if unqualified.is_some() => create(name, DeclarationKind::Member, split_name(name).1),
                    None => create(name, DeclarationKind::Class, node.child(0)),
                };
                Declaration { is_definition: body.is_some(), ..declaration }
            })),
            "enum_specifier" => {
                declarations.extend(name.map(|name| create(name, DeclarationKind::Enum, None)));
                let is_scoped = node.child(1).is_some_and(|key| matches!(key.kind(), "class" | "struct"));
                let enumerators = body.filter(|_| !is_scoped).into_iter().flat_map(list_children);
                let names = enumerators.filter_map(|enumerator| enumerator.child_by_field_name("name"));
                declarations.extend(names.map(|name| create(name, DeclarationKind::Enumerator, None)));
            }
            "alias_declaration" | "namespace_alias_definition" => {
                let target = list_children(node).pop();
                declarations.extend(name.map(|name| create(name, DeclarationKind::Alias, target)));
            }
            "concept_definition" => declarations.extend(name.map(|name| create(name, DeclarationKind::Concept, None))),
            "using_declaration" => {
                let kind = if is_using_directive(node) {
                    DeclarationKind::UsingDirective
                } else {
                    DeclarationKind::UsingDeclaration
                };
                declarations.extend(list_children(node).pop().map(|name| create(name, kind, Some(name))));
            }
            _ => {}
        }
    }

    /// Parses `declarator_node`, which is a child of the declaration `node`.
    fn parse_declarator(&self, node: Node, declarator_node: Node, base: &Declaration) -> Option<Declaration> {
        let declarator = Declarator::from_node(declarator_node)?;
        let (name, qualifier) = split_name(declarator.name);
        let type_node = node.child_by_field_name("type");
        let (kind, signature) = match (qualifier, declarator.parameters) {
            _ if node.kind() == "type_definition" => (DeclarationKind::Alias, self.get_text(type_node?)),
            (Some(class), _) => (DeclarationKind::Member, self.get_text(class)),
            // Without a type, this is a macro such as `TEST(suite, name) {}`.
            _ if type_node.is_none() => return None,
            (None, Some(parameters)) => {
                let is_operator = name.kind() == "operator_name";
                let kind = if is_operator { DeclarationKind::Operator } else { DeclarationKind::Function };
                (kind, self.format_parameter_types(parameters))
            }
            (None, None) => (DeclarationKind::Variable, String::new()),
        };
        let specifiers = list_children(node).into_iter();
        let specifiers =
            specifiers.filter(|child| matches!(child.kind(), "storage_class_specifier" | "type_qualifier"));
        let specifiers: Vec<&str> =
            specifiers.flat_map(|child| iter_identifiers(&self.code[child.byte_range()])).collect();
        let has_specifier = |specifier| specifiers.contains(&specifier);
        let is_const = has_specifier("constexpr") || (has_specifier("const") && !declarator.is_indirect);
        let is_local_constant =
            kind == DeclarationKind::Variable && is_const && !has_specifier("extern") && !has_specifier("inline");
        let is_definition = match declarator.parameters {
            Some(_) if kind != DeclarationKind::Alias => node.kind() == "function_definition",
            _ => !has_specifier("extern") || declarator_node.kind() == "init_declarator",
        };
        Some(Declaration {
            name: self.get_text(name).replace(' ', ""),
            kind,
            is_internal: base.is_internal || has_specifier("static") || is_local_constant,
            is_definition,
            is_const,
            signature,
            line: get_line(name),
            ..base.clone()
        })
    }

    /// Returns text such as `const Row&, int`.
    fn format_parameter_types(&self, parameters: Node) -> String {
        let types = self.list_parameters(parameters).into_iter().map(|parameter| parameter.type_name);
        types.collect::<Vec<_>>().join(", ")
    }
}
