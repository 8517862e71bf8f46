//! Attributes the changes of template families to the edited families and to their callers.

use super::CauseResolver;
use super::call_graph::CallGraph;
use crate::attribution::{AttributedPaths, Owner, Role};
use crate::compare::evidence::Finding;
use crate::compare::keys::Key;
use crate::compare::model::{Cause, CauseKind, Contribution, Presence};
use crate::compare::sides::{Sides, get_opposite_side, get_slower_side};
use crate::warning::Side;
use anyhow::Result;
use ck_build_profile::profile::{Family, NameId};
use foldhash::{HashMap, HashSet};

/// Call paths near the profile's size threshold appear on one side only. So an origin with less than this fraction
/// of the largest origin's weight is noise.
const MIN_RELATIVE_WEIGHT: f64 = 0.1;
/// A library family's change is attributed to an origin that has this fraction of it. A change that is spread over
/// more callers is better explained by one edit to the family itself.
const MIN_ORIGIN_FRACTION: f64 = 1.0 / 3.0;
/// A library family that is included in another cause is also listed if it has this fraction of the pass's template
/// changes. Added and removed families are always listed.
const MIN_LISTED_FRACTION: f64 = 0.01;

/// The uses of one family by one owner, by side.
#[derive(Default)]
struct CallerCost {
    is_unit: bool,
    /// The family's instantiations, including the instantiations that they trigger.
    instantiation_counts: Sides<u64>,
    total_us: Sides<u64>,
}

