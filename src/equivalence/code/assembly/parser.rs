//! Assigns each line of assembly to the function or variable that it defines.

use super::initializers::split_initializers;
use super::tokens::{Token, is_local_label, split_mnemonic, tokenize};
use crate::equivalence::code::body::Body;
use crate::equivalence::code::builder::{ModuleBuilder, is_user_section};
use crate::equivalence::code::module::{Initializer, Linkage, Module, SymbolKind};
use foldhash::{HashMap, HashSet};

struct Definition {
    name: String,
    kind: SymbolKind,
    body: Body,
    /// The lines of a function that `split_initializers` parses when all variables are known.
    initializer_text: Option<String>,
}

pub struct AssemblyParser {
    builder: ModuleBuilder,
    section: String,
    previous_section: String,
    /// Includes the jump tables and the exception table, which are in other sections.
    function: Option<Definition>,
    data: Option<Definition>,
    /// The name in the last `.type NAME, @function`.
    function_name: String,
    alignment: String,
    has_register_prefix: bool,
    linkages: HashMap<u32, Linkage>,
    hidden_symbols: HashSet<u32>,
    aliases: HashMap<u32, u32>,
    initializer_functions: Vec<(String, String)>,
}

impl AssemblyParser {
    pub fn new(arch: String) -> Self {
        let (section, previous_section, function_name, alignment) = Default::default();
        let (linkages, hidden_symbols, aliases, initializer_functions) = Default::default();
        Self {
            builder: ModuleBuilder::new(arch),
            section,
            previous_section,
            function: None,
            data: None,
            function_name,
            alignment,
            has_register_prefix: false,
            linkages,
            hidden_symbols,
            aliases,
            initializer_functions,
        }
    }

    pub fn parse_line(&mut self, line: &str) {
        let (mnemonic, operands) = split_mnemonic(line);
        let name = operands.split(',').next().unwrap_or(operands).trim_ascii();
        match mnemonic {
            ".section" | ".pushsection" => self.switch_section(name.trim_matches('"').to_owned()),
            ".text" | ".data" | ".bss" => self.switch_section(mnemonic.to_owned()),
            ".previous" | ".popsection" => self.switch_section(self.previous_section.clone()),
            ".globl" | ".global" => self.declare_linkage(name, Linkage::Strong),
            ".weak" => self.declare_linkage(name, Linkage::Discardable),
            ".local" => self.declare_linkage(name, Linkage::Internal),
            ".hidden" => drop(self.hidden_symbols.insert(self.builder.intern_symbol(name))),
            ".type" if operands.ends_with("function") => name.clone_into(&mut self.function_name),
            ".size" => {
                let function = self.function.take_if(|function| function.name == name);
                self.finish_definition(function);
            }
            ".align" | ".p2align" | ".balign" => operands.clone_into(&mut self.alignment),
            ".comm" | ".lcomm" => self.define_from_directive(name, SymbolKind::Variable, &operands[name.len()..]),
            ".set" | ".equ" | ".weakref" => {
                self.define_from_directive(name, SymbolKind::Constant, &operands[name.len()..])
            }
            "" | "//" | ".type" | ".file" | ".ident" | ".version" => {}
            _ if [".debug", ".nv", "__nv", ".note"].iter().any(|prefix| self.section.starts_with(prefix)) => {}
            _ if let Some(text) = self.function.as_mut().and_then(|function| function.initializer_text.as_mut()) => {
                text.extend([line, "\n"]);
            }
            "#APP" => self.function.iter_mut().for_each(|function| function.kind = SymbolKind::OpaqueFunction),
            _ if mnemonic == ".loc" || mnemonic.starts_with(".cfi_") || mnemonic.starts_with('#') => {}
            _ if let Some(label) = mnemonic.strip_suffix(':') => {
                self.parse_label(label);
                self.parse_line(operands);
            }
            _ => self.parse_content(mnemonic, operands),
        }
    }

    fn switch_section(&mut self, name: String) {
        let data = self.data.take();
        self.finish_definition(data);
        self.previous_section = std::mem::replace(&mut self.section, name);
    }

    fn declare_linkage(&mut self, name: &str, linkage: Linkage) {
        self.linkages.insert(self.builder.intern_symbol(name), linkage);
    }

