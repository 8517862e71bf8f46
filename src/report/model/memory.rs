//! The units with the highest peak memory, and the largest `-j` at which they fit in memory.

use super::selection::select_top_by_key;
use ck_build_profile::profile::{Profile, Unit};
use serde::Serialize;

#[derive(Serialize)]
pub struct Memory<'p> {
    /// The memory that was available to the build, if known.
    pub machine_bytes: Option<u64>,
    /// The largest `-j` at which the units with the highest peaks fit in `machine_bytes` together.
    pub safe_jobs: Option<u32>,
    /// Sorted by descending peak memory, and never empty.
    #[serde(rename = "hungriest")]
    pub top_units: Vec<UnitMemory<'p>>,
}

#[derive(Serialize)]
pub struct UnitMemory<'p> {
    pub unit: &'p str,
    pub peak_memory_bytes: u64,
    pub cpu_us: u64,
    /// The architecture of the pass with the highest peak, if the unit has several passes and they were measured.
    pub arch: Option<&'p str>,
}

impl<'p> Memory<'p> {
    /// Returns `None` if no peak memory was recorded, or if `--arch` excluded passes.
    pub(super) fn from_profile(profile: &'p Profile, row_limit: usize) -> Option<Self> {
        let make_row = |unit: &'p Unit| {
            let usage = unit.usage.filter(|usage| usage.peak_memory_bytes > 0)?;
            let pass_peaks = unit.passes.iter().filter_map(|pass| Some((pass.usage?.peak_memory_bytes, &*pass.arch)));
            let arch = pass_peaks.max().map(|(_, arch)| arch).filter(|_| unit.passes.len() > 1);
            Some(UnitMemory {
                unit: &unit.name,
                peak_memory_bytes: usage.peak_memory_bytes,
                cpu_us: usage.cpu_us,
                arch,
            })
        };
        let top_units =
            select_top_by_key(profile.units.iter().filter_map(make_row), row_limit, |unit| unit.peak_memory_bytes);
        let machine_bytes = profile.provenance.machine.as_ref().map(|machine| machine.memory_bytes);
        let machine_bytes = machine_bytes.filter(|&bytes| bytes > 0);
        // `--arch` removes entire units, so the highest remaining peak may not be the highest of the build.
        let has_all_units = profile.provenance.only_arch.is_none();
        let safe_jobs = machine_bytes.and_then(|bytes| profile.compute_max_safe_jobs(bytes));
        (has_all_units && !top_units.is_empty()).then_some(Self { machine_bytes, safe_jobs, top_units })
    }
}
