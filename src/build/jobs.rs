//! Selects how many compilers to run at once. Without a limit, builds of GPU libraries run out of memory.

use crate::document::{format_bytes, format_quantity};
use crate::runner::Resources;
use ck_build_profile::profile::Profile;

/// The assumed peak memory of one compile, until a profile has measured it.
const DEVICE_CODE_BYTES: u64 = 4 << 30;
const HOST_CODE_BYTES: u64 = 1 << 30;

/// Returns the job count and a description of the reason for it.
pub fn select_job_count(
    resources: &Resources,
    previous_profile: Option<&Profile>,
    has_device_code: bool,
) -> (u32, String) {
    let (core_count, available_bytes) = (resources.machine.core_count, resources.available_bytes);
    let assumed_bytes = if has_device_code { DEVICE_CODE_BYTES } else { HOST_CODE_BYTES };
    let (memory_job_limit, basis) =
        match previous_profile.and_then(|previous_profile| previous_profile.compute_max_safe_jobs(available_bytes)) {
            Some(jobs) => (jobs, "according to the last profile".to_owned()),
            None => (
                u32::try_from(available_bytes / assumed_bytes).unwrap_or(u32::MAX),
                format!("assuming {} per job", format_bytes(assumed_bytes)),
            ),
        };
    match memory_job_limit < core_count {
        true => {
            (memory_job_limit.max(1), format!("limited by {} of free memory, {basis}", format_bytes(available_bytes)))
        }
        false => (core_count, format_quantity(core_count as usize, "core")),
    }
}
