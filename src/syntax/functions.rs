//! Function definitions at namespace and class scope.

use super::mask::iter_identifiers;
use super::tree::{Declarator, SyntaxTree, get_line, is_class, is_declaration_container, list_children, split_name};
use std::ops::{Range, RangeInclusive};
use tree_sitter::Node;

#[derive(Debug, Clone, PartialEq)]
pub struct FunctionDefinition {
    /// Without qualifiers and template arguments.
    pub name: String,
    /// The enclosing named namespaces and classes, and then the class that qualifies the name: `app::Table`.
    pub scope: String,
    /// The keywords, macros and other identifiers between the template parameters and the name.
    pub specifiers: Vec<String>,
    pub return_type: String,
    pub template_parameters: Vec<Parameter>,
    pub parameters: Vec<Parameter>,
    pub is_template: bool,
    /// Whether the definition is inside a class body, which makes the function inline.
    pub is_in_class: bool,
    /// Whether the name has a qualifier, as in the definition of a member outside its class.
    pub is_qualified: bool,
    /// The line of `name`.
    pub line: u32,
    /// The lines from the `template` keyword to the closing brace.
    pub lines: RangeInclusive<u32>,
    /// From the opening brace through the closing brace.
    pub body: Range<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Parameter {
    pub name: Option<String>,
    /// The parameter's declaration without its name and its default argument.
    pub type_name: String,
    pub is_pack: bool,
    pub range: Range<usize>,
}

impl FunctionDefinition {
    pub fn has_specifier(&self, specifier: &str) -> bool {
        self.specifiers.iter().any(|candidate| candidate == specifier)
    }

    pub fn format_qualified_name(&self) -> String {
        if self.scope.is_empty() { self.name.clone() } else { format!("{}::{}", self.scope, self.name) }
    }
}

impl SyntaxTree {
    /// Omits lambdas and the members of local classes.
    pub fn list_functions(&self) -> Vec<FunctionDefinition> {
        let mut functions = Vec::new();
        self.visit_nodes(|node, ancestors| {
            if node.kind() == "function_definition" {
                functions.extend(self.parse_function(node, ancestors));
            }
            is_declaration_container(node)
                || is_class(node)
                || matches!(node.kind(), "field_declaration_list" | "field_declaration" | "declaration")
        });
        functions
    }

    fn parse_function(&self, node: Node, ancestors: &[Node]) -> Option<FunctionDefinition> {
        let declarator = Declarator::from_node(node.child_by_field_name("declarator")?)?;
        let (name, qualifier) = split_name(declarator.name);
        let body = node.child_by_field_name("body").filter(|body| body.kind() == "compound_statement")?;
        let template = ancestors.last().filter(|parent| parent.kind() == "template_declaration");
        // The node starts after any leading annotation.
        let previous_end = self.code[..node.start_byte()].iter().rposition(|byte| b";{}>".contains(byte));
        let specifiers = iter_identifiers(&self.code[previous_end.unwrap_or(0)..declarator.name.start_byte()]);
        let scopes = [self.format_scope(ancestors)].into_iter().chain(qualifier.map(|class| self.get_text(class)));
        let template_parameters = template.and_then(|template| template.child_by_field_name("parameters"));
        Some(FunctionDefinition {
            name: self.get_text(name),
            scope: scopes.filter(|scope| !scope.is_empty()).collect::<Vec<_>>().join("::"),
            specifiers: specifiers.map(String::from).collect(),
            return_type: self.format_return_type(node, declarator.name),
            template_parameters: template_parameters.map(|list| self.list_parameters(list)).unwrap_or_default(),
            parameters: self.list_parameters(declarator.parameters?),
            is_template: ancestors.iter().any(|parent| parent.kind() == "template_declaration"),
            is_in_class: ancestors.iter().any(|parent| is_class(*parent)),
            is_qualified: qualifier.is_some(),
            line: get_line(name),
            lines: get_line(*template.unwrap_or(&node))..=body.end_position().row as u32 + 1,
            body: body.byte_range(),
        })
    }

    fn format_return_type(&self, function: Node, name: Node) -> String {
        let Some(type_node) = function.child_by_field_name("type") else { return String::new() };
        let is_const = |child: &Node| child.kind() == "type_qualifier" && self.get_text(*child) == "const";
        let prefix = if list_children(function).iter().any(is_const) { "const " } else { "" };
        let start = function.child_by_field_name("declarator").unwrap_or(name).start_byte();
        format!("{prefix}{}{}", self.get_text(type_node), self.get_code(start..name.start_byte()))
    }

    /// `list` is a list of function parameters or template parameters.
    pub(super) fn list_parameters(&self, list: Node) -> Vec<Parameter> {
        let parse_parameter = |node: Node| {
            let name = match node.kind() {
                "type_parameter_declaration" | "variadic_type_parameter_declaration" => node.named_child(0),
                "optional_type_parameter_declaration" => node.child_by_field_name("name"),
                _ => node.child_by_field_name("declarator").and_then(Declarator::from_node).map(|inner| inner.name),
            };
            let equals_sign = node.children(&mut node.walk()).find(|child| child.kind() == "=");
            let end = equals_sign.map_or(node.end_byte(), |sign| sign.start_byte());
            let name_range = name.map_or(end..end, |name| name.byte_range());
            let parts = [node.start_byte()..name_range.start, name_range.end.min(end)..end];
            Parameter {
                name: name.map(|name| self.get_text(name)),
                type_name: parts.map(|part| self.get_code(part)).concat(),
                is_pack: node.kind().starts_with("variadic_"),
                range: node.byte_range(),
            }
        };
        list_children(list).into_iter().filter(|child| !child.is_error()).map(parse_parameter).collect()
    }
}
