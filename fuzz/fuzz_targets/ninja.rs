//! Parses arbitrary bytes as a Ninja log, and the bytes after the first zero byte as a Ninja manifest.
#![no_main]

use ck_build_analysis::testing::{Graph, Log, build_timeline};

fn parse_graph(manifest: &[u8]) -> Option<Graph> {
    // `include` and `subninja` statements would read arbitrary files on this host.
    if manifest.windows(7).any(|window| window == b"include" || window == b"subninj") {
        return None;
    }
    let build_directory = tempfile::tempdir().unwrap();
    std::fs::write(build_directory.path().join("build.ninja"), manifest).unwrap();
    let graph = Graph::open(build_directory.path()).ok()?;
    for edge in graph.iter_summaries().filter_map(|(id, _)| graph.parse_edge(id).ok()) {
        graph.evaluate_variable(&edge, "command");
    }
    let _ = graph.collect_dependencies(graph.iter_summaries().map(|(id, _)| id));
    Some(graph)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut sections = bytes.splitn(2, |&byte| byte == 0);
    let (log, graph) = (Log::parse(sections.next().unwrap_or_default()), sections.next().and_then(parse_graph));
    let Ok(log) = log else { return };
    log.list_rows_since(&log);
    let _ = log.find_last_run();
    if let Ok(timeline) = build_timeline(log.index_latest_rows().into_values().collect(), graph.as_ref()) {
        let _ = (
            timeline.compute_wall_us(),
            timeline.assign_job_slots(),
            timeline.find_critical_path(),
            timeline.find_idle_tail(),
        );
    }
});
