//! The summary of one pass of one unit. Its size follows the number of symbols and references, not the code's.

use super::role::Role;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum Linkage {
    #[default]
    Undefined,
    /// A copy of another unit's definition, for inlining only.
    AvailableExternally,
    Internal,
    /// An inline function or an implicit instantiation, which a unit emits only if it uses it.
    Discardable,
    /// An explicit instantiation or a weak definition.
    Weak,
    Strong,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum SymbolKind {
    #[default]
    Function,
    /// A function with inline assembly or a volatile access, whose references do not show all of its effects.
    OpaqueFunction,
    Kernel,
    /// The cleanups and `catch` handlers that a call of a function unwinds to. It has no name.
    LandingPad,
    Constant,
    Variable,
}

/// A call from which an exception continues at a landing pad. In assembly, the code hash covers these instead.
#[derive(Debug, Clone, Copy)]
pub struct UnwindEdge {
    /// The number of instructions before the call, in the order in which they are hashed.
    pub position: u32,
    /// An index into the caller's references. `None` for an indirect call.
    pub callee: Option<u32>,
    /// A symbol index.
    pub landing_pad: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Symbol {
    pub name_hash: u64,
    /// Covers the normalized definition and the positions of its references, but not their targets.
    pub code_hash: u64,
    pub(super) reference_range: Range<u32>,
    pub(super) unwind_edge_range: Range<u32>,
    pub linkage: Linkage,
    pub kind: SymbolKind,
    /// The module has a body for this function, from which no exception escapes.
    pub is_nounwind: bool,
    pub role: Role,
}

/// A definition that has an effect without any reference to it: a function that runs before or after `main`, or an
/// entry in a user-named section.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Initializer {
    pub symbol_index: u32,
    /// Distinguishes constructors from destructors and section entries, and their priorities.
    pub phase: u32,
    /// It belongs to an inline variable or a template, so it runs once however many units define it.
    pub is_deduplicated: bool,
}

impl Initializer {
    pub const DEFAULT_PHASE: u32 = 65535;
    pub const DESTRUCTOR_PHASE_OFFSET: u32 = 1 << 16;
    /// The phase of a section entry, of module-level assembly, and of a kernel with internal linkage.
    pub const RETAINED_PHASE: u32 = u32::MAX;
}

#[derive(Debug, Default)]
pub struct Module {
    /// `host`, or a GPU architecture.
    pub arch: String,
    pub symbols: Vec<Symbol>,
    /// In the order of execution.
    pub initializers: Vec<Initializer>,
    pub(super) references: Vec<u32>,
    pub(super) unwind_edges: Vec<UnwindEdge>,
    /// One line per symbol. Names are most of a template-heavy module, and only a difference needs them.
    pub(super) compressed_names: Vec<u8>,
}

pub fn hash_name(name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes())
}

impl Symbol {
    pub fn is_defined(&self) -> bool {
        !matches!(self.linkage, Linkage::Undefined | Linkage::AvailableExternally)
    }

    pub fn is_external_definition(&self) -> bool {
        self.is_defined() && self.linkage != Linkage::Internal
    }
}

impl Module {
    pub fn get_symbol(&self, index: u32) -> &Symbol {
        &self.symbols[index as usize]
    }

    /// Returns the distinct symbols that the symbol at `index` refers to, in the order of their first use.
    pub fn get_references(&self, index: u32) -> &[u32] {
        let range = &self.get_symbol(index).reference_range;
        &self.references[range.start as usize..range.end as usize]
    }

    /// Returns the unwind edges of the symbol at `index`, sorted by position.
    pub fn get_unwind_edges(&self, index: u32) -> &[UnwindEdge] {
        let range = &self.get_symbol(index).unwind_edge_range;
        &self.unwind_edges[range.start as usize..range.end as usize]
    }

    /// Iterates over the references and the landing pads of the symbol at `index`.
    pub fn iter_targets(&self, index: u32) -> impl Iterator<Item = u32> {
        let landing_pads = self.get_unwind_edges(index).iter().map(|edge| edge.landing_pad);
        self.get_references(index).iter().copied().chain(landing_pads)
    }

    pub fn iter_symbols(&self) -> impl Iterator<Item = (u32, &Symbol)> {
        (0..).zip(&self.symbols)
    }

    /// Returns the mangled name of the symbol at `index`.
    pub fn read_name(&self, index: u32) -> String {
        use std::io::BufRead;
        let lines = zstd::Decoder::new(&self.compressed_names[..]).map(|names| std::io::BufReader::new(names).lines());
        lines.ok().and_then(|mut lines| lines.nth(index as usize)?.ok()).unwrap_or_default()
    }
}