    fn parse_label(&mut self, label: &str) {
        let is_function = label == self.function_name;
        let is_in_code = self.function.is_some() && self.section.starts_with(".text");
        if !is_function && (is_local_label(label) || is_in_code) {
            // Debug information adds these labels, and their order depends on the rest of the unit.
            let is_debug_label = [".LBB", ".LBE", ".LBI", ".LVL"].iter().any(|prefix| label.starts_with(prefix));
            if let Some(function) = self.function.as_mut().filter(|_| !is_debug_label) {
                function.body.add_local(label);
            }
            return;
        }
        let data = self.data.take();
        self.finish_definition(data);
        let is_constant = [".rodata", ".data.rel.ro", ".text"].iter().any(|prefix| self.section.starts_with(prefix));
        let kind = if is_constant { SymbolKind::Constant } else { SymbolKind::Variable };
        let initializer_text = label.starts_with("_Z41__static_initialization_and_").then(String::new);
        let mut definition = Definition { name: label.to_owned(), kind, body: Body::default(), initializer_text };
        let alignment = std::mem::take(&mut self.alignment);
        if is_user_section(&self.section) {
            definition.body.add_value(&self.section);
        }
        if is_function {
            let unfinished = self.function.replace(Definition { kind: SymbolKind::Function, ..definition });
            return self.finish_definition(unfinished);
        }
        if !is_constant {
            definition.body.add_value((alignment, self.section.starts_with(".t")));
        }
        if is_user_section(&self.section) {
            let index = self.builder.intern_symbol(label);
            match self.linkages.get(&index) {
                Some(Linkage::Discardable) => {
                    self.builder.add_deduplicated_initializer(index, Initializer::RETAINED_PHASE, label);
                }
                _ => self.builder.add_initializer(index, Initializer::RETAINED_PHASE),
            }
        }
        self.data = Some(definition);
    }

    fn parse_content(&mut self, mnemonic: &str, operands: &str) {
        self.has_register_prefix = self.has_register_prefix || operands.starts_with("%r");
        let Some(definition) = self.data.as_mut().or(self.function.as_mut()) else {
            let phase_offset = match self.section.split('.').nth(1) {
                Some("init_array" | "ctors") => 0,
                Some("fini_array" | "dtors") => Initializer::DESTRUCTOR_PHASE_OFFSET,
                _ => return,
            };
            let priority = self.section.rsplit('.').next().and_then(|suffix| suffix.parse().ok());
            let index = self.builder.intern_symbol(operands);
            return self.builder.add_initializer(index, phase_offset + priority.unwrap_or(Initializer::DEFAULT_PHASE));
        };
        definition.body.add_value(mnemonic);
        if let Some(text) = operands.strip_circumfix('"', '"') {
            return definition.body.add_string(&definition.name, text);
        }
        add_operands(&mut self.builder, &mut definition.body, operands, self.has_register_prefix);
    }

    /// Defines a common symbol or an alias.
    fn define_from_directive(&mut self, name: &str, kind: SymbolKind, operands: &str) {
        let (index, mut body) = (self.builder.intern_symbol(name), Body::default());
        add_operands(&mut self.builder, &mut body, operands, true);
        match (kind, body.get_references()) {
            (SymbolKind::Variable, _) => drop(self.linkages.entry(index).or_insert(Linkage::Strong)),
            // GCC makes one constant an alias of another if they are equal.
            (_, &[target]) if name.starts_with(".LC") && !operands.contains('+') => {
                self.aliases.insert(index, target);
            }
            _ => {}
        }
        self.builder.define_symbol(index, Linkage::Internal, kind, &body);
    }

    fn finish_definition(&mut self, definition: Option<Definition>) {
        match definition {
            Some(Definition { name, initializer_text: Some(text), .. }) => {
                self.initializer_functions.push((name, text))
            }
            Some(Definition { name, kind, body, .. }) => {
                let index = self.builder.intern_symbol(&name);
                self.builder.define_symbol(index, Linkage::Internal, kind, &body);
            }
            None => {}
        }
    }

    pub fn finish(mut self) -> Module {
        for definition in [self.data.take(), self.function.take()] {
            self.finish_definition(definition);
        }
        for (name, text) in &self.initializer_functions {
            let body = split_initializers(&mut self.builder, name, text, self.has_register_prefix);
            let index = self.builder.intern_symbol(name);
            self.builder.define_symbol(index, Linkage::Internal, SymbolKind::Function, &body);
        }
        for (index, linkage) in self.linkages {
            let symbol = self.builder.get_symbol_mut(index);
            if symbol.is_defined() {
                symbol.linkage = linkage;
                // With -fvisibility-inlines-hidden, an instantiation is hidden only if it is implicit.
                let has_visibility = linkage == Linkage::Strong || symbol.kind == SymbolKind::Variable;
                symbol.code_hash ^= u64::from(has_visibility && self.hidden_symbols.contains(&index));
            }
        }
        self.builder.redirect_references(&self.aliases);
        self.builder.finish()
    }
}

fn add_operands(builder: &mut ModuleBuilder, body: &mut Body, operands: &str, has_register_prefix: bool) {
    for token in tokenize(operands, has_register_prefix) {
        match token {
            Token::Symbol(name) => body.add_reference(builder.intern_symbol(name)),
            Token::Label(name) => drop(body.add_local(name)),
            _ => body.add_value(token),
        }
    }
}
