//! Measures every command that reads traces or profiles, on small and large input.

use crate::include_graphs::write_include_profiles;
use crate::inputs::Inputs;
use crate::measure::{Measurement, format_table, measure_fastest_with_setup, measure_once};
use crate::options::Options;
use anyhow::Result;
use ck_build_analysis::testing::remove_path;
use std::path::Path;
use std::process::Command;

/// The path for each placeholder in a command's template.
pub type Placeholders<'a> = &'a [(&'a str, &'a Path)];

pub const ANALYZE: &str = "analyze TRACES";
pub const HTML_REPORT: &str = "analyze PROFILE --html report.html";
pub const WHY: &str = "why lib_00001::Insert PROFILE";
/// The filter is a regular expression, which matches both clang's and nvcc's events.
pub const SUMMARIZE: &str = "summarize TRACES -f Instantiat -o exported";
pub const STATS: &str = "stats TRACES";
pub const EXPORT_PERFETTO: &str = "export perfetto --input TRACES -o exported";

/// `TRACES` is a placeholder for a trace directory, and `PROFILE` for a saved profile.
const COMMANDS: [&str; 15] = [
    ANALYZE,
    "analyze PROFILE",
    "analyze PROFILE --output report.md --json report.json",
    HTML_REPORT,
    WHY,
    "advise PROFILE",
    "compare PROFILE PROFILE",
    "merge PROFILE PROFILE --save merged.ckprofile",
    SUMMARIZE,
    STATS,
    EXPORT_PERFETTO,
    "export timeline PROFILE -o timeline.json",
    "export folded PROFILE -o stacks.txt",
    "export csv PROFILE -o exported",
    "export parquet PROFILE -o exported",
];

/// `OBJECTS` is a placeholder for a directory of objects and their traces.
const KERNEL_COMMANDS: [&str; 3] =
    ["kernel-cost OBJECTS", "kernel-cost PROFILE", "kernel-cost PROFILE --json report.json --html report.html"];
const KERNEL_UNIT_COUNTS: [u64; 2] = [4, 4500];

const REBUILD_COMMANDS: [&str; 3] = [
    "rebuild-cost PROFILE",
    "rebuild-cost PROFILE header_4999.hpp",
    "rebuild-cost PROFILE --json cost.json --html cost.html",
];

pub fn create_command(options: &Options, template: &str, placeholders: Placeholders) -> Command {
    let mut command = options.create_command("");
    for argument in template.split(' ') {
        command
            .arg(placeholders.iter().find(|(name, _)| *name == argument).map_or(argument.as_ref(), |(_, path)| *path));
    }
    command
}

/// Each run starts without the `exported` directory, so that no run pays for deleting the files of another.
pub fn measure_command(options: &Options, template: &str, placeholders: Placeholders) -> Result<Measurement> {
    let remove_exports = || remove_path(&options.get_output_path("exported"));
    let mut command = create_command(options, template, placeholders);
    let measurement = measure_fastest_with_setup(options.run_count, &mut command, remove_exports);
    remove_exports().and(measurement)
}

/// Returns `description` and a table of `templates` on the `small` and the `large` input.
fn measure_table(
    options: &Options,
    description: &str,
    templates: &[&str],
    [small, large]: [Placeholders; 2],
) -> Result<String> {
    let measure_row = |template: &&str| {
        let measure_cell = |input| measure_command(options, template, input).map(Measurement::format_time_and_memory);
        Ok([template.to_string(), measure_cell(small)?, measure_cell(large)?])
    };
    let rows = templates.iter().map(measure_row).collect::<Result<_>>()?;
    Ok(format!("{description}\n\n{}", format_table(["Command", "Small", "Large"], rows)))
}

pub fn measure_commands(options: &Options, inputs: &Inputs) -> Result<String> {
    let tables = [
        measure_trace_and_profile_commands(options, inputs)?,
        measure_kernel_commands(options, inputs)?,
        measure_rebuild_commands(options)?,
    ];
    Ok(tables.join("\n"))
}

fn measure_trace_and_profile_commands(options: &Options, inputs: &Inputs) -> Result<String> {
    let small_input = inputs.prepare_small_project_traces()?;
    let large_input = inputs.prepare_small_traces(Inputs::SMALL_TRACE_COUNT)?;
    let (build_traces, _) = inputs.prepare_build_traces(options.build_size_gb)?;
    let unit_count = build_traces.files.len();
    let (small_profile, large_profile) = ("project.ckprofile", format!("build-{unit_count}.ckprofile"));
    for (profile, traces) in [(small_profile, &small_input), (&large_profile, &build_traces)] {
        measure_once(options.create_command("analyze --granularity 1 --save").arg(profile).arg(&traces.directory))?;
    }
    let (small, large) = (small_input.format_count_and_size("clang"), large_input.format_count_and_size("clang"));
    let description =
        format!("Small is {small}, or their profile. Large is {large}, or the profile of {unit_count} units.");
    let small: Placeholders = &[("TRACES", &small_input.directory), ("PROFILE", small_profile.as_ref())];
    let large: Placeholders = &[("TRACES", &large_input.directory), ("PROFILE", large_profile.as_ref())];
    measure_table(options, &description, &COMMANDS, [small, large])
}

fn measure_kernel_commands(options: &Options, inputs: &Inputs) -> Result<String> {
    let prepare_input = |unit_count| {
        let directory = inputs.prepare_kernel_units(unit_count)?;
        let profile = options.get_output_path(&format!("instances-{unit_count}.ckprofile"));
        measure_once(options.create_command("analyze --save").arg(&profile).arg(&directory))?;
        anyhow::Ok((directory, profile))
    };
    let [small_count, large_count] = KERNEL_UNIT_COUNTS;
    let paths = [prepare_input(small_count)?, prepare_input(large_count)?];
    let [small, large] = paths.each_ref().map(|(directory, profile)| [("OBJECTS", &**directory), ("PROFILE", profile)]);
    let description =
        format!("Small is {small_count} units with 20 GPU kernels each. Large is {large_count} such units.");
    measure_table(options, &description, &KERNEL_COMMANDS, [&small, &large])
}

fn measure_rebuild_commands(options: &Options) -> Result<String> {
    let (description, [small, large]) = write_include_profiles(options)?;
    measure_table(options, &description, &REBUILD_COMMANDS, [&[("PROFILE", &small)], &[("PROFILE", &large)]])
}
