//! The flags of `run` that measure a part of each compile, or measure again after each edit.

use super::build_report::BuildReportFlags;
use super::exit::Exit;
use super::report::log_warnings;
use crate::build::{PreparedBuild, Request};
use crate::config::{BuildFlags, BuildSettings, Project};
use crate::document::{format_list, format_quantity, replace_control_characters};
use crate::system::{interrupt, output};
use crate::workflow::checkout::ScratchCheckout;
use crate::workflow::edit_loop::{FileWatcher, Measurement, PartRunner, measure_changed_units};
use anyhow::Result;
use ck_build_profile::profile::CompilePart;
use std::path::PathBuf;
use std::time::SystemTime;

const COMPARISON_ROW_COUNT: usize = 5;
const MAX_LISTED_PATHS: usize = 3;

#[derive(clap::Args)]
#[command(next_help_heading = "Measuring an edit")]
#[group(multiple = true, conflicts_with_all = ["baseline_ref", "dry_run", "shard", "arch"])]
pub struct EditLoopFlags {
    /// Only parse and instantiate templates, with the commands of the last run and without changing its objects
    #[arg(long)]
    frontend_only: bool,
    /// Compile only for this architecture, such as gfx942 or host, without changing the last run's objects
    #[arg(long, value_name = "ARCH")]
    only_pass: Option<String>,
    /// Measure again whenever a source file or header is saved, and print what changed
    #[arg(long)]
    watch: bool,
}

impl EditLoopFlags {
    pub fn is_set(&self) -> bool {
        self.watch || self.get_part().is_some()
    }

    fn get_part(&self) -> Option<CompilePart> {
        let part = CompilePart { is_frontend_only: self.frontend_only, arch: self.only_pass.clone() };
        (part.is_frontend_only || part.arch.is_some()).then_some(part)
    }

    pub fn run_measurements(
        &self,
        settings: &BuildSettings,
        build_flags: &BuildFlags,
        request: &Request,
        report: &BuildReportFlags,
    ) -> Result<Exit> {
        let (project, start_time) = (&settings.project, SystemTime::now());
        let mut watcher = FileWatcher::new(&project.root);
        if let Some(part) = self.get_part() {
            let mut runner = PartRunner::new(settings, build_flags, request, part)?;
            let measurement = runner.measure_units(&[])?;
            let exit = print_measurement(&measurement, project, report)?;
            if !self.watch {
                return Ok(exit);
            }
            watcher.add_compile_inputs(&measurement.profile)?;
            return repeat_on_save(watcher, start_time, project, report, |_, paths| runner.measure_units(paths));
        }
        let build_directory = {
            let (settings, _scratch_copy) = ScratchCheckout::isolate_build_command(settings.clone())?;
            let outcome = PreparedBuild::new(&settings, request)?.run_build()?;
            let build_directory = outcome.build_directory.clone();
            watcher.add_compile_inputs(&outcome.profile)?;
            watcher.add_configure_inputs(&outcome.profile, &build_directory);
            report.report_build(outcome, &settings)?;
            build_directory
        };
        repeat_on_save(watcher, start_time, project, report, |watcher, _| {
            let (settings, _scratch_copy) = ScratchCheckout::isolate_build_command(settings.clone())?;
            let measurement = measure_changed_units(&settings, request)?;
            watcher.add_configure_inputs(&measurement.profile, &build_directory);
            Ok(measurement)
        })
    }
}

/// Calls `measure` with the changed paths after each save, until a signal ends the process.
fn repeat_on_save(
    mut watcher: FileWatcher,
    mut start_time: SystemTime,
    project: &Project,
    report: &BuildReportFlags,
    mut measure: impl FnMut(&mut FileWatcher, &[PathBuf]) -> Result<Measurement>,
) -> Result<Exit> {
    loop {
        interrupt::check_interrupt()?;
        log_info!("Watching {}; press Ctrl-C to stop", format_quantity(watcher.count_files(), "file"));
        let changed_paths = watcher.wait_for_changes(start_time);
        start_time = SystemTime::now();
        let names = changed_paths.iter().map(|path| path.to_string_lossy().into_owned());
        log_info!("\nChanged: {}", replace_control_characters(&format_list(names, MAX_LISTED_PATHS)));
        match measure(&mut watcher, &changed_paths) {
            Ok(measurement) => {
                watcher.add_compile_inputs(&measurement.profile)?;
                print_measurement(&measurement, project, report)?;
            }
            // The next edit can repair a CMake file.
            Err(error) => {
                interrupt::check_interrupt()?;
                log_info!("error: {error:#}");
            }
        }
    }
}

/// Prints the change, preceded by the report if a flag asks for that or if there is nothing to compare with.
fn print_measurement(measurement: &Measurement, project: &Project, report: &BuildReportFlags) -> Result<Exit> {
    let Measurement { profile, stored_path, comparison } = measurement;
    let exit = if profile.provenance.build_failed { Exit::Failed } else { Exit::Done };
    let Some(stored_path) = stored_path else {
        log_info!("No translation unit was compiled successfully, so there is no report.");
        return Ok(exit);
    };
    report.write_requested_outputs(profile, project, comparison.is_none())?;
    let text = match comparison {
        Some(comparison) => {
            let body = comparison.render_terminal(COMPARISON_ROW_COUNT, &project.settings.code.hidden_prefix);
            format!("{}, since the last run:\n{body}", replace_control_characters(&profile.provenance.target))
        }
        None => "There is no earlier run of these units to compare with.\n".into(),
    };
    if report.writes_to_stdout() {
        output::write_stderr(&text)
    } else {
        output::write_stdout(&text)?
    }
    comparison.iter().for_each(|comparison| log_warnings(&comparison.warnings));
    log_info!("Profile: {}", stored_path.display());
    Ok(exit)
}
