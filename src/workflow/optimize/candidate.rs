//! `optimize --candidate`: puts the user's own patch through the checks of a generated fix.

use super::batch::{NO_EFFECT_REASON, list_sources};
use super::equivalence_check::list_differences;
use super::measured_build::MeasuredBuild;
use super::objection::{Objection, Rejected, ensure_no_objections};
use super::outcome::{CandidateVerdict, FixReport, Outcome};
use super::scope::Scope;
use super::verifier::Verifier;
use crate::advice::Rejection;
use crate::compare::Sides;
use crate::equivalence::{ArchitectureVerdict, Verdict};
use crate::fix::FileChange;
use crate::toolchain::compiler::CompileCommand;
use anyhow::Result;
use std::collections::BTreeMap;

impl Verifier {
    /// Sets the verdict and the one fix of `outcome`. Returns the build with `changes`, if it succeeds.
    pub fn check_candidate(
        &mut self,
        title: &str,
        changes: &[FileChange],
        outcome: &mut Outcome,
    ) -> Result<Option<MeasuredBuild>> {
        log_info!("Trying {title}");
        let files = changes.iter().map(|change| change.path.clone()).collect();
        let mut report = FixReport { kind: "candidate".into(), title: title.into(), files, ..FixReport::default() };
        let mut build = None;
        let verdict = match self.run_candidate_checks(changes, &mut report, &mut build, outcome) {
            Ok(()) => CandidateVerdict::Faster,
            Err(error) => {
                let Rejected(objections) = error.downcast()?;
                report.reason = Some((&objections[0].reason).into());
                match &objections[0].rejection {
                    Some(Rejection::Different { .. }) => CandidateVerdict::Different,
                    Some(Rejection::WallTimeRose) => CandidateVerdict::Slower,
                    Some(Rejection::Slower) => outcome.verdict.unwrap_or(CandidateVerdict::Unchanged),
                    Some(Rejection::CompileError { stderr, .. } | Rejection::LinkError { stderr }) => {
                        log_info!("{}", stderr.trim_end());
                        CandidateVerdict::Failed
                    }
                    None => CandidateVerdict::Failed,
                }
            }
        };
        report.is_accepted = verdict == CandidateVerdict::Faster;
        (outcome.verdict, outcome.fixes) = (Some(verdict), vec![report]);
        outcome.changes = if verdict == CandidateVerdict::Faster { changes.to_vec() } else { Vec::new() };
        Ok(build)
    }

    /// Unlike a batch, a candidate gets both its equivalence and its saving before either can reject it.
    fn run_candidate_checks(
        &mut self,
        changes: &[FileChange],
        report: &mut FixReport,
        build: &mut Option<MeasuredBuild>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let paths = changes.iter().map(|change| &*change.path);
        let scopes = [Scope::from_paths(paths, &self.workspace.settings.source_dir, &self.index)];
        let baseline = self.baseline.clone();
        let mut trial = self.run_trial(changes, &scopes, &baseline)?;
        let verdict = self.check_equivalence(&mut trial)?;
        (report.equivalence, outcome.architectures) =
            (Some(verdict.equivalence), Some(list_architectures(&verdict, &baseline.build)));
        let keys = Sides { baseline: &baseline.build, current: &trial.build }.list_changed_keys();
        let mut saving =
            self.measure_cpu_saving(&baseline.build, &mut trial.build, keys.as_ref().map(Vec::as_slice), true)?;
        let trial = &*build.insert(trial.build);
        saving.before_us += baseline.build.compute_link_cpu_us();
        saving.after_us += trial.compute_link_cpu_us();
        report.saving_us = Some(saving.get_saved_us());
        let builds = Sides { baseline: &baseline.build, current: trial };
        let rebuild_us = self.simulate_median_rebuild_us(builds, &scopes[0]);
        (report.rebuild_before_us, report.rebuild_after_us) = rebuild_us.map(|us| (us.baseline, us.current)).unzip();
        ensure_no_objections(list_differences(&verdict, &baseline.build.units, &scopes))?;

        let mut objection = Objection::from_rejection(None, Rejection::Slower);
        if saving.is_slower() {
            (outcome.verdict, objection.reason) = (Some(CandidateVerdict::Slower), "it raises the CPU time".into());
        } else if keys.iter().all(|keys| keys.is_empty()) && trial.links == baseline.build.links {
            objection.reason = NO_EFFECT_REASON.into();
        }
        ensure_no_objections((!saving.is_faster()).then_some(objection))?;
        let is_raised = self.is_wall_time_raised(trial);
        ensure_no_objections(is_raised.then(|| Objection::from_rejection(None, Rejection::WallTimeRose)))?;
        report.unchecked_units = list_sources(self.check_other_units(builds, &scopes, false)?.iter());
        self.check_tests(changes)
    }
}

/// Returns the architectures of `verdict`, and those that only the commands of `baseline` name. An architecture is
/// missing from `verdict` if every object with its code is identical.
fn list_architectures(verdict: &Verdict, baseline: &MeasuredBuild) -> Vec<ArchitectureVerdict> {
    let pattern = regex::Regex::new(r"[=,\[](gfx[0-9a-z-]+|sm_\d+[af]?)\b").expect("a valid pattern");
    let device_units = baseline.units.iter().filter(|unit| CompileCommand::from(&unit.unit).has_device_code());
    let arguments =
        device_units.flat_map(|unit| unit.unit.command.iter()).filter(|argument| !argument.starts_with("-D"));
    let names = arguments.flat_map(|argument| pattern.captures_iter(argument)).map(|captures| captures[1].to_owned());
    let is_listed = |name: &String| verdict.architectures.iter().any(|arch| arch.name.split(':').next() == Some(name));
    let mut states: BTreeMap<String, bool> = names.filter(|name| !is_listed(name)).map(|name| (name, false)).collect();
    states.extend(verdict.architectures.iter().map(|arch| (arch.name.clone(), arch.is_changed)));
    states.into_iter().map(|(name, is_changed)| ArchitectureVerdict { name, is_changed }).collect()
}
