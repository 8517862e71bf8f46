//! Synthetic traces and profiles.

use ck_build_profile::profile::Profile;
use serde_json::{Value, json};
use std::path::Path;

/// Creates one complete event in clang's trace format.
pub fn create_span(name: &str, detail: &str, start: u64, duration: u64) -> Value {
    json!({"pid": 1, "tid": 1, "ts": start, "ph": "X", "dur": duration, "name": name, "args": {"detail": detail}})
}

/// Creates a clang trace with `spans` inside an `ExecuteCompiler` span of `compile_us`.
pub fn create_clang_trace(compile_us: u64, spans: impl IntoIterator<Item = Value>) -> String {
    let events: Vec<Value> = spans.into_iter().chain([create_span("ExecuteCompiler", "", 0, compile_us)]).collect();
    json!({ "traceEvents": events }).to_string()
}

/// `profile` may have been opened from `path`, so `path` is replaced and not truncated.
pub fn save_profile(profile: &Profile, path: &Path) {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap()).unwrap();
    profile.write_to(&mut file).unwrap();
    file.persist(path).unwrap();
}
