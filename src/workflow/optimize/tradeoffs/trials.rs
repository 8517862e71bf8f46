//! Times one command with and without each change, for as long as the budget allows.

use super::flags::FlagChange;
use crate::advice::Metric;
use crate::build::resource_usage::parse_usage;
use crate::runner::{Command, Runner};
use crate::workflow::optimize::replay::run_commands;
use crate::workflow::optimize::saving::{SINGLE_NOISE_FRACTION, Saving};
use crate::workflow::shared_core;
use anyhow::Result;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// A smaller saving is not worth a change in the output.
const MIN_SAVING_FRACTION: f64 = 0.07;
/// `times` rounds the user time and the system time of each run to 10 ms.
const MIN_SAVING_US: u64 = 50_000;
/// `times` prints the CPU time of the shell and then that of its children.
const METER_SCRIPT: &str = r#""$@" >/dev/null 2>&1 || exit; times"#;

/// A command whose output goes to a scratch path.
pub struct Sample {
    pub arguments: Vec<String>,
    pub directory: String,
    pub metric: Metric,
    /// The expected wall time of one run.
    pub duration: Duration,
}

pub struct TrialResult {
    pub change: FlagChange,
    pub before_us: u64,
    pub after_us: u64,
}

pub struct TrialRunner<'a> {
    pub runner: &'a dyn Runner,
    pub job_count: usize,
    pub can_share_core: bool,
    pub end_time: Instant,
}

impl TrialResult {
    fn to_saving(&self, noise_fraction: f64) -> Saving {
        Saving { before_us: self.before_us, after_us: self.after_us, noise_fraction }
    }

    fn is_saving(&self, min_fraction: f64) -> bool {
        self.to_saving(min_fraction).is_faster() && self.before_us - self.after_us >= MIN_SAVING_US
    }
}

impl TrialRunner<'_> {
    /// Returns the changes that save time. A group of flags is omitted if a part of it saves time.
    pub fn measure_changes(&self, sample: &Sample, changes: Vec<FlagChange>) -> Result<Vec<TrialResult>> {
        let mut candidates = self.screen_changes(sample, changes)?;
        candidates.sort_by_key(|candidate| (candidate.change.removed.len().max(1), candidate.after_us));
        let mut results = Vec::<TrialResult>::new();
        for candidate in candidates {
            if !results.iter().any(|result| candidate.change.contains_change(&result.change)) {
                results.extend(self.confirm_saving(sample, candidate)?);
            }
        }
        Ok(results)
    }

    /// Times each change once, and also the halves of each group that seems to save time. Returns every change that
    /// was faster at all, because noise can hide a saving of 10%.
    fn screen_changes(&self, sample: &Sample, changes: Vec<FlagChange>) -> Result<Vec<TrialResult>> {
        // A wall time is meaningful only on an otherwise idle machine.
        let slot_count = if sample.metric == Metric::Cpu { self.job_count } else { 1 };
        let mut pending = VecDeque::from(changes);
        // The unchanged command needs a slot too, and is useless without one change.
        let mut batch: Vec<_> = pending.drain(..pending.len().min(slot_count.max(2) - 1)).collect();
        if batch.is_empty() || !self.has_time(sample.duration * if slot_count > 1 { 1 } else { 2 }) {
            return Ok(Vec::new());
        }
        let commands = std::iter::once(None).chain(batch.iter().map(Some));
        let mut times_us = self.time_commands(sample, commands, slot_count)?;
        let Some(before_us) = times_us.remove(0) else { return Ok(Vec::new()) };
        let mut candidates = Vec::new();
        while !batch.is_empty() {
            for (change, after_us) in batch.into_iter().zip(times_us) {
                let Some(after_us) = after_us.filter(|&after_us| after_us < before_us) else { continue };
                let candidate = TrialResult { change, before_us, after_us };
                if candidate.is_saving(MIN_SAVING_FRACTION) {
                    pending.extend(candidate.change.split_group().into_iter().flatten());
                }
                candidates.push(candidate);
            }
            batch = pending.drain(..pending.len().min(slot_count)).collect();
            times_us = self.time_commands(sample, batch.iter().map(Some), slot_count)?;
        }
        Ok(candidates)
    }

    /// Times the command without and with the change again, and returns those times unless the saving can be noise.
    /// If no time is left, only a saving that one run proves is returned.
    fn confirm_saving(&self, sample: &Sample, candidate: TrialResult) -> Result<Option<TrialResult>> {
        let shares_core = self.can_share_core && sample.metric == Metric::Cpu;
        if !shares_core && !candidate.is_saving(SINGLE_NOISE_FRACTION) {
            return Ok(None);
        }
        let time_pair =
            |slot_count| self.time_commands(sample, [None, Some(&candidate.change)].into_iter(), slot_count);
        let times_us = match self.has_time(sample.duration * 2) {
            true if shares_core => shared_core::run_pinned(|| time_pair(2))?,
            true => time_pair(1)?,
            false => Vec::new(),
        };
        let [Some(before_us), Some(after_us)] = times_us[..] else {
            return Ok(candidate.to_saving(SINGLE_NOISE_FRACTION).is_certain().then_some(candidate));
        };
        let min_fraction = if shares_core { MIN_SAVING_FRACTION } else { SINGLE_NOISE_FRACTION };
        Ok(Some(TrialResult { before_us, after_us, ..candidate }).filter(|result| result.is_saving(min_fraction)))
    }

    fn has_time(&self, duration: Duration) -> bool {
        Instant::now() + duration <= self.end_time
    }

    /// Returns the time of each command, or `None` if it failed or could not finish in time.
    fn time_commands<'c>(
        &self,
        sample: &Sample,
        changes: impl Iterator<Item = Option<&'c FlagChange>>,
        slot_count: usize,
    ) -> Result<Vec<Option<u64>>> {
        let output_index = sample.arguments.iter().position(|argument| argument == "-o").map(|index| index + 1);
        let create_command = |(index, change): (usize, Option<&FlagChange>)| {
            let mut arguments = sample.arguments.clone();
            // Commands that run at the same time need different outputs.
            if let Some(output) = output_index.and_then(|output_index| arguments.get_mut(output_index)) {
                *output += &format!(".{index}");
            }
            let arguments = change.map(|change| change.apply(&arguments)).unwrap_or(arguments);
            Command::from_script(METER_SCRIPT).with_arguments(arguments).with_working_directory(&sample.directory)
        };
        let commands: Vec<Command> = changes.enumerate().map(create_command).collect();
        let last_start_time = self.end_time.checked_sub(sample.duration).unwrap_or_else(Instant::now);
        let results = run_commands(self.runner, &commands, slot_count, Some(last_start_time), None)?;
        let times_us = results.into_iter().map(|result| {
            let result = result.filter(|result| result.exit_code == 0)?;
            if sample.metric == Metric::Cpu {
                Some(parse_usage(&result.output)?.cpu_us)
            } else {
                Some(result.wall_time.as_micros() as u64)
            }
        });
        Ok(times_us.collect())
    }
}
