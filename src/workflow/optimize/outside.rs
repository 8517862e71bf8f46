//! Checks that a change does not break what the target's own build cannot show: other units, and the project's tests.

use super::build_unit::BuildUnit;
use super::equivalence_check::{compare_sides, list_differences};
use super::measured_build::MeasuredBuild;
use super::objection::{Objection, ensure_no_objections, find_first_error};
use super::replay::CompileResult;
use super::scope::{Scope, find_owner};
use super::verifier::{Verifier, ensure_disk_space};
use crate::build::Rebuild;
use crate::compare::Sides;
use crate::document::format_quantity;
use crate::equivalence::Snapshot;
use crate::fix::FileChange;
use crate::runner::{Command, read_lines};
use anyhow::{Result, bail};
use foldhash::HashMap;
use std::time::Instant;

/// The end of the test command's output that is kept for messages.
const TEST_OUTPUT_LINE_COUNT: usize = 40;

impl Verifier {
    /// Compiles the units outside the target that read a file in one of `scopes`, or whose command differs from that in
    /// `reference`. Returns those left unchecked: for lack of time, or because they fail without the change too.
    ///
    /// `compares_code` also checks their equivalence. A unit can compile without a removed include, and lose a macro or
    /// a static registration.
    pub fn check_other_units(
        &mut self,
        Sides { baseline: reference, current: trial }: Sides<&MeasuredBuild>,
        scopes: &[Scope],
        compares_code: bool,
    ) -> Result<Vec<BuildUnit>> {
        let commands: HashMap<_, _> =
            reference.other_units.iter().map(|unit| (&unit.unit.key, &unit.unit.command)).collect();
        let is_affected = |unit: &&BuildUnit| {
            scopes.iter().any(|scope| scope.has_edited_input(unit))
                || commands.get(&unit.unit.key) != Some(&&unit.unit.command)
        };
        let units: Vec<_> =
            trial.other_units.iter().filter(is_affected).map(|unit| self.redirect_unit(unit, !compares_code)).collect();
        if units.is_empty() {
            return Ok(units);
        }
        log_info!("  Checking {} outside the target", format_quantity(units.len(), "unit"));
        let start_time = Instant::now();
        // A comparison compiles each unit up to twice more on each side.
        let end_time = start_time + self.budget.get_outside_time() / if compares_code { 3 } else { 1 };
        let result = self.check_units(units, &trial.changes, scopes, compares_code, end_time);
        self.budget.record_outside_time(start_time.elapsed());
        result
    }

    fn check_units(
        &mut self,
        units: Vec<BuildUnit>,
        changes: &[FileChange],
        scopes: &[Scope],
        compares_code: bool,
        end_time: Instant,
    ) -> Result<Vec<BuildUnit>> {
        let (mut passed, mut failed, mut unchecked) = (Vec::new(), Vec::new(), Vec::new());
        for (result, unit) in self.replay_compiles(&units, changes, Some(end_time))?.into_iter().zip(units) {
            match result {
                CompileResult::Passed => passed.push(unit),
                CompileResult::Failed(stderr) => failed.push((unit, stderr)),
                CompileResult::Skipped => unchecked.push(unit),
            }
        }
        let originals = self.list_original_units(failed.iter().map(|(unit, _)| unit), true);
        let mut objections = Vec::new();
        for (result, (unit, stderr)) in self.replay_compiles(&originals, &[], None)?.into_iter().zip(failed) {
            match result {
                CompileResult::Passed => {
                    objections
                        .push(Objection::from_rejection(find_owner(scopes, &unit), unit.create_compile_error(stderr)));
                }
                _ => unchecked.push(unit),
            }
        }
        ensure_no_objections(objections)?;
        if compares_code && !passed.is_empty() {
            let mut current = self.capture_units(&passed)?;
            let originals = self.list_original_units(passed.iter(), false);
            self.replay_compiles(&originals, &[], None)?;
            let snapshots = Sides { baseline: &mut self.capture_units(&originals)?, current: &mut current };
            let verdict = compare_sides(&mut self.workspace, snapshots, changes, self.job_count)?;
            ensure_no_objections(list_differences(&verdict, &originals, scopes))?;
        }
        Ok(unchecked)
    }

    /// Returns the redirected `units`, each with the command that it has in the baseline, if it exists there.
    fn list_original_units<'u>(
        &self,
        units: impl Iterator<Item = &'u BuildUnit>,
        is_syntax_only: bool,
    ) -> Vec<BuildUnit> {
        let originals: HashMap<_, _> =
            self.baseline.build.other_units.iter().map(|unit| (&unit.unit.key, unit)).collect();
        let find_original = |unit: &BuildUnit| Some(self.redirect_unit(originals.get(&unit.unit.key)?, is_syntax_only));
        units.map(|unit| find_original(unit).unwrap_or_else(|| unit.clone())).collect()
    }

    fn capture_units(&self, units: &[BuildUnit]) -> Result<Snapshot> {
        let compiles = units.iter().map(|unit| unit.compile.clone()).collect();
        self.workspace.run_with_runner(|runner| Snapshot::capture(runner, compiles, &[]))
    }

    /// Runs the project's test command, if it has one, on the target built with `changes`.
    pub fn check_tests(&mut self, changes: &[FileChange]) -> Result<()> {
        let Some(script) = self.user_settings.project.settings.optimize.test_command.clone() else { return Ok(()) };
        log_info!("  Running the tests");
        let failure = self.run_tests(&script, changes)?;
        ensure_disk_space(failure.as_deref().unwrap_or_default())?;
        if failure.is_some() && !self.have_tests_passed {
            log_info!("  The tests failed; running them without any change");
            if let Some(output) = self.run_tests(&script, &[])? {
                bail!("`test_command` in [optimize] fails before any change:\n{output}");
            }
        }
        self.have_tests_passed = true;
        let describe_failure = |output: String| format!("the tests fail: {}", find_first_error(&output));
        ensure_no_objections(failure.map(|output| Objection::from_reason(None, describe_failure(output))))
    }

    /// Returns the end of the output of `script` if it fails.
    fn run_tests(&mut self, script: &str, changes: &[FileChange]) -> Result<Option<String>> {
        let provenance = self.build_changes(changes, &[], Rebuild::OutOfDate)?.profile.provenance;
        let command = Command::from_script(script)
            .with_working_directory(&provenance.build_root.unwrap_or_default())
            .with_variable("SOURCE_DIR", provenance.source_root.unwrap_or_default());
        let mut lines = std::collections::VecDeque::new();
        let exit_code = self.workspace.run_with_runner(|runner| {
            read_lines(&runner.start_command(&command)?, |line| {
                lines.extend(line.map(str::to_owned));
                lines.drain(..lines.len().saturating_sub(TEST_OUTPUT_LINE_COUNT));
                Ok(())
            })
        })?;
        Ok((exit_code != 0).then(|| Vec::from(lines).join("\n")))
    }
}
