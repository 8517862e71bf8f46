//! Reduces a compiler's textual output to a [`Module`]: a graph of symbols with normalized code hashes.

mod assembly;
mod body;
mod builder;
mod llvm;
mod module;
mod parser;
mod ptx;
mod role;

pub use body::SOURCE_EXTENSIONS;
pub use module::{Initializer, Linkage, Module, Symbol, SymbolKind, UnwindEdge, hash_name};
pub use parser::{Format, Parser};
pub use role::Role;
