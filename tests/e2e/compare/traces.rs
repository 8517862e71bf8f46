//! `compare` on directories of synthetic traces.

use super::synthetic::{BASELINE_TRACE, SyntheticTrace, assert_near, create_sides, run_gate, write_side};
use crate::support::Sandbox;
use serde_json::Value;

#[test]
fn another_checkout_with_moved_lambdas_is_no_change() {
    let comparison = run_gate(&create_sides(|_| BASELINE_TRACE), &["old", "new"]).assert_success().parse_json();
    assert_eq!(comparison["verdict"], "no-change");
    assert_eq!(comparison["warnings"], Value::Array(Vec::new()));
}

#[test]
fn uniformly_scaled_times_are_a_slower_machine() {
    let sandbox = create_sides(|_| SyntheticTrace { scale: 1.3, ..BASELINE_TRACE });
    let comparison = run_gate(&sandbox, &["old", "new"]).assert_success().parse_json();
    assert_eq!(comparison["verdict"], "no-change");
    assert_near(&comparison["machine_shift"], 1.3);
    sandbox
        .run_cli(&["compare", "old", "new"])
        .assert_success()
        .assert_stdout_contains("Machine speed: unchanged work took 1.30 times as long");
}

#[test]
fn a_slower_common_header_is_a_regression_even_on_a_slower_machine() {
    let comparison = run_gate(
        &create_sides(|_| SyntheticTrace { scale: 1.3, common_header_us: 120_000, ..BASELINE_TRACE }),
        &["old", "new"],
    )
    .assert_exit_code(3)
    .parse_json();
    assert_eq!(comparison["causes"][0]["name"], "/another/checkout/include/common.hpp");
    assert_eq!(comparison["causes"][0]["units"], 3);
    assert_near(&comparison["change_us"], 4.0 * 100_000.0);
    assert_near(&comparison["machine_shift"], 1.3);
}

#[test]
fn library_cost_is_attributed_to_the_calling_template() {
    let sandbox =
        create_sides(|file| SyntheticTrace { grid_count: if file == "b.cpp" { 35 } else { 10 }, ..BASELINE_TRACE });
    let comparison = run_gate(&sandbox, &["old", "new"]).assert_exit_code(3).parse_json();
    assert_eq!(comparison["units"][0]["unit"], "b.cpp");
    let cause = &comparison["causes"][0];
    assert_eq!([&cause["name"], &cause["through"][0]["name"]], ["app::Grid", "std::pair"]);
    assert_eq!(cause["counts"], serde_json::json!([10, 35]));
    assert_near(&cause["change_us"], 25.0 * 2_000.0);
    assert_near(&cause["library_us"], 25.0 * 1_800.0);
    assert_eq!(run_gate(&sandbox, &["new", "old"]).assert_success().parse_json()["verdict"], "faster");
    assert_eq!(
        run_gate(&sandbox, &["old", "new", "--threshold=10%"]).assert_success().parse_json()["verdict"],
        "no-change"
    );
    sandbox
        .run_cli(&["compare", "old", "new", "-o", "-"])
        .assert_success()
        .assert_stdout_contains("### Compile time: slower")
        .assert_stdout_contains("`app::Grid`");
}

#[test]
fn a_change_in_time_alone_needs_repeats() {
    let sandbox = Sandbox::new();
    for seed in 1..=3 {
        write_side(&sandbox, &format!("old{seed}"), |_| SyntheticTrace { seed, ..BASELINE_TRACE });
        let backend_us = |file: &str| if file.ends_with("gfx942") { 300_000 } else { 200_000 };
        write_side(&sandbox, &format!("new{seed}"), |file| SyntheticTrace {
            seed,
            backend_us: backend_us(file),
            ..BASELINE_TRACE
        });
    }
    for single_run_arguments in [&["old1", "new1"][..], &["--baseline", "old1", "old1", "--current", "new1", "new1"]] {
        let comparison = run_gate(&sandbox, single_run_arguments).assert_success().parse_json();
        assert_eq!(comparison["verdict"], "cannot-tell");
        assert_eq!(comparison["repeats_needed"], 3);
    }
    let comparison = run_gate(&sandbox, &["--baseline", "old1", "old2", "old3", "--current", "new1", "new2", "new3"])
        .assert_exit_code(3)
        .parse_json();
    assert_eq!([&comparison["architectures"][0]["arch"], &comparison["causes"][0]["name"]], ["gfx942", "kernel()"]);
    assert_near(&comparison["units"][0]["interval_us"][0], 100_000.0);
}

