//! Detects the differences between two sides, other than their sources, that weaken or prevent a comparison.

use super::pairing::{Measured, Pairing, Runs};
use super::sides::Sides;
use crate::toolchain::compiler::is_same_compiler;
use crate::warning::{MIN_COARSE_COMPARISON_GRANULARITY_US, Side, Warning};
use ck_build_profile::profile::{PathMapper, Profile, Provenance, UnitState};
use std::collections::BTreeSet;

/// If the shortest spans of the sides differ by more than this ratio, the sides have different granularities.
const MAX_SHORTEST_SPAN_RATIO: f64 = 8.0;
/// A side whose shortest spans reach this duration may simply have no short events, so no mismatch is inferred.
const MAX_FINE_SPAN_US: f64 = 100.0;

/// Whether `warning` makes every change inconclusive.
pub(super) fn blocks_comparison(warning: &Warning) -> bool {
    matches!(
        warning,
        Warning::GranularityMismatch { .. }
            | Warning::CompilerMismatch { .. }
            | Warning::PartialSide { side: Side::Baseline }
    )
}

pub(super) fn is_partial_side(warning: &Warning) -> bool {
    matches!(warning, Warning::PartialSide { .. })
}

/// Whether a unit of `profile` failed to compile, was not compiled, or has a malformed trace.
pub fn is_incomplete(profile: &Profile) -> bool {
    profile.is_partial()
        || profile.units.iter().any(|unit| matches!(unit.state, UnitState::Failed | UnitState::NotBuilt))
}

fn iter_provenances(profiles: Sides<&[Profile]>) -> impl Iterator<Item = &Provenance> + Clone {
    profiles.baseline.iter().chain(profiles.current).map(|run| &run.provenance)
}

/// Returns the warnings about partial sides, and about differences in how the sides were built.
pub(super) fn check_comparability(profiles: Sides<&[Profile]>, pairing: &Pairing) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let has_left_out_units = pairing.find_sides_with_excluded_units(profiles);
    // Profiles that are all restricted to the same architecture are comparable.
    let lacks_passes = |provenance: &Provenance| {
        provenance.only_arch.is_some()
            && iter_provenances(profiles).any(|other| other.only_arch != provenance.only_arch)
    };
    for (side, runs) in profiles.iter_with_side() {
        if has_left_out_units[side] || runs.iter().any(|run| is_incomplete(run) || lacks_passes(&run.provenance)) {
            warnings.push(Warning::PartialSide { side });
        }
        for input_warning in runs.iter().flat_map(|run| &run.input_warnings) {
            let warning = Warning::SideInput { side, warning: input_warning.clone() };
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings.extend(compare_provenances(profiles));
    warnings
}

fn compare_provenances(profiles: Sides<&[Profile]>) -> Vec<Warning> {
    // Returns the values of each side as text, or `None` if all runs have the same value.
    let find_mismatch = |get_value: fn(&Provenance) -> Option<String>| {
        let values =
            profiles.map(|runs| runs.iter().filter_map(|run| get_value(&run.provenance)).collect::<BTreeSet<_>>());
        let has_mismatch = values.baseline.union(&values.current).count() > 1;
        has_mismatch.then(|| values.map(|values| Vec::from_iter(values).join(" / ")))
    };
    let mut warnings = Vec::new();
    let granularities = find_mismatch(|provenance| provenance.granularity_us.map(|us| format!("{us} µs")));
    if let Some(Sides { baseline, current }) = granularities.clone() {
        warnings.push(Warning::GranularityMismatch { baseline, current });
    }
    if !are_compilers_compatible(iter_provenances(profiles).map(|provenance| &provenance.compilers))
        && let Some(Sides { baseline, current }) =
            find_mismatch(|provenance| Some(provenance.compilers.join(", ")).filter(|names| !names.is_empty()))
    {
        warnings.push(Warning::CompilerMismatch { baseline, current });
    }
    if let Some(Sides { baseline, current }) = find_mismatch(|provenance| provenance.image.clone()) {
        warnings.push(Warning::ImageMismatch { baseline, current });
    }
    if let Some(Sides { baseline, current }) =
        find_mismatch(|provenance| Some(provenance.machine.as_ref()?.processor.clone()))
    {
        warnings.push(Warning::ProcessorMismatch { baseline, current });
    }
    match iter_provenances(profiles).map(|provenance| provenance.granularity_us).min().flatten() {
        _ if granularities.is_some() => {}
        None => warnings.push(Warning::UnknownGranularity),
        Some(granularity_us @ MIN_COARSE_COMPARISON_GRANULARITY_US..) => {
            warnings.push(Warning::InexactCounts { granularity_us })
        }
        Some(_) => {}
    }
    warnings
}

/// Whether the longest of `compiler_lists` contains every compiler of the other lists. A subset is compatible, because
/// one build may enable a language that another build does not.
pub fn are_compilers_compatible<'a>(compiler_lists: impl Iterator<Item = &'a Vec<String>> + Clone) -> bool {
    let longest_list = compiler_lists.clone().max_by_key(|compilers| compilers.len());
    compiler_lists
        .flatten()
        .all(|compiler| longest_list.into_iter().flatten().any(|other| is_same_compiler(other, compiler)))
}

/// Infers a large granularity mismatch from `shortest_spans_us`, for profiles that do not record their granularity.
pub(super) fn compare_shortest_spans(shortest_spans_us: Sides<f64>) -> Option<Warning> {
    let Sides { baseline, current } = shortest_spans_us;
    let (min_us, max_us) = (baseline.min(current), baseline.max(current));
    (max_us > MAX_SHORTEST_SPAN_RATIO * min_us.max(1.0) && min_us < MAX_FINE_SPAN_US).then(|| {
        let Sides { baseline, current } = shortest_spans_us.map(|us| format!("about {us:.0} µs"));
        Warning::GranularityMismatch { baseline, current }
    })
}

/// Returns, for each side of the unit `runs`, the compiler arguments that the opposite side does not have.
pub(super) fn find_exclusive_flags(runs: &Sides<Runs>) -> Sides<BTreeSet<String>> {
    let units = runs.as_ref().map(|runs| runs.listed);
    let commands = units.map(|listed| &listed.unit.command);
    if commands.iter().any(|command| command.is_empty()) || commands.baseline == commands.current {
        return Sides::default();
    }
    let list_flags = |Measured { profile, unit, .. }| {
        unit.iter_flags().map(|flag| profile.get_path_mapper().replace_roots(flag)).collect()
    };
    let remove_common_flags = |flags: Sides<BTreeSet<String>>| Sides {
        baseline: &flags.baseline - &flags.current,
        current: &flags.current - &flags.baseline,
    };
    let repository_roots =
        find_repository_roots(units.map(|listed| listed.profile.provenance.source_root.as_deref().unwrap_or_default()));
    remove_common_flags(remove_common_flags(units.map(list_flags)).zip(repository_roots).map(|(flags, root)| {
        let mapper = PathMapper::new(Some(root), None);
        flags.iter().map(|flag| mapper.replace_roots_with(flag, |_| Some("<repository>"))).collect()
    }))
}

/// Removes the trailing components that both source `roots` have. In a monorepo the remainder is the repository root,
/// which appears in the flags that refer to sibling projects.
fn find_repository_roots(mut roots: Sides<&str>) -> Sides<&str> {
    while let Some((baseline, baseline_name)) = roots.baseline.rsplit_once('/')
        && let Some((current, current_name)) = roots.current.rsplit_once('/')
        && baseline_name == current_name
    {
        roots = Sides { baseline, current };
    }
    roots
}
