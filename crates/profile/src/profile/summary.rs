//! Results over all passes that a large profile's file stores, so that a command need not read every table.

use super::model::Profile;
use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A value that depends only on the tables and the index of a profile. It is stored without field names, so a changed
/// type or definition needs a new `NAME`.
pub(super) trait Summary: Serialize + DeserializeOwned {
    const NAME: &str;
    /// Whether the value holds durations, which differ in the result of `Profile::to_cpu_time`.
    const HAS_DURATIONS: bool = true;

    fn compute(profile: &Profile) -> Result<Self>;

    /// Whether all indexes and durations are in range. Another program may have written the file.
    fn is_valid(&mut self, profile: &Profile) -> bool;
}

impl Profile {
    /// Returns the stored `S` if the profile still has all units and passes of its file. Otherwise computes it.
    pub(super) fn load_summary<S: Summary>(&self) -> Result<S> {
        let is_scaled = S::HAS_DURATIONS && self.iter_passes().any(|(_, pass)| pass.time_scale.is_some());
        if let Some(store) = self.store.as_deref().filter(|_| !is_scaled)
            && store.derived.unit_count == self.units.len()
            && store.derived.pass_offsets.len() == self.iter_passes().count()
            && let Some(bytes) = store.read_derived(S::NAME)?
        {
            let mut summary: S = postcard::from_bytes(&bytes).with_context(|| store.describe_corruption())?;
            if summary.is_valid(self) {
                return Ok(summary);
            }
        }
        S::compute(self)
    }
}
