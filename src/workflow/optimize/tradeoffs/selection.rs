//! Selects the compile and the link to time, and scales their savings to the target.

use super::flags::{FlagChange, list_flag_changes, select_pass};
use super::model::{Tradeoff, TradeoffKind};
use super::trials::{Sample, TrialResult, TrialRunner};
use crate::advice::Metric;
use crate::attribution::scale_by_ratio;
use crate::runner::Runner;
use crate::toolchain::compiler::CompileCommand;
use crate::workflow::optimize::build_unit::BuildUnit;
use crate::workflow::optimize::measured_build::MeasuredBuild;
use crate::workflow::optimize::verifier::Verifier;
use anyhow::Result;
use ck_build_profile::profile::{HOST, Profile, Unit};
use foldhash::HashMap;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The shell measures CPU time in steps of 10 ms, so shorter commands are not timed.
const MIN_SAMPLE_US: u64 = 200_000;
const LINKERS: [&str; 3] = ["mold", "lld", "gold"];

/// The passes of the traced build, which give each pass's share of its unit's time.
struct PassTimes<'a> {
    build: &'a MeasuredBuild,
    traced_units: HashMap<&'a str, &'a Unit>,
}

impl PassTimes<'_> {
    /// Returns the untraced CPU time of each pass of `unit`.
    fn list_passes(&self, unit: &BuildUnit) -> Vec<(&str, u64)> {
        let passes = self.traced_units.get(&*unit.unit.key).map_or(&[][..], |traced| &traced.passes);
        let total_us = passes.iter().map(|pass| pass.metrics.compile_us).sum();
        let unit_us = self.compute_cpu_us(unit, None);
        passes.iter().map(|pass| (&*pass.arch, scale_by_ratio(unit_us, pass.metrics.compile_us, total_us))).collect()
    }

    /// Returns the time of `unit`, or of its passes that are on the same side as `arch`: the host or the device.
    fn compute_cpu_us(&self, unit: &BuildUnit, arch: Option<&str>) -> u64 {
        let Some(arch) = arch else { return self.build.sum_cpu_us(std::slice::from_ref(&unit.unit.key)) };
        self.list_passes(unit).iter().filter(|pass| (pass.0 == HOST) == (arch == HOST)).map(|pass| pass.1).sum()
    }
}

impl Verifier {
    /// Appends to `tradeoffs` as it goes, so that an interrupt keeps the results so far. `profile` is the traced
    /// baseline, and `accepted` is the build with the patch.
    pub fn measure_tradeoffs(
        &mut self,
        profile: &Profile,
        accepted: &MeasuredBuild,
        tradeoffs: &mut Vec<Tradeoff>,
    ) -> Result<()> {
        let end_time = Instant::now() + self.budget.get_tradeoff_time();
        self.prepare_replay(&[])?;
        let traced_units = profile.units.iter().map(|unit| (&*unit.key, unit)).collect();
        let times = PassTimes { build: &self.baseline.build, traced_units };
        tradeoffs.extend(compute_architecture_saving(&times));
        let measure_all = |runner: &dyn Runner| {
            let can_share_core = self.can_share_core(times.build);
            let trials = TrialRunner { runner, job_count: self.job_count as usize, can_share_core, end_time };
            // The phase that takes longer gets the time first.
            let is_link_first = accepted.compute_link_cpu_us() * 2 > accepted.compute_cpu_us();
            for is_link in [is_link_first, !is_link_first] {
                tradeoffs.extend(if is_link {
                    self.measure_linkers(&trials, accepted)?
                } else {
                    self.measure_flags(&trials, &times)?
                });
                tradeoffs.sort_by_key(|tradeoff| std::cmp::Reverse(tradeoff.estimated_saving_us));
            }
            Ok(())
        };
        self.workspace.run_with_runner(measure_all)
    }

