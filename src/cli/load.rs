//! The flags that control how traces and profiles are loaded.

use crate::config::parse_granularity;
use crate::input;

#[derive(clap::Args)]
pub struct LoadFlags {
    /// Use only the compiler passes for this architecture, such as gfx942 or host
    #[arg(long, value_name = "NAME")]
    arch: Option<String>,
    /// The -ftime-trace-granularity (µs) that the traces were compiled with; trace files do not record it
    #[arg(long, value_name = "N", value_parser = parse_granularity, allow_negative_numbers = true)]
    granularity: Option<u32>,
}

impl LoadFlags {
    pub fn to_options(&self) -> input::InputOptions {
        input::InputOptions { arch: self.arch.clone(), granularity_us: self.granularity, configuration: None }
    }
}
