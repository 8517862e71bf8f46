//! Collects the symbols of a module while a parser reads it.

use super::body::Body;
use super::module::{Initializer, Linkage, Module, Symbol, SymbolKind, hash_name};
use super::role::{Role, is_standard_library_name};
use foldhash::{HashMap, HashSet};
use std::io::Write;

/// Prefixes of the functions that only call a unit's initializers. A unity build merges these functions.
const INITIALIZER_LIST_PREFIXES: [&str; 3] = ["_GLOBAL__sub_I_", "_GLOBAL__I_", "_Z41__static_initialization_and_"];
/// Prefixes of the per-unit symbols that register device code. The device passes are compared instead.
const DEVICE_REGISTRATION_PREFIXES: &str = "__hip_module_ __cuda_module_ __hip_cuid_ __hip_gpubin_handle \
    __hip_fatbin __cuda_fatbin __fatbinwrap _ZL24__sti____cudaRegisterAll __sti____cudaRegisterAll";
const NAME_COMPRESSION_LEVEL: i32 = 1;

pub struct ModuleBuilder {
    module: Module,
    indices: HashMap<u64, u32>,
    names: zstd::Encoder<'static, Vec<u8>>,
    initializer_lists: HashSet<u32>,
    registration_symbols: HashSet<u32>,
}

/// Returns true for a section that the user named. Code can enumerate such a section, so all of its entries matter.
pub fn is_user_section(name: &str) -> bool {
    const COMPILER_SECTIONS: &str = ".text .data .bss .rodata .tdata .tbss .sdata .sbss .srodata .ldata .lbss .lrodata \
        .gcc_except_table .eh_frame .debug .note .comment .toc .hip .nv __nv llvm.metadata .llvm";
    !COMPILER_SECTIONS.split(' ').any(|prefix| name.starts_with(prefix))
}

impl ModuleBuilder {
    pub fn new(arch: String) -> Self {
        Self {
            module: Module { arch, ..Module::default() },
            indices: HashMap::default(),
            names: zstd::Encoder::new(Vec::new(), NAME_COMPRESSION_LEVEL).expect("the compression level is valid"),
            initializer_lists: HashSet::default(),
            registration_symbols: HashSet::default(),
        }
    }

    pub fn find_symbol(&self, name: &str) -> Option<u32> {
        self.indices.get(&hash_name(name)).copied()
    }

    /// Returns the index of the symbol `name`, which is undefined until `define_symbol` is called.
    pub fn intern_symbol(&mut self, name: &str) -> u32 {
        let name_hash = hash_name(name);
        *self.indices.entry(name_hash).or_insert_with(|| {
            let index = self.module.symbols.len() as u32;
            self.module.symbols.push(Symbol { name_hash, role: Role::from_name(name), ..Symbol::default() });
            writeln!(self.names, "{name}").expect("a Vec accepts every write");
            if INITIALIZER_LIST_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                self.initializer_lists.insert(index);
            } else if DEVICE_REGISTRATION_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix)) {
                self.registration_symbols.insert(index);
            }
            index
        })
    }

    /// Returns the index of a new symbol that no name refers to.
    pub fn add_unnamed_symbol(&mut self) -> u32 {
        self.module.symbols.push(Symbol::default());
        writeln!(self.names).expect("a Vec accepts every write");
        self.module.symbols.len() as u32 - 1
    }

    pub fn get_symbol_mut(&mut self, index: u32) -> &mut Symbol {
        &mut self.module.symbols[index as usize]
    }

    pub fn define_symbol(&mut self, index: u32, linkage: Linkage, kind: SymbolKind, body: &Body) {
        let start = self.module.references.len() as u32;
        self.module.references.extend(body.get_references());
        let reference_range = start..self.module.references.len() as u32;
        let start = self.module.unwind_edges.len() as u32;
        self.module.unwind_edges.extend(body.get_unwind_edges());
        let unwind_edge_range = start..self.module.unwind_edges.len() as u32;
        let symbol = self.get_symbol_mut(index);
        *symbol = Symbol {
            code_hash: body.compute_hash(),
            reference_range,
            unwind_edge_range,
            linkage,
            kind,
            ..symbol.clone()
        };
    }

    /// Redirects each reference to a key of `targets` to its value.
    pub fn redirect_references(&mut self, targets: &HashMap<u32, u32>) {
        for reference in &mut self.module.references {
            *reference = targets.get(reference).copied().unwrap_or(*reference);
        }
    }

    pub fn add_initializer(&mut self, symbol_index: u32, phase: u32) {
        self.module.initializers.push(Initializer { symbol_index, phase, is_deduplicated: false });
    }

    /// Adds the initializer of the inline variable, template member or guard `variable_name`. Those of the standard
    /// library may differ, so they are left out.
    pub fn add_deduplicated_initializer(&mut self, symbol_index: u32, phase: u32, variable_name: &str) {
        if !is_standard_library_name(variable_name) {
            self.module.initializers.push(Initializer { symbol_index, phase, is_deduplicated: true });
        }
    }

    pub fn finish(mut self) -> Module {
        let mut pending: Vec<Initializer> = self.module.initializers.drain(..).rev().collect();
        let mut expanded_lists = HashSet::default();
        while let Some(entry) = pending.pop() {
            if self.initializer_lists.contains(&entry.symbol_index) {
                // GCC 12 calls one list once per priority.
                if expanded_lists.insert(entry.symbol_index) {
                    let callees = self.module.get_references(entry.symbol_index).iter().rev();
                    pending.extend(callees.map(|&symbol_index| Initializer { symbol_index, ..entry }));
                }
            } else if !self.registration_symbols.contains(&entry.symbol_index) {
                self.module.initializers.push(entry);
            }
        }
        for &index in &self.registration_symbols {
            self.module.symbols[index as usize].linkage = Linkage::Undefined;
        }
        self.module.compressed_names = self.names.finish().expect("a Vec accepts every write");
        self.module.compressed_names.shrink_to_fit();
        self.module.symbols.shrink_to_fit();
        self.module.references.shrink_to_fit();
        self.module.unwind_edges.shrink_to_fit();
        self.module
    }
}
