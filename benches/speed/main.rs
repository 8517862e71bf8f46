//! Measures time and memory, and prints them as Markdown tables. `docs/performance.md` describes the method.

mod baseline;
mod commands;
mod goals;
mod include_graphs;
mod inputs;
mod measure;
mod options;
mod overhead;
mod peers;
mod project;
mod recording;
mod replication;
mod scale;
mod workflows;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use inputs::Inputs;
use options::{Options, Section};

fn main() -> Result<()> {
    let mut options = Options::parse();
    options.make_paths_absolute()?;
    std::fs::create_dir_all(options.get_output_path(""))?;
    std::fs::write(options.get_output_path("ck-build-analysis.toml"), "")?;
    println!("{} cores.\n", rayon::current_num_threads());
    let inputs = Inputs::new(&options);
    let mut failure_count = 0;
    for section in options.select_sections() {
        let table = match section {
            Section::Goals => goals::measure_goals(&options, &inputs),
            Section::Peers => peers::measure_analyze(&options, &inputs),
            Section::Summarize => peers::measure_summarize(&options, &inputs),
            Section::Compression => scale::measure_compression(&options, &inputs),
            Section::Scale => scale::measure_scale(&options, &inputs),
            Section::Commands => commands::measure_commands(&options, &inputs),
            Section::Workflows => workflows::measure_workflows(&options),
            Section::Overhead => overhead::measure_overhead(&options),
            Section::Record => recording::measure_recording(&options),
            Section::Baseline => baseline::compare_with_baseline(&options, &inputs),
        };
        let value = section.to_possible_value().expect("no section is hidden");
        failure_count += u32::from(table.is_err());
        println!("### {}\n\n{}", value.get_name(), table.unwrap_or_else(|error| format!("Failed: {error:#}\n")));
    }
    ensure!(failure_count == 0, "{failure_count} of the sections failed");
    Ok(())
}
