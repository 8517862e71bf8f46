//! One measurement in an edit loop, and its comparison with the previous one.

use crate::build::profile_store::ProfileStore;
use crate::build::{PreparedBuild, Rebuild, Request};
use crate::compare::{Comparison, Options, compare_profiles};
use crate::config::{BuildSettings, Project};
use anyhow::Result;
use ck_build_profile::profile::{Profile, UnitState};
use std::path::PathBuf;

pub struct Measurement {
    pub profile: Profile,
    /// `None` if the profile was not stored, because no unit compiled successfully.
    pub stored_path: Option<PathBuf>,
    /// Covers only the units that this measurement compiled. `None` if none of them was measured before.
    pub comparison: Option<Comparison>,
}

pub(super) fn has_built_unit(profile: &Profile) -> bool {
    profile.units.iter().any(|unit| unit.state == UnitState::Built)
}

/// Compares the units that `current` compiled with the same units of `previous`.
pub(super) fn compare_built_units(
    mut previous: Profile,
    current: &Profile,
    project: &Project,
) -> Result<Option<Comparison>> {
    let mut current = current.clone();
    current.units.retain(|unit| unit.state == UnitState::Built);
    previous.units.retain(|unit| current.has_unit(&unit.key));
    if previous.units.is_empty() {
        return Ok(None);
    }
    // The previous run reused units that it had measured earlier, and may not have needed every link.
    previous.units.iter_mut().for_each(|unit| unit.state = UnitState::Built);
    let outputs = |profile: &Profile| -> Vec<String> {
        profile.timeline.iter().flat_map(|timeline| &timeline.steps).map(|step| step.output.clone()).collect()
    };
    let (previous_outputs, current_outputs) = (outputs(&previous), outputs(&current));
    for (profile, other_outputs) in [(&mut previous, current_outputs), (&mut current, previous_outputs)] {
        let other_outputs = foldhash::HashSet::from_iter(other_outputs);
        profile
            .timeline
            .iter_mut()
            .for_each(|timeline| timeline.steps.retain(|step| other_outputs.contains(&step.output)));
        profile.provenance.build_failed = false;
    }
    compare_profiles(&[previous], &[current], &Options::new(project, None)).map(Some)
}

/// Builds what is out of date in the targets of `request`, and stores the profile.
pub fn measure_changed_units(settings: &BuildSettings, request: &Request) -> Result<Measurement> {
    let request = Request { rebuild: Rebuild::OutOfDate, ..request.clone() };
    let outcome = PreparedBuild::new(settings, &request)?.run_build()?;
    let (profile, project) = (outcome.profile, &settings.project);
    let stored_path =
        has_built_unit(&profile).then(|| ProfileStore::new(project).save_profile(&profile)).transpose()?;
    let comparison = outcome.previous_profile.map(|previous| compare_built_units(previous, &profile, project));
    Ok(Measurement { comparison: comparison.transpose()?.flatten(), profile, stored_path })
}
