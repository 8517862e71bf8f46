//! Runs the stages of a comparison: match the units, check that the sides are comparable, assess each unit and step,
//! decide the verdict, and explain the result.

use super::budget::find_budget_violations;
use super::comparability::{
    blocks_comparison, check_comparability, compare_shortest_spans, find_exclusive_flags, is_partial_side,
};
use super::explain::add_explanation;
use super::kernels::{compare_kernels, has_known_kernels};
use super::keys::Keys;
use super::model::{CauseKind, Comparison, SCHEMA_VERSION, SideSummary, UnmatchedUnit, Verdict};
use super::options::Options;
use super::pairing::{Measured, Runs, match_units};
use super::rebuild_growth::find_costlier_headers;
use super::sides::{Sides, get_opposite_side};
use super::steps::Steps;
use super::units::{MatchedUnit, compare_units, describe_uncompared_unit};
use super::verdict::Coverage;
use crate::warning::Warning;
use anyhow::{Result, ensure};
use ck_build_profile::profile::Profile;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Compares two builds. `baseline` and `current` each hold the repeated runs of one side.
pub fn compare_profiles(baseline: &[Profile], current: &[Profile], options: &Options) -> Result<Comparison> {
    ensure!(!baseline.is_empty() && !current.is_empty(), "a comparison needs at least one profile of each side");
    let profiles = Sides { baseline, current };
    let (keys, pairing) = rayon::join(|| Keys::new(profiles), || match_units(profiles));
    let mut warnings = check_comparability(profiles, &pairing);

    let is_measured =
        |runs: &&Sides<Runs>| runs.iter().all(|runs| !runs.measured.is_empty()) && !runs.current.is_reused();
    let (measured, unmeasured): (Vec<_>, Vec<_>) = pairing.matched.iter().partition(is_measured);
    let matched = compare_flags(&measured, &mut warnings);
    let untraced_count =
        measured.iter().filter(|runs| runs.iter().any(|runs| runs.list_architectures().is_empty())).count();
    warnings.extend((untraced_count > 0).then_some(Warning::ComparedWithoutTraces { unit_count: untraced_count }));
    if !unmeasured.is_empty() && !warnings.iter().any(is_partial_side) {
        warnings.push(Warning::NotMeasured { unit_count: unmeasured.len() });
    }

    let steps = Steps::from_profiles(profiles);
    let mut results = None;
    if !warnings.iter().any(blocks_comparison) {
        let granularity_us = baseline.iter().chain(current).map(|run| run.provenance.granularity_us).min().flatten();
        let units = compare_units(&matched, steps.len(), &keys, granularity_us, options)?;
        match units.shortest_span_us.filter(|_| granularity_us.is_none()).and_then(compare_shortest_spans) {
            Some(warning) => warnings.push(warning),
            None => results = Some(units),
        }
    }

    let is_comparable = results.is_some();
    let (changes, slowdown_factor, test_count) = match results {
        Some(results) => (results.units, results.slowdown_factor, results.test_count),
        None => (measured.iter().copied().map(describe_uncompared_unit).collect(), None, 0),
    };
    let compared_us = Sides {
        baseline: changes.iter().map(|unit| unit.baseline_us).sum::<u64>(),
        current: changes.iter().map(|unit| unit.current_us).sum(),
    };
    let summaries = Sides::from_fn(|side| {
        let uncompared = unmeasured.iter().map(|runs| &runs[side]).chain(&pairing.unmatched[side]);
        let compile_us = compared_us[side] + uncompared.clone().map(Runs::find_min_duration_us).sum::<u64>();
        let units: Vec<_> = measured.iter().map(|runs| &runs[side]).chain(uncompared).collect();
        summarize_side(&profiles[side][0], &units, compile_us, is_comparable)
    });
    // A unit that is missing from a partial side was neither added nor removed.
    let unmatched = Sides::from_fn(|side| {
        let is_opposite_partial = warnings.contains(&Warning::PartialSide { side: get_opposite_side(side) });
        if is_opposite_partial { Vec::new() } else { describe_unmatched_units(&pairing.unmatched[side]) }
    });
    let kernel_unit_keys = Sides::from_fn(|side| {
        let is_opposite_partial = warnings.contains(&Warning::PartialSide { side: get_opposite_side(side) });
        let is_known = |runs: &Runs| {
            runs.listed.run_index == 0 && !runs.measured.is_empty() && has_known_kernels(runs.listed.unit)
        };
        let matched = pairing.matched.iter().filter(|runs| runs.iter().all(is_known)).map(|runs| &runs[side]);
        let unmatched = pairing.unmatched[side].iter().filter(|runs| !is_opposite_partial && is_known(runs));
        matched.chain(unmatched).map(|runs| &*runs.listed.unit.key).collect()
    });
    let mut comparison = Comparison {
        schema_version: SCHEMA_VERSION,
        verdict: Verdict::Inconclusive,
        headline: <_>::default(),
        explanation: Vec::new(),
        change_us: 0,
        slowdown_factor,
        repeats_needed: None,
        steps: if is_comparable {
            steps.compare_sides(summaries.baseline.compile_us, test_count, options)
        } else {
            Vec::new()
        },
        links: Vec::new(),
        baseline: summaries.baseline,
        current: summaries.current,
        units: changes,
        added_units: unmatched.current,
        removed_units: unmatched.baseline,
        architectures: Vec::new(),
        causes: Vec::new(),
        unconfirmed_causes: Vec::new(),
        costlier_headers: find_costlier_headers(profiles.map(|runs| &runs[0]), options.project)?,
        unaffected_unit_count: options.unaffected_unit_count,
        kernels: compare_kernels(profiles.map(|runs| &runs[0]), kernel_unit_keys)?,
        budget_violations: find_budget_violations(select_full_target_runs(current), &options.project.settings.budgets),
        warnings,
    };
    if is_comparable {
        // A reused unit has no new time measurement, but a different instantiation count excludes "no change".
        let has_different_count = |runs: &&Sides<Runs>| {
            runs.current.is_reused() && runs.baseline.count_instantiations() != runs.current.count_instantiations()
        };
        let lacks_measurements = measured.is_empty() && options.unaffected_unit_count.is_none();
        let is_built = |runs: &Runs| !runs.measured.is_empty() && !runs.is_reused();
        // A unity build replaces every unit of a target.
        let is_replacement = pairing.matched.is_empty()
            && baseline[0].provenance.target == current[0].provenance.target
            && pairing.unmatched.iter().all(|units| !units.is_empty() && units.iter().all(is_built));
        let coverage = match lacks_measurements || unmeasured.iter().any(has_different_count) {
            false => Coverage::Complete,
            true if is_replacement => Coverage::TotalsOnly,
            true => Coverage::Incomplete,
        };
        comparison.decide_verdict(coverage, options);
        comparison.links = super::links::compare_links(profiles, comparison.iter_changed_steps());
    }
    if comparison.causes.iter().any(|cause| cause.kind == CauseKind::Header) {
        comparison.warnings.extend(Warning::from_estimated_headers(&current[0]));
    }
    add_explanation(&mut comparison, options);
    Ok(comparison)
}

