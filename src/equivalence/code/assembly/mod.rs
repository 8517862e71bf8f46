//! Parses the GNU assembly that GCC prints at `-O0`.

mod initializers;
mod parser;
mod tokens;

pub use parser::AssemblyParser;
