//! One nightly run: fetches the ref, profiles each target, compares it with its baseline, and stores the result.

use super::baseline::BaselineComparer;
use super::delivery::AlertDispatcher;
use super::environment::describe_environment;
use super::fetch::{self, Revision};
use super::plan::{Plan, Status};
use super::report::{Report, TargetResult, format_report_path};
use crate::build::{PreparedBuild, Request};
use crate::compare::{self, Sides, Verdict};
use crate::config::BuildSettings;
use crate::document::{format_duration, format_quantity, quote_code, to_file_stem};
use crate::history::{History, NightlyRun, ProjectSettings, RunMetrics, StoredRun, select_baseline};
use crate::system::{files, interrupt, output};
use crate::workflow::checkout::ScratchCheckout;
use crate::workflow::experiment::{Experiment, Variant};
use anyhow::Result;
use ck_build_profile::profile::{EXTENSION, Profile, Unit};
use jiff::{SignedDuration, Timestamp};
use std::path::PathBuf;

const DEFAULT_KEEP_DAYS: u32 = 400;
const DEFAULT_KEEP_PROFILES: u32 = 7;

struct NightlySession<'a> {
    plan: &'a Plan<'a>,
    checkout: &'a ScratchCheckout,
    /// The settings for `checkout`.
    settings: BuildSettings,
    history: History,
    revision: Revision,
    started: Timestamp,
    report: Report,
}

/// Profiles each target of `plan`, delivers the alerts, and deletes the expired nightly runs.
pub fn run_nightly(plan: &Plan) -> Result<Status> {
    let project = &plan.settings.project;
    let revision = fetch::fetch_revision(&project.root, plan.reference)?;
    let checkout = ScratchCheckout::open(project, "nightly", &revision.commit)?;
    let history = History::create(plan.history_directory)?;
    history.save_project_settings(&ProjectSettings::from_project(project))?;

    let started = Timestamp::now();
    let mut run = NightlySession {
        plan,
        checkout: &checkout,
        settings: BuildSettings {
            build_dir: plan.settings.build_dir.clone(),
            ..checkout.derive_settings(plan.settings)?
        },
        report: Report {
            name: generate_run_name(&history, started)?,
            commit: revision.commit.clone(),
            results: Vec::new(),
            earlier_alerts: Vec::new(),
        },
        history,
        revision,
        started,
    };
    run.report.earlier_alerts = run.create_dispatcher().summarize_pending_alerts()?;
    plan.targets.iter().try_for_each(|target| run.profile_target(target))?;
    let status = run.create_dispatcher().deliver_report(&run.report)?;

    let retention = &project.settings.nightly;
    let max_age = SignedDuration::from_hours(24 * i64::from(retention.keep_days.map_or(DEFAULT_KEEP_DAYS, u32::from)));
    let profile_night_count = retention.keep_profiles.map_or(DEFAULT_KEEP_PROFILES, u32::from);
    // The alerts are acknowledged, so an error here must not replace the exit code.
    if let Err(error) =
        run.history.delete_expired_runs(started.checked_sub(max_age).unwrap_or(Timestamp::MIN), profile_night_count)
    {
        log_warning!("cannot delete expired nightly runs: {error:#}");
    }
    Ok(status)
}

