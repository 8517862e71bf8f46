//! Walks a baseline symbol and a patched symbol in step, through everything that they refer to.
//!
//! External symbols correspond by name. Internal symbols correspond by position, so their names do not matter.

use super::findings::{Finding, quote_name};
use super::side::{Node, NodeId, Side};
use crate::equivalence::code::{Linkage, SymbolKind, UnwindEdge};
use foldhash::{HashMap, HashSet};

pub enum Mismatch<'a> {
    Definition(Node<'a>),
    Reference {
        user: Node<'a>,
        baseline: Node<'a>,
        patched: Node<'a>,
    },
    /// The baseline's internal variable does not map one to one.
    Variable(Node<'a>),
    /// Only one side has a body for this inline function or instantiation.
    UnknownDefinition(Node<'a>),
}

impl Mismatch<'_> {
    pub fn to_finding(&self) -> Finding {
        match *self {
            Self::Definition(node) => {
                Finding::new(node.format_name(), |name| format!("the definition of {name} differs"))
            }
            Self::Reference { user, baseline, patched } => Finding::new(user.format_name(), |name| {
                let [before, after] = [baseline, patched].map(|node| quote_name(&node.format_name()));
                format!("{name} refers to {after} instead of {before}")
            }),
            Self::Variable(node) => Finding::new(node.format_name(), |name| {
                format!("the internal variable {name} is merged with another unit's copy, or split")
            }),
            Self::UnknownDefinition(node) => {
                Finding::new(node.format_name(), |name| format!("{name} resolves to another unit's definition"))
            }
        }
    }
}

pub struct Matcher<'s, 'a> {
    pub baseline: &'s Side<'a>,
    pub patched: &'s Side<'a>,
    /// The mutable internal variables of the baseline, each with its patched counterpart.
    variable_map: HashMap<NodeId, NodeId>,
    mapped_patched_variables: HashSet<NodeId>,
    matched_pairs: HashSet<(NodeId, NodeId)>,
}

impl<'s, 'a> Matcher<'s, 'a> {
    pub fn new(baseline: &'s Side<'a>, patched: &'s Side<'a>) -> Self {
        let (variable_map, mapped_patched_variables, matched_pairs) = Default::default();
        Self { baseline, patched, variable_map, mapped_patched_variables, matched_pairs }
    }

    /// Bounds the memory between units. The variable map stays.
    pub fn clear_matched_pairs(&mut self) {
        self.matched_pairs.clear();
    }

    /// Compares two definitions. A mismatch leaves the matcher unchanged.
    pub fn match_definitions(&mut self, baseline: Node<'a>, patched: Node<'a>) -> Result<(), Mismatch<'a>> {
        let (mut new_pairs, mut new_variables) = (Vec::new(), Vec::new());
        let result = self.walk_pairs(baseline, patched, &mut new_pairs, &mut new_variables);
        if result.is_err() {
            for pair in new_pairs {
                self.matched_pairs.remove(&pair);
            }
            for (baseline_id, patched_id) in new_variables {
                self.variable_map.remove(&baseline_id);
                self.mapped_patched_variables.remove(&patched_id);
            }
        }
        result
    }

    fn walk_pairs(
        &mut self,
        baseline_root: Node<'a>,
        patched_root: Node<'a>,
        new_pairs: &mut Vec<(NodeId, NodeId)>,
        new_variables: &mut Vec<(NodeId, NodeId)>,
    ) -> Result<(), Mismatch<'a>> {
        let mut pending = vec![(baseline_root, baseline_root, patched_root)];
        while let Some((user, baseline, patched)) = pending.pop() {
            let pair = (baseline.get_id(), patched.get_id());
            if !self.matched_pairs.insert(pair) {
                continue;
            }
            new_pairs.push(pair);
            let (before, after) = (baseline.get_symbol(), patched.get_symbol());
            let is_internal = before.linkage == Linkage::Internal;
            // A landing pad belongs to its function, and a string literal has no name that the user knows.
            let owner = if before.kind == SymbolKind::LandingPad { user } else { baseline };
            let mismatch =
                Mismatch::Definition(if is_internal && before.kind == SymbolKind::Constant { user } else { owner });
            if (before.code_hash, before.kind) != (after.code_hash, after.kind)
                || baseline.iter_references().len() != patched.iter_references().len()
            {
                return Err(mismatch);
            }
            let landing_pads = pair_landing_pads(baseline, patched).ok_or(mismatch)?;
            pending
                .extend(landing_pads.into_iter().map(|(baseline_pad, patched_pad)| (owner, baseline_pad, patched_pad)));
            if is_internal && before.kind == SymbolKind::Variable && self.variable_map.get(&pair.0) != Some(&pair.1) {
                if self.variable_map.contains_key(&pair.0) || !self.mapped_patched_variables.insert(pair.1) {
                    return Err(Mismatch::Variable(baseline));
                }
                self.variable_map.insert(pair.0, pair.1);
                new_variables.push(pair);
            }
            for (baseline_target, patched_target) in baseline.iter_references().zip(patched.iter_references()).rev() {
                let bodies = self.resolve_bodies(owner, baseline_target, patched_target)?;
                pending.extend(bodies.map(|(baseline_body, patched_body)| (owner, baseline_body, patched_body)));
            }
        }
        Ok(())
    }

    /// Returns the bodies to compare for a pair of references from `user`, if any.
    fn resolve_bodies(
        &self,
        user: Node<'a>,
        baseline: Node<'a>,
        patched: Node<'a>,
    ) -> Result<Option<(Node<'a>, Node<'a>)>, Mismatch<'a>> {
        use Linkage::{AvailableExternally, Discardable, Internal, Strong, Undefined, Weak};
        let (before, after) = (baseline.get_symbol(), patched.get_symbol());
        let bodies = match (before.linkage, after.linkage) {
            (Internal, Internal) => Some((baseline, patched)),
            (Internal, _) | (_, Internal) => return Err(Mismatch::Reference { user, baseline, patched }),
            _ if before.name_hash != after.name_hash => return Err(Mismatch::Reference { user, baseline, patched }),
            (Discardable | Weak, Undefined) => self.patched.find_definition(before).map(|body| (baseline, body)),
            (Undefined, Discardable | Weak) => self.baseline.find_definition(after).map(|body| (body, patched)),
            (Discardable | Weak, _) | (_, Discardable | Weak) | (AvailableExternally, AvailableExternally) => {
                Some((baseline, patched))
            }
            // Each strong definition is compared once, for the unit that has it.
            (Strong | Undefined | AvailableExternally, _) => return Ok(None),
        };
        // The standard library has explicit instantiations of its own.
        if bodies.is_none() && !before.role.is_library() {
            Err(Mismatch::UnknownDefinition(baseline))
        } else {
            Ok(bodies)
        }
    }
}

