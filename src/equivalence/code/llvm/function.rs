//! Splits the body of a function into blocks and instructions.

use super::tokens::Token::{self, Local, Word};
use super::tokens::{POINTER, append_tokens};
use foldhash::HashMap;
use std::ops::Range;

#[derive(Default)]
pub struct Function<'a> {
    tokens: Vec<Token<'a>>,
    /// Ranges of `tokens`.
    instructions: Vec<Range<usize>>,
    /// The labels in the order of the text, each with its range of `instructions`.
    blocks: Vec<(&'a str, Range<usize>)>,
    block_indices: HashMap<&'a str, usize>,
    /// Maps the result of a pointer cast to its operand.
    aliases: HashMap<&'a str, &'a str>,
    /// The fixed-size stack slots. Each is hashed at its first use, because cleanup paths add slots.
    stack_slots: HashMap<&'a str, Range<usize>>,
}

impl<'a> Function<'a> {
    /// `entry_label` is the implicit number of the first block.
    pub fn parse(entry_label: &'a str, text: &'a str) -> Self {
        let mut function = Self { blocks: vec![(entry_label, 0..0)], ..Self::default() };
        for line in text.lines().filter(|line| !line.is_empty()) {
            let (start, instruction_count) = (function.tokens.len(), function.instructions.len());
            if !line.starts_with(' ') {
                function.blocks.push((line.split(':').next().unwrap_or(line), instruction_count..instruction_count));
                continue;
            }
            append_tokens(line, &mut function.tokens);
            let range = start..function.tokens.len();
            let (_, block) = function.blocks.last_mut().expect("the entry block exists");
            match (&function.tokens[start..], function.instructions.last_mut()) {
                (&[Local(result), _, Word("bitcast"), POINTER, Local(operand), Word("to"), POINTER], _) => {
                    function.aliases.insert(result, operand);
                }
                ([Local(result), _, Word("alloca"), rest @ ..], _)
                    if !rest.iter().any(|token| matches!(token, Local(_))) =>
                {
                    function.stack_slots.insert(result, start + 2..range.end);
                }
                (_, Some(previous)) if line.starts_with("    ") => previous.end = range.end,
                _ => {
                    function.instructions.push(range);
                    block.end += 1;
                }
            }
        }
        function.block_indices = function.blocks.iter().map(|(label, _)| *label).zip(0..).collect();
        function
    }

    pub fn contains_token(&self, token: Token) -> bool {
        self.tokens.contains(&token)
    }

    pub fn iter_instructions(&self, block_index: usize) -> impl DoubleEndedIterator<Item = &[Token<'a>]> {
        self.instructions[self.blocks[block_index].1.clone()].iter().map(|range| &self.tokens[range.clone()])
    }

    pub fn find_block(&self, label: &str) -> Option<usize> {
        self.block_indices.get(label).copied()
    }

    pub fn get_label(&self, block_index: usize) -> &'a str {
        self.blocks[block_index].0
    }

    /// Iterates over the blocks that a block branches to, without its landing pad.
    pub fn iter_successors(&self, block_index: usize) -> impl Iterator<Item = usize> {
        let windows = self.iter_instructions(block_index).flat_map(<[_]>::array_windows);
        windows.filter_map(|window| match window {
            [previous, Word("label"), Local(label)] if *previous != Word("unwind") => self.find_block(label),
            _ => None,
        })
    }

    /// Returns the successor of a block that ends with an unconditional branch or an `invoke`.
    pub fn find_jump_target(&self, block_index: usize) -> Option<usize> {
        self.find_block(split_jump(self.iter_instructions(block_index).next_back()?).1?)
    }

    /// Returns the `alloca` that defines `name`, or no tokens if `name` is no fixed-size stack slot.
    pub fn get_stack_slot(&self, name: &str) -> &[Token<'a>] {
        self.stack_slots.get(name).map_or(&[], |range| &self.tokens[range.clone()])
    }

    pub fn resolve_alias(&self, name: &'a str) -> &'a str {
        let chain = std::iter::successors(Some(name), |name| self.aliases.get(name).copied());
        chain.take(self.aliases.len() + 1).last().unwrap_or(name)
    }
}

/// Returns the tokens of `instruction` without its unconditional jump, that jump's label, and its landing pad's label.
pub fn split_jump<'t, 'a>(instruction: &'t [Token<'a>]) -> (&'t [Token<'a>], Option<&'a str>, Option<&'a str>) {
    match instruction {
        [Word("br"), Word("label"), Local(target)] => (&[], Some(target), None),
        [call @ .., Word("to"), Word("label"), Local(target), Word("unwind"), _, Local(landing_pad)] => {
            (call, Some(target), Some(landing_pad))
        }
        _ => (instruction, None, None),
    }
}
