//! The state that all detectors share: the profile, code ownership, the schedule and the saving thresholds.

use super::item::Advice;
use super::saving::Saving;
use super::schedule::Schedule;
use crate::attribution::sample::Sample;
use crate::attribution::{Ownership, scale_by_ratio};
use crate::config::Project;
use crate::document::{quote_code, quote_symbol};
use crate::includes::{IncludeGraph, SourceReader};
use anyhow::Result;
use ck_build_profile::profile::{NameId, Profile};
use ck_build_profile::symbol::shorten_paths;

/// An item must save 1% of the build's time. These values clamp that threshold.
const MIN_THRESHOLD_US: u64 = 100_000;
const MAX_THRESHOLD_US: u64 = 600_000_000;
const NAME_WIDTH: usize = 90;

pub(super) struct Context<'p> {
    pub profile: &'p Profile,
    pub project: &'p Project,
    pub source_reader: SourceReader<'p>,
    pub ownership: Ownership,
    /// `None` if the build's `-j` is unknown.
    pub schedule: Option<Schedule>,
    /// Whether the detectors also examine candidates that are too small for the list of `advise`.
    pub is_exhaustive: bool,
    compile_us: u64,
}

impl<'p> Context<'p> {
    /// `profile` is the result of [`Profile::to_cpu_time`], so all evidence and savings are CPU time.
    pub fn new(profile: &'p Profile, project: &'p Project, schedule: Option<Schedule>) -> Result<Self> {
        let ownership = Sample::from_template_time(profile).classify_families(profile, project)?;
        let source_reader = SourceReader::new(profile, &project.root);
        let compile_us = profile.compute_duration_us();
        Ok(Self { profile, project, source_reader, ownership, schedule, is_exhaustive: false, compile_us })
    }

    pub fn load_include_graph(&self) -> Result<IncludeGraph<'p>> {
        IncludeGraph::new(self.profile, &self.ownership, self.source_reader)
    }

    /// Returns the smallest compile-time saving that is reported.
    pub fn compute_min_saving_us(&self) -> u64 {
        compute_threshold_us(self.compile_us)
    }

    pub fn meets_saving_threshold(&self, item: &Advice) -> bool {
        let wall_saving = item.wall_saving_us.zip(self.schedule.as_ref());
        item.saving_us >= self.compute_min_saving_us()
            || wall_saving.is_some_and(|(saving_us, schedule)| saving_us >= compute_threshold_us(schedule.wall_us))
    }

    /// Sums `pass_savings`, which are pairs of a unit index and the microseconds saved in one of that unit's passes.
    pub fn compute_saving(&self, pass_savings: impl IntoIterator<Item = (usize, u64)>) -> Saving {
        let mut unit_savings_us = vec![0; self.profile.units.len()];
        pass_savings.into_iter().for_each(|(unit_index, saved_us)| unit_savings_us[unit_index] += saved_us);
        let mut compile_us = 0;
        for (saved_us, unit) in
            unit_savings_us.iter_mut().zip(&self.profile.units).filter(|(saved_us, _)| **saved_us > 0)
        {
            let (pass_sum_us, overlap_us) = unit.passes.iter().fold((0, 0), |(sum_us, overlap_us), pass| {
                (sum_us + pass.metrics.compile_us, overlap_us + pass.metrics.overlap_us)
            });
            let saved_cpu_us = pass_sum_us.min(*saved_us);
            // Passes that ran in parallel each save CPU time, but shorten the unit's wall time only once.
            *saved_us = scale_by_ratio(saved_cpu_us, pass_sum_us.saturating_sub(overlap_us), pass_sum_us);
            compile_us += if unit.usage.is_some() { saved_cpu_us } else { *saved_us }.min(unit.compute_duration_us());
        }
        let wall_us =
            self.schedule.as_ref().map(|schedule| schedule.compute_saving_us(&unit_savings_us).min(compile_us));
        Saving { compile_us, wall_us }
    }

    pub fn quote_family(&self, family: NameId) -> String {
        quote_name(self.profile.get_name(family))
    }

    pub fn quote_header(&self, header: NameId) -> String {
        quote_path(self.profile.get_path_mapper().to_source_relative(self.profile.get_name(header)))
    }

    pub fn quote_unit(&self, unit_index: usize) -> String {
        quote_path(&self.profile.units[unit_index].name)
    }
}

fn compute_threshold_us(build_us: u64) -> u64 {
    (build_us / 100).clamp(MIN_THRESHOLD_US, MAX_THRESHOLD_US)
}

/// Shortens the C++ name `name` to `NAME_WIDTH` characters, and marks it as code.
pub(super) fn quote_name(name: &str) -> String {
    quote_symbol(name, NAME_WIDTH, "")
}

/// Shortens `path` to `NAME_WIDTH` characters, and marks it as code.
pub(super) fn quote_path(path: &str) -> String {
    quote_code(&shorten_paths(&[path], NAME_WIDTH).concat())
}