/// Pairs the landing pads of two definitions with the same normal paths, call by call. Returns `None` if only one side
/// has a landing pad for a call, unless the other side has a body of the callee that shows that it cannot throw.
fn pair_landing_pads<'a>(baseline: Node<'a>, patched: Node<'a>) -> Option<Vec<(Node<'a>, Node<'a>)>> {
    let find_edge = |node: Node<'a>, position: u32| {
        let edges = node.module.get_unwind_edges(node.index);
        edges.binary_search_by_key(&position, |edge| edge.position).ok().map(|index| edges[index])
    };
    let is_accounted_for = |edge: &UnwindEdge, other: Node<'a>| {
        let callee = edge.callee.and_then(|index| other.iter_references().nth(index as usize));
        find_edge(other, edge.position).is_some() || callee.is_some_and(|callee| callee.get_symbol().is_nounwind)
    };
    let [baseline_edges, patched_edges] = [baseline, patched].map(|node| node.module.get_unwind_edges(node.index));
    let pair_edge = |edge: &UnwindEdge| {
        let index = find_edge(patched, edge.position)?.landing_pad;
        Some((Node { index: edge.landing_pad, ..baseline }, Node { index, ..patched }))
    };
    let is_complete = baseline_edges.iter().all(|edge| is_accounted_for(edge, patched))
        && patched_edges.iter().all(|edge| is_accounted_for(edge, baseline));
    is_complete.then(|| baseline_edges.iter().filter_map(pair_edge).collect())
}
