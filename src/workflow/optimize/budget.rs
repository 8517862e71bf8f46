//! Decides which steps the remaining time allows.

use std::time::{Duration, Instant};

/// Without `--time-limit`, a run takes this many times the target's build time.
const BUILD_FACTOR: f64 = 5.8;
/// A short build gets up to this factor, within `SHORT_BUILD_LIMIT`.
const SHORT_BUILD_FACTOR: f64 = 13.0;
const SHORT_BUILD_LIMIT: Duration = Duration::from_mins(4);
/// The fixed costs of a run exceed any multiple of a very short build.
const MIN_LIMIT: Duration = Duration::from_mins(1);
/// The time that the search leaves for the trade-offs, in build times.
const TRADE_OFF_FACTOR: f64 = 1.5;
const MIN_TRADE_OFF_TIME: Duration = Duration::from_secs(10);
const MIN_OUTSIDE_TIME: Duration = Duration::from_secs(10);

pub(super) struct Budget {
    end_time: Instant,
    /// The wall time of a clean build of the unchanged target.
    pub build_time: Duration,
    /// How much longer checks outside the target may still make the run. Zero under `--time-limit`.
    outside_allowance: Duration,
    has_time_limit: bool,
}

impl Budget {
    pub fn new(start_time: Instant, time_limit: Option<Duration>, build_time: Duration) -> Self {
        let short_limit = build_time.mul_f64(SHORT_BUILD_FACTOR).clamp(MIN_LIMIT, SHORT_BUILD_LIMIT);
        let limit = time_limit.unwrap_or(build_time.mul_f64(BUILD_FACTOR).max(short_limit));
        let outside_allowance = if time_limit.is_some() { Duration::ZERO } else { build_time.max(MIN_OUTSIDE_TIME) };
        Self { end_time: start_time + limit, build_time, outside_allowance, has_time_limit: time_limit.is_some() }
    }

    pub fn get_remaining_time(&self) -> Duration {
        self.end_time.saturating_duration_since(Instant::now())
    }

    /// Returns the remaining time without the share of the trade-offs.
    pub fn get_search_time(&self) -> Duration {
        self.get_remaining_time().saturating_sub(self.build_time.mul_f64(TRADE_OFF_FACTOR))
    }

    /// Returns the time for the trade-offs. Under `--time-limit`, that is all of the remaining time.
    pub fn get_tradeoff_time(&self) -> Duration {
        let default_time = self.build_time.mul_f64(TRADE_OFF_FACTOR).max(MIN_TRADE_OFF_TIME);
        self.get_remaining_time().min(if self.has_time_limit { Duration::MAX } else { default_time })
    }

    /// Returns the time for one batch's checks of units outside the target.
    pub fn get_outside_time(&self) -> Duration {
        self.outside_allowance.max(self.get_search_time() / 2)
    }

    pub fn record_outside_time(&mut self, time: Duration) {
        let extension = time.min(self.outside_allowance);
        self.end_time += extension;
        self.outside_allowance -= extension;
    }
}
