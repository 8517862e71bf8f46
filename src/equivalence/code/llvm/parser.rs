//! Parses the top-level entities of an IR module.

use super::function::Function;
use super::hasher::{BodyHasher, FunctionHasher};
use super::tokens::Token::{self, AttributeGroup, Global, Local, Punctuation, Text, Word};
use super::tokens::tokenize;
use super::types::TypeTable;
use crate::equivalence::code::body::Body;
use crate::equivalence::code::builder::{ModuleBuilder, is_user_section};
use crate::equivalence::code::module::{Initializer, Linkage, Module, SymbolKind};
use foldhash::HashMap;

pub struct IrParser {
    builder: ModuleBuilder,
    types: TypeTable,
    /// The text of the function being read.
    function_text: String,
    /// For each attribute group, the functions that have it.
    attribute_users: HashMap<String, Vec<u32>>,
}

fn parse_linkage(token: &Token) -> Option<Linkage> {
    let Word(word) = token else { return None };
    Some(match *word {
        "external" | "extern_weak" => Linkage::Undefined,
        "available_externally" => Linkage::AvailableExternally,
        "private" | "internal" => Linkage::Internal,
        "linkonce" | "linkonce_odr" => Linkage::Discardable,
        "weak" | "weak_odr" | "common" => Linkage::Weak,
        _ => return None,
    })
}

impl IrParser {
    pub fn new(arch: String) -> Self {
        let (types, function_text, attribute_users) = Default::default();
        Self { builder: ModuleBuilder::new(arch), types, function_text, attribute_users }
    }

    pub fn parse_line(&mut self, line: &str) {
        if line == "}" && !self.function_text.is_empty() {
            let text = std::mem::take(&mut self.function_text);
            self.parse_function(&text);
        } else if !self.function_text.is_empty() || line.starts_with("define ") {
            self.function_text.extend([line, "\n"]);
        } else if line.starts_with('%') {
            self.types.add_definition(line);
        } else if line.starts_with('@') {
            self.parse_global(&tokenize(line));
        } else if line.starts_with("attributes ") {
            self.parse_attribute_group(&tokenize(line));
        } else if line.starts_with('!') && line.contains('@') {
            self.parse_annotation(&tokenize(line));
        } else if line.starts_with("module asm") && !line.contains("ios_base_library_init") {
            let (index, mut body) = (self.builder.intern_symbol(line), Body::default());
            body.add_value(line);
            self.builder.define_symbol(index, Linkage::Internal, SymbolKind::OpaqueFunction, &body);
            self.builder.add_initializer(index, Initializer::RETAINED_PHASE);
        }
    }

    fn parse_function(&mut self, text: &str) {
        let (header, body_text) = text.split_once('\n').unwrap_or((text, ""));
        let mut header = tokenize(header);
        header.truncate(header.iter().position(|token| *token == Word("personality")).unwrap_or(header.len() - 1));
        let Some(name) = header.iter().find_map(|token| if let Global(name) = token { Some(*name) } else { None })
        else {
            return;
        };
        let entry_label = header.iter().filter(|token| matches!(token, Local(_))).count().to_string();
        let function = Function::parse(&entry_label, body_text);
        let is_kernel = header.contains(&Word("amdgpu_kernel")) || header.contains(&Word("ptx_kernel"));
        let linkage = match header.iter().find_map(parse_linkage).unwrap_or(Linkage::Strong) {
            // The host's code shows whether a kernel is still launched.
            Linkage::Weak if is_kernel => Linkage::Discardable,
            linkage => linkage,
        };
        // With -fvisibility-inlines-hidden, an instantiation is hidden only if it is implicit.
        let is_ignored = |token: &Token| *token == Word("hidden") && linkage != Linkage::Strong;
        header.retain(|token| parse_linkage(token).is_none() && !is_ignored(token) && *token != Global(name));
        let hasher = BodyHasher { builder: &mut self.builder, types: &mut self.types, body: Body::default() };
        let is_destructor = name.ends_with("D2Ev") || name.ends_with("D1Ev");
        let body = FunctionHasher::new(hasher, &function, is_destructor).hash_function(&header);
        let kind = match () {
            () if is_kernel => SymbolKind::Kernel,
            () if function.contains_token(Word("asm")) || function.contains_token(Word("volatile")) => {
                SymbolKind::OpaqueFunction
            }
            () => SymbolKind::Function,
        };
        let index = self.builder.intern_symbol(name);
        self.builder.define_symbol(index, linkage, kind, &body);
        if is_kernel && linkage == Linkage::Internal {
            self.builder.add_initializer(index, Initializer::RETAINED_PHASE);
        }
        if let Some(AttributeGroup(group)) = header.iter().find(|token| matches!(token, AttributeGroup(_))) {
            self.attribute_users.entry((*group).to_owned()).or_default().push(index);
        }
    }

