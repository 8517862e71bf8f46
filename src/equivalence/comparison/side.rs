//! One side's modules for one architecture, with an index of their external definitions.

use crate::equivalence::code::{Linkage, Module, Role, Symbol, SymbolKind};
use crate::equivalence::snapshot::Snapshot;
use ck_build_profile::symbol::demangle;
use foldhash::HashMap;

/// A symbol of a unit's module.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub unit_index: usize,
    pub module: &'a Module,
    pub index: u32,
}

/// A unit index and a symbol index.
pub type NodeId = (usize, u32);

impl<'a> Node<'a> {
    pub fn get_id(self) -> NodeId {
        (self.unit_index, self.index)
    }

    pub fn get_symbol(self) -> &'a Symbol {
        self.module.get_symbol(self.index)
    }

    pub fn iter_references(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        self.module.get_references(self.index).iter().map(move |&index| Self { index, ..self })
    }

    /// Returns the demangled name. A compiler-generated initializer takes the name of its variable.
    pub fn format_name(self) -> String {
        let name = self.module.read_name(self.index);
        let is_generated = name.starts_with("initializer.") || name.starts_with("__cxx_global_var_init");
        let is_variable =
            |node: &Self| node.get_symbol().kind == SymbolKind::Variable && node.get_symbol().role != Role::Guard;
        let named_node = self.iter_references().rfind(is_variable).or_else(|| self.iter_references().next());
        demangle(&named_node.filter(|_| is_generated).map_or(name, |node| node.module.read_name(node.index)))
    }
}

pub struct Side<'a> {
    pub snapshot: &'a Snapshot,
    modules: Vec<Option<&'a Module>>,
    /// For each name, one definition per distinct body.
    definitions: HashMap<u64, Vec<NodeId>>,
}

impl<'a> Side<'a> {
    pub fn new(snapshot: &'a Snapshot, arch: &str) -> Self {
        let modules = snapshot.units.iter().map(|unit| unit.find_module(arch)).collect();
        let mut side = Self { snapshot, modules, definitions: HashMap::default() };
        let mut definitions: HashMap<u64, Vec<NodeId>> = HashMap::default();
        for node in (0..snapshot.units.len()).flat_map(|unit_index| side.iter_definitions(unit_index)) {
            let ids = definitions.entry(node.get_symbol().name_hash).or_default();
            if !ids.iter().any(|&id| side.get_node(id).get_symbol().code_hash == node.get_symbol().code_hash) {
                ids.push(node.get_id());
            }
        }
        side.definitions = definitions;
        side
    }

    pub fn find_module(&self, unit_index: usize) -> Option<&'a Module> {
        self.modules[unit_index]
    }

    pub fn get_node(&self, (unit_index, index): NodeId) -> Node<'a> {
        Node { unit_index, module: self.modules[unit_index].expect("a node's unit has a module"), index }
    }

    /// Iterates over the external definitions of a unit.
    pub fn iter_definitions(&self, unit_index: usize) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.modules[unit_index].into_iter().flat_map(move |module| {
            let symbols = module.iter_symbols().filter(|(_, symbol)| symbol.is_external_definition());
            symbols.map(move |(index, _)| Node { unit_index, module, index })
        })
    }

    /// Finds a definition with the name of `symbol` in any summarized unit. Prefers a strong one, as the linker does,
    /// and then one with the code of `symbol`, because separate programs can define one name differently.
    pub fn find_definition(&self, symbol: &Symbol) -> Option<Node<'a>> {
        let nodes = self.definitions.get(&symbol.name_hash)?.iter().map(|&id| self.get_node(id));
        nodes.min_by_key(|node| {
            (node.get_symbol().linkage != Linkage::Strong, node.get_symbol().code_hash != symbol.code_hash)
        })
    }
}
