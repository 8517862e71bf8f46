//! Decides whether the rest of a program can observe that an initializer runs.
//!
//! Many headers give each unit an initializer that nothing observes, such as `<iostream>`'s, or that of a
//! `static const std::string` that the unit does not use. A fix may add or remove these.

use super::side::{Node, Side};
use crate::equivalence::code::{Initializer, Linkage, Module, Role, SymbolKind};
use foldhash::HashSet;

/// What can reach a symbol through internal symbols.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    None,
    /// Only the initializer with this symbol index.
    Initializer(u32),
    Shared,
}

/// Returns the initializers of a unit that have an observable effect. If `is_referenced` is false, nothing calls the
/// unit, so nothing observes its variables.
pub fn list_observable_initializers<'a>(
    side: &Side<'a>,
    unit_index: usize,
    is_referenced: bool,
) -> Vec<(Initializer, Node<'a>)> {
    let Some(module) = side.find_module(unit_index) else { return Vec::new() };
    let owners = compute_owners(module);
    let entries = module.initializers.iter().map(|&entry| (entry, side.get_node((unit_index, entry.symbol_index))));
    let is_observable = |&(entry, root): &(Initializer, Node)| {
        let is_private = |variable: Node| {
            variable.unit_index == unit_index
                && match is_referenced {
                    true => owners[variable.index as usize] == Owner::Initializer(root.index),
                    false => matches!(variable.get_symbol().linkage, Linkage::Internal | Linkage::Strong),
                }
        };
        entry.phase == Initializer::RETAINED_PHASE || has_side_effects(side, root, is_private)
    };
    entries.filter(is_observable).collect()
}

fn compute_owners(module: &Module) -> Vec<Owner> {
    let mut owners = vec![Owner::None; module.symbols.len()];
    let externals = module.iter_symbols().filter(|(_, symbol)| symbol.linkage != Linkage::Internal);
    let initializers =
        module.initializers.iter().map(|entry| (entry.symbol_index, Owner::Initializer(entry.symbol_index)));
    let mut pending: Vec<_> = initializers.chain(externals.map(|(index, _)| (index, Owner::Shared))).collect();
    while let Some((index, new_owner)) = pending.pop() {
        let owner = &mut owners[index as usize];
        if *owner != new_owner && *owner != Owner::Shared {
            *owner = if *owner == Owner::None { new_owner } else { Owner::Shared };
            pending.extend(module.iter_targets(index).map(|target| (target, *owner)));
        }
    }
    owners
}

/// Returns true if `root` can reach unknown code, or a variable that is not private to it.
fn has_side_effects(side: &Side, root: Node, is_private: impl Fn(Node) -> bool) -> bool {
    let (mut pending, mut visited) = (vec![root], HashSet::default());
    while let Some(node) = pending.pop() {
        let symbol = node.get_symbol();
        if !visited.insert(node.get_id()) || (is_runtime_symbol(node) && !symbol.is_defined()) {
            continue;
        }
        match (symbol.linkage, symbol.kind) {
            (Linkage::Undefined, _) => match side.find_definition(symbol) {
                Some(definition) => pending.push(definition),
                None => return true,
            },
            (_, SymbolKind::OpaqueFunction) => return true,
            (_, SymbolKind::Variable) if !is_private(node) => return true,
            _ if only_initializes_streams(node) => {}
            _ => pending.extend(node.module.iter_targets(node.index).map(|index| Node { index, ..node })),
        }
    }
    false
}

fn is_runtime_symbol(node: Node) -> bool {
    matches!(node.get_symbol().role, Role::SideEffectFree | Role::StreamInitializer)
}

/// Returns true for a function that only has a local `static std::ios_base::Init`, as `<iostream>` has a global one.
fn only_initializes_streams(function: Node) -> bool {
    let others = function.iter_references().filter(|&node| !is_runtime_symbol(node)).map(Node::get_symbol);
    let is_guard: Vec<_> = others.take(3).map(|symbol| (symbol.kind, symbol.role == Role::Guard)).collect();
    is_guard == [(SymbolKind::Variable, true), (SymbolKind::Variable, false)]
        && function.iter_references().any(|node| node.get_symbol().role == Role::StreamInitializer)
}