/// Returns the leading `runs` that measured the whole target, without an experiment's repeats of single units and
/// steps.
pub fn select_full_target_runs(runs: &[Profile]) -> &[Profile] {
    let is_whole = |run: &&Profile| {
        run.provenance.pair_id.is_none() && run.excluded_unit_keys.len() <= runs[0].excluded_unit_keys.len()
    };
    &runs[..runs.iter().take_while(is_whole).count().max(1).min(runs.len())]
}

/// Compares the compiler flags of each of `units`, and adds one entry to `warnings` for all units whose flags differ.
fn compare_flags<'p>(units: &[&'p Sides<Runs<'p>>], warnings: &mut Vec<Warning>) -> Vec<MatchedUnit<'p>> {
    let (mut removed, mut added) = (BTreeSet::new(), BTreeSet::new());
    let compare_unit = |&runs| {
        let exclusive_flags = find_exclusive_flags(runs);
        let has_same_flags = exclusive_flags.iter().all(BTreeSet::is_empty);
        removed.extend(exclusive_flags.baseline);
        added.extend(exclusive_flags.current);
        MatchedUnit { runs, has_same_flags }
    };
    let matched: Vec<_> = units.iter().map(compare_unit).collect();
    let unit_count = matched.iter().filter(|unit| !unit.has_same_flags).count();
    if unit_count > 0 {
        warnings.push(Warning::FlagMismatch {
            unit_count,
            removed: Vec::from_iter(removed),
            added: Vec::from_iter(added),
        });
    }
    matched
}

/// Returns the names and times of `units`, longest first.
fn describe_unmatched_units(units: &[Runs]) -> Vec<UnmatchedUnit> {
    let describe_unit =
        |runs: &Runs| UnmatchedUnit { name: runs.listed.unit.name.clone(), compile_us: runs.find_min_duration_us() };
    let mut units: Vec<_> = units.iter().map(describe_unit).collect();
    units.sort_by_key(|unit| Reverse(unit.compile_us));
    units
}

fn summarize_side(profile: &Profile, units: &[&Runs], compile_us: u64, are_counts_comparable: bool) -> SideSummary {
    let provenance = &profile.provenance;
    let get_peak_bytes = |run: &Measured| Some(run.unit.usage?.peak_memory_bytes);
    let peak_sizes = units.iter().filter_map(|runs| runs.measured.iter().filter_map(get_peak_bytes).min());
    SideSummary {
        target: provenance.target.clone(),
        commit: provenance.commit.clone(),
        is_dirty: provenance.is_dirty,
        run_count: units.iter().map(|runs| runs.measured.len()).max().unwrap_or(0),
        unit_count: units.len(),
        compile_us,
        instantiations: are_counts_comparable
            .then(|| units.iter().filter_map(|runs| runs.count_instantiations()).sum()),
        peak_memory_bytes: peak_sizes.max().filter(|&bytes| bytes > 0),
    }
}
