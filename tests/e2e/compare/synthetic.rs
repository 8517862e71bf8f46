//! Synthetic traces, for which the correct verdict is known by construction.

use crate::support::{CommandOutput, Sandbox, create_clang_trace, create_span};
use serde_json::Value;

/// A compiler pass of about 1 s: 40 headers, 40 families of 10 instances, and a back end.
#[derive(Clone)]
pub struct SyntheticTrace {
    pub root: &'static str,
    /// The factor by which every duration is multiplied.
    pub scale: f64,
    pub common_header_us: u64,
    /// Each instance of `app::Grid` instantiates one `std::pair`.
    pub grid_count: u64,
    pub grid_us: u64,
    pub backend_us: u64,
    /// Adds up to 6 µs to each span, so that repeated runs are not identical.
    pub seed: u64,
}

pub const BASELINE_TRACE: SyntheticTrace = SyntheticTrace {
    root: "/old",
    scale: 1.0,
    common_header_us: 20_000,
    grid_count: 10,
    grid_us: 2_000,
    backend_us: 200_000,
    seed: 0,
};

impl SyntheticTrace {
    pub fn to_json(&self) -> String {
        let scale_time = |duration_us: u64| (duration_us as f64 * self.scale) as u64;
        let (mut spans, mut start_us) = (Vec::new(), 0);
        let mut add_span = |name: &str, detail: String, duration_us: u64, inner: Option<(&str, String, u64)>| {
            spans.extend(
                inner.map(|(name, detail, duration_us)| create_span(name, &detail, start_us, scale_time(duration_us))),
            );
            let duration_us = scale_time(duration_us) + (spans.len() as u64 * self.seed) % 7;
            spans.push(create_span(name, &detail, start_us, duration_us));
            start_us += duration_us;
        };
        add_span("Source", format!("{}/include/common.hpp", self.root), self.common_header_us, None);
        for index in 0..40 {
            add_span("Source", format!("{}/include/h{index}.hpp", self.root), 9_000, None);
            for instance in 0..10 {
                let name = format!(
                    "app::f{index}::(lambda at {}/a.cpp:{}:1)::operator()<{instance}>",
                    self.root,
                    self.root.len()
                );
                add_span("InstantiateFunction", name, 1_000, None);
            }
        }
        for grid in 0..self.grid_count {
            let pair = ("InstantiateClass", format!("std::pair<int[{grid}], int>"), 1_800);
            add_span("InstantiateClass", format!("app::Grid<{grid}>"), self.grid_us, Some(pair));
        }
        let kernel = format!("_Z6kernelv.llvm.{}", self.root.len());
        add_span("Backend", String::new(), self.backend_us, Some(("OptFunction", kernel, self.backend_us - 10_000)));
        create_clang_trace(start_us + 1, spans)
    }
}

/// Writes the traces of three units to `directory`. `a.cpp` also has a pass for gfx942.
pub fn write_side(sandbox: &Sandbox, directory: &str, create_trace: impl Fn(&str) -> SyntheticTrace) {
    for file in ["a.cpp", "a.cpp-hip-amdgcn-amd-amdhsa-gfx942", "b.cpp", "c.cpp"] {
        sandbox.write_file(&format!("{directory}/{file}.json"), create_trace(file).to_json());
    }
}

/// Writes the baseline to `old`, and the traces of `create_current_trace`, from another source directory, to `new`.
pub fn create_sides(create_current_trace: impl Fn(&str) -> SyntheticTrace) -> Sandbox {
    let sandbox = Sandbox::new();
    write_side(&sandbox, "old", |_| BASELINE_TRACE);
    write_side(&sandbox, "new", |file| SyntheticTrace {
        root: "/another/checkout",
        seed: 1,
        ..create_current_trace(file)
    });
    sandbox
}

/// Runs `compare --fail-on-regression` with `arguments`, and with JSON on stdout.
pub fn run_gate(sandbox: &Sandbox, arguments: &[&str]) -> CommandOutput {
    sandbox.run_cli(&[&["compare", "--granularity=1", "--fail-on-regression", "--json=-"], arguments].concat())
}

#[track_caller]
pub fn assert_near(actual: &Value, expected: f64) {
    let actual = actual.as_f64().unwrap();
    assert!((actual / expected - 1.0).abs() < 0.02, "{actual} is not near {expected}");
}
