//! `analyze` on traces and saved profiles.

mod build_directories;
mod derived_tables;
mod encodings;
mod header_repair;
mod languages;
mod malformed_traces;
mod metrics;
mod ninja_trees;
pub mod oracle;
mod outputs;
mod prediction;
mod profiles;

use crate::support::{Sandbox, create_clang_trace, create_span};
use serde_json::{Value, json};

/// Returns a trace with a recursive class under a function, two nested headers, and a back end.
fn create_sample_trace() -> String {
    create_clang_trace(
        10_000,
        [
            create_span("Source", "/src/../src/inner.h", 150, 200),
            create_span("Source", "C:\\src\\outer.h", 100, 900),
            create_span("InstantiateClass", "lib::Sort<1>", 2200, 500),
            create_span("InstantiateClass", "lib::Sort<2>", 2100, 1000),
            create_span("EvaluateAsConstantExpr", "<a.cpp:1:2>", 3200, 300),
            create_span("InstantiateFunction", "größe::run<\"😀\">", 2000, 2000),
            create_span("Frontend", "", 50, 5950),
            create_span("OptFunction", "_Z3runv", 6500, 1500),
            create_span("Backend", "", 6000, 3000),
            create_span("Total Frontend", "", 0, 5950),
        ],
    )
}

fn analyze_path(sandbox: &Sandbox, path: &str) -> Value {
    sandbox.run_cli(&["analyze", path, "--json", "-"]).assert_success().parse_json()
}

/// Returns `report` without the time and the paths of the analysis.
fn remove_provenance(mut report: Value) -> Value {
    report.as_object_mut().unwrap().remove("provenance");
    report
}

/// Returns the count, self time and total time of each row of `table`, by name.
fn get_costs(table: &Value) -> Value {
    let get_name = |row: &Value| row.get("name").unwrap_or(&row["path"]).as_str().unwrap().to_owned();
    let to_entry = |row: &Value| (get_name(row), json!([row["count"], row["self_us"], row["total_us"]]));
    Value::Object(table.as_array().unwrap().iter().map(to_entry).collect())
}

fn get_totals(report: &Value) -> [u64; 6] {
    let names = ["traces", "compile_us", "frontend_us", "backend_us", "template_us", "instantiations"];
    names.map(|name| report["totals"][name].as_u64().unwrap())
}
