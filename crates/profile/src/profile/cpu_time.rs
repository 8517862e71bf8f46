//! The conversion from trace time to CPU time.
//!
//! A span records wall time, so it includes the time that the compiler waited for a core. The waiting is
//! assumed to be spread evenly over a unit, which gives one scale factor per unit.

use super::model::Profile;
use super::pass::PassMetrics;
use super::time_scale::ScaleTimes;
use super::unit::Unit;
use std::borrow::Cow;

/// Below this summed wall time, process start-up and clock resolution dominate the ratio of CPU time to wall time.
const MIN_CONTENTION_WALL_US: u64 = 5_000_000;

impl Unit {
    /// Returns the factor from this unit's span durations to CPU time: at most 1, and 1 if no CPU time was recorded.
    pub fn compute_cpu_scale(&self) -> f64 {
        let Some(cpu_us) = self.usage.map(|usage| usage.cpu_us).filter(|&cpu_us| cpu_us > 0) else { return 1.0 };
        // The sum exceeds `wall_us` when passes run in parallel.
        let pass_sum_us: u64 = self.passes.iter().map(|pass| pass.metrics.compile_us).sum();
        (cpu_us as f64 / pass_sum_us.max(self.wall_us.unwrap_or(0)) as f64).min(1.0)
    }
}

impl Profile {
    pub fn has_cpu_time(&self) -> bool {
        self.units.iter().any(|unit| unit.usage.is_some_and(|usage| usage.cpu_us > 0))
    }

    /// Returns the summed CPU time and wall time of the compile commands, if the CPU time is under two thirds of the wall
    /// time.
    pub fn find_cpu_contention(&self) -> Option<(u64, u64)> {
        let unit_times = self.units.iter().filter_map(|unit| Some((unit.usage?.cpu_us, unit.wall_us?)));
        let (cpu_us, wall_us) = unit_times.fold((0, 0), |sum, (cpu_us, wall_us)| (sum.0 + cpu_us, sum.1 + wall_us));
        (wall_us >= MIN_CONTENTION_WALL_US && cpu_us > 0 && cpu_us * 3 < wall_us * 2).then_some((cpu_us, wall_us))
    }

    /// Returns the sum of the units' durations. Under `--arch` those durations include the excluded passes, so the
    /// result is the CPU time of the remaining traces.
    pub fn compute_duration_us(&self) -> u64 {
        match self.provenance.only_arch {
            Some(_) => self.to_cpu_time().compute_totals().compile_us,
            None => self.units.iter().map(Unit::compute_duration_us).sum(),
        }
    }

    /// Returns a view in which each unit's `wall_us`, pass metrics and table rows are multiplied by
    /// [`Unit::compute_cpu_scale`]. The timeline is unchanged. The view must not be saved, because
    /// rows are only scaled when they are loaded.
    pub fn to_cpu_time(&self) -> Cow<'_, Self> {
        if self.units.iter().all(|unit| unit.compute_cpu_scale() == 1.0) {
            return Cow::Borrowed(self);
        }
        let mut profile = self.clone();
        for unit in &mut profile.units {
            let scale = unit.compute_cpu_scale();
            let first_start_us = unit.passes.iter().filter_map(|pass| pass.metrics.start_epoch_us).min().unwrap_or(0);
            unit.wall_us.iter_mut().for_each(|wall_us| wall_us.scale_times(scale));
            for pass in &mut unit.passes {
                pass.time_scale = Some(scale * pass.time_scale.unwrap_or(1.0));
                pass.metrics.scale_times(scale);
                if let Some(start_us) = &mut pass.metrics.start_epoch_us {
                    *start_us = first_start_us + ((*start_us - first_start_us) as f64 * scale) as u64;
                }
            }
        }
        Cow::Owned(profile)
    }
}

impl ScaleTimes for PassMetrics {
    fn scale_times(&mut self, scale: f64) {
        let Self { compile_us, frontend_us, backend_us, template_us, header_us, function_us, overlap_us, .. } = self;
        for duration_us in [compile_us, frontend_us, backend_us, template_us, header_us, function_us, overlap_us] {
            duration_us.scale_times(scale);
        }
        self.debug_info_us.iter_mut().for_each(|duration_us| duration_us.scale_times(scale));
    }
}
