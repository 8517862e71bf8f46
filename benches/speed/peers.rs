//! Measures `analyze` and `summarize` against other tools that do the same job.

use crate::inputs::{Inputs, TraceSet};
use crate::measure::{Measurement, format_table, measure_fastest, measure_once};
use crate::options::Options;
use anyhow::Result;
use serde_json::json;
use std::process::Command;

/// `analyze` and a peer on the same traces.
pub struct Comparison {
    pub input: String,
    pub peer_program: &'static str,
    pub analysis: Measurement,
    /// `None` if `peer_program` is not on the PATH.
    pub peer: Option<Measurement>,
    line_count: Measurement,
}

pub fn measure_analyze(options: &Options, inputs: &Inputs) -> Result<String> {
    let format_row = |Comparison { input, peer_program, analysis, peer, line_count }| {
        let [peer_cost, speedup, cpu_speedup, memory_ratio] = match peer {
            None => ["not on the PATH", "", "", ""].map(String::from),
            Some(peer) => {
                let memory_ratio = format!("1/{:.1}", peer.peak_bytes as f64 / analysis.peak_bytes as f64);
                let cpu_speedup = format!("{:.1}×", peer.cpu_seconds / analysis.cpu_seconds);
                [peer.format_time_and_memory(), peer.format_time_ratio(analysis), cpu_speedup, memory_ratio]
            }
        };
        let (cost, read_time) = (analysis.format_time_and_memory(), line_count.format_time());
        [input, cost, read_time, peer_program.into(), peer_cost, speedup, cpu_speedup, memory_ratio]
    };
    let headings =
        ["Input", "analyze", "wc -l", "Peer", "Peer's time, memory", "Speedup", "By CPU time", "Memory ratio"];
    Ok(format_table(headings, compare_with_peers(options, inputs)?.into_iter().map(format_row).collect()))
}

/// Returns the comparisons on large clang traces, on small clang traces and, if there are any, on nvcc traces.
pub fn compare_with_peers(options: &Options, inputs: &Inputs) -> Result<Vec<Comparison>> {
    let mut comparisons = Vec::new();
    for (kind, traces) in [
        ("large clang", inputs.prepare_large_traces(Inputs::LARGE_TRACE_COUNT)?),
        ("small clang", inputs.prepare_small_traces(Inputs::SMALL_TRACE_COUNT)?),
    ] {
        comparisons.push(compare_with_peer(options, kind, &traces, "ClangBuildAnalyzer", |program| {
            let capture_path = options.get_output_path("capture.bin");
            let mut capture = Command::new(program);
            capture.arg("--all").arg(&traces.directory).arg(&capture_path);
            let capture = measure_fastest(options.run_count, &mut capture)?;
            let analysis =
                measure_fastest(options.run_count, Command::new(program).arg("--analyze").arg(&capture_path))?;
            std::fs::remove_file(capture_path)?;
            Ok(capture.add_sequential(analysis))
        })?);
    }
    if let Some(traces) = inputs.prepare_nvcc_traces()? {
        comparisons.push(compare_with_peer(options, "nvcc", &traces, "ctadvisor", |program| {
            let mut command = Command::new(program);
            command.current_dir(options.get_output_path(""));
            command.args(["--thread-number", &rayon::current_num_threads().to_string()]);
            measure_fastest(options.run_count, command.arg("--trace-file-path").arg(&traces.directory))
        })?);
    }
    Ok(comparisons)
}

/// `measure_peer` is called with `peer_program` if that program is on the PATH.
fn compare_with_peer(
    options: &Options,
    kind: &str,
    traces: &TraceSet,
    peer_program: &'static str,
    measure_peer: impl Fn(&str) -> Result<Measurement>,
) -> Result<Comparison> {
    let mut count_lines = Command::new("wc");
    // The first run fills the page cache.
    measure_once(count_lines.arg("-l").args(&traces.files))?;
    Ok(Comparison {
        input: traces.format_count_and_size(kind),
        peer_program,
        line_count: measure_fastest(options.run_count, &mut count_lines)?,
        analysis: measure_fastest(options.run_count, options.create_command("analyze").arg(&traces.directory))?,
        peer: which::which(peer_program).is_ok().then(|| measure_peer(peer_program)).transpose()?,
    })
}

pub fn measure_summarize(options: &Options, inputs: &Inputs) -> Result<String> {
    // `file-processing` lists only the headers below `--repo-root`.
    const ONE_FILTER_ARGUMENTS: [&str; 7] = ["--repo-root", "/", "-f", "file-processing", "-e", "-o", "summary"];
    let Some(traces) = inputs.prepare_nvcc_traces()? else {
        return Ok("This section needs nvcc on the PATH, or --nvcc.\n".into());
    };
    let filters =
        ["file-processing", "template-instantiation", "scanning-function-body", "code-generation", "total-compilation"];
    let create_slice = |filter, timing| json!({"id": format!("{filter}-{timing}"), "title": filter, "filter": filter, "timing": timing, "sort": "total", "top": 15, "threshold": 0});
    let slices: Vec<_> = filters
        .iter()
        .flat_map(|filter| ["inclusive", "exclusive"].map(|timing| create_slice(filter, timing)))
        .collect();
    std::fs::write(options.get_output_path("slices.json"), json!({ "slices": slices }).to_string())?;
    let run_summarize = |arguments: &[&str]| {
        let mut command = options.create_command("summarize --project cccl");
        measure_fastest(options.run_count, command.arg(&traces.directory).args(arguments))
    };
    let one_filter = run_summarize(&ONE_FILTER_ARGUMENTS)?;
    let ten_slices = run_summarize(&["--repo-root", "/", "--slices", "slices.json", "-o", "slices"])?;
    let mut results = vec![("summarize, one filter", one_filter), ("summarize, ten slices", ten_slices)];
    if let Some(script) = &options.summarize_script {
        let mut python = Command::new("python3");
        python.current_dir(options.get_output_path("")).arg(script).arg(&traces.directory).args(ONE_FILTER_ARGUMENTS);
        results.push(("CCCL's script, one filter", measure_fastest(options.run_count, &mut python)?));
    }
    let format_row = |(name, measurement): (&str, Measurement)| {
        [name.into(), measurement.format_time_and_memory(), measurement.format_time_ratio(one_filter)]
    };
    let rows = results.into_iter().map(format_row).collect();
    let table = format_table(["Command", "Time, memory", "Time against the first"], rows);
    Ok(format!("On {}:\n\n{table}", traces.format_count_and_size("nvcc")))
}
