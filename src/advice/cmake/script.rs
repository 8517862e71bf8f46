//! The commands of one CMake file, parsed with tree-sitter.

use super::variables::Variables;
use crate::fix::SourceFile;
use std::ops::Range;
use tree_sitter::{Node, Parser};

#[derive(Debug)]
pub struct Script {
    pub file: SourceFile,
    /// In file order, without the commands that open and close blocks. Empty if the file has a syntax error.
    pub commands: Vec<Command>,
    /// The variables at the end of the file.
    pub(super) variables: Variables,
}

#[derive(Debug)]
pub struct Command {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<Argument>,
    pub range: Range<usize>,
    pub scope: Scope,
}

#[derive(Debug)]
pub struct Argument {
    /// See [`Variables::expand_argument`].
    pub values: Vec<String>,
    pub range: Range<usize>,
}

/// The blocks that enclose a command.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// The start of the innermost branch or body. `None` at the top level.
    pub body_start: Option<usize>,
    /// The range of the outermost block.
    pub outer_block: Option<Range<usize>>,
    pub is_in_loop: bool,
    pub is_in_function: bool,
}

impl Command {
    /// Whether the argument at `index` can have `value`.
    pub fn has_value_at(&self, index: usize, value: &str) -> bool {
        self.arguments.get(index).is_some_and(|argument| argument.values.iter().any(|actual| actual == value))
    }

    pub fn has_value(&self, value: &str) -> bool {
        self.iter_values().any(|actual| actual == value)
    }

    pub fn iter_values(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().flat_map(|argument| &argument.values).map(String::as_str)
    }

    /// Whether this is CMake's own command that creates `target`.
    pub fn defines_target(&self, target: &str) -> bool {
        matches!(&*self.name, "add_library" | "add_executable")
            && self.has_value_at(0, target)
            && !["ALIAS", "IMPORTED"].iter().any(|keyword| self.has_value(keyword))
    }

    /// Whether the command's arguments after the first are sources of `target`.
    pub fn lists_sources(&self, target: &str) -> bool {
        self.defines_target(target) || (self.name == "target_sources" && self.has_value_at(0, target))
    }

    /// Returns the range of the top-level statement that contains the command.
    pub fn get_statement_range(&self) -> Range<usize> {
        self.scope.outer_block.clone().unwrap_or(self.range.clone())
    }
}

impl Script {
    /// `variables` are those of the parent directory.
    pub(super) fn parse(file: SourceFile, variables: Variables) -> Self {
        // The grammar rejects a byte order mark and invalid UTF-8.
        let mut ascii: Vec<u8> = file.content.iter().map(|&byte| if byte.is_ascii() { byte } else { b'_' }).collect();
        ascii[..file.find_line_range(0).start].fill(b' ');
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_cmake::LANGUAGE.into()).expect("the grammar matches the library's version");
        let tree = parser.parse(&ascii, None).expect("a parser with a language and no timeout returns a tree");
        let mut script = Self { file, commands: Vec::new(), variables };
        if !tree.root_node().children(&mut tree.walk()).any(|node| node.is_error()) {
            script.add_children(tree.root_node(), &Scope::default());
        }
        script
    }

    fn add_children(&mut self, parent: Node, scope: &Scope) {
        for node in parent.named_children(&mut parent.walk()) {
            let kind = node.kind();
            match kind {
                "normal_command" | "foreach_command" => self.add_command(node, scope),
                "body" => self.add_children(node, &Scope { body_start: Some(node.start_byte()), ..scope.clone() }),
                "if_condition" | "foreach_loop" | "while_loop" | "function_def" | "macro_def" | "block_def" => {
                    let inner_scope = Scope {
                        body_start: Some(node.start_byte()),
                        outer_block: scope.outer_block.clone().or(Some(node.byte_range())),
                        is_in_loop: scope.is_in_loop || kind.ends_with("_loop"),
                        is_in_function: scope.is_in_function || matches!(kind, "function_def" | "macro_def"),
                    };
                    self.add_children(node, &inner_scope);
                }
                _ => {}
            }
        }
    }

    fn add_command(&mut self, node: Node, scope: &Scope) {
        let get_text = |node: Node| String::from_utf8_lossy(&self.file.content[node.byte_range()]);
        let name = node.child(0).map(get_text).unwrap_or_default().to_ascii_lowercase();
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for list in node.children(&mut node.walk()).filter(|child| child.kind() == "argument_list") {
            for argument in list.children(&mut list.walk()).filter(|child| child.kind() == "argument") {
                // For CMake, `NAME="value"` is one unquoted argument. The grammar splits it at the quote.
                match ranges.last_mut().filter(|range| range.end == argument.start_byte()) {
                    Some(range) => range.end = argument.end_byte(),
                    None => ranges.push(argument.byte_range()),
                }
            }
        }
        let to_argument = |range: Range<usize>| {
            let text = String::from_utf8_lossy(&self.file.content[range.clone()]);
            Argument { values: self.variables.expand_argument(text.trim_matches('"')), range }
        };
        let arguments: Vec<Argument> = ranges.into_iter().map(to_argument).collect();
        if !scope.is_in_function {
            let values: Vec<&[String]> = arguments.iter().map(|argument| &argument.values[..]).collect();
            self.variables.apply_command(&name, &values, scope.body_start.is_some());
        }
        if node.kind() == "normal_command" {
            self.commands.push(Command { name, arguments, range: node.byte_range(), scope: scope.clone() });
        }
    }

    /// Iterates over the commands outside the definitions of functions and macros.
    pub fn iter_executed_commands(&self) -> impl DoubleEndedIterator<Item = &Command> {
        self.commands.iter().filter(|command| !command.scope.is_in_function)
    }

    /// Returns the major and minor version of the file's `cmake_minimum_required`.
    pub(super) fn find_minimum_version(&self) -> Option<(u32, u32)> {
        let command = self.commands.iter().find(|command| command.name == "cmake_minimum_required")?;
        let mut numbers = command.iter_values().nth(1)?.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// Returns `argument` as the file spells it.
    pub fn get_argument_text(&self, argument: &Argument) -> String {
        String::from_utf8_lossy(&self.file.content[argument.range.clone()]).into_owned()
    }

    pub fn contains_text(&self, text: &str) -> bool {
        memchr::memmem::find(&self.file.content, text.as_bytes()).is_some()
    }
}
