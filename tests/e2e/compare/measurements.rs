//! Single runs whose CPU times and steps are set by the test.

use super::synthetic::{BASELINE_TRACE, SyntheticTrace, assert_near, create_sides, run_gate, write_side};
use crate::support::Sandbox;
use ck_build_profile::profile::{Profile, ResourceUsage, Step, StepKind, Timeline};

/// Saves the traces of `directory` as `DIRECTORY.ckprofile`, after `edit`.
fn save_edited_profile(sandbox: &Sandbox, directory: &str, edit: impl Fn(&mut Profile)) {
    sandbox.run_cli(&["analyze", directory, "--granularity=1", "--save", "unedited.ckprofile"]).assert_success();
    let mut profile = Profile::open(&sandbox.get_path("unedited.ckprofile")).unwrap();
    edit(&mut profile);
    crate::support::save_profile(&profile, &sandbox.get_path(&format!("{directory}.ckprofile")));
}

#[test]
fn work_that_moves_between_units_is_no_change() {
    let sandbox = Sandbox::new();
    write_side(&sandbox, "old", |file| SyntheticTrace {
        grid_count: if file == "b.cpp" { 210 } else { 10 },
        ..BASELINE_TRACE
    });
    let create_current_trace = |file: &str| match file {
        "c.cpp" => SyntheticTrace { grid_count: 210, grid_us: 2_500, ..BASELINE_TRACE },
        _ => BASELINE_TRACE,
    };
    write_side(&sandbox, "new", create_current_trace);
    let comparison =
        run_gate(&sandbox, &["old", "new"]).assert_success().assert_stdout_contains("work that moved").parse_json();
    assert_eq!([&comparison["verdict"], &comparison["units"][0]["verdict"]], ["no-change", "slower"]);
    assert_eq!(comparison["change_us"], 0);
}

#[test]
fn a_change_is_cpu_time_under_load() {
    // The current side waited for a core half of the time.
    let sandbox = create_sides(|file| SyntheticTrace {
        scale: 2.0,
        grid_count: if file == "b.cpp" { 160 } else { 10 },
        ..BASELINE_TRACE
    });
    for (directory, wall_per_cpu) in [("old", 1), ("new", 2)] {
        save_edited_profile(&sandbox, directory, |profile| {
            for unit in &mut profile.units {
                unit.usage =
                    Some(ResourceUsage { cpu_us: unit.compute_traced_us() / wall_per_cpu, peak_memory_bytes: 0 });
            }
        });
    }
    let comparison = run_gate(&sandbox, &["old.ckprofile", "new.ckprofile"]).assert_exit_code(3).parse_json();
    assert_near(&comparison["change_us"], 150.0 * 2_000.0);
    assert_near(&comparison["causes"][0]["change_us"], 150.0 * 2_000.0);
}

#[test]
fn a_unity_build_is_compared_by_its_total() {
    let sandbox = create_sides(|_| BASELINE_TRACE);
    save_edited_profile(&sandbox, "old", |profile| profile.provenance.target = "app".into());
    let get_verdict = |target: &str, sides: [&str; 2]| {
        save_edited_profile(&sandbox, "new", |profile| {
            profile.provenance.target = target.into();
            profile.units.truncate(1);
            profile.units[0].key = "unity_0_cxx.cxx.o".into();
            // A unit with the same counts would be matched as a renamed file.
            profile.units[0].passes[0].metrics.instantiation_count += 7;
        });
        run_gate(&sandbox, &sides).parse_json()["verdict"].clone()
    };
    assert_eq!(get_verdict("app", ["old.ckprofile", "new.ckprofile"]), "faster");
    assert_eq!(get_verdict("app", ["new.ckprofile", "old.ckprofile"]), "slower");
    assert_eq!(get_verdict("other", ["old.ckprofile", "new.ckprofile"]), "cannot-tell");
}

#[test]
fn a_slower_link_is_named() {
    let sandbox = create_sides(|_| BASELINE_TRACE);
    write_side(&sandbox, "noisy", |_| BASELINE_TRACE);
    for (directory, cpu_us) in [("old", 1_260_000), ("new", 4_360_000), ("noisy", 1_600_000)] {
        let (output, kind) = ("bin/app".to_owned(), StepKind::Link);
        let link = Step { output, kind, start_us: 0, end_us: 900_000, dependencies: Vec::new(), cpu_us: Some(cpu_us) };
        save_edited_profile(&sandbox, directory, |profile| {
            profile.timeline = Some(Timeline { steps: vec![link.clone()], ..Timeline::default() });
        });
    }
    let comparison = run_gate(&sandbox, &["old.ckprofile", "new.ckprofile"]).assert_exit_code(3).parse_json();
    assert_eq!(comparison["steps"][0]["unit"], "bin/app");
    assert_near(&comparison["change_us"], 3_100_000.0);
    sandbox.run_cli(&["compare", "old.ckprofile", "new.ckprofile"]).assert_success().assert_stdout_contains("bin/app");
    assert_eq!(
        run_gate(&sandbox, &["old.ckprofile", "noisy.ckprofile"]).assert_success().parse_json()["verdict"],
        "no-change"
    );
}
