//! The library calls below each project family on both sides of a pass, used to locate an edit.
//!
//! An edited family is instantiated by its callers as often as before, but instantiates other templates more or less
//! often. So from a family whose count changed, the search moves outwards while the number of calls from
//! the caller also changed. The search stops at the nearest project code.

use crate::attribution::{AttributedPaths, Ownership, Role};
use crate::compare::keys::{Key, Keys};
use crate::compare::sides::{Sides, get_slower_side};
use crate::warning::Side;
use ck_build_profile::profile::{Cost, NameId};
use foldhash::HashMap;

/// A caller explains a change if its calls changed by this fraction of the relative change below it.
const MIN_EXPLAINED_FRACTION: f64 = 0.5;

/// A family in one calling context. Recursive calls and lambdas that a wrapper calls back are in the outer node.
struct Node {
    /// `None` for a project family, and for a library family that no template instantiated.
    parent: Option<usize>,
    /// `None` for adjacent wrappers. They share one node, so that a loop still matches after its implementation
    /// changed.
    family: Option<Key>,
    is_system: bool,
    /// The instantiations that `parent` triggered directly, by family and side.
    calls: Vec<(Key, Sides<u64>)>,
}

#[derive(Default)]
pub(super) struct CallGraph {
    nodes: Vec<Node>,
    node_indexes: HashMap<(Option<usize>, Option<Key>), usize>,
    /// The cost of each family in each node, by family and node index.
    costs: HashMap<Key, HashMap<usize, Sides<Cost>>>,
}

/// Returns the signed change from `baseline` to `current` in `direction` (1 or -1), relative to the larger value.
fn compute_relative_change(Sides { baseline, current }: Sides<u64>, direction: f64) -> f64 {
    direction * (current as f64 - baseline as f64) / baseline.max(current).max(1) as f64
}

impl CallGraph {
    pub fn add_side(
        &mut self,
        side: Side,
        attributed: &AttributedPaths,
        ownership: &Ownership,
        get_key: impl Fn(NameId) -> Key,
    ) {
        let mut path_nodes: Vec<usize> = Vec::with_capacity(attributed.paths.len());
        for path in &attributed.paths {
            let key = get_key(path.family);
            let family = (!ownership.is_wrapper(path.family)).then_some(key);
            let parent =
                path.parent.filter(|_| !ownership.is_project_code(path.family)).map(|index| path_nodes[index as usize]);
            let enclosing_node = match family {
                Some(_) => std::iter::successors(parent, |&index| self.nodes[index].parent)
                    .find(|&index| self.nodes[index].family == family),
                None => parent.filter(|&index| self.nodes[index].family.is_none()),
            };
            let node_index = enclosing_node.unwrap_or_else(|| {
                let index = *self.node_indexes.entry((parent, family)).or_insert(self.nodes.len());
                if index == self.nodes.len() {
                    self.nodes.push(Node { parent, family, is_system: true, calls: Vec::new() });
                }
                let node = &mut self.nodes[index];
                node.is_system &= ownership.get_family_role(path.family) == Role::System;
                let position = node.calls.iter().position(|&(callee, _)| callee == key).unwrap_or(node.calls.len());
                if position == node.calls.len() {
                    node.calls.push((key, Sides::default()));
                }
                node.calls[position].1[side] += path.cost.count;
                index
            });
            self.costs.entry(key).or_default().entry(node_index).or_default()[side] += path.cost;
            path_nodes.push(node_index);
        }
    }

    /// Returns the families whose edits explain the change of `family` in `direction` (1 or -1), each with a weight.
    /// The result can contain `family`, and is empty if the profile kept no call path that changed.
    pub fn find_origins(&self, family: Key, direction: f64, keys: &Keys) -> HashMap<Key, f64> {
        let collect_origins = |get_value: fn(Cost) -> u64| {
            let mut origins: HashMap<Key, f64> = HashMap::default();
            for (&node_index, costs) in self.costs.get(&family).into_iter().flatten() {
                let Sides { baseline, current } = costs.map(get_value);
                let weight = direction * (current as f64 - baseline as f64);
                if weight > 0.0 {
                    let count_change = compute_relative_change(costs.map(|cost| cost.count), direction);
                    *origins.entry(self.find_origin(node_index, count_change, direction, keys)).or_default() += weight;
                }
            }
            origins
        };
        // Counts are free of noise. Self time locates a change in the cost per instantiation.
        let origins = collect_origins(|cost| cost.count);
        if origins.is_empty() { collect_origins(|cost| cost.self_us) } else { origins }
    }

    /// Returns the innermost family, from `node_index` outwards, whose callers do not explain the relative
    /// `count_change`. System families are skipped, because the project cannot have edited them.
    fn find_origin(&self, node_index: usize, count_change: f64, direction: f64, keys: &Keys) -> Key {
        let is_explained_by_caller = |node: &Node| {
            let call_counts = Sides::from_fn(|side| node.calls.iter().map(|(_, counts)| counts[side]).sum());
            let call_change = compute_relative_change(call_counts, direction);
            node.is_system || (count_change > 0.0 && call_change >= MIN_EXPLAINED_FRACTION * count_change)
        };
        let mut node = &self.nodes[node_index];
        while let Some(parent) = node.parent.filter(|_| is_explained_by_caller(node)) {
            node = &self.nodes[parent];
        }
        // For a node of merged wrappers, select the wrapper that is called most often on the slower side.
        let slower_side = get_slower_side(direction);
        let most_called =
            node.calls.iter().max_by_key(|(callee, counts)| (counts[slower_side], keys.get_name(*callee)));
        most_called.expect("a node is created with a call").0
    }
}
