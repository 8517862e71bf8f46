//! The syntax of one C++, CUDA or HIP file: its directives, declarations, function definitions and used names.
//!
//! Nothing is preprocessed, so the results cover all branches of an `#if` and omit names that macros generate. They
//! are predictions, which only the compiler can confirm. Ranges are byte ranges of the file, and lines start at 1.

mod declarations;
mod directives;
mod functions;
mod macros;
mod mask;
mod names;
mod tree;

pub use declarations::{Declaration, DeclarationKind};
pub use directives::{Directive, DirectiveKind, has_include_guard, list_directives};
pub use functions::{FunctionDefinition, Parameter};
pub use mask::{collect_identifiers, iter_identifiers};
pub use names::{NameUse, UseKind, UsedNames};
pub use tree::SyntaxTree;

#[cfg(test)]
mod tests;
