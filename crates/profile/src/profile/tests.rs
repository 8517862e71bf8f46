//! Pins the names that profile files use, so that renaming a Rust identifier cannot lose stored data.

use super::tables::TABLE_NAMES;
use super::{InputWarning, Origin, Profile, StepKind, UnitState, UntracedReason};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// A key that `T` does not read, or writes under another name, makes the output differ from `stored`.
fn assert_round_trip<T: Serialize + DeserializeOwned>(stored: Value) {
    let parsed: T = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::to_value(parsed).unwrap(), stored);
}

#[test]
fn index_keys_are_stable() {
    let provenance = json!({
        "created": "2027-01-08T00:00:00Z", "tool_version": "0.1.0", "project": "demo", "target": "all",
        "code": {
            "hidden_prefix": "ck::", "library_namespaces": ["a"], "library_paths": ["b"],
            "system_namespaces": ["c"], "system_paths": ["d"], "wrappers": ["e"],
        },
        "commit": "abc", "dirty": true, "source_root": "/project", "build_root": "/project/build",
        "granularity_us": 1, "compilers": ["clang 19.1.7"], "image": "image", "gpu": "gfx90a", "gpu_targets": "gfx90a",
        "build_options": {
            "defines": [["A", "1"]], "cmake_preset": "dev", "config": "Debug", "gpu": "gfx90a",
            "container_name": "container", "image": "image", "variables": [["CXX", "clang++"]],
        },
        "machine": {"name": "machine", "processor": "cpu", "cores": 2, "memory_bytes": 3, "load": 0.5},
        "shards": [[1, 2]], "shard_plan": "plan", "build_failed": true, "pair_id": 4, "only_arch": "host",
    });
    let usage = json!({"cpu_us": 1, "peak_memory_bytes": 2});
    let pass = json!({
        "arch": "host", "compile_us": 1, "frontend_us": 2, "backend_us": 3, "template_us": 4, "header_us": 5,
        "spans": 6, "instantiations": 7, "headers": 8, "functions": 9, "function_us": 10, "began_us": 11,
        "shares_trace": true, "overlap_us": 12, "usage": usage,
    });
    let unit = json!({
        "key": "a.o", "name": "a.cpp", "source": "a.cpp", "target": "a", "command": ["clang++"], "state": "reused",
        "wall_us": 1, "usage": usage, "input_digest": "digest", "untraced": "cache-hit", "passes": [pass],
    });
    let timeline = json!({
        "steps": [{"output": "a", "kind": "link", "start_us": 1, "end_us": 2, "after": [0], "cpu_us": 3}],
        "jobs": 2,
        "doubts": [{"kind": "several-runs", "earlier_steps": 1}, {"kind": "recompacted"}, {"kind": "no-graph"}],
    });
    assert_round_trip::<Profile>(json!({
        "provenance": provenance, "units": [unit], "timeline": timeline,
        "skipped": [{"path": "a.json", "reason": "is empty"}], "left_out": ["b.o"], "left_out_targets": {"b.o": "b"},
        "links": [],
        "input_warnings": [{"kind": "unreadable-build-file", "error": "error"}], "origin": "derived",
    }));
}

#[test]
fn index_enum_values_are_stable() {
    assert_round_trip::<Vec<Origin>>(json!(["measured", "derived"]));
    assert_round_trip::<Vec<StepKind>>(json!(["compile", "link", "custom"]));
    assert_round_trip::<Vec<UnitState>>(json!(["built", "reused", "failed", "not-built"]));
    let untraced_reasons = "compiler-cannot-trace no-trace-flag cache-hit stale-trace overwritten-trace damaged-trace \
                            not-written device-passes-missing device-backend-in-linker trace-flag-rejected \
                            launcher-returned-no-trace job-trace-missing";
    assert_round_trip::<Vec<UntracedReason>>(untraced_reasons.split(' ').collect());
    assert_round_trip::<Vec<InputWarning>>(json!([
        {"kind": "incomplete-ninja-log", "malformed_rows": 1, "unlogged_outputs": 2},
        {"kind": "mixed-granularity", "granularities_us": [1, 500]},
        {"kind": "units-of-other-granularity", "unit_count": 1},
        {"kind": "several-configurations", "configurations": ["Debug"]},
        {"kind": "job-pool-limit", "pool_depth": 1, "jobs": 2},
        {"kind": "gpu-target-overridden", "requested": "gfx90a", "built": "gfx942"},
        {"kind": "earlier-settings-kept"},
    ]));
}

#[test]
fn format_1_tables_keep_their_names_and_order() {
    let expected = "families calls call_paths templates instances headers includes phases backend_passes tools \
                    functions outline long_names";
    assert_eq!(TABLE_NAMES[..13].join(" "), expected);
}
