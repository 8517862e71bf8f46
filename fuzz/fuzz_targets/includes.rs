//! Parses arbitrary text as clang's dependency graph and header list, separated by a NUL byte. A profile must return
//! exactly the parsed edges.
#![no_main]

use ck_build_profile::importer::parse_clang_includes;
use ck_build_profile::profile::{IncludeEdge, Names, Provenance, Recorder, Tables, Unit};
use std::collections::BTreeSet;

fn resolve_edges(edges: &[IncludeEdge], names: &Names) -> BTreeSet<(Option<String>, String)> {
    let get_path = |name| names.get(name).to_owned();
    edges.iter().map(|edge| (edge.includer.map(get_path), get_path(edge.header))).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let (graph, header_list) = text.split_once('\0').unwrap_or((&text, ""));
    let Some(includes) = parse_clang_includes(graph, header_list, "a.cpp", &Default::default()) else { return };
    let recorder = Recorder::new().unwrap();
    let mut pass = recorder.record_pass("host".into(), Default::default(), Tables::default(), &includes.names).unwrap();
    recorder.record_include_edges(&mut pass, &includes.edges, &includes.names).unwrap();
    let unit = Unit { passes: vec![pass.clone()], ..Unit::default() };
    let profile = recorder.finish(Provenance::default(), vec![unit], None, Vec::new());
    let stored_edges = profile.load_include_edges(&pass).unwrap();
    assert_eq!(resolve_edges(&stored_edges, profile.names()), resolve_edges(&includes.edges, &includes.names));
});
