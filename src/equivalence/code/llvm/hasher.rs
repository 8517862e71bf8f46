//! Hashes the body of a function.
//!
//! clang marks a function `nounwind` when it sees a body that cannot throw. It then calls that function without a landing
//! pad, and omits the handlers that only such calls reach. Which bodies it has seen depends on the rest of the unit.
//! The hash of a function therefore covers its normal paths, and treats `invoke` as `call`. Each landing pad, with its
//! cleanups and `catch` handlers, is a symbol of its own, which an [`UnwindEdge`] attaches to the call.

use super::function::{Function, split_jump};
use super::region::Region;
use super::tokens::Token::{self, Global, Local, NamedType, Punctuation, Word};
use super::types::TypeTable;
use crate::equivalence::code::body::Body;
use crate::equivalence::code::builder::ModuleBuilder;
use crate::equivalence::code::module::{Linkage, SymbolKind, UnwindEdge};
use foldhash::{HashMap, HashSet};
use std::collections::VecDeque;

pub struct BodyHasher<'h> {
    pub builder: &'h mut ModuleBuilder,
    pub types: &'h mut TypeTable,
    pub body: Body,
}

impl BodyHasher<'_> {
    pub fn add_token(&mut self, token: Token) {
        match token {
            Local(name) => drop(self.body.add_local(name)),
            NamedType(name) => self.body.add_value(self.types.compute_layout_hash(name)),
            Global(name) => self.body.add_reference(self.builder.intern_symbol(name)),
            Token::AttributeGroup(_) | Word("comdat") => {}
            Word("invoke") => self.body.add_value(Word("call")),
            _ => self.body.add_value(token),
        }
    }
}

/// The hashed normal paths, to whose values and blocks a landing pad refers.
#[derive(Default)]
struct NormalPaths {
    body: Body,
    /// By block index, the position of the block's first instruction.
    positions: HashMap<usize, u32>,
}

pub struct FunctionHasher<'h, 'a> {
    hasher: BodyHasher<'h>,
    function: &'h Function<'a>,
    is_destructor: bool,
    /// Empty while the normal paths are hashed.
    normal_paths: NormalPaths,
    /// The block index and the symbol index of each landing pad that is not hashed yet.
    pending_landing_pads: Vec<(usize, u32)>,
    landing_pad_symbols: HashMap<usize, u32>,
}

impl<'h, 'a> FunctionHasher<'h, 'a> {
    pub fn new(hasher: BodyHasher<'h>, function: &'h Function<'a>, is_destructor: bool) -> Self {
        let (normal_paths, pending_landing_pads, landing_pad_symbols) = Default::default();
        Self { hasher, function, is_destructor, normal_paths, pending_landing_pads, landing_pad_symbols }
    }