    fn parse_global(&mut self, tokens: &[Token]) {
        let [Global(name), _, definition @ ..] = tokens else { return };
        match *name {
            "llvm.global_ctors" => return self.parse_initializer_list(definition, 0),
            "llvm.global_dtors" => {
                return self.parse_initializer_list(definition, Initializer::DESTRUCTOR_PHASE_OFFSET);
            }
            _ if name.starts_with("llvm.") => return,
            _ => {}
        }
        let linkage = definition.first().and_then(parse_linkage).unwrap_or(Linkage::Strong);
        if matches!(linkage, Linkage::Undefined | Linkage::AvailableExternally) {
            return;
        }
        let kind = if definition.contains(&Word("global")) { SymbolKind::Variable } else { SymbolKind::Constant };
        let mut hasher = BodyHasher { builder: &mut self.builder, types: &mut self.types, body: Body::default() };
        match definition {
            [
                Word("private" | "internal"),
                Word("constant"),
                Punctuation(b'['),
                _,
                _,
                _,
                _,
                Word("c"),
                Text(text),
                Word("align"),
                _,
            ] if let Some(text) = text.strip_suffix("\\00") => {
                hasher.body.add_string(name, text);
            }
            _ => definition
                .iter()
                .filter(|token| parse_linkage(token).is_none())
                .for_each(|&token| hasher.add_token(token)),
        }
        let body = hasher.body;
        let index = self.builder.intern_symbol(name);
        self.builder.define_symbol(index, linkage, kind, &body);
        if definition
            .array_windows()
            .any(|pair| matches!(pair, [Word("section"), Text(section)] if is_user_section(section)))
        {
            match linkage {
                Linkage::Internal | Linkage::Strong => self.builder.add_initializer(index, Initializer::RETAINED_PHASE),
                _ => self.builder.add_deduplicated_initializer(index, Initializer::RETAINED_PHASE, name),
            }
        }
    }

    fn parse_initializer_list(&mut self, tokens: &[Token], phase_offset: u32) {
        for entry in tokens.array_windows() {
            let [Word("i32"), Word(priority), _, Global(function), _, variable] = entry else { continue };
            let phase = phase_offset + priority.parse().unwrap_or(Initializer::DEFAULT_PHASE);
            let index = self.builder.intern_symbol(function);
            match variable {
                Global(name) => self.builder.add_deduplicated_initializer(index, phase, name),
                _ => self.builder.add_initializer(index, phase),
            }
        }
    }

    /// Adds the string attributes, such as target features and launch bounds, to the functions that have them. The
    /// other attributes are hints, or are inferred from the rest of the unit.
    fn parse_attribute_group(&mut self, tokens: &[Token]) {
        let [_, AttributeGroup(group), attributes @ ..] = tokens else { return };
        let mut body = Body::default();
        let mut texts = attributes.iter().filter(|token| matches!(token, Text(_)));
        while let Some(text) = texts.next() {
            match text {
                Text("min-legal-vector-width") => drop(texts.next()),
                _ => body.add_value(text),
            }
        }
        for index in self.attribute_users.remove(*group).unwrap_or_default() {
            let symbol = self.builder.get_symbol_mut(index);
            symbol.code_hash = symbol.code_hash.wrapping_add(body.compute_hash());
            symbol.is_nounwind = attributes.contains(&Word("nounwind"));
        }
    }

    /// Parses an entry of `nvvm.annotations`, which marks a CUDA kernel and gives its launch bounds.
    fn parse_annotation(&mut self, tokens: &[Token]) {
        let [_, _, _, Global(name), annotation @ ..] = tokens else { return };
        let Some(Text(key)) = annotation.first() else { return };
        let (index, mut body) = (self.builder.intern_symbol(name), Body::default());
        body.add_value(annotation);
        let symbol = self.builder.get_symbol_mut(index);
        symbol.code_hash = symbol.code_hash.wrapping_add(body.compute_hash());
        if *key == "kernel" {
            symbol.kind = SymbolKind::Kernel;
            if symbol.linkage == Linkage::Internal {
                self.builder.add_initializer(index, Initializer::RETAINED_PHASE);
            }
        }
    }

    pub fn finish(self) -> Module {
        self.builder.finish()
    }
}
