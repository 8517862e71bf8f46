//! Parses textual LLVM IR, from clang 14 on.

mod function;
mod hasher;
mod parser;
mod region;
mod tokens;
mod types;

pub use parser::IrParser;
