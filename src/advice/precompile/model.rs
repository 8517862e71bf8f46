//! The cost of building and of loading a precompiled header, by compiler.

use crate::advice::context::Context;
use crate::toolchain::compiler::CompileCommand;
use ck_build_profile::profile::Unit;

/// Times as percentages of parsing the headers once. clang's were measured on the standard library;
/// GCC's are assumptions.
#[derive(Debug, Clone, Copy)]
pub(super) struct CostModel {
    pub build_percent: u64,
    /// For each unit.
    pub load_percent: u64,
}

impl CostModel {
    pub fn for_unit(context: &Context, unit: &Unit) -> Self {
        let compilers = &context.profile.provenance.compilers;
        let is_gcc = CompileCommand::from(unit).is_gcc()
            || (!compilers.is_empty() && !compilers.iter().any(|name| name.contains("clang")));
        if is_gcc {
            Self { build_percent: 280, load_percent: 15 }
        } else {
            Self { build_percent: 130, load_percent: 10 }
        }
    }

    /// Whether it pays to precompile a header that `user_count` of `unit_count` units include.
    pub fn is_profitable(self, user_count: usize, unit_count: usize) -> bool {
        user_count as u64 * 100 > self.build_percent + self.load_percent * unit_count as u64
    }
}
