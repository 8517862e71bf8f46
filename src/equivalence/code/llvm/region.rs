//! The blocks that one entry point of a function reaches without unwinding: the normal paths, or a landing pad's.
//!
//! clang's division into blocks depends on which calls have a landing pad. A block with one predecessor in its region
//! therefore continues that predecessor.

use super::function::Function;
use super::tokens::Token::{self, Word};
use foldhash::HashMap;

pub struct Region {
    /// By block index, the number of edges from the region's own blocks.
    edge_counts: HashMap<usize, usize>,
    /// Maps each block that continues another to the first block of its chain.
    chain_starts: HashMap<usize, usize>,
}

impl Region {
    /// The region ends at each block for which `is_outside` returns true.
    pub fn new(function: &Function, start: usize, is_outside: impl Fn(usize) -> bool) -> Self {
        let (mut edge_counts, mut blocks) = (HashMap::from_iter([(start, 1)]), vec![start]);
        let mut next_index = 0;
        while let Some(&block) = blocks.get(next_index) {
            next_index += 1;
            for successor in function.iter_successors(block).filter(|&successor| !is_outside(successor)) {
                let edge_count = edge_counts.entry(successor).or_insert(0);
                blocks.extend((*edge_count == 0).then_some(successor));
                *edge_count += 1;
            }
        }
        let mut region = Self { edge_counts, chain_starts: HashMap::default() };
        for block in blocks {
            if let Some(target) = function.find_jump_target(block).filter(|&target| region.has_one_edge(target)) {
                region.chain_starts.insert(target, region.find_chain_start(block));
            }
        }
        region
    }

    fn has_one_edge(&self, block: usize) -> bool {
        self.edge_counts.get(&block) == Some(&1)
    }

    pub fn find_chain_start(&self, block: usize) -> usize {
        self.chain_starts.get(&block).copied().unwrap_or(block)
    }

    /// Returns true if `block` continues the block that jumps to it. Every `invoke` of a function that does not return
    /// shares one `unreachable` block, where each such `call` has its own instruction.
    pub fn is_continuation(&self, function: &Function, block: usize) -> bool {
        const UNREACHABLE: &[Token] = &[Word("unreachable")];
        self.chain_starts.contains_key(&block) || function.iter_instructions(block).eq([UNREACHABLE])
    }
}
