//! Computes which archive members a linker extracts for an output.

use crate::equivalence::code::hash_name;
use crate::equivalence::output::Output;
use crate::equivalence::snapshot::Snapshot;
use foldhash::{HashMap, HashSet};
use std::collections::{BTreeSet, VecDeque};

/// The path of the archive or output that holds a unit's object, and the unit's index.
pub type Member<'a> = (&'a str, usize);

/// Resolves symbols regardless of the order of the archives, as lld does. A link that succeeds with GNU ld extracts the
/// same members.
pub struct LinkSimulation<'a> {
    snapshot: &'a Snapshot,
    /// For each name, the first archive member that defines it.
    providers: HashMap<u64, Member<'a>>,
    pub linked_members: BTreeSet<Member<'a>>,
    pub defined_names: HashSet<u64>,
}

impl<'a> LinkSimulation<'a> {
    pub fn run(snapshot: &'a Snapshot, output: &'a Output) -> Self {
        let (providers, linked_members, defined_names) = Default::default();
        let mut simulation = Self { snapshot, providers, linked_members, defined_names };
        let mut roots: Vec<Member> = output.unit_indices.iter().map(|&index| (&*output.path, index)).collect();
        for input in &output.archives {
            for &index in snapshot.find_output(&input.path).into_iter().flat_map(|archive| &archive.unit_indices) {
                for name in snapshot.units[index].get_linker_symbols().iter_definitions() {
                    simulation.providers.entry(name).or_insert((&input.path, index));
                }
                roots.extend(input.is_whole.then_some((&*input.path, index)));
            }
        }
        let required_names = output.required_symbols.iter().map(String::as_str).chain(["main"]);
        let mut undefined_names: VecDeque<u64> = required_names.map(hash_name).collect();
        roots.into_iter().for_each(|member| simulation.link_member(member, &mut undefined_names));
        while let Some(name) = undefined_names.pop_front() {
            if let Some(member) = simulation.find_provider(name) {
                simulation.link_member(member, &mut undefined_names);
            }
        }
        simulation
    }

    fn link_member(&mut self, member: Member<'a>, undefined_names: &mut VecDeque<u64>) {
        if self.linked_members.insert(member) {
            let symbols = self.snapshot.units[member.1].get_linker_symbols();
            self.defined_names.extend(symbols.iter_definitions());
            undefined_names.extend(&symbols.undefined);
        }
    }

    /// Returns the member that a reference to `name` would extract.
    pub fn find_provider(&self, name: u64) -> Option<Member<'a>> {
        self.providers.get(&name).copied().filter(|_| !self.defined_names.contains(&name))
    }
}
