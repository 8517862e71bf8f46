//! Checks profiles against the fixed limits in the project's `[budgets]` table.

use crate::config::{Budgets, Limits, Project, SETTINGS_FILE_NAME};
use crate::document::{RichText, format_bytes, format_count, format_duration, quote_code};
use crate::system::error::UsageError;
use crate::toolchain::compiler::parse_cmake_target;
use ck_build_profile::profile::{HOST, Profile, Unit, UnitState, UntracedReason};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    CompileUs,
    PeakMemoryBytes,
    Instantiations,
    CodeBytes,
    KernelBytes,
}

/// The kind of item that a budget limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetScope {
    Target,
    Unit,
}

impl std::fmt::Display for BudgetScope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Target => "target",
            Self::Unit => "translation unit",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct BudgetViolation {
    pub scope: BudgetScope,
    pub name: String,
    #[serde(rename = "measure")]
    pub metric: Metric,
    pub value: u64,
    pub limit: u64,
}

impl BudgetViolation {
    pub fn format_message(&self) -> RichText {
        let (verb, noun, format_value): (_, _, fn(u64) -> String) = match self.metric {
            Metric::CompileUs => ("takes", "to compile", format_duration),
            Metric::PeakMemoryBytes => ("needs", "of memory", format_bytes),
            Metric::Instantiations => ("has", "instantiations", format_count),
            Metric::CodeBytes => ("has", "bytes of kernel code", format_count),
            Metric::KernelBytes => ("has a kernel of", "bytes", format_count),
        };
        let (scope, name, value, limit) =
            (self.scope, quote_code(&self.name), format_value(self.value), format_value(self.limit));
        format!("The {scope} {name} {verb} {value} {noun}, over its budget of {limit}.").into()
    }
}

impl std::fmt::Display for BudgetViolation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.format_message().fmt(formatter)
    }
}

/// A unit or a target, with the limits that apply to it.
struct BudgetSubject<'p> {
    scope: BudgetScope,
    name: &'p str,
    units: Vec<&'p Unit>,
    limits: Limits,
    /// Whether this is the profiled target, which includes its dependencies.
    is_whole_profile: bool,
}

impl BudgetSubject<'_> {
    /// Returns each metric that has a limit, with the measured value and the limit.
    fn list_measurements(&self) -> impl Iterator<Item = (Metric, u64, u64)> {
        let passes = || self.units.iter().flat_map(|unit| &unit.passes);
        let usages = self.units.iter().map(|unit| unit.usage).chain(passes().map(|pass| pass.usage)).flatten();
        let peak_memory_bytes = usages.map(|usage| usage.peak_memory_bytes).max().unwrap_or(0);
        let Limits { time, memory, instantiations, code_size, kernel_size } = self.limits;
        let device_code = || self.units.iter().filter_map(|unit| unit.device_code.as_ref());
        let measurements = [
            (
                Metric::CompileUs,
                self.units.iter().map(|unit| unit.compute_duration_us()).sum(),
                time.map(|time| time.0),
            ),
            (Metric::PeakMemoryBytes, peak_memory_bytes, memory.map(|memory| memory.0)),
            (Metric::Instantiations, passes().map(|pass| pass.metrics.instantiation_count).sum(), instantiations),
            (Metric::CodeBytes, device_code().map(|code| code.code_bytes).sum(), code_size.map(|size| size.0)),
            (
                Metric::KernelBytes,
                device_code().map(|code| code.largest_kernel_bytes).max().unwrap_or(0),
                kernel_size.map(|size| size.0),
            ),
        ];
        measurements.into_iter().filter_map(|(metric, value, limit)| Some((metric, value, limit?)))
    }
}

fn list_subjects<'p>(profile: &'p Profile, budgets: &Budgets) -> Vec<BudgetSubject<'p>> {
    let compiled = profile.units.iter().filter(|unit| matches!(unit.state, UnitState::Built | UnitState::Reused));
    let mut subjects = Vec::new();
    let mut by_target: BTreeMap<&str, Vec<&Unit>> = BTreeMap::new();
    for unit in compiled.clone() {
        let limits = budgets.get_unit_limits(unit.source.as_deref().unwrap_or(&unit.key));
        subjects.push(BudgetSubject {
            scope: BudgetScope::Unit,
            name: &unit.name,
            units: vec![unit],
            limits,
            is_whole_profile: false,
        });
        if let Some(target) = &unit.target {
            by_target.entry(target).or_default().push(unit);
        }
    }
    by_target.insert(&profile.provenance.target, compiled.collect());
    // With `--only` or a shard, a target that lacks some of its units has no total.
    let partial_targets: BTreeSet<_> = (profile.excluded_unit_keys.iter())
        .map(|key| profile.excluded_unit_targets.get(key).map(String::as_str).or_else(|| parse_cmake_target(key)))
        .collect();
    for (name, units) in by_target {
        let is_whole_profile = name == profile.provenance.target;
        if !(partial_targets.contains(&Some(name)) || is_whole_profile && !partial_targets.is_empty()) {
            subjects.push(BudgetSubject {
                scope: BudgetScope::Target,
                name,
                units,
                limits: budgets.get_target_limits(name),
                is_whole_profile,
            });
        }
    }
    subjects
}

/// Returns the units and targets that exceed one of `budgets` in all `runs` that measured them, with the lowest value.
pub fn find_budget_violations(runs: &[Profile], budgets: &Budgets) -> Vec<BudgetViolation> {
    let mut minimums: BTreeMap<_, BudgetViolation> = BTreeMap::new();
    for subject in runs.iter().flat_map(|run| list_subjects(run, budgets)) {
        // The target of a profile from a trace directory is that directory's path, which differs between repeats.
        let key_name = (!subject.is_whole_profile).then_some(subject.name);
        for (metric, value, limit) in subject.list_measurements() {
            let create_violation =
                || BudgetViolation { scope: subject.scope, name: subject.name.to_owned(), metric, value, limit };
            let violation = minimums.entry((subject.scope, key_name, metric)).or_insert_with(create_violation);
            violation.value = violation.value.min(value);
        }
    }
    minimums.into_values().filter(|violation| violation.value > violation.limit).collect()
}

