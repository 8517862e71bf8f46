//! Parses the PTX of one architecture.

use super::body::Body;
use super::builder::ModuleBuilder;
use super::module::{Initializer, Linkage, Module, SymbolKind};

/// Parts of the names of variables that the host cannot name. nvcc marks no variable as `.visible` without `-rdc`.
const INTERNAL_NAME_PARTS: [&str; 7] = ["_INTERNAL_", "_GLOBAL__N_", "$", "__unnamed", "__const", "__cudart", "_ZZ"];

pub struct PtxParser {
    builder: ModuleBuilder,
    /// The top-level declaration or definition so far, without comments.
    statement: String,
    brace_depth: isize,
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$%.".contains(character)
}

fn is_identifier(word: &str) -> bool {
    word.starts_with(|character: char| character.is_ascii_alphabetic() || "_$".contains(character))
}

impl PtxParser {
    pub fn new(arch: String) -> Self {
        Self { builder: ModuleBuilder::new(arch), statement: String::new(), brace_depth: 0 }
    }

    pub fn parse_line(&mut self, line: &str) {
        let line = line.split("//").next().unwrap_or(line).trim();
        if matches!(line.split_whitespace().next(), None | Some(".loc" | ".file" | ".version" | ".address_size")) {
            return;
        }
        self.statement.extend([line, "\n"]);
        self.brace_depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
        if self.brace_depth <= 0 && line.ends_with([';', '}']) {
            let statement = std::mem::take(&mut self.statement);
            self.parse_statement(&statement);
        }
    }

    fn parse_statement(&mut self, statement: &str) {
        let mut words = statement.split(|character| !is_word_character(character));
        let Some(name) = words.find(|word| is_identifier(word) && !word.starts_with("func_retval")) else { return };
        let has_directive = |directive| {
            statement.split_whitespace().take_while(|word| !word.starts_with(name)).any(|word| word == directive)
        };
        let index = self.builder.intern_symbol(name);
        let is_code = has_directive(".entry") || has_directive(".func");
        if has_directive(".extern") || statement.starts_with(".section") || (is_code && !statement.contains('{')) {
            return;
        }
        let mut body = Body::default();
        for token in statement.split_inclusive(|character| !is_word_character(character)) {
            let word = token.trim_end_matches(|character| !is_word_character(character));
            let is_local = word.starts_with(['_', '$']) || word.contains("_param_") || word.starts_with("prototype_");
            match self.builder.find_symbol(word).filter(|_| is_identifier(word)) {
                Some(symbol_index) => body.add_reference(symbol_index),
                None if is_local => drop(body.add_local(word)),
                None => body.add_value(word),
            }
            body.add_value(token[word.len()..].trim());
        }
        let kind = match () {
            () if has_directive(".entry") => SymbolKind::Kernel,
            () if is_code => SymbolKind::Function,
            () if name.starts_with("$str") || name.starts_with("__unnamed") => SymbolKind::Constant,
            () => SymbolKind::Variable,
        };
        let has_internal_name = INTERNAL_NAME_PARTS.iter().any(|part| name.contains(part));
        let linkage = match kind {
            // The host's code shows whether a kernel is still launched.
            SymbolKind::Kernel if has_directive(".visible") && !has_internal_name => Linkage::Discardable,
            _ if has_directive(".weak") => Linkage::Discardable,
            SymbolKind::Function if has_directive(".visible") => Linkage::Strong,
            SymbolKind::Variable if !has_internal_name => Linkage::Strong,
            _ => Linkage::Internal,
        };
        self.builder.define_symbol(index, linkage, kind, &body);
        if (kind, linkage) == (SymbolKind::Kernel, Linkage::Internal) {
            self.builder.add_initializer(index, Initializer::RETAINED_PHASE);
        }
    }

    pub fn finish(self) -> Module {
        self.builder.finish()
    }
}
