//! `summarize-tus`: lists the preprocessed size of each generated translation unit.

use super::exit::Exit;
use crate::events::tus;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A build directory with preprocessed files (.ii) under a directory named `headers`
    #[arg(long, value_name = "DIR")]
    build_dir: PathBuf,
    /// Output CSV file
    #[arg(long, value_name = "FILE")]
    output_csv: PathBuf,
    /// Number of files to count in parallel; 0 uses all but two cores
    #[arg(long, value_name = "N", default_value_t = 0)]
    cloc_processes: usize,
}

pub fn run_summarize_tus(args: Args) -> anyhow::Result<Exit> {
    let summary = tus::write_line_counts(&args.build_dir, &args.output_csv, args.cloc_processes)?;
    super::report::print_summary(&summary, Some(&args.output_csv))
}
