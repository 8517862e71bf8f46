//! The trace granularities from which the `coarse-granularity` warning applies.

/// A report ranks templates by approximate counts and times. From this granularity on, most
/// instantiations are too short to be recorded, so the ranking itself is affected.
pub const MIN_COARSE_REPORT_GRANULARITY_US: u32 = 50;

/// A comparison relies on exact counts. Above 1 µs, whether a short instantiation is recorded
/// depends on the machine's speed, so the counts differ between runs of the same code.
pub const MIN_COARSE_COMPARISON_GRANULARITY_US: u32 = 2;