impl NightlySession<'_> {
    fn create_dispatcher(&self) -> AlertDispatcher<'_> {
        AlertDispatcher { plan: self.plan, history: &self.history, revision: &self.revision }
    }

    fn profile_target(&mut self, target: &str) -> Result<()> {
        log_info!("Profiling {target} at {:.10}", self.revision.commit);
        let earlier = self.history.list_runs(target, Timestamp::MIN)?;
        let mut nightly_run = NightlyRun {
            started: self.started,
            commit: self.revision.commit.clone(),
            ref_name: Some(self.revision.ref_name.clone()),
            threshold: Some(self.plan.options.threshold.0),
            alert_channels: self.create_dispatcher().list_alert_channels(),
            ..NightlyRun::default()
        };
        let request = Request { targets: vec![target.into()], configure_from_scratch: true, ..Request::default() };
        let mut experiment = Experiment::new(request, self.plan.options);
        experiment.min_repeats = self.plan.repeat_count;
        let mut current =
            Variant::new(format!("{:.10}", nightly_run.commit), self.settings.clone()).with_checkout(self.checkout);
        // The baseline depends on the compilers, which are known only after this build.
        let baseline = &mut Variant::from_runs("the baseline", Vec::new());
        let (result, runs) = match experiment.measure_variants(Sides { baseline, current: &mut current }) {
            Ok(()) => {
                let runs = current.runs.clone();
                (self.evaluate_target(target, experiment, current, &earlier, &mut nightly_run)?, runs)
            }
            Err(error) => {
                interrupt::check_interrupt()?;
                let message = nightly_run.failure.insert(format!("{error:#}"));
                log_info!("error: {target}: {message}");
                let summary = format!("Failed: {}", message.lines().next().unwrap_or_default()).into();
                (TargetResult { target: target.into(), summary, has_build_failure: true, ..<_>::default() }, vec![])
            }
        };
        nightly_run.alerts = self.create_dispatcher().create_alerts(&result, &earlier);
        self.store_nightly_run(
            target,
            &nightly_run,
            &RunMetrics::from_profiles(&runs, result.comparison.as_ref())?,
            &runs,
        )?;
        self.report.results.push(result);
        // Written after each target, so that an interrupted run leaves a report.
        let markdown = self.report.render_markdown(&self.plan.settings.project.settings.code.hidden_prefix);
        output::write_text(&self.create_path(&self.report.format_path())?, &markdown)
    }

    /// Compares `current` with its baseline and its budgets, and completes `nightly_run`.
    fn evaluate_target(
        &self,
        target: &str,
        experiment: Experiment,
        current: Variant,
        earlier: &[StoredRun],
        nightly_run: &mut NightlyRun,
    ) -> Result<TargetResult> {
        let runs = &current.runs;
        let total_us = runs[0].units.iter().map(Unit::compute_duration_us).sum();
        let size =
            format!("{} in {}", format_duration(total_us), format_quantity(runs[0].units.len(), "translation unit"));
        let budget_violations = compare::find_budget_violations(runs, &self.settings.project.settings.budgets);
        let budget_error = self.check_budgets(&experiment.request, runs).err();
        nightly_run.environment = describe_environment(self.plan.settings, &runs[0]);

        let root = &self.plan.settings.project.root;
        let latest = select_baseline(earlier, nightly_run, || fetch::list_ancestors(root, &nightly_run.commit));
        let comparer = BaselineComparer { settings: self.plan.settings, history: &self.history, earlier };
        let compared = latest.map(|latest| comparer.compare_with_history(experiment, current, latest));
        let (baseline, comparison) = compared.transpose()?.unzip();
        let comparison = comparison.flatten();
        nightly_run.baseline_id = baseline.map(|stored| stored.id);
        nightly_run.verdict = comparison.as_ref().map(|comparison| comparison.verdict);

        let previous = earlier.iter().rfind(|stored| stored.run.failure.is_none());
        let change = previous.map(|stored| stored.run.environment.describe_change(&nightly_run.environment));
        let summary = match (baseline, &comparison, change.filter(|change| !change.is_empty())) {
            (Some(stored), Some(comparison), _) if matches!(comparison.verdict, Verdict::Slower | Verdict::Faster) => {
                let range = format!("{:.10}..{:.10}", stored.run.commit, nightly_run.commit);
                format!("{} Commits {}.", comparison.headline, quote_code(&range))
            }
            (_, Some(comparison), _) => comparison.headline.to_string(),
            (Some(stored), None, _) => format!(
                "{size}. Not compared, since the baseline {:.10} has no stored profile and cannot be rebuilt.",
                stored.run.commit
            ),
            (None, None, Some(change)) => format!("{size}. Not compared, since {change}."),
            (None, None, None) => format!("{size}. There is no earlier nightly run to compare with."),
        };
        Ok(TargetResult {
            target: target.into(),
            summary: summary.into(),
            has_build_failure: false,
            comparison,
            budget_violations,
            budget_error: budget_error.map(|error| format!("Error: {error:#}").into()),
        })
    }

    /// Fails if a budget matches nothing or cannot be measured in `runs`. The check follows the build, so that an
    /// invalid budget does not prevent the nightly run's measurements.
    fn check_budgets(&self, request: &Request, runs: &[Profile]) -> Result<()> {
        let project = &self.settings.project;
        // Loading the build graph again is slow, so it is done only for patterns that nothing else matches.
        if !compare::find_unmatched_budgets(runs, project).is_empty() {
            let request = Request { quiet: true, ..request.clone() };
            PreparedBuild::new(&self.settings, &request)?.check_budget_patterns()?;
        }
        compare::check_budgets_measurable(runs, &project.settings.budgets)
    }

    /// Saves the profiles before the database row, so that a stored nightly run always has its profiles.
    fn store_nightly_run(
        &mut self,
        target: &str,
        nightly_run: &NightlyRun,
        metrics: &RunMetrics,
        runs: &[Profile],
    ) -> Result<()> {
        let _deferred = interrupt::defer_interrupts();
        let format_path =
            |number| format!("profiles/{}-{}-{number}.{EXTENSION}", self.report.name, to_file_stem(target));
        let paths: Vec<_> = (1..=runs.len()).map(format_path).collect();
        let saved =
            runs.iter().zip(&paths).try_for_each(|(run, path)| output::save_profile(run, &self.create_path(path)?));
        let report_path = self.report.format_path();
        let stored = saved.and_then(|()| self.history.insert_run(target, nightly_run, metrics, &paths, &report_path));
        if stored.is_err() {
            paths.iter().try_for_each(|path| files::remove_path(&self.history.directory.join(path)))?;
        }
        stored
    }

    /// Returns `relative_path` in the history directory, and creates its parent.
    fn create_path(&self, relative_path: &str) -> Result<PathBuf> {
        let path = self.history.directory.join(relative_path);
        fs_err::create_dir_all(path.parent().unwrap_or(&self.history.directory))?;
        Ok(path)
    }
}

/// Returns the local date of `started`, with a sequence number if `history` already has a report of that date.
fn generate_run_name(history: &History, started: Timestamp) -> Result<String> {
    let date = started.to_zoned_datetime(jiff::tz::TimeZone::system()).date();
    let mut name = date.to_string();
    for number in 2.. {
        let path = format_report_path(&name);
        if !history.has_file(&path)? && !history.directory.join(path).exists() {
            break;
        }
        name = format!("{date}.{number}");
    }
    Ok(name)
}
