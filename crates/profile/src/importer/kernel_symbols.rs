//! The kernels of a unit's object, with their names interned for one trace.

use crate::device_code::{KernelCode, ObjectKernel};
use crate::profile::{NameId, Names};
use crate::symbol;
use xxhash_rust::xxh3::xxh3_64;

pub(super) struct KernelSymbol {
    pub symbol: String,
    /// Equal to the hash of the symbol's back-end spans.
    pub hash: u64,
    pub demangled_name: String,
    pub family: NameId,
    pub code: Vec<(NameId, KernelCode)>,
}

impl KernelSymbol {
    pub fn new(kernel: &ObjectKernel, names: &mut Names) -> Self {
        let demangled_name = symbol::demangle(&kernel.symbol);
        let family = symbol::parse_mangled_family(&kernel.symbol);
        Self {
            symbol: kernel.symbol.clone(),
            hash: xxh3_64(kernel.symbol.as_bytes()),
            family: names.intern(family.as_deref().unwrap_or_else(|| symbol::extract_family(&demangled_name))),
            demangled_name,
            code: kernel.code.iter().map(|(arch, code)| (names.intern(arch), *code)).collect(),
        }
    }
}
