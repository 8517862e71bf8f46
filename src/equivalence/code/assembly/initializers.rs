//! Splits GCC's one initialization function per unit into a part per source file and per guarded variable.
//!
//! A unity build concatenates the parts of its sources. The hash of a part leaves out registers, stack offsets and
//! cleanup paths, which depend on the other parts.

use super::tokens::Token::{self, Keyword, Label, Number, Punctuation, Symbol};
use super::tokens::{split_mnemonic, tokenize};
use crate::equivalence::code::body::Body;
use crate::equivalence::code::builder::ModuleBuilder;
use crate::equivalence::code::module::{Initializer, Linkage, SymbolKind};

/// Prefixes of the x86-64 and AArch64 instructions that only move values between registers and stack slots.
const MOVE_MNEMONICS: [&str; 8] = ["mov", "lea", "push", "pop", "ld", "st", "ret", "nop"];

#[derive(Default)]
struct Part<'a> {
    file: &'a str,
    instructions: Vec<(&'a str, Vec<Token<'a>>)>,
    /// The guard of an inline variable or a template member.
    guard: Option<&'a str>,
}

/// Defines one symbol per part of the function whose lines are `text`. Returns a body that refers to the unguarded ones.
pub fn split_initializers(builder: &mut ModuleBuilder, name: &str, text: &str, has_register_prefix: bool) -> Body {
    let mut list = Body::default();
    let mut body = Body::default();
    let parts = list_parts(text, has_register_prefix);
    for (part_index, part) in parts.iter().enumerate() {
        let mut has_variable = false;
        for (mnemonic, operands) in &part.instructions {
            body.add_value(mnemonic);
            for token in operands {
                let Symbol(symbol_name) = token else {
                    body.add_value(token);
                    continue;
                };
                let index = builder.intern_symbol(symbol_name);
                has_variable |= builder.get_symbol_mut(index).kind == SymbolKind::Variable;
                body.add_reference(index);
            }
        }
        // Code without a variable, such as a default argument from a header, belongs to the part that follows it.
        if !has_variable && parts.get(part_index + 1).is_some_and(|next| next.guard.is_none()) {
            continue;
        }
        let index = builder.intern_symbol(&format!("initializer.{name}.{part_index}"));
        builder.define_symbol(index, Linkage::Internal, SymbolKind::Function, &std::mem::take(&mut body));
        match part.guard {
            Some(guard) => builder.add_deduplicated_initializer(index, Initializer::DEFAULT_PHASE, guard),
            None => list.add_reference(index),
        }
    }
    list
}

fn list_parts(text: &str, has_register_prefix: bool) -> Vec<Part<'_>> {
    // The exception table names the landing pads, which follow all other code except the epilogue.
    let table_entries = text.lines().filter_map(|line| line.strip_prefix("\t.uleb128 ")?.split_once("-.LFB"));
    let landing_pads: foldhash::HashSet<&str> =
        table_entries.map(|(label, _)| label).filter(|label| !label.starts_with(".LEH")).collect();
    let mut parts: Vec<Part> = Vec::new();
    let (mut location, mut prologue_location) = (Vec::new(), None);
    let (mut is_guarded, mut guard_end_label) = (false, None);
    for line in text.lines() {
        let (mnemonic, operands) = split_mnemonic(line);
        if let Some(label) = mnemonic.strip_suffix(':') {
            if landing_pads.contains(label) {
                break;
            }
            is_guarded &= guard_end_label != Some(label);
        } else if mnemonic == ".loc" {
            location = operands.split(' ').take(3).collect();
            prologue_location.get_or_insert_with(|| location.clone());
        } else if !mnemonic.starts_with(['.', '#']) && !matches!(mnemonic, "jmp" | "b") {
            let tokens = tokenize(operands, has_register_prefix);
            let symbol = tokens.iter().find_map(|token| if let Symbol(name) = token { Some(*name) } else { None });
            if let (None, Some(Label(target))) = (guard_end_label, tokens.last()) {
                guard_end_label = Some(*target);
            }
            let operands = remove_locations(&tokens);
            let is_move = operands.is_empty() && MOVE_MNEMONICS.iter().any(|prefix| mnemonic.starts_with(prefix));
            let is_prologue = symbol.is_none() && prologue_location.as_ref() == Some(&location);
            if is_move || is_prologue || tokens.last() == Some(&Keyword("%rsp")) {
                continue;
            }
            let file = location.first().copied().unwrap_or_default();
            if !is_guarded && symbol.is_some_and(|name| name.starts_with("_ZGV")) {
                (is_guarded, guard_end_label) = (true, None);
                parts.push(Part { guard: symbol, ..Part::default() });
            } else if !is_guarded && parts.last().is_none_or(|part| part.guard.is_some() || part.file != file) {
                parts.push(Part { file, ..Part::default() });
            }
            parts.last_mut().expect("a part was pushed").instructions.push((mnemonic, operands));
        }
    }
    parts
}

/// Returns the symbols and the constants among `tokens`, without stack offsets.
fn remove_locations<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let is_aarch64_stack_access = tokens.iter().any(|token| matches!(token, Keyword("sp" | "x29")));
    let mut operands = Vec::new();
    for (index, &token) in tokens.iter().enumerate() {
        let is_stack_offset = is_aarch64_stack_access
            || matches!(tokens[index..], [Punctuation(b'-'), _, Punctuation(b'('), Keyword("%rbp" | "%rsp"), ..])
            || matches!(tokens[index..], [_, Punctuation(b'('), Keyword("%rbp" | "%rsp"), ..]);
        if matches!(token, Symbol(_)) || (matches!(token, Number(_) | Punctuation(b'-')) && !is_stack_offset) {
            operands.push(token);
        }
    }
    operands
}
