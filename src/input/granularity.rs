//! Determines the granularity of a set of traces from their compile commands and `--granularity`.

use super::build_directory::BuildDirectory;
use super::candidate::{Candidate, Candidates};
use crate::system::error::UsageError;
use anyhow::Result;
use ck_build_profile::profile::InputWarning;
use std::collections::BTreeSet;

/// Returns the granularity of all traces, if it is known. Fails if a compile command contradicts `claimed_us`.
pub(super) fn determine_granularity(
    candidates: &Candidates,
    build_directories: &[BuildDirectory],
    claimed_us: Option<u32>,
    warnings: &mut Vec<InputWarning>,
) -> Result<Option<u32>> {
    let mut granularities_us = BTreeSet::new();
    for Candidate { unit, directory_index, .. } in
        candidates.values().filter(|candidate| !candidate.unit.passes.is_empty())
    {
        let Some(actual_us) = directory_index.and_then(|index| build_directories[index].get_granularity(unit)) else {
            continue;
        };
        // Granularities 0 and 1 differ only in events that round to no time.
        if let Some(claimed_us) = claimed_us.filter(|claimed_us| actual_us.max(1) != *claimed_us.max(&1)) {
            return Err(create_granularity_error(claimed_us, &format!("{} was traced at {actual_us} µs", unit.key)));
        }
        granularities_us.insert(actual_us);
    }
    if claimed_us.is_none() && granularities_us.len() > 1 {
        warnings.push(InputWarning::MixedGranularity { granularities_us: granularities_us.into_iter().collect() });
        return Ok(None);
    }
    Ok(claimed_us.or(granularities_us.first().copied()))
}

pub(super) fn create_granularity_error(claimed_us: u32, evidence: &str) -> anyhow::Error {
    anyhow::Error::new(UsageError(format!(
        "--granularity {claimed_us} contradicts the traces: {}. The flag only states how traces were written; \
         omit it, or compile again with -ftime-trace-granularity={claimed_us}",
        crate::document::replace_control_characters(evidence)
    )))
}