#[test]
fn added_and_removed_units_are_listed_separately() {
    let sandbox = create_sides(|_| BASELINE_TRACE);
    sandbox.write_file("new/d.cpp.json", BASELINE_TRACE.to_json());
    let comparison = run_gate(&sandbox, &["old", "new"]).assert_exit_code(3).parse_json();
    assert_eq!(comparison["added_units"][0]["unit"], "d.cpp");
    assert_eq!(comparison["units"].as_array().unwrap().len(), 3);
    assert_eq!(run_gate(&sandbox, &["new", "old"]).assert_success().parse_json()["removed_units"][0]["unit"], "d.cpp");
}

#[test]
fn a_partial_side_is_never_faster_and_never_passes() {
    let sandbox = create_sides(|_| SyntheticTrace { grid_count: 0, ..BASELINE_TRACE });
    sandbox.write_file("new/c.cpp.json", &BASELINE_TRACE.to_json()[..5000]);
    for sides in [["old", "new"], ["new", "old"]] {
        let comparison = run_gate(&sandbox, &sides).assert_exit_code(1).assert_stdout_contains("partial").parse_json();
        assert_eq!(comparison["verdict"], "cannot-tell");
        assert_eq!([&comparison["removed_units"][0], &comparison["added_units"][0]], [&Value::Null; 2]);
    }
    sandbox.run_cli(&["compare", "old", "new"]).assert_success();
}

#[test]
fn different_granularities_omit_counts_and_causes() {
    let sandbox = create_sides(|_| SyntheticTrace { grid_count: 99, ..BASELINE_TRACE });
    for (side, granularity) in [("old", "1"), ("new", "10")] {
        sandbox
            .run_cli(&["analyze", side, "--granularity", granularity, "--save", &format!("{side}.ckprofile")])
            .assert_success();
    }
    let comparison = run_gate(&sandbox, &["old.ckprofile", "new.ckprofile"])
        .assert_success()
        .assert_stdout_contains("granularities differ")
        .parse_json();
    assert_eq!(comparison["verdict"], "cannot-tell");
    assert_eq!(
        [&comparison["current"]["instantiations"], &comparison["machine_shift"], &comparison["causes"][0]],
        [&Value::Null; 3]
    );
}

#[test]
fn a_budget_fails_a_build_that_did_not_change() {
    let sandbox = create_sides(|_| BASELINE_TRACE);
    let budgets = "[budgets]\nunit = { time = '1.5s', instantiations = 500 }\n[budgets.units.'a.*']\ntime = '1 min'\n";
    sandbox.write_file("ck-build-analysis.toml", budgets);
    let comparison = run_gate(&sandbox, &["old", "new"]).assert_exit_code(3).parse_json();
    let expected = serde_json::json!([{"scope": "unit", "name": "a.cpp", "measure": "instantiations", "value": 840, "limit": 500}]);
    assert_eq!(comparison["over_budget"], expected);
    sandbox.write_file("ck-build-analysis.toml", "[budgets]\ntarget.time = 90\n");
    sandbox
        .run_cli(&["compare", "old", "new"])
        .assert_exit_code(2)
        .assert_stderr_contains("line 2")
        .assert_stderr_contains("`90` is not a time");
}

#[test]
fn missing_sides_are_reported() {
    let sandbox = create_sides(|_| BASELINE_TRACE);
    sandbox.run_cli(&["compare", "old"]).assert_exit_code(2).assert_stderr_contains("expected two builds");
    sandbox
        .run_cli(&["compare", "old", "gone"])
        .assert_exit_code(1)
        .assert_stderr_contains("the current build")
        .assert_stderr_contains("gone does not exist");
}

#[test]
fn an_inconclusive_unit_lists_its_changed_instantiation_counts() {
    // The 25 added `app::Grid` instances cost 50 ms, and a back end that is faster by chance hides 40 ms of that.
    let sandbox = create_sides(|file| {
        if file == "b.cpp" {
            SyntheticTrace { grid_count: 35, backend_us: 160_000, ..BASELINE_TRACE }
        } else {
            BASELINE_TRACE
        }
    });
    assert_eq!(run_gate(&sandbox, &["old", "new"]).assert_success().parse_json()["verdict"], "cannot-tell");
    for format_arguments in [&[][..], &["--output=-"]] {
        sandbox
            .run_cli(&[&["compare", "old", "new", "--granularity=1"], format_arguments].concat())
            .assert_success()
            .assert_stdout_contains("the effect on the time is not confirmed: `app::Grid` (10 → 35)")
            .assert_stdout_contains("Instantiation count changes in inconclusive units");
    }
}