    /// Returns the body of the function with `header`, and defines the symbols of its landing pads.
    pub fn hash_function(mut self, header: &[Token<'a>]) -> Body {
        let region = Region::new(self.function, 0, |_| false);
        self.add_operands(&region, header);
        let positions = self.add_region(&region, 0);
        self.normal_paths = NormalPaths { body: std::mem::take(&mut self.hasher.body), positions };
        while let Some((block, index)) = self.pending_landing_pads.pop() {
            let region = Region::new(self.function, block, |block| self.normal_paths.positions.contains_key(&block));
            self.add_region(&region, block);
            let body = std::mem::take(&mut self.hasher.body);
            self.hasher.builder.define_symbol(index, Linkage::Internal, SymbolKind::LandingPad, &body);
        }
        self.normal_paths.body
    }

    /// Adds the blocks of `region` from `start`. Returns the position of each block's first instruction.
    fn add_region(&mut self, region: &Region, start: usize) -> HashMap<usize, u32> {
        let function = self.function;
        let (mut positions, mut position) = (HashMap::default(), 0);
        let (mut pending, mut visited) = (VecDeque::from([(start, false)]), HashSet::default());
        while let Some((block, is_continuation)) = pending.pop_front() {
            if !is_continuation {
                if self.normal_paths.positions.contains_key(&block) || !visited.insert(block) {
                    continue;
                }
                self.add_local(region, function.get_label(block));
            }
            // The shared `unreachable` block belongs to each region that reaches it.
            if !is_continuation || region.find_chain_start(block) != block {
                positions.insert(block, position);
            }
            for instruction in function.iter_instructions(block) {
                let (operands, _, landing_pad) = split_jump(instruction);
                if !self.is_ignored(operands) {
                    self.add_operands(region, operands);
                    landing_pad.inspect(|label| self.add_unwind_edge(operands, position, label));
                    position += 1;
                }
            }
            match function.find_jump_target(block) {
                Some(target) if region.is_continuation(function, target) => pending.push_front((target, true)),
                target => {
                    if let Some(target) = target {
                        self.add_operands(region, &[Word("br"), Word("label"), Local(function.get_label(target))]);
                        position += 1;
                    }
                    pending.extend(function.iter_successors(block).map(|successor| (successor, false)));
                }
            }
        }
        positions
    }

    fn is_ignored(&self, operands: &[Token]) -> bool {
        match operands {
            // The flag of a conditional cleanup, which exists only if a landing pad reads it.
            [] | [Word("store"), Word("i1"), Word("true" | "false"), ..] => true,
            // clang omits this store if it sees that the destructors of all members are empty.
            [Word("store"), operands @ ..] => self.is_destructor && operands.iter().any(is_vtable),
            _ => false,
        }
    }

    fn add_unwind_edge(&mut self, call: &[Token], position: u32, label: &str) {
        let Some(block) = self.function.find_block(label) else { return };
        let BodyHasher { builder, body, .. } = &mut self.hasher;
        let landing_pad = *self.landing_pad_symbols.entry(block).or_insert_with(|| {
            let index = builder.add_unnamed_symbol();
            self.pending_landing_pads.push((block, index));
            index
        });
        let callee = call.array_windows().find_map(|pair| match pair {
            [Global(name), Punctuation(b'(')] => body.find_reference(builder.intern_symbol(name)),
            _ => None,
        });
        body.add_unwind_edge(UnwindEdge { position, callee, landing_pad });
    }

    /// Adds `tokens` without alignments, which depend on whether a type is complete.
    fn add_operands(&mut self, region: &Region, tokens: &[Token<'a>]) {
        for (index, &token) in tokens.iter().enumerate() {
            match (&tokens[..index], token) {
                (_, Word("align")) | ([.., Word("align")], _) => {}
                // An array that another unit defines can have an unknown bound.
                ([.., Word("getelementptr"), Word("inbounds"), Punctuation(b'[')], _)
                    if indexes_global(&tokens[index..]) => {}
                (_, Local(name)) => self.add_local(region, name),
                _ => self.hasher.add_token(token),
            }
        }
    }

    fn add_local(&mut self, region: &Region, name: &'a str) {
        let (function, body) = (self.function, &mut self.hasher.body);
        let name = function.resolve_alias(name);
        if let Some(block) = function.find_block(name) {
            match self.normal_paths.positions.get(&block) {
                Some(position) => body.add_value((b'>', position)),
                None => drop(body.add_local(function.get_label(region.find_chain_start(block)))),
            }
        } else if let Some(number) = self.normal_paths.body.find_local(name) {
            body.add_value((b'^', number));
        } else if body.add_local(name) {
            function.get_stack_slot(name).iter().for_each(|&token| self.hasher.add_token(token));
        }
    }
}

fn is_vtable(token: &Token) -> bool {
    matches!(token, Global(name) if name.starts_with("_ZTV"))
}

/// Returns true if the `getelementptr` with these `operands` selects an element of a global array.
fn indexes_global(operands: &[Token]) -> bool {
    operands.array_windows().any(|window| matches!(window, [Global(_), Word("i64" | "i32"), Word("0")]))
}
