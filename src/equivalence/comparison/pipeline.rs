//! Runs the comparisons of each architecture and each output, and gives the verdict.

use super::archives::{Origins, compare_linked_members};
use super::definitions::OutputComparison;
use super::findings::{Finding, Findings};
use super::matcher::Matcher;
use super::side::Side;
use crate::equivalence::code::SymbolKind;
use crate::equivalence::commands::list_back_end_flags;
use crate::equivalence::snapshot::{Snapshot, Unit};
use crate::equivalence::verdict::{ArchitectureVerdict, Equivalence, Verdict};
use ck_build_profile::profile::HOST;
use foldhash::{HashMap, HashSet};
use std::collections::BTreeSet;

/// Both sides need the summaries of their changed units, unless they are identical.
pub fn compare_snapshots(baseline: &Snapshot, patched: &Snapshot) -> Verdict {
    let modules = baseline.units.iter().chain(&patched.units).flat_map(Unit::get_modules);
    let device_names: BTreeSet<&str> = modules.map(|module| &*module.arch).filter(|arch| *arch != HOST).collect();
    let create_verdict = |name: &str| ArchitectureVerdict { name: name.to_owned(), is_changed: false };
    let mut architectures: Vec<_> = device_names.into_iter().map(create_verdict).collect();
    if baseline.is_identical(patched) {
        return Verdict { equivalence: Equivalence::Identical, differences: Vec::new(), architectures };
    }
    let (mut baseline, mut patched) = (baseline.clone(), patched.clone());
    baseline.reuse_summaries(&patched);
    patched.reuse_summaries(&baseline);

    let mut findings = Findings::default();
    let host_sides = [&baseline, &patched].map(|snapshot| Side::new(snapshot, HOST));
    let origins = compare_outputs(&host_sides, HOST, &mut findings);
    compare_linked_members(&host_sides[0], &patched, &origins, &mut findings);
    for output in &baseline.outputs {
        if let Some(reason) = patched.find_output(&output.path).and_then(|other| output.describe_flag_difference(other))
        {
            findings.add_for_output(&output.path, reason);
        }
    }
    for architecture in &mut architectures {
        let sides = [&baseline, &patched].map(|snapshot| Side::new(snapshot, &architecture.name));
        let mut device_findings = Findings::default();
        compare_outputs(&sides, &architecture.name, &mut device_findings);
        architecture.is_changed = !device_findings.is_empty() || list_kernels(&sides[0]) != list_kernels(&sides[1]);
        findings.merge(device_findings, Some(&architecture.name));
    }
    let equivalence = if findings.is_empty() { Equivalence::Equivalent } else { Equivalence::Different };
    Verdict { equivalence, differences: findings.into_differences(), architectures }
}

fn list_kernels(side: &Side) -> HashSet<u64> {
    let symbols =
        (0..side.snapshot.units.len()).flat_map(|unit| side.iter_definitions(unit)).map(|node| node.get_symbol());
    symbols.filter(|symbol| symbol.kind == SymbolKind::Kernel).map(|symbol| symbol.name_hash).collect()
}

fn compare_outputs<'a>([baseline, patched]: &[Side<'a>; 2], arch: &str, findings: &mut Findings) -> Origins<'a> {
    let (before, after) = (baseline.snapshot, patched.snapshot);
    let baseline_indices: HashMap<&str, usize> = before.units.iter().map(|unit| &*unit.object_path).zip(0..).collect();
    let paths: BTreeSet<&str> = before.outputs.iter().chain(&after.outputs).map(|output| &*output.path).collect();
    let mut origins = Origins::default();
    for path in paths {
        let mut comparison = OutputComparison {
            matcher: Matcher::new(baseline, patched),
            findings,
            baseline_units: before.list_changed_units(after, path),
            patched_units: after.list_changed_units(before, path),
            partners: BTreeSet::new(),
        };
        for &unit in after.find_output(path).into_iter().flat_map(|output| &output.unit_indices) {
            let Some(&original) = baseline_indices.get(&*after.units[unit].object_path) else { continue };
            comparison.partners.insert((original, unit));
            let device_code_hash = after.units[unit].object.device_code_hash.filter(|_| arch != HOST);
            if device_code_hash.is_some() && device_code_hash == before.units[original].object.device_code_hash {
                comparison.baseline_units.retain(|&index| index != original);
                comparison.patched_units.retain(|&index| index != unit);
            }
        }
        if comparison.check_summaries() {
            let definitions = comparison.index_patched_definitions();
            comparison.compare_strong_definitions(&definitions);
            comparison.compare_initializers();
            comparison.compare_weak_definitions(&definitions);
            comparison.compare_new_definitions();
            if arch == HOST {
                comparison.compare_flags();
            }
        }
        for (original, unit) in comparison.partners {
            origins.entry((path, unit)).or_default().push(original);
        }
    }
    origins
}

fn find_summary_error(unit: &Unit) -> Option<Finding> {
    let error = match unit.summary.as_deref() {
        Some(summary) => summary.as_ref().err()?,
        None => "it was not summarized",
    };
    Some(Finding::from_reason(format!("its code cannot be compared: {error}")))
}

impl OutputComparison<'_, '_> {
    /// Reports the changed units without a summary. Returns true if there are none.
    fn check_summaries(&mut self) -> bool {
        let (before, after) = (self.matcher.baseline.snapshot, self.matcher.patched.snapshot);
        let baseline_units = self.baseline_units.iter().map(|&index| &before.units[index]);
        let units = baseline_units.chain(self.patched_units.iter().map(|&index| &after.units[index]));
        let errors: Vec<_> = units.filter_map(|unit| Some((unit, find_summary_error(unit)?))).collect();
        let is_complete = errors.is_empty();
        errors.into_iter().for_each(|(unit, finding)| self.findings.add(unit, finding));
        is_complete
    }

    fn compare_flags(&mut self) {
        let (before, after) = (self.matcher.baseline.snapshot, self.matcher.patched.snapshot);
        for original in self.baseline_units.clone() {
            let list_settings = |unit: &Unit| {
                let architectures = unit.get_modules().iter().map(|module| &*module.arch).filter(|arch| *arch != HOST);
                let settings = list_back_end_flags(&unit.compile.arguments).into_iter().chain(architectures);
                settings.map(str::to_owned).collect::<BTreeSet<_>>()
            };
            let settings = list_settings(&before.units[original]);
            let find_difference =
                |unit: usize| settings.symmetric_difference(&list_settings(&after.units[unit])).next().cloned();
            let difference = self.iter_patched_partners(original).find_map(find_difference);
            if let Some(setting) = difference {
                self.report(original, Finding::from_reason(format!("only one side compiles it with {setting}")));
            }
        }
    }
}
