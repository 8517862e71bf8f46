//! `analyze -j` predicts the build at another job count.

use crate::support::synthetic_build::{self, GIB, PROFILE_PATH, SECOND_US};
use crate::support::{Sandbox, run_json_report};
use serde_json::{Value, json};

/// Returns `[jobs, seconds, GiB]` for each point of the curve.
fn list_points(report: &Value) -> Value {
    let convert_point = |point: &Value| {
        let divide = |key: &str, divisor| point[key].as_u64().map(|value| value / divisor);
        json!([point["jobs"], divide("wall_us", SECOND_US), divide("peak_memory_bytes", GIB)])
    };
    report["prediction"]["curve"].as_array().unwrap().iter().map(convert_point).collect()
}

#[test]
fn predicts_wall_time_and_memory_in_every_format() {
    // A generator of 1 s precedes compiles of 2 s (2 GiB) and 40 s (7 GiB), and a link of 2 s follows them.
    let sandbox = synthetic_build::create_profile(|_| {});
    let output =
        sandbox.run_cli(&["analyze", PROFILE_PATH, "-j", "64", "--json", "r.json", "-o", "r.md"]).assert_success();
    let sentence =
        "the build takes about 43.0 s and up to 9.0 GiB of memory. It reaches its minimum of 43.0 s at 2 jobs.";
    output.assert_stdout_contains(sentence);
    assert!(sandbox.read_file("r.md").contains(sentence));
    let report = sandbox.read_json("r.json");
    assert_eq!(list_points(&report), json!([[1, 45, 7], [2, 43, 9], [64, 43, 9]]));
    assert_eq!((&report["prediction"]["jobs"], &report["prediction"]["saturation"]["jobs"]), (&json!(64), &json!(2)));
    sandbox.run_cli(&["export", "csv", PROFILE_PATH, "-o", "tables"]).assert_success();
    assert!(sandbox.read_file("tables/scaling.csv").contains(&format!("traces,1,45000000,{}", 7 * GIB)));
    sandbox.run_cli(&["analyze", PROFILE_PATH, "-j", "0"]).assert_exit_code(2);
}

#[test]
fn predicts_a_parallel_build_from_a_serial_log() {
    let objects: Vec<String> = (0..10).map(|index| format!("{index}.o")).collect();
    let mut manifest = "rule cc\n  command = cc -c $in\nrule link\n  command = cc $in -o $out\n".to_owned();
    let mut log = "# ninja log v5\n".to_owned();
    for (index, object) in objects.iter().enumerate() {
        manifest += &format!("build {object}: cc {index}.c\n");
        log += &format!("{}\t{}\t0\t{object}\t{index}\n", index * 4000, (index + 1) * 4000);
    }
    let sandbox = Sandbox::new();
    sandbox.write_file("build.ninja", format!("{manifest}build app: link {}\n", objects.join(" ")));
    sandbox.write_file(".ninja_log", log + "40000\t43000\t0\tapp\tff\n");
    // Each round of compiles takes 4 s, and the link 3 s.
    let expected = [(1, 43), (2, 23), (3, 19), (4, 15), (5, 11), (6, 11), (8, 11), (10, 7)];
    let expected = json!(expected.map(|(jobs, seconds)| json!([jobs, seconds, null])));
    assert_eq!(list_points(&run_json_report(&sandbox, &["analyze", ".", "-j5"])), expected);

    std::fs::remove_file(sandbox.get_path("build.ninja")).unwrap();
    sandbox
        .run_cli(&["analyze", ".", "-j5"])
        .assert_success()
        .assert_stdout_contains("dependencies between steps are unknown");
}
