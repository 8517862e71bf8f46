//! Matches the initializers of the changed units of one linked output, one to one.

use super::definitions::OutputComparison;
use super::effects::list_observable_initializers;
use super::findings::Finding;
use super::side::Node;
use crate::equivalence::code::Initializer;
use foldhash::HashMap;

struct Candidate<'a> {
    entry: Initializer,
    node: Node<'a>,
    is_matched: bool,
}

impl OutputComparison<'_, '_> {
    /// Initializers keep their order within a unit. C++ gives them no order between units.
    pub fn compare_initializers(&mut self) {
        let entries =
            self.patched_units.iter().flat_map(|&unit| list_observable_initializers(self.matcher.patched, unit, true));
        let mut candidates: Vec<_> =
            entries.map(|(entry, node)| Candidate { entry, node, is_matched: false }).collect();
        let get_key =
            |entry: Initializer, node: Node| (node.get_symbol().code_hash, entry.phase, entry.is_deduplicated);
        let mut indices_by_key: HashMap<_, Vec<usize>> = HashMap::default();
        for (index, candidate) in candidates.iter().enumerate() {
            indices_by_key.entry(get_key(candidate.entry, candidate.node)).or_default().push(index);
        }
        for unit in self.baseline_units.clone() {
            self.matcher.clear_matched_pairs();
            let partners: Vec<usize> = self.iter_patched_partners(unit).collect();
            let mut previous_index = None;
            for (entry, node) in list_observable_initializers(self.matcher.baseline, unit, true) {
                let mut indices = indices_by_key.get(&get_key(entry, node)).cloned().unwrap_or_default();
                indices.retain(|&index| entry.is_deduplicated || !candidates[index].is_matched);
                indices.sort_by_key(|&index| {
                    (!partners.contains(&candidates[index].node.unit_index), Some(index) < previous_index)
                });
                // Each unit that uses an inline variable has its initializer, so all of those count as matched.
                let matches = indices
                    .into_iter()
                    .filter(|&index| self.matcher.match_definitions(node, candidates[index].node).is_ok());
                let matches: Vec<usize> = matches.take(if entry.is_deduplicated { usize::MAX } else { 1 }).collect();
                matches.iter().for_each(|&index| candidates[index].is_matched = true);
                let problem = match matches.first() {
                    None => "differs or no longer runs",
                    Some(_) if entry.is_deduplicated => continue,
                    Some(&index) => {
                        self.partners.insert((unit, candidates[index].node.unit_index));
                        let is_ordered = entry.phase == Initializer::DEFAULT_PHASE;
                        if !is_ordered || previous_index.replace(index).is_none_or(|previous| previous < index) {
                            continue;
                        }
                        "runs in another order"
                    }
                };
                if !self.is_reported(unit) {
                    self.report(
                        unit,
                        Finding::new(node.format_name(), |name| format!("the initializer of {name} {problem}")),
                    );
                }
            }
        }
        for Candidate { node, .. } in candidates.iter().filter(|candidate| !candidate.is_matched) {
            let create_finding =
                || Finding::new(node.format_name(), |name| format!("the initializer of {name} is new"));
            self.report_addition(node.unit_index, create_finding);
        }
    }
}
