//! Measures `analyze` on the largest inputs and on compressed traces.

use crate::inputs::{Inputs, TraceSet};
use crate::measure::{Measurement, format_seconds, format_size, format_table, measure_fastest, measure_once};
use crate::options::Options;
use anyhow::{Context, Result};
use ck_build_analysis::testing::format_quantity;
use std::fs::{self, File};
use std::io;
use std::time::Instant;

pub fn measure_scale(options: &Options, inputs: &Inputs) -> Result<String> {
    let format_row = |input: String, bytes: u64, measurement: Measurement| {
        let throughput = format!("{:.1}", bytes as f64 / 1e9 / measurement.wall_seconds);
        let busy_cores = format!("{:.1}", measurement.cpu_seconds / measurement.wall_seconds);
        [input, measurement.format_time_and_memory(), throughput, busy_cores]
    };
    let huge_trace = inputs.prepare_huge_trace()?;
    let (all_threads, one_thread) = measure_thread_scaling(options, &huge_trace)?;
    let mut rows = vec![
        format_row(huge_trace.format_count_and_size("clang"), huge_trace.bytes, all_threads),
        format_row("the same on one thread".into(), huge_trace.bytes, one_thread),
    ];
    let (build_traces, build_bytes) = inputs.prepare_build_traces(options.build_size_gb)?;
    // The longest command runs only once, so no earlier run fills the page cache.
    build_traces.files.iter().try_for_each(|file| fs::read(file).map(drop))?;
    for divisor in [10, 1] {
        let files = &build_traces.files[..build_traces.files.len().div_ceil(divisor)];
        let bytes = build_bytes / build_traces.files.len() as u64 * files.len() as u64;
        let mut analyze = options.create_command("analyze --granularity 1 --save build.ckprofile");
        let input = format!("{}, {} uncompressed", format_quantity(files.len(), ".zst trace"), format_size(bytes));
        rows.push(format_row(input, bytes, measure_fastest(options.run_count, analyze.args(files))?));
    }
    let profile_bytes = fs::metadata(options.get_output_path("build.ckprofile"))?.len();
    let percent = 100.0 * profile_bytes as f64 / build_bytes as f64;
    let input = format!("their saved profile, {} ({percent:.2}%)", format_size(profile_bytes));
    let measurement = measure_fastest(options.run_count, &mut options.create_command("analyze build.ckprofile"))?;
    rows.push(format_row(input, profile_bytes, measurement));
    Ok(format_table(["Input of analyze", "Time, memory", "GB/s", "Cores busy"], rows))
}

/// Measures `analyze` with all cores, and then with one thread.
pub fn measure_thread_scaling(options: &Options, traces: &TraceSet) -> Result<(Measurement, Measurement)> {
    let mut analyze = options.create_command("analyze");
    // The first run fills the page cache.
    measure_once(analyze.arg(&traces.directory))?;
    let all_threads = measure_fastest(options.run_count, &mut analyze)?;
    Ok((all_threads, measure_fastest(options.run_count, analyze.env("RAYON_NUM_THREADS", "1"))?))
}

pub fn measure_compression(options: &Options, inputs: &Inputs) -> Result<String> {
    type Compressor = fn(&mut File, File) -> Result<()>;
    let compress_zstd: Compressor = |input, mut output| ck_build_analysis::testing::compress_trace(input, &mut output);
    let compress_gzip: Compressor = |input, output| {
        let mut encoder = flate2::write::GzEncoder::new(output, flate2::Compression::default());
        Ok(io::copy(input, &mut encoder).and_then(|_| encoder.try_finish())?)
    };
    let large_traces = inputs.prepare_large_traces(4)?;
    let files = &large_traces.files[..large_traces.files.len().min(4)];
    let bytes: u64 = files.iter().map(|file| Ok(fs::metadata(file)?.len())).sum::<Result<_>>()?;
    let uncompressed = measure_fastest(options.run_count, options.create_command("analyze").args(files))?;
    let format_row = |extension: &str, bytes: u64, compression_time: String, analysis: Measurement| {
        let ratio = analysis.format_time_ratio(uncompressed);
        [extension.into(), format_size(bytes), compression_time, analysis.format_time_and_memory(), ratio]
    };
    let mut rows = vec![format_row(".json", bytes, String::new(), uncompressed)];
    for (extension, compress) in [(".json.zst", compress_zstd), (".json.gz", compress_gzip)] {
        let directory = tempfile::tempdir_in(options.get_output_path(""))?;
        let start = Instant::now();
        for (index, file) in files.iter().enumerate() {
            let output = File::create(directory.path().join(format!("{index}{extension}")))?;
            compress(&mut File::open(file)?, output).with_context(|| format!("cannot compress {}", file.display()))?;
        }
        let time_per_gb = format_seconds(start.elapsed().as_secs_f64() / (bytes as f64 / 1e9));
        let traces = TraceSet::from_directory(directory.path().into())?;
        let analysis = measure_fastest(options.run_count, options.create_command("analyze").arg(&traces.directory))?;
        rows.push(format_row(extension, traces.bytes, time_per_gb, analysis));
    }
    Ok(format_table(["Format", "Size", "Compressing 1 GB on one core", "analyze", "Time against .json"], rows))
}
