//! Merges causes across passes and units, ranks them, and limits their size.

use crate::compare::model::{Cause, CauseKind, Contribution, Presence};
use crate::compare::sides::Sides;
use foldhash::HashMap;
use std::cmp::Reverse;

/// The maximum number of callers, and of library contributions, that a cause lists.
const MAX_CONTRIBUTIONS: usize = 5;
/// A family whose count changed precedes a back-end cause that is up to this many times as large.
const MAX_BACK_END_RATIO: i64 = 10;
/// A cause that both sides have is dropped below this fraction of its unit's change.
const MIN_UNIT_FRACTION: f64 = 0.001;

impl Cause {
    /// Returns a cause in one unit, without counts, callers or architectures.
    pub fn new(kind: CauseKind, name: &str, presence: Presence, change_us: i64) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            presence,
            change_us,
            counts: None,
            parent: None,
            callers: Vec::new(),
            included_in: None,
            library_contributions: Vec::new(),
            library_us: 0,
            architectures: Vec::new(),
            unit_count: 1,
        }
    }

    /// Scales `change_us` and its parts down so that the magnitude of `change_us` is at most `limit_us`.
    pub fn limit_change(&mut self, limit_us: u64) {
        let magnitude_us = self.change_us.unsigned_abs();
        if magnitude_us > limit_us {
            let contributions = self
                .library_contributions
                .iter_mut()
                .chain(&mut self.callers)
                .map(|contribution| &mut contribution.change_us);
            for change_us in contributions.chain([&mut self.change_us, &mut self.library_us]) {
                *change_us = (i128::from(*change_us) * i128::from(limit_us) / i128::from(magnitude_us)) as i64;
            }
        }
    }

    fn merge_cause(&mut self, other: Self) {
        if other.change_us.abs() > self.change_us.abs() {
            (self.parent, self.included_in) = (other.parent, other.included_in);
        }
        self.change_us += other.change_us;
        self.counts = self
            .counts
            .zip(other.counts)
            .map(|(counts, other_counts)| Sides::from_fn(|side| counts[side] + other_counts[side]));
        if self.presence != other.presence {
            self.presence = Presence::Changed;
        }
        self.unit_count += other.unit_count;
        self.library_us += other.library_us;
        merge_contributions(&mut self.library_contributions, other.library_contributions);
        merge_contributions(&mut self.callers, other.callers);
        self.architectures.extend(other.architectures);
        self.architectures.sort();
        self.architectures.dedup();
    }
}

fn merge_contributions(contributions: &mut Vec<Contribution>, others: Vec<Contribution>) {
    for other in others {
        match contributions.iter_mut().find(|contribution| contribution.name == other.name) {
            Some(contribution) => contribution.change_us += other.change_us,
            None => contributions.push(other),
        }
    }
}

/// Returns the magnitude that `back_end` is ranked by. The back end compiles what the templates instantiate, so its
/// change is a consequence, and ranks after the large families in `causes` whose counts changed.
fn compute_back_end_rank_us(back_end: &Cause, causes: &[Cause]) -> i64 {
    let magnitude_us = back_end.change_us.abs();
    let families = causes.iter().filter(|cause| {
        cause.has_count_change()
            && cause.architectures.iter().any(|arch| back_end.architectures.contains(arch))
            && cause.change_us.abs() * MAX_BACK_END_RATIO >= magnitude_us
    });
    let has_same_sign = families.clone().any(|family| family.change_us.signum() == back_end.change_us.signum());
    families.filter(|_| has_same_sign).map(|family| family.change_us.abs()).fold(magnitude_us, i64::min)
}

/// Merges the causes with the same kind and name, and sorts them by the magnitude of their change. Equal changes
/// keep their order. A cause follows the one that it is `included_in`, and the back end follows the edited families.
pub fn merge_and_rank_causes(causes: impl IntoIterator<Item = Cause>) -> Vec<Cause> {
    let mut merged: Vec<Cause> = Vec::new();
    let mut indexes: HashMap<(CauseKind, String), usize> = HashMap::default();
    for cause in causes {
        let index = *indexes.entry((cause.kind, cause.name.clone())).or_insert(merged.len());
        match merged.get_mut(index) {
            Some(existing) => existing.merge_cause(cause),
            None => merged.push(cause),
        }
    }
    let magnitudes: Vec<i64> = merged.iter().map(|cause| cause.change_us.abs()).collect();
    merged.retain(|cause| cause.change_us != 0);
    for contributions in merged.iter_mut().flat_map(|cause| [&mut cause.library_contributions, &mut cause.callers]) {
        contributions.sort_by(|a, b| b.change_us.abs().cmp(&a.change_us.abs()).then_with(|| a.name.cmp(&b.name)));
        contributions.truncate(MAX_CONTRIBUTIONS);
    }
    let compute_sort_key = |cause: &Cause| {
        let enclosing_index = cause.included_in.clone().and_then(|name| indexes.get(&(cause.kind, name)));
        let enclosing_us = enclosing_index.map(|&index| magnitudes[index]).filter(|&enclosing_us| enclosing_us > 0);
        let (magnitude_us, is_back_end) = (cause.change_us.abs(), cause.kind == CauseKind::BackEnd);
        let rank_us = match is_back_end {
            true => compute_back_end_rank_us(cause, &merged),
            false => magnitude_us.min(enclosing_us.unwrap_or(i64::MAX)),
        };
        (Reverse(rank_us), is_back_end, enclosing_us.is_some(), Reverse(magnitude_us))
    };
    let sort_keys: Vec<_> = merged.iter().map(compute_sort_key).collect();
    let mut keyed: Vec<_> = sort_keys.into_iter().zip(merged).collect();
    keyed.sort_by_key(|&(sort_key, _)| sort_key);
    keyed.into_iter().map(|(_, cause)| cause).collect()
}

/// Merges and sorts the causes of one unit's passes, and limits each to the magnitude of `unit_change_us`.
pub fn rank_unit_causes(causes: Vec<Cause>, unit_change_us: i64) -> Vec<Cause> {
    let mut causes = merge_and_rank_causes(causes);
    let min_change_us = MIN_UNIT_FRACTION * unit_change_us.abs() as f64;
    causes.retain(|cause| cause.presence != Presence::Changed || cause.change_us.abs() as f64 >= min_change_us);
    for cause in &mut causes {
        cause.unit_count = 1;
        cause.limit_change(unit_change_us.unsigned_abs());
    }
    causes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank_causes_with_backend(family_change_us: i64, counts: [u64; 2]) -> Vec<String> {
        let create_cause = |kind, name, change_us, counts| Cause {
            counts,
            architectures: vec!["gfx90a".into()],
            ..Cause::new(kind, name, Presence::Changed, change_us)
        };
        let back_end = create_cause(CauseKind::BackEnd, "kernel", -8000, None);
        let family = create_cause(CauseKind::Template, "loop", family_change_us, Some(counts.into()));
        merge_and_rank_causes([back_end, family]).into_iter().map(|cause| cause.name).collect()
    }

    #[test]
    fn an_edited_family_precedes_the_back_end_change_that_follows_from_it() {
        assert_eq!(rank_causes_with_backend(-1500, [40, 10]), ["loop", "kernel"]);
    }

    #[test]
    fn the_back_end_precedes_a_small_opposite_or_unchanged_family() {
        for (change_us, counts) in [(-500, [40, 10]), (1500, [10, 40]), (-1500, [40, 40])] {
            assert_eq!(rank_causes_with_backend(change_us, counts), ["kernel", "loop"]);
        }
    }
}