impl CauseResolver<'_> {
    pub(super) fn resolve_templates(&self, findings: &[(Key, &Finding)]) -> Result<Vec<Cause>> {
        if findings.is_empty() {
            return Ok(Vec::new());
        }
        let (mut graph, mut sides, mut system_families) = (CallGraph::default(), Vec::new(), HashSet::default());
        for (side, runs) in self.passes.iter_with_side() {
            let (measured, pass) = runs[0];
            let ownership = &self.ownerships[&(side, measured.run_index)];
            let unit_index = measured.profile.units.element_offset(measured.unit).expect("the profile owns the unit");
            let attributed = AttributedPaths::load(measured.profile, ownership, unit_index, pass)?;
            graph.add_side(side, &attributed, ownership, |name| self.get_key(side, name));
            sides.push((side, attributed));
            let families = measured.profile.load_rows::<Family>(pass)?.into_iter().map(|row| row.name);
            let system = families.filter(|&family| ownership.get_family_role(family) == Role::System);
            system_families.extend(system.map(|family| self.get_key(side, family)));
        }
        let costs = self.load_costs(|row: Family| (row.name, row.cost))?;
        let create_cause = |family: Key| {
            let counts = costs.get_costs(family).map(|cost| cost.count);
            Cause {
                counts: Some(counts),
                architectures: vec![self.arch.to_owned()],
                ..Cause::new(CauseKind::Template, self.keys.get_name(family), Presence::from_counts(counts), 0)
            }
        };

        let gross_change_us: f64 = findings.iter().map(|(_, finding)| finding.change_us.abs()).sum();
        let mut causes: HashMap<Key, Cause> = HashMap::default();
        let mut enclosing_families: HashMap<Key, Key> = HashMap::default();
        for &(family, finding) in findings {
            let is_system = system_families.contains(&family);
            let origins = self.select_origins(&graph, family, finding.change_us.signum(), is_system);
            for &(origin, fraction) in &origins {
                let change_us = (finding.change_us * fraction).round() as i64;
                let cause = causes.entry(origin).or_insert_with(|| create_cause(origin));
                cause.change_us += change_us;
                cause.library_us += change_us;
                cause
                    .library_contributions
                    .push(Contribution { name: self.keys.get_name(family).to_owned(), change_us });
            }
            let attributed_fraction: f64 = origins.iter().map(|(_, fraction)| fraction).sum();
            let is_notable = finding.presence != Presence::Changed
                || finding.change_us.abs() >= MIN_LISTED_FRACTION * gross_change_us;
            let is_also_listed = !is_system && is_notable && !origins.is_empty();
            let own_fraction = if is_also_listed { 1.0 } else { 1.0 - attributed_fraction };
            if is_also_listed {
                enclosing_families.insert(family, origins[0].0);
            }
            let own_change_us = (finding.change_us * own_fraction).round() as i64;
            if own_change_us != 0 {
                causes.entry(family).or_insert_with(|| create_cause(family)).change_us += own_change_us;
            }
        }

        let mut callers = self.collect_callers(&sides, |family| causes.contains_key(&family));
        for (&family, cause) in &mut causes {
            // A family that is mainly an origin is not a part of another cause.
            let is_mainly_origin = 2 * cause.library_us.abs() > cause.change_us.abs();
            let enclosing_family = enclosing_families.get(&family).filter(|_| !is_mainly_origin);
            cause.included_in =
                enclosing_family.map(|&enclosing_family| self.keys.get_name(enclosing_family).to_owned());
            costs.limit_to_total(family, cause);
            set_callers(cause, callers.remove(&family).unwrap_or_default());
        }
        Ok(causes.into_values().collect())
    }

    /// Returns the key of `name` in the first run of `side`.
    fn get_key(&self, side: Side, name: NameId) -> Key {
        self.keys.get_key(side, self.passes[side][0].0.run_index, name)
    }

    /// Returns the other families that the change of `family` is attributed to, with their fractions, largest first.
    fn select_origins(&self, graph: &CallGraph, family: Key, direction: f64, is_system: bool) -> Vec<(Key, f64)> {
        let mut origins: Vec<(Key, f64)> = graph.find_origins(family, direction, self.keys).into_iter().collect();
        origins.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| self.keys.get_name(a.0).cmp(self.keys.get_name(b.0))));
        let max_weight = origins.first().map_or(0.0, |&(_, weight)| weight);
        origins.retain(|&(_, weight)| weight >= MIN_RELATIVE_WEIGHT * max_weight);
        let total_weight: f64 = origins.iter().map(|(_, weight)| weight).sum();
        let fractions = origins.into_iter().map(|(origin, weight)| (origin, weight / total_weight));
        fractions
            .filter(|&(origin, fraction)| origin != family && (is_system || fraction >= MIN_ORIGIN_FRACTION))
            .collect()
    }

    /// Returns, for each selected family, its costs by the name of its nearest project code.
    fn collect_callers(
        &self,
        sides: &[(Side, AttributedPaths)],
        is_selected: impl Fn(Key) -> bool,
    ) -> HashMap<Key, HashMap<&str, CallerCost>> {
        let mut callers: HashMap<Key, HashMap<&str, CallerCost>> = HashMap::default();
        for &(side, ref attributed) in sides {
            let mut subtree_counts: Vec<u64> = attributed.paths.iter().map(|path| path.cost.count).collect();
            for (index, path) in attributed.paths.iter().enumerate().rev() {
                if let Some(parent) = path.parent {
                    subtree_counts[parent as usize] += subtree_counts[index];
                }
                let family = self.get_key(side, path.family);
                if !is_selected(family) || !attributed.is_outermost(index) {
                    continue;
                }
                let owner = attributed.owners[index];
                let owner_name = match owner {
                    Owner::Family(name) | Owner::Header(name) => self.keys.get_name(self.get_key(side, name)),
                    Owner::Unit(_) => &self.passes.current[0].0.unit.name,
                };
                let cost = callers.entry(family).or_default().entry(owner_name).or_default();
                cost.is_unit = matches!(owner, Owner::Unit(_));
                cost.instantiation_counts[side] += subtree_counts[index];
                cost.total_us[side] += path.cost.total_us;
            }
        }
        callers
    }
}

/// Divides the change of `cause` among `callers` by their change in instantiations, or by their time on the slower
/// side if no count changed in the same direction.
fn set_callers(cause: &mut Cause, callers: HashMap<&str, CallerCost>) {
    let slower_side = get_slower_side(cause.change_us as f64);
    let get_count_change = |cost: &CallerCost| {
        cost.instantiation_counts[slower_side].saturating_sub(cost.instantiation_counts[get_opposite_side(slower_side)])
    };
    let has_count_change = callers.values().any(|cost| get_count_change(cost) > 0);
    let get_weight =
        |cost: &CallerCost| if has_count_change { get_count_change(cost) } else { cost.total_us[slower_side] };
    let mut callers: Vec<_> = callers.into_iter().filter(|(_, cost)| get_weight(cost) > 0).collect();
    callers.sort_by_key(|(name, cost)| (std::cmp::Reverse(get_weight(cost)), *name));
    let total_weight: u64 = callers.iter().map(|(_, cost)| get_weight(cost)).sum();
    cause.parent = callers.first().filter(|(_, cost)| !cost.is_unit).map(|&(name, _)| name.to_owned());
    let create_contribution = |(name, cost): &(&str, CallerCost)| Contribution {
        name: (*name).to_owned(),
        change_us: (cause.change_us as f64 * get_weight(cost) as f64 / total_weight as f64) as i64,
    };
    cause.callers = callers.iter().map(create_contribution).collect();
}
