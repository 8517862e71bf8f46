//! Tests of the verdict rules that span units, on profiles that have CPU times and no traces.

use super::{Comparison, Options, Verdict, compare_profiles};
use crate::config::Project;
use ck_build_profile::profile::{
    Profile, Provenance, Recorder, ResourceUsage, Step, StepKind, Timeline, Unit, UnitState,
};

/// Creates a profile from the key and the CPU time in milliseconds of each unit.
fn create_profile(units: &[(&str, u64)]) -> Profile {
    let create_unit = |&(key, cpu_ms): &(&str, u64)| Unit {
        key: key.into(),
        name: key.into(),
        command: ["c++".into()].into(),
        usage: Some(ResourceUsage { cpu_us: cpu_ms * 1000, peak_memory_bytes: 0 }),
        ..Unit::default()
    };
    let provenance =
        Provenance { granularity_us: Some(1), compilers: vec!["GCC 12.2.0".into()], ..Provenance::default() };
    Recorder::new().unwrap().finish(provenance, units.iter().map(create_unit).collect(), None, Vec::new())
}

/// Creates a profile with one unit of 1 s, and a link that takes `link_ms`.
fn create_profile_with_link(link_ms: u64) -> Profile {
    let (output, end_us) = ("app".to_owned(), link_ms * 1000);
    let link =
        Step { output, kind: StepKind::Link, start_us: 0, end_us, dependencies: Vec::new(), cpu_us: Some(end_us) };
    let mut profile = create_profile(&[("a", 1000)]);
    profile.timeline = Some(Timeline { steps: vec![link], ..Timeline::default() });
    profile
}

fn compare_runs(baseline: &[Profile], current: &[Profile]) -> Comparison {
    let directory = tempfile::tempdir().unwrap();
    let project = Project::from_directory(directory.path(), None).unwrap();
    compare_profiles(baseline, current, &Options::new(&project, None)).unwrap()
}

/// Returns the verdicts on a unit that takes a quarter of, the same as and four times its baseline time, after `edit`
/// has changed the baseline and the current profile.
fn list_verdicts(edit: impl Fn(&mut Profile, &mut Profile)) -> [Verdict; 3] {
    [250, 1000, 4000].map(|current_ms| {
        let [mut baseline, mut current] = [1000, current_ms].map(|cpu_ms| create_profile(&[("a", cpu_ms)]));
        edit(&mut baseline, &mut current);
        compare_runs(&[baseline], &[current]).verdict
    })
}

#[test]
fn comparable_sides_have_a_verdict() {
    assert_eq!(list_verdicts(|_, _| {}), [Verdict::Faster, Verdict::NoChange, Verdict::Slower]);
}

#[test]
fn a_partial_current_side_can_only_be_slower() {
    let verdicts = list_verdicts(|_, current| current.provenance.build_failed = true);
    assert_eq!(verdicts, [Verdict::Inconclusive, Verdict::Inconclusive, Verdict::Slower]);
}

#[test]
fn incomparable_sides_and_reused_units_are_inconclusive() {
    let edits: [fn(&mut Profile, &mut Profile); 4] = [
        |baseline, _| baseline.provenance.build_failed = true,
        |_, current| current.provenance.compilers = vec!["GCC 13.1.0".into()],
        |_, current| current.provenance.granularity_us = Some(500),
        |_, current| current.units[0].state = UnitState::Reused,
    ];
    assert_eq!(edits.map(list_verdicts), [[Verdict::Inconclusive; 3]; 4]);
}

#[test]
fn equal_input_digests_are_no_change() {
    let verdicts = list_verdicts(|baseline, current| {
        for profile in [baseline, current] {
            profile.units[0].input_digest = Some("1".into());
        }
    });
    assert_eq!(verdicts, [Verdict::NoChange; 3]);
}

#[test]
fn an_added_unit_must_reach_the_threshold_of_the_build() {
    let decide_verdict = |added_ms| {
        compare_runs(&[create_profile(&[("a", 10_000)])], &[create_profile(&[("a", 10_000), ("b", added_ms)])]).verdict
    };
    assert_eq!([150, 250].map(decide_verdict), [Verdict::NoChange, Verdict::Slower]);
}

#[test]
fn a_replacement_must_differ_by_30_percent() {
    let decide_verdict = |added_ms| {
        let baseline = create_profile(&[("a", 1000), ("removed", 1000)]);
        compare_runs(&[baseline], &[create_profile(&[("a", 1000), ("added", added_ms)])]).verdict
    };
    let expected = [Verdict::Faster, Verdict::NoChange, Verdict::Inconclusive, Verdict::Slower];
    assert_eq!([500, 900, 1200, 1400].map(decide_verdict), expected);
}

#[test]
fn a_step_must_change_by_50_ms() {
    let decide_verdict =
        |current_ms| compare_runs(&[create_profile_with_link(10)], &[create_profile_with_link(current_ms)]).verdict;
    assert_eq!([55, 500].map(decide_verdict), [Verdict::NoChange, Verdict::Slower]);
}

#[test]
fn an_added_step_needs_a_second_run() {
    let baseline = [create_profile(&[("a", 1000)]), create_profile(&[("a", 1000)])];
    let current = [500, 510].map(create_profile_with_link);
    let first_runs = compare_runs(&baseline[..1], &current[..1]);
    assert_eq!((first_runs.verdict, first_runs.repeats_needed), (Verdict::Inconclusive, Some(3)));
    assert_eq!(compare_runs(&baseline, &current).verdict, Verdict::Slower);
}
