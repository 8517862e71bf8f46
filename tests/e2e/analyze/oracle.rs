//! Real traces of each compiler, against metrics that are computed by brute force.

use super::{analyze_path, get_costs, get_totals};
use crate::support::Sandbox;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub struct RecordedSpan {
    pub thread: String,
    pub start: u64,
    pub end: u64,
    pub name: String,
    pub detail: String,
}

/// Returns the path of a fixture in `tests/fixtures/traces/compilers`, and its spans in file order.
pub fn load_fixture(name: &str) -> (String, Vec<RecordedSpan>) {
    let path = format!("{}/tests/fixtures/traces/compilers/{name}.json.zst", env!("CARGO_MANIFEST_DIR"));
    let trace: Value = serde_json::from_slice(&zstd::decode_all(std::fs::File::open(&path).unwrap()).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let get_time = |value: &Value| value.as_f64().unwrap() as u64;
    let to_span = |(index, event): (usize, &Value)| {
        let end = match event["ph"].as_str()? {
            "X" if event["args"]["avg ms"].is_null() => get_time(&event["ts"]) + get_time(&event["dur"]),
            // clang writes the two halves of a pair next to each other.
            "b" => get_time(&events[index + 1]["ts"]),
            _ => return None,
        };
        Some(RecordedSpan {
            thread: format!("{} {}", event["pid"], event["tid"]),
            start: get_time(&event["ts"]),
            end,
            name: event["name"].as_str()?.to_owned(),
            detail: event["args"]["detail"].as_str().unwrap_or_default().to_owned(),
        })
    };
    (path, events.iter().enumerate().filter_map(to_span).collect())
}

/// Returns the count, self time and total time of each key, by looking at every interval between two span boundaries.
pub fn compute_costs(
    spans: &[RecordedSpan],
    names: &[&str],
    get_key: impl Fn(&str) -> String,
) -> BTreeMap<String, [u64; 3]> {
    let mut threads: BTreeMap<&str, Vec<(&RecordedSpan, String)>> = BTreeMap::new();
    let mut costs: BTreeMap<String, [u64; 3]> = BTreeMap::new();
    for span in spans.iter().filter(|span| names.contains(&&*span.name)) {
        costs.entry(get_key(&span.detail)).or_default()[0] += 1;
        threads.entry(&span.thread).or_default().push((span, get_key(&span.detail)));
    }
    for spans in threads.values() {
        let boundaries: BTreeSet<u64> = spans.iter().flat_map(|(span, _)| [span.start, span.end]).collect();
        for (&start, &end) in boundaries.iter().zip(boundaries.iter().skip(1)) {
            let open: Vec<_> = spans.iter().filter(|(span, _)| span.start <= start && end <= span.end).collect();
            if let Some((_, key)) = open.iter().min_by_key(|(span, _)| span.end - span.start) {
                costs.get_mut(key).unwrap()[1] += end - start;
            }
            for key in open.iter().map(|(_, key)| key).collect::<BTreeSet<_>>() {
                costs.get_mut(key).unwrap()[2] += end - start;
            }
        }
    }
    costs
}

fn normalize_path(path: &str) -> String {
    let mut components = Vec::new();
    for component in path.split('/').filter(|component| !matches!(*component, "" | ".")) {
        match component {
            ".." => components.truncate(components.len().saturating_sub(1)),
            _ => components.push(component),
        }
    }
    format!("/{}", components.join("/"))
}

#[test]
fn real_traces_agree_with_the_oracle() {
    const INSTANTIATIONS: [&str; 4] =
        ["InstantiateClass", "InstantiateFunction", "Instantiating Template Class", "Instantiating Template Function"];
    for fixture in ["clang-14", "clang-19", "clang-23", "nvcc"] {
        let (path, spans) = load_fixture(fixture);
        let report = analyze_path(&Sandbox::new(), &path);
        let families =
            compute_costs(&spans, &INSTANTIATIONS, |name| name.split(['<', ' ', '(']).next().unwrap().to_owned());
        let headers = compute_costs(&spans, &["Source", "Processing Header File"], normalize_path);
        assert!(families.contains_key("demo::Sum") && headers.contains_key("/project/sum.h"), "{fixture}");
        assert_eq!(get_costs(&report["families"]), json!(families), "{fixture}");
        assert_eq!(get_costs(&report["headers"]), json!(headers), "{fixture}");

        let get_union_us = |names: &[&str]| compute_costs(&spans, names, |_| String::new())[""][2];
        let iter_root_spans = || spans.iter().filter(|span| fixture == "nvcc" || span.name == "ExecuteCompiler");
        let expected = [
            1,
            iter_root_spans().map(|span| span.end).max().unwrap()
                - iter_root_spans().map(|span| span.start).min().unwrap(),
            get_union_us(&["Frontend", "CUDA C++ Front-End"]),
            get_union_us(&["Backend", "LibNVVM", "Total PTXAS Time"]),
            get_union_us(&INSTANTIATIONS),
            families.values().map(|cost| cost[0]).sum(),
        ];
        assert_eq!(get_totals(&report), expected, "{fixture}");
    }
}
