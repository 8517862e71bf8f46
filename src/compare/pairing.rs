//! Matches each translation unit across all runs of both sides.

use super::keys::{match_by_suffix, normalize_unit_key};
use super::sides::{Sides, get_opposite_side};
use ck_build_profile::profile::{Pass, Profile, Unit, UnitState, UntracedReason};
use std::collections::{BTreeMap, BTreeSet};

/// A unit in one run.
#[derive(Clone, Copy)]
pub(super) struct Measured<'p> {
    /// The index of `profile` among the profiles of its side.
    pub run_index: usize,
    pub profile: &'p Profile,
    pub unit: &'p Unit,
}

/// A unit in all runs of one side.
pub(super) struct Runs<'p> {
    /// The unit in the first run that lists it, whether or not that run measured it.
    pub listed: Measured<'p>,
    /// The independent measurements. Empty if the unit failed to compile, or came from a compiler cache.
    pub measured: Vec<Measured<'p>>,
}

/// The compiler pass for one architecture, in each run of one side.
pub(super) type PassRuns<'p> = Vec<(Measured<'p>, &'p Pass)>;

pub(super) struct Pairing<'p> {
    pub matched: Vec<Sides<Runs<'p>>>,
    /// `baseline` holds the removed units, and `current` holds the added units.
    pub unmatched: Sides<Vec<Runs<'p>>>,
}

impl Pairing<'_> {
    /// Returns, for each side, whether its `Profile::excluded_unit_keys` contains an unmatched unit of the opposite
    /// side.
    pub fn find_sides_with_excluded_units(&self, profiles: Sides<&[Profile]>) -> Sides<bool> {
        let normalize_key = |runs: &Runs| normalize_unit_key(&runs.listed.unit.key, &runs.listed.profile.provenance);
        Sides::from_fn(|side| {
            let keys: BTreeSet<String> = self.unmatched[get_opposite_side(side)].iter().map(normalize_key).collect();
            let Profile { excluded_unit_keys: left_out, provenance, .. } = &profiles[side][0];
            !keys.is_empty() && left_out.iter().any(|key| keys.contains(&normalize_unit_key(key, provenance)))
        })
    }
}

impl<'p> Runs<'p> {
    /// Returns 0 if no run measured the unit.
    pub fn find_min_duration_us(&self) -> u64 {
        self.measured.iter().map(|run| run.unit.compute_duration_us()).min().unwrap_or(0)
    }

    pub fn is_reused(&self) -> bool {
        !self.measured.is_empty() && self.measured.iter().all(|run| run.unit.state == UnitState::Reused)
    }

    /// Returns the lowest instantiation count of any run, or `None` if no run measured the unit.
    pub fn count_instantiations(&self) -> Option<u64> {
        let count_in_run = |run: &Measured| run.unit.passes.iter().map(|pass| pass.metrics.instantiation_count).sum();
        self.measured.iter().map(count_in_run).min()
    }

    pub fn list_architectures(&self) -> BTreeSet<&'p str> {
        self.measured.iter().flat_map(|run| &run.unit.passes).map(|pass| &*pass.arch).collect()
    }

    pub fn select_pass(&self, arch: &str) -> PassRuns<'p> {
        let find_pass = |run: &Measured<'p>| Some((*run, run.unit.passes.iter().find(|pass| pass.arch == arch)?));
        self.measured.iter().filter_map(find_pass).collect()
    }

    /// Whether every pass of every run has a trace. If so, an architecture without a trace was not compiled.
    pub fn has_every_trace(&self) -> bool {
        self.measured.iter().all(|run| run.unit.untraced_reason.is_none() && !run.unit.passes.is_empty())
    }

    /// Adds `run` to `measured` if the compiler ran, and if `measured` does not already hold that measurement.
    fn add_run(&mut self, run: Measured<'p>) {
        let unit = run.unit;
        let is_measurement = matches!(unit.state, UnitState::Built | UnitState::Reused)
            && !matches!(
                unit.untraced_reason,
                Some(UntracedReason::CacheHit | UntracedReason::LauncherReturnedNoTrace)
            )
            && (unit.usage.is_some() || unit.compute_duration_us() > 0);
        // A reused unit, or a profile that is given twice, duplicates a measurement and is not an independent sample.
        let iter_metrics = |unit: &'p Unit| unit.passes.iter().map(|pass| pass.metrics);
        let is_duplicate = |other: &&mut Measured<'p>| {
            (other.unit.wall_us, other.unit.usage) == (unit.wall_us, unit.usage)
                && iter_metrics(other.unit).eq(iter_metrics(unit))
        };
        match self.measured.iter_mut().find(is_duplicate) {
            Some(duplicate) if unit.state == UnitState::Built => *duplicate = run,
            None if is_measurement => self.measured.push(run),
            _ => {}
        }
    }
}

