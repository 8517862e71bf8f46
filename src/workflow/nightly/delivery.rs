//! Creates the alerts of a nightly run, and delivers them together with the undelivered alerts of earlier runs.

use super::fetch::Revision;
use super::plan::{Plan, Status};
use super::report::{Report, TargetResult};
use crate::history::{Alert, AlertChannel, History, PendingAlert, StoredRun};
use crate::system::git::run_git;
use crate::system::{interrupt, output};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

/// The limit of `CK_BUILD_ANALYSIS_SUMMARY`, far below the kernel's limit of 128 KiB for one environment variable.
const MAX_SUMMARY_CHARS: usize = 8000;

pub(super) struct AlertDispatcher<'a> {
    pub plan: &'a Plan<'a>,
    pub history: &'a History,
    pub revision: &'a Revision,
}

impl AlertDispatcher<'_> {
    fn get_hook(&self) -> Option<&str> {
        self.plan.settings.project.settings.nightly.on_regression.as_deref()
    }

    /// Returns the channels on which this run can deliver.
    pub fn list_alert_channels(&self) -> Vec<AlertChannel> {
        let hook = self.get_hook().map(|_| AlertChannel::Hook);
        let exit_code = self.plan.fail_on_regression.then_some(AlertChannel::ExitCode);
        [Some(AlertChannel::Output), hook, exit_code].into_iter().flatten().collect()
    }

    /// Returns one alert per channel if `result` is slower or exceeds a budget. A manual run may lack a channel that
    /// the scheduled runs in `earlier` had. Its nightly run becomes their baseline, so their channels get an alert too.
    pub fn create_alerts(&self, result: &TargetResult, earlier: &[StoredRun]) -> Vec<Alert> {
        if !result.is_slower() && result.budget_violations.is_empty() {
            return Vec::new();
        }
        let same_ref = earlier.iter().map(|stored| &stored.run).filter(|nightly_run| {
            nightly_run
                .ref_name
                .as_ref()
                .is_some_and(|name| *name == self.revision.ref_name || *name == nightly_run.commit)
        });
        // An exceeded budget is found again by every run, so only a regression needs the other runs' channels.
        let inherited =
            same_ref.filter(|_| result.is_slower()).flat_map(|nightly_run| nightly_run.alert_channels.clone());
        let mut channels: BTreeSet<_> = inherited.chain(self.list_alert_channels()).collect();
        channels.retain(|&channel| channel != AlertChannel::ExitCode || result.is_slower());
        channels.into_iter().map(|channel| Alert { channel, summary: result.format_alert() }).collect()
    }

    fn list_deliverable_alerts(&self) -> Result<Vec<PendingAlert>> {
        let (channels, revision) = (self.list_alert_channels(), self.revision);
        let is_ancestor = |commit: &str| {
            run_git(&self.plan.settings.project.root, ["merge-base", "--is-ancestor", commit, &revision.commit]).is_ok()
        };
        let mut alerts = self.history.list_pending_alerts()?;
        alerts.retain(|pending| {
            channels.contains(&pending.alert.channel)
                && self.plan.targets.contains(&pending.target)
                && (pending.ref_name == revision.ref_name || (revision.is_detached() && is_ancestor(&pending.commit)))
        });
        Ok(alerts)
    }

    /// Returns one summary for each nightly run that has a deliverable alert.
    pub fn summarize_pending_alerts(&self) -> Result<Vec<String>> {
        let mut alerts = self.list_deliverable_alerts()?;
        alerts.dedup_by_key(|pending| pending.run_id);
        Ok(alerts.into_iter().map(|pending| pending.alert.summary).collect())
    }

    /// Writes `report`, runs the `on_regression` command, and acknowledges each alert after its delivery.
    pub fn deliver_report(&self, report: &Report) -> Result<Status> {
        let alerts = self.list_deliverable_alerts()?;
        let filter_alerts = |channel| alerts.iter().filter(move |pending| pending.alert.channel == channel);
        let acknowledge_alerts = |channel| {
            interrupt::check_interrupt()?;
            filter_alerts(channel).try_for_each(|pending| self.history.acknowledge_alert(pending))
        };
        let summary = report.render_summary();
        let report_path = self.history.directory.join(report.format_path());
        if let Some(path) = self.plan.output_path {
            output::write_text(path, &report.render_markdown(&self.plan.settings.project.settings.code.hidden_prefix))?;
        }
        if !self.plan.output_path.is_some_and(output::is_stdout) {
            output::write_stdout(&format!("{summary}Report: {}\n", report_path.display()))?;
        }
        acknowledge_alerts(AlertChannel::Output)?;

        let is_alerted = |target: &&String| filter_alerts(AlertChannel::Hook).any(|pending| pending.target == **target);
        let targets: Vec<&str> = self.plan.targets.iter().filter(is_alerted).map(String::as_str).collect();
        if let Some(command) = self.get_hook().filter(|_| !targets.is_empty()) {
            self.run_hook(command, &targets, &summary, &report_path)?;
            acknowledge_alerts(AlertChannel::Hook)?;
        }

        // Exit code 1 takes precedence, so the alerts for exit code 3 stay queued.
        if report.results.iter().any(|result| result.has_build_failure || result.budget_error.is_some()) {
            return Ok(Status::Failed);
        }
        acknowledge_alerts(AlertChannel::ExitCode)?;
        let is_over_budget = report.results.iter().any(|result| !result.budget_violations.is_empty());
        let has_regression = is_over_budget || filter_alerts(AlertChannel::ExitCode).next().is_some();
        Ok(if has_regression { Status::Regressed } else { Status::Passed })
    }

    /// Runs the shell `command`. The results are passed in environment variables, so that the shell never parses a
    /// name from the build.
    fn run_hook(&self, command: &str, targets: &[&str], summary: &str, report_path: &Path) -> Result<()> {
        let status = (Command::new("sh").args(["-c", command]).current_dir(&self.plan.settings.project.root))
            .env("CK_BUILD_ANALYSIS_REPORT", report_path)
            .env("CK_BUILD_ANALYSIS_COMMIT", &self.revision.commit)
            .env("CK_BUILD_ANALYSIS_TARGETS", targets.join(" "))
            .env("CK_BUILD_ANALYSIS_SUMMARY", summary.chars().take(MAX_SUMMARY_CHARS).collect::<String>())
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .status()
            .context("cannot start `sh` for the `on_regression` command")?;
        ensure!(
            status.success(),
            "the `on_regression` command failed ({status}); the run is stored, and the next run retries the alert"
        );
        Ok(())
    }
}
