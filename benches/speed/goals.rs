//! Measures each speed goal of the project, with the code of the other sections.

use crate::commands::{self, Placeholders};
use crate::inputs::Inputs;
use crate::measure::{Measurement, format_table, measure_fastest_with_setup};
use crate::options::Options;
use crate::overhead::Workload;
use crate::{peers, scale};
use anyhow::Result;
use ck_build_analysis::testing::{format_count, format_quantity};
use rustix::fs::{Advice, fadvise};

/// The work, the measured value and the goal.
type Row = [String; 3];

/// `export perfetto` writes more than it reads, so it gets fewer large traces than `analyze`.
const EXPORTED_LARGE_TRACE_COUNT: u64 = 4;
const EVENT_COMMANDS: [(&str, &str); 3] =
    [("stats", commands::STATS), ("summarize", commands::SUMMARIZE), ("export perfetto", commands::EXPORT_PERFETTO)];
const PROFILE_UNIT_COUNT: usize = 4500;

pub fn measure_goals(options: &Options, inputs: &Inputs) -> Result<String> {
    let rows = [
        measure_speedups(options, inputs)?,
        measure_event_commands(options, inputs)?,
        measure_profile_commands(options, inputs)?,
        measure_run_overhead(options)?,
        vec![measure_core_scaling(options, inputs)?],
    ];
    Ok(format_table(["Work", "Measured", "Goal"], rows.concat()))
}

fn measure_speedups(options: &Options, inputs: &Inputs) -> Result<Vec<Row>> {
    let mut comparisons = peers::compare_with_peers(options, inputs)?.into_iter();
    let create_row = |goal: &str| match comparisons.next() {
        Some(peers::Comparison { input, peer_program, analysis, peer, .. }) => [
            format!("analyze against {peer_program}: {input}"),
            peer.map_or("not on the PATH".into(), |peer| peer.format_time_ratio(analysis)),
            goal.into(),
        ],
        None => ["analyze against ctadvisor", "nvcc is not on the PATH", goal].map(String::from),
    };
    Ok(["16×", "10×", "40×"].map(create_row).into())
}

fn measure_event_commands(options: &Options, inputs: &Inputs) -> Result<Vec<Row>> {
    let trace_sets = [
        ("large", Some(inputs.prepare_large_traces(EXPORTED_LARGE_TRACE_COUNT)?)),
        ("small", Some(inputs.prepare_small_traces(Inputs::SMALL_TRACE_COUNT)?)),
        ("nvcc", inputs.prepare_nvcc_traces()?),
    ];
    let mut ratios = EVENT_COMMANDS.map(|_| Vec::new());
    for (kind, traces) in trace_sets {
        let Some(traces) = traces else { continue };
        let placeholders: Placeholders = &[("TRACES", &traces.directory)];
        let analysis = commands::measure_command(options, commands::ANALYZE, placeholders)?;
        for ((_, template), ratios) in EVENT_COMMANDS.iter().zip(&mut ratios) {
            let ratio = commands::measure_command(options, template, placeholders)?.format_time_ratio(analysis);
            ratios.push(format!("{ratio} {kind}"));
        }
    }
    let create_row = |((name, _), ratios): (&(&str, _), Vec<String>)| {
        [format!("{name}, as a multiple of analyze on the same traces"), ratios.join(", "), "at most 2×".into()]
    };
    Ok(EVENT_COMMANDS.iter().zip(ratios).map(create_row).collect())
}

fn measure_profile_commands(options: &Options, inputs: &Inputs) -> Result<Vec<Row>> {
    let profile = inputs.prepare_gpu_library_profile(PROFILE_UNIT_COUNT)?;
    let placeholders: Placeholders = &[("PROFILE", &profile)];
    let measure_warm = |template| commands::measure_command(options, template, placeholders);
    let evict_profile = || Ok(fadvise(std::fs::File::open(&profile)?, 0, None, Advice::DontNeed)?);
    let mut why = commands::create_command(options, commands::WHY, placeholders);
    let results = [
        ("The Markdown report", measure_warm("analyze PROFILE --output report.md")?, "325 ms"),
        ("--html", measure_warm(commands::HTML_REPORT)?, "500 ms"),
        ("A cold why", measure_fastest_with_setup(options.run_count, &mut why, evict_profile)?, "400 ms"),
    ];
    let create_row = |(work, measurement, goal): (&str, Measurement, &str)| {
        let unit_count = format_count(PROFILE_UNIT_COUNT as u64);
        [format!("{work} on {unit_count} CK-size units"), measurement.format_time(), goal.into()]
    };
    Ok(results.map(create_row).into())
}

fn measure_run_overhead(options: &Options) -> Result<Vec<Row>> {
    // A round of the template-heavy units takes minutes.
    [(Workload::create_template_heavy()?, 1, "2%"), (Workload::create_trivial(), options.run_count, "2.5 ms per unit")]
        .into_iter()
        .map(|(workload, round_count, goal)| {
            let overhead = workload.measure_overhead(options, "zstd", round_count)?;
            Ok([format!("What run adds to Ninja: {workload}"), overhead.normalized, goal.into()])
        })
        .collect()
}

fn measure_core_scaling(options: &Options, inputs: &Inputs) -> Result<Row> {
    let traces = inputs.prepare_large_traces(Inputs::LARGE_TRACE_COUNT)?;
    let (all_threads, one_thread) = scale::measure_thread_scaling(options, &traces)?;
    let cores = format_quantity(rayon::current_num_threads(), "core");
    Ok([format!("analyze on {cores} against 1"), one_thread.format_time_ratio(all_threads), "12× on 16 cores".into()])
}
