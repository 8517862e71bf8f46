//! A build that is configured and planned, ready to run or to preview.

use super::dependency_scan::{self, ScannedUnit};
use super::dry_run::{self, Prediction};
use super::execute;
use super::outcome::BuildOutcome;
use super::plan::Plan;
use super::record::{RecordedCommand, record_command};
use super::request::Request;
use super::session::Session;
use super::systems::{Preparation, open_session};
use crate::config::BuildSettings;
use crate::document::format_quantity;
use crate::warning::Warning;
use anyhow::Result;
use ck_build_profile::profile::{InputWarning, Profile, Provenance, Recorder, Unit};
use std::path::PathBuf;

/// A planned build. Nothing has been removed or compiled yet.
pub struct PreparedBuild<'a> {
    session: Session<'a>,
    work: Work,
}

enum Work {
    Plan(Box<Plan>),
    Command(RecordedCommand),
}

impl<'a> PreparedBuild<'a> {
    pub fn new(settings: &'a BuildSettings, request: &'a Request) -> Result<Self> {
        let (session, preparation) = open_session(settings, request)?;
        let work = match preparation {
            Preparation::Graph => Work::Plan(Plan::new(&session)?.into()),
            Preparation::Command(command) => Work::Command(command),
        };
        let prepared = Self { session, work };
        // A scratch checkout is at another commit, whose sources the budgets' patterns need not match.
        if settings.source_dir == settings.project.root {
            prepared.check_budget_patterns()?;
        }
        Ok(prepared)
    }

    /// Fails if a budget matches no source and no target of the whole project, selected or not.
    pub fn check_budget_patterns(&self) -> Result<()> {
        let (Session { settings, graph, .. }, Work::Plan(plan)) = (&self.session, &self.work) else { return Ok(()) };
        let path_mapper = self.session.get_path_mapper();
        let inputs = graph.iter_compile_summaries().filter_map(|(_, summary)| summary.first_input.as_ref());
        let sources = inputs.map(|input| PathBuf::from(path_mapper.resolve_source(input)));
        let targets = std::iter::once_with(|| graph.list_target_names()).flatten().chain([&*plan.title]);
        let planned = self.iter_units().filter_map(|(unit, _)| unit.source.as_ref().map(PathBuf::from));
        Ok(settings.project.settings.budgets.check_patterns(&settings.source_dir, planned.chain(sources), targets)?)
    }

    /// Iterates over each unit, and whether the unit is compiled even if it is up to date.
    pub fn iter_units(&self) -> impl Iterator<Item = (&Unit, bool)> {
        let units = if let Work::Plan(plan) = &self.work { &plan.units[..] } else { &[] };
        units.iter().map(|planned| (&planned.unit, planned.is_forced))
    }

    pub fn run_build(self) -> Result<BuildOutcome> {
        let (session, plan) = match self.work {
            Work::Plan(plan) => (self.session, plan),
            Work::Command(command) => {
                let script = command.command.arguments.last().map_or("", String::as_str);
                self.session
                    .request
                    .log_progress(&format!("Recording `{script}` in {}", self.session.configuration.source));
                return Ok(record_command(self.session, &command)?.0);
            }
        };
        let forced_count = plan.units.iter().filter(|planned| planned.is_forced && !planned.is_on_demand).count();
        session.request.log_progress(&match plan.units.len() - forced_count {
            0 => format!("{} to compile", format_quantity(forced_count, "unit")),
            other_count => {
                format!("{} to compile, and {other_count} more if out of date", format_quantity(forced_count, "unit"))
            }
        });
        let graph = session.graph.clone();
        let mut outcome = execute::execute_plan(session, &plan)?;
        let unimported_keys = plan.list_unimported_keys(&graph);
        outcome.profile.units.retain(|unit| !unimported_keys.contains(&*unit.key));
        Ok(outcome)
    }

    /// Returns the input digest of each unit without compiling it, and the provenance that the keys belong to.
    pub fn scan_units(&self) -> Result<(Vec<ScannedUnit>, Provenance)> {
        let Work::Plan(plan) = &self.work else {
            anyhow::bail!(
                "--affected needs the compile commands before the build, which `command` in [build] does not give"
            )
        };
        dependency_scan::scan_units(&self.session, plan)
    }

    /// Returns a profile without measurements, whose units have the planned compile commands.
    pub fn describe_compiles(&self) -> Result<Profile> {
        let Work::Plan(plan) = &self.work else {
            anyhow::bail!("the compiles of `command` in [build] are known only after it has run; run it once in full")
        };
        log_warnings(&self.session.warnings);
        let units = plan.iter_compiles().map(|planned| planned.unit.clone()).collect();
        Ok(Recorder::new()?.finish(execute::describe_session(&self.session, &plan.title), units, None, Vec::new()))
    }

    /// Returns the units that the build would compile.
    pub fn predict_compiles(&self) -> Result<Vec<(&Unit, Prediction)>> {
        log_warnings(&self.session.warnings);
        let Work::Plan(plan) = &self.work else {
            anyhow::bail!("the compiles of `command` in [build] are known only after it has run")
        };
        dry_run::predict_compiles(&self.session, plan)
    }
}

/// Logs `warnings` for a command that prints no report, since a report would otherwise show them.
pub(super) fn log_warnings(warnings: &[InputWarning]) {
    for warning in warnings {
        log_warning!("{}", Warning::from(warning.clone()).format_message());
    }
}
