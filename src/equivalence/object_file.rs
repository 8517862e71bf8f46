//! Reads what the comparison needs from a built object: its hash and its linker symbols.

use super::code::{Linkage, Module, hash_name};
use object::{Object, ObjectSection, ObjectSymbol};
use xxhash_rust::xxh3::xxh3_128;

/// The sections in which HIP, CUDA and clang's new offload driver embed device code.
const DEVICE_SECTIONS: [&str; 4] = [".hip_fatbin", ".nv_fatbin", "__nv_relfatbin", ".llvm.offloading"];

pub struct ObjectFile {
    pub hash: u128,
    pub device_code_hash: Option<u128>,
    /// `None` for an LTO object, whose symbols are not in an ELF symbol table.
    pub symbols: Option<LinkerSymbols>,
}

/// The name hashes of an object's external symbols.
#[derive(Default, Clone)]
pub struct LinkerSymbols {
    pub strong: Vec<u64>,
    pub weak: Vec<u64>,
    pub undefined: Vec<u64>,
    /// References that do not make the linker extract an archive member.
    pub weak_undefined: Vec<u64>,
    pub has_initializers: bool,
}

impl ObjectFile {
    pub fn parse(bytes: &[u8]) -> Self {
        let file = object::File::parse(bytes).ok();
        let device_section = file.iter().flat_map(|file| DEVICE_SECTIONS.map(|name| file.section_by_name(name)));
        Self {
            hash: xxh3_128(bytes),
            device_code_hash: device_section.flatten().find_map(|section| section.data().ok()).map(xxh3_128),
            symbols: file.as_ref().and_then(LinkerSymbols::from_elf),
        }
    }
}

impl LinkerSymbols {
    fn from_elf(file: &object::File) -> Option<Self> {
        // The linker defines `__start_NAME` for a section whose name is an identifier, which is how registries work.
        let is_initializer_section = |name: &str| {
            [".init_array", ".fini_array", ".ctors", ".dtors"].iter().any(|prefix| name.starts_with(prefix))
                || name.starts_with(char::is_alphabetic)
        };
        let has_initializers = file.sections().any(|section| section.name().is_ok_and(is_initializer_section));
        let mut symbols = Self { has_initializers, ..Self::default() };
        for symbol in file.symbols().filter(ObjectSymbol::is_global) {
            let name = symbol.name().ok().filter(|name| *name != "__gnu_lto_slim")?;
            // GCC gives inline variables the binding STB_GNU_UNIQUE.
            let is_unique = matches!(symbol.flags(), object::SymbolFlags::Elf { st_info, .. }
                if st_info.st_bind() == object::elf::STB_GNU_UNIQUE);
            let list = match (symbol.is_undefined(), symbol.is_weak() || is_unique) {
                (false, false) => &mut symbols.strong,
                (false, true) => &mut symbols.weak,
                (true, false) => &mut symbols.undefined,
                (true, true) => &mut symbols.weak_undefined,
            };
            list.push(hash_name(name));
        }
        Some(symbols)
    }

    pub fn from_module(module: &Module) -> Self {
        let mut symbols = Self { has_initializers: !module.initializers.is_empty(), ..Self::default() };
        for symbol in &module.symbols {
            match symbol.linkage {
                Linkage::Strong => symbols.strong.push(symbol.name_hash),
                Linkage::Discardable | Linkage::Weak => symbols.weak.push(symbol.name_hash),
                Linkage::Undefined | Linkage::AvailableExternally => symbols.undefined.push(symbol.name_hash),
                Linkage::Internal => {}
            }
        }
        symbols
    }

    pub fn iter_definitions(&self) -> impl Iterator<Item = u64> {
        self.strong.iter().chain(&self.weak).copied()
    }
}
