//! The output flags that `run` and `record` share, and the report that ends both commands.

use super::baseline;
use super::exit::Exit;
use super::report::ReportFlags;
use crate::build::BuildOutcome;
use crate::build::profile_store::ProfileStore;
use crate::build_system::ninja::quote_shell_argument;
use crate::config::{BuildSettings, Project};
use crate::system::{interrupt, output};
use anyhow::Result;
use ck_build_profile::profile::{Profile, UnitState};
use std::path::PathBuf;

const DEFAULT_REPORT_NAME: &str = "build_time_analysis_report.md";

#[derive(clap::Args)]
pub(super) struct BuildReportFlags {
    #[command(flatten)]
    report: ReportFlags,
    /// Also save the profile to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Report only the compiler passes for this architecture, such as gfx942 or host
    #[arg(long, value_name = "NAME")]
    arch: Option<String>,
}

impl BuildReportFlags {
    pub fn writes_to_stdout(&self) -> bool {
        self.report.writes_to_stdout()
    }

    /// Returns the report flags, with the default Markdown file in the root of `project`.
    pub fn resolve_report_flags(&self, project: &Project) -> ReportFlags {
        let output = self.report.output.clone().unwrap_or_else(|| project.root.join(DEFAULT_REPORT_NAME));
        ReportFlags { output: Some(output), ..self.report.clone() }
    }

    /// Writes only the files that the flags name. Prints the summary if there is such a report file, if `--top` is
    /// given, or if `prints_summary` is set.
    pub fn write_requested_outputs(&self, profile: &Profile, project: &Project, prints_summary: bool) -> Result<()> {
        self.save.iter().try_for_each(|path| output::save_profile(profile, path))?;
        let ReportFlags { output, json, html, top } = &self.report;
        if prints_summary || top.is_some() || [output, json, html].into_iter().any(Option::is_some) {
            self.report.write_report(profile, project)?;
        }
        Ok(())
    }

    /// Stores the profile of `outcome`, reports on it, and checks the budgets.
    pub fn report_build(&self, outcome: BuildOutcome, settings: &BuildSettings) -> Result<Exit> {
        let (profile, project) = (&outcome.profile, &settings.project);
        let (report, build_failed) = (self.resolve_report_flags(project), profile.provenance.build_failed);
        if build_failed && profile.units.iter().all(|unit| unit.state != UnitState::Built) {
            log_info!("No translation unit was compiled successfully, so there is no report.");
            return Ok(Exit::Failed);
        }
        let stored_path = ProfileStore::new(project).save_profile(profile)?;
        if let Some(path) = &self.save {
            output::save_profile(profile, path)?;
        }
        let mut reported_profile = profile.clone();
        if let Some(arch) = &self.arch {
            reported_profile.restrict_to_architecture(arch).map_err(|error| {
                anyhow::anyhow!("{error}. The profile was saved; run `analyze --arch NAME` to report on it")
            })?;
        }
        report.write_report(&reported_profile, project)?;
        log_info!("Profile: {}", self.save.as_ref().unwrap_or(&stored_path).display());
        if profile.provenance.compilers.iter().any(|name| name.starts_with("GCC")) {
            log_info!(
                "GCC does not time single templates. To see clang's times for the same commands: \
                 ck-build-analysis run --compile-commands {} --replay-with clang++",
                quote_shell_argument(&stored_path.to_string_lossy())
            );
        }
        let is_over_budget = baseline::report_budgets_and_change(outcome.previous_profile, profile, project, &report)?;
        drop(outcome.trace_cleanup);
        interrupt::check_interrupt()?;
        Ok(match () {
            () if build_failed => Exit::Failed,
            () if is_over_budget => Exit::Regression,
            () => Exit::Done,
        })
    }
}