/// Fails if a budget applies to a unit whose value is missing or only a lower bound, unless the lower
/// bound already exceeds the budget.
pub fn check_budgets_measurable(runs: &[Profile], budgets: &Budgets) -> anyhow::Result<()> {
    for run in runs {
        for subject in list_subjects(run, budgets) {
            for (metric, ..) in subject.list_measurements().filter(|(_, value, limit)| value <= limit) {
                if let Some(cause) = subject.units.iter().find_map(|unit| describe_missing_metric(run, unit, metric)) {
                    let key = match metric {
                        Metric::CompileUs => "time",
                        Metric::PeakMemoryBytes => "memory",
                        Metric::Instantiations => "instantiations",
                        Metric::CodeBytes => "code_size",
                        Metric::KernelBytes => "kernel_size",
                    };
                    let (scope, name) = (subject.scope, quote_code(subject.name));
                    let message = format!("cannot check the `{key}` budget of the {scope} {name}: {cause}");
                    return Err(
                        UsageError(format!("{message}, or remove that budget from {SETTINGS_FILE_NAME}")).into()
                    );
                }
            }
        }
    }
    Ok(())
}

/// Returns why `metric` is incomplete for `unit`, followed by the remedy.
fn describe_missing_metric(profile: &Profile, unit: &Unit, metric: Metric) -> Option<String> {
    let name = quote_code(&unit.name);
    let mut usages = unit.usage.into_iter().chain(unit.passes.iter().filter_map(|pass| pass.usage));
    // C, assembly and Fortran have no templates, so their count is 0 with any compiler.
    let extension = unit.source.as_deref().and_then(|source| source.rsplit_once('.')).map(|(_, extension)| extension);
    let may_instantiate = !matches!(extension, Some("c" | "s" | "S" | "asm" | "f" | "F" | "f90" | "F90"));
    match metric {
        _ if unit.untraced_reason == Some(UntracedReason::CacheHit) => {
            Some(format!("{name} came from a compiler cache; disable the cache"))
        }
        Metric::CompileUs if unit.passes.is_empty() && unit.compute_duration_us() == 0 => {
            Some(format!("{name} has no recorded time; profile it with `run`"))
        }
        Metric::PeakMemoryBytes if usages.all(|usage| usage.peak_memory_bytes == 0) => {
            Some(format!("{name} has no recorded peak memory; profile it with `run`"))
        }
        Metric::CodeBytes | Metric::KernelBytes => match &unit.device_code {
            Some(code) if let Some(error) = &code.error => {
                Some(format!("the object of {name} cannot be read ({error}); rebuild it"))
            }
            Some(code) => (!code.has_sizes())
                .then(|| format!("the object of {name} has only bitcode or PTX; compile it to machine code")),
            None => (unit.passes.iter().any(|pass| pass.arch != HOST)
                || unit.untraced_reason == Some(UntracedReason::DevicePassesMissing))
            .then(|| format!("the object of {name} was not read; profile it with `run`")),
        },
        Metric::Instantiations if may_instantiate => {
            let passes_lack_templates = unit.passes.iter().all(|pass| pass.metrics.has_estimated_headers);
            if passes_lack_templates || unit.untraced_reason == Some(UntracedReason::DevicePassesMissing) {
                return Some(format!(
                    "{name} lacks a time trace; profile it with `run` and clang, or nvcc 12.8 or later"
                ));
            }
            let granularity_us = profile.provenance.granularity_us.filter(|&us| us > 1)?;
            Some(format!("granularity {granularity_us} omits short instantiations; pass --granularity 1"))
        }
        _ => None,
    }
}

/// Returns the budget patterns that match nothing in `runs` and nothing in the project's files.
pub fn find_unmatched_budgets(runs: &[Profile], project: &Project) -> Vec<String> {
    let units = || runs.iter().flat_map(|run| &run.units);
    let sources = units().map(|unit| unit.source.as_ref().unwrap_or(&unit.key));
    let targets = units().filter_map(|unit| unit.target.as_ref()).chain(runs.iter().map(|run| &run.provenance.target));
    project.settings.budgets.find_unmatched_patterns(&project.root, sources, targets)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ck_build_profile::profile::{Provenance, Recorder};

    #[test]
    fn a_partly_built_target_is_skipped_if_object_paths_do_not_name_it() {
        let create_unit = |key: &str, target: &str| Unit {
            key: key.into(),
            target: Some(target.into()),
            wall_us: Some(2_000_000),
            ..Unit::default()
        };
        // CMAKE_INTERMEDIATE_DIR_STRATEGY=SHORT replaces the names of targets and sources with hashes.
        let units = vec![create_unit(".o/1a/01.o", "partial"), create_unit(".o/2b/02.o", "complete")];
        let provenance = Provenance { target: "all".into(), ..Provenance::default() };
        let mut profile = Recorder::new().unwrap().finish(provenance, units, None, Vec::new());
        profile.excluded_unit_keys.push(".o/1a/03.o".into());
        profile.excluded_unit_targets.insert(".o/1a/03.o".into(), "partial".into());

        let violations = find_budget_violations(&[profile], &toml::from_str("target.time = '1s'").unwrap());
        assert_eq!(violations.iter().map(|violation| &violation.name).collect::<Vec<_>>(), ["complete"]);
    }
}
