//! `stats`: the count, total and distribution of each event key, in rocprofv3's table formats.

mod csv;
mod domain;
mod key_labeler;
mod samples;
mod sampling;
mod scientific;
mod statistics;
mod table;
mod text;

pub use statistics::Statistics;
pub use text::{TextLayout, TimeUnit};