/// Matches the units of `profiles` by key, then by the suffix of the key, then by their counts.
pub(super) fn match_units(profiles: Sides<&[Profile]>) -> Pairing<'_> {
    let Sides { baseline: baseline_units, current: mut current_units } = profiles.map(group_runs_by_key);
    let (mut matched, mut removed) = (Vec::new(), Vec::new());
    for (key, baseline) in baseline_units {
        match current_units.remove(&key) {
            Some(current) => matched.push(Sides { baseline, current }),
            None => removed.push((key, baseline)),
        }
    }
    // The remaining units may have moved to another directory or target.
    let remaining = Sides { baseline: removed, current: current_units.into_iter().collect() };
    let keys = remaining.as_ref().map(|units| units.iter().map(|(key, _)| &**key).collect::<Vec<_>>());
    let moved_indexes = match_by_suffix(keys.as_ref().map(Vec::as_slice));
    let mut remaining = remaining.map(|units| units.into_iter().map(|(_, runs)| Some(runs)).collect::<Vec<_>>());
    for indexes in moved_indexes {
        matched.push(Sides::from_fn(|side| remaining[side][indexes[side]].take().expect("a key has one match")));
    }
    let mut pairing = Pairing { matched, unmatched: remaining.map(|units| units.into_iter().flatten().collect()) };
    if pairing.find_sides_with_excluded_units(profiles).iter().all(|is_left_out| !is_left_out) {
        match_renamed_units(&mut pairing);
    }
    pairing
}

/// Matches the `unmatched` units that have equal instantiation and header counts in every pass, as a renamed file does.
/// If each side is a single trace file, the two traces match regardless of their counts.
fn match_renamed_units(Pairing { matched, unmatched }: &mut Pairing) {
    let are_single_traces = matched.is_empty()
        && unmatched.iter().all(|units| matches!(&units[..], [runs] if runs.listed.unit.command.is_empty()));
    let list_counts = |runs: &Runs| -> Vec<_> {
        let passes = runs.listed.unit.passes.iter().filter(|_| !are_single_traces);
        passes.map(|pass| (pass.arch.clone(), pass.metrics.instantiation_count, pass.metrics.header_count)).collect()
    };
    let mut by_counts: BTreeMap<_, Sides<Vec<Runs>>> = BTreeMap::new();
    unmatched.baseline.drain(..).for_each(|runs| by_counts.entry(list_counts(&runs)).or_default().baseline.push(runs));
    unmatched.current.drain(..).for_each(|runs| by_counts.entry(list_counts(&runs)).or_default().current.push(runs));
    for (counts, Sides { baseline: removed, current: added }) in by_counts {
        let is_distinctive = are_single_traces || counts.iter().any(|&(_, instantiations, _)| instantiations > 0);
        if is_distinctive && removed.len() == added.len() {
            matched.extend(removed.into_iter().zip(added).map(|(baseline, current)| Sides { baseline, current }));
        } else {
            unmatched.baseline.extend(removed);
            unmatched.current.extend(added);
        }
    }
}

fn group_runs_by_key(profiles: &[Profile]) -> BTreeMap<String, Runs<'_>> {
    let mut units = BTreeMap::new();
    for (run_index, profile) in profiles.iter().enumerate() {
        let mut used_keys = BTreeSet::new();
        for unit in &profile.units {
            let run = Measured { run_index, profile, unit };
            let mut key = normalize_unit_key(&unit.key, &profile.provenance);
            // Two units of one profile are never repeats of each other, even if their normalized keys are equal.
            while !used_keys.insert(key.clone()) {
                key.push('\'');
            }
            units.entry(key).or_insert_with(|| Runs { listed: run, measured: Vec::new() }).add_run(run);
        }
    }
    units
}