    fn measure_flags(&self, trials: &TrialRunner, times: &PassTimes) -> Result<Vec<Tradeoff>> {
        let units = times.build.units.iter().filter(|unit| unit.compile.object.ends_with(".o"));
        let Some(unit) = units.clone().max_by_key(|unit| times.compute_cpu_us(unit, None)) else {
            return Ok(Vec::new());
        };
        let command = CompileCommand::from(&unit.unit);
        let pass =
            times.list_passes(unit).into_iter().max_by_key(|pass| pass.1).filter(|_| command.has_multiple_passes());
        let (arch, time_us) = (pass.map(|pass| pass.0), pass.map_or(times.compute_cpu_us(unit, None), |pass| pass.1));
        if time_us < MIN_SAMPLE_US {
            return Ok(Vec::new());
        }
        log_info!("Measuring trade-offs on {}", unit.get_source());
        let compile = self.redirect_unit(unit, false).compile;
        let is_nvcc = command.has_device_code() && command.get_offload_model().is_none();
        let mut sample = Sample {
            arguments: arch.map_or_else(|| compile.arguments.clone(), |arch| select_pass(&compile.arguments, arch)),
            directory: compile.directory,
            metric: Metric::Cpu,
            duration: Duration::from_micros(
                unit.unit
                    .wall_us
                    .map_or(time_us, |wall_us| scale_by_ratio(wall_us, time_us, times.compute_cpu_us(unit, None))),
            ),
        };
        let create_tradeoff = |result: TrialResult, metric| {
            let affected_units = units.clone().filter(|unit| result.change.is_applicable(&unit.compile.arguments));
            let total_us = affected_units.map(|unit| times.compute_cpu_us(unit, arch)).sum();
            // More threads shorten a build only while cores are idle, which is certain only for its longest unit.
            let total_us = if metric == Metric::Cpu { total_us } else { result.before_us };
            Tradeoff { arch: arch.map(str::to_owned), ..result.into_tradeoff(unit.get_source(), metric, total_us) }
        };
        let results = trials.measure_changes(&sample, list_flag_changes(&compile.arguments, is_nvcc))?;
        let mut tradeoffs: Vec<_> = results.into_iter().map(|result| create_tradeoff(result, Metric::Cpu)).collect();
        if is_nvcc
            && trials.job_count > 1
            && !compile.arguments.iter().any(|argument| argument.contains("split-compile"))
        {
            sample.metric = Metric::Wall;
            let change =
                FlagChange::add_flag(TradeoffKind::SplitCompile, format!("--split-compile={}", trials.job_count));
            let results = trials.measure_changes(&sample, vec![change])?;
            tradeoffs.extend(results.into_iter().map(|result| create_tradeoff(result, Metric::Wall)));
        }
        Ok(tradeoffs)
    }

    /// Times the longest link. A linker that is not installed fails at once.
    fn measure_linkers(&self, trials: &TrialRunner, build: &MeasuredBuild) -> Result<Vec<Tradeoff>> {
        let links = build.links.iter().filter(|link| link.arguments.iter().any(|argument| argument == "-o"));
        let links = links.map(|link| {
            let key = link.output.strip_prefix(&format!("{}/", link.directory)).unwrap_or(&link.output);
            (link, key, build.steps.get(key).map_or(0, |step| step.cpu_us))
        });
        let longest =
            links.clone().max_by_key(|(.., time_us)| *time_us).filter(|(.., time_us)| *time_us >= MIN_SAMPLE_US);
        let Some((link, key, time_us)) = longest else { return Ok(Vec::new()) };
        let command = &link.arguments;
        log_info!("Measuring other linkers on {key}");
        let arguments = self.redirect_output(command, key);
        let current_flags: Vec<_> = command
            .iter()
            .filter(|argument| argument.starts_with("-fuse-ld="))
            .map(|flag| vec![flag.clone()])
            .collect();
        let changes = LINKERS.iter().map(|linker| format!("-fuse-ld={linker}")).filter(|flag| !command.contains(flag));
        let changes = changes.map(|flag| FlagChange {
            removed: current_flags.clone(),
            ..FlagChange::add_flag(TradeoffKind::Linker, flag)
        });
        let sample = Sample {
            arguments,
            directory: link.directory.clone(),
            metric: Metric::Wall,
            duration: Duration::from_micros(time_us),
        };
        let fastest =
            trials.measure_changes(&sample, changes.collect())?.into_iter().min_by_key(|result| result.after_us);
        let total_us = links.map(|(.., time_us)| time_us).sum();
        Ok(Vec::from_iter(fastest.map(|result| result.into_tradeoff(key, Metric::Wall, total_us))))
    }
}

impl TrialResult {
    /// `total_us` is the time of all steps that the change would affect.
    fn into_tradeoff(self, sample: &str, metric: Metric, total_us: u64) -> Tradeoff {
        Tradeoff {
            kind: self.change.kind,
            removed_flags: self.change.removed.iter().map(|flag| flag.join(" ")).collect(),
            added_flags: self.change.added,
            sample: Some(sample.to_owned()),
            arch: None,
            metric,
            before_us: self.before_us,
            after_us: self.after_us,
            estimated_saving_us: scale_by_ratio(total_us, self.before_us - self.after_us, self.before_us),
        }
    }
}

/// Needs no trial, because the traced build timed each pass. Keeping any other architecture saves at least as much.
fn compute_architecture_saving(times: &PassTimes) -> Option<Tradeoff> {
    let mut times_by_arch: BTreeMap<&str, u64> = BTreeMap::new();
    for (arch, time_us) in
        times.build.units.iter().flat_map(|unit| times.list_passes(unit)).filter(|pass| pass.0 != HOST)
    {
        *times_by_arch.entry(arch).or_default() += time_us;
    }
    let (kept_arch, kept_us) = times_by_arch.iter().max_by_key(|entry| entry.1).filter(|_| times_by_arch.len() > 1)?;
    let (before_us, saving_us) = (times.build.compute_cpu_us(), times_by_arch.values().sum::<u64>() - kept_us);
    Some(Tradeoff {
        kind: TradeoffKind::FewerArchitectures,
        removed_flags: Vec::new(),
        added_flags: Vec::new(),
        sample: None,
        arch: Some((*kept_arch).to_owned()),
        metric: Metric::Cpu,
        before_us,
        after_us: before_us.saturating_sub(saving_us),
        estimated_saving_us: saving_us,
    })
}
