//! Compares the external definitions of the changed units of one linked output.

use super::findings::{Finding, Findings};
use super::matcher::Matcher;
use super::side::Node;
use crate::equivalence::code::Linkage;
use foldhash::{HashMap, HashSet};
use std::collections::BTreeSet;

pub struct OutputComparison<'s, 'a> {
    pub matcher: Matcher<'s, 'a>,
    pub findings: &'s mut Findings,
    /// The indices of the changed units.
    pub baseline_units: Vec<usize>,
    pub patched_units: Vec<usize>,
    /// Pairs of a baseline unit and a patched unit that has some of its content.
    pub partners: BTreeSet<(usize, usize)>,
}

type DefinitionIndex<'a> = HashMap<u64, Vec<Node<'a>>>;

impl<'a> OutputComparison<'_, 'a> {
    pub fn report(&mut self, baseline_unit: usize, finding: Finding) {
        self.findings.add(&self.matcher.baseline.snapshot.units[baseline_unit], finding);
    }

    pub fn is_reported(&self, baseline_unit: usize) -> bool {
        self.findings.contains(&self.matcher.baseline.snapshot.units[baseline_unit])
    }

    pub fn list_baseline_partners(&self, patched_unit: usize) -> Vec<usize> {
        self.partners.iter().filter(|pair| pair.1 == patched_unit).map(|pair| pair.0).collect()
    }

    pub fn iter_patched_partners(&self, baseline_unit: usize) -> impl Iterator<Item = usize> {
        self.partners.range((baseline_unit, 0)..(baseline_unit + 1, 0)).map(|pair| pair.1)
    }

    /// Reports something that only `patched_unit` has, for the baseline units that it replaces. If one of those is
    /// reported already, that difference is the likely cause.
    pub fn report_addition(&mut self, patched_unit: usize, create_finding: impl FnOnce() -> Finding) {
        let partners = self.list_baseline_partners(patched_unit);
        let unit = &self.matcher.patched.snapshot.units[patched_unit];
        if !partners.iter().any(|&partner| self.is_reported(partner)) && !self.findings.contains(unit) {
            let finding = create_finding();
            partners.iter().for_each(|&partner| self.report(partner, finding.clone()));
            if partners.is_empty() {
                self.findings.add(unit, finding);
            }
        }
    }

    pub fn index_patched_definitions(&self) -> DefinitionIndex<'a> {
        let mut index = DefinitionIndex::default();
        for node in self.patched_units.iter().flat_map(|&unit| self.matcher.patched.iter_definitions(unit)) {
            index.entry(node.get_symbol().name_hash).or_default().push(node);
        }
        index
    }

    /// Matches each strong definition, and everything that it uses, with the patched definition of the same name.
    pub fn compare_strong_definitions(&mut self, index: &DefinitionIndex<'a>) {
        for unit in self.baseline_units.clone() {
            self.matcher.clear_matched_pairs();
            for node in self.matcher.baseline.iter_definitions(unit) {
                let symbol = node.get_symbol();
                if symbol.linkage != Linkage::Strong {
                    continue;
                }
                let candidates = index.get(&symbol.name_hash).into_iter().flatten().copied();
                let counterpart =
                    candidates.filter(|other| other.get_symbol().linkage == Linkage::Strong).min_by_key(|other| {
                        (
                            !self.partners.contains(&(unit, other.unit_index)),
                            other.get_symbol().code_hash != symbol.code_hash,
                        )
                    });
                self.partners.extend(counterpart.map(|other| (unit, other.unit_index)));
                self.compare_definition(node, counterpart);
            }
        }
    }

    /// Compares the inline functions and instantiations that no strong definition uses. Other units can use them.
    pub fn compare_weak_definitions(&mut self, index: &DefinitionIndex<'a>) {
        for unit in self.baseline_units.clone() {
            self.matcher.clear_matched_pairs();
            let partners: Vec<usize> = self.iter_patched_partners(unit).collect();
            for node in self.matcher.baseline.iter_definitions(unit) {
                let symbol = node.get_symbol();
                let mut candidates = index.get(&symbol.name_hash).into_iter().flatten().copied();
                let counterpart = candidates.find(|other| partners.is_empty() || partners.contains(&other.unit_index));
                match symbol.linkage {
                    Linkage::Discardable if counterpart.is_some() => self.compare_definition(node, counterpart),
                    Linkage::Weak => {
                        self.compare_definition(
                            node,
                            counterpart.or_else(|| self.matcher.patched.find_definition(symbol)),
                        );
                    }
                    _ => {}
                }
            }
        }
    }

    fn compare_definition(&mut self, node: Node<'a>, counterpart: Option<Node<'a>>) {
        if self.is_reported(node.unit_index) {
            return;
        }
        let finding = match counterpart.map(|counterpart| self.matcher.match_definitions(node, counterpart)) {
            Some(Ok(())) => return,
            Some(Err(mismatch)) => mismatch.to_finding(),
            None => Finding::new(node.format_name(), |name| format!("{name} is no longer defined with its linkage")),
        };
        self.report(node.unit_index, finding);
    }

    /// Checks the definitions that a patched unit has and its partners lack. The linker can choose a new inline
    /// function or instantiation over another unit's, so the two must match.
    pub fn compare_new_definitions(&mut self) {
        let baseline = self.matcher.baseline;
        let list_names = |units: &[usize], is_selected: fn(Linkage) -> bool| -> HashSet<u64> {
            let symbols = units.iter().flat_map(|&unit| baseline.iter_definitions(unit)).map(Node::get_symbol);
            symbols.filter(|symbol| is_selected(symbol.linkage)).map(|symbol| symbol.name_hash).collect()
        };
        let strong_names = list_names(&self.baseline_units, |linkage| linkage == Linkage::Strong);
        for unit in self.patched_units.clone() {
            self.matcher.clear_matched_pairs();
            let partner_names = list_names(&self.list_baseline_partners(unit), |_| true);
            for node in self.matcher.patched.iter_definitions(unit) {
                let symbol = node.get_symbol();
                if symbol.linkage == Linkage::Strong && !strong_names.contains(&symbol.name_hash) {
                    self.report_addition(unit, || {
                        Finding::new(node.format_name(), |name| format!("{name} is a new definition"))
                    });
                } else if symbol.linkage != Linkage::Strong
                    && !partner_names.contains(&symbol.name_hash)
                    && let Some(original) = baseline.find_definition(symbol)
                    && let Err(mismatch) = self.matcher.match_definitions(original, node)
                {
                    self.report_addition(unit, || mismatch.to_finding());
                }
            }
        }
    }
}
