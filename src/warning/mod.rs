//! Warnings about results that may mislead. Other modules detect the conditions; this module defines and words them.

mod granularity;
mod message;
mod model;

pub use granularity::{MIN_COARSE_COMPARISON_GRANULARITY_US, MIN_COARSE_REPORT_GRANULARITY_US};
pub use model::{MissingTimeCause, NVCC_LTO_FLAG, Side, Warning};
